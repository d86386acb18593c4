variable "hub" {
  description = "What a member needs to know of the installation."
  type = object({
    name                 = string
    partition            = string
    account              = string
    regions              = set(string)
    all_regions          = bool
    enforce              = set(string)
    rules                = list(object({ name = string, places = list(string), whole = bool, enforce = set(string), adopt = bool }))
    event_bus_arn        = string
    trusted_arns         = list(string)
    create_tag_keys      = list(string)
    matched_tag_keys     = list(string)
    role_path            = string
    permissions_boundary = string
  })
}

variable "role" {
  description = "The name of the role that netmend assumes, after its path if it has one."
  type        = string
}

variable "skipped_accounts" {
  description = "The accounts in which the template must create nothing. There is at least one."
  type        = set(string)
}
