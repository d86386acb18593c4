variable "hub" {
  description = "The main module's `hub` output. It carries `enforce` and the rules, so this role follows them."
  type = object({
    name            = string
    location        = string
    subscriptions   = set(string)
    enforce         = set(string)
    principal_id    = string
    function_id     = string
    dead_letters    = object({ account_id = string, container = string })
    action_group_id = string

    management_groups = set(string)
    rules             = list(object({ places = list(string), whole = bool, enforce = set(string), adopt = bool }))
  })
}

variable "system_topic" {
  description = "This subscription's Event Grid system topic, if it already has one: Azure allows no second. It needs a system-assigned identity."
  type        = object({ name = string, resource_group_name = string })
  default     = null
}

variable "resource_group" {
  description = "An existing resource group in this subscription for the topic and its alert. By default the module makes one."
  type        = object({ name = string })
  default     = null
}

variable "tags" {
  description = "Tags for what this module creates."
  type        = map(string)
  default     = {}
}
