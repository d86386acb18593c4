# Sends one account's events from each region's default bus to netmend's bus.

data "aws_caller_identity" "this" {}
data "aws_partition" "this" {}
data "aws_region" "this" {}

module "patterns" {
  source = "../patterns"

  partition        = local.partition
  matched_tag_keys = var.matched_tag_keys
}

locals {
  account   = data.aws_caller_identity.this.account_id
  partition = data.aws_partition.this.partition

  rules = merge(
    {
      for pair in setproduct(var.regions, keys(module.patterns.regional)) :
      join("/", pair) => { region = pair[0], name = pair[1], pattern = module.patterns.regional[pair[1]] }
    },
    {
      for name, pattern in module.patterns.global :
      name => { region = module.patterns.route53_region, name = name, pattern = pattern }
    },
  )
}

resource "aws_iam_role" "forward" {
  name                 = "${var.name}-forward"
  description          = "Lets EventBridge forward events to ${var.name}."
  path                 = var.role_path
  permissions_boundary = var.permissions_boundary
  tags                 = var.tags
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { Service = "events.amazonaws.com" }
      Action    = "sts:AssumeRole"
      Condition = { StringEquals = { "aws:SourceAccount" = local.account } }
    }]
  })
}

resource "aws_iam_role_policy" "forward" {
  name = "forward"
  role = aws_iam_role.forward.id
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "events:PutEvents", Resource = var.event_bus_arn }]
  })
}

resource "aws_cloudwatch_event_rule" "forward" {
  for_each = local.rules

  region        = each.value.region
  name          = "${var.name}-${each.value.name}"
  description   = "Events that ${var.name} acts on."
  event_pattern = each.value.pattern
  tags          = var.tags
}

# No dead-letter queue, which would take one in every region: the next sweep makes up for a lost event.
resource "aws_cloudwatch_event_target" "forward" {
  for_each = local.rules

  region    = each.value.region
  rule      = aws_cloudwatch_event_rule.forward[each.key].name
  target_id = "bus"
  arn       = var.event_bus_arn
  role_arn  = aws_iam_role.forward.arn
}
