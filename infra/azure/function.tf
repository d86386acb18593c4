locals {
  app_storage = azurerm_storage_account.this["app"]
  client_id   = local.identity.client_id

  storage_urls = { for service in ["blob", "queue", "table"] : service => "https://${local.app_storage.name}.${service}.${local.storage_suffix}" }

  # The host keeps its keys and the timer's lock here. It takes an account's name to be in the public cloud.
  host_storage = var.cloud == "public" ? { AzureWebJobsStorage__accountName = local.app_storage.name } : {
    for service, url in local.storage_urls : "AzureWebJobsStorage__${service}ServiceUri" => url
  }
}

# What the Functions host needs. The first covers the ledger too.
resource "azurerm_role_assignment" "host" {
  for_each = {
    "Storage Blob Data Owner"        = local.app_storage.id
    "Storage Queue Data Contributor" = local.app_storage.id
    "Storage Table Data Contributor" = local.app_storage.id
    "Monitoring Metrics Publisher"   = azurerm_application_insights.this.id
  }

  principal_id         = local.identity.principal_id
  principal_type       = "ServicePrincipal"
  role_definition_name = each.key
  scope                = each.value
}

resource "azurerm_role_assignment" "webhook" {
  count = var.webhook_vault == null ? 0 : 1

  principal_id         = local.identity.principal_id
  principal_type       = "ServicePrincipal"
  role_definition_name = "Key Vault Secrets User"
  # This secret alone, and not the vault's others.
  scope = "${var.webhook_vault.id}/secrets/${split("/", var.webhook_secret)[4]}"
}

resource "azurerm_service_plan" "this" {
  #checkov:skip=CKV_AZURE_212:Flex Consumption scales from zero; queued work waits for an instance.
  #checkov:skip=CKV_AZURE_225:Zone redundancy keeps instances running all the time; queued work waits instead.
  name                = var.name
  resource_group_name = local.group
  location            = var.location
  os_type             = "Linux"
  sku_name            = "FC1"
  tags                = var.tags
}

resource "azurerm_function_app_flex_consumption" "this" {
  name                = local.app_name
  resource_group_name = local.group
  location            = var.location
  service_plan_id     = azurerm_service_plan.this.id
  tags                = var.tags

  runtime_name           = "custom"
  runtime_version        = "1.0"
  instance_memory_in_mb  = var.memory_mb
  maximum_instance_count = var.max_instances

  https_only                                     = true
  webdeploy_publish_basic_authentication_enabled = false
  virtual_network_subnet_id                      = var.private_storage == null ? null : var.private_storage.app_subnet_id

  storage_container_type            = "blobContainer"
  storage_container_endpoint        = "${local.app_storage.primary_blob_endpoint}${azurerm_storage_container.this["package"].name}"
  storage_authentication_type       = "UserAssignedIdentity"
  storage_user_assigned_identity_id = local.identity.id

  identity {
    type         = "UserAssigned"
    identity_ids = [local.identity.id]
  }

  site_config {
    application_insights_connection_string = azurerm_application_insights.this.connection_string
    minimum_tls_version                    = "1.2"
  }

  app_settings = merge(
    {
      NETMEND_POLICY_TOML        = module.policy.toml
      NETMEND_SCHEDULE           = "0 */${var.sweep_minutes} * * * *"
      NETMEND_AZURE_CLOUD        = var.cloud
      NETMEND_LOG                = var.log_level
      AZURE_CLIENT_ID            = local.client_id
      AZURE_STORAGE_ACCOUNT_NAME = local.app_storage.name

      AzureWebJobsStorage__credential = "managedidentity"
      AzureWebJobsStorage__clientId   = local.client_id

      # The queue bindings' own connection, which nothing that the provider writes can override.
      NetmendQueue__queueServiceUri = local.storage_urls.queue
      NetmendQueue__credential      = "managedidentity"
      NetmendQueue__clientId        = local.client_id

      APPLICATIONINSIGHTS_AUTHENTICATION_STRING = "ClientId=${local.client_id};Authorization=AAD"
    },
    local.host_storage,
    var.network_api_version == null ? {} : { NETMEND_AZURE_NETWORK_API_VERSION = var.network_api_version },
    nonsensitive(var.webhook_url == null) ? {} : { NETMEND_WEBHOOK_URL = var.webhook_url },
    var.webhook_secret == null ? {} : { NETMEND_WEBHOOK_SECRET = var.webhook_secret },
  )

  # Permissions come before the app and before each new policy: netmend remembers a denied write.
  depends_on = [
    module.role,
    module.group_role,
    azurerm_role_assignment.host,
    azurerm_role_assignment.webhook,
    azurerm_private_endpoint.storage,
    azurerm_storage_queue.this,
    azurerm_storage_container.this,
  ]

  lifecycle {
    # Linux passes a process no variable over 128 KiB, and a character can take four bytes.
    precondition {
      condition     = length(module.policy.toml) <= 32000
      error_message = "The policy has ${length(module.policy.toml)} characters, and an app setting can carry 32,000. Replace some policy_tags with rules or with tags on the resources, or share the subscriptions between installations with different names."
    }

    precondition {
      condition     = endswith(local.app_storage.primary_blob_endpoint, ".${local.storage_suffix}/")
      error_message = "cloud is \"${var.cloud}\", but the provider made storage at ${local.app_storage.primary_blob_endpoint}. Give cloud and the provider's environment the same value."
    }
  }
}
