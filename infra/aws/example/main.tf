# One account, report-only until `enforce` names a feature. See docs/deploy-aws.md.

variable "regions" {
  description = "The regions to look after. The function runs in the first."
  type        = list(string)
}

variable "create_trail" {
  description = "true, unless this account or its organisation already has a multi-region CloudTrail trail."
  type        = bool
}

variable "enforce" {
  description = "The features that may write: associate, group, mirror, cleanup, teardown."
  type        = list(string)
  default     = []
}

variable "alarm_emails" {
  description = "Who is told of alarms."
  type        = list(string)
  default     = []
}

provider "aws" {
  region = var.regions[0]
}

module "netmend" {
  source = "./.."

  package      = "${path.module}/../../../dist/netmend-lambda.zip"
  regions      = var.regions
  create_trail = var.create_trail
  enforce      = var.enforce
  alarm_emails = var.alarm_emails
}

output "policy" {
  description = "netmend.toml for the CLI."
  value       = module.netmend.policy
}

output "region" {
  description = "Where the function runs."
  value       = module.netmend.region
}

output "dead_letter_queue" {
  description = "Where messages go after five failures."
  value       = module.netmend.dead_letter_queue
}
