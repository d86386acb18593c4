//! The shell commands that messages offer. Names and tags stay single words in them.

use std::fmt;

use itertools::Itertools;

use super::offer::{Offer, Offers};
use crate::id::{
    AssociationId, NatId, NetworkId, Provider, ResourceId, Scope, TableId, Target, ZoneId,
};
use crate::model::{Kind, Link, RecordSet, Service};
use crate::policy::Limit;
use crate::route::{Destination, Route};
use crate::tags::Key;
use crate::text::shell_word;

/// Sets one tag and leaves the others.
#[derive(Clone, Debug, PartialEq)]
pub struct SetTag {
    pub scope: Scope,
    pub id: ResourceId,
    pub key: Key,
    pub value: String,
}

impl SetTag {
    pub fn new(scope: &Scope, id: &ResourceId, key: Key, value: &str) -> Self {
        Self { scope: scope.clone(), id: id.clone(), key, value: value.to_owned() }
    }
}

impl fmt::Display for SetTag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { scope, id, key, value } = self;
        let id = shell_word(id.as_str());
        // The AWS CLI's shorthand has syntax of its own, so anything unusual goes as JSON.
        let plain = value.chars().all(|c| c.is_ascii_alphanumeric() || "-_. ".contains(c));
        let aws_tag = shell_word(&if plain {
            format!("Key={key},Value={value}")
        } else {
            serde_json::json!([{ "Key": key.to_string(), "Value": value }]).to_string()
        });
        match (scope.provider(), &scope.region) {
            (Provider::Azure, _) => {
                let tag = shell_word(&format!("{key}={value}"));
                write!(f, "az tag update --resource-id {id} --operation Merge --tags {tag}")
            }
            (Provider::Aws, Some(region)) => {
                let region = shell_word(region);
                write!(f, "aws ec2 create-tags --region {region} --resources {id} --tags {aws_tag}")
            }
            (Provider::Aws, None) => write!(
                f,
                "aws route53 change-tags-for-resource --resource-type hostedzone --resource-id \
                 {id} --add-tags {aws_tag}"
            ),
        }
    }
}

/// Lifts a hold, or resets a breaker.
#[derive(Clone, Debug, PartialEq)]
pub struct Resume(pub Target);

impl Resume {
    pub fn of(id: &ResourceId) -> Self {
        Self(id.into())
    }
}

impl fmt::Display for Resume {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "netmend resume {}", shell_word(self.0.as_str()))
    }
}

/// Takes back a resource's last change.
#[derive(Clone, Debug, PartialEq)]
pub struct Undo(pub ResourceId);

impl fmt::Display for Undo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "netmend undo {}", word(&self.0))
    }
}

/// What a person can run to mend something.
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Tag(SetTag),
    Plan,
    /// `netmend apply`, with one of the policy's limits raised.
    Apply(Option<(Limit, usize)>),
    Doctor,
    PrintTerraform,
    Explain(ResourceId),
    /// AWS: gives a table a default route, or re-points the one that it has.
    DefaultRoute {
        scope: Scope,
        table: TableId,
        replaces: bool,
        via: WayOut,
    },
    DeleteRoute {
        scope: Scope,
        table: TableId,
        route: Route,
    },
    Peer {
        from: NetworkId,
        to: NetworkId,
    },
    AllowForwarded(ResourceId),
    SyncPeering(ResourceId),
    Delete {
        scope: Scope,
        kind: Kind,
        id: ResourceId,
    },
    Hold(Target),
    /// Lifts the hold on a target or on everything, and leaves the breakers.
    Lift(Option<Target>),
    Remove {
        scope: Scope,
        what: Removable,
    },
    /// Takes a subnet off its table or, on Azure, its NAT gateway.
    Detach {
        scope: Scope,
        kind: Kind,
        subnet: ResourceId,
        association: Option<AssociationId>,
    },
    Undelegate(ResourceId),
    Unlink {
        scope: Scope,
        zone: ZoneId,
        link: Box<Link>,
    },
    DeleteRecord {
        scope: Scope,
        zone: ZoneId,
        record: Box<RecordSet>,
    },
    ShowSubnet(ResourceId),
    ShowInterface {
        scope: Scope,
        id: ResourceId,
    },
}

/// What can stand in the way of a teardown, and is never netmend's to remove.
#[derive(Clone, Debug, PartialEq)]
pub enum Removable {
    Machine(ResourceId),
    ScalingGroup(String),
    SecurityGroup(ResourceId),
    Service(Service),
    Tag { key: String, on: Vec<ResourceId> },
}

fn word(id: &ResourceId) -> String {
    shell_word(id.as_str())
}

fn aws(scope: &Scope, service: &str, call: &str) -> String {
    let region = shell_word(scope.region.as_deref().unwrap_or_default());
    format!("aws {service} {call} --region {region}")
}

fn ec2(scope: &Scope, call: &str) -> String {
    aws(scope, "ec2", call)
}

fn az_delete(id: &str) -> String {
    format!("az resource delete --ids {}", shell_word(id))
}

impl Command {
    pub fn remove(scope: &Scope, what: Removable) -> Self {
        Self::Remove { scope: scope.clone(), what }
    }

    pub fn offer(&self) -> Offer {
        let scope = match self {
            Self::Tag(SetTag { scope, .. })
            | Self::DefaultRoute { scope, .. }
            | Self::DeleteRoute { scope, .. }
            | Self::Delete { scope, .. }
            | Self::Remove { scope, .. }
            | Self::Detach { scope, .. }
            | Self::Unlink { scope, .. }
            | Self::DeleteRecord { scope, .. }
            | Self::ShowInterface { scope, .. } => Some(scope),
            Self::Plan
            | Self::Apply(_)
            | Self::Doctor
            | Self::PrintTerraform
            | Self::Explain(_)
            | Self::Peer { .. }
            | Self::AllowForwarded(_)
            | Self::SyncPeering(_)
            | Self::Hold(_)
            | Self::Lift(_)
            | Self::Undelegate(_)
            | Self::ShowSubnet(_) => None,
        };
        // An `az` command has its subscription in its ids.
        let account =
            scope.filter(|it| it.provider() == Provider::Aws).map(|it| it.account.clone());
        Offer { command: self.to_string(), account }
    }
}

impl Offers for Command {
    fn offers(&self) -> Vec<Offer> {
        vec![self.offer()]
    }
}

impl Offers for SetTag {
    fn offers(&self) -> Vec<Offer> {
        Command::Tag(self.clone()).offers()
    }
}

impl Offers for Resume {
    fn offers(&self) -> Vec<Offer> {
        vec![Offer::anywhere(self)]
    }
}

impl Offers for Undo {
    fn offers(&self) -> Vec<Offer> {
        vec![Offer::anywhere(self)]
    }
}

impl Removable {
    fn command(&self, scope: &Scope) -> String {
        let (service, call, flag, value) = match self {
            Self::Machine(id) if id.provider() == Provider::Azure => return az_delete(id.as_str()),
            Self::Machine(id) => ("ec2", "terminate-instances", "instance-ids", id.to_string()),
            Self::ScalingGroup(name) => (
                "autoscaling",
                "delete-auto-scaling-group",
                "auto-scaling-group-name",
                name.clone(),
            ),
            Self::SecurityGroup(id) => ("ec2", "delete-security-group", "group-id", id.to_string()),
            Self::Service(Service::Endpoint(id)) => {
                ("ec2", "delete-vpc-endpoints", "vpc-endpoint-ids", id.clone())
            }
            Self::Service(Service::TransitAttachment(id)) => {
                let call = "delete-transit-gateway-vpc-attachment";
                ("ec2", call, "transit-gateway-attachment-id", id.clone())
            }
            // Only a classic load balancer has a plain name.
            Self::Service(Service::LoadBalancer(name)) if name.contains('/') => {
                let arn = scope.arn("elasticloadbalancing", &format!("loadbalancer/{name}"));
                ("elbv2", "delete-load-balancer", "load-balancer-arn", arn)
            }
            Self::Service(Service::LoadBalancer(name)) => {
                ("elb", "delete-load-balancer", "load-balancer-name", name.clone())
            }
            Self::Tag { key, on } => {
                let (call, ids) = (ec2(scope, "delete-tags"), on.iter().map(word).join(" "));
                let tags = shell_word(&serde_json::json!([{ "Key": key }]).to_string());
                return format!("{call} --resources {ids} --tags {tags}");
            }
        };
        format!("{} --{flag} {}", aws(scope, service, call), shell_word(&value))
    }
}

/// The target of a default route. Where netmend knows of none, the reader fills one in.
#[derive(Clone, Debug, PartialEq)]
pub enum WayOut {
    Nat(Option<NatId>),
    InternetGateway,
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let az_subnet = |verb, id| format!("az network vnet subnet {verb} --ids {}", word(id));
        f.write_str(&match self {
            Self::Tag(tag) => tag.to_string(),
            Self::Plan => "netmend plan".to_owned(),
            Self::Apply(None) => "netmend apply".to_owned(),
            Self::Apply(Some((Limit::Deletes, most))) => {
                format!("netmend apply --max-deletes {most}")
            }
            Self::Apply(Some((Limit::Changes, most))) => {
                format!("netmend apply --max-changes {most}")
            }
            Self::Doctor => "netmend doctor".to_owned(),
            Self::PrintTerraform => "netmend plan --output terraform".to_owned(),
            Self::Lift(None) => "netmend resume --hold-only".to_owned(),
            Self::Lift(Some(target)) => {
                format!("netmend resume --hold-only {}", shell_word(target.as_str()))
            }
            Self::Explain(id) => format!("netmend explain {}", word(id)),
            Self::DefaultRoute { scope, table, replaces, via } => {
                let call = ec2(scope, if *replaces { "replace-route" } else { "create-route" });
                let via = match via {
                    WayOut::Nat(Some(nat)) => format!("--nat-gateway-id {}", word(nat)),
                    WayOut::Nat(None) => "--nat-gateway-id NAT_GATEWAY".to_owned(),
                    WayOut::InternetGateway => "--gateway-id INTERNET_GATEWAY".to_owned(),
                };
                let table = word(table);
                format!("{call} --route-table-id {table} --destination-cidr-block 0.0.0.0/0 {via}")
            }
            Self::DeleteRoute { table, route, .. } if table.provider() == Provider::Azure => {
                let id = format!("{table}/routes/{}", route.name.as_deref().unwrap_or("NAME"));
                format!("az network route-table route delete --ids {}", shell_word(&id))
            }
            Self::DeleteRoute { scope, table, route } => {
                let flag = match route.to {
                    Destination::Prefix(ipnet::IpNet::V4(_)) => "cidr-block",
                    Destination::Prefix(ipnet::IpNet::V6(_)) => "ipv6-cidr-block",
                    Destination::Named(_) => "prefix-list-id",
                };
                let (call, to) = (ec2(scope, "delete-route"), shell_word(&route.to.to_string()));
                format!("{call} --route-table-id {} --destination-{flag} {to}", word(table))
            }
            Self::Peer { from, to } => {
                let subscription = from.azure_scope().map(|scope| shell_word(&scope.account.id));
                let group = from.group().map(|group| shell_word(group.name()));
                format!(
                    "az network vnet peering create --subscription {} --resource-group {} \
                     --vnet-name {} --name {} --remote-vnet {} --allow-vnet-access \
                     --allow-forwarded-traffic",
                    subscription.unwrap_or_default(),
                    group.unwrap_or_default(),
                    shell_word(from.name()),
                    shell_word(&format!("to-{to:#}")),
                    word(to),
                )
            }
            Self::SyncPeering(id) => format!("az network vnet peering sync --ids {}", word(id)),
            Self::AllowForwarded(id) => format!(
                "az network vnet peering update --ids {} --set allowForwardedTraffic=true",
                word(id)
            ),
            Self::Hold(target) => format!("netmend hold {}", shell_word(target.as_str())),
            Self::Remove { scope, what } => what.command(scope),
            Self::Detach { scope, association: Some(id), .. } => {
                format!("{} --association-id {}", ec2(scope, "disassociate-route-table"), word(id))
            }
            Self::Detach { kind, subnet, .. } => {
                let property = if *kind == Kind::Nat { "natGateway" } else { "routeTable" };
                format!("{} --remove {property}", az_subnet("update", subnet))
            }
            Self::Undelegate(subnet) => {
                format!("{} --remove delegations", az_subnet("update", subnet))
            }
            Self::ShowSubnet(subnet) => az_subnet("show", subnet),
            Self::ShowInterface { scope, id } => {
                let call = ec2(scope, "describe-network-interfaces");
                format!("{call} --network-interface-ids {}", word(id))
            }
            Self::Unlink { zone, link, .. } => match (&link.id, &link.region) {
                (Some(id), _) => az_delete(id.as_str()),
                (None, region) => {
                    let region = region.as_deref().unwrap_or_default();
                    let vpc = shell_word(&format!("VPCRegion={region},VPCId={}", link.network));
                    let call = "aws route53 disassociate-vpc-from-hosted-zone";
                    format!("{call} --hosted-zone-id {} --vpc {vpc}", word(zone))
                }
            },
            Self::DeleteRecord { zone, record, .. } if zone.provider() == Provider::Azure => {
                az_delete(&format!("{zone}/{}/{}", record.kind, record.name))
            }
            Self::DeleteRecord { zone, record, .. } => {
                let change =
                    serde_json::json!({"Action": "DELETE", "ResourceRecordSet": record.data});
                let batch = shell_word(&serde_json::json!({ "Changes": [change] }).to_string());
                let call = "aws route53 change-resource-record-sets";
                format!("{call} --hosted-zone-id {} --change-batch {batch}", word(zone))
            }
            Self::Delete { id, .. } if id.provider() == Provider::Azure => az_delete(id.as_str()),
            Self::Delete { scope, kind, id } => {
                let (call, flag) = match kind {
                    Kind::Nat => (ec2(scope, "delete-nat-gateway"), "nat-gateway-id"),
                    Kind::Address => (ec2(scope, "release-address"), "allocation-id"),
                    Kind::Table => (ec2(scope, "delete-route-table"), "route-table-id"),
                    Kind::Interface => {
                        (ec2(scope, "delete-network-interface"), "network-interface-id")
                    }
                    Kind::Zone => ("aws route53 delete-hosted-zone".to_owned(), "id"),
                    Kind::Network
                    | Kind::Subnet
                    | Kind::ZoneContents
                    | Kind::Link
                    | Kind::Group
                    | Kind::Cluster
                    | Kind::Machine
                    | Kind::Gateway
                    | Kind::ScalingGroup
                    | Kind::SecurityGroup => return Self::Explain(id.clone()).fmt(f),
                };
                format!("{call} --{flag} {}", word(id))
            }
        })
    }
}
