# Plans only, with a mock provider: an apply would run deploy.sh.

mock_provider "azurerm" {
  source          = "./tests/mocks"
  override_during = plan
}

variables {
  package           = "deploy.sh" # any file will do
  location          = "westeurope"
  management_groups = ["platform"]
}

run "a_group_alone_gets_one_role_and_only_sweeps" {
  command = plan

  assert {
    condition     = length(module.group_role) == 1 && length(module.role) == 0 && length(module.events) == 0
    error_message = "A group needs its role, and no subscription is listed for events."
  }

  assert {
    condition     = strcontains(output.policy, "\nmanagement_groups = [\"platform\"]\n") && !strcontains(output.policy, "\nsubscriptions =")
    error_message = "The policy must name the group instead of subscriptions."
  }

  assert {
    condition     = length(output.coverage.events) == 0 && length(output.coverage.sweeps_only) == 2
    error_message = "Both of the group's subscriptions are only swept."
  }
}

run "a_listed_subscription_has_events_too" {
  command = plan

  variables {
    subscriptions = ["AAAAAAAA-0000-0000-0000-000000000000"]
  }

  assert {
    condition = length(module.events) == 1 && output.coverage == {
      events      = toset(["aaaaaaaa-0000-0000-0000-000000000000"])
      sweeps_only = toset(["cccccccc-0000-0000-0000-000000000000"])
    }
    error_message = "Only the subscription that is not listed goes without events."
  }
}

run "nothing_to_look_after_is_refused" {
  command = plan

  variables {
    management_groups = []
  }

  expect_failures = [var.subscriptions]
}

run "a_groups_path_is_refused" {
  command = plan

  variables {
    management_groups = ["/providers/Microsoft.Management/managementGroups/platform"]
  }

  expect_failures = [var.management_groups]
}
