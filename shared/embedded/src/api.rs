//! The calls that change the estate, each with the checks that the real cloud makes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;
use netmend_core::id::{AssociationId, NatId, Provider, ResourceId, Scope, TableId};
use netmend_core::model::{
    Association, Kind, RecordSet, Resources, State, Subnet, Table, Terminated,
};
use netmend_core::route::{Hop, Route, RouteChange};
use serde_json::json;

use crate::estate::Estate;
use crate::events::Event;
use netmend_engine::cloud::CloudError::{self, Busy, Changed, Denied};

const NAT_DELETION: Duration = Duration::from_secs(90);
const STILL_LISTED: Duration = Duration::from_hours(1);
const TABLES_PER_VPC: usize = 200;

#[derive(Clone, Default)]
pub(crate) struct Api {
    pub estate: Arc<Estate>,
    pub now: Timestamp,
    /// Whose calls these are. Nobody's calls raise no events.
    pub writer: Option<String>,
    pub events: Vec<Event>,
    /// Replaces the clouds' default quotas of routes per table.
    pub route_quota: Option<usize>,
    /// What has been deleted, as it last was.
    pub buried: BTreeMap<ResourceId, Resources>,
    /// When each AWS NAT gateway that is being deleted will be gone.
    pub dying: BTreeMap<ResourceId, Timestamp>,
    /// Until when EC2 lists each terminated instance.
    pub listed: BTreeMap<ResourceId, Timestamp>,
    /// Azure: the subnet in which each machine or other occupant has its address.
    occupants: BTreeMap<ResourceId, ResourceId>,
    serials: BTreeMap<&'static str, u32>,
}

impl Api {
    pub fn edit(&mut self) -> &mut Estate {
        Arc::make_mut(&mut self.estate)
    }

    /// Each prefix counts apart, so that one more event does not rename a table in a transcript.
    pub fn fresh(&mut self, prefix: &'static str) -> String {
        let serial = self.serials.entry(prefix).or_default();
        *serial += 1;
        format!("{prefix}-{serial:04}")
    }

    pub fn home(&self, id: &ResourceId) -> Result<(Scope, Kind), CloudError> {
        self.estate.home(id).ok_or_else(|| missing(id))
    }

    /// Adds resources as their creation would: with new ETags, and with an event each.
    pub fn create(&mut self, scope: &Scope, mut resources: Resources) {
        if scope.provider() == Provider::Azure {
            let Resources { tables, nats, addresses, zones, .. } = &mut resources;
            let uids = (tables.iter_mut().map(|table| &mut table.uid))
                .chain(nats.iter_mut().map(|nat| &mut nat.uid))
                .chain(addresses.iter_mut().map(|address| &mut address.uid))
                .chain(zones.iter_mut().map(|zone| &mut zone.uid));
            uids.for_each(|uid| *uid = Some(self.fresh("uid")));
        }
        let ids = resources.iter().map(|(_, it)| it.id.clone()).dedup().collect_vec();
        let held =
            resources.nats.iter().map(|n| (n.id.0.clone(), n.addresses.clone())).collect_vec();
        self.edit().add(scope, resources);
        for (nat, addresses) in held {
            for id in addresses {
                self.edit().addresses.entry(id.0.clone()).and_modify(|a| a.users.push(nat.clone()));
                self.touch(&id);
            }
        }
        for id in ids {
            self.buried.remove(&id);
            self.touch(&id);
            self.announce(&id);
        }
    }

    /// Gives an Azure resource a new ETag.
    pub fn touch(&mut self, id: &ResourceId) {
        if id.provider() == Provider::Azure {
            let etag = Some(self.fresh("etag"));
            let Estate { tables, nats, addresses, zones, .. } = self.edit();
            let field = (tables.get_mut(id).map(|table| &mut table.etag))
                .or(nats.get_mut(id).map(|nat| &mut nat.etag))
                .or(addresses.get_mut(id).map(|address| &mut address.etag))
                .or(zones.get_mut(id).map(|zone| &mut zone.etag));
            field.into_iter().for_each(|field| field.clone_from(&etag));
        }
    }

    pub fn set_tag(&mut self, id: &ResourceId, key: &str, value: Option<&str>) -> Done {
        if id.provider() == Provider::Azure && Kind::of(id) == Some(Kind::Subnet) {
            return Err(Denied("subnets take no tags".into()));
        }
        let tags = self.edit().tags_mut(id).ok_or_else(|| missing(id))?;
        let old = match value {
            Some(value) => tags.insert(key.into(), value.into()),
            None => tags.remove(key),
        };
        if old.as_deref() != value {
            self.touch(id);
            self.announce_tags(id, key, value);
        }
        Ok(())
    }

    pub fn association(&self, subnet: &ResourceId) -> Option<&AssociationId> {
        let table = self.estate.tables.get(&self.estate.table_of(subnet)?.0)?;
        table.associations.iter().find(|a| a.with == *subnet)?.id.as_ref()
    }

    /// Associates, replaces or dissociates in one call.
    pub fn set_table(&mut self, id: &ResourceId, after: Option<&ResourceId>) -> Done {
        let estate = self.estate.clone();
        let subnet = estate.subnets.get(id).ok_or_else(|| missing(id))?;
        let network = estate.networks.get(&subnet.network.0);
        network.map_or(Ok(()), |network| idle(&network.id, network.state))?;
        if network.is_some_and(|network| network.borrowed) {
            return Err(Denied(format!("UnauthorizedOperation: {id} is another account's")));
        }
        if let Some(after) = after {
            let table = estate.tables.get(after).ok_or_else(|| missing(after))?;
            idle(after, table.state)?;
            let near = match id.provider() {
                Provider::Aws => table.network.as_ref() == Some(&subnet.network),
                Provider::Azure => {
                    after.azure_scope() == id.azure_scope()
                        && network.is_none_or(|network| network.location == table.location)
                }
            };
            if !near {
                let name = after.name();
                return Err(Denied(format!("{name} is in another VPC, region or subscription")));
            }
            admits(subnet, &table.routes)?;
        }
        let before = estate.table_of(id).map(|table| table.0.clone());
        // Dropped before editing, or every edit would copy the estate.
        drop(estate);
        let old = self.association(id).cloned();
        let new =
            (id.provider() == Provider::Aws).then(|| AssociationId::new(&self.fresh("rtbassoc")));
        let Estate { tables, subnets, .. } = self.edit();
        if let Some(table) = before.as_ref().and_then(|table| tables.get_mut(table)) {
            table.associations.retain(|association| association.with != *id);
        }
        if let Some(table) = after.and_then(|table| tables.get_mut(table)) {
            table.associations.push(Association { with: id.clone(), id: new.clone() });
        }
        if id.provider() == Provider::Azure {
            subnets.entry(id.clone()).and_modify(|s| s.table = after.cloned().map(TableId));
            before.iter().chain(after).for_each(|table| self.touch(table));
            self.announce(id);
            return Ok(());
        }
        let (call, request, response) = match (old, after) {
            (None, None) => return Ok(()),
            (None, Some(table)) => (
                "AssociateRouteTable",
                json!({"routeTableId": table, "subnetId": id}),
                json!({"associationId": new}),
            ),
            (Some(old), Some(table)) => (
                "ReplaceRouteTableAssociation",
                json!({"associationId": old, "routeTableId": table}),
                json!({"newAssociationId": new}),
            ),
            (Some(old), None) => {
                ("DisassociateRouteTable", json!({"associationId": old}), json!({"_return": true}))
            }
        };
        self.trail_event(id, call, request, Ok(response));
        Ok(())
    }

    /// Azure: puts a subnet behind a NAT gateway, or behind none.
    pub fn set_nat(&mut self, id: &ResourceId, after: Option<&ResourceId>) -> Done {
        after.map(|nat| self.home(nat)).transpose()?;
        let Estate { subnets, nats, .. } = self.edit();
        let subnet = subnets.get_mut(id).ok_or_else(|| missing(id))?;
        let before = std::mem::replace(&mut subnet.nat, after.cloned().map(NatId));
        nats.values_mut().for_each(|nat| nat.users.retain(|user| user != id));
        after.and_then(|nat| nats.get_mut(nat)).into_iter().for_each(|n| n.users.push(id.clone()));
        nats.values_mut().for_each(|nat| nat.users.sort());
        before.as_deref().into_iter().chain(after).for_each(|nat| self.touch(nat));
        self.announce(id);
        Ok(())
    }

    /// Route 53 makes all of a change or none, and deletes only a record set that is exactly as given.
    pub fn set_records(
        &mut self,
        zone: &ResourceId,
        before: &[RecordSet],
        after: &[RecordSet],
    ) -> Done {
        let mut records =
            self.estate.zone_contents.get(zone).ok_or_else(|| missing(zone))?.records.clone();
        let removed = records.extract_if(.., |record| before.contains(record)).count();
        if removed < before.len()
            || after.iter().any(|new| records.iter().any(|it| it.same_key(new)))
        {
            return Err(Changed("InvalidChangeBatch: a record set is not as given".into()));
        }
        records.extend_from_slice(after);
        self.edit().zone_contents.entry(zone.clone()).and_modify(|it| it.records = records);
        if zone.provider() == Provider::Aws {
            self.trail_event(
                zone,
                "ChangeResourceRecordSets",
                json!({"hostedZoneId": zone}),
                Ok(json!({})),
            );
        }
        for record in after.iter().filter(|_| zone.provider() == Provider::Azure) {
            self.announce(&ResourceId::new(&format!("{zone}/{}/{}", record.kind, record.name)));
        }
        Ok(())
    }

    /// Azure: gives something an address in a subnet, until it is deleted.
    pub fn occupy(&mut self, subnet: &ResourceId, occupant: ResourceId) {
        self.occupants.insert(occupant, subnet.clone());
        self.count_occupants(subnet);
    }

    fn count_occupants(&mut self, id: &ResourceId) {
        let here = || self.occupants.iter().filter(|(_, subnet)| *subnet == id).map(|(it, _)| it);
        let machines = here().filter(|it| it.key().contains("/virtualmachines/"));
        let groups: BTreeSet<_> = machines.filter_map(ResourceId::group).collect();
        let occupied = here().next().is_some();
        self.edit().subnets.entry(id.clone()).and_modify(|subnet| {
            (subnet.occupied, subnet.interface_groups) = (Some(occupied), Vec::from_iter(groups));
        });
    }

    /// Takes an address off its NAT gateway, which stays.
    pub fn free_address(&mut self, id: &ResourceId) -> Done {
        let Estate { addresses, nats, .. } = self.edit();
        let users = std::mem::take(&mut addresses.get_mut(id).ok_or_else(|| missing(id))?.users);
        for nat in nats.values_mut().filter(|nat| nat.addresses.iter().any(|it| **it == *id)) {
            nat.addresses.retain(|address| **address != *id);
            nat.lacks_addresses = id.provider() == Provider::Azure && nat.addresses.is_empty();
        }
        users.iter().chain([id]).for_each(|changed| self.touch(changed));
        Ok(())
    }

    pub fn create_table(&mut self, scope: &Scope, mut table: Table) -> Done {
        if self.estate.home(&table.id).is_some() {
            return Err(Changed(format!("PreconditionFailed: {} exists", table.id.name())));
        }
        if let Some(vpc) = &table.network {
            let ranges = &self.estate.networks.get(&vpc.0).ok_or_else(|| missing(vpc))?.ranges;
            let local = ranges.iter().map(|range| Route::new(range.to_string().into(), Hop::Local));
            table.routes.splice(..0, local);
            let siblings = self.estate.tables.values().filter(|t| t.network == table.network);
            if siblings.count() >= TABLES_PER_VPC {
                return Err(Denied(format!("RouteTableLimitExceeded: {vpc} is full")));
            }
        }
        self.check_routes(&table)?;
        self.create(scope, Resources { tables: vec![table], ..Resources::default() });
        Ok(())
    }

    pub fn set_routes(&mut self, id: &ResourceId, changes: &[RouteChange]) -> Done {
        let mut table = self.estate.tables.get(id).ok_or_else(|| missing(id))?.clone();
        idle(id, table.state)?;
        for change in changes {
            if !change.applies_to(&table.routes) {
                return Err(Changed(format!("PreconditionFailed: {} has changed", id.name())));
            }
            let mut routes = change.before.iter().chain(&change.after);
            if let Some(route) = routes.find(|route| !route.is_plain() && table.network.is_some()) {
                return Err(Denied(format!("InvalidParameterValue: cannot edit {route}")));
            }
            if let Some(target) = change.after.as_ref().and_then(|route| target(&route.via))
                && (self.buried.contains_key(&target) || self.dying.contains_key(&target))
            {
                return Err(missing(&target));
            }
            table
                .routes
                .retain(|route| route.propagated || Some(&route.to) != change.destination());
            table.routes.extend(change.after.clone());
        }
        self.check_routes(&table)?;
        self.edit().tables.insert(id.clone(), table);
        self.touch(id);
        if id.provider() == Provider::Azure {
            self.announce(id);
            return Ok(());
        }
        for change in changes {
            let call = match (&change.before, &change.after) {
                (None, _) => "CreateRoute",
                (_, None) => "DeleteRoute",
                _ => "ReplaceRoute",
            };
            let request = json!({"routeTableId": id, "destinationCidrBlock": change.destination()});
            self.trail_event(id, call, request, Ok(json!({"_return": true})));
        }
        Ok(())
    }

    /// Adds or re-points the route to one destination.
    pub fn put_route(&mut self, id: &ResourceId, route: Route) -> Done {
        let routes = &self.estate.tables.get(id).ok_or_else(|| missing(id))?.routes;
        let before = routes.iter().find(|old| old.to == route.to && !old.propagated).cloned();
        self.set_routes(id, &[RouteChange { before, after: Some(route) }])
    }

    fn check_routes(&self, table: &Table) -> Done {
        let azure = table.id.provider() == Provider::Azure;
        let quota = self.route_quota.unwrap_or(if azure { 400 } else { 500 });
        let is_v6 = |route: &Route| route.to.prefix().is_some_and(|p| p.addr().is_ipv6());
        let counted = table.routes.iter().filter(|route| !route.propagated);
        if counted.counts_by(|route| !azure && is_v6(route)).into_values().any(|n| n > quota) {
            return Err(Denied(format!("RouteLimitExceeded: a table holds {quota} routes")));
        }
        let names =
            table.routes.iter().filter_map(|route| Some(route.name.as_ref()?.to_lowercase()));
        if azure && names.unique().count() < table.routes.len() {
            return Err(Denied("InvalidRequestFormat: each route needs a name of its own".into()));
        }
        (table.associations.iter())
            .filter_map(|association| self.estate.subnets.get(&association.with))
            .try_for_each(|subnet| admits(subnet, &table.routes))
    }

    /// Deletes unless the cloud itself would object. AWS deletes a NAT gateway that is in use, and
    /// Azure a zone that has records.
    pub fn delete(&mut self, id: &ResourceId) -> Done {
        let Some((_, kind)) = self.estate.home(id) else { return Ok(()) };
        if let Some(code) = self.dependency(id) {
            self.announce_deletion(id, Err(code));
            return Err(Changed(format!("{code}: {} is in use", id.name())));
        }
        if kind == Kind::Subnet {
            self.set_table(id, None)?;
            if id.provider() == Provider::Azure {
                self.set_nat(id, None)?;
            }
        }
        self.announce_deletion(id, Ok(()));
        match (kind, id.top_level()) {
            (Kind::Link, Some(zone)) => {
                let contents = self.edit().zone_contents.entry(zone);
                contents.and_modify(|zone| zone.links.retain(|link| link.id.as_ref() != Some(id)));
            }
            (Kind::Nat, None) => {
                self.edit().nats.entry(id.clone()).and_modify(|nat| nat.state = State::Deleting);
                self.dying.entry(id.clone()).or_insert(self.now + NAT_DELETION);
            }
            _ => self.bury(id),
        }
        Ok(())
    }

    /// The error code with which the cloud would refuse a deletion.
    fn dependency(&self, id: &ResourceId) -> Option<&'static str> {
        let Estate { tables, nats, addresses, zone_contents, interfaces, .. } = &*self.estate;
        if let Some(interface) = interfaces.get(id) {
            return interface.is_in_use().then_some("InvalidNetworkInterface.InUse");
        }
        let azure = id.provider() == Provider::Azure;
        let (in_use, aws_code, azure_code) = if let Some(table) = tables.get(id) {
            let regional = nats.values().any(|nat| nat.table.as_deref() == Some(id));
            let in_use = table.main || regional || !table.associations.is_empty();
            (in_use, "DependencyViolation", "InUseRouteTableCannotBeDeleted")
        } else if let Some(address) = addresses.get(id) {
            (!address.users.is_empty(), "InvalidIPAddress.InUse", "PublicIPAddressCannotBeDeleted")
        } else if let Some(zone) = zone_contents.get(id) {
            let records =
                zone.records.iter().any(|r| r.name != "@" || !["SOA", "NS"].contains(&&*r.kind));
            let in_use = if azure { !zone.links.is_empty() } else { records };
            (in_use, "HostedZoneNotEmpty", "CannotDeleteResource")
        } else {
            let serves =
                nats.get(id)?.users.iter().any(|user| Kind::of(user) == Some(Kind::Subnet));
            return (azure && serves).then_some("CannotDeleteNatGatewayAssociatedToSubnet");
        };
        in_use.then_some(if azure { azure_code } else { aws_code })
    }

    /// Removes a resource, freeing its addresses and leaving blackholes where routes led to it.
    pub fn bury(&mut self, id: &ResourceId) {
        let home = self.estate.home(id).filter(|_| id.provider() == Provider::Aws);
        let remains = self.edit().remove(id);
        if let (Some((scope, _)), [instance]) = (home, &remains.machines[..]) {
            // A test may use a name again, and EC2 never does that with an id.
            let id = ResourceId::new(&self.fresh("i"));
            let last = Terminated { tags: instance.tags.clone(), ..Terminated::new(id.clone()) };
            self.edit().terminated.insert(id.clone(), (scope, last));
            self.listed.insert(id, self.now + STILL_LISTED);
        }
        for address in remains.nats.iter().flat_map(|nat| &nat.addresses) {
            let entry = self.edit().addresses.entry(address.0.clone());
            entry.and_modify(|address| address.users.retain(|user| user != id));
            self.touch(address);
        }
        // An instance's interfaces go with it.
        let attached = self.estate.interfaces.values().filter(|it| it.users.contains(id));
        for interface in attached.map(|it| it.id.clone()).collect_vec() {
            self.bury(&interface);
        }
        let routes = self.edit().tables.values_mut().flat_map(|table| &mut table.routes);
        routes.for_each(|route| route.blackhole |= target(&route.via).as_ref() == Some(id));
        if let Some(subnet) = self.occupants.remove(id) {
            self.count_occupants(&subnet);
        }
        self.dying.remove(id);
        self.buried.insert(id.clone(), remains);
    }
}

type Done = Result<(), CloudError>;

pub(crate) fn missing(id: &ResourceId) -> CloudError {
    Changed(format!("NotFound: {} does not exist", id.name()))
}

fn idle(id: &ResourceId, state: State) -> Done {
    match state {
        State::Ready | State::Failed => Ok(()),
        _ => Err(Busy(format!("AnotherOperationInProgress: {} is {state}", id.name()))),
    }
}

fn target(hop: &Hop) -> Option<ResourceId> {
    match hop {
        Hop::Nat(nat) => Some(nat.0.clone()),
        Hop::Instance { id, .. } => id.as_deref().map(ResourceId::new),
        _ => None,
    }
}

/// Azure's rules on which routes may reach which subnets.
fn admits(subnet: &Subnet, routes: &[Route]) -> Done {
    let default =
        routes.iter().find(|route| route.to.prefix().is_some_and(|p| p.prefix_len() == 0));
    let code = match (subnet.id.name(), default.map(|route| &route.via)) {
        ("AzureBastionSubnet", _) => "RouteTableCannotBeAttachedForAzureBastionSubnet",
        ("RouteServerSubnet", _) | ("GatewaySubnet", Some(_)) => "RouteNotAllowedOnSubnet",
        (_, Some(via)) if subnet.app_gateway && !matches!(via, Hop::Internet(_)) => {
            "ApplicationGatewaySubnetUserDefinedRouteNotAllowed"
        }
        _ => return Ok(()),
    };
    Err(Denied(format!("{code}: {} cannot take these routes", subnet.id.name())))
}
