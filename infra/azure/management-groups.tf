# Management groups. A role at a group reaches every subscription under it, those added later included.

variable "management_groups" {
  description = "The ids of the management groups whose subscriptions netmend looks after, with or instead of `subscriptions`."
  type        = set(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for id in var.management_groups : can(regex("^[A-Za-z0-9][A-Za-z0-9_().-]{0,89}$", id)) && !endswith(id, ".")])
    error_message = "management_groups takes each group's bare id, such as platform: not its display name, and not its /providers/ path."
  }

  validation {
    condition     = length(distinct([for id in var.management_groups : lower(id)])) == length(var.management_groups)
    error_message = "management_groups has a group twice. Case does not tell ids apart."
  }
}

module "group_role" {
  source   = "./modules/role"
  for_each = var.management_groups

  hub              = local.role_hub
  management_group = each.key
}

# Only for the `coverage` output. The app lists the subscriptions itself at each sweep.
data "azurerm_management_group" "this" {
  for_each = var.management_groups

  name = each.key
}

locals {
  grouped_subscriptions = toset([for id in flatten([for group in data.azurerm_management_group.this : group.all_subscription_ids]) : lower(id)])
}
