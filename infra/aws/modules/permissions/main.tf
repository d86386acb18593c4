# The IAM policy that `netmend permissions --cloud aws` prints, from the same file.

terraform {
  required_version = ">= 1.9"
}

variable "enforce" {
  description = "The features that may write."
  type        = set(string)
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
  # Teardown writes only beside cleanup.
  enforced = setsubtract(var.enforce, contains(var.enforce, "cleanup") ? [] : ["teardown"])

  # netmend drops a key's outer spaces before it sets the tag.
  tag_keys = sort([for key in var.create_tag_keys : trimspace(key)])

  # The placeholder follows netmend's own keys in a list, and takes its comma with it.
  grants = jsondecode(replace(
    jsonencode(jsondecode(file("${path.module}/../../../permissions.json")).aws),
    ",\"$create_tags\"",
    join("", [for key in local.tag_keys : ",${jsonencode(key)}"]),
  ))

  statements = [
    for grant in local.grants :
    merge(grant.statement, {
      Resource = try(tolist(grant.statement.Resource), var.resources[trimprefix(grant.statement.Resource, "$")], [])
    })
    if length(grant["for"]) == 0 || length(setintersection(grant["for"], local.enforced)) > 0
  ]
}

output "json" {
  description = "The policy document."
  value = jsonencode({
    Version   = "2012-10-17"
    Statement = [for statement in local.statements : statement if length(statement.Resource) > 0]
  })
}
