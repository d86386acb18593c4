# Renders netmend.toml.

terraform {
  required_version = ">= 1.9"
}

locals {
  enforce = var.report_only ? toset([]) : var.enforce

  settles        = concat([lookup(var.limits, "settle", "30s")], [for rule in local.rules : lookup(rule.limits, "settle", "0s")])
  settle_seconds = max([for text in local.settles : regex("[0-9]+", text) * { s = 1, m = 60, h = 3600, d = 86400 }[substr(text, -1, 1)]]...)

  # JSON's strings and lists of strings are TOML's too, but for DEL, which the output escapes.
  lines = flatten([
    "version = 1",
    "ledger = ${jsonencode(var.ledger)}",
    "enforce = ${jsonencode(local.enforce)}",
    "\n[${var.cloud}]",
    [for key, names in var.scope : "${key} = ${jsonencode(names)}"],
    [for organization in var.organization[*] : "organization = { ${join(", ", [
      for key in ["role", "units", "exclude"] : "${key} = ${jsonencode(organization[key])}" if length(organization[key]) > 0
    ])} }"],
    var.route_quota == null ? [] : ["route_quota = ${var.route_quota}"],
    "function = ${jsonencode(var.function)}",
    "\n[limits]",
    [for key, value in var.limits : "${key} = ${try(tonumber(value), jsonencode(value))}"],
    length(var.prices) == 0 ? [] : ["\n[prices]"],
    [for key, value in var.prices : "${key} = ${key == "as_of" ? jsonencode(value) : tostring(tonumber(value))}"],
    length(var.create_tags) == 0 ? [] : ["\n[create_tags]"],
    [for key, value in var.create_tags : "${jsonencode(key)} = ${jsonencode(value)}"],
    [for resource, values in var.tags : [
      "\n[[tags]]",
      "resource = ${jsonencode(resource)}",
      "[tags.values]",
      [for key, value in values : "${jsonencode(key)} = ${jsonencode(value)}"],
    ]],
    local.rule_lines,
  ])
}

output "toml" {
  description = "The text of the policy."
  value       = replace("${join("\n", local.lines)}\n", "\u007f", "\\u007f")

  precondition {
    condition     = local.settle_seconds <= 120
    error_message = "limits.settle can be at most 2m, in a rule too: a function waits it out within one invocation."
  }
}

output "enforce" {
  description = "The policy's default list, which report_only empties."
  value       = local.enforce
}

output "settle_seconds" {
  description = "The longest that a function may wait before it repairs something."
  value       = local.settle_seconds
}
