# What netmend would refuse at start-up is refused here, at plan time.

variable "enforce" {
  description = "The features that may write."
  type        = set(string)

  validation {
    condition     = length(setsubtract(var.enforce, ["associate", "group", "mirror", "cleanup", "teardown"])) == 0
    error_message = "enforce takes associate, group, mirror, cleanup and teardown, in lower case."
  }
}

variable "report_only" {
  description = "Whether to empty `enforce`, and every rule's."
  type        = bool
  default     = false
}

variable "organization" {
  description = "The organization key of [aws], or null."
  type        = object({ role = string, units = list(string), exclude = list(string) })
  default     = null
}

variable "ledger" {
  description = "The ledger's URL."
  type        = string
}

variable "cloud" {
  description = "The name of the cloud's table: aws or azure."
  type        = string
}

variable "scope" {
  description = "The lists in that table."
  type        = map(set(string))
}

variable "route_quota" {
  description = "The quota of routes per table, or null for the cloud's default."
  type        = number

  validation {
    condition     = var.route_quota == null || can(regex("^[0-9]{1,9}$", var.route_quota))
    error_message = "route_quota is a whole number."
  }
}

# A map rather than an object: Terraform drops an object's misspelt keys without a word.
variable "limits" {
  description = "The [limits] table."
  type        = map(string)

  validation {
    condition = alltrue([
      for key, value in var.limits :
      contains(["settle", "grace", "address_grace", "teardown_grace", "window"], key) ? can(regex("^[0-9]{1,6}[smhd]$", value)) :
      key == "over_limit" ? contains(["stop", "drain"], value) :
      contains(["max_deletes", "max_changes", "max_repairs"], key) && can(regex("^[0-9]{1,9}$", value))
    ])
    error_message = "limits takes settle, grace, address_grace, teardown_grace and window (a number with s, m, h or d, such as \"24h\"); max_deletes, max_changes and max_repairs (whole numbers); and over_limit (\"stop\" or \"drain\")."
  }
}

variable "tags" {
  description = "The [[tags]] tables: netmend- tags by resource."
  type        = map(map(string))
}

variable "function" {
  description = "The deployed function's ARN or resource id, which `netmend doctor --deployed` probes."
  type        = string
}

variable "prices" {
  description = "The [prices] table."
  type        = map(string)

  validation {
    condition = alltrue([
      for key, value in var.prices :
      key == "as_of" ? value != null : contains(["nat", "address", "zone", "classic_balancer", "balancer", "azure_balancer", "endpoint", "transit_attachment"], key) && try(tonumber(value) >= 0 && tonumber(value) < 1000000000, false)
    ])
    error_message = "prices takes nat, address, zone, classic_balancer, balancer, azure_balancer, endpoint and transit_attachment (US dollars a month, such as 32.85), and as_of (any text)."
  }
}

variable "create_tags" {
  description = "The [create_tags] table."
  type        = map(string)

  validation {
    condition     = length(var.create_tags) <= 40
    error_message = "create_tags takes at most 40 tags."
  }

  validation {
    condition     = length(distinct([for key in keys(var.create_tags) : lower(trimspace(key))])) == length(var.create_tags)
    error_message = "create_tags has a key twice. Case and outer spaces do not tell keys apart."
  }

  # A pattern counts characters as netmend does, where length() would count a letter and its accent as one.
  validation {
    condition = alltrue([
      for key, value in var.create_tags :
      can(regex("^[^$*?]{1,128}$", trimspace(key))) && can(regex("(?s)^.{0,256}$", trimspace(value)))
    ])
    error_message = "In create_tags, a key has 1 to 128 characters and no $, * or ?. A value has at most 256 characters."
  }

  validation {
    condition     = !anytrue([for key in keys(var.create_tags) : can(regex("^(netmend-|aws:|name$)", lower(trimspace(key))))])
    error_message = "create_tags cannot set Name, or a key that starts with netmend- or aws:."
  }

  # The same lists as in shared/core/src/owner.rs: keys that end in a cluster's name, and keys whose value is one.
  validation {
    condition = !anytrue([
      for key in [for typed in keys(var.create_tags) : lower(trimspace(typed))] :
      anytrue([
        for prefix in [
          "kubernetes.io-cluster-",
          "kubernetes.io/cluster/",
          "kubernetes.io_cluster.",
          "sigs.k8s.io/cluster-api-provider-aws/cluster/",
          "sigs.k8s.io_cluster-api-provider-azure_cluster_",
        ] : startswith(key, prefix) && key != prefix
      ]) ||
      contains([
        "aks-managed-cluster-name",
        "alpha.eksctl.io/cluster-name",
        "cluster.k8s.amazonaws.com/name",
        "eks:cluster-name",
        "eksctl.cluster.k8s.io/v1alpha1/cluster-name",
        "kubernetes.io/kops/role",
        "kubernetescluster",
        "openshiftclusterid",
      ], key)
    ])
    error_message = "create_tags cannot set a tag that would make a table a cluster's."
  }
}
