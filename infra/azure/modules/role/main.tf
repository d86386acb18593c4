# netmend's role in the provider's subscription.

variable "hub" {
  description = "The part of the main module's `hub` that exists before the app does."
  type        = object({ name = string, subscriptions = set(string), enforce = set(string), principal_id = string })
}

data "azurerm_client_config" "this" {}

locals {
  subscription = data.azurerm_client_config.this.subscription_id
  scope        = "/subscriptions/${local.subscription}"

  # Teardown writes only beside cleanup.
  enforced = setsubtract(var.hub.enforce, contains(var.hub.enforce, "cleanup") ? [] : ["teardown"])

  # What `netmend permissions --cloud azure` prints, from the same file.
  actions = sort(toset(flatten([
    for grant in jsondecode(file("${path.module}/../../../permissions.json")).azure : grant.actions
    if length(grant["for"]) == 0 || length(setintersection(grant["for"], local.enforced)) > 0
  ])))
}

resource "azurerm_role_definition" "this" {
  # Role names are shared by the whole tenant.
  name              = "${var.hub.name} ${local.subscription}"
  description       = "What netmend needs for the features that its policy enforces."
  scope             = local.scope
  assignable_scopes = [local.scope]

  permissions {
    actions = local.actions
  }

  lifecycle {
    precondition {
      condition     = contains(var.hub.subscriptions, local.subscription)
      error_message = "This module's provider is in subscription ${local.subscription}, which is not in the main module's subscriptions."
    }
  }
}

# On the whole subscription: a cluster's node group does not exist before the cluster.
resource "azurerm_role_assignment" "this" {
  scope              = local.scope
  role_definition_id = azurerm_role_definition.this.role_definition_resource_id
  principal_id       = var.hub.principal_id
  principal_type     = "ServicePrincipal"
}
