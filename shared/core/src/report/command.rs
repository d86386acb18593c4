//! The shell commands that messages offer. Names and tags stay single words in them.

use std::fmt;

use super::new_rule::NewRule;
use super::offer::{Offer, Offers};
use crate::id::{NetworkId, Provider, ResourceId, Scope, SubnetId, TableRef, Target};
use crate::model::Kind;
use crate::policy::Limit;
use crate::route::{Destination, Hop, Route, RouteChange};
use crate::step::Step;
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

/// `netmend fix`, as a person types it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FixRequest {
    pub targets: Vec<String>,
    pub delete: bool,
    /// Even if the network was made or carried traffic lately.
    pub now: bool,
    pub addresses: bool,
}

impl FixRequest {
    pub fn of(id: &ResourceId) -> Self {
        Self { targets: vec![id.to_string()], ..Self::default() }
    }
}

impl fmt::Display for FixRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flags =
            [(self.delete, "--delete"), (self.addresses, "--addresses"), (self.now, "--now")];
        f.write_str("netmend fix")?;
        flags.iter().filter(|it| it.0).try_for_each(|(_, flag)| write!(f, " {flag}"))?;
        self.targets.iter().try_for_each(|it| write!(f, " {}", shell_word(it)))
    }
}

/// What a person can run. Those that change anything in a cloud reach a message only through a
/// [`Proposal`](super::evidence::Proposal).
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Tag(SetTag),
    /// A step, as the cloud's own command line takes it.
    Write(Scope, Box<Step>),
    Peer {
        from: NetworkId,
        to: NetworkId,
    },
    AllowForwarded(ResourceId),
    AllowAccess(ResourceId),
    SyncPeering(ResourceId),
    Allow(Box<NewRule>),
    /// Lets an interface or a NIC take packets for other addresses.
    Forward(Scope, ResourceId, SubnetId),
    Fix(FixRequest),
    Plan,
    /// `netmend apply`, with one of the policy's limits raised.
    Apply(Option<(Limit, usize)>),
    /// The same for a `netmend fix` that has the filters of this run.
    Again(String, Option<(Limit, usize)>),
    Doctor,
    PrintTerraform,
    Explain(ResourceId),
    Hold(Target),
    /// Lifts the hold on a target or on everything, and leaves the breakers.
    Lift(Option<Target>),
    ShowSubnet(ResourceId),
    ShowInterface(Scope, ResourceId),
}

fn word(id: &ResourceId) -> String {
    shell_word(id.as_str())
}

fn ec2(scope: &Scope, call: &str) -> String {
    format!("aws ec2 {call} --region {}", shell_word(scope.region.as_deref().unwrap_or_default()))
}

fn az_delete(id: &str) -> String {
    format!("az resource delete --ids {}", shell_word(id))
}

fn az_subnet(verb: &str, id: &ResourceId) -> String {
    format!("az network vnet subnet {verb} --ids {}", word(id))
}

impl Command {
    /// The name of a default route that a command adds on Azure.
    pub const DEFAULT_ROUTE: &str = "default-to-firewall";

    pub fn tag(scope: &Scope, id: &ResourceId, key: Key, value: &str) -> Self {
        Self::Tag(SetTag::new(scope, id, key, value))
    }

    pub fn write(scope: &Scope, step: Step) -> Self {
        Self::Write(scope.clone(), Box::new(step))
    }

    pub fn as_tag(&self) -> Option<&SetTag> {
        if let Self::Tag(tag) = self { Some(tag) } else { None }
    }

    pub fn step(&self) -> Option<&Step> {
        if let Self::Write(_, step) = self { Some(step) } else { None }
    }

    /// Whether the planner could do what it does, or what it asks for.
    pub(crate) fn asks_netmend(&self) -> bool {
        let associates = |it: &Step| matches!(it, Step::SetTable { subnet, after: Some(_), .. } if subnet.provider() == Provider::Aws);
        matches!(self, Self::Tag(_) | Self::Plan) || self.step().is_some_and(associates)
    }

    pub fn offer(&self) -> Offer {
        let scope = match self {
            Self::Tag(SetTag { scope, .. })
            | Self::Write(scope, _)
            | Self::Forward(scope, ..)
            | Self::ShowInterface(scope, _) => Some(scope),
            Self::Allow(new) => Some(&new.scope),
            Self::Peer { .. }
            | Self::AllowForwarded(_)
            | Self::AllowAccess(_)
            | Self::SyncPeering(_)
            | Self::ShowSubnet(_) => None,
            Self::Plan | Self::Apply(_) | Self::Again(..) | Self::Doctor | Self::PrintTerraform => {
                None
            }
            Self::Explain(_) | Self::Hold(_) | Self::Lift(_) | Self::Fix(_) => None,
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

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&match self {
            Self::Tag(tag) => tag.to_string(),
            Self::Fix(request) => request.to_string(),
            Self::Plan => "netmend plan".to_owned(),
            Self::Apply(None) => "netmend apply".to_owned(),
            Self::Apply(Some((limit, n))) => format!("netmend apply {} {n}", limit.flag()),
            Self::Again(typed, None) => typed.clone(),
            Self::Again(typed, Some((limit, n))) => format!("{typed} {} {n}", limit.flag()),
            Self::Doctor => "netmend doctor".to_owned(),
            Self::PrintTerraform => "netmend plan --output terraform".to_owned(),
            Self::Lift(None) => "netmend resume --hold-only".to_owned(),
            Self::Lift(Some(target)) => {
                format!("netmend resume --hold-only {}", shell_word(target.as_str()))
            }
            Self::Explain(id) => format!("netmend explain {}", word(id)),
            Self::Write(scope, step) => {
                by_hand(scope, step).unwrap_or_else(|| Self::Plan.to_string())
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
            Self::AllowAccess(id) => format!(
                "az network vnet peering update --ids {} --set allowVirtualNetworkAccess=true",
                word(id)
            ),
            Self::Allow(new) => new.to_string(),
            Self::Forward(scope, id, _) if scope.provider() == Provider::Azure => {
                format!("az network nic update --ids {} --ip-forwarding true", word(id))
            }
            Self::Forward(scope, id, _) => {
                let call = ec2(scope, "modify-network-interface-attribute");
                format!("{call} --network-interface-id {} --no-source-dest-check", word(id))
            }
            Self::Hold(target) => format!("netmend hold {}", shell_word(target.as_str())),
            Self::ShowSubnet(subnet) => az_subnet("show", subnet),
            Self::ShowInterface(scope, id) => {
                let call = ec2(scope, "describe-network-interfaces");
                format!("{call} --network-interface-ids {}", word(id))
            }
        })
    }
}

/// The one command that makes a step. There is none for what only netmend itself ever writes.
fn by_hand(scope: &Scope, step: &Step) -> Option<String> {
    let is_azure = scope.provider() == Provider::Azure;
    Some(match step {
        Step::SetRoutes { table: TableRef::Id(table), changes } => match &changes[..] {
            [RouteChange { before: Some(route), after: None }] if is_azure => {
                let id = format!("{table}/routes/{}", route.name.as_deref().unwrap_or("NAME"));
                format!("az network route-table route delete --ids {}", shell_word(&id))
            }
            [RouteChange { before: None, after: Some(route) }] if is_azure => format!(
                "az network route-table route create --subscription {} --resource-group {} \
                 --route-table-name {} --name {} --address-prefix {} --next-hop-type \
                 VirtualAppliance --next-hop-ip-address {}",
                shell_word(&scope.account.id),
                shell_word(table.group()?.name()),
                shell_word(table.name()),
                route.to.is_ipv4_default().then_some(Command::DEFAULT_ROUTE)?,
                route.to,
                shell_word(&route.via.to_string()),
            ),
            // A gateway endpoint's routes are written by AWS.
            [RouteChange { after: Some(Route { via: Hop::Endpoint(id), .. }), .. }] => format!(
                "{} --vpc-endpoint-id {} --add-route-table-ids {}",
                ec2(scope, "modify-vpc-endpoint"),
                shell_word(id),
                word(table)
            ),
            [change] if !is_azure => route_change(scope, table, change)?,
            _ => return None,
        },
        Step::SetTable { association: Some(id), after: None, .. } => {
            format!("{} --association-id {}", ec2(scope, "disassociate-route-table"), word(id))
        }
        Step::SetTable { subnet, after: None, .. } if is_azure => {
            format!("{} --remove routeTable", az_subnet("update", subnet))
        }
        Step::SetTable { subnet, after: Some(TableRef::Id(table)), .. } if is_azure => {
            format!("{} --route-table {}", az_subnet("update", subnet), word(table))
        }
        Step::SetTable { subnet, before: None, after: Some(TableRef::Id(table)), .. } => {
            let call = ec2(scope, "associate-route-table");
            format!("{call} --route-table-id {} --subnet-id {}", word(table), word(subnet))
        }
        Step::SetNat { subnet, after: Some(nat), .. } => {
            format!("{} --nat-gateway {}", az_subnet("update", subnet), word(nat))
        }
        Step::SetNat { subnet, after: None, .. } => {
            format!("{} --remove natGateway", az_subnet("update", subnet))
        }
        Step::SetRecords { zone, before, .. } if is_azure => {
            before.first().map(|it| az_delete(&format!("{zone}/{}/{}", it.kind, it.name)))?
        }
        Step::SetRecords { zone, before, .. } => {
            let change =
                serde_json::json!({"Action": "DELETE", "ResourceRecordSet": before.first()?.data});
            let batch = shell_word(&serde_json::json!({ "Changes": [change] }).to_string());
            format!(
                "aws route53 change-resource-record-sets --hosted-zone-id {} --change-batch {batch}",
                word(zone)
            )
        }
        Step::Delete { id, .. } if is_azure => az_delete(id.as_str()),
        Step::Delete { kind: Kind::Zone, id, .. } => {
            format!("aws route53 delete-hosted-zone --id {}", word(id))
        }
        Step::Delete { kind, id, .. } => {
            let calls = [
                (Kind::Nat, "delete-nat-gateway", "nat-gateway-id"),
                (Kind::Address, "release-address", "allocation-id"),
                (Kind::Table, "delete-route-table", "route-table-id"),
                (Kind::Interface, "delete-network-interface", "network-interface-id"),
            ];
            let (_, call, flag) = calls.into_iter().find(|(it, ..)| it == kind)?;
            format!("{} --{flag} {}", ec2(scope, call), word(id))
        }
        Step::SetRoutes { .. } | Step::SetTable { .. } => return None,
        Step::CreateTable { .. } | Step::NameTable { .. } | Step::CreateLink { .. } => return None,
    })
}

fn route_change(scope: &Scope, table: &ResourceId, change: &RouteChange) -> Option<String> {
    let (call, via) = match (&change.before, &change.after) {
        (_, None) => ("delete-route", String::new()),
        (before, Some(Route { via: hop, .. })) => {
            let flag = match hop.prefix() {
                _ if matches!(hop, Hop::Nat(_)) => "nat-gateway-id",
                Some("tgw") => "transit-gateway-id",
                _ => "gateway-id",
            };
            let call = if before.is_some() { "replace-route" } else { "create-route" };
            (call, format!(" --{flag} {}", shell_word(&hop.to_string())))
        }
    };
    let to = change.destination()?;
    let flag = match to {
        Destination::Prefix(ipnet::IpNet::V4(_)) => "cidr-block",
        Destination::Prefix(ipnet::IpNet::V6(_)) => "ipv6-cidr-block",
        Destination::Named(_) => "prefix-list-id",
    };
    let (call, to) = (ec2(scope, call), shell_word(&to.to_string()));
    Some(format!("{call} --route-table-id {} --destination-{flag} {to}{via}", word(table)))
}
