# One IAM policy for every member, in which conditions on the account's id choose the statements.

locals {
  patterns_by_rule = { for rule in var.hub.rules : rule.name => [for text in rule.places : trimspace(text)] }
  named_accounts   = sort(distinct([for id in flatten(values(local.patterns_by_rule)) : id if can(regex("^[0-9]{12}$", id))]))

  # A condition can only compare whole ids.
  wildcard_rules = [
    for name, patterns in local.patterns_by_rule : name
    if !contains(patterns, "*") && anytrue([for text in patterns : can(regex("[*?]", text))])
  ]
}

module "features" {
  source = "../../../modules/features"

  enforce = var.hub.enforce
  rules   = var.hub.rules
  places  = concat([""], local.named_accounts)
}

module "permissions" {
  source = "../permissions"

  features        = setunion(module.features.by_place...)
  all_regions     = var.hub.all_regions
  create_tag_keys = var.hub.create_tag_keys
}

locals {
  # `usual` is whether an account that no rule names has the statement. `exceptions` are the accounts that differ.
  grants = [
    for grant in [
      for grant in module.permissions.grants : {
        statement = grant.statement
        held      = [for features in module.features.by_place : length(grant.needs) == 0 || length(setintersection(grant.needs, features)) > 0]
      }
      ] : {
      statement  = grant.statement
      usual      = grant.held[0]
      exceptions = tolist([for index, id in local.named_accounts : id if grant.held[index + 1] != grant.held[0]])
    }
  ]

  exception_lists = distinct([for grant in local.grants : grant.exceptions if length(grant.exceptions) > 0])
  no_value        = { Ref = "AWS::NoValue" }

  # JSON text and indexes stand in where ?: would need both of its results to be of one type.
  statements = [for grant in local.grants : length(grant.exceptions) == 0 ? jsonencode(grant.statement) : jsonencode({
    "Fn::If" = [
      "Named${index(local.exception_lists, grant.exceptions)}",
      [grant.statement, local.no_value][grant.usual ? 1 : 0],
      [grant.statement, local.no_value][grant.usual ? 0 : 1],
    ]
  })]
}
