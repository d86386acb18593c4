# A rule that netmend would refuse at start-up is refused here, at plan time.

# Not an object type, which would drop a misspelt selector and so widen the rule.
variable "rules" {
  description = "The [[rules]] tables, in order. A key that is null counts as absent."
  type        = any
  default     = []
  nullable    = false

  validation {
    condition = try(!can(keys(var.rules)) && length(var.rules) <= 1000 && alltrue([
      for rule in var.rules : length(setsubtract(keys(rule), ["name", "match", "values", "enforce", "limits", "adopt"])) == 0
    ]), false)
    error_message = "rules is a list of at most 1,000. Each rule takes name, match, values, enforce, limits and adopt."
  }

  validation {
    condition     = try(length(distinct([for rule in var.rules : lower(trimspace(rule.name)) if can(regex("^\\P{Cc}+$", rule.name)) && trimspace(rule.name) != ""])) == length(var.rules), false)
    error_message = "Each rule needs a name of its own, on one line. Case does not tell names apart."
  }

  validation {
    condition = try(alltrue([
      for rule in var.rules :
      length(setsubtract(keys(rule.match), ["accounts", "regions", "subscriptions", "resource_groups", "networks", "clusters", "tags"])) == 0
    ]), false)
    error_message = "Each rule needs a match, which takes accounts, regions, subscriptions, resource_groups, networks, clusters and tags. match = {} matches everything."
  }

  validation {
    condition = alltrue(try(flatten([
      for rule in var.rules : [
        for key, patterns in rule.match :
        try(length(patterns) > 0 && !can(keys(patterns)) && alltrue([for text in patterns : text == tostring(text)]), false)
        if key != "tags" && patterns != null
      ]
    ]), []))
    error_message = "In a rule's match, every selector but tags is a list of one or more quoted patterns, such as [\"ci-*\"]."
  }

  validation {
    condition = alltrue(try([
      for rule in var.rules : try(alltrue([
        for key in keys(rule.match.tags) :
        can(regex("^[^*?]+$", trimspace(key))) && length(flatten([rule.match.tags[key]])) > 0 && alltrue([for text in flatten([rule.match.tags[key]]) : tostring(text) != null])
      ]), false) if try(rule.match.tags, null) != null
    ], []))
    error_message = "A rule's match.tags maps each tag key to a pattern, or to a list of one or more patterns. A key has no wildcards."
  }

  # The same checks as in shared/core/src/policy/pattern.rs.
  validation {
    condition = alltrue(try([
      for text in flatten([for rule in var.rules : [for selector in rule.match : try(values(selector), selector)]]) :
      can(regex("^[^\\[\\]{}|^$\\\\,\\p{Cc}]{1,512}$", trimspace(text))) && !can(regex("^!|^[.][*]$|-[.][*]", trimspace(text)))
      if text != null
    ], []))
    error_message = "A rule's pattern has 1 to 512 characters, and its only wildcards are * and ?. It is not a regular expression: it has none of [ ] { } | ^ $ \\ or a comma, and no ! at its start."
  }

  validation {
    condition = alltrue([
      for text in try(flatten([for rule in var.rules : try([for text in rule.match.accounts : trimspace(text)], [])]), []) :
      can(regex("^([0-9?]{12}|[0-9?*]*[*][0-9?*]*)$", text))
    ])
    error_message = "A rule's accounts are ids of 12 digits, or patterns for them."
  }

  validation {
    condition = alltrue(try(flatten([
      for rule in var.rules : [
        for key, value in rule.values :
        lower(trimspace(key)) != "netmend-cleanup" || !can(regex("(?i)orphan-dns", value))
      ] if try(rule.values, null) != null
    ]), []))
    error_message = "A rule cannot give orphan-dns. Put it on the zone, or in the zone's entry in tags."
  }

  validation {
    condition = alltrue(try([
      for rule in var.rules : try(alltrue([
        for key in keys(rule.values) :
        can(regex("(?is)^${local.value_forms[lower(trimspace(key))]}$", rule.values[key]))
      ]), false) if try(rule.values, null) != null
    ], []))
    error_message = "A rule's values has a tag or a word that netmend does not know. It takes ${join(", ", keys(local.value_forms))}, such as { netmend-cleanup = \"nat dns\" }."
  }

  validation {
    condition = alltrue(try([
      for rule in var.rules : try(length(setsubtract(rule.enforce, ["associate", "group", "mirror", "cleanup", "teardown"])) == 0, false)
      if try(rule.enforce, null) != null
    ], []))
    error_message = "A rule's enforce is a list of associate, group, mirror, cleanup and teardown, in lower case."
  }

  validation {
    condition = alltrue(try([
      for rule in var.rules : try(alltrue([
        for key in keys(rule.limits) :
        contains(["settle", "grace", "address_grace", "teardown_grace"], key) && can(regex("^[0-9]{1,6}[smhd]$", rule.limits[key]))
        if rule.limits[key] != null
      ]), false) if try(rule.limits, null) != null
    ], []))
    error_message = "A rule's limits takes only settle, grace, address_grace and teardown_grace: a number with s, m, h or d, such as \"1h\"."
  }

  validation {
    condition = alltrue(try([
      for rule in var.rules :
      rule.adopt == false || (rule.adopt == true && (try(rule.match.clusters, null) != null || try(rule.match.networks, null) != null))
      if try(rule.adopt, null) != null
    ], []))
    error_message = "A rule's adopt is true or false. A rule that adopts must match on clusters or networks."
  }
}

locals {
  # What shared/core/src/tags.rs accepts in each tag. Spaces and commas separate words.
  value_forms = {
    netmend-allow-route-change = "[\\s,]*(true|false)?[\\s,]*"
    netmend-associate          = "([\\s,]*(@nodes|@app-gateway|[^@\\s,][^\\s,]*)([\\s,]|$))*[\\s,]*"
    netmend-cleanup            = "([\\s,]*(address|dns|interface|linked-dns|nat|orphan-dns|route-table|teardown)([\\s,]|$))*[\\s,]*"
    netmend-clusters           = ".*"
    netmend-hold               = ".*"
    netmend-mirror             = ".*"
    netmend-prefer             = "[\\s,]*(mirror)?[\\s,]*"
    netmend-route-table        = "[\\s,]*[^\\s,]*[\\s,]*"
  }
}
