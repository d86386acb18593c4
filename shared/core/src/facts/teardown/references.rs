//! What refers to a resource, and whether all of that is its cluster's own.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::records::strangers;
use super::{Clearance, Leftover, Names};
use crate::facts::{Facts, Known};
use crate::guard::Guard;
use crate::id::{NatId, NetworkId, Provider, ResourceId, Scope, SubnetId, TableId, ZoneId};
use crate::model::{Cluster, Kind, Modelled, Nat, Network, Resource, Subnet, Table, Zone};
use crate::owner;
use crate::report::Command;
use crate::report::evidence::{Blocker, Use};
use crate::route::{Route, RouteChange};
use crate::step::Step;

/// Route 53 takes a thousand values in one change, and a record set can have several.
const RECORDS_AT_A_TIME: usize = 50;

impl<'a> Facts<'a> {
    /// A step for each call that must remove a reference before the resource can go, whoever's the
    /// reference is. Azure deletes a zone's records with the zone, and Route 53 its links.
    pub fn references(
        &self,
        scope: &Scope,
        kind: Kind,
        resource: Resource<'_>,
    ) -> Known<Vec<Step>> {
        let id = resource.id;
        let subnets = || Ok(self.subnets_using(scope, kind, id)?.into_iter().map(SubnetId));
        Ok(match (kind, resource.network) {
            (Kind::Nat, Some(vpc)) => {
                let unroute = |(table, route): (&Table, &Route)| Step::SetRoutes {
                    table: (&table.id).into(),
                    changes: vec![RouteChange { before: Some(route.clone()), after: None }],
                };
                self.routes_to(scope, vpc, id)?.into_iter().map(unroute).collect()
            }
            (Kind::Nat, None) => {
                let before = || Some(NatId(id.clone()));
                subnets()?
                    .map(|subnet| Step::SetNat { subnet, before: before(), after: None })
                    .collect()
            }
            (Kind::Table, _) => {
                let table = self.view.get::<Table>(scope, id)?;
                let detach = |subnet: SubnetId| Step::SetTable {
                    association: table.and_then(|it| it.association_with(&subnet)?.id.clone()),
                    subnet,
                    before: Some(TableId(id.clone())),
                    after: None,
                };
                subnets()?.map(detach).collect()
            }
            (Kind::Zone, _) if scope.is_route53() => {
                let records = self.view.zone_contents(scope, id)?.records.iter();
                let mut records = records.filter(|it| !it.is_default()).cloned().collect_vec();
                // external-dns's markers go last, since they show whose the other records are.
                records.sort_by_key(|it| !it.texts.is_empty());
                let remove = |some: &[_]| Step::SetRecords {
                    zone: ZoneId(id.clone()),
                    before: some.to_vec(),
                    after: Vec::new(),
                };
                records.chunks(RECORDS_AT_A_TIME).map(remove).collect()
            }
            (Kind::Zone, _) => {
                self.view.zone_contents(scope, id)?.links.iter().filter_map(Step::unlink).collect()
            }
            _ => Vec::new(),
        })
    }

    fn routes_to(
        &self,
        scope: &Scope,
        vpc: &NetworkId,
        nat: &ResourceId,
    ) -> Known<Vec<(&'a Table, &'a Route)>> {
        let tables = self.view.in_network::<Table>(scope, vpc)?.into_iter();
        let routes = tables.flat_map(|table| table.routes.iter().map(move |route| (table, route)));
        Ok(routes.filter(|(_, route)| route.via.is(nat)).collect())
    }

    /// The subnets that are on a table, or on Azure behind a NAT gateway.
    pub(super) fn subnets_using(
        &self,
        scope: &Scope,
        kind: Kind,
        id: &ResourceId,
    ) -> Known<BTreeSet<ResourceId>> {
        Ok(match (scope.provider(), kind) {
            (Provider::Aws, Kind::Table) => {
                let users =
                    self.view.get::<Table>(scope, id)?.into_iter().flat_map(Table::associated);
                users.filter(|id| Kind::of(id) == Some(Kind::Subnet)).cloned().collect()
            }
            (Provider::Azure, Kind::Table | Kind::Nat) => {
                let subnets = self.view.referring_to::<Subnet>(scope, id)?;
                subnets.into_iter().map(|subnet| subnet.id.0.clone()).collect()
            }
            _ => BTreeSet::new(),
        })
    }

    /// Adds a blocker for each use that is not the cluster's own.
    pub(super) fn strangers_among_references(
        &self,
        leftover: &Leftover<'_>,
        names: &Names<'_>,
        found: &mut Clearance,
    ) -> Known<()> {
        let &Leftover { scope, kind, resource, .. } = leftover;
        if Kind::Cluster.occurs_in(scope) {
            let clusters = self.view.referring_to::<Cluster>(scope, resource.id)?;
            found.used(clusters.iter().map(|it| &it.id.0), |clusters| Use::NamedBy { clusters });
        }
        let subnets = self.subnets_using(scope, kind, resource.id)?;
        // Its own list can lag behind netmend's removal. ARM refuses the deletion if the list is right.
        let lags =
            |user: &ResourceId| user.top_level().is_some() && leftover.earlier.contains(user);
        let is_unlisted = |user: &&ResourceId| !subnets.contains(user) && !lags(user);
        if let Some(nat) = self.view.seen(scope).get::<Nat>(resource.id) {
            found.used(nat.users.iter().filter(is_unlisted), |users| Use::AttachedTo { users });
            nat.network
                .iter()
                .try_for_each(|vpc| self.foreign_routes(leftover, vpc, names, found))?;
        } else if let Some(table) = self.view.seen(scope).get::<Table>(resource.id) {
            found.used(table.associated().filter(is_unlisted), |users| Use::AssociatedWith {
                users,
            });
            self.other_uses_of_table(scope, table, found)?;
        } else if let Some(zone) = self.view.seen(scope).get::<Zone>(resource.id) {
            self.foreign_contents(scope, zone, names, found)?;
        }
        for id in subnets {
            self.foreign_subnet(leftover, &id, names, found)?;
            found.around.insert(id);
        }
        Ok(())
    }

    fn foreign_routes(
        &self,
        &Leftover { scope, resource, .. }: &Leftover<'_>,
        vpc: &NetworkId,
        names: &Names<'_>,
        found: &mut Clearance,
    ) -> Known<()> {
        let network = self.view.get::<Network>(scope, vpc)?;
        for (table, route) in self.routes_to(scope, vpc, resource.id)? {
            // No tool tags the main table, which comes with the VPC.
            let is_bare_main = table.main && owner::owner_tags(&table.tags).next().is_none();
            let owned =
                network.filter(|_| is_bare_main).map_or(table.resource(), Network::resource);
            let is_adopted = self.adopter(scope, Kind::Table, table.resource()).is_some()
                && self.heir(scope, table.resource())?.is_ok_and(|heir| names.has(heir));
            if !is_adopted && !self.is_owned(scope, owned, names)? {
                let (scope, table, route) = (scope.clone(), table.id.clone(), route.clone());
                let remove = Command::DeleteRoute { scope, table: table.clone(), route };
                found.blockers.push(Blocker::ForeignRoute {
                    table,
                    nat: resource.id.clone(),
                    remove,
                });
            }
            found.around.insert(table.id.0.clone());
        }
        Ok(())
    }

    fn other_uses_of_table(
        &self,
        scope: &Scope,
        table: &Table,
        found: &mut Clearance,
    ) -> Known<()> {
        found.blockers.extend(table.main.then_some(Blocker::Used { by: Use::MainTable }));
        let wanted = self.wanted.get(&table.id).cloned();
        found.blockers.extend(wanted.map(|user| Blocker::Used { by: Use::WantedBy { user } }));
        if let Some(vpc) = &table.network {
            let mut nats = self.view.in_network::<Nat>(scope, vpc)?;
            nats.retain(|nat| nat.table.as_ref() == Some(&table.id));
            found.used(nats.iter().map(|nat| &nat.id.0), |gateways| Use::RegionalNat { gateways });
        }
        Ok(())
    }

    /// Azure subnets take no tags, so there the VNet speaks for them.
    fn foreign_subnet(
        &self,
        &Leftover { scope, kind, resource, .. }: &Leftover<'_>,
        subnet: &ResourceId,
        names: &Names<'_>,
        found: &mut Clearance,
    ) -> Known<()> {
        let tagged = match subnet.top_level() {
            Some(vnet) => self.view.resource(scope, Kind::Network, &vnet)?,
            None => self.view.resource(scope, Kind::Subnet, subnet)?,
        };
        // An adopted table is in a VPC with one cluster, whose subnets Terraform made and owns.
        let is_adopted = self.adopter(scope, kind, resource).is_some();
        if !tagged.map_or(Ok(false), |it| Ok(is_adopted || self.is_owned(scope, it, names)?))? {
            let table = self.view.seen(scope).get::<Table>(resource.id);
            let association = table.and_then(|it| it.association_with(subnet)?.id.clone());
            let (scope, subnet) = (scope.clone(), subnet.clone());
            let remove = Command::Detach { scope, kind, subnet: subnet.clone(), association };
            found.blockers.push(Blocker::ForeignSubnet { subnet, remove });
        } else if let Some(tagged) = tagged.filter(|_| kind == Kind::Table) {
            // netmend would give the subnet its table back while it was taking it away.
            let asks = self.settings(scope, tagged.id, tagged.tags);
            if !asks.associate.is_empty() || asks.route_table.is_some() {
                found.blockers.push(Blocker::Requested { on: tagged.id.clone() });
            }
        }
        Ok(())
    }

    fn foreign_contents(
        &self,
        scope: &Scope,
        zone: &Zone,
        names: &Names<'_>,
        found: &mut Clearance,
    ) -> Known<()> {
        let service = zone.linked_service.clone().map(|service| Use::ManagedBy { service });
        let uses = zone.public.then_some(Use::PublicZone).into_iter().chain(service);
        found.blockers.extend(uses.map(|by| Blocker::Used { by }));

        let contents = self.view.zone_contents(scope, &zone.id)?;
        found.records = contents.records.len();
        let records = strangers(zone, &contents.records, names);
        found.blockers.extend(
            records
                .filter(|_| Guard::OwnRecords.is_on())
                .map(|it| Blocker::record(scope, zone, it)),
        );
        let mut unknown = Vec::new();
        for link in &contents.links {
            let home = self.scope_of_link(scope, link)?;
            let network = self.view.get_surely::<Network>(&home, &link.network)?;
            let is_own =
                network.map_or(Ok(true), |it| self.is_owned(&home, it.resource(), names))?;
            let is_anothers = owner::owner_tags(&link.tags).any(|tag| !names.has(tag.cluster));
            let remove = Command::Unlink {
                scope: scope.clone(),
                zone: zone.id.clone(),
                link: Box::new(link.clone()),
            };
            if !is_own || is_anothers {
                found.blockers.push(Blocker::ForeignLink { network: link.network.clone(), remove });
            } else if network.is_none() && scope.is_route53() && self.policy.leaves_members_out() {
                found.blockers.push(Blocker::MayBeExcluded { network: link.network.clone() });
            } else if network.is_none() && scope.is_route53() {
                unknown.push(Blocker::UnknownLink { network: link.network.clone(), remove });
            }
            found.around.insert(link.network.0.clone());
        }
        // Route 53 does not say whose a VPC is. Nor does it let a zone's last VPC be unlinked, so one
        // VPC that cannot be found has to pass for deleted.
        found.blockers.extend(unknown.into_iter().filter(|_| contents.links.len() > 1));
        Ok(())
    }
}

impl Clearance {
    fn used<'u>(
        &mut self,
        users: impl Iterator<Item = &'u ResourceId>,
        how: impl FnOnce(Vec<ResourceId>) -> Use,
    ) {
        let users = users.cloned().collect_vec();
        self.blockers.extend((!users.is_empty()).then(|| Blocker::Used { by: how(users) }));
    }
}
