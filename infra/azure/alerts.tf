resource "azurerm_log_analytics_workspace" "this" {
  count = var.workspace == null ? 1 : 0

  name                = "${var.name}-logs"
  resource_group_name = local.group
  location            = var.location
  retention_in_days   = var.log_retention_days
  tags                = var.tags
}

resource "azurerm_application_insights" "this" {
  name                          = var.name
  resource_group_name           = local.group
  location                      = var.location
  workspace_id                  = var.workspace == null ? azurerm_log_analytics_workspace.this[0].id : var.workspace.id
  application_type              = "other"
  retention_in_days             = var.log_retention_days
  local_authentication_disabled = true
  tags                          = var.tags

  depends_on = [terraform_data.smart_detection]
}

resource "azurerm_monitor_action_group" "this" {
  name                = var.name
  short_name          = substr(var.name, 0, 12)
  resource_group_name = local.group
  tags                = var.tags

  dynamic "email_receiver" {
    for_each = var.alarm_emails

    content {
      name                    = substr(sha256(email_receiver.key), 0, 8)
      email_address           = email_receiver.key
      use_common_alert_schema = true
    }
  }
}

locals {
  lines   = "traces | extend line = parse_json(message)"
  notices = "${local.lines} | where line.netmend == 'notice'"

  # A handler that never starts makes no request fail, since the host never gets as far as calling it.
  errors = [
    "requests | where success == false and name != 'backfill'",
    # The host could not launch the handler, or saw it exit.
    "exceptions | where operation_Name != 'backfill'",
    # The errors of the host and the loader. netmend's own lines are JSON, and `failures` covers those.
    "traces | where severityLevel >= 3 and message !startswith '{' and operation_Name != 'backfill'",
    # The host files a line of standard error as a warning if "warn" is anywhere in it.
    "traces | where severityLevel >= 2 and message contains 'cannot start:'",
  ]

  # Each goes off when its query finds a row, or for `silence` none.
  alerts = {
    change = {
      severity    = 3
      description = "netmend changed a network."
      query       = "${local.notices} and line['kind'] == 'change'"
    }
    failures = {
      severity    = 2
      description = "A read or write failed. The notice names it."
      query       = "${local.notices} and line['kind'] == 'failure'"
    }
    breaker = {
      severity    = 1
      description = "netmend stopped at a limit, and waits for a person."
      query       = "${local.notices} and line['kind'] == 'breaker'"
    }
    broken = {
      severity    = 1
      description = "Traffic is being lost, and netmend cannot mend that."
      query       = "${local.notices} and line['kind'] == 'broken'"
    }
    errors = {
      severity    = 2
      description = "A function could not start, ran out of time or left work unfinished."
      query       = "union ${join(", ", formatlist("(%s)", local.errors))}"
    }
    poison = {
      severity    = 2
      description = "A message failed five times, and is in netmend-work-poison."
      query       = "traces | where message contains 'netmend-work-poison'"
    }
    silence = {
      severity    = 1
      description = "No sweep has succeeded for an hour."
      query       = "${local.lines} | where line.netmend == 'metrics' and tobool(line.sweep_succeeded)"
    }
  }
}

resource "azurerm_monitor_scheduled_query_rules_alert_v2" "this" {
  for_each = local.alerts

  name                    = "${var.name}-${each.key}"
  description             = each.value.description
  severity                = each.value.severity
  resource_group_name     = local.group
  location                = var.location
  scopes                  = [azurerm_application_insights.this.id]
  evaluation_frequency    = "PT15M"
  window_duration         = each.key == "silence" ? "PT1H" : "PT15M"
  auto_mitigation_enabled = contains(["silence", "errors"], each.key)
  tags                    = var.tags

  criteria {
    query                   = each.value.query
    time_aggregation_method = "Count"
    operator                = each.key == "silence" ? "LessThan" : "GreaterThanOrEqual"
    threshold               = 1
  }

  action {
    action_groups = [azurerm_monitor_action_group.this.id]
  }
}
