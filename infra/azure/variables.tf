variable "package" {
  description = "The path of netmend-functions.zip."
  type        = string

  validation {
    condition     = fileexists(var.package)
    error_message = "There is no file at that path. `make package` builds dist/netmend-functions.zip."
  }
}

variable "location" {
  description = "Where the app runs: a region that offers Flex Consumption. It looks after every region."
  type        = string
}

variable "subscriptions" {
  description = "The ids of the subscriptions to look after. Apply ./subscription in each but the provider's own."
  type        = set(string)

  validation {
    condition     = length(var.subscriptions) > 0 && alltrue([for id in var.subscriptions : can(regex("^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$", id))])
    error_message = "subscriptions needs at least one id, as a bare GUID."
  }
}

variable "system_topic" {
  description = "The Event Grid system topic of the provider's subscription, if it already has one. It needs a system-assigned identity."
  type        = object({ name = string, resource_group_name = string })
  default     = null
}

variable "operator_ids" {
  description = "Object ids of the users or groups that may use the ledger with the CLI, and read dead letters."
  type        = set(string)
  default     = []
}

variable "max_instances" {
  description = "The most instances that the app scales out to."
  type        = number
  default     = 40
}

variable "memory_mb" {
  description = "Each instance's memory: 512, 2048 or 4096."
  type        = number
  default     = 2048
}

variable "enforce" {
  description = "The features that may write: associate, group, mirror, cleanup. The others only report. Permissions follow this list."
  type        = set(string)
  default     = []
}

variable "limits" {
  description = "The policy's [limits], such as { grace = \"72h\", max_deletes = 5 }."
  type        = map(string)
  default     = {}
}

variable "policy_tags" {
  description = "The policy's [[tags]]: netmend- tags by resource id, for resources that you cannot tag."
  type        = map(map(string))
  default     = {}
}

variable "route_quota" {
  description = "Your quota of routes per table, if it is not the cloud's default."
  type        = number
  default     = null
}

variable "name" {
  description = "The start of every name that this module chooses."
  type        = string
  default     = "netmend"

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{1,18}[a-z0-9]$", var.name))
    error_message = "name is 3 to 20 lower-case letters, digits and hyphens, and starts with a letter."
  }
}

variable "sweep_minutes" {
  description = "Minutes between sweeps."
  type        = number
  default     = 10

  validation {
    condition     = contains([5, 10, 15, 20, 30], var.sweep_minutes)
    error_message = "sweep_minutes is 5, 10, 15, 20 or 30."
  }
}

variable "alarm_emails" {
  description = "Who is told of alarms."
  type        = set(string)
  default     = []
}

variable "webhook_url" {
  description = "A Slack- or Teams-style webhook for notices."
  type        = string
  default     = null
  sensitive   = true

  validation {
    condition     = var.webhook_url == null || can(regex("^https://[^/ ]+", var.webhook_url))
    error_message = "webhook_url is an https URL."
  }
}

variable "log_level" {
  description = "The function's NETMEND_LOG."
  type        = string
  default     = "info"
}

variable "log_retention_days" {
  description = "How long logs are kept."
  type        = number
  default     = 90
}

variable "tags" {
  description = "Tags for what this module creates."
  type        = map(string)
  default     = {}
}
