variable "package" {
  description = "The path of netmend-lambda.zip."
  type        = string

  validation {
    condition     = fileexists(var.package)
    error_message = "There is no file at that path. `make package` builds dist/netmend-lambda.zip."
  }
}

variable "regions" {
  description = "The regions to look after, in every account. [\"*\"] means each account's enabled regions."
  type        = set(string)

  validation {
    condition     = var.regions == toset(["*"]) || (length(var.regions) > 0 && alltrue([for region in var.regions : can(regex("^[a-z]+(-[a-z]+)+-[0-9]+$", region))]))
    error_message = "regions needs at least one name such as eu-west-3, or \"*\" alone."
  }
}

variable "event_regions" {
  description = "With regions = [\"*\"], the regions whose events are forwarded. The others are only swept. By default it is the function's region."
  type        = set(string)
  default     = null

  validation {
    condition     = var.event_regions == null ? true : length(var.event_regions) > 0 && alltrue([for region in var.event_regions : can(regex("^[a-z]+(-[a-z]+)+-[0-9]+$", region))])
    error_message = "event_regions needs at least one name such as eu-west-3."
  }

  validation {
    condition     = var.event_regions == null || contains(var.regions, "*")
    error_message = "event_regions goes only with regions = [\"*\"]. Regions that are named all have events."
  }
}

variable "create_trail" {
  description = "True unless this account or its organisation already has a multi-region trail of write management events. Without any trail, repairs wait for the next sweep."
  type        = bool
}

variable "member_accounts" {
  description = "The ids of further accounts. Apply ./member in each."
  type        = set(string)
  default     = []

  validation {
    condition     = alltrue([for id in var.member_accounts : can(regex("^[0-9]{12}$", id))])
    error_message = "An account id is 12 digits. Quote it, or leading zeros are lost."
  }
}

variable "operator_arns" {
  description = "Roles or users in this account that may also assume the member roles, to run the CLI."
  type        = list(string)
  default     = []
}

variable "max_concurrency" {
  description = "The most invocations that the queue runs at once: 2 to 1000."
  type        = number
  default     = 5
}

variable "memory_mb" {
  description = "The function's memory."
  type        = number
  default     = 512
}

variable "destroy_ledger" {
  description = "Whether `terraform destroy` may delete the ledger's contents, history included."
  type        = bool
  default     = false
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
  description = "Instead of webhook_url: the ARN of a Secrets Manager secret whose text is the URL."
  type        = string
  default     = null

  validation {
    condition     = var.webhook_secret == null || can(regex("^arn:[a-z-]+:secretsmanager:[a-z0-9-]+:[0-9]{12}:secret:[A-Za-z0-9/_+=.@-]+-[A-Za-z0-9]{6}$", var.webhook_secret))
    error_message = "webhook_secret is a secret's whole ARN, which ends in a hyphen and six characters."
  }

  validation {
    condition     = var.webhook_secret == null || nonsensitive(var.webhook_url == null)
    error_message = "Set webhook_url or webhook_secret, not both."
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
