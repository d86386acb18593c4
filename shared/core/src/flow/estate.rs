//! An estate as flows see it: every scope's routes, and who has which address.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::net::IpAddr;
use std::rc::Rc;

use ipnet::IpNet;
use itertools::Itertools;
use prefix_trie::joint::{JointPrefixMap, JointPrefixSet};

use super::host::{Device, Host, SOME_PUBLIC_ADDRESS};
use super::occupants::Occupants;
use crate::facts::{Changes, Facts, Known, WhatIf, home};
use crate::id::{NetworkId, Provider, ResourceId, Scope, SubnetId};
use crate::model::{
    Address, Assigned, Interface, Kind, Listed, Machine, Nat, Network, Nic, Subnet, Wiring,
};
use crate::path::{Paths, is_private};
use crate::report::evidence::{Blindness, Unknown, Unseen};

pub struct Flows<'f, 'a> {
    pub facts: &'f Facts<'a>,
    pub estate: WhatIf<'f, 'a>,
    pub changes: &'f Changes,
    paths: RefCell<HashMap<&'f Scope, Rc<Paths<'f, 'a>>>>,
    occupants: RefCell<HashMap<&'f SubnetId, Rc<Occupants<'f>>>>,
    pub(super) lookups: Rc<Lookups<'a>>,
}

/// What takes a pass over the whole estate, and is the same after any change that would mend a flow.
#[derive(Default)]
pub(super) struct Lookups<'a> {
    pub prefixes: OnceCell<JointPrefixSet<IpNet>>,
    members: OnceCell<HashMap<&'a ResourceId, Members<'a>>>,
    public: OnceCell<HashMap<IpAddr, (&'a Scope, &'a SubnetId)>>,
}

/// The interface that has each address of a group. Two networks may have one address.
pub type Members<'f> = JointPrefixMap<IpNet, Vec<&'f ResourceId>>;

pub(super) fn older(id: &ResourceId) -> Unseen {
    Blindness::Older { id: id.clone() }.into()
}

impl<'f, 'a> Flows<'f, 'a> {
    pub fn new(facts: &'f Facts<'a>, changes: &'f Changes) -> Self {
        let (paths, occupants, lookups) = Default::default();
        let estate = WhatIf { view: &facts.view, changes: Some(changes) };
        Self { facts, estate, changes, paths, occupants, lookups }
    }

    /// The same estate with other changes.
    pub fn after<'g>(&self, changes: &'g Changes) -> Flows<'g, 'a>
    where
        'f: 'g,
    {
        Flows { lookups: self.lookups.clone(), ..Flows::new(self.facts, changes) }
    }

    pub fn paths(&self, scope: &'f Scope) -> Rc<Paths<'f, 'a>> {
        let new = || Paths::after(self.facts, scope, self.changes).for_flows().into();
        self.paths.borrow_mut().entry(scope).or_insert_with(new).clone()
    }

    /// A resource that another one names, and that therefore should exist.
    pub(super) fn named<T: Listed>(&self, scope: &Scope, id: &ResourceId) -> Known<&'f T> {
        self.estate
            .get(scope, id)?
            .ok_or_else(|| Unknown::Missing { kind: T::KIND, id: id.clone() })
    }

    /// Every resource of a kind that has been read, in any scope.
    pub fn everywhere<T: Listed>(
        &self,
    ) -> impl Iterator<Item = (&'a Scope, &'a T)> + use<'f, 'a, T> {
        let view = &self.facts.view;
        view.scopes().flat_map(move |scope| view.found(scope).iter().map(move |it| (scope, it)))
    }

    /// A network, and the scope that sees most of it.
    pub(super) fn network(&self, scope: &Scope, id: &NetworkId) -> Known<(&'f Scope, &'f Network)> {
        let view = &self.facts.view;
        let scope = view.lender_of(scope, id)?.unwrap_or_else(|| home(scope, id));
        let network = self.named(&scope, id)?;
        let missing = || Unknown::Missing { kind: Kind::Network, id: id.0.clone() };
        Ok((view.scopes().find(|it| **it == scope).ok_or_else(missing)?, network))
    }

    /// The same for a subnet.
    pub fn subnet(&self, scope: &Scope, id: &SubnetId) -> Known<(&'f Scope, &'f Subnet)> {
        let (scope, _) = self.network(scope, &self.named::<Subnet>(scope, id)?.network)?;
        Ok((scope, self.named(scope, id)?))
    }

    /// The subnet of a network that has these addresses.
    pub(super) fn subnet_with(
        &self,
        scope: &Scope,
        network: &NetworkId,
        to: IpNet,
    ) -> Known<Option<(&'f Scope, &'f Subnet)>> {
        let (scope, _) = self.network(scope, network)?;
        let subnets = self.estate.in_network::<Subnet>(scope, network)?.into_iter();
        Ok(subnets.map(|it| (scope, it)).find(|(_, it)| it.contains(to)))
    }

    /// One for each address in a subnet. What could not be read stands for the whole subnet.
    pub fn hosts_in(&self, scope: &'f Scope, subnet: &'f Subnet) -> Rc<Occupants<'f>> {
        let read = || {
            let unread = |why: Unseen| {
                subnet
                    .ranges
                    .iter()
                    .map(|it| Host::unread(scope, subnet, *it, why.clone()))
                    .collect()
            };
            Occupants::new(self.read_hosts(scope, subnet).unwrap_or_else(unread)).into()
        };
        self.occupants.borrow_mut().entry(&subnet.id).or_insert_with(read).clone()
    }

    fn read_hosts(&self, scope: &'f Scope, subnet: &'f Subnet) -> Result<Vec<Host<'f>>, Unseen> {
        let view = &self.facts.view;
        if subnet.is_from_before_flows() {
            return Err(older(&subnet.id));
        }
        let mut hosts = Vec::new();
        let mut add = |assigned: &[Assigned], device: Device<'f>| {
            let host =
                |address, public| Host { scope, subnet, address, public, device: device.clone() };
            hosts.extend(assigned.iter().map(|it| host(it.private, self.public_of(scope, it))));
            let ranges = subnet.ranges.iter().filter(|_| assigned.is_empty());
            hosts.extend(ranges.map(|range| host(*range, None)));
        };
        if scope.provider() == Provider::Azure {
            for nic in view.in_subnet::<Nic>(scope, subnet)? {
                let nic = self.named::<Nic>(scope, &nic.id)?;
                add(&nic.wiring.addresses, Device::Nic(nic));
            }
            return Ok(hosts);
        }
        let nats = view.in_subnet::<Nat>(scope, subnet);
        for seen in view.in_subnet::<Interface>(scope, subnet)? {
            let account = scope.of_owner(seen.owner.as_deref());
            // Only the account that owns an interface sees its instance.
            let is_reached = account == *scope
                || self.facts.policy.aws_accounts().any(|it| it == account.account);
            let own =
                is_reached.then(|| self.estate.get::<Interface>(&account, &seen.id).ok().flatten());
            let own = own.flatten().unwrap_or(seen);
            let wiring = own.wiring.as_ref().ok_or_else(|| older(&own.id))?;
            add(&wiring.addresses, Device::Interface(own, account));
        }
        for nat in nats?.into_iter().filter(|it| !it.assigned.is_empty()) {
            add(&nat.assigned, Device::Nat(nat));
        }
        Ok(hosts)
    }

    fn public_of(&self, scope: &Scope, assigned: &Assigned) -> Option<IpNet> {
        let is_global = assigned.private.addr().is_ipv6() && !is_private(assigned.private);
        let own = (is_global && scope.provider() == Provider::Aws).then_some(assigned.private);
        let by_id = assigned.public_id.as_ref().map(|id| self.address(scope, id));
        assigned.public.map(IpNet::from).or(by_id).or(own)
    }

    /// A public address by its resource's id.
    pub(super) fn address(&self, scope: &Scope, id: &ResourceId) -> IpNet {
        let found = self.estate.get::<Address>(scope, id).ok().flatten();
        let ip = found.and_then(|it| it.ip.as_ref()?.parse::<IpAddr>().ok());
        ip.map_or(SOME_PUBLIC_ADDRESS, IpNet::from)
    }

    /// Every address of an interface, or of all a machine's or a scale set's interfaces.
    pub fn hosts_of(&self, id: &ResourceId) -> Known<Vec<Host<'f>>> {
        let is_meant = |own: &ResourceId, machine: Option<&ResourceId>| {
            own == id || machine.is_some_and(|it| it == id || it.top_level().as_ref() == Some(id))
        };
        let view = &self.facts.view;
        let mut subnets = Vec::new();
        for scope in view.scopes().filter(|it| it.provider() == id.provider()) {
            let users = view.edges(scope, id).into_iter().filter(|it| it.user == *id);
            let ids = users.map(|it| &it.used).chain([id]).collect_vec();
            let interfaces = ids.iter().filter_map(|id| view.found_one::<Interface>(scope, id));
            subnets.extend(interfaces.filter_map(|it| Some((scope, it.subnet.as_ref()?))));
            let machine = view.found_one::<Machine>(scope, id);
            subnets.extend(machine.and_then(|it| Some((scope, it.subnet.as_ref()?))));
            let nics =
                view.found::<Nic>(scope).iter().filter(|it| is_meant(&it.id, it.machine.as_ref()));
            subnets.extend(nics.filter_map(|it| Some((scope, it.subnet.as_ref()?))));
        }
        let mut hosts = Vec::new();
        for (scope, subnet) in subnets.into_iter().unique_by(|(_, id)| *id) {
            let (scope, subnet) = self.subnet(scope, subnet)?;
            hosts.extend(self.hosts_in(scope, subnet).of(id).cloned());
        }
        Ok(hosts)
    }

    /// Those of a security group or an application security group, if it has any.
    pub fn members(&self, group: &ResourceId) -> Option<&Members<'a>> {
        let all = self.lookups.members.get_or_init(|| {
            let mut all = HashMap::<_, Members<'a>>::new();
            for (_, id, _, wiring) in self.wirings() {
                for (group, it) in wiring.groups.iter().cartesian_product(&wiring.addresses) {
                    all.entry(group).or_default().entry(it.private.trunc()).or_default().push(id);
                }
            }
            all
        });
        all.get(group)
    }

    fn wirings(
        &self,
    ) -> impl Iterator<Item = (&'a Scope, &'a ResourceId, Option<&'a SubnetId>, &'a Wiring)> {
        let aws = self.everywhere::<Interface>();
        let aws = aws.filter_map(|(scope, it)| {
            Some((scope, &it.id, it.subnet.as_ref(), it.wiring.as_ref()?))
        });
        aws.chain(
            self.everywhere::<Nic>()
                .map(|(scope, it)| (scope, &it.id, it.subnet.as_ref(), &it.wiring)),
        )
    }

    /// Whoever has been seen to have a public address.
    pub(super) fn host_with_public(&self, to: IpNet) -> Known<Option<Host<'f>>> {
        let all = self.lookups.public.get_or_init(|| {
            let nats = self
                .everywhere::<Nat>()
                .map(|(scope, it)| (scope, it.subnet.as_ref(), &it.assigned));
            let each = self.wirings().map(|(scope, _, subnet, it)| (scope, subnet, &it.addresses));
            let each = each.chain(nats).flat_map(|(scope, subnet, assigned)| {
                let public = assigned.iter().filter_map(move |it| self.public_of(scope, it));
                public.filter_map(move |it| Some((it.addr(), (scope, subnet?))))
            });
            each.collect()
        });
        let Some((scope, subnet)) = all.get(&to.addr()) else { return Ok(None) };
        let (scope, subnet) = self.subnet(scope, subnet)?;
        let hosts = self.hosts_in(scope, subnet);
        Ok(hosts.all.iter().find(|it| it.public == Some(to) || it.id().is_none()).cloned())
    }

    /// Succeeds if every interface, NAT gateway and public address of the policy's places has been listed.
    pub(super) fn sees_every_host(&self) -> Known<()> {
        let view = &self.facts.view;
        view.scopes().filter(|it| !it.is_route53()).try_for_each(|scope| {
            let read = match scope.provider() {
                Provider::Aws => view
                    .list::<Interface>(scope)
                    .and(view.list::<Nat>(scope))
                    .and(view.list::<Address>(scope))
                    .map(drop),
                Provider::Azure => view.list::<Address>(scope).map(drop),
            };
            read.or_else(|why| if why.is_beyond_policy() { Ok(()) } else { Err(why) })
        })
    }
}
