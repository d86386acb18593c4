# netmend on AWS. Events, the schedule and fanned-out work all reach one function through one queue.

data "aws_caller_identity" "this" {}
data "aws_partition" "this" {}
data "aws_region" "this" {}

locals {
  account   = data.aws_caller_identity.this.account_id
  partition = data.aws_partition.this.partition
  region    = data.aws_region.this.region

  # Spelt out, so that the policy and the permissions can be read in the first plan.
  ledger_bucket = "${var.name}-ledger-${local.account}-${local.region}"
  ledger        = "s3://${local.ledger_bucket}/ledger?region=${local.region}"
  event_bus_arn = "arn:${local.partition}:events:${local.region}:${local.account}:event-bus/${var.name}"
  member_role   = "role${var.role_path}${var.name}-member"
  member_roles  = [for id in var.member_accounts : "arn:${local.partition}:iam::${id}:${local.member_role}"]
  function_arn  = "arn:${local.partition}:lambda:${local.region}:${local.account}:function:${var.name}"
  log_group     = "/aws/lambda/${var.name}"
  work_queue    = "${var.name}-work"

  kms_key_arn = var.kms_key == null ? null : var.kms_key.arn

  # Forwarding needs rules in each region, so its regions must have names.
  all_regions   = contains(var.regions, "*")
  event_regions = !local.all_regions ? var.regions : var.event_regions == null ? toset([local.region]) : var.event_regions

  hub = {
    name            = var.name
    account         = local.account
    member_accounts = var.member_accounts
    regions         = local.event_regions
    all_regions     = local.all_regions
    enforce         = module.policy.enforce
    rules           = module.policy.rules

    create_tag_keys      = keys(var.create_tags)
    matched_tag_keys     = module.policy.matched_tag_keys
    role_path            = var.role_path
    permissions_boundary = var.permissions_boundary
  }
}

module "policy" {
  source = "../modules/policy"

  cloud        = "aws"
  scope        = { regions = var.regions, roles = local.member_roles }
  ledger       = local.ledger
  enforce      = var.enforce
  rules        = var.rules
  report_only  = var.report_only
  organization = local.has_organization ? local.organization : null
  limits       = var.limits
  route_quota  = var.route_quota
  tags         = var.policy_tags
  create_tags  = var.create_tags
  prices       = var.prices
  function     = local.function_arn
}

module "features" {
  source = "../modules/features"

  enforce = module.policy.enforce
  rules   = module.policy.rules
  places  = [local.account]
}

module "permissions" {
  source = "./modules/permissions"

  features        = module.features.by_place[0]
  all_regions     = local.all_regions
  create_tag_keys = keys(var.create_tags)
  resources = {
    ledger_bucket  = ["arn:*:s3:::${local.ledger_bucket}"]
    ledger_objects = ["arn:*:s3:::${local.ledger_bucket}/ledger/*"]
    roles          = local.member_roles
    event_bus      = [local.event_bus_arn]

    organization      = local.has_organization ? ["*"] : []
    organization_role = local.has_organization ? ["arn:*:iam::*:role/${local.organization.role}"] : []
  }
}

module "ledger" {
  source = "./modules/bucket"

  name          = local.ledger_bucket
  kms_key       = var.kms_key
  force_destroy = var.destroy_ledger
  tags          = var.tags
}

module "forward" {
  source = "./modules/forward"

  name                 = var.name
  regions              = local.event_regions
  matched_tag_keys     = module.policy.matched_tag_keys
  event_bus_arn        = aws_cloudwatch_event_bus.this.arn
  create_trail         = var.create_trail
  role_path            = var.role_path
  permissions_boundary = var.permissions_boundary
  tags                 = var.tags
}
