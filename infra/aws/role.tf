# The function's role. Its documents refer to no resource of this module, so that a role made
# elsewhere can be given them before the function exists.

locals {
  role_arn = var.function_role == null ? aws_iam_role.function[0].arn : var.function_role.arn

  trust_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Principal = { Service = "lambda.amazonaws.com" }, Action = "sts:AssumeRole" }]
  })

  # What this deployment needs, beyond what `netmend permissions` prints.
  lambda_policy = jsonencode({
    Version = "2012-10-17"
    Statement = concat(
      [
        {
          Effect   = "Allow"
          Action   = ["logs:CreateLogStream", "logs:PutLogEvents"]
          Resource = "arn:${local.partition}:logs:${local.region}:${local.account}:log-group:${local.log_group}:*"
        },
        {
          Effect   = "Allow"
          Action   = ["sqs:DeleteMessage", "sqs:GetQueueAttributes", "sqs:ReceiveMessage"]
          Resource = "arn:${local.partition}:sqs:${local.region}:${local.account}:${local.work_queue}"
        },
      ],
      [for arn in compact([var.webhook_secret]) : {
        Sid      = "ReadWebhook"
        Effect   = "Allow"
        Action   = ["secretsmanager:GetSecretValue"]
        Resource = arn
      }],
      # These names end in amazonaws.com in every partition.
      [for key in var.kms_key[*] : {
        Sid      = "UseKey"
        Effect   = "Allow"
        Action   = ["kms:Decrypt", "kms:GenerateDataKey"]
        Resource = key.arn
        Condition = {
          StringEquals = { "kms:ViaService" = [for service in ["logs", "s3", "secretsmanager", "sqs"] : "${service}.${local.region}.amazonaws.com"] }
        }
      }],
      # Calls from the function's code carry this condition key. So only the Lambda service gets
      # these actions, and a function that only reports still cannot write to a network.
      [for _ in var.vpc[*] : {
        Sid    = "JoinVpc"
        Effect = "Allow"
        Action = [
          "ec2:AssignPrivateIpAddresses",
          "ec2:CreateNetworkInterface",
          "ec2:DeleteNetworkInterface",
          "ec2:DescribeNetworkInterfaces",
          "ec2:DescribeSubnets",
          "ec2:UnassignPrivateIpAddresses",
        ]
        Resource  = "*"
        Condition = { Null = { "lambda:SourceFunctionArn" = "true" } }
      }],
    )
  })

  # IAM limits all of a role's inline policies together.
  policy_room = 10240 - length(local.lambda_policy)

  # The same access in less room: a member's account id is a third as long as its role's ARN.
  short_statements = [
    for statement in module.permissions.grants[*].statement :
    statement.Sid != "EnterAccounts" ? jsonencode(statement) : jsonencode(merge(statement, {
      Resource  = ["arn:${local.partition}:iam::*:${local.member_role}"]
      Condition = { StringEquals = { "aws:ResourceAccount" = var.member_accounts } }
    }))
  ]

  netmend_policy = length(module.permissions.json) <= local.policy_room ? module.permissions.json : jsonencode({
    Version   = "2012-10-17"
    Statement = [for statement in local.short_statements : jsondecode(statement)]
  })
}

resource "aws_iam_role" "function" {
  count = var.function_role == null ? 1 : 0

  name                 = "${var.name}-function"
  description          = "What ${var.name} may do."
  path                 = var.role_path
  permissions_boundary = var.permissions_boundary
  assume_role_policy   = local.trust_policy
  tags                 = var.tags
}

resource "aws_iam_role_policy" "netmend" {
  count = length(aws_iam_role.function)

  name   = "netmend"
  role   = aws_iam_role.function[0].id
  policy = local.netmend_policy

  lifecycle {
    precondition {
      condition     = length(local.netmend_policy) <= local.policy_room
      error_message = "${length(var.member_accounts)} member accounts do not fit in one role's IAM policy. Use organization instead, or share them between installations with different names."
    }
  }
}

resource "aws_iam_role_policy" "lambda" {
  count = length(aws_iam_role.function)

  name   = "lambda"
  role   = aws_iam_role.function[0].id
  policy = local.lambda_policy
}
