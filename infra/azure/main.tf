# netmend on Azure. Events, the timer and backfills all become messages on one queue.

data "azurerm_client_config" "this" {}

locals {
  subscription  = data.azurerm_client_config.this.subscription_id
  subscriptions = toset([for id in var.subscriptions : lower(id)])

  # The names of apps and storage accounts are global.
  suffix = substr(sha256("${local.subscription}/${var.name}"), 0, 8)
  ledger = "az://ledger/ledger"

  hub = {
    name          = var.name
    location      = var.location
    subscriptions = local.subscriptions
    enforce       = var.enforce
    principal_id  = azurerm_user_assigned_identity.this.principal_id
    # Taken from the deployment, because Event Grid refuses a function that does not exist yet.
    function_id     = "${terraform_data.package.output}/functions/event"
    dead_letters    = { account_id = azurerm_storage_account.this["events"].id, container = azurerm_storage_container.this["dead-letters"].name }
    action_group_id = azurerm_monitor_action_group.this.id
  }
}

module "policy" {
  source = "../modules/policy"

  cloud       = "azure"
  scope       = { subscriptions = local.subscriptions }
  ledger      = local.ledger
  enforce     = var.enforce
  limits      = var.limits
  route_quota = var.route_quota
  tags        = var.policy_tags
}

resource "azurerm_resource_group" "this" {
  name     = var.name
  location = var.location
  tags     = var.tags
}

# User-assigned, so that it holds its roles before the app first starts.
resource "azurerm_user_assigned_identity" "this" {
  name                = var.name
  resource_group_name = azurerm_resource_group.this.name
  location            = var.location
  tags                = var.tags
}

module "subscription" {
  source = "./subscription"
  count  = contains(local.subscriptions, local.subscription) ? 1 : 0

  hub          = local.hub
  system_topic = var.system_topic
  tags         = var.tags
}
