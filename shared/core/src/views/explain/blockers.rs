//! What stops the deletion of a network, a subnet or a security group, in the order in which it must go.
//!
//! On AWS whatever has an interface goes before the groups that the interface has, a NAT gateway before
//! the internet gateway that maps its address, and a subnet before its ACL.

use itertools::Itertools;

use super::result::Blocking;
use super::search::Search;
use crate::facts::Located;
use crate::id::{NetworkId, Provider, ResourceId, Scope};
use crate::model::{
    Acl, AppGateway, Cluster, ControlPlane, Endpoint, Function, How, Interface, Kind, Listed,
    Machine, Nat, Network, Nic, ScalingGroup, SecurityGroup, Service, Subnet, Table, Task,
    VpcPeering,
};
use crate::report::evidence::{Caveat, Hindrance};

const ATTACHMENT: &str = "transit gateway attachment";

fn blocking(kind: Kind, id: &ResourceId, why: &Hindrance) -> Blocking {
    Blocking { resource: id.clone(), kind: kind.spec().noun, message: why.to_string() }
}

fn each<T: Listed>(all: &[&T], why: &Hindrance) -> Vec<Blocking> {
    all.iter().map(|it| blocking(T::KIND, it.id(), why)).collect()
}

impl<'a> Search<'_, 'a> {
    /// `None` for a kind about whose deletion netmend says nothing.
    pub(super) fn blockers(&mut self, place: &Located) -> Option<Vec<Blocking>> {
        let Located { scope, kind, resource: id } = place;
        let subnet = self.view.found_one::<Subnet>(scope, id);
        let network = subnet.map_or_else(|| NetworkId(id.clone()), |it| it.network.clone());
        let found = match (kind, scope.provider()) {
            (Kind::SecurityGroup, _) => self.of_group(scope, id),
            (Kind::Network | Kind::Subnet, Provider::Aws) => {
                let scope = &self.owners_scope(scope, &network);
                self.in_vpc(scope, &network, subnet)
            }
            (Kind::Network | Kind::Subnet, Provider::Azure) => {
                self.in_vnet(scope, &network, subnet)
            }
            _ => return None,
        };
        Some(found.into_iter().unique_by(|it| it.resource.clone()).collect())
    }

    fn owners_scope(&mut self, scope: &Scope, vpc: &NetworkId) -> Scope {
        let scope = self.read(self.view.lender_of(scope, vpc)).unwrap_or_else(|| scope.clone());
        if self.view.found_one::<Network>(&scope, vpc).is_some_and(|it| it.borrowed) {
            self.admit(Caveat::Shared);
        }
        scope
    }

    /// The resources of a kind in a VPC, or `only` in one subnet of it.
    fn within<T: Listed>(
        &mut self,
        scope: &Scope,
        vpc: &NetworkId,
        only: Option<&Subnet>,
    ) -> Vec<&'a T> {
        self.read(match only {
            Some(subnet) => self.view.in_subnet(scope, subnet),
            None => self.view.in_network(scope, vpc),
        })
    }

    /// Whatever of a kind is set up to run in some subnets.
    fn launchers<T: Listed>(&mut self, scope: &Scope, subnets: &[&Subnet]) -> Vec<Blocking> {
        self.read(self.view.list::<T>(scope));
        let users =
            subnets.iter().flat_map(|it| self.view.seen_users::<T>(scope, &it.id, How::RunsIn));
        each(&users.collect_vec(), &Hindrance::Launches)
    }

    fn in_vpc(
        &mut self,
        scope: &Scope,
        vpc: &NetworkId,
        only: Option<&'a Subnet>,
    ) -> Vec<Blocking> {
        let subnets = only.map_or_else(|| self.within(scope, vpc, None), |it| vec![it]);
        let machines = self.within::<Machine>(scope, vpc, only);
        let interfaces = self.within::<Interface>(scope, vpc, only);
        let mut found = [
            self.launchers::<ScalingGroup>(scope, &subnets),
            self.launchers::<Function>(scope, &subnets),
            self.launchers::<Task>(scope, &subnets),
            each(&machines, &Hindrance::Runs),
            self.launchers::<ControlPlane>(scope, &subnets),
        ]
        .concat();
        let others = interfaces.iter().filter(|it| !it.belongs_to(&machines));
        let (mut endpoints, others): (Vec<_>, Vec<_>) = (others.map(|it| user_of(scope, it)))
            .sorted_by_key(|it| it.kind != Kind::Balancer.spec().noun)
            .partition(|it| it.kind == Kind::Endpoint.spec().noun);
        found.extend(others);
        let nats = each(&self.within::<Nat>(scope, vpc, only), &Hindrance::Nat);
        if only.is_some() {
            return [found, endpoints, nats].concat();
        }

        for peering in self.read(self.view.list::<VpcPeering>(scope)) {
            let (own, other): (Vec<_>, Vec<_>) = peering.sides.iter().partition(|it| it.id == *vpc);
            if let ([_], [other]) = (&own[..], &other[..]) {
                let why = Hindrance::Peers { with: other.id.0.clone() };
                found.push(blocking(Kind::VpcPeering, &peering.id, &why));
            }
        }
        endpoints.extend(each(&self.within::<Endpoint>(scope, vpc, None), &Hindrance::Inside));
        let groups = self.groups_in(scope, vpc);
        let holds_a_group = |it: &&Interface| {
            let is_listed = |id: &ResourceId| groups.iter().any(|it| it.resource == *id);
            matches!(it.service(), Some(Service::Endpoint(_)))
                && it.wiring.as_ref().is_none_or(|it| it.groups.iter().any(is_listed))
        };
        let middle = if interfaces.iter().any(holds_a_group) {
            [endpoints, groups]
        } else {
            [groups, endpoints]
        };

        let mut tables = self.within::<Table>(scope, vpc, None);
        let gateways = gateways_of(&tables);
        tables.retain(|it| !it.main);
        let mut acls = self.within::<Acl>(scope, vpc, None);
        if acls.len() == 1 {
            acls.clear();
        }
        self.admit(Caveat::InternetGateways);
        let (tables, subnets) =
            (each(&tables, &Hindrance::Table), each(&subnets, &Hindrance::Inside));
        [found, middle.concat(), tables, nats, gateways, subnets, each(&acls, &Hindrance::Acl)]
            .concat()
    }

    fn groups_in(&mut self, scope: &Scope, vpc: &NetworkId) -> Vec<Blocking> {
        let groups = self.within::<SecurityGroup>(scope, vpc, None);
        let describe = |group: &&SecurityGroup| {
            let named_by = groups.iter().filter(|it| it.names(&group.id)).map(|it| it.id.clone());
            let why = Hindrance::Group { named_by: named_by.collect() };
            blocking(Kind::SecurityGroup, &group.id, &why)
        };
        groups.iter().filter(|it| !it.is_default()).map(describe).collect()
    }

    fn of_group(&mut self, scope: &Scope, id: &ResourceId) -> Vec<Blocking> {
        let (interfaces, groups) = self.users_of_group(scope, id);
        let describe = |it: &&Interface| {
            let Blocking { resource, kind, .. } = user_of(scope, it);
            let machine = it.users.iter().find(|it| it.key().starts_with("i-"));
            let user = (resource != it.id).then(|| format!("{kind} {resource}"));
            let user = user.or(machine.map(|it| format!("machine {it}")));
            blocking(Kind::Interface, &it.id, &Hindrance::HasGroup { user })
        };
        let default = self.view.found_one::<SecurityGroup>(scope, id).filter(|it| it.is_default());
        let vpc = default.and_then(|it| it.network.as_ref());
        self.admit(Caveat::GroupUsers);
        (interfaces.iter().map(describe))
            .chain(each(&groups, &Hindrance::NamesGroup))
            .chain(vpc.map(|it| blocking(Kind::Network, it, &Hindrance::HasAsDefault)))
            .collect()
    }

    /// A VNet's subnets, peerings and associations go with it.
    fn in_vnet(
        &mut self,
        scope: &Scope,
        vnet: &NetworkId,
        only: Option<&'a Subnet>,
    ) -> Vec<Blocking> {
        let subnets = only.map_or_else(|| self.within(scope, vnet, None), |it| vec![it]);
        let (mut found, mut last) = (self.launchers::<Cluster>(scope, &subnets), Vec::new());
        for subnet in subnets {
            let only = Some(subnet);
            let sets = each(&self.within::<Machine>(scope, vnet, only), &Hindrance::Launches);
            let gateways = self.within::<AppGateway>(scope, vnet, only);
            let mut nics = self.within::<Nic>(scope, vnet, only);
            let is_explained = !(gateways.is_empty() && nics.is_empty());
            // A scale set's NICs go with it.
            nics.retain(|nic| {
                sets.iter().all(|it| nic.id.top_level().as_ref() != Some(&it.resource))
            });
            found.extend(sets);
            found.extend(each(&gateways, &Hindrance::HasAddress { machine: None }));
            found.extend(nics.iter().map(|it| {
                blocking(Kind::Nic, &it.id, &Hindrance::HasAddress { machine: it.machine.clone() })
            }));
            match subnet.occupied {
                None => self.admit(Caveat::Older { what: "what is in each subnet" }),
                Some(true) if is_explained => self.admit(Caveat::Frontends),
                Some(true) => last.push(blocking(Kind::Subnet, &subnet.id, &Hindrance::Occupied)),
                Some(false) => {}
            }
            if !subnet.delegations.is_empty() {
                let why = Hindrance::Delegated { to: subnet.delegations.clone() };
                last.push(blocking(Kind::Subnet, &subnet.id, &why));
            }
        }
        [found, last].concat()
    }
}

/// What must be deleted for an interface to go: its service, or else itself.
fn user_of(scope: &Scope, interface: &Interface) -> Blocking {
    let itself = |why| blocking(Kind::Interface, &interface.id, &why);
    if let Some(arn) = interface.balancer(scope) {
        return blocking(Kind::Balancer, &arn, &Hindrance::Runs);
    }
    match (interface.service(), &interface.owner) {
        (Some(Service::Endpoint(id)), _) => {
            blocking(Kind::Endpoint, &ResourceId::new(id), &Hindrance::Runs)
        }
        (Some(Service::TransitAttachment(id)), _) => {
            let message = Hindrance::Attached.to_string();
            Blocking { resource: ResourceId::new(id), kind: ATTACHMENT, message }
        }
        (_, Some(account)) => itself(Hindrance::Borrowed { account: account.clone() }),
        (_, None) if interface.is_occupant() => itself(Hindrance::InUse),
        (_, None) => itself(Hindrance::Detached),
    }
}

/// The gateways of a VPC that netmend does not read, as far as working routes show them.
fn gateways_of(tables: &[&Table]) -> Vec<Blocking> {
    let routes = tables.iter().flat_map(|it| &it.routes).filter(|it| !it.blackhole);
    let each = routes.filter_map(|route| {
        let kind = match route.via.prefix()? {
            "igw" => "internet gateway",
            "eigw" => "egress-only internet gateway",
            "vgw" => "VPN gateway",
            _ => return None,
        };
        let resource = ResourceId::new(route.via.targets().next()?);
        Some(Blocking { resource, kind, message: Hindrance::Gateway.to_string() })
    });
    each.collect()
}
