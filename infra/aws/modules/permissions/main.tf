# The IAM policy that `netmend permissions --cloud aws` prints, from the same file.

terraform {
  required_version = ">= 1.9"
}

variable "features" {
  description = "What can apply in the account, from the features module."
  type        = set(string)
}

variable "all_regions" {
  description = "Whether the policy's regions are *."
  type        = bool
  default     = false
}

variable "resources" {
  description = "The ARNs that the file's placeholders stand for. A statement with none is left out."
  type        = map(list(string))
  default     = {}
}

variable "create_tag_keys" {
  description = "The keys of the policy's create_tags."
  type        = list(string)
}

locals {
  # netmend drops a key's outer spaces before it sets the tag.
  tag_keys = sort([for key in var.create_tag_keys : trimspace(key)])

  # The placeholder follows netmend's own keys in a list, and takes its comma with it.
  grants = jsondecode(replace(
    jsonencode(jsondecode(file("${path.module}/../../../permissions.json")).aws),
    ",\"$create_tags\"",
    join("", [for key in local.tag_keys : ",${jsonencode(key)}"]),
  ))

  # all-regions holds in every account or in none, so it is settled here.
  resolved = [
    for grant in local.grants : {
      needs = var.all_regions && contains(grant["for"], "all-regions") ? [] : grant["for"]
      statement = merge(grant.statement, {
        Resource = try(tolist(grant.statement.Resource), var.resources[trimprefix(grant.statement.Resource, "$")], [])
      })
    }
  ]

  granted = [
    for grant in local.resolved : grant
    if length(grant.statement.Resource) > 0 && (length(grant.needs) == 0 || length(setintersection(grant.needs, var.features)) > 0)
  ]
}

output "grants" {
  description = "Each statement of the document, with the features of which it needs one. A statement with none is always there."
  value       = local.granted
}

output "json" {
  description = "The policy document."
  value       = jsonencode({ Version = "2012-10-17", Statement = [for grant in local.granted : grant.statement] })
}
