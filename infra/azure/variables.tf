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

variable "cloud" {
  description = "Which Azure this is: public, usgovernment or china. The provider's environment must be the same."
  type        = string
  default     = "public"
  nullable    = false

  validation {
    condition     = contains(["public", "usgovernment", "china"], var.cloud)
    error_message = "cloud is public, usgovernment or china."
  }
}

variable "network_api_version" {
  description = "The version of the Microsoft.Network API, for a cloud that lacks netmend's default."
  type        = string
  default     = null

  validation {
    condition     = var.network_api_version == null || can(formatdate("YYYY", "${var.network_api_version}T00:00:00Z"))
    error_message = "network_api_version is a date such as 2024-05-01."
  }
}

variable "subscriptions" {
  description = "The ids of the subscriptions to look after. Apply ./subscription in each but the provider's own."
  type        = set(string)
  default     = []
  nullable    = false

  validation {
    condition     = length(var.subscriptions) + length(var.management_groups) > 0
    error_message = "Set subscriptions, management_groups or both."
  }

  validation {
    condition     = alltrue([for id in var.subscriptions : can(regex("^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$", id))])
    error_message = "subscriptions takes each id as a bare GUID."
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
  description = "The features that may write: associate, group, mirror, cleanup, teardown. The others only report. A rule can have a list of its own. Permissions follow these lists."
  type        = set(string)
  default     = []
}

variable "rules" {
  description = "The policy's [[rules]], in order, such as [{ name = \"ci\", match = { clusters = [\"ci-*\"] }, enforce = [\"cleanup\"] }]."
  type        = any
  default     = []
}

variable "report_only" {
  description = "Stops every write, whatever `enforce` and the rules say, and withdraws the permissions to write."
  type        = bool
  default     = false
  nullable    = false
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

variable "create_tags" {
  description = "The policy's [create_tags]: your own tags for the route tables that netmend creates."
  type        = map(string)
  default     = {}
}

variable "prices" {
  description = "The policy's [prices], in US dollars a month, such as { nat = 36.5, as_of = \"Paris, 2026\" }."
  type        = map(string)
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

variable "webhook_secret" {
  description = "Instead of webhook_url: the URL of a Key Vault secret whose value is the webhook's URL."
  type        = string
  default     = null

  validation {
    condition = var.webhook_secret == null || try(
      regex("^https://[A-Za-z0-9-]+[.]([a-z.]+)/secrets/[A-Za-z0-9-]+(?:/[0-9a-fA-F]{32})?$", var.webhook_secret)[0] == local.vault_suffix,
      false,
    )
    error_message = "webhook_secret is the URL of a Key Vault secret in this cloud, such as https://example.vault.azure.net/secrets/webhook."
  }

  validation {
    condition     = var.webhook_secret == null || nonsensitive(var.webhook_url == null)
    error_message = "Set webhook_url or webhook_secret, not both."
  }
}

variable "webhook_vault" {
  description = "The vault that holds webhook_secret, so that the module can let the app read that secret. Leave it out to grant the read yourself."
  type        = object({ id = string })
  default     = null

  validation {
    condition     = var.webhook_vault == null || can(regex("/vaults/${lower(regex("^https://([^.]+)", var.webhook_secret)[0])}$", lower(var.webhook_vault.id)))
    error_message = "webhook_vault.id is the resource id of the vault that webhook_secret names."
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
