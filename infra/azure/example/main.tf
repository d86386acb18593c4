# One subscription, report-only until `enforce` names a feature. See docs/deploy-azure.md.

variable "subscription" {
  description = "The id of the subscription to look after. The app runs in it too."
  type        = string
}

variable "location" {
  description = "Where the app runs, such as westeurope."
  type        = string
}

variable "cloud" {
  description = "Which Azure this is: public, usgovernment or china."
  type        = string
  default     = "public"
}

variable "enforce" {
  description = "The features that may write: associate, mirror, cleanup, teardown."
  type        = list(string)
  default     = []
}

variable "alarm_emails" {
  description = "Who is told of alerts."
  type        = list(string)
  default     = []
}

provider "azurerm" {
  subscription_id = var.subscription
  environment     = var.cloud

  # The storage accounts have no keys, and Terraform needs nothing from inside them.
  storage_use_azuread = true
  features {
    storage {
      data_plane_available = false
    }
  }

  resource_providers_to_register = ["Microsoft.App", "Microsoft.EventGrid"]
}

data "azurerm_client_config" "this" {}

module "netmend" {
  source = "./.."

  package       = "${path.module}/../../../dist/netmend-functions.zip"
  cloud         = var.cloud
  location      = var.location
  subscriptions = [var.subscription]
  enforce       = var.enforce
  alarm_emails  = var.alarm_emails
  operator_ids  = [data.azurerm_client_config.this.object_id]
}

output "policy" {
  description = "netmend.toml for the CLI."
  value       = module.netmend.policy
}

output "storage_account_name" {
  description = "The CLI's AZURE_STORAGE_ACCOUNT_NAME."
  value       = module.netmend.storage_account_name
}

output "function_app_name" {
  description = "The app's name."
  value       = module.netmend.function_app_name
}

output "backfill_url" {
  description = "Where to POST a backfill, with a function key."
  value       = module.netmend.backfill_url
}
