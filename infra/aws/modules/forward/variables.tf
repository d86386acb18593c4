variable "name" {
  description = "The installation's name."
  type        = string
}

variable "regions" {
  description = "The regions whose events are forwarded."
  type        = set(string)
}

variable "matched_tag_keys" {
  description = "The tags that decide whether a rule matches."
  type        = list(string)
  default     = []
}

variable "event_bus_arn" {
  description = "The bus that they go to."
  type        = string
}

variable "create_trail" {
  description = "Whether to create a trail."
  type        = bool
}

variable "role_path" {
  description = "The forwarding role's path."
  type        = string
}

variable "permissions_boundary" {
  description = "The ARN of the forwarding role's permissions boundary, or null."
  type        = string
}

variable "tags" {
  description = "Tags for what this module creates."
  type        = map(string)
}
