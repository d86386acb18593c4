//! The AWS half of a sketch. The key `subnet.app` makes the id `subnet-app`.

use std::collections::BTreeMap;

use ipnet::IpNet;
use itertools::Itertools;
use netmend_core::id::{
    AddressId, AssociationId, NatId, NetworkId, Provider, ResourceId, Scope, SubnetId, TableId,
    ZoneId,
};
use netmend_core::model::{self, Association, Link, Resources};
use serde::Deserialize;

use netmend_core::model::Wiring;

use super::aws_flows::{Acl, Balancer, Transit, peer, wiring};
use super::rule::rules;
use super::{described, network, ranges, record, route};
use crate::Mistake;
use crate::api::Api;
use crate::capi::CAPA_ROLE;

const PROVIDER: Provider = Provider::Aws;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Aws {
    account: Option<String>,
    region: Option<String>,
    vpc: BTreeMap<String, Vpc>,
    subnet: BTreeMap<String, Subnet>,
    rtb: BTreeMap<String, Table>,
    nat: BTreeMap<String, Nat>,
    eipalloc: BTreeMap<String, Address>,
    zone: BTreeMap<String, Zone>,
    /// Instances, each with an interface.
    i: BTreeMap<String, Machine>,
    eni: BTreeMap<String, Interface>,
    asg: BTreeMap<String, ScalingGroup>,
    sg: BTreeMap<String, SecurityGroup>,
    eks: BTreeMap<String, InSubnets>,
    function: BTreeMap<String, InSubnets>,
    task: BTreeMap<String, InSubnets>,
    /// Endpoints, each with an interface in each of its subnets.
    vpce: BTreeMap<String, Endpoint>,
    rp: BTreeMap<String, Profile>,
    acl: BTreeMap<String, Acl>,
    pl: BTreeMap<String, Vec<IpNet>>,
    /// The two VPCs of each.
    pcx: BTreeMap<String, [NetworkId; 2]>,
    tgw: BTreeMap<String, Transit>,
    lb: BTreeMap<String, Balancer>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct InSubnets {
    subnets: Vec<SubnetId>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Endpoint {
    /// A gateway endpoint has none.
    subnet: Option<SubnetId>,
    #[serde(default)]
    other_subnets: Vec<SubnetId>,
    /// A gateway endpoint's VPC.
    vpc: Option<String>,
    service: String,
    #[serde(default)]
    dead: bool,
    #[serde(default)]
    firewall: bool,
    #[serde(default)]
    groups: Vec<ResourceId>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Profile {
    zones: Vec<ZoneId>,
}

described! {
    Vpc {
        range: String,
        /// Its own region, which everything in it shares.
        region: Option<String>,
        /// Those of its main table, `rtb-NAME-main`.
        routes: Vec<String>,
        /// The accounts that it is shared with.
        shared_with: Vec<String>,
        /// Its own account, which everything in it shares.
        account: Option<String>,
    }
    Subnet {
        vpc: Option<String>,
        range: String,
        /// The zone's letter.
        zone: Option<char>,
        table: Option<TableId>,
        /// `public` or `private`, as load balancer controllers and CAPA tag it.
        role: Option<String>,
        /// Whether a new instance gets a public address. By default, it does on a table to the internet.
        public: Option<bool>,
        blocks: Option<model::PublicBlock>,
    }
    Table {
        vpc: Option<String>,
        routes: Vec<String>,
        /// A gateway that it is associated with.
        edge: Option<ResourceId>,
    }
    Nat {
        vpc: Option<String>,
        subnet: Option<SubnetId>,
        address: Option<AddressId>,
        table: Option<TableId>,
        users: Vec<ResourceId>,
    }
    Address { users: Vec<ResourceId>, ip: Option<String> }
    Zone {
        name: String,
        /// Several, with spaces.
        vpc: Option<String>,
        records: Vec<String>,
        public: bool,
        linked_service: Option<String>,
    }
    Machine {
        vpc: Option<String>,
        subnet: Option<SubnetId>,
        account: Option<String>,
        address: String,
        groups: Vec<ResourceId>,
        source_check: bool,
        stopped: bool,
    }
    ScalingGroup { subnets: Vec<SubnetId> }
    SecurityGroup { vpc: Option<String>, account: Option<String>, rules: Vec<String> }
    Interface {
        vpc: Option<String>,
        subnet: Option<SubnetId>,
        available: bool,
        managed: bool,
        special: Option<String>,
        description: String,
        users: Vec<ResourceId>,
        account: Option<String>,
        address: String,
        groups: Vec<ResourceId>,
        source_check: bool,
    }
}

impl Aws {
    /// What has no subnet goes in `subnet-spare-VPC`, the last /28 of its VPC's first range.
    pub(super) fn complete(&mut self) {
        let main = self.vpc.iter().map(|(name, it)| (Some(format!("vpc-{name}")), &it.routes));
        let others = self.rtb.values().map(|it| (it.vpc.clone(), &it.routes));
        for (vpc, routes) in main.chain(others) {
            let hops = routes.iter().filter_map(|route| route.split_whitespace().nth(2));
            for (kind, name) in hops.filter_map(|hop| hop.split_once('-')) {
                let (name, vpc) = (name.to_owned(), vpc.clone());
                match kind {
                    "nat" => _ = self.nat.entry(name).or_insert(Nat { vpc, ..Nat::default() }),
                    "i" | "eni" if !self.eni.contains_key(&name) => {
                        self.i.entry(name).or_insert(Machine { vpc, ..Machine::default() });
                    }
                    _ => {}
                }
            }
        }
        let zonal = self.nat.values_mut().filter(|it| it.table.is_none());
        let places = (zonal.map(|it| (&it.vpc, &mut it.subnet)))
            .chain(self.i.values_mut().map(|it| (&it.vpc, &mut it.subnet)))
            .chain(self.eni.values_mut().map(|it| (&it.vpc, &mut it.subnet)));
        for (vpc, subnet) in places.filter(|(_, subnet)| subnet.is_none()) {
            let is_meant = |name: &str| vpc.as_ref().is_none_or(|it| *it == format!("vpc-{name}"));
            let Some((name, it)) = self.vpc.iter().find(|(name, _)| is_meant(name)) else {
                continue;
            };
            let first = ranges(&it.range).ok().and_then(|all| all.into_iter().next());
            let last = first.and_then(|it| IpNet::new(it.broadcast(), 28).ok());
            let range = last.map(|it| it.trunc().to_string()).unwrap_or_default();
            let spare = Subnet { vpc: Some(format!("vpc-{name}")), range, ..Subnet::default() };
            self.subnet.insert(format!("spare-{name}"), spare);
            *subnet = Some(SubnetId::new(&format!("subnet-spare-{name}")));
        }
    }

    pub(super) fn build(&self, api: &mut Api) -> Result<(), Mistake> {
        let account = self.account.as_deref().unwrap_or("111111111111");
        let region = self.region.as_deref().unwrap_or("eu-west-3");
        let scope = &Scope::aws(account, region);
        let vpc = |api: &Api, name: &Option<String>| {
            network(api, Provider::Aws, name.as_deref()).map(NetworkId)
        };
        let home = |api: &Api, vpc: &Option<NetworkId>| {
            vpc.as_ref().and_then(|vpc| api.estate.home(vpc)).map_or(scope.clone(), |home| home.0)
        };
        let in_account = |home: Scope, account: &Option<String>| match (account, &home.region) {
            (Some(account), Some(region)) => Scope::aws(account, region),
            _ => home,
        };
        let table = |name: &str, vpc: NetworkId, routes: &[String]| -> Result<_, Mistake> {
            let mut table = model::Table::new(TableId::new(&format!("rtb-{name}")));
            table.network = Some(vpc);
            table.routes = routes.iter().map(|text| route(Provider::Aws, text)).try_collect()?;
            let propagated = table.routes.iter().filter(|route| route.propagated);
            table.propagation = propagated.map(|route| route.via.to_string()).unique().collect();
            Ok(table)
        };

        for (name, it) in &self.vpc {
            let id = NetworkId::new(&format!("vpc-{name}"));
            let mut new = model::Network::new(id.clone());
            (new.ranges, new.tags) = (ranges(&it.range)?, it.tags()?);
            let region = it.region.as_deref().unwrap_or(region);
            let participants = it.shared_with.iter().map(|account| Scope::aws(account, region));
            api.edit().shares.extend(participants.map(|scope| (id.clone(), scope)));
            let scope = &Scope::aws(it.account.as_deref().unwrap_or(account), region);
            api.create(scope, Resources { networks: vec![new], ..Resources::default() });
            let main = table(&format!("{name}-main"), id, &it.routes)?;
            api.create_table(scope, model::Table { main: true, ..main })?;
        }
        for (name, it) in &self.rtb {
            let mut new = table(name, vpc(api, &it.vpc)?, &it.routes)?;
            new.tags = it.tags()?;
            let id = Some(AssociationId::new(&format!("rtbassoc-{name}")));
            new.associations.extend(it.edge.clone().map(|with| Association { with, id }));
            api.create_table(&home(api, &new.network), new)?;
        }
        for (name, it) in &self.subnet {
            let id = SubnetId::new(&format!("subnet-{name}"));
            let mut new = model::Subnet::new(id.clone(), vpc(api, &it.vpc)?);
            (new.ranges, new.tags) = (ranges(&it.range)?, it.tags()?);
            let scope = &home(api, &Some(new.network.clone()));
            let region = scope.region.as_deref().unwrap_or(region);
            new.zone = format!("{region}{}", it.zone.unwrap_or('a'));
            (new.zone_id, new.blocks) = (new.zone.clone(), it.blocks);
            let is_main =
                |table: &&model::Table| table.main && table.network.as_ref() == Some(&new.network);
            let tables = &api.estate.tables;
            let table = it
                .table
                .as_ref()
                .map_or_else(|| tables.values().find(is_main), |it| tables.get(&it.0));
            new.public_by_default = it.public.or(Some(table.is_some_and(model::Table::is_public)));
            if let Some(role) = &it.role {
                let balancer = if role == "public" { "elb" } else { "internal-elb" };
                new.tags.insert(format!("kubernetes.io/role/{balancer}"), "1".into());
                new.tags.entry(CAPA_ROLE.into()).and_modify(|value| value.clone_from(role));
            }
            api.create(scope, Resources { subnets: vec![new], ..Resources::default() });
            it.table.iter().try_for_each(|table| api.set_table(&id, Some(table)))?;
        }
        for (name, it) in &self.eipalloc {
            let mut new = model::Address::new(AddressId::new(&format!("eipalloc-{name}")));
            (new.users, new.ip, new.tags) = (it.users.clone(), it.ip.clone(), it.tags()?);
            api.create(scope, Resources { addresses: vec![new], ..Resources::default() });
        }
        for (name, it) in &self.nat {
            let mut assigned = wiring(api, it.subnet.as_ref(), "", &[], false)?.addresses;
            let eip = it.address.as_ref().and_then(|id| api.estate.addresses.get(&id.0));
            let public = eip.map(|it| {
                it.ip.clone().unwrap_or(format!("192.0.2.{}", api.estate.nats.len() + 1))
            });
            assigned.truncate(1);
            for own in &mut assigned {
                own.public = public.as_deref().map(crate::parse).transpose()?;
            }
            let new = model::Nat {
                assigned,
                network: Some(vpc(api, &it.vpc)?),
                subnet: it.subnet.clone(),
                table: it.table.clone(),
                users: it.users.clone(),
                addresses: it.address.iter().cloned().collect(),
                tags: it.tags()?,
                ..model::Nat::new(NatId::new(&format!("nat-{name}")))
            };
            let scope = &home(api, &new.network);
            api.create(scope, Resources { nats: vec![new], ..Resources::default() });
        }
        for (name, it) in &self.i {
            let network = Some(vpc(api, &it.vpc)?);
            let id = |prefix: &str| ResourceId::new(&format!("{prefix}-{name}"));
            let interface = model::Interface {
                network: network.clone(),
                tags: it.tags.clone(),
                users: vec![id("i")],
                subnet: it.subnet.clone(),
                wiring: Some(wiring(
                    api,
                    it.subnet.as_ref(),
                    &it.address,
                    &it.groups,
                    it.source_check,
                )?),
                ..model::Interface::new(id("eni"))
            };
            let machine = model::Machine {
                network: network.clone(),
                tags: it.tags()?,
                subnet: it.subnet.clone(),
                stopped: it.stopped,
                ..model::Machine::new(id("i"))
            };
            let new = Resources {
                machines: vec![machine],
                interfaces: vec![interface],
                ..Resources::default()
            };
            api.create(&in_account(home(api, &network), &it.account), new);
        }
        for (name, it) in &self.eni {
            let new = model::Interface {
                network: Some(vpc(api, &it.vpc)?),
                subnet: it.subnet.clone(),
                available: it.available,
                managed: it.managed,
                special: it.special.clone(),
                serves: model::Service::described_as(&it.description),
                control_plane_of: it.description.strip_prefix("Amazon EKS ").map(str::to_owned),
                users: it.users.clone(),
                tags: it.tags()?,
                wiring: Some(Wiring {
                    secondary: true,
                    ..wiring(api, it.subnet.as_ref(), &it.address, &it.groups, it.source_check)?
                }),
                ..model::Interface::new(ResourceId::new(&format!("eni-{name}")))
            };
            let scope = &in_account(home(api, &new.network), &it.account);
            api.create(scope, Resources { interfaces: vec![new], ..Resources::default() });
        }
        for (name, it) in &self.asg {
            let id = ResourceId::new(&format!("asg-{name}"));
            let new = model::ScalingGroup { id, subnets: it.subnets.clone(), tags: it.tags()? };
            api.create(scope, Resources { scaling_groups: vec![new], ..Resources::default() });
        }
        for (name, it) in &self.sg {
            let new = model::SecurityGroup {
                network: Some(vpc(api, &it.vpc)?),
                tags: it.tags()?,
                rules: Some(rules(&it.rules)?),
                ..model::SecurityGroup::new(ResourceId::new(&format!("sg-{name}")), name.clone())
            };
            let scope = &in_account(home(api, &new.network), &it.account);
            api.create(scope, Resources { security_groups: vec![new], ..Resources::default() });
        }
        for (name, InSubnets { subnets }) in self.eks.clone() {
            let new =
                model::ControlPlane { id: ResourceId::new(&format!("eks-{name}")), name, subnets };
            api.create(scope, Resources { control_planes: vec![new], ..Resources::default() });
        }
        for (name, InSubnets { subnets }) in self.function.clone() {
            let new =
                model::Function { id: ResourceId::new(&format!("function-{name}")), name, subnets };
            api.create(scope, Resources { functions: vec![new], ..Resources::default() });
        }
        for (name, InSubnets { subnets }) in self.task.clone() {
            let (id, name) = (ResourceId::new(&format!("task-{name}")), format!("service {name}"));
            let tasks = vec![model::Task { id, name, subnets }];
            api.create(scope, Resources { tasks, ..Resources::default() });
        }
        for (name, it) in &self.vpce {
            let id = format!("vpce-{name}");
            let network = match &it.subnet {
                Some(subnet) => api.estate.network_of(subnet).cloned(),
                None => Some(vpc(api, &it.vpc)?),
            };
            let first = it.subnet.iter().map(|subnet| (format!("eni-{name}"), subnet));
            let others = it.other_subnets.iter().map(|it| (format!("eni-{name}-in-{it}"), it));
            let mut interfaces = Vec::new();
            for (own, subnet) in first.chain(others) {
                interfaces.push(model::Interface {
                    network: network.clone(),
                    wiring: Some(wiring(api, Some(subnet), "", &it.groups, true)?),
                    subnet: Some(subnet.clone()),
                    managed: true,
                    special: Some("vpc_endpoint".into()),
                    serves: Some(model::Service::Endpoint(id.clone())),
                    users: vec![ResourceId::new(&id)],
                    ..model::Interface::new(ResourceId::new(&own))
                });
            }
            let scope = &home(api, &network);
            let endpoints = vec![model::Endpoint {
                network,
                dead: it.dead,
                firewall: it.firewall,
                ..model::Endpoint::new(ResourceId::new(&id), it.service.clone())
            }];
            api.create(scope, Resources { endpoints, interfaces, ..Resources::default() });
        }
        for (name, Profile { zones }) in self.rp.clone() {
            let new = model::Profile { id: ResourceId::new(&format!("rp-{name}")), zones };
            api.create(scope, Resources { profiles: vec![new], ..Resources::default() });
        }
        for (name, prefixes) in self.pl.clone() {
            let prefix_lists =
                vec![model::PrefixList { id: ResourceId::new(&format!("pl-{name}")), prefixes }];
            api.create(scope, Resources { prefix_lists, ..Resources::default() });
        }
        self.acl.iter().try_for_each(|(name, it)| it.build(api, name))?;
        self.pcx.iter().try_for_each(|(name, vpcs)| peer(api, name, vpcs))?;
        self.tgw.iter().try_for_each(|(name, it)| it.build(api, name, (account, region)))?;
        self.lb.iter().try_for_each(|(name, it)| it.build(api, name))?;
        for (id, it) in &self.zone {
            let mut zone = model::Zone::new(ZoneId::new(id), it.name.clone());
            (zone.public, zone.linked_service) = (it.public, it.linked_service.clone());
            zone.tags = it.tags()?;
            let records =
                ["@ SOA", "@ NS"].into_iter().chain(it.records.iter().map(String::as_str));
            let names = it.vpc.as_deref().map_or(vec![None], |names| {
                names.split_whitespace().map(|name| Some(name.to_owned())).collect()
            });
            let links = names.iter().filter(|_| !it.public).map(|name| {
                let vpc = vpc(api, name)?;
                let region = home(api, &Some(vpc.clone())).region.as_deref().map(Into::into);
                Ok::<_, Mistake>(Link { region, ..Link::new(vpc) })
            });
            let contents = model::ZoneContents {
                id: zone.id.clone(),
                records: records.map(record).try_collect()?,
                links: links.try_collect()?,
            };
            let new = Resources {
                zones: vec![zone],
                zone_contents: vec![contents],
                ..Resources::default()
            };
            api.create(&Scope::route53(account), new);
        }
        Ok(())
    }
}
