# `netmend doctor --deployed` works out the names of the bus and the work queue from the function's.
resource "aws_cloudwatch_event_bus" "this" {
  name = var.name
  tags = var.tags
}

resource "aws_cloudwatch_event_bus_policy" "members" {
  count = length(var.member_accounts) > 0 || local.has_organization ? 1 : 0

  event_bus_name = aws_cloudwatch_event_bus.this.name
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = concat(
      [for ids in [var.member_accounts] : {
        Sid       = "MemberAccounts"
        Effect    = "Allow"
        Principal = { AWS = [for id in ids : "arn:${local.partition}:iam::${id}:root"] }
        Action    = "events:PutEvents"
        Resource  = local.event_bus_arn
      } if length(ids) > 0],
      [for organization in data.aws_organizations_organization.this : {
        Sid       = "Organization"
        Effect    = "Allow"
        Principal = "*"
        Action    = "events:PutEvents"
        Resource  = local.event_bus_arn
        Condition = { StringEquals = { "aws:PrincipalOrgID" = organization.id } }
      }],
    )
  })
}

locals {
  largest_event = 1024 * 1024

  queue_rules = {
    # Only AWS can use these sources, and the forwarding rules have already chosen among them.
    events = { source = ["aws.ec2", "aws.route53", "aws.tag"] }
    # Members may put events on the bus, but may not hand out work.
    work = { source = ["netmend"], detail-type = ["netmend work"], account = [local.account] }
  }
  queue_feeds = merge(aws_cloudwatch_event_rule.queue, { sweep = aws_cloudwatch_event_rule.sweep })
}

resource "aws_cloudwatch_event_rule" "queue" {
  for_each = local.queue_rules

  name           = "${var.name}-${each.key}"
  event_bus_name = aws_cloudwatch_event_bus.this.name
  event_pattern  = jsonencode(each.value)
  tags           = var.tags
}

resource "aws_cloudwatch_event_rule" "sweep" {
  name                = "${var.name}-sweep"
  schedule_expression = "rate(${var.sweep_minutes} minutes)"
  tags                = var.tags
}

resource "aws_cloudwatch_event_target" "queue" {
  for_each = local.queue_feeds

  event_bus_name = each.value.event_bus_name
  rule           = each.value.name
  target_id      = "queue"
  arn            = aws_sqs_queue.work.arn

  dead_letter_config {
    arn = aws_sqs_queue.dead_letters.arn
  }

  depends_on = [aws_sqs_queue_policy.rules]
}

resource "aws_sqs_queue" "work" {
  name                    = local.work_queue
  sqs_managed_sse_enabled = var.kms_key == null ? true : null
  kms_master_key_id       = local.kms_key_arn
  max_message_size        = local.largest_event
  tags                    = var.tags

  # A message must stay hidden for as long as an invocation can hold it, settling included. The
  # usual sixfold margin is for throttling, which the mapping's own limit avoids, and it would
  # hold a retry back for half an hour.
  visibility_timeout_seconds = local.timeout_seconds + 60

  # The resource below owns it, and compares it as JSON where this one compares text.
  lifecycle {
    ignore_changes = [redrive_policy]
  }
}

resource "aws_sqs_queue_redrive_policy" "work" {
  queue_url      = aws_sqs_queue.work.url
  redrive_policy = jsonencode({ deadLetterTargetArn = aws_sqs_queue.dead_letters.arn, maxReceiveCount = 5 })
}

resource "aws_sqs_queue" "dead_letters" {
  name                      = "${var.name}-dead-letters"
  sqs_managed_sse_enabled   = var.kms_key == null ? true : null
  kms_master_key_id         = local.kms_key_arn
  max_message_size          = local.largest_event
  message_retention_seconds = 14 * 24 * 3600
  tags                      = var.tags
}

resource "aws_sqs_queue_policy" "rules" {
  for_each = { work = aws_sqs_queue.work, dead_letters = aws_sqs_queue.dead_letters }

  queue_url = each.value.url
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { Service = "events.amazonaws.com" }
      Action    = "sqs:SendMessage"
      Resource  = each.value.arn
      Condition = { ArnEquals = { "aws:SourceArn" = [for rule in local.queue_feeds : rule.arn] } }
    }]
  })

  # No message arrives before it has somewhere to fail to. The tests need this order too: moto
  # drops a queue's policy when another attribute is set.
  depends_on = [aws_sqs_queue_redrive_policy.work]
}
