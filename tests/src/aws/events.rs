//! Synthetic events, in the shapes that AWS sends.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{ACCOUNT, REGION};

/// Who makes every [`call`].
pub const WRITER: &str = "arn:aws:iam::012345678912:role/pipeline";

pub fn envelope(source: &str, detail_type: &str, detail: Value) -> Value {
    json!({
        "version": "0",
        "id": "5e1f0c3a-0000-4000-8000-000000000001",
        "detail-type": detail_type,
        "source": source,
        "account": ACCOUNT,
        "time": Timestamp::now().strftime("%FT%TZ").to_string(),
        "region": REGION,
        "resources": [],
        "detail": detail,
    })
}

/// A successful call by Terraform to `ec2` or `route53`.
pub fn call(service: &str, name: &str, request: Value) -> Value {
    let record = json!({
        "eventSource": format!("{service}.amazonaws.com"),
        "eventName": name,
        "awsRegion": REGION,
        "userAgent": "APN/1.0 HashiCorp/1.0 Terraform/1.9.0 terraform-provider-aws/6.0.0",
        "userIdentity": {
            "type": "AssumedRole",
            "arn": format!("arn:aws:sts::{ACCOUNT}:assumed-role/pipeline/run-1"),
            "sessionContext": {"sessionIssuer": {"arn": WRITER}},
        },
        "requestParameters": request,
        "responseElements": null,
    });
    envelope(&format!("aws.{service}"), "AWS API Call via CloudTrail", record)
}

pub fn create_tags(id: &str, key: &str, value: &str) -> Value {
    let request = json!({
        "resourcesSet": {"items": [{"resourceId": id}]},
        "tagSet": {"items": [{"key": key, "value": value}]},
    });
    call("ec2", "CreateTags", request)
}

pub fn disassociate(association: &str) -> Value {
    call("ec2", "DisassociateRouteTable", json!({"associationId": association}))
}

pub fn schedule() -> Value {
    envelope("aws.events", "Scheduled Event", json!({}))
}

/// An SQS batch whose messages are `m0`, `m1` and so on.
pub fn sqs(queue: &str, bodies: impl IntoIterator<Item = impl ToString>) -> Value {
    let record = |(index, body): (usize, String)| {
        json!({
            "messageId": format!("m{index}"),
            "body": body,
            "eventSource": "aws:sqs",
            "eventSourceARN": format!("arn:aws:sqs:{REGION}:{ACCOUNT}:{queue}"),
        })
    };
    let records: Value =
        bodies.into_iter().map(|body| body.to_string()).enumerate().map(record).collect();
    json!({"Records": records})
}
