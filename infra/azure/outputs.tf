output "policy" {
  description = "The app's netmend.toml. With it the CLI shares the app's policy and ledger."
  value       = module.policy.toml
}

output "ledger" {
  description = "The ledger's URL."
  value       = local.ledger
}

output "storage_account_name" {
  description = "Where the ledger and the queues are: the CLI's AZURE_STORAGE_ACCOUNT_NAME."
  value       = local.app_storage.name
}

output "dead_letter_account_name" {
  description = "The storage account whose dead-letters container holds undelivered events."
  value       = azurerm_storage_account.this["events"].name
}

output "function_app_name" {
  description = "The app's name."
  value       = azurerm_function_app_flex_consumption.this.name
}

output "backfill_url" {
  description = "Where to POST a backfill, with a function key."
  value       = "https://${azurerm_function_app_flex_consumption.this.default_hostname}/api/backfill"
}

output "action_group_id" {
  description = "The action group that every alert uses."
  value       = azurerm_monitor_action_group.this.id
}

output "coverage" {
  description = "The subscriptions that have events, once ./subscription is applied in each, and those under management_groups that are only swept, as of this apply."
  value       = { events = local.subscriptions, sweeps_only = setsubtract(local.grouped_subscriptions, local.subscriptions) }
}

output "hub" {
  description = "The input of ./subscription."
  value       = local.hub
}
