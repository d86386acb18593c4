output "policy" {
  description = "The function's netmend.toml. With it the CLI shares the function's policy and ledger."
  value       = module.policy.toml
}

output "ledger" {
  description = "The ledger's URL."
  value       = local.ledger
}

output "region" {
  description = "Where the function and the ledger are."
  value       = local.region
}

output "function_name" {
  description = "The function to invoke for a backfill."
  value       = aws_lambda_function.this.function_name
}

output "function_role_documents" {
  description = "What function_role needs, as JSON: its trust policy, and two permission policies."
  value       = { trust = local.trust_policy, netmend = local.netmend_policy, lambda = local.lambda_policy }
}

output "event_bus_arn" {
  description = "The bus on which notices appear."
  value       = aws_cloudwatch_event_bus.this.arn
}

output "alarm_topic_arn" {
  description = "The topic for alarms and tripped breakers."
  value       = aws_sns_topic.alarms.arn
}

output "dead_letter_queue" {
  description = "The dead-letter queue's URL and ARN, and the ARN of the queue to send its messages back to."
  value       = { url = aws_sqs_queue.dead_letters.url, arn = aws_sqs_queue.dead_letters.arn, work_arn = aws_sqs_queue.work.arn }
}

output "event_regions" {
  description = "The regions whose events reach the function. Any other region is only swept."
  value       = local.event_regions
}

output "member_template" {
  description = "The StackSet's CloudFormation template, as JSON. It is null without `organization`."
  value       = one(module.template[*].json)
}

output "hub" {
  description = "The input of ./member."
  value = merge(local.hub, {
    event_bus_arn = aws_cloudwatch_event_bus.this.arn
    trusted_arns  = concat([local.role_arn], var.operator_arns)
  })
}
