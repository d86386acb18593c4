//! Building a sketch's estate on moto, through AWS's own calls.

use std::collections::BTreeMap;
use std::ops::Index;

use itertools::Itertools;
use netmend_core::id::{Provider, ResourceId};
use netmend_core::model::{Interface, RecordSet, Table, Tags, Zone};
use netmend_core::route::Hop;
use netmend_embedded::{Estate, Sketch, World};

use super::Place;
use super::setup::text;

/// moto's id for each id in a sketch, such as `subnet-app`.
#[derive(Default)]
pub struct Ids(BTreeMap<String, String>);

impl Ids {
    /// The text with moto's ids in place of the sketch's.
    pub fn rewrite(&self, text: &str) -> String {
        let words = text.chars().chunk_by(|c| c.is_alphanumeric() || "-_".contains(*c));
        let words = words.into_iter().map(|(_, word)| word.collect::<String>());
        words.map(|word| self.0.get(&word).cloned().unwrap_or(word)).collect()
    }

    /// A copy of one id.
    pub fn of(&self, name: &str) -> String {
        self[name].to_owned()
    }

    fn add(&mut self, name: impl ToString, id: String) {
        self.0.insert(name.to_string(), id);
    }
}

impl<T: ToString> Index<T> for Ids {
    type Output = str;

    fn index(&self, name: T) -> &str {
        let name = name.to_string();
        self.0.get(&name).unwrap_or_else(|| panic!("the sketch has no {name}"))
    }
}

/// What a sketch has and moto cannot be given.
pub type Unheld = &'static str;

impl Place {
    /// Builds the lines of a sketch's `[aws]` section in this account and region.
    pub fn sketch(&self, lines: &str) -> Ids {
        let Self { account, region, .. } = self;
        let sketch = format!("[aws]\naccount = '{account}'\nregion = '{region}'\n{lines}");
        self.load(&toml::from_str(&sketch).unwrap()).unwrap()
    }

    /// Builds the AWS half of the [completed](Sketch::completed) sketch, in its own account and regions.
    pub fn load(&self, sketch: &Sketch) -> Result<Ids, Unheld> {
        let estate = World::build(&sketch.completed()).unwrap().estate();
        check(&estate)?;
        let mut loader = Loader { near: self, estate: &estate, ids: Ids::default() };
        loader.networks();
        loader.occupants();
        on_aws(&estate.tables).for_each(|table| loader.routing(table));
        on_aws(&estate.zones).for_each(|zone| loader.zone(zone));
        loader.proof();
        loader.tags();
        Ok(loader.ids)
    }
}

fn on_aws<T>(all: &BTreeMap<ResourceId, T>) -> impl Iterator<Item = &T> {
    all.iter().filter(|(id, _)| id.provider() == Provider::Aws).map(|(_, it)| it)
}

fn check(estate: &Estate) -> Result<(), Unheld> {
    let refuse = |found: bool, what| if found { Err(what) } else { Ok(()) };
    for vpc in on_aws(&estate.networks) {
        let is_shared = vpc.borrowed || estate.shares.iter().any(|(id, _)| *id == vpc.id);
        refuse(is_shared, "a VPC that two accounts share")?;
        refuse(vpc.ranges.iter().any(|it| it.addr().is_ipv6()), "a chosen IPv6 range")?;
    }
    for route in on_aws(&estate.tables).flat_map(|table| &table.routes) {
        refuse(route.propagated, "a propagated route")?;
        refuse(route.to.prefix().is_none(), "a route to a prefix list")?;
        let is_gateway = matches!(route.via, Hop::Internet(_) | Hop::Endpoint(_) | Hop::Other(_));
        let is_known = GATEWAYS.iter().any(|it| route.via.to_string().starts_with(it.0));
        refuse(is_gateway && !is_known, "a route to that kind of target")?;
    }
    for it in estate.interfaces.values().filter(|it| !is_an_endpoints(estate, it)) {
        refuse(it.managed || it.special.is_some() || it.serves.is_some(), "a service's interface")?;
        refuse(
            !it.available && !is_an_instances(estate, it),
            "an interface that is in use by no instance",
        )?;
    }
    for nat in on_aws(&estate.nats) {
        refuse(nat.table.is_some() || !nat.users.is_empty(), "a regional or proxy NAT gateway")?;
    }
    let mut users = on_aws(&estate.addresses).flat_map(|address| &address.users);
    refuse(users.any(|it| !estate.nats.contains_key(it)), "a service's address")?;
    refuse(on_aws(&estate.zones).any(|it| it.linked_service.is_some()), "a service's zone")
}

/// Whether the interface is the one that an instance is launched with.
fn is_an_instances(estate: &Estate, interface: &Interface) -> bool {
    let instance = ResourceId::new(&interface.id.as_str().replacen("eni", "i", 1));
    estate.machines.contains_key(&instance) && interface.users == [instance]
}

fn is_an_endpoints(estate: &Estate, interface: &Interface) -> bool {
    interface.users.iter().any(|user| estate.endpoints.contains_key(user))
}

/// The gateways that a sketch names only in its routes: each id's prefix, and the parameter that
/// takes such an id.
const GATEWAYS: [(&str, &str); 3] =
    [("igw-", "GatewayId"), ("eigw-", "EgressOnlyInternetGatewayId"), ("tgw-", "TransitGatewayId")];

struct Loader<'a> {
    near: &'a Place,
    estate: &'a Estate,
    ids: Ids,
}

impl Loader<'_> {
    /// Where a resource is. A zone has no region.
    fn at(&self, id: &ResourceId) -> Place {
        let (scope, _) = self.estate.home(id).unwrap();
        self.near.at(&scope.account.id, scope.region.as_deref().unwrap_or(&self.near.region))
    }

    fn networks(&mut self) {
        for vpc in on_aws(&self.estate.networks) {
            let place = self.at(&vpc.id);
            let id = place.vpc(&vpc.ranges[0].to_string(), &[]);
            for range in &vpc.ranges[1..] {
                let params = [("VpcId", &*id), ("CidrBlock", &range.to_string())];
                place.ec2("AssociateVpcCidrBlock", &params);
            }
            let of_vpc = [("Filter.1.Name", "vpc-id"), ("Filter.1.Value.1", &id)];
            let main = &place.ec2("DescribeRouteTables", &of_vpc)["routeTableSet"][0];
            for table in self.estate.tables.values() {
                match (table.network.as_ref() == Some(&vpc.id), table.main) {
                    (true, true) => self.ids.add(&table.id, text(&main["routeTableId"])),
                    (true, false) => self.ids.add(&table.id, place.table(&id, &[])),
                    (false, _) => {}
                }
            }
            for subnet in self.estate.subnets_of(&vpc.id) {
                let (range, zone) = (subnet.ranges[0].to_string(), subnet.zone.chars().last());
                self.ids.add(&subnet.id, place.subnet(&id, &range, zone.unwrap(), &[]));
            }
            self.ids.add(&vpc.id, id);
        }
    }

    fn occupants(&mut self) {
        let estate = self.estate;
        for address in on_aws(&estate.addresses) {
            self.ids.add(&address.id, self.at(&address.id).address(&[]));
        }
        for nat in on_aws(&estate.nats) {
            let egress = match &nat.addresses[..] {
                [] => ("ConnectivityType", "private"),
                [address, ..] => ("AllocationId", &self.ids[address]),
            };
            let params = [("SubnetId", &self.ids[nat.subnet.as_ref().unwrap()]), egress];
            let made = self.at(&nat.id).ec2("CreateNatGateway", &params);
            self.ids.add(&nat.id, text(&made["natGateway"]["natGatewayId"]));
        }
        for it in estate.interfaces.values().filter(|it| !is_an_endpoints(estate, it)) {
            let (place, subnet) = (self.at(&it.id), &self.ids[it.subnet.as_ref().unwrap()]);
            let made = if is_an_instances(estate, it) {
                let instance = place.launch(subnet);
                self.ids.add(&it.users[0], text(&instance["instanceId"]));
                if estate.machines[&it.users[0]].stopped {
                    place.ec2("StopInstances", &[("InstanceId.1", &self.ids[&it.users[0]])]);
                }
                text(&instance["networkInterfaceSet"][0]["networkInterfaceId"])
            } else {
                place.interface(subnet, &[])
            };
            self.ids.add(&it.id, made);
        }
        for it in estate.security_groups.values() {
            let vpc = &self.ids[it.network.as_ref().unwrap()];
            self.ids.add(&it.id, self.at(&it.id).security_group(vpc, &it.name, &[]));
        }
        for it in estate.scaling_groups.values() {
            let subnets = it.subnets.iter().map(|subnet| &self.ids[subnet]).join(",");
            let place = self.at(&it.id);
            let arn = place.scaling_group(it.id.as_str(), &subnets, &pairs(&it.tags));
            self.ids.add(&it.id, arn);
        }
    }

    fn routing(&mut self, table: &Table) {
        let (place, id) = (self.at(&table.id), self.ids.of(table.id.as_str()));
        for route in &table.routes {
            let targets = match &route.via {
                Hop::Local => continue,
                Hop::Nat(nat) => vec![("NatGatewayId", nat.to_string())],
                // EC2 is given one of the two and shows both. moto shows only what it is given.
                Hop::Instance { id, interface } => {
                    let both = [("InstanceId", id), ("NetworkInterfaceId", interface)];
                    both.into_iter().filter_map(|(key, id)| Some((key, id.clone()?))).collect()
                }
                via => vec![(self.gateway(table, &via.to_string()), via.to_string())],
            };
            let targets = targets.iter().map(|(key, name)| (*key, &self.ids[name])).collect_vec();
            place.route_to(&id, &route.to.to_string(), &targets);
        }
        for association in &table.associations {
            let with = association.with.as_str();
            let is_subnet = self.estate.subnets.contains_key(&association.with);
            let key = if is_subnet { "SubnetId" } else { self.gateway(table, with) };
            let params = [("RouteTableId", &*id), (key, &self.ids[with])];
            let made = text(&place.ec2("AssociateRouteTable", &params)["associationId"]);
            self.ids.add(association.id.as_ref().unwrap(), made);
        }
    }

    /// Makes a gateway when it is first named, and returns the parameter that takes its id.
    fn gateway(&mut self, table: &Table, name: &str) -> &'static str {
        let (prefix, parameter) = GATEWAYS.into_iter().find(|it| name.starts_with(it.0)).unwrap();
        if !self.ids.0.contains_key(name) {
            let (place, vpc) = (self.at(&table.id), &self.ids[table.network.as_ref().unwrap()]);
            let id = match prefix {
                "igw-" => place.internet_gateway(vpc),
                "eigw-" => {
                    let made = place.ec2("CreateEgressOnlyInternetGateway", &[("VpcId", vpc)]);
                    text(&made["egressOnlyInternetGateway"]["egressOnlyInternetGatewayId"])
                }
                _ => {
                    let made = place.ec2("CreateTransitGateway", &[]);
                    text(&made["transitGateway"]["transitGatewayId"])
                }
            };
            self.ids.add(name, id);
        }
        parameter
    }

    fn zone(&mut self, zone: &Zone) {
        let (place, contents) = (self.at(&zone.id), &self.estate.zone_contents[&zone.id.0]);
        let vpcs = (contents.links.iter())
            .map(|link| (link.region.as_deref().unwrap(), &self.ids[&link.network]))
            .collect_vec();
        let id = place.zone_of(&zone.name, &vpcs, &pairs(&zone.tags));
        let records = contents.records.iter().filter(|record| !record.is_default());
        place.add_records(&id, records.map(|record| record_set(record, &zone.name)));
        self.ids.add(&zone.id, id);
    }

    fn proof(&mut self) {
        let estate = self.estate;
        for it in estate.control_planes.values() {
            let subnets = it.subnets.iter().map(|subnet| &self.ids[subnet]).collect_vec();
            self.ids.add(&it.id, self.at(&it.id).eks(&it.name, &subnets));
        }
        for it in estate.functions.values() {
            let subnets = it.subnets.iter().map(|subnet| &self.ids[subnet]).collect_vec();
            self.ids.add(&it.id, self.at(&it.id).function(&it.name, &subnets, &[]));
        }
        for it in estate.tasks.values() {
            let subnets = it.subnets.iter().map(|subnet| &self.ids[subnet]).collect_vec();
            let name = it.name.trim_start_matches("service ");
            self.ids.add(&it.id, self.at(&it.id).ecs_service(name, &subnets));
        }
        for it in estate.profiles.values() {
            let zones = it.zones.iter().map(|zone| &self.ids[zone]).collect_vec();
            self.ids.add(&it.id, self.at(&it.id).profile(&zones));
        }
        for interface in estate.interfaces.values().filter(|it| is_an_endpoints(estate, it)) {
            let it = &estate.endpoints[&interface.users[0]];
            let vpc = &self.ids[it.network.as_ref().unwrap()];
            let subnet = &self.ids[interface.subnet.as_ref().unwrap()];
            let [id, made] = self.at(&it.id).endpoint(vpc, subnet, &it.service, it.dead);
            self.ids.add(&it.id, id);
            self.ids.add(&interface.id, made);
        }
    }

    /// Tags come last, because a tag's value may be another resource's id.
    fn tags(&self) {
        let Estate { zones, scaling_groups, .. } = self.estate;
        for (id, ..) in self.estate.all().filter(|(id, ..)| id.provider() == Provider::Aws) {
            if !zones.contains_key(id) && !scaling_groups.contains_key(id) {
                let tags = self.estate.tags(id).unwrap().iter();
                let tags = tags.map(|(key, value)| (key.clone(), self.ids.rewrite(value)));
                self.at(id).tag(&self.ids[id], &pairs(&tags.collect()));
            }
        }
    }
}

fn pairs(tags: &Tags) -> Vec<(&str, &str)> {
    tags.iter().map(|(key, value)| (&**key, &**value)).collect()
}

/// A sketch gives no record a value but external-dns's marker, so the others are made up here.
fn record_set(record: &RecordSet, zone: &str) -> String {
    let name = if record.name == "@" { zone.into() } else { format!("{}.{zone}", record.name) };
    let policy = "<SetIdentifier>one</SetIdentifier><Weight>1</Weight>";
    let alias = "<AliasTarget><HostedZoneId>Z1CMS0P5QUZ6D5</HostedZoneId>\
                 <DNSName>lb.elb.example.com</DNSName>\
                 <EvaluateTargetHealth>false</EvaluateTargetHealth></AliasTarget>";
    let value = match (&record.texts[..], &*record.kind) {
        ([marker, ..], _) => marker.as_str(),
        ([], "A") => "10.0.1.9",
        ([], "TXT") => "\"text\"",
        ([], _) => "host.example.com",
    };
    let content = if record.is_alias { alias.into() } else { super::setup::plain_value(value) };
    let policy = if record.has_policy { policy } else { "" };
    format!("<Name>{name}</Name><Type>{}</Type>{policy}{content}", record.kind)
}
