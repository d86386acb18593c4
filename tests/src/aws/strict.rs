//! What AWS does and moto does not.

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::call::ROLE_KEY;
use super::moto::World;
use super::occupants::{Endpoint, Profile};
use super::xml::{self, items};
use super::{Call, Place, Reply, SECRET_KEY, SESSION_TOKEN};

pub struct Strict {
    world: World,
    /// Replies to `CreateRouteTable` by client token. The lock also makes each write atomic, which
    /// S3's conditional writes depend on.
    created: Mutex<BTreeMap<String, Reply>>,
}

impl Strict {
    pub fn new(world: World) -> Self {
        Self { world, created: Mutex::default() }
    }

    pub fn serve(&self, call: &Call) -> Reply {
        let mut created = self.created.lock().unwrap();
        let place = self.world.place(&call.account, &call.region);
        if let Some((code, message)) = refusal(&place, call) {
            return call.error(400, code, message);
        }
        match &*call.action {
            "CreateRouteTable" if !call.param("ClientToken").is_empty() => (created)
                .entry(call.param("ClientToken").into())
                .or_insert_with(|| self.world.forward(call))
                .clone(),
            "DeleteNatGateway" => {
                let attached = nat(&place, call).map(|nat| nat["natGatewayAddressSet"].clone());
                let ids =
                    attached.iter().flat_map(items).filter_map(|a| a["associationId"].as_str());
                for id in ids {
                    place.ec2("DisassociateAddress", &[("AssociationId", id)]);
                }
                self.world.forward(call)
            }
            "DescribeNetworkInterfaces" => {
                let reply = self.world.forward(call);
                let reply = reply.edit(|text| with_nat_interfaces_marked(text, &place));
                reply.edit(|text| with_endpoint_interfaces(text, &self.world.extras().endpoints))
            }
            "DescribeVpcEndpoints" => (self.world.forward(call))
                .edit(|text| with_rejections(text, &self.world.extras().endpoints)),
            _ if call.service == "route53profiles" => profiles(&self.world.extras().profiles, call),
            "AssumeRole" => self.world.forward(call).edit(|text| with_dummy_keys(text, call)),
            _ => self.world.forward(call),
        }
    }
}

fn refusal(place: &Place, call: &Call) -> Option<(&'static str, &'static str)> {
    let table = call.param("RouteTableId");
    let page: u32 = call.param("MaxResults").parse().unwrap_or(5);
    match &*call.action {
        "DescribeRouteTables" if !(5..=100).contains(&page) => {
            Some(("InvalidParameterValue", "MaxResults must be between 5 and 100"))
        }
        _ if call.service == "ec2" && !(5..=1000).contains(&page) => {
            Some(("InvalidParameterValue", "MaxResults must be between 5 and 1000"))
        }
        _ if call.params.keys().filter(|key| key.contains(".Value.")).count() > 200 => {
            Some(("FilterLimitExceeded", "at most 200 filter values"))
        }
        "AssociateRouteTable" if call.params.contains_key("SubnetId") => (place)
            .table_of(call.param("SubnetId"))
            .is_some_and(|current| current != table)
            .then_some(("Resource.AlreadyAssociated", "the subnet has another table")),
        "DeleteRouteTable" => (place.tables().iter())
            .filter(|found| found["routeTableId"] == table)
            .any(|found| !items(&found["associationSet"]).is_empty())
            .then_some(("DependencyViolation", "the table has dependencies")),
        "DeleteNatGateway" if nat(place, call).is_none() => {
            Some(("NatGatewayNotFound", "no such NAT gateway"))
        }
        "DeleteNetworkInterface" => {
            items(&place.ec2("DescribeNetworkInterfaces", &[])["networkInterfaceSet"])
                .iter()
                .any(|it| {
                    it["networkInterfaceId"] == call.param("NetworkInterfaceId")
                        && it["status"] != "available"
                })
                .then_some(("InvalidNetworkInterface.InUse", "the interface is in use"))
        }
        "ReleaseAddress" => items(&place.ec2("DescribeAddresses", &[])["addressesSet"])
            .iter()
            .filter(|address| address["allocationId"] == call.param("AllocationId"))
            .any(|address| address["associationId"].as_str().is_some_and(|id| !id.is_empty()))
            .then_some(("InvalidIPAddress.InUse", "the address is in use")),
        _ => None,
    }
}

fn nat(place: &Place, call: &Call) -> Option<Value> {
    let id = call.param("NatGatewayId");
    let all = place.ec2("DescribeNatGateways", &[]);
    let live = |nat: &&Value| nat["natGatewayId"] == id && nat["state"] != "deleted";
    items(&all["natGatewaySet"]).iter().find(live).cloned()
}

/// moto shows a NAT gateway's interface as a plain one that nothing uses.
fn with_nat_interfaces_marked(text: &str, place: &Place) -> String {
    let nats = place.ec2("DescribeNatGateways", &[]);
    let addresses =
        items(&nats["natGatewaySet"]).iter().flat_map(|nat| items(&nat["natGatewayAddressSet"]));
    let theirs: Vec<_> = addresses.map(|address| &address["networkInterfaceId"]).collect();
    xml::edit_members(text, |_, interface, xml| {
        if !theirs.contains(&&interface["networkInterfaceId"]) {
            return xml.into();
        }
        xml.replace("<interfaceType>interface<", "<interfaceType>nat_gateway<")
            .replace("<status>available<", "<status>in-use<")
    })
}

/// It does the same to an endpoint's interface.
fn with_endpoint_interfaces(text: &str, endpoints: &[Endpoint]) -> String {
    xml::edit_members(text, |_, interface, xml| {
        let found = endpoints.iter().find(|it| interface["networkInterfaceId"] == it.interface);
        let Some(Endpoint { id, interface: own, .. }) = found else { return xml.into() };
        let [subnet, vpc, owner] =
            ["subnetId", "vpcId", "ownerId"].map(|key| interface[key].as_str().unwrap());
        format!(
            "<item><networkInterfaceId>{own}</networkInterfaceId><subnetId>{subnet}</subnetId>\
             <vpcId>{vpc}</vpcId><ownerId>{owner}</ownerId><status>in-use</status>\
             <description>VPC Endpoint Interface {id}</description>\
             <interfaceType>vpc_endpoint</interfaceType><requesterManaged>true</requesterManaged>\
             <attachment><attachmentId>{}</attachmentId><status>attached</status></attachment></item>",
            id.replace("vpce-", "ela-attach-")
        )
    })
}

/// moto's services cannot reject an endpoint.
fn with_rejections(text: &str, endpoints: &[Endpoint]) -> String {
    xml::edit_members(text, |_, endpoint, xml| {
        match endpoints.iter().any(|it| it.is_rejected && endpoint["vpcEndpointId"] == it.id) {
            true => xml.replace("<state>available<", "<state>rejected<"),
            false => xml.into(),
        }
    })
}

/// moto has no Route 53 Profiles.
fn profiles(all: &[Profile], call: &Call) -> Reply {
    let mut here = all.iter().filter(|it| it.account == call.account && it.region == call.region);
    let body = if call.action == "ListProfiles" {
        json!({ "ProfileSummaries": here.map(|it| json!({ "Id": it.id })).collect::<Value>() })
    } else if let Some(profile) = here.find(|it| call.path.ends_with(&it.id)) {
        let zones = profile.zones.iter().map(|zone| {
            json!({ "ResourceArn": format!("arn:aws:route53:::hostedzone/{zone}"), "Status": "COMPLETE" })
        });
        json!({ "ProfileResourceAssociations": zones.collect::<Value>() })
    } else {
        return call.error(404, "ResourceNotFoundException", "no such Profile");
    };
    Reply::ok(body.to_string())
}

/// Gives a role keys that name its account, and secrets that tests can look for in logs.
fn with_dummy_keys(text: &str, call: &Call) -> String {
    let issued = &xml::parse(text)["AssumeRoleResult"]["Credentials"];
    let key = format!("{ROLE_KEY}{}", call.param("RoleArn").split(':').nth(4).unwrap());
    [("AccessKeyId", &*key), ("SecretAccessKey", SECRET_KEY), ("SessionToken", SESSION_TOKEN)]
        .iter()
        .fold(text.into(), |text, (name, dummy)| {
            text.replace(issued[name].as_str().unwrap(), dummy)
        })
}
