# EventBridge sees API calls only in an account that has a logging trail.

locals {
  trail_bucket = "${var.name}-trail-${local.account}-${data.aws_region.this.region}"
  trail_access = {
    Effect    = "Allow"
    Principal = { Service = "cloudtrail.amazonaws.com" }
    Condition = {
      StringEquals = { "aws:SourceArn" = "arn:${local.partition}:cloudtrail:${data.aws_region.this.region}:${local.account}:trail/${var.name}" }
    }
  }
}

module "trail_bucket" {
  source = "../bucket"
  count  = var.create_trail ? 1 : 0

  name          = local.trail_bucket
  expire_days   = 30
  force_destroy = true
  tags          = var.tags
  statements = [
    merge(local.trail_access, {
      Action   = "s3:GetBucketAcl"
      Resource = "arn:${local.partition}:s3:::${local.trail_bucket}"
    }),
    merge(local.trail_access, {
      Action   = "s3:PutObject"
      Resource = "arn:${local.partition}:s3:::${local.trail_bucket}/AWSLogs/${local.account}/*"
    }),
  ]
}

resource "aws_cloudtrail" "this" {
  #checkov:skip=CKV_AWS_35:The trail exists to switch events on, not for audit; S3's own keys encrypt its files.
  #checkov:skip=CKV_AWS_252:Nothing reads its files, so nothing needs telling of them.
  #checkov:skip=CKV2_AWS_10:Nothing reads its files, so a copy in CloudWatch Logs would only cost money.
  count = var.create_trail ? 1 : 0

  name                          = var.name
  s3_bucket_name                = module.trail_bucket[0].name
  is_multi_region_trail         = true
  include_global_service_events = true
  enable_log_file_validation    = true
  tags                          = var.tags

  event_selector {
    read_write_type           = "WriteOnly"
    include_management_events = true
  }
}
