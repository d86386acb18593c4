# netmend's role in the provider's subscription, or at a management group.

variable "hub" {
  description = "The part of the main module's `hub` that exists before the app does."
  type = object({
    name              = string
    subscriptions     = set(string)
    enforce           = set(string)
    principal_id      = string
    management_groups = set(string)
    rules             = list(object({ places = list(string), whole = bool, enforce = set(string), adopt = bool }))
  })
}

variable "management_group" {
  description = "The id of the group that gets the role, or null for the provider's subscription."
  type        = string
  default     = null
}

data "azurerm_client_config" "this" {}

module "features" {
  source = "../../../modules/features"

  enforce = var.hub.enforce
  rules   = var.hub.rules
  places  = [local.subscription]
}

locals {
  subscription = data.azurerm_client_config.this.subscription_id
  at_group     = var.management_group != null
  place        = local.at_group ? var.management_group : local.subscription
  scope        = "${local.at_group ? "/providers/Microsoft.Management/managementGroups" : "/subscriptions"}/${local.place}"

  # A group's role reaches every subscription under it, so it has what any of them may need.
  features = setunion(
    local.at_group ? module.features.anywhere : module.features.by_place[0],
    length(var.hub.management_groups) > 0 ? ["management-groups"] : [],
  )

  # What `netmend permissions --cloud azure` prints, from the same file.
  actions = sort(toset(flatten([
    for grant in jsondecode(file("${path.module}/../../../permissions.json")).azure : grant.actions
    if length(grant["for"]) == 0 || length(setintersection(grant["for"], local.features)) > 0
  ])))
}

resource "azurerm_role_definition" "this" {
  # Role names are shared by the whole tenant.
  name              = "${var.hub.name} ${local.place}"
  description       = "What netmend needs for the features that its policy enforces."
  scope             = local.scope
  assignable_scopes = [local.scope]

  permissions {
    actions = local.actions
  }

  lifecycle {
    precondition {
      condition     = local.at_group || contains(var.hub.subscriptions, local.subscription)
      error_message = "This module's provider is in subscription ${local.subscription}, which is not in the main module's subscriptions."
    }
  }
}

# On nothing less than a subscription: a cluster's node group does not exist before the cluster.
resource "azurerm_role_assignment" "this" {
  scope              = local.scope
  role_definition_id = azurerm_role_definition.this.role_definition_resource_id
  principal_id       = var.hub.principal_id
  principal_type     = "ServicePrincipal"
}
