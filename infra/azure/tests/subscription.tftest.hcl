mock_provider "azurerm" {
  override_during = plan

  mock_data "azurerm_client_config" {
    defaults = { subscription_id = "bbbbbbbb-0000-0000-0000-000000000000" }
  }

  mock_data "azurerm_eventgrid_system_topic" {
    defaults = {
      id       = "/subscriptions/bbbbbbbb-0000-0000-0000-000000000000/resourceGroups/theirs/providers/Microsoft.EventGrid/systemTopics/existing"
      identity = [{ type = "SystemAssigned", principal_id = "cccccccc-0000-0000-0000-000000000000", tenant_id = "", identity_ids = [] }]
    }
  }
}

variables {
  hub = {
    name            = "netmend"
    location        = "westeurope"
    subscriptions   = ["bbbbbbbb-0000-0000-0000-000000000000"]
    enforce         = []
    principal_id    = "dddddddd-0000-0000-0000-000000000000"
    function_id     = "/subscriptions/aaaaaaaa-0000-0000-0000-000000000000/resourceGroups/netmend/providers/Microsoft.Web/sites/app/functions/event"
    action_group_id = "/subscriptions/aaaaaaaa-0000-0000-0000-000000000000/resourceGroups/netmend/providers/Microsoft.Insights/actionGroups/netmend"
    dead_letters = {
      account_id = "/subscriptions/aaaaaaaa-0000-0000-0000-000000000000/resourceGroups/netmend/providers/Microsoft.Storage/storageAccounts/events"
      container  = "dead-letters"
    }

    management_groups = []
    rules             = []
  }
}

run "an_existing_topic_is_used_and_no_second_made" {
  command = plan

  module {
    source = "./modules/events"
  }

  variables {
    system_topic   = { name = "existing", resource_group_name = "theirs" }
    resource_group = { name = "given" }
    tags           = {}
  }

  assert {
    condition     = length(azurerm_eventgrid_system_topic.this) == 0 && azurerm_eventgrid_system_topic_event_subscription.this.system_topic == "existing"
    error_message = "Azure allows a subscription one system topic."
  }

  assert {
    condition     = azurerm_role_assignment.dead_letters.principal_id == "cccccccc-0000-0000-0000-000000000000"
    error_message = "The existing topic must be able to write dead letters."
  }

  assert {
    condition     = length(azurerm_resource_group.events) == 0 && azurerm_monitor_metric_alert.dead_letters.resource_group_name == "given"
    error_message = "An existing resource group must be used, and no other made."
  }
}

run "a_provider_in_an_unlisted_subscription_is_refused" {
  command = plan

  module {
    source = "./modules/role"
  }

  override_data {
    target = data.azurerm_client_config.this
    values = { subscription_id = "eeeeeeee-0000-0000-0000-000000000000" }
  }

  expect_failures = [azurerm_role_definition.this]
}
