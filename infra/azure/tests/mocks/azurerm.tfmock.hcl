# Synthetic. The provider checks the form of an id even when it is a mock.

mock_data "azurerm_client_config" {
  defaults = { subscription_id = "aaaaaaaa-0000-0000-0000-000000000000" }
}

mock_data "azurerm_management_group" {
  defaults = { all_subscription_ids = ["aaaaaaaa-0000-0000-0000-000000000000", "cccccccc-0000-0000-0000-000000000000"] }
}

mock_resource "azurerm_user_assigned_identity" {
  defaults = {
    id           = "/subscriptions/aaaaaaaa-0000-0000-0000-000000000000/resourceGroups/netmend/providers/Microsoft.ManagedIdentity/userAssignedIdentities/netmend"
    client_id    = "11111111-0000-0000-0000-000000000000"
    principal_id = "22222222-0000-0000-0000-000000000000"
  }
}

mock_resource "azurerm_storage_account" {
  defaults = {
    id                    = "/subscriptions/aaaaaaaa-0000-0000-0000-000000000000/resourceGroups/netmend/providers/Microsoft.Storage/storageAccounts/account"
    primary_blob_endpoint = "https://account.blob.core.windows.net/"
  }
}

mock_resource "azurerm_storage_container" {
  defaults = {
    id = "/subscriptions/aaaaaaaa-0000-0000-0000-000000000000/resourceGroups/netmend/providers/Microsoft.Storage/storageAccounts/account/blobServices/default/containers/container"
  }
}

mock_resource "azurerm_log_analytics_workspace" {
  defaults = {
    id = "/subscriptions/aaaaaaaa-0000-0000-0000-000000000000/resourceGroups/netmend/providers/Microsoft.OperationalInsights/workspaces/netmend-logs"
  }
}

mock_resource "azurerm_application_insights" {
  defaults = {
    id = "/subscriptions/aaaaaaaa-0000-0000-0000-000000000000/resourceGroups/netmend/providers/Microsoft.Insights/components/netmend"
  }
}

mock_resource "azurerm_monitor_action_group" {
  defaults = {
    id = "/subscriptions/aaaaaaaa-0000-0000-0000-000000000000/resourceGroups/netmend/providers/Microsoft.Insights/actionGroups/netmend"
  }
}

mock_resource "azurerm_service_plan" {
  defaults = {
    id = "/subscriptions/aaaaaaaa-0000-0000-0000-000000000000/resourceGroups/netmend/providers/Microsoft.Web/serverFarms/netmend"
  }
}

mock_resource "azurerm_function_app_flex_consumption" {
  defaults = {
    id = "/subscriptions/aaaaaaaa-0000-0000-0000-000000000000/resourceGroups/netmend/providers/Microsoft.Web/sites/app"
  }
}

mock_resource "azurerm_eventgrid_system_topic" {
  defaults = {
    id = "/subscriptions/aaaaaaaa-0000-0000-0000-000000000000/resourceGroups/netmend/providers/Microsoft.EventGrid/systemTopics/netmend"
  }
}

mock_resource "azurerm_role_definition" {
  defaults = {
    role_definition_resource_id = "/subscriptions/aaaaaaaa-0000-0000-0000-000000000000/providers/Microsoft.Authorization/roleDefinitions/33333333-0000-0000-0000-000000000000"
  }
}
