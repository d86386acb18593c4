locals {
  function_dimension = { FunctionName = aws_lambda_function.this.function_name }

  # Each goes off when its metric reaches the threshold in `periods` five-minute periods running.
  alarms = {
    failures = {
      description = "A read or write failed. The log names it."
      namespace   = "netmend", metric = "Failures", dimensions = local.function_dimension
      statistic   = "Sum", threshold = 1, periods = 1
    }
    errors = {
      description = "The function could not start, crashed or ran out of time."
      namespace   = "AWS/Lambda", metric = "Errors", dimensions = local.function_dimension
      statistic   = "Sum", threshold = 1, periods = 1
    }
    dead-letters = {
      description = "A message failed five times, or could not be queued."
      namespace   = "AWS/SQS", metric = "ApproximateNumberOfMessagesVisible", dimensions = { QueueName = aws_sqs_queue.dead_letters.name }
      statistic   = "Maximum", threshold = 1, periods = 1
    }
    backlog = {
      description = "Work has been waiting for half an hour. Raise max_concurrency or sweep_minutes."
      namespace   = "AWS/SQS", metric = "ApproximateAgeOfOldestMessage", dimensions = { QueueName = aws_sqs_queue.work.name }
      statistic   = "Maximum", threshold = 1800, periods = 3
    }
  }
}

resource "aws_cloudwatch_metric_alarm" "this" {
  for_each = local.alarms

  alarm_name          = "${var.name}-${each.key}"
  alarm_description   = each.value.description
  namespace           = each.value.namespace
  metric_name         = each.value.metric
  dimensions          = each.value.dimensions
  statistic           = each.value.statistic
  comparison_operator = "GreaterThanOrEqualToThreshold"
  threshold           = each.value.threshold
  period              = 300
  evaluation_periods  = each.value.periods
  treat_missing_data  = "notBreaching"
  alarm_actions       = [aws_sns_topic.alarms.arn]
  tags                = var.tags
}

resource "aws_cloudwatch_metric_alarm" "silence" {
  alarm_name          = "${var.name}-silence"
  alarm_description   = "No sweep has succeeded for an hour."
  namespace           = "netmend"
  metric_name         = "SweepSucceeded"
  dimensions          = local.function_dimension
  statistic           = "Sum"
  comparison_operator = "LessThanThreshold"
  threshold           = 1
  period              = 3600
  evaluation_periods  = 1
  treat_missing_data  = "breaching"
  alarm_actions       = [aws_sns_topic.alarms.arn]
  ok_actions          = [aws_sns_topic.alarms.arn]
  tags                = var.tags
}

# A tripped breaker and a broken path each wait for a person, so their notices go where alarms go.
resource "aws_cloudwatch_event_rule" "breaker" {
  name           = "${var.name}-breaker"
  event_bus_name = aws_cloudwatch_event_bus.this.name
  event_pattern  = jsonencode({ source = ["netmend"], detail-type = ["netmend breaker", "netmend broken"], account = [local.account] })
  tags           = var.tags
}

resource "aws_cloudwatch_event_target" "breaker" {
  event_bus_name = aws_cloudwatch_event_bus.this.name
  rule           = aws_cloudwatch_event_rule.breaker.name
  target_id      = "alarms"
  arn            = aws_sns_topic.alarms.arn
}

resource "aws_sns_topic" "alarms" {
  name = "${var.name}-alarms"
  # Without your key it has none: CloudWatch cannot publish under SNS's own, and alarms hold no secrets.
  kms_master_key_id = local.kms_key_arn
  tags              = var.tags
}

resource "aws_sns_topic_policy" "alarms" {
  arn = aws_sns_topic.alarms.arn
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      {
        Sid       = "Alarms"
        Effect    = "Allow"
        Principal = { Service = "cloudwatch.amazonaws.com" }
        Action    = "sns:Publish"
        Resource  = aws_sns_topic.alarms.arn
        Condition = { StringEquals = { "aws:SourceAccount" = local.account } }
      },
      # EventBridge supplies no condition keys when it publishes to a topic.
      {
        Sid       = "Breakers"
        Effect    = "Allow"
        Principal = { Service = "events.amazonaws.com" }
        Action    = "sns:Publish"
        Resource  = aws_sns_topic.alarms.arn
      },
    ]
  })
}

resource "aws_sns_topic_subscription" "email" {
  for_each = var.alarm_emails

  topic_arn = aws_sns_topic.alarms.arn
  protocol  = "email"
  endpoint  = each.key
}
