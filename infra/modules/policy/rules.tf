# The [[rules]] tables, and what the other modules need to know of them.

locals {
  # Every rule in one shape.
  rules = [for rule in var.rules : {
    name      = tostring(rule.name)
    selectors = { for key, patterns in rule.match : key => tolist(patterns) if key != "tags" && patterns != null }
    tags      = try({ for key, value in rule.match.tags : key => try(tostring(value), [for text in flatten([value]) : tostring(text)]) }, {})
    values    = try({ for key, value in rule.values : key => tostring(value) }, {})
    enforce   = try([for feature in rule.enforce : feature if !var.report_only], null)
    limits    = try({ for key, value in rule.limits : key => value if value != null }, {})
    adopt     = try(rule.adopt, null)
  }]

  rule_lines = [for rule in local.rules : [
    "\n[[rules]]",
    "name = ${jsonencode(rule.name)}",
    rule.enforce == null ? [] : ["enforce = ${jsonencode(rule.enforce)}"],
    rule.adopt == null ? [] : ["adopt = ${jsonencode(rule.adopt)}"],
    "[rules.match]",
    [for key, patterns in rule.selectors : "${key} = ${jsonencode(patterns)}"],
    [
      for table, entries in { "match.tags" = rule.tags, values = rule.values, limits = rule.limits } :
      ["[rules.${table}]", [for key, value in entries : "${jsonencode(key)} = ${jsonencode(value)}"]]
      if length(entries) > 0
    ],
  ]]

  place_selector    = { aws = "accounts", azure = "subscriptions" }[var.cloud]
  foreign_selectors = { aws = ["subscriptions", "resource_groups"], azure = ["accounts", "regions"] }[var.cloud]
}

output "rules" {
  description = "The rules that can change a grant in this cloud, as ../features takes them."
  value = [
    for rule in local.rules : {
      name    = rule.name
      places  = try(rule.selectors[local.place_selector], tolist(["*"]))
      whole   = length(rule.tags) == 0 && length(setsubtract(keys(rule.selectors), [local.place_selector])) == 0
      enforce = rule.enforce
      adopt   = rule.adopt == true && var.cloud == "aws"
    }
    if(rule.enforce != null || rule.adopt == true) && length(setintersection(keys(rule.selectors), local.foreign_selectors)) == 0
  ]
}

output "matched_tag_keys" {
  description = "The tags that decide whether a rule matches. On AWS, a network's name is its Name tag."
  value = sort(distinct([
    for key in flatten([for rule in local.rules : [keys(rule.tags), contains(keys(rule.selectors), "networks") ? ["Name"] : []]]) :
    trimspace(key)
  ]))
}
