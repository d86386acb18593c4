# A further account: the role that netmend assumes there, and its events from every region.

variable "hub" {
  description = "The main module's `hub` output. It carries `enforce` and the rules, so this role follows them."
  type = object({
    name            = string
    account         = string
    member_accounts = set(string)
    regions         = set(string)
    enforce         = set(string)
    event_bus_arn   = string
    trusted_arns    = list(string)

    create_tag_keys      = list(string)
    role_path            = string
    permissions_boundary = string
    all_regions          = bool
    matched_tag_keys     = list(string)
    rules                = list(object({ places = list(string), whole = bool, enforce = set(string), adopt = bool }))
  })
}

variable "create_trail" {
  description = "True unless this account or its organisation already has a multi-region trail of write management events."
  type        = bool
}

variable "permissions_boundary" {
  description = "The ARN of the boundary for this account's roles. By default it is this account's policy with the path and name of the main module's."
  type        = string
  default     = null
}

variable "tags" {
  description = "Tags for what this module creates."
  type        = map(string)
  default     = {}
}

data "aws_caller_identity" "this" {}
data "aws_partition" "this" {}

locals {
  # A boundary must be one of AWS's policies or one of the role's own account.
  inherited_boundary = var.hub.permissions_boundary == null ? null : replace(
    var.hub.permissions_boundary, ":iam::${var.hub.account}:", ":iam::${data.aws_caller_identity.this.account_id}:"
  )
  boundary = var.permissions_boundary == null ? local.inherited_boundary : var.permissions_boundary
}

module "forward" {
  source = "../modules/forward"

  name                 = var.hub.name
  regions              = var.hub.regions
  matched_tag_keys     = var.hub.matched_tag_keys
  event_bus_arn        = var.hub.event_bus_arn
  create_trail         = var.create_trail
  role_path            = var.hub.role_path
  permissions_boundary = local.boundary
  tags                 = var.tags
}

module "features" {
  source = "../../modules/features"

  enforce = var.hub.enforce
  rules   = var.hub.rules
  places  = [data.aws_caller_identity.this.account_id]
}

module "permissions" {
  source = "../modules/permissions"

  features        = module.features.by_place[0]
  all_regions     = var.hub.all_regions
  create_tag_keys = var.hub.create_tag_keys
}

resource "aws_iam_role" "member" {
  name                 = "${var.hub.name}-member"
  description          = "What ${var.hub.name} may do in this account."
  path                 = var.hub.role_path
  permissions_boundary = local.boundary
  tags                 = var.tags

  # A role named as the principal would lose this trust if it were ever created again.
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { AWS = "arn:${data.aws_partition.this.partition}:iam::${var.hub.account}:root" }
      Action    = "sts:AssumeRole"
      Condition = { ArnEquals = { "aws:PrincipalArn" = var.hub.trusted_arns } }
    }]
  })

  lifecycle {
    precondition {
      condition     = contains(var.hub.member_accounts, data.aws_caller_identity.this.account_id)
      error_message = "This module's provider is in account ${data.aws_caller_identity.this.account_id}, which is not in the main module's member_accounts."
    }
  }
}

resource "aws_iam_role_policy" "member" {
  name   = "networks"
  role   = aws_iam_role.member.id
  policy = module.permissions.json
}

output "role_arn" {
  description = "The role that netmend assumes."
  value       = aws_iam_role.member.arn
}
