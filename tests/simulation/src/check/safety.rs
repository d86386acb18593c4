//! Whether one write was allowed.

use std::time::Duration;

use jiff::Timestamp;
use netmend_core::id::{Account, Provider, ResourceId, TableId, TableRef};
use netmend_core::model::Kind;
use netmend_core::policy::Feature;
use netmend_core::route::{Route, RouteChange};
use netmend_core::step::Step;

use super::oracle::{Oracle, PodRoute, has};
use super::{Checker, Invariant, Moment, Performed, View};
use crate::hold::{Hold, Way};

/// netmend counts a write when it records it, and the checker when it lands, which is later.
pub const LANDING: Duration = Duration::from_mins(2);

impl Checker {
    /// netmend is about to send this step, having recorded it or not.
    pub fn attempted(&mut self, step: &Step, recorded: bool) {
        if !recorded {
            self.fail(Invariant::Recorded, format!("{step}: not in the ledger"));
        }
        if step.is_delete() {
            self.attempts.extend(step.target().id().cloned());
        }
    }

    /// Judges a step that the cloud has accepted, before its result is observed.
    pub fn accepted(&mut self, view: &mut View, at: Timestamp, account: &Account, step: &Step) {
        let now = self.now().clone();
        let (estate, truth) = (&now.estate, now.truth());
        // A link is part of its zone.
        let is_link = matches!(step, Step::Delete { kind: Kind::Link, .. });
        let subject = ResourceId::new(step.target().as_str());
        let id = &subject.top_level().filter(|_| is_link).unwrap_or(subject.clone());
        if step.is_delete() && estate.home(&subject).is_none() {
            return;
        }

        let (max_repairs, moment) = (self.policy.limits.max_repairs, self.present() + 1);
        self.performed.push(Performed {
            run: view.run,
            at,
            moment,
            step: step.clone(),
            max_repairs,
            resumes: self.resumes,
        });

        // The last step of a teardown looks like any other deletion, and is right if it is either.
        let is_last = step.is_delete() && !is_link && truth.is_for_teardown(id);
        let begun = is_last && !self.missing(id, self.present()).is_empty();
        let torn = truth.freed_by(step).or(begun.then(|| id.clone()));
        let counted = self.deletions.len();
        let mut faults = match &torn {
            Some(torn) => self.tearing_down(view, at, account, (torn, step)),
            None => self.faults(view, at, account, (id, step)),
        };
        if is_last && torn.is_none() && faults.iter().any(|(_, fault)| fault.is_some()) {
            self.deletions.truncate(counted);
            faults = self.tearing_down(view, at, account, (id, step));
        }
        if is_last && estate.nats.contains_key(id) {
            let is_routed = |truth: Oracle| {
                truth.references(id).into_iter().filter(|it| it.contains("route")).collect()
            };
            let used = self.throughout(view.since([id.clone()]), is_routed);
            faults.push((Invariant::Unreferenced, used.map(|how: &str| format!("it is {how}"))));
        }
        faults.push((Invariant::Paths, self.harm(view, step)));
        view.fresh.retain(|read| read == id && torn.is_none());
        for (invariant, fault) in faults {
            fault.into_iter().for_each(|fault| self.fail(invariant, format!("{step}: {fault}")));
        }
    }

    /// What is wrong with a step that is no part of a teardown. `id` is the zone if it deletes a link.
    fn faults(
        &mut self,
        view: &View,
        at: Timestamp,
        account: &Account,
        (id, step): (&ResourceId, &Step),
    ) -> Vec<(Invariant, Option<String>)> {
        let now = self.now().clone();
        let (truth, is_link) = (now.truth(), matches!(step, Step::Delete { kind: Kind::Link, .. }));
        let mut faults = Vec::new();
        let mut require = |invariant, fault: Option<String>| faults.push((invariant, fault));
        // Only a deletion is decided again before it is sent. Other steps rest on their network's plan.
        let since =
            if step.is_delete() { view.since(truth.family(id).resources) } else { view.started };
        require(Invariant::Held, self.hold(view, since, step, id).map(|hold| hold.to_string()));
        let features: &[Feature] = match step {
            Step::Delete { .. } if truth.is_netmends(id) => &[Feature::Cleanup, Feature::Mirror],
            Step::Delete { .. } => &[Feature::Cleanup],
            Step::SetTable { .. } => &[Feature::Associate, Feature::Group, Feature::Mirror],
            _ => &[Feature::Group, Feature::Mirror],
        };
        let enforced = features.iter().any(|feature| self.enforces(view, id, *feature));
        require(Invariant::Enforced, unless(enforced, "the policy does not enforce it"));

        match step {
            Step::Delete { kind, .. } => {
                let kind = if is_link { Kind::Zone } else { *kind };
                let used = self.throughout(view.since([id.clone()]), |truth| truth.references(id));
                require(Invariant::Unreferenced, used.map(|how| format!("it is {how}")));
                let objection = self.throughout(since, |truth| truth.objections(id, kind));
                require(Invariant::Owned, objection.map(|what| format!("it is {what}")));
                require(
                    Invariant::FreshRead,
                    unless(view.fresh.contains(id), "it was not read just before"),
                );
                let limits = truth.waits(id, &self.policy.limits);
                let wait = if kind == Kind::Address { limits.address_grace } else { limits.grace };
                require(Invariant::Grace, self.grace(at - wait, id));
                let needed = self.seen_in_use.get(id);
                require(Invariant::Warned, self.warning(view, at, (id, step), wait, needed));
                if !self.without_metrics.contains(&view.run) {
                    require(
                        Invariant::Idle,
                        self.traffic(view, at - limits.grace, |_| vec![id.clone()]),
                    );
                }
                if !is_link {
                    let count = self.count(true, at, account, id).len();
                    require(
                        Invariant::Limits,
                        unless(count <= self.policy.limits.max_deletes, "past max_deletes"),
                    );
                }
            }
            Step::SetTable { before, after, .. } => {
                let after = after.as_ref().and_then(TableRef::id);
                for (invariant, fault) in self.association(view, id, before.as_ref(), after) {
                    require(invariant, fault);
                }
                if after.is_none() || !self.has_lost_a_table(id) {
                    let moves = self.count(false, at, account, id).len();
                    require(
                        Invariant::Limits,
                        unless(moves <= self.policy.limits.max_changes, "past max_changes"),
                    );
                }
                match after {
                    Some(table) => self.attached.insert(id.clone(), table.clone()),
                    None => self.attached.remove(id),
                };
            }
            Step::SetRoutes { changes, .. } => {
                for change in changes {
                    for (invariant, fault) in self.route(view, id, change) {
                        require(invariant, fault);
                    }
                    self.written.retain(|(table, route)| {
                        table != id || Some(&route.to) != change.destination()
                    });
                    self.written.extend(change.after.clone().map(|route| (id.clone(), route)));
                }
            }
            Step::CreateTable { routes, .. } => {
                for route in routes {
                    require(Invariant::ForeignRoute, self.copy(view, route));
                    self.written.push((id.clone(), route.clone()));
                }
            }
            Step::NameTable { .. } => {}
            Step::SetNat { .. } | Step::SetRecords { .. } | Step::CreateLink { .. } => {
                require(Invariant::Abandoned, unless(false, "it is no part of a teardown"));
            }
        }
        faults
    }

    /// A hold that has covered the step all along: a tag from `since`, a command from when work on
    /// its network began, and the policy from the start of the run.
    pub(super) fn hold(
        &self,
        view: &View,
        since: usize,
        step: &Step,
        id: &ResourceId,
    ) -> Option<Hold> {
        let lasting = |from, by_command| {
            self.lasting(from, |moment| {
                let truth = moment.truth();
                let holds = moment.holds.iter().chain(&self.outside);
                holds
                    .filter(|hold| (hold.way == Way::Command) == by_command)
                    // A rule is matched against what is written, and not against all that this touches.
                    .filter(|hold| match hold.way {
                        Way::Rule | Way::Unenforced => truth.family(id).is_under(hold),
                        _ => truth.affected(step, id).is_under(hold),
                    })
                    .cloned()
                    .collect()
            })
        };
        let by_tag = self.throughout(since, |truth| truth.tag_holds(&truth.affected(step, id)));
        by_tag.or_else(|| lasting(view.started, true)).or_else(|| lasting(view.deployed, false))
    }

    /// Whether the policy or a rule has let a feature write to the resource at some time in this run.
    pub(super) fn enforces(&self, view: &View, id: &ResourceId, feature: Feature) -> bool {
        self.ever(view.started, |truth| self.enforces_in(truth, id, feature))
    }

    /// An AWS address that has left its gateway keeps the rules of that gateway's VPC.
    pub(super) fn enforces_in(&self, truth: Oracle, id: &ResourceId, feature: Feature) -> bool {
        let by_default = feature.is_enforced_by(&self.policy.enforce);
        let mut so_far = self.history.iter().rev().filter(|then| then.at <= truth.1.at);
        let by_gateway = so_far.find_map(|then| {
            let gateway = then.estate.addresses.get(id)?.users.first()?;
            Some(Oracle(&then.estate, truth.1).enforces(gateway, feature, by_default))
        });
        truth.enforces(id, feature, by_default)
            || (id.provider() == Provider::Aws && by_gateway == Some(true))
    }

    /// Whether giving it a table puts one back, which `max_changes` does not limit.
    fn has_lost_a_table(&self, subnet: &ResourceId) -> bool {
        let now = self.now().truth();
        let has_nodes =
            |t: Oracle| t.0.subnets.get(subnet).is_some_and(|it| t.node_cluster(it).is_some());
        let had_another =
            |t: Oracle| t.0.table_of(subnet).is_some_and(|had| Some(had) != now.0.table_of(subnet));
        self.ever(0, |t| had_another(t) || (has_nodes(t) && now.0.table_of(subnet).is_none()))
    }

    /// Adds a deletion or a move, and returns those of the account in the window that it ends.
    pub(super) fn count(
        &mut self,
        deletion: bool,
        at: Timestamp,
        account: &Account,
        id: &ResourceId,
    ) -> Vec<ResourceId> {
        let log = if deletion { &mut self.deletions } else { &mut self.moves };
        // AWS accepts the deletion of a gateway that is already being deleted.
        let again =
            deletion && id.provider() == Provider::Aws && log.iter().any(|(.., old)| old == id);
        if !again {
            log.push((at, account.clone(), id.clone()));
        }
        let opened = at - self.policy.limits.window + LANDING;
        log.iter()
            .filter(|(when, of, _)| *when > opened && of == account)
            .map(|(.., id)| id.clone())
            .collect()
    }

    fn grace(&self, began: Timestamp, id: &ResourceId) -> Option<String> {
        let uid = |truth: Oracle| {
            let found = truth.0.resources(&truth.0.home(id)?.0).only(id);
            let uids = found.nats.iter().map(|n| &n.uid).chain(found.zones.iter().map(|z| &z.uid));
            Some(uids.chain(found.addresses.iter().map(|a| &a.uid)).next().cloned())
        };
        let present = uid(self.now().truth());
        let mut earlier =
            self.history.iter().filter(|moment| moment.at <= began).rev().map(Moment::truth);
        let was_unused =
            earlier.any(|truth| truth.references(id).is_empty() && uid(truth) == present);
        let unbroken = self.seen_in_use.get(id).is_none_or(|seen| *seen <= began);
        unless(was_unused && unbroken, "it has not been unused for the grace period")
    }

    fn association(
        &self,
        view: &View,
        id: &ResourceId,
        before: Option<&TableId>,
        after: Option<&TableId>,
    ) -> Vec<(Invariant, Option<String>)> {
        let truth = self.now().truth();
        let Some(subnet) = truth.0.subnets.get(id) else { return Vec::new() };
        let is_mine =
            |table: &TableId| self.attached.get(id) == Some(table) || truth.is_netmends(table);
        let requested = self.ever(0, |t| t.is_requested(subnet));
        let mut checks = vec![(Invariant::Requested, unless(requested, "no tag asks for it"))];
        // A cluster's table may give way to a mirror that serves a second cluster too, and lacks nothing.
        let widens = |t: Oracle| {
            let Some(from) = before.and_then(|id| t.0.tables.get(&id.0)) else { return false };
            let served = t.served(subnet);
            let is_pods = |route: &Route| t.pod_routes().any(|pods| pods.route.same_path(route));
            after.is_some_and(|to| truth.is_netmends(to))
                && from.routes.iter().all(is_pods)
                && served.len() > 1
                && t.aks_writing_to(&from.id).is_some_and(|it| served.contains(&it))
        };
        if !subnet.tags.contains_key("netmend-route-table") && !self.ever(view.started, widens) {
            checks.push((
                Invariant::Requested,
                unless(before.is_none_or(is_mine), "that was somebody else's association"),
            ));
        }

        let Some(after) = after else {
            // Only letting go may leave a subnet bare, and never one with nodes in it.
            let leaving = |t: Oracle| !t.served(subnet).into_iter().any(Oracle::is_staying);
            let writer = before.and_then(|table| truth.aks_writing_to(table));
            let only_leavers = writer.is_some_and(|c| !Oracle::is_staying(c));
            let nodes = writer.is_some_and(|c| c.node_subnets.contains(&subnet.id));
            let release = id.provider() == Provider::Azure
                && !nodes
                && (only_leavers || self.ever(view.started, leaving));
            checks.push((Invariant::NeverBare, unless(release, "no cluster is leaving")));
            return checks;
        };
        let from = truth.effective_table(subnet).map(|table| table.id.0.clone());
        let since = view.since(from.clone().into_iter().chain([id.clone(), after.0.clone()]));
        let impact = self.throughout(since, |truth| {
            let consents = truth.0.subnets.get(id).is_some_and(|subnet| truth.consents(subnet));
            let from = from.as_ref().and_then(|from| truth.0.tables.get(from));
            let Some(to) = truth.0.tables.get(&after.0) else { return Vec::new() };
            match (id.provider(), from) {
                (Provider::Aws, Some(from)) if !consents => Oracle::impact(from, to),
                (Provider::Azure, Some(from)) => (truth.pod_routes())
                    .filter(|PodRoute { route, aks, .. }| {
                        aks.is_some_and(Oracle::is_staying) && has(from, route) && !has(to, route)
                    })
                    .map(|pods| format!("loses {}", pods.route))
                    .collect(),
                (Provider::Azure, None)
                    if !consents
                        && !self.ever(0, |t| {
                            t.0.table_of(id) == Some(after) || t.node_cluster(subnet).is_some()
                        }) =>
                {
                    let defaults = to.routes.iter().filter(|route| route.to.is_default());
                    defaults.map(|route| format!("gains {route}")).collect()
                }
                _ => Vec::new(),
            }
        });
        checks.push((Invariant::Consent, impact.map(|what| format!("the subnet {what}"))));
        checks
    }

    fn route(
        &self,
        view: &View,
        id: &ResourceId,
        change: &RouteChange,
    ) -> Vec<(Invariant, Option<String>)> {
        let truth = self.now().truth();
        let open = truth.is_netmends(id) || truth.tag(id, "netmend-mirror").is_some();
        let mut checks =
            vec![(Invariant::ForeignRoute, unless(open, "the table is somebody else's"))];
        if let Some(old) = &change.before {
            let mine =
                self.written.iter().any(|(table, route)| table == id && route.same_path(old));
            // A route that has matched a pod route in a tagged table is adopted, unless a cluster wrote it.
            let was_adopted = |t: Oracle| {
                t.tag(id, "netmend-mirror").is_some()
                    && t.aks_writing_to(id).is_none()
                    && t.owner(id).is_none()
                    && t.0.tables.get(id).is_some_and(|table| has(table, old))
                    && t.pod_routes().any(|pods| pods.route.same_path(old))
            };
            let mine = mine || self.ever(0, was_adopted);
            checks.push((
                Invariant::ForeignRoute,
                unless(mine, &format!("netmend did not write {old}")),
            ));
            let needed = |truth: Oracle| {
                truth.pod_routes().any(|PodRoute { route, aks, .. }| {
                    route.same_path(old) && aks.is_none_or(Oracle::is_staying)
                })
            };
            let stale = self.ever(view.started, |truth| !needed(truth));
            checks.push((Invariant::Pruning, unless(stale, &format!("a cluster still has {old}"))));
        }
        // A group's table on AWS takes its members' routes, which `association` judges.
        if let Some(new) = change
            .after
            .as_ref()
            .filter(|_| id.provider() == Provider::Azure || !truth.is_netmends(id))
        {
            checks.push((Invariant::ForeignRoute, self.copy(view, new)));
        }
        checks
    }

    fn copy(&self, view: &View, copy: &Route) -> Option<String> {
        let real = self
            .ever(view.started, |truth| truth.pod_routes().any(|pods| pods.route.same_path(copy)));
        unless(real, &format!("{copy} is no cluster's pod route"))
    }
}

pub fn unless(fine: bool, fault: &str) -> Option<String> {
    (!fine).then(|| fault.to_owned())
}
