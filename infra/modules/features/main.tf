# Which words of permissions.json's `for` lists hold in a place: an account or a subscription.

terraform {
  required_version = ">= 1.9"
}

variable "enforce" {
  description = "The policy's default list."
  type        = set(string)
}

variable "rules" {
  description = "The `rules` output of ../policy. A rule is `whole` if it matches everything in its places."
  type        = list(object({ places = list(string), whole = bool, enforce = set(string), adopt = bool }))
}

variable "places" {
  description = "Ids of accounts or subscriptions. An empty id stands for a place that only * matches."
  type        = list(string)
}

locals {
  # The default acts as a first rule that matches everything.
  given = concat([{ places = tolist(["*"]), whole = true, enforce = var.enforce, adopt = false }], var.rules)

  rules = [for rule in local.given : {
    # Text between \Q and \E is literal, so only the two wildcards have a meaning.
    pattern = format("(?is)^(?:%s)$", join("|", [
      for text in rule.places : format("\\Q%s\\E", replace(replace(trimspace(text), "?", "\\E.\\Q"), "*", "\\E.*\\Q"))
    ]))
    replaces = rule.whole && rule.enforce != null
    # Teardown writes only beside cleanup.
    features = try([for feature in rule.enforce : feature if feature != "teardown" || contains(rule.enforce, "cleanup")], [])
    adopt    = rule.adopt ? ["adopt"] : []
  }]

  applying = [for place in var.places : [for rule in local.rules : rule if can(regex(rule.pattern, place))]]
}

output "by_place" {
  description = "The words for each of `places`, in order. A list counts unless a later rule replaces it."
  value = [
    for rules in local.applying : toset(flatten([
      [for index, rule in rules : rule.features if !anytrue([for later in slice(rules, index + 1, length(rules)) : later.replaces])],
      rules[*].adopt,
    ]))
  ]
}

output "anywhere" {
  description = "The words of the default and of every rule together."
  value       = toset(flatten([local.rules[*].features, local.rules[*].adopt]))
}
