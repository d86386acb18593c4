# netmend on Azure. Events, the timer and backfills all become messages on one queue.

data "azurerm_client_config" "this" {}

locals {
  subscription  = data.azurerm_client_config.this.subscription_id
  subscriptions = toset([for id in var.subscriptions : lower(id)])

  # The names of apps and storage accounts are global.
  suffix   = substr(sha256("${local.subscription}/${var.name}"), 0, 8)
  app_name = "${var.name}-${local.suffix}"
  ledger   = "az://ledger/ledger"

  storage_suffix = { public = "core.windows.net", usgovernment = "core.usgovcloudapi.net", china = "core.chinacloudapi.cn" }[var.cloud]
  vault_suffix   = { public = "vault.azure.net", usgovernment = "vault.usgovcloudapi.net", china = "vault.azure.cn" }[var.cloud]

  # Spelt out, because the policy that names the app is one of the app's own settings.
  app_id = "/subscriptions/${local.subscription}/resourceGroups/${local.group}/providers/Microsoft.Web/sites/${local.app_name}"

  group = var.resource_group == null ? azurerm_resource_group.this[0].name : var.resource_group.name
  identity = var.identity != null ? var.identity : {
    id           = azurerm_user_assigned_identity.this[0].id
    client_id    = azurerm_user_assigned_identity.this[0].client_id
    principal_id = azurerm_user_assigned_identity.this[0].principal_id
  }

  looks_after_itself = contains(local.subscriptions, local.subscription)

  role_hub = {
    name              = var.name
    subscriptions     = local.subscriptions
    management_groups = var.management_groups
    enforce           = module.policy.enforce
    rules             = module.policy.rules
    principal_id      = local.identity.principal_id
  }

  hub = merge(local.role_hub, {
    location = var.location
    # Taken from the deployment, because Event Grid refuses a function that does not exist yet.
    function_id     = "${terraform_data.package.output}/functions/event"
    dead_letters    = { account_id = azurerm_storage_account.this["events"].id, container = azurerm_storage_container.this["dead-letters"].name }
    action_group_id = azurerm_monitor_action_group.this.id
  })
}

module "policy" {
  source = "../modules/policy"

  cloud       = "azure"
  scope       = { for key, ids in { subscriptions = local.subscriptions, management_groups = var.management_groups } : key => ids if length(ids) > 0 }
  ledger      = local.ledger
  enforce     = var.enforce
  rules       = var.rules
  report_only = var.report_only
  limits      = var.limits
  route_quota = var.route_quota
  tags        = var.policy_tags
  create_tags = var.create_tags
  prices      = var.prices
  function    = local.app_id
}

resource "azurerm_resource_group" "this" {
  count = var.resource_group == null ? 1 : 0

  name     = var.name
  location = var.location
  tags     = var.tags
}

# User-assigned, so that it holds its roles before the app first starts.
resource "azurerm_user_assigned_identity" "this" {
  count = var.identity == null ? 1 : 0

  name                = var.name
  resource_group_name = local.group
  location            = var.location
  tags                = var.tags
}

# The two halves of ./subscription are called apart: the app waits for its role, and events wait for the app.
module "role" {
  source = "./modules/role"
  count  = local.looks_after_itself ? 1 : 0

  hub = local.role_hub
}

module "events" {
  source = "./modules/events"
  count  = local.looks_after_itself ? 1 : 0

  hub            = local.hub
  system_topic   = var.system_topic
  resource_group = var.resource_group
  tags           = var.tags
}
