//! What refers to a resource, and whether all of that is its cluster's own.

use itertools::Itertools;

use super::Clearance;
use super::records::foreign_records;
use crate::facts::usage::plainest;
use crate::facts::{Facts, Identity, Item, Known};
use crate::guard::Guard;
use crate::id::{NatId, Provider, ResourceId, SubnetId, TableId, ZoneId};
use crate::model::{Edge, How, Kind, Network, RecordSet, Table, Zone};
use crate::owner::{self, Ownership};
use crate::report::evidence::Blocker;
use crate::route::{Route, RouteChange};
use crate::step::Step;

/// Route 53 takes a thousand values in one change, and a record set can have several.
const RECORDS_AT_A_TIME: usize = 50;

fn remove_records(zone: &ResourceId, records: &[RecordSet]) -> Step {
    Step::SetRecords { zone: ZoneId(zone.clone()), before: records.to_vec(), after: Vec::new() }
}

impl Facts<'_> {
    /// A step for each call that must remove a reference before the resource can go, whoever's the
    /// reference is. Azure deletes a zone's records with the zone, and Route 53 its links.
    pub fn references(&self, item: Item<'_>) -> Known<Vec<Step>> {
        let (scope, id) = (item.scope, item.resource.id);
        let uses = self.view.uses(item)?.into_iter().unique_by(|it| (&it.user, it.is_first_hand));
        let mut steps = uses.flat_map(|edge| self.cut(item, edge)).collect_vec();
        if item.kind == Kind::Zone {
            let contents = self.view.zone_contents(scope, id)?;
            let records =
                contents.records.iter().filter(|it| scope.is_route53() && !it.is_default());
            // external-dns's markers go last, since they show whose the other records are.
            let records = records.cloned().sorted_by_key(|it| !it.texts.is_empty()).collect_vec();
            steps.extend(records.chunks(RECORDS_AT_A_TIME).map(|some| remove_records(id, some)));
            steps.extend(contents.links.iter().filter_map(Step::unlink));
        }
        Ok(steps)
    }

    /// The steps that would end one use. There are none for a use that netmend cannot end.
    fn cut(&self, Item { scope, kind, .. }: Item<'_>, edge: &Edge) -> Vec<Step> {
        let Edge { user, used, .. } = edge;
        let (seen, subnet) = (self.view.seen(scope), SubnetId(user.clone()));
        // AWS lists associations only on the table.
        let is_sure =
            edge.is_first_hand || (scope.provider() == Provider::Aws && kind == Kind::Table);
        let is_subnets = is_sure && Kind::of(user) == Some(Kind::Subnet);
        match edge.how {
            How::Routes => {
                let routes = seen.get::<Table>(user).into_iter().flat_map(|table| &table.routes);
                let unroute = |route: &Route| Step::SetRoutes {
                    table: (&TableId(user.clone())).into(),
                    changes: vec![RouteChange { before: Some(route.clone()), after: None }],
                };
                routes.filter(|route| route.via.is(used)).map(unroute).collect()
            }
            How::Associated if is_subnets && kind == Kind::Table => {
                let table = seen.get::<Table>(used);
                let association = table.and_then(|it| it.association_with(user)?.id.clone());
                let before = Some(TableId(used.clone()));
                vec![Step::SetTable { subnet, before, after: None, association }]
            }
            How::Attached if is_subnets && kind == Kind::Nat => {
                vec![Step::SetNat { subnet, before: Some(NatId(used.clone())), after: None }]
            }
            How::Associated | How::Attached | How::Main | How::Has | How::Brings => Vec::new(),
            How::Names | How::RunsIn | How::Linked => Vec::new(),
        }
    }

    /// Adds a blocker for each use that is not the cluster's own, or that netmend cannot end.
    pub fn foreign_uses(
        &self,
        item: Item<'_>,
        cluster: &Identity<'_>,
        found: &mut Clearance,
    ) -> Known<()> {
        let (scope, id) = (item.scope, item.resource.id);
        let (own, mut lasting): (Vec<_>, Vec<_>) =
            self.view.uses(item)?.into_iter().partition(|it| !self.cut(item, it).is_empty());
        // Its own list can lag behind netmend's removal. ARM refuses the deletion if the list is right.
        let lags = |user: &ResourceId| {
            user.top_level().is_some() && self.memory.of(id).teardown.earlier().contains(user)
        };
        lasting.retain(|edge| own.iter().all(|it| it.user != edge.user) && !lags(&edge.user));
        let uses =
            self.keeper(item).into_iter().chain(plainest(&lasting)).chain(self.proven_use(item));
        found.blockers.extend(uses.map(|by| Blocker::Used { by }));
        for edge in own.into_iter().unique_by(|it| &it.user) {
            found.blockers.extend(self.foreign_user(item, edge, cluster)?);
            found.around.insert(edge.user.clone());
        }
        let zone = self.view.seen(scope).get::<Zone>(id);
        zone.map_or(Ok(()), |zone| self.foreign_contents(item, zone, cluster, found))
    }

    fn foreign_user(
        &self,
        item: Item<'_>,
        edge: &Edge,
        cluster: &Identity<'_>,
    ) -> Known<Option<Blocker>> {
        let (scope, user) = (item.scope, &edge.user);
        let table = self.view.seen(scope).get::<Table>(user);
        // No tool tags the main table, which comes with the VPC, and an Azure subnet takes no tags.
        let bare_main = table.filter(|it| it.main && owner::owner_tags(&it.tags).next().is_none());
        let network = bare_main.and_then(|it| it.network.as_deref().cloned()).or(user.top_level());
        let find =
            |id: &ResourceId| Kind::of(id).map_or(Ok(None), |kind| self.item(scope, kind, id));
        let speaker = find(network.as_ref().unwrap_or(user))?;
        let is_adopted = match table.and(find(user)?) {
            Some(table) => {
                matches!(self.adoption(table)?, Some((_, Ok(by))) if cluster.answers_to(by))
            }
            // An adopted table is in a VPC with one cluster, whose subnets Terraform made and owns.
            None => speaker.and(self.adopter(item)).is_some(),
        };
        if !is_adopted && !speaker.map_or(Ok(false), |it| self.is_owned(it, cluster))? {
            let (remove, nat) = (self.cut(item, edge), edge.used.clone());
            return Ok(Some(match table {
                Some(table) => Blocker::ForeignRoute { table: table.id.clone(), nat, remove },
                None => Blocker::ForeignSubnet { subnet: user.clone(), remove },
            }));
        }
        // netmend would give the subnet its table back while it was taking it away.
        let asks = |it: &Item<'_>| {
            let asks = self.settings(scope, it.resource.id, it.resource.tags);
            item.kind == Kind::Table && (!asks.associate.is_empty() || asks.route_table.is_some())
        };
        Ok(speaker.filter(asks).map(|it| Blocker::Requested { on: it.resource.id.clone() }))
    }

    fn foreign_contents(
        &self,
        item: Item<'_>,
        zone: &Zone,
        cluster: &Identity<'_>,
        found: &mut Clearance,
    ) -> Known<()> {
        let contents = self.view.zone_contents(item.scope, &zone.id)?;
        found.records = contents.records.len();
        let foreign = foreign_records(zone, &contents.records, cluster);
        for record in foreign.filter(|_| Guard::OwnRecords.is_on()) {
            let step = remove_records(&zone.id, std::slice::from_ref(record));
            let remove = Vec::from_iter(record.can_be_deleted_by_hand().then_some(step));
            found.blockers.push(Blocker::ForeignRecord { record: record.to_string(), remove });
        }
        for link in &contents.links {
            let (home, network) = (self.scope_of_link(item, link)?, link.network.clone());
            self.view.get_surely::<Network>(&home, &network)?;
            let linked = self.item(&home, Kind::Network, &network)?;
            let is_anothers =
                owner::owner_tags(&link.tags).any(|tag| !cluster.answers_to(tag.cluster));
            if is_anothers || !linked.map_or(Ok(true), |it| self.is_owned(it, cluster))? {
                let remove = Step::unlink(link).into_iter().collect();
                found.blockers.push(Blocker::ForeignLink { network, remove });
            }
            found.around.insert(link.network.0.clone());
        }
        Ok(())
    }

    /// Whether the cluster owns a resource: by its tags, or by the AKS node group that it is in.
    fn is_owned(&self, item: Item<'_>, cluster: &Identity<'_>) -> Known<bool> {
        let tags = item.resource.tags;
        let by_group = owner::ownership(tags) == Ownership::Nobody
            && self.own_tie(item)?.is_some_and(|it| cluster.answers_to(it.cluster));
        Ok(by_group || cluster.owns(tags) || Guard::OwnReferences.is_off())
    }
}
