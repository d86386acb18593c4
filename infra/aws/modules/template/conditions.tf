# Which account and region a stack is in.

locals {
  # Each list is a condition that holds when the stack's account or region is in it.
  lists = merge(
    { for index, ids in local.exception_lists : "Named${index}" => { of = "AWS::AccountId", values = ids } },
    {
      Skipped       = { of = "AWS::AccountId", values = sort(var.skipped_accounts) }
      WatchedRegion = { of = "AWS::Region", values = sort(var.hub.regions) }
      GlobalRegion  = { of = "AWS::Region", values = [module.patterns.route53_region] }
    },
  )

  # Fn::Or takes 2 to 10 terms. Three rounds of grouping hold more terms than fit in a template.
  terms     = { for name, list in local.lists : name => [for value in list.values : jsonencode({ "Fn::Equals" = [{ Ref = list.of }, value] })] }
  any_of    = "{\"Fn::Or\":[%s]}"
  tens      = { for name, terms in local.terms : name => [for some in chunklist(terms, 10) : format(length(some) == 1 ? "%s" : local.any_of, join(",", some))] }
  hundreds  = { for name, terms in local.tens : name => [for some in chunklist(terms, 10) : format(length(some) == 1 ? "%s" : local.any_of, join(",", some))] }
  in_a_list = { for name, terms in local.hundreds : name => jsondecode(format(length(terms) == 1 ? "%s" : local.any_of, join(",", terms))) }

  # Automatic deployment ignores a StackSet's account filter, so the template has the filter too.
  conditions = merge(local.in_a_list, {
    Member   = { "Fn::Not" = [{ Condition = "Skipped" }] }
    Regional = { "Fn::And" = [{ Condition = "Member" }, { Condition = "WatchedRegion" }] }
    Global   = { "Fn::And" = [{ Condition = "Member" }, { Condition = "GlobalRegion" }] }
  })
}
