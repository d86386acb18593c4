//! CloudTrail's records of API calls.

use itertools::Itertools;
use netmend_core::id::ResourceId;
use netmend_core::model::Kind;
use netmend_core::work::{Effect, Focus, Trigger, Writer};
use serde_json::Value;

use super::fields::{self, Origin, Result, excerpt, ignored, malformed, members};
use super::tag_change::{UNRELATED_KEYS, UNRELATED_TYPE, is_related};
use crate::event::Request;

/// netmend's calls carry `app/netmend` in their user agent.
pub const APP_NAME: &str = "netmend";

/// An API call that netmend acts on.
#[derive(Debug)]
pub struct Call {
    /// The EventBridge `source`.
    pub source: &'static str,
    /// CloudTrail's `eventName`.
    pub name: &'static str,
    /// Where its record may name a resource. The first that is there is the focus.
    places: &'static [IdAt],
}

/// A kind of resource, and a JSON pointer to its id.
type IdAt = (Kind, &'static str);

const EC2: &str = "aws.ec2";
const ROUTE53: &str = "aws.route53";

const VPC: IdAt = (Kind::Network, "/requestParameters/vpcId");
const SUBNET: IdAt = (Kind::Subnet, "/requestParameters/subnetId");
const TABLE: IdAt = (Kind::Table, "/requestParameters/routeTableId");
const ADDRESS: IdAt = (Kind::Address, "/requestParameters/allocationId");
const ZONE: IdAt = (Kind::Zone, "/requestParameters/hostedZoneId");
const NEW_NAT: &[IdAt] = &[
    (Kind::Network, "/responseElements/CreateNatGatewayResponse/natGateway/vpcId"),
    (Kind::Network, "/requestParameters/CreateNatGatewayRequest/VpcId"),
    (Kind::Subnet, "/requestParameters/CreateNatGatewayRequest/SubnetId"),
];

/// Every call that netmend acts on. The deployed event patterns are tested against this list.
pub const CALLS: &[Call] = &[
    call(EC2, "CreateSubnet", &[VPC]),
    call(EC2, "CreateRouteTable", &[VPC]),
    call(EC2, "CreateNatGateway", NEW_NAT),
    call(EC2, "AssociateRouteTable", &[SUBNET, TABLE]),
    call(EC2, "ReplaceRouteTableAssociation", &[TABLE]),
    call(EC2, "CreateRoute", &[TABLE]),
    call(EC2, "ReplaceRoute", &[TABLE]),
    call(EC2, "DeleteRoute", &[TABLE]),
    call(EC2, "EnableVgwRoutePropagation", &[TABLE]),
    call(EC2, "DisableVgwRoutePropagation", &[TABLE]),
    // A moment of use between two sweeps must restart an address's grace period.
    call(EC2, "AssociateAddress", &[ADDRESS]),
    // These name only what has just ceased to exist, which cannot be looked up.
    call(EC2, "DisassociateRouteTable", &[]),
    call(EC2, "DeleteRouteTable", &[]),
    call(EC2, "DeleteSubnet", &[]),
    call(EC2, "DeleteNatGateway", &[]),
    // These name a list of resources.
    call(EC2, "CreateTags", &[]),
    call(EC2, "DeleteTags", &[]),
    call(ROUTE53, "CreateHostedZone", &[(Kind::Zone, "/responseElements/hostedZone/id")]),
    call(ROUTE53, "ChangeResourceRecordSets", &[ZONE]),
    call(ROUTE53, "AssociateVPCWithHostedZone", &[ZONE]),
    call(ROUTE53, "DisassociateVPCFromHostedZone", &[ZONE]),
    call(ROUTE53, "ChangeTagsForResource", &[(Kind::Zone, "/requestParameters/resourceId")]),
];

const fn call(source: &'static str, name: &'static str, places: &'static [IdAt]) -> Call {
    Call { source, name, places }
}

/// Parts of user agents, in lower case. Tools built on Terraform's provider name it too, so they
/// come before it.
const TOOLS: &[(&str, &str)] = &[
    ("pulumi", "Pulumi"),
    ("crossplane", "Crossplane"),
    ("opentofu", "OpenTofu"),
    ("terraform", "Terraform"),
    ("cloudformation", "CloudFormation"),
    ("aws.cluster.x-k8s.io", "CAPA"),
    ("eksctl", "eksctl"),
    ("kops", "kOps"),
    ("aws-cli", "AWS CLI"),
];

pub fn decode(record: &Value, origin: &Origin, keys: &[String]) -> Result<Vec<Request>> {
    let (Some(host), Some(name)) = (record["eventSource"].as_str(), record["eventName"].as_str())
    else {
        return Err(malformed("the CloudTrail record has no eventSource or no eventName"));
    };
    // Other services have a `DeleteTags` too.
    let service = host.split('.').next();
    let Some(call) =
        CALLS.iter().find(|call| call.name == name && call.source.strip_prefix("aws.") == service)
    else {
        return ignored(format!("netmend does not act on {} at {}", excerpt(name), excerpt(host)));
    };
    let agent = record["userAgent"].as_str().unwrap_or_default();
    if agent.split([' ', '[', ']', ',']).any(|word| word.strip_prefix("app/") == Some(APP_NAME)) {
        return ignored(format!("{name} was netmend's own call"));
    }
    let effect = match (name, record["errorCode"].as_str()) {
        ("DeleteRouteTable", Some("Client.DependencyViolation" | "DependencyViolation")) => {
            Effect::DeleteFailed
        }
        (_, Some(code)) => return ignored(format!("{name} failed with {}", excerpt(code))),
        ("DisassociateRouteTable" | "ReplaceRouteTableAssociation", None) => Effect::MayDetach,
        _ => Effect::Changed,
    };
    if let Some(reason) = unrelated_tagging(name, &record["requestParameters"], keys) {
        return ignored(reason);
    }
    let route53 = call.source == ROUTE53;
    let foci = match (name, effect) {
        ("CreateTags" | "DeleteTags", _) => tagged(&record["requestParameters"])?,
        (_, Effect::DeleteFailed) => {
            vec![named(record, &[TABLE])?.ok_or_else(|| malformed("it names no route table"))?]
        }
        _ if route53 => vec![named(record, call.places)?.unwrap_or(Focus::All)],
        _ => vec![named(record, call.places)?.unwrap_or(Focus::Tagged)],
    };
    if foci.is_empty() {
        return ignored(UNRELATED_TYPE);
    }
    let trigger =
        Trigger { writer: writer(&record["userIdentity"], agent), effect, ..origin.trigger() };
    foci.into_iter().map(|focus| origin.work(route53, focus, trigger.clone())).collect()
}

fn named(record: &Value, places: &[IdAt]) -> Result<Option<Focus>> {
    let found = |(kind, pointer): &IdAt| Some((*kind, record.pointer(pointer)?));
    let Some((kind, id)) = places.iter().filter_map(found).find(|(_, id)| !id.is_null()) else {
        return Ok(None);
    };
    let id = id.as_str().ok_or_else(|| malformed(format!("the id of its {kind} is not text")))?;
    fields::focus(kind, id).map(Some)
}

/// The resources of an EC2 tagging call whose tags netmend reads.
fn tagged(request: &Value) -> Result<Vec<Focus>> {
    let items = members(&request["resourcesSet"]["items"]);
    let ids = items.iter().filter_map(|item| item["resourceId"].as_str()).unique();
    let kind = |id| Kind::of(&ResourceId::new(id)).filter(|kind| kind.spec().takes_holds());
    ids.filter_map(|id| Some(fields::focus(kind(id)?, id))).collect()
}

/// Why a tagging call is of no interest, if it is one and it is not.
fn unrelated_tagging(name: &str, request: &Value, keys: &[String]) -> Option<&'static str> {
    let any_related = |tags: &Value| members(tags).iter().any(|tag| is_related(&tag["key"], keys));
    let tags = &request["tagSet"]["items"];
    let related = match name {
        // With no tags named, it removes them all.
        "DeleteTags" if members(tags).is_empty() => true,
        "CreateTags" | "DeleteTags" => any_related(tags),
        "ChangeTagsForResource" if request["resourceType"] != "hostedzone" => {
            return Some(UNRELATED_TYPE);
        }
        "ChangeTagsForResource" => {
            any_related(&request["addTags"])
                || members(&request["removeTagKeys"]).iter().any(|key| is_related(key, keys))
        }
        _ => true,
    };
    (!related).then_some(UNRELATED_KEYS)
}

/// The role rather than the session, whose name changes from run to run.
fn writer(user: &Value, agent: &str) -> Option<Writer> {
    let role = &user["sessionContext"]["sessionIssuer"]["arn"];
    let identity = [role, &user["arn"], &user["invokedBy"]].into_iter().find_map(Value::as_str)?;
    let agent = agent.to_lowercase();
    let tool = TOOLS.iter().find(|(mark, _)| agent.contains(mark));
    Some(Writer { identity: excerpt(identity), tool: tool.map(|(_, tool)| (*tool).to_owned()) })
}
