//! Synthetic events, in the shapes that EventBridge and Event Grid deliver.

use std::fmt;

use itertools::Itertools;
use netmend_core::id::{Provider, ResourceId, Scope};
use netmend_core::model::Kind;
use serde_json::{Value, json};

use crate::api::Api;
use netmend_engine::event::{self, EventError, Request};

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub provider: Provider,
    /// The writer's short name: `terraform`, `aks`, `netmend`.
    pub by: String,
    /// The call, and what it was about.
    pub summary: String,
    pub body: Value,
}

impl Event {
    /// What the function of its cloud makes of it, given the policy's selector keys.
    pub fn decode(&self, keys: &[String]) -> Result<Vec<Request>, EventError> {
        match self.provider {
            Provider::Aws => event::aws::decode(&self.body, keys),
            Provider::Azure => event::azure::decode(&self.body),
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, by {}", self.summary, self.by)
    }
}

impl Api {
    /// Announces that a resource has been made or, on Azure, written.
    pub(crate) fn announce(&mut self, id: &ResourceId) {
        if id.provider() == Provider::Azure {
            return self.arm_event(id, "Write", true);
        }
        let vpc = self.estate.network_of(id);
        let (call, request, response) = match self.estate.home(id).map(|(_, kind)| kind) {
            Some(Kind::Network) => ("CreateVpc", json!({}), json!({"vpc": {"vpcId": id}})),
            Some(Kind::Subnet) => (
                "CreateSubnet",
                json!({"vpcId": vpc}),
                json!({"subnet": {"subnetId": id, "vpcId": vpc}}),
            ),
            Some(Kind::Table) => (
                "CreateRouteTable",
                json!({"vpcId": vpc}),
                json!({"routeTable": {"routeTableId": id, "vpcId": vpc, "tagSet": {}}}),
            ),
            Some(Kind::Nat) => {
                let subnet = self.estate.nats.get(id).map(|nat| &nat.subnet);
                let nat = json!({"natGatewayId": id, "vpcId": vpc, "subnetId": subnet});
                (
                    "CreateNatGateway",
                    json!({"CreateNatGatewayRequest": {"SubnetId": subnet}}),
                    json!({"CreateNatGatewayResponse": {"natGateway": nat}}),
                )
            }
            Some(Kind::Address) => ("AllocateAddress", json!({}), json!({"allocationId": id})),
            Some(Kind::Zone) => (
                "CreateHostedZone",
                json!({"hostedZoneConfig": {"privateZone": true}}),
                json!({"hostedZone": {"id": format!("/hostedzone/{id}")}}),
            ),
            _ => return,
        };
        self.trail_event(id, call, request, Ok(response));
    }

    pub(crate) fn announce_tags(&mut self, id: &ResourceId, key: &str, value: Option<&str>) {
        let (call, request) = match self.estate.home(id) {
            Some((scope, _)) if scope.provider() == Provider::Azure => {
                return self.arm_operation(id, "Microsoft.Resources/tags", "Write", true);
            }
            Some((_, Kind::Zone)) => {
                ("ChangeTagsForResource", json!({"resourceType": "hostedzone", "resourceId": id}))
            }
            _ => (
                if value.is_some() { "CreateTags" } else { "DeleteTags" },
                json!({
                    "resourcesSet": {"items": [{"resourceId": id}]},
                    "tagSet": {"items": [{"key": key, "value": value}]},
                }),
            ),
        };
        self.trail_event(id, call, request, Ok(json!({"_return": true})));
    }

    /// Announces a deletion, or the error code that stopped it. The resource must still exist.
    pub(crate) fn announce_deletion(&mut self, id: &ResourceId, outcome: Result<(), &str>) {
        if id.provider() == Provider::Azure {
            return self.arm_event(id, "Delete", outcome.is_ok());
        }
        let (call, request) = match self.estate.home(id).map(|(_, kind)| kind) {
            Some(Kind::Subnet) => ("DeleteSubnet", json!({"subnetId": id})),
            Some(Kind::Table) => ("DeleteRouteTable", json!({"routeTableId": id})),
            Some(Kind::Nat) => {
                ("DeleteNatGateway", json!({"DeleteNatGatewayRequest": {"NatGatewayId": id}}))
            }
            Some(Kind::Address) => ("ReleaseAddress", json!({"allocationId": id})),
            Some(Kind::Zone) => ("DeleteHostedZone", json!({"id": id})),
            _ => return,
        };
        self.trail_event(id, call, request, outcome.map(|()| json!({"_return": true})));
    }

    /// A CloudTrail record in its EventBridge envelope.
    pub(crate) fn trail_event(
        &mut self,
        about: &ResourceId,
        call: &str,
        request: Value,
        outcome: Result<Value, &str>,
    ) {
        let (Some(by), Some((Scope { account, region }, _))) =
            (self.writer.clone(), self.estate.home(about))
        else {
            return;
        };
        let service = if region.is_some() { "ec2" } else { "route53" };
        let (account, region) = (&*account.id, region.as_deref().unwrap_or("us-east-1"));
        let agent = match by.as_str() {
            "terraform" => "APN/1.0 HashiCorp/1.0 Terraform/1.9.2 terraform-provider-aws/6.46.0",
            "netmend" => "aws-sdk-rust/1.3 app/netmend",
            _ => "aws-sdk-go-v2/1.36",
        };
        let mut detail = json!({
            "eventVersion": "1.08",
            "userIdentity": {
                "type": "AssumedRole",
                "arn": format!("arn:aws:sts::{account}:assumed-role/{by}/synthetic"),
                "sessionContext": {
                    "sessionIssuer": {"arn": format!("arn:aws:iam::{account}:role/{by}")},
                },
            },
            "eventTime": self.now,
            "eventSource": format!("{service}.amazonaws.com"),
            "eventName": call,
            "awsRegion": region,
            "userAgent": agent,
            "requestParameters": request,
            "responseElements": outcome.as_ref().ok(),
            "recipientAccountId": account,
        });
        let mut summary = format!("{call} {about}");
        if let Err(code) = outcome {
            detail["errorCode"] = format!("Client.{code}").into();
            summary += &format!(" failed with {code}");
        }
        let mut body = json!({
            "version": "0",
            "id": self.fresh("synthetic-event"),
            "detail-type": "AWS API Call via CloudTrail",
            "source": format!("aws.{service}"),
            "account": account,
            "time": self.now,
            "region": region,
            "resources": [],
        });
        body["detail"] = detail;
        self.events.push(Event { provider: Provider::Aws, by, summary, body });
    }

    /// An Event Grid event for a `Write` or `Delete` of the resource itself.
    pub(crate) fn arm_event(&mut self, id: &ResourceId, verb: &str, succeeded: bool) {
        let mut segments = id.as_str().split('/').skip(6);
        let resource_type = match segments.next() {
            Some(provider) => format!("{provider}/{}", segments.step_by(2).join("/")),
            None => "Microsoft.Resources/subscriptions/resourceGroups".into(),
        };
        self.arm_operation(id, &resource_type, verb, succeeded);
    }

    fn arm_operation(&mut self, id: &ResourceId, resource_type: &str, verb: &str, succeeded: bool) {
        let (Some(by), Some(scope)) = (self.writer.clone(), id.azure_scope()) else { return };
        let subscription = format!("/subscriptions/{}", scope.account.id);
        let operation = format!("{resource_type}/{}", verb.to_lowercase());
        let (result, status, note) =
            if succeeded { ("Success", "Succeeded", "") } else { ("Failure", "Failed", " failed") };
        let body = json!({
            "id": self.fresh("synthetic-event"),
            "topic": subscription,
            "subject": id,
            "eventType": format!("Microsoft.Resources.Resource{verb}{result}"),
            "eventTime": self.now,
            "dataVersion": "2",
            "metadataVersion": "1",
            "data": {
                "authorization": {"scope": id, "action": operation},
                "claims": {"idtyp": "app", "appid": by},
                "resourceProvider": resource_type.split('/').next(),
                "resourceUri": id,
                "operationName": operation,
                "status": status,
                "subscriptionId": scope.account.id,
            },
        });
        let summary = format!("{operation} {}{note}", id.name());
        self.events.push(Event { provider: Provider::Azure, by, summary, body });
    }
}
