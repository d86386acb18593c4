//! The parts of an AWS sketch that only flows use.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;
use itertools::Itertools;
use netmend_core::id::{NetworkId, ResourceId, Scope, SubnetId};
use netmend_core::model::{
    self, Assigned, Attachment, Backend, Listener, Member, PeeredVpc, Pool, Resources, Service,
    TransitRoute, Wiring,
};
use netmend_core::ports;
use serde::Deserialize;

use super::rule::rules;
use crate::api::{Api, missing};
use crate::{Mistake, parse};

/// Reads `PRIVATE[=PUBLIC] ...`. With no text, it takes a free address of each of the subnet's ranges,
/// from the hundredth on if there is room.
pub(super) fn wiring(
    api: &Api,
    subnet: Option<&SubnetId>,
    text: &str,
    groups: &[ResourceId],
    source_check: bool,
) -> Result<Wiring, Mistake> {
    let mut addresses = Vec::new();
    for word in text.split_whitespace() {
        let (private, public) = word.split_once('=').map_or((word, None), |(a, b)| (a, Some(b)));
        let private = parse::<IpAddr>(private).map(IpNet::from).or_else(|_| parse(private))?;
        addresses
            .push(Assigned { public: public.map(parse).transpose()?, ..Assigned::new(private) });
    }
    let estate = &api.estate;
    if let Some(subnet) =
        subnet.and_then(|id| estate.subnets.get(&id.0)).filter(|_| text.is_empty())
    {
        let places = estate
            .interfaces
            .values()
            .map(|it| &it.subnet)
            .chain(estate.nats.values().map(|it| &it.subnet));
        let taken = places.filter(|it| it.as_ref() == Some(&subnet.id)).count();
        let free = subnet
            .ranges
            .iter()
            .filter_map(|it| it.hosts().nth(99 + taken).or(it.hosts().nth(3 + taken)));
        addresses.extend(free.map(|it| Assigned::new(it.into())));
    }
    Ok(Wiring { groups: groups.to_vec(), forwards: !source_check, ..Wiring::new(addresses) })
}

/// The scope and the VPC of the first of some subnets.
fn place(api: &Api, subnets: &[SubnetId]) -> Result<(Scope, NetworkId), Mistake> {
    let first = subnets.first().ok_or_else(|| Mistake("name a subnet".into()))?;
    Ok((api.home(first)?.0, api.estate.network_of(first).ok_or_else(|| missing(first))?.clone()))
}

/// Adds an interface that AWS manages to each of some subnets.
fn plug(
    api: &mut Api,
    name: &str,
    subnets: &[SubnetId],
    serves: &Service,
    (groups, public): (&[ResourceId], &[IpAddr]),
) -> Result<(), Mistake> {
    let (scope, vpc) = place(api, subnets)?;
    for (index, subnet) in subnets.iter().enumerate() {
        let mut wiring = wiring(api, Some(subnet), "", groups, false)?;
        wiring.addresses.iter_mut().take(1).for_each(|it| it.public = public.get(index).copied());
        let interfaces = vec![model::Interface {
            network: Some(vpc.clone()),
            subnet: Some(subnet.clone()),
            managed: true,
            serves: Some(serves.clone()),
            wiring: Some(wiring),
            ..model::Interface::new(ResourceId::new(&format!("eni-{name}-in-{subnet}")))
        }];
        api.create(&scope, Resources { interfaces, ..Resources::default() });
    }
    Ok(())
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Acl {
    subnets: Vec<SubnetId>,
    rules: Vec<String>,
}

impl Acl {
    pub(super) fn build(&self, api: &mut Api, name: &str) -> Result<(), Mistake> {
        let ((scope, vpc), id) =
            (place(api, &self.subnets)?, ResourceId::new(&format!("acl-{name}")));
        let new = model::Acl {
            id,
            network: Some(vpc),
            subnets: self.subnets.clone(),
            rules: rules(&self.rules)?,
        };
        api.create(&scope, Resources { acls: vec![new], ..Resources::default() });
        Ok(())
    }
}

pub(super) fn peer(
    api: &mut Api,
    name: &str,
    [one, other]: &[NetworkId; 2],
) -> Result<(), Mistake> {
    let side = |id: &NetworkId| {
        let ranges = api.estate.networks.get(&id.0).ok_or_else(|| missing(id))?.ranges.clone();
        Ok::<_, Mistake>(PeeredVpc { id: id.clone(), scope: api.home(id)?.0, ranges })
    };
    let new =
        model::VpcPeering::new(ResourceId::new(&format!("pcx-{name}")), [side(one)?, side(other)?]);
    api.create(&api.home(one)?.0, Resources { vpc_peerings: vec![new], ..Resources::default() });
    Ok(())
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Transit {
    account: Option<String>,
    region: Option<String>,
    attach: BTreeMap<String, Attached>,
    /// The routes of each, as `DESTINATION via ATTACHMENT|blackhole [propagated]`.
    table: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Attached {
    /// A VPC's.
    subnets: Vec<SubnetId>,
    /// Or else a VPN, or another gateway that has an attachment of the same name.
    to: Option<ResourceId>,
    table: Option<String>,
    appliance_mode: bool,
    group_references: bool,
}

impl Transit {
    pub(super) fn build(
        &self,
        api: &mut Api,
        name: &str,
        (account, region): (&str, &str),
    ) -> Result<(), Mistake> {
        let scope = Scope::aws(
            self.account.as_deref().unwrap_or(account),
            self.region.as_deref().unwrap_or(region),
        );
        let table_id = |table: &str| ResourceId::new(&format!("tgw-rtb-{name}-{table}"));
        let attachment_id = |name: &str| ResourceId::new(&format!("tgw-attach-{name}"));
        let mut gateway = model::TransitGateway::new(ResourceId::new(&format!("tgw-{name}")));
        for (name, it) in &self.attach {
            let id = attachment_id(name);
            let (owner, to) = match &it.to {
                Some(to) => (scope.clone(), to.clone()),
                None => {
                    plug(
                        api,
                        name,
                        &it.subnets,
                        &Service::TransitAttachment(id.to_string()),
                        (&[], &[]),
                    )?;
                    place(api, &it.subnets).map(|(scope, vpc)| (scope, vpc.0))?
                }
            };
            gateway.attachments.push(Attachment {
                account: owner.account.id.to_string(),
                table: it.table.as_deref().map(table_id),
                subnets: it.subnets.clone(),
                appliance_mode: it.appliance_mode,
                group_references: it.group_references,
                ..Attachment::new(id, to)
            });
        }
        let route = |text: &String| match text.split_whitespace().collect_vec()[..] {
            [to, "via", via, ref rest @ ..] => Ok(TransitRoute {
                to: to.to_owned().into(),
                attachments: (via != "blackhole").then(|| attachment_id(via)).into_iter().collect(),
                propagated: rest == ["propagated"],
            }),
            _ => Err(Mistake(format!("{text:?} is not DESTINATION via ATTACHMENT"))),
        };
        let tables = self.table.iter().map(|(name, routes)| {
            routes
                .iter()
                .map(route)
                .try_collect()
                .map(|routes| model::TransitTable { id: table_id(name), routes })
        });
        let new = Resources {
            transit_gateways: vec![gateway],
            transit_tables: tables.try_collect()?,
            ..Resources::default()
        };
        api.create(&scope, new);
        Ok(())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Balancer {
    /// `net` or `app`. Without it, a Classic Load Balancer.
    kind: Option<String>,
    subnets: Vec<SubnetId>,
    groups: Vec<ResourceId>,
    /// Each is `PROTOCOL PORT TARGET:PORT ...`. An unhealthy target ends in `!`.
    listeners: Vec<String>,
    /// An internet-facing one has a public address in each subnet.
    public: Vec<IpAddr>,
    keeps_source: bool,
    crosses_zones: bool,
    tags: model::Tags,
}

impl Balancer {
    pub(super) fn build(&self, api: &mut Api, name: &str) -> Result<(), Mistake> {
        let described =
            self.kind.as_ref().map_or(name.to_owned(), |kind| format!("{kind}/{name}/0001"));
        plug(
            api,
            name,
            &self.subnets,
            &Service::LoadBalancer(described.clone()),
            (&self.groups, &self.public),
        )?;
        let (scope, _) = place(api, &self.subnets)?;
        let listeners = self.listeners.iter().map(|it| self.listener(it)).try_collect()?;
        let id = model::Balancer::arn(&scope, &described);
        let balancers = vec![model::Balancer { id, listeners, tags: self.tags.clone() }];
        api.create(&scope, Resources { balancers, ..Resources::default() });
        Ok(())
    }

    fn listener(&self, text: &str) -> Result<Listener, Mistake> {
        let wrong = || Mistake(format!("{text:?} is not PROTOCOL PORT TARGET:PORT"));
        let mut words = text.split_whitespace();
        let (protocol, port) = words.next_tuple().ok_or_else(wrong)?;
        let members = words.map(|word| {
            let (target, port) = word.trim_end_matches('!').rsplit_once(':').ok_or_else(wrong)?;
            let target = target
                .parse()
                .map_or_else(|_| Backend::Instance(ResourceId::new(target)), Backend::Address);
            Ok::<_, Mistake>(Member {
                healthy: !word.ends_with('!'),
                ..Member::new(target, parse(port)?)
            })
        });
        let pool = Pool {
            members: members.try_collect()?,
            keeps_source: self.keeps_source,
            crosses_zones: self.crosses_zones,
        };
        Ok(Listener {
            protocol: ports::protocol(protocol).ok_or_else(wrong)?,
            port: parse(port)?,
            pools: vec![pool],
        })
    }
}
