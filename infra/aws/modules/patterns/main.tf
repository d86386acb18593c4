# The events that netmend acts on. The tests hold these patterns to its decoders.

terraform {
  required_version = ">= 1.9"
}

variable "partition" {
  description = "The AWS partition, such as aws or aws-cn."
  type        = string
}

variable "matched_tag_keys" {
  description = "The tags that decide whether a rule matches."
  type        = list(string)
}

locals {
  # Route 53 reports in one region of each partition, whether or not netmend looks after that region.
  route53_region = {
    aws        = "us-east-1"
    aws-cn     = "cn-northwest-1"
    aws-eusc   = "eusc-de-east-1"
    aws-iso    = "us-iso-east-1"
    aws-iso-b  = "us-isob-east-1"
    aws-iso-e  = "eu-isoe-west-1"
    aws-iso-f  = "us-isof-south-1"
    aws-us-gov = "us-gov-west-1"
  }[var.partition]

  # netmend ignores a key's case and outer spaces, so the patterns do too.
  tag_keys = concat([{ prefix = " " }], [
    for start in [
      "netmend-",
      "kubernetes.io/",
      "kubernetescluster",
      "sigs.k8s.io/cluster-api-provider-aws/",
      "alpha.eksctl.io/cluster-name",
      "eksctl.cluster.k8s.io/",
      "openshiftclusterid",
    ] : { prefix = { equals-ignore-case = start } }
  ])

  # A pattern holds 2,048 characters. If the rules' keys do not fit, every key passes and netmend chooses.
  wanted_keys  = jsonencode(concat(local.tag_keys, [for key in var.matched_tag_keys : { prefix = { equals-ignore-case = key } }]))
  changed_keys = jsondecode(length(local.wanted_keys) <= 1800 ? local.wanted_keys : jsonencode([{ exists = true }]))

  network_ids = {
    items = { resourceId = [for start in ["vpc-", "subnet-", "rtb-", "nat-", "eipalloc-"] : { prefix = start }] }
  }
  no_error = [{ exists = false }]

  ec2_call     = { source = ["aws.ec2"], detail-type = ["AWS API Call via CloudTrail"] }
  route53_call = { source = ["aws.route53"], detail-type = ["AWS API Call via CloudTrail"] }
  tag_change   = { source = ["aws.tag"], detail-type = ["Tag Change on Resource"] }

  regional_patterns = {
    network-calls = merge(local.ec2_call, { detail = { "$or" = [
      {
        errorCode = local.no_error
        eventName = [
          "AssociateAddress",
          "AssociateRouteTable",
          "CreateNatGateway",
          "CreateRoute",
          "CreateRouteTable",
          "CreateSubnet",
          "DeleteNatGateway",
          "DeleteRoute",
          "DeleteRouteTable",
          "DeleteSubnet",
          "DisableVgwRoutePropagation",
          "DisassociateRouteTable",
          "EnableVgwRoutePropagation",
          "ReplaceRoute",
          "ReplaceRouteTableAssociation",
        ]
      },
      # A cluster's teardown may be stuck on an association that netmend made.
      { eventName = ["DeleteRouteTable"], errorCode = ["Client.DependencyViolation", "DependencyViolation"] },
      # With no keys named, this removes them all.
      { eventName = ["DeleteTags"], errorCode = local.no_error, requestParameters = { resourcesSet = local.network_ids } },
      {
        eventName         = ["CreateTags"]
        errorCode         = local.no_error
        requestParameters = { resourcesSet = local.network_ids, tagSet = { items = { key = local.tag_keys } } }
      },
    ] } })

    network-tags = merge(local.tag_change, { detail = {
      service          = ["ec2"]
      resource-type    = ["vpc", "subnet", "route-table", "natgateway", "elastic-ip", "network-interface"]
      changed-tag-keys = local.changed_keys
    } })
  }

  global_patterns = {
    zone-calls = merge(local.route53_call, { detail = {
      errorCode = local.no_error
      "$or" = [
        {
          eventName = [
            "AssociateVPCWithHostedZone",
            "ChangeResourceRecordSets",
            "CreateHostedZone",
            "DisassociateVPCFromHostedZone",
          ]
        },
        { eventName = ["ChangeTagsForResource"], requestParameters = { resourceType = ["hostedzone"], addTags = { key = local.tag_keys } } },
        { eventName = ["ChangeTagsForResource"], requestParameters = { resourceType = ["hostedzone"], removeTagKeys = local.tag_keys } },
      ]
    } })

    zone-tags = merge(local.tag_change, { detail = {
      service          = ["route53"]
      resource-type    = ["hostedzone"]
      changed-tag-keys = local.changed_keys
    } })
  }
}

output "regional" {
  description = "The patterns for each region that netmend hears, as JSON, by name."
  value       = { for name, pattern in local.regional_patterns : name => jsonencode(pattern) }
}

output "global" {
  description = "The patterns for route53_region, as JSON, by name."
  value       = { for name, pattern in local.global_patterns : name => jsonencode(pattern) }
}

output "route53_region" {
  description = "Where Route 53 reports."
  value       = local.route53_region
}
