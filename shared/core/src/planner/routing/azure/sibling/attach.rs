//! Giving a sibling subnet a table: the cluster's where that is harmless, or else a mirror.

use super::Situation;
use crate::diagnosis::impact;
use crate::facts::Known;
use crate::facts::azure::{Routing, Source};
use crate::model::Table;
use crate::planner::routing::azure::sources::{names, routes_of, set_table, why_no_need};
use crate::planner::routing::mirror::Diff;
use crate::policy::Feature;
use crate::report::evidence::{Sibling, Unshareable};
use crate::report::{Action, Copying, Decision, Purpose, SetTag};
use crate::route::{Hop, Route};
use crate::step::Step;
use crate::tags::Key;

impl<'a> Situation<'a, '_> {
    /// Gives the subnet a table, in place of none or of one that netmend may take away.
    pub(super) fn attach(&self) -> Known<Option<Decision>> {
        let [source] = self.serving[..] else {
            let why = Unshareable::Several { clusters: names(&self.serving) };
            return self.attach_mirror(why, true).map(Some);
        };
        let Some(table) = source.table else { return Ok(None) };
        if let Some(why) = self.why_not_share(source, table) {
            return self.attach_mirror(why, true).map(Some);
        }
        let lacks = Sibling::Lacks {
            cluster: source.name.clone(),
            table: table.id.clone(),
            routes: source.pod_routes().len(),
        };
        let action = Action::moving(&self.subnet.id, Purpose::Request);
        let steps = vec![set_table(self.subnet, Some(&table.id))];
        Ok(Some(self.decide(&lacks).doing(action, Feature::Associate, steps)))
    }

    /// The VNet's consent to a change of routes may have been given for the very table that the
    /// subnet has, so here it excuses no loss.
    pub(super) fn widen(&self) -> Known<Decision> {
        self.attach_mirror(Unshareable::Several { clusters: names(&self.serving) }, false)
    }

    fn why_not_share(&self, source: &Source<'a>, shared: &Table) -> Option<Unshareable> {
        let (table, network) = (shared.id.clone(), self.vnet.network);
        if table.azure_scope() != network.id.azure_scope() || shared.location != network.location {
            return Some(Unshareable::Elsewhere { table });
        }
        if source.routing == Routing::Migrating {
            return Some(Unshareable::Doomed { why: why_no_need(source), table });
        }
        let is_new = self.vnet.facts.memory.of(&self.subnet.id).association.last_table.as_ref()
            != Some(&table);
        // Where no mirror may be made, a preference for one is no reason to leave an outage.
        let is_only_repair = !is_new && self.current.is_none() && !self.may_mirror();
        if self.vnet.settings.prefers_mirror && !is_only_repair {
            return Some(Unshareable::Preferred);
        }
        // The deny assignment may refuse the association. One that has worked before is put back.
        let is_locked = source.owns(&table) && source.cluster.is_some_and(|it| it.locked_down);
        if is_locked && is_new && self.may_mirror() {
            return Some(Unshareable::LockedDown { cluster: source.name.clone() });
        }
        let routes: Vec<_> =
            shared.routes.iter().filter(|route| !source.is_pod_route(route)).cloned().collect();
        // A v2 gateway rejects such a table, so consent cannot make sharing work where a mirror can.
        let tunnels = |it: &Route| it.to.is_default() && !matches!(it.via, Hop::Internet(_));
        let rejected = self.subnet.app_gateway && self.may_mirror() && routes.iter().any(tunnels);
        if self.vnet.settings.allow_route_change && !rejected {
            None
        } else if !routes.is_empty() {
            Some(Unshareable::OtherRoutes { table, routes })
        } else if shared.peering_disabled {
            Some(Unshareable::PeeringOff { table })
        } else {
            shared.bgp_disabled.then_some(Unshareable::BgpOff { table })
        }
    }

    fn may_mirror(&self) -> bool {
        self.vnet.facts.effective(self.vnet.scope(), &self.subnet.id).enforces(Feature::Mirror)
    }

    /// `may_lose` says that the subnet may lose routes if its VNet consents.
    fn attach_mirror(&self, why: Unshareable, may_lose: bool) -> Known<Decision> {
        let (facts, scope, network) = (self.vnet.facts, self.vnet.scope(), self.vnet.network);
        let sources: Vec<_> = self.serving.iter().map(|source| routes_of(source)).collect();
        let routes = sources.iter().map(|source| source.routes.len()).sum();
        if !self.may_mirror() {
            return Ok(self.decide(&Sibling::NeedsMirror { why, routes }));
        }

        let (id, made) = self.vnet.mirror_for(self.subnet);
        let existing = facts.view.get::<Table>(scope, &id)?;
        if existing.is_some_and(|table| !self.vnet.is_mirror_for(self.subnet, table)) {
            return Ok(self.decide(&Sibling::MirrorNameTaken { why, mirror: id }));
        }
        let mut mirror = existing.cloned().unwrap_or_else(|| Table::new(id.clone()));
        let mut diff = Diff::new(&facts.memory.of(&id).copies, &mirror, &sources);
        // Moving to a mirror that lacks routes could cost the subnet pods that it reaches now.
        if let Some(full) = diff.fit(&mirror, facts.policy.route_quota(scope.provider())) {
            return Ok(self.decide(&full));
        }
        mirror.routes = diff.result(&mirror);

        // The routes of a cluster that it no longer serves are meant to be lost.
        let in_use =
            self.current.filter(|table| self.serving.iter().any(|source| source.uses(&table.id)));
        let losses = in_use.map(|table| impact::losses(table, &mirror)).unwrap_or_default();
        if !losses.is_empty() && !may_lose {
            return Ok(self.decide(&Sibling::NeedsItsOwn { why, losses }));
        }
        if !losses.is_empty() && !self.vnet.settings.allow_route_change {
            let consent = SetTag::new(scope, &network.id, Key::AllowRouteChange, "true");
            return Ok(self.decide(&Sibling::MirrorWouldLose { why, losses, consent }));
        }

        let changes = diff.changes();
        let fill = match existing {
            None => Some(Step::CreateTable {
                table: (&id).into(),
                network: network.id.clone(),
                location: network.location.clone(),
                tags: facts.policy.tags_for_new_table([(Key::Made.to_string(), made)]),
                routes: mirror.routes,
            }),
            Some(_) if changes.is_empty() => None,
            Some(_) => Some(Step::SetRoutes { table: (&id).into(), changes }),
        };
        let lets_go = self.current.is_some()
            && self.serving.iter().any(|source| source.routing == Routing::Migrating);
        let steps = fill.into_iter().chain([set_table(self.subnet, Some(&id))]).collect();
        let action = Action::Move {
            subnet: self.subnet.id.clone(),
            purpose: if lets_go { Purpose::Release } else { Purpose::Request },
            repair: None,
            fills: Some(Copying { table: id, routes: diff.copies() }),
        };
        let decision = self.decide(&Sibling::GetsMirror { why, routes, lets_go, losses });
        Ok(decision.doing(action, Feature::Mirror, steps))
    }
}
