locals {
  app_storage = azurerm_storage_account.this["app"]
  client_id   = azurerm_user_assigned_identity.this.client_id
}

# What the Functions host needs. The first covers the ledger too.
resource "azurerm_role_assignment" "host" {
  for_each = {
    "Storage Blob Data Owner"        = local.app_storage.id
    "Storage Queue Data Contributor" = local.app_storage.id
    "Storage Table Data Contributor" = local.app_storage.id
    "Monitoring Metrics Publisher"   = azurerm_application_insights.this.id
  }

  principal_id         = azurerm_user_assigned_identity.this.principal_id
  principal_type       = "ServicePrincipal"
  role_definition_name = each.key
  scope                = each.value
}

resource "azurerm_service_plan" "this" {
  #checkov:skip=CKV_AZURE_212:Flex Consumption scales from zero; queued work waits for an instance.
  #checkov:skip=CKV_AZURE_225:Zone redundancy keeps instances running all the time; queued work waits instead.
  name                = var.name
  resource_group_name = azurerm_resource_group.this.name
  location            = var.location
  os_type             = "Linux"
  sku_name            = "FC1"
  tags                = var.tags
}

resource "azurerm_function_app_flex_consumption" "this" {
  name                = "${var.name}-${local.suffix}"
  resource_group_name = azurerm_resource_group.this.name
  location            = var.location
  service_plan_id     = azurerm_service_plan.this.id
  tags                = var.tags

  runtime_name           = "custom"
  runtime_version        = "1.0"
  instance_memory_in_mb  = var.memory_mb
  maximum_instance_count = var.max_instances

  https_only                                     = true
  webdeploy_publish_basic_authentication_enabled = false

  storage_container_type            = "blobContainer"
  storage_container_endpoint        = "${local.app_storage.primary_blob_endpoint}${azurerm_storage_container.this["package"].name}"
  storage_authentication_type       = "UserAssignedIdentity"
  storage_user_assigned_identity_id = azurerm_user_assigned_identity.this.id

  identity {
    type         = "UserAssigned"
    identity_ids = [azurerm_user_assigned_identity.this.id]
  }

  site_config {
    application_insights_connection_string = azurerm_application_insights.this.connection_string
    minimum_tls_version                    = "1.2"
  }

  app_settings = merge(
    {
      NETMEND_POLICY_TOML        = module.policy.toml
      NETMEND_SCHEDULE           = "0 */${var.sweep_minutes} * * * *"
      NETMEND_LOG                = var.log_level
      AZURE_CLIENT_ID            = local.client_id
      AZURE_STORAGE_ACCOUNT_NAME = local.app_storage.name

      # Left to itself, the provider writes a connection string with an empty key here, and the host
      # prefers that to the identity. It does not read the value back, so every plan shows this line;
      # ignore_changes would bring the connection string back.
      AzureWebJobsStorage              = ""
      AzureWebJobsStorage__accountName = local.app_storage.name
      AzureWebJobsStorage__credential  = "managedidentity"
      AzureWebJobsStorage__clientId    = local.client_id

      APPLICATIONINSIGHTS_AUTHENTICATION_STRING = "ClientId=${local.client_id};Authorization=AAD"
    },
    nonsensitive(var.webhook_url == null) ? {} : { NETMEND_WEBHOOK_URL = var.webhook_url },
  )

  depends_on = [azurerm_role_assignment.host, azurerm_storage_queue.this, azurerm_storage_container.this]

  lifecycle {
    # Linux passes a process no variable over 128 KiB, and a character can take four bytes.
    precondition {
      condition     = length(module.policy.toml) <= 32000
      error_message = "The policy has ${length(module.policy.toml)} characters, and an app setting can carry 32,000. Move some policy_tags onto the resources, or share the subscriptions between installations with different names."
    }
  }
}

# The provider's zip_deploy_file calls an endpoint that Flex Consumption does not have.
resource "terraform_data" "package" {
  input            = azurerm_function_app_flex_consumption.this.id
  triggers_replace = [filesha256(var.package), azurerm_function_app_flex_consumption.this.id]

  provisioner "local-exec" {
    interpreter = ["bash"]
    command     = "${path.module}/deploy.sh"
    environment = {
      SUBSCRIPTION = local.subscription
      GROUP        = azurerm_resource_group.this.name
      APP          = azurerm_function_app_flex_consumption.this.name
      PACKAGE      = abspath(var.package)
    }
  }
}
