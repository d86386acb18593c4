locals {
  # Time to wait out another writer, and then to read and repair.
  timeout_seconds = module.policy.settle_seconds + 270
}

resource "aws_cloudwatch_log_group" "function" {
  #checkov:skip=CKV_AWS_338:The ledger is the lasting record. Raise log_retention_days if you need a year.
  name              = local.log_group
  kms_key_id        = local.kms_key_arn
  retention_in_days = var.log_retention_days
  tags              = var.tags
}

# The policy travels as a layer: a function's environment holds 4 KB, which many roles or tags pass.
resource "archive_file" "policy" {
  type                    = "zip"
  source_content          = module.policy.toml
  source_content_filename = "netmend.toml"
  output_file_mode        = "0644"
  output_path             = "${path.root}/.terraform/${local.ledger_bucket}-policy.zip"
}

resource "aws_lambda_layer_version" "policy" {
  layer_name       = "${var.name}-policy"
  description      = "netmend.toml"
  filename         = archive_file.policy.output_path
  source_code_hash = archive_file.policy.output_base64sha256

  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_lambda_function" "this" {
  #checkov:skip=CKV_AWS_50:The function sends no traces; its logs carry each event's id.
  #checkov:skip=CKV_AWS_115:The queue's mapping bounds concurrency. Reserving it fails in accounts with a low quota.
  #checkov:skip=CKV_AWS_116:Nothing invokes it asynchronously; the queue has the dead-letter queue.
  #checkov:skip=CKV_AWS_117:It should not depend on the networks that it repairs, so a VPC is optional.
  #checkov:skip=CKV_AWS_173:Lambda's own key encrypts the environment.
  #checkov:skip=CKV_AWS_272:You build the package yourself, and Terraform pins its hash.
  function_name    = var.name
  description      = "Keeps the network around Kubernetes clusters right."
  role             = local.role_arn
  runtime          = "provided.al2023"
  architectures    = ["x86_64"]
  handler          = "bootstrap"
  filename         = var.package
  source_code_hash = filebase64sha256(var.package)
  layers           = [aws_lambda_layer_version.policy.arn]
  memory_size      = var.memory_mb
  timeout          = local.timeout_seconds
  tags             = var.tags

  environment {
    variables = merge(
      {
        NETMEND_POLICY    = "/opt/netmend.toml"
        NETMEND_EVENT_BUS = aws_cloudwatch_event_bus.this.name
        NETMEND_LOG       = var.log_level
      },
      nonsensitive(var.webhook_url == null) ? {} : { NETMEND_WEBHOOK_URL = var.webhook_url },
      var.webhook_secret == null ? {} : { NETMEND_WEBHOOK_SECRET = var.webhook_secret },
    )
  }

  dynamic "vpc_config" {
    for_each = var.vpc[*]

    content {
      subnet_ids         = vpc_config.value.subnet_ids
      security_group_ids = vpc_config.value.security_group_ids
    }
  }

  # A newly enforced feature gets its permissions first: netmend remembers a denied write.
  depends_on = [
    aws_iam_role_policy.netmend,
    aws_iam_role_policy.lambda,
    aws_cloudformation_stack_set_instance.members,
    aws_cloudwatch_log_group.function,
    module.ledger,
  ]

  lifecycle {
    precondition {
      condition     = !contains(var.member_accounts, local.account)
      error_message = "member_accounts lists further accounts. Leave out ${local.account}, where the function runs."
    }
  }
}

resource "aws_lambda_event_source_mapping" "work" {
  function_name           = aws_lambda_function.this.arn
  event_source_arn        = aws_sqs_queue.work.arn
  function_response_types = ["ReportBatchItemFailures"]

  # A burst of calls becomes one batch, and so one read of each network.
  batch_size                         = 10
  maximum_batching_window_in_seconds = 2

  scaling_config {
    maximum_concurrency = var.max_concurrency
  }
}
