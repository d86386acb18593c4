# The members of an AWS organisation. One StackSet gives each its role and its forwarding.

# Not an object type, which would drop a misspelt `exclude` without a word.
variable "organization" {
  description = "Looks after the organisation's accounts. It takes role, units and exclude, all optional: {} means every account."
  type        = any
  default     = null

  validation {
    condition     = var.organization == null || try(length(setsubtract(keys(var.organization), ["role", "units", "exclude"])) == 0, false)
    error_message = "organization takes role, units and exclude."
  }

  validation {
    condition     = try(var.organization.role, null) == null || can(regex("^([A-Za-z0-9_+=,.@-]+/)*[A-Za-z0-9_+=,.@-]{1,64}$", var.organization.role))
    error_message = "organization.role is a role's name, with or without a path, such as netmend-member or team/netmend-member."
  }

  validation {
    condition = try(var.organization.units, null) == null || try(length(var.organization.units) > 0 && alltrue([
      for id in toset(var.organization.units) : can(regex("^(ou-[a-z0-9]{4,32}-[a-z0-9]{8,32}|r-[a-z0-9]{4,32})$", id))
    ]), false)
    error_message = "organization.units is a list of one or more ids such as ou-ab12-cdef3456 or r-ab12. Leave it out for the whole organisation."
  }

  validation {
    condition = try(var.organization.exclude, null) == null || try(alltrue([
      for id in toset(var.organization.exclude) : can(regex("^[0-9]{12}$", id))
    ]), false)
    error_message = "organization.exclude is a list of account ids. An id is 12 digits. Quote it, or leading zeros are lost."
  }
}

data "aws_organizations_organization" "this" {
  count = local.has_organization ? 1 : 0
}

locals {
  has_organization = var.organization != null

  organization = {
    role    = coalesce(try(var.organization.role, null), "${trimprefix(var.role_path, "/")}${var.name}-member")
    units   = try(sort(distinct(var.organization.units)), [])
    exclude = try(sort(distinct(var.organization.exclude)), [])
  }

  # This account and those in member_accounts get their roles and forwarding from Terraform.
  skipped_accounts = setunion(local.organization.exclude, var.member_accounts, [local.account])

  call_as = one(data.aws_organizations_organization.this[*].master_account_id) == local.account ? "SELF" : "DELEGATED_ADMIN"
}

module "template" {
  source = "./modules/template"
  count  = local.has_organization ? 1 : 0

  role             = local.organization.role
  skipped_accounts = local.skipped_accounts

  # The ARNs are spelt out, so that the template can be read in the first plan.
  hub = merge(local.hub, {
    partition     = local.partition
    event_bus_arn = local.event_bus_arn
    trusted_arns = concat(
      [var.function_role == null ? "arn:${local.partition}:iam::${local.account}:role${var.role_path}${var.name}-function" : var.function_role.arn],
      var.operator_arns,
    )
  })
}

resource "aws_cloudformation_stack_set" "members" {
  count = local.has_organization ? 1 : 0

  name             = "${var.name}-members"
  description      = "The role and the event forwarding of ${var.name} in each member account."
  permission_model = "SERVICE_MANAGED"
  call_as          = local.call_as
  capabilities     = ["CAPABILITY_NAMED_IAM"]
  template_body    = module.template[0].json
  tags             = var.tags

  auto_deployment {
    enabled                          = true
    retain_stacks_on_account_removal = false
  }

  # Terraform adds the regions at once. Without this, all but one would be refused rather than queued.
  managed_execution {
    active = true
  }

  # One account that refuses its stack must not keep a change from the others.
  operation_preferences {
    failure_tolerance_percentage = 100
    max_concurrent_percentage    = 100
    region_concurrency_type      = "PARALLEL"
  }

  # AWS fills this in for a service-managed StackSet.
  lifecycle {
    ignore_changes = [administration_role_arn]
  }
}

resource "aws_cloudformation_stack_set_instance" "members" {
  for_each = toset(flatten([for template in module.template : tolist(template.regions)]))

  stack_set_name            = aws_cloudformation_stack_set.members[0].name
  stack_set_instance_region = each.key
  call_as                   = local.call_as

  deployment_targets {
    organizational_unit_ids = length(local.organization.units) > 0 ? local.organization.units : data.aws_organizations_organization.this[0].roots[*].id
    account_filter_type     = "DIFFERENCE"
    accounts                = local.skipped_accounts
  }

  operation_preferences {
    failure_tolerance_percentage = 100
    max_concurrent_percentage    = 100
  }

  depends_on = [aws_cloudwatch_event_bus_policy.members]
}
