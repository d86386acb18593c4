# The CloudFormation template that does for a member of an organisation what ../../member does for one account.

terraform {
  required_version = ">= 1.9"
}

module "patterns" {
  source = "../patterns"

  partition        = var.hub.partition
  matched_tag_keys = var.hub.matched_tag_keys
}

locals {
  role_name = reverse(split("/", var.role))[0]

  # A boundary must be one of AWS's policies or one of the role's own account.
  boundary = {
    for arn in compact([var.hub.permissions_boundary]) : "PermissionsBoundary" => {
      "Fn::Join" = [":", [for part in split(":", arn) : [part, { Ref = "AWS::AccountId" }][part == var.hub.account ? 1 : 0]]]
    }
  }

  roles = {
    # A role is global, so only one region's stack makes this one. Every account has Route 53's region enabled.
    MemberRole = {
      Type      = "AWS::IAM::Role"
      Condition = "Global"
      Properties = merge(local.boundary, {
        RoleName    = local.role_name
        Path        = "/${trimsuffix(var.role, local.role_name)}"
        Description = "What ${var.hub.name} may do in this account."
        AssumeRolePolicyDocument = {
          Version = "2012-10-17"
          Statement = [{
            Effect    = "Allow"
            Principal = { AWS = "arn:${var.hub.partition}:iam::${var.hub.account}:root" }
            Action    = "sts:AssumeRole"
            Condition = { ArnEquals = { "aws:PrincipalArn" = var.hub.trusted_arns } }
          }]
        }
        Policies = [{
          PolicyName     = "networks"
          PolicyDocument = { Version = "2012-10-17", Statement = [for text in local.statements : jsondecode(text)] }
        }]
      })
    }

    # Each region has its own, because a new account's stacks are made in no fixed order.
    ForwardRole = {
      Type      = "AWS::IAM::Role"
      Condition = "Member"
      Properties = merge(local.boundary, {
        RoleName    = { "Fn::Join" = ["-", [var.hub.name, "forward", { Ref = "AWS::Region" }]] }
        Path        = var.hub.role_path
        Description = "Lets EventBridge forward events to ${var.hub.name}."
        AssumeRolePolicyDocument = {
          Version = "2012-10-17"
          Statement = [{
            Effect    = "Allow"
            Principal = { Service = "events.amazonaws.com" }
            Action    = "sts:AssumeRole"
            Condition = { StringEquals = { "aws:SourceAccount" = { Ref = "AWS::AccountId" } } }
          }]
        }
        Policies = [{
          PolicyName = "forward"
          PolicyDocument = {
            Version   = "2012-10-17"
            Statement = [{ Effect = "Allow", Action = "events:PutEvents", Resource = var.hub.event_bus_arn }]
          }
        }]
      })
    }
  }

  event_rules = merge([
    for condition, patterns in { Regional = module.patterns.regional, Global = module.patterns.global } : {
      for name, pattern in patterns : replace(title(name), "-", "") => {
        Type      = "AWS::Events::Rule"
        Condition = condition
        Properties = {
          Name         = "${var.hub.name}-${name}"
          Description  = "Events that ${var.hub.name} acts on."
          EventPattern = jsondecode(pattern)
          Targets      = [{ Id = "bus", Arn = var.hub.event_bus_arn, RoleArn = { "Fn::GetAtt" = ["ForwardRole", "Arn"] } }]
        }
      }
    }
  ]...)

  json = jsonencode({
    AWSTemplateFormatVersion = "2010-09-09"
    Description              = "The role that ${var.hub.name} assumes in this account, and the events that it hears."
    Conditions               = local.conditions
    Resources                = merge(local.roles, local.event_rules)
  })
}

output "json" {
  description = "The template."
  value       = local.json

  precondition {
    condition     = length(local.wildcard_rules) == 0
    error_message = "With organization, a rule that sets enforce or adopt must list whole account ids: CloudFormation cannot match a wildcard. Change accounts in: ${join(", ", local.wildcard_rules)}."
  }

  # CloudFormation's limit is 51,200 bytes, and base64 takes four characters for three bytes.
  precondition {
    condition     = length(base64encode(local.json)) <= 68264
    error_message = "The rules and exclude name more accounts than fit in the StackSet's template. Put the commonest case in the default enforce, or match on tags."
  }

  precondition {
    condition     = !strcontains(local.json, "{{resolve:")
    error_message = "With organization, no tag key can contain {{resolve:, which CloudFormation would take for a reference to a secret."
  }
}

output "regions" {
  description = "Where the template must be deployed."
  value       = setunion(var.hub.regions, [module.patterns.route53_region])
}
