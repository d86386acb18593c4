//! A subnet without nodes that must reach pods, such as an Application Gateway's.

use super::source::{Source, Standing};
use super::{Vnet, made_prefix};
use crate::finding::Reason;
use crate::id::{Scope, TableId};
use crate::model::{Subnet, Table};
use crate::plan::mirror::{Diff, Feed, is_copy};
use crate::plan::{Decision, Decisions, Planner, impact};
use crate::policy::Feature;
use crate::route::{Hop, overlap};
use crate::step::Step;
use crate::tags::{self, Key};
use crate::text;
use crate::view::Unknown;

type Refusal = (Reason, String);

struct Sibling<'a, 'p, 's> {
    planner: &'p mut Planner<'a>,
    vnet: &'p Vnet<'a, 's>,
    subnet: &'p Subnet,
    current: Option<&'a Table>,
}

pub fn plan<'a>(
    planner: &mut Planner<'a>,
    vnet: &Vnet<'a, '_>,
    subnet: &Subnet,
    sources: &[&Source<'a>],
) -> Decisions {
    let current = match &subnet.table {
        Some(id) => Some(planner.view.table(&vnet.subject.scope, id)?.ok_or_else(|| {
            Unknown::Failed(format!("route table {}: it is attached but was not found", id.name()))
        })?),
        None => None,
    };
    let mut sibling = Sibling { planner, vnet, subnet, current };
    let (serving, refusals) = sibling.screen(sources);
    let mut decisions: Vec<_> =
        refusals.into_iter().map(|(why, text)| sibling.decide(why, text)).collect();
    let mut rest = sibling.serve(&serving, sources)?;
    if !decisions.is_empty() {
        rest.retain(|decision| decision.finding.outcome != crate::finding::Outcome::Ok);
    } else if rest.is_empty() {
        rest.push(sibling.decide(Reason::NoRoutesNeeded, nothing_needed(vnet, sources)));
    }
    let guard =
        |decision| serving.iter().fold(decision, |d: Decision, source| d.guarded_by(&source.key));
    decisions.extend(rest.into_iter().map(guard));
    Ok(decisions)
}

fn nothing_needed(vnet: &Vnet<'_, '_>, sources: &[&Source<'_>]) -> String {
    let served: Vec<_> = sources.iter().filter(|source| source.served).collect();
    match (&served[..], &vnet.wishes.clusters[..]) {
        ([], []) => "No cluster has nodes in this VNet yet. One in a peered VNet must be named in netmend-clusters.".to_owned(),
        ([], named) => {
            let hint = named.iter().map(|name| text::suggestion(name, sources.iter().map(|s| s.name.as_str())));
            format!("No cluster named {} was found in the policy's subscriptions.{}", text::list(named), hint.collect::<String>())
        }
        _ => format!("{}.", text::list(served.iter().map(|source| source.without_need()))),
    }
}

pub fn consents(planner: &Planner<'_>, table: &Table, source: &Source<'_>) -> bool {
    let wishes = planner.view.wishes(&table.id, &table.tags);
    wishes.mirror.iter().any(|name| name.eq_ignore_ascii_case(&source.name))
}

pub fn foreign_table(scope: &Scope, table: &TableId, sources: &[&Source<'_>]) -> String {
    let names = sources.iter().map(|source| source.name.as_str()).collect::<Vec<_>>().join(" ");
    format!(
        "It has {}, which netmend will not replace. To have the pod routes copied into that, add \
         {names} to its {} tag: {}",
        table.name(),
        Key::Mirror,
        tags::command(scope, table, Key::Mirror, &names)
    )
}

impl<'a> Sibling<'a, '_, '_> {
    fn decide(&self, reason: Reason, message: String) -> Decision {
        self.vnet.decide(&self.subnet.id, reason, message)
    }

    fn set_table(&self, after: Option<&TableId>) -> Step {
        let (subnet, before) = (self.subnet.id.clone(), self.subnet.table.clone());
        Step::SetTable { subnet, before, after: after.cloned(), association: None }
    }

    /// The id and `netmend-made` value of this subnet's own mirror. Each subnet has its own, so that
    /// what one is refused does not affect another.
    fn own_mirror(&self) -> (TableId, String) {
        let network = &self.vnet.network.id;
        let suffix: String = text::digest(self.subnet.id.key()).chars().take(8).collect();
        // ARM allows 80 characters.
        let name: String =
            format!("{}-{}", network.name(), self.subnet.id.name()).chars().take(63).collect();
        let group = network.group().map(|group| group.to_string()).unwrap_or_default();
        let id = format!("{group}/providers/Microsoft.Network/routeTables/netmend-{name}-{suffix}");
        (TableId::new(&id), format!("{}-{suffix}", made_prefix(network)))
    }

    /// The name and the tag are enough to keep a mirror current after the ledger is lost.
    fn is_own_mirror(&self, table: &Table) -> bool {
        let wishes = self.planner.view.wishes(&table.id, &table.tags);
        let (id, made) = self.own_mirror();
        table.id == id
            && (wishes.made == Some(made.clone())
                || self.planner.input.book.made.contains_key(&made))
    }

    /// Whether the subnet reaches this cluster's pods now, or did until its table was removed.
    fn is_incumbent(&self, source: &Source<'a>) -> bool {
        let last = self.planner.record(&self.subnet.id).last_table.as_ref();
        let Some(id) = self.subnet.table.as_ref().or(last) else { return false };
        let (record, feed) = (self.planner.record(id), source.feed());
        let routes = self.current.iter().flat_map(|table| &table.routes);
        source.uses(id)
            || record.copied.contains_key(&source.key)
            || routes.into_iter().any(|route| is_copy(record, route) && feed.wrote(record, route))
    }

    /// Splits the clusters that need routes into those that can be served and those that cannot.
    /// Whichever works now keeps working.
    fn screen<'x>(&self, sources: &[&'x Source<'a>]) -> (Vec<&'x Source<'a>>, Vec<Refusal>) {
        let mut refusals = Vec::new();
        let mut reachable = Vec::new();
        for &source in sources.iter().filter(|source| source.served && source.needs_routes()) {
            match self.no_path(source) {
                Some(message) => refusals.push((Reason::NoPath, message)),
                None => reachable.push((source, self.is_incumbent(source))),
            }
        }
        let mut serving = Vec::new();
        for &(source, incumbent) in &reachable {
            let mut rivals =
                reachable.iter().map(|(other, _)| *other).filter(|other| other.key != source.key);
            let clash =
                rivals.find_map(|rival| clash(source, rival)).or_else(|| self.hijack(source));
            match clash.filter(|_| !incumbent) {
                Some(refusal) => refusals.push(refusal),
                // A migrating cluster's table goes before its pods stop needing the copies.
                None if source.table.is_none()
                    && !(incumbent && source.standing == Standing::Migrating) =>
                {
                    refusals.push(source.without_table());
                }
                None => serving.push(source),
            }
        }
        (serving, refusals)
    }

    fn no_path(&self, source: &Source<'_>) -> Option<String> {
        let here = self.vnet.network;
        let name = &source.name;
        let Some(home) = source.home else {
            return Some(format!("The VNet of cluster {name}'s nodes was not found."));
        };
        let peers = |from: &crate::model::Network, to: &crate::model::Network| {
            from.peerings.iter().any(|peering| peering.remote == to.id && peering.connected)
        };
        (home.id != here.id && !(peers(here, home) && peers(home, here))).then(|| {
            format!(
                "The nodes of cluster {name} are in {}. Routes to them work only once that and {} are \
                 peered in both directions.",
                home.id.name(),
                here.id.name()
            )
        })
    }

    /// Pod routes for addresses of this VNet would take its own traffic away.
    fn hijack(&self, source: &Source<'_>) -> Option<Refusal> {
        let remote = source.home.is_some_and(|home| home.id != self.vnet.network.id);
        let range = overlap(&source.pod_space(), &self.vnet.network.ranges).filter(|_| remote)?;
        let message = format!(
            "The pod range {range} of cluster {} overlaps this VNet's own addresses.",
            source.name
        );
        Some((Reason::PodRangeOverlap, message))
    }

    fn serve(&mut self, serving: &[&Source<'a>], sources: &[&Source<'a>]) -> Decisions {
        let leavers: Vec<_> =
            sources.iter().copied().filter(|s| s.served && !s.needs_routes()).collect();
        let Some(current) = self.current else { return self.attach(serving) };

        if self.is_own_mirror(current) {
            return Ok(self.keep_own_mirror(current, serving, &leavers, sources));
        }
        let attached = self.planner.record(&self.subnet.id).attached.contains_key(&current.id);
        // Never write into a live cluster's own table, whatever it is tagged with.
        if let Some(user) = sources.iter().find(|source| source.uses(&current.id)) {
            // A table that the user brought outlives the cluster, so it blocks nothing.
            let blocks = user.owns(&current.id) && user.standing != Standing::NotRouted;
            return match serving {
                [only]
                    if only.key == user.key
                        && !(blocks && only.standing == Standing::Migrating) =>
                {
                    let message = format!(
                        "It has {}, the table of cluster {}.",
                        current.id.name(),
                        user.name
                    );
                    Ok(vec![self.decide(Reason::Converged, message)])
                }
                [] if user.served && !user.needs_routes() && (attached || blocks) => {
                    let message = format!(
                        "{}, and its table cannot be deleted while this subnet has it.",
                        user.without_need()
                    );
                    let decision = self.decide(Reason::ClusterLeaving, message);
                    Ok(vec![decision.with_steps(Feature::Associate, vec![self.set_table(None)])])
                }
                [] => Ok(Vec::new()),
                // A cluster that is only refused for now may work again, and keeps its table.
                _ if user.served
                    && user.needs_routes()
                    && !serving.iter().any(|s| s.key == user.key) =>
                {
                    Ok(Vec::new())
                }
                _ if attached || (blocks && user.served && user.standing != Standing::Routed) => {
                    self.attach(serving)
                }
                _ => {
                    let message = format!(
                        "It has {}, the table of cluster {}, which netmend did not attach and may not write \
                         to. Detach it, and netmend gives the subnet the routes of {}.",
                        current.id.name(),
                        user.name,
                        text::list(serving.iter().map(|source| &source.name))
                    );
                    Ok(vec![self.decide(Reason::ForeignTable, message)])
                }
            };
        }

        let (allowed, refused): (Vec<_>, Vec<_>) =
            serving.iter().copied().partition(|source| consents(self.planner, current, source));
        if attached && allowed.is_empty() {
            return self.attach(serving);
        }
        let mut decisions = Vec::new();
        if !refused.is_empty() {
            let message = foreign_table(&self.vnet.subject.scope, &current.id, serving);
            decisions.push(self.decide(Reason::ForeignTable, message));
        }
        let leavers = leavers.into_iter().filter(|source| consents(self.planner, current, source));
        let feeds: Vec<_> = allowed.into_iter().chain(leavers).map(Source::feed).collect();
        decisions.extend(self.planner.keep_mirror(
            self.vnet.subject,
            &self.subnet.id,
            current,
            &feeds,
        ));
        Ok(decisions)
    }

    fn keep_own_mirror(
        &mut self,
        table: &Table,
        serving: &[&Source<'a>],
        leavers: &[&Source<'a>],
        sources: &[&Source<'a>],
    ) -> Vec<Decision> {
        let feeds: Vec<_> = serving.iter().chain(leavers).map(|source| source.feed()).collect();
        let diff = Diff::new(self.planner.record(&table.id), table, &feeds);
        let mut decisions =
            self.planner.keep_mirror(self.vnet.subject, &self.subnet.id, table, &feeds);
        let needed = sources.iter().any(|source| source.served && source.needs_routes());
        if needed || leavers.is_empty() || !diff.result(table).is_empty() || table.bgp_disabled {
            return decisions;
        }
        let why = text::list(leavers.iter().map(|source| source.without_need()));
        let message =
            format!("{why}, so netmend empties and detaches its own table {}.", table.id.name());
        let mut steps = decisions.pop().map(|pruning| pruning.finding.steps).unwrap_or_default();
        steps.push(self.set_table(None));
        vec![self.decide(Reason::ClusterLeaving, message).with_steps(Feature::Mirror, steps)]
    }

    /// Gives the subnet a table, in place of none or of one that netmend may take away.
    fn attach(&mut self, serving: &[&Source<'a>]) -> Decisions {
        let (source, table) = match serving {
            [] => return Ok(Vec::new()),
            [source] => (source, source.table),
            _ => {
                let names = text::list(serving.iter().map(|source| &source.name));
                let why =
                    format!("It needs the tables of several clusters ({names}) and can take one");
                return self.attach_mirror(serving, (Reason::SeveralClusters, why));
            }
        };
        let Some(table) = table else { return Ok(Vec::new()) };
        if let Some(refusal) = self.why_not_share(source, table) {
            return self.attach_mirror(serving, refusal);
        }
        let message = format!(
            "It cannot reach the pods of cluster {} without {}, which has {}.",
            source.name,
            table.id.name(),
            text::count(source.pod_routes().len(), "pod route")
        );
        let steps = vec![self.set_table(Some(&table.id))];
        Ok(vec![
            self.decide(Reason::MissingAssociation, message).with_steps(Feature::Associate, steps),
        ])
    }

    fn why_not_share(&self, source: &Source<'a>, table: &Table) -> Option<Refusal> {
        let (name, network) = (table.id.name(), self.vnet.network);
        if table.id.azure_scope() != network.id.azure_scope() || table.location != network.location
        {
            return Some((
                Reason::CrossScope,
                format!("{name} is in another subscription or region"),
            ));
        }
        if source.standing == Standing::Migrating {
            let why = format!(
                "{}, which deletes {name} and is blocked while this subnet has it",
                source.without_need()
            );
            return Some((Reason::RouteImpact, why));
        }
        let others = || table.routes.iter().filter(|route| !source.is_pod_route(route));
        // A v2 gateway rejects such a table, so consent cannot make sharing work where a mirror can.
        let rejected = self.subnet.app_gateway
            && self.planner.input.policy.enforces(Feature::Mirror)
            && others()
                .any(|route| route.to.is_default() && !matches!(route.via, Hop::Internet(_)));
        if self.vnet.wishes.allow_route_change && !rejected {
            None
        } else if others().next().is_some() {
            Some((
                Reason::RouteImpact,
                format!("{name} would also give it {}", text::list(others())),
            ))
        } else {
            table.bgp_disabled.then(|| {
                (Reason::RouteImpact, format!("{name} would turn BGP route propagation off"))
            })
        }
    }

    fn attach_mirror(&mut self, serving: &[&Source<'a>], (reason, why): Refusal) -> Decisions {
        let (policy, scope) = (self.planner.input.policy, &self.vnet.subject.scope);
        let (id, made) = self.own_mirror();
        let feeds: Vec<Feed<'_>> = serving.iter().map(|source| source.feed()).collect();
        let routes = text::count(feeds.iter().map(|feed| feed.routes.len()).sum(), "pod route");
        if !policy.enforces(Feature::Mirror) {
            let message = format!(
                "{why}. With \"mirror\" in the policy's `enforce`, netmend would give this subnet a \
                 table of its own with {routes} and nothing else."
            );
            return Ok(vec![self.decide(reason, message)]);
        }

        let existing = self.planner.view.table(scope, &id)?;
        if existing.is_some_and(|table| !self.is_own_mirror(table)) {
            let message = format!(
                "{why}, and somebody else's table has the name {}. Rename or delete that.",
                id.name()
            );
            return Ok(vec![self.decide(Reason::ForeignTable, message)]);
        }
        let mut mirror = existing.cloned().unwrap_or_else(|| Table::new(id.clone()));
        let diff = Diff::new(self.planner.record(&id), &mirror, &feeds);
        if let Some(message) = diff.over_quota(&mirror, policy.route_quota(scope.provider())) {
            return Ok(vec![self.decide(Reason::RouteQuota, message)]);
        }
        mirror.routes = diff.result(&mirror);

        let leaving = |table: &&Table| !serving.iter().any(|source| source.uses(&table.id));
        let losses = self
            .current
            .filter(|table| !leaving(table))
            .map(|table| impact::losses(table, &mirror));
        if let Some(losses) =
            losses.filter(|l| !l.is_empty() && !self.vnet.wishes.allow_route_change)
        {
            let consent =
                tags::command(scope, &self.vnet.network.id, Key::AllowRouteChange, "true");
            let message = format!(
                "{why}, but on a mirror it would {}. To accept that: {consent}",
                text::list(losses)
            );
            return Ok(vec![self.decide(Reason::RouteImpact, message)]);
        }

        let fill = match existing {
            None => Some(Step::CreateTable {
                table: id.clone(),
                network: self.vnet.network.id.clone(),
                location: self.vnet.network.location.clone(),
                tags: [(Key::Made.to_string(), made)].into(),
                routes: mirror.routes,
            }),
            Some(_) if diff.changes.is_empty() => None,
            Some(_) => Some(Step::SetRoutes { table: id.clone(), changes: diff.changes }),
        };
        let migrating = serving.iter().any(|source| source.standing == Standing::Migrating);
        let reason = if migrating && self.current.is_some() {
            Reason::ClusterLeaving
        } else {
            Reason::MissingAssociation
        };
        let message =
            format!("{why}, so it gets a table of netmend's own with {routes} and nothing else.");
        let steps = fill.into_iter().chain([self.set_table(Some(&id))]).collect();
        let mut decision = self.decide(reason, message).with_steps(Feature::Mirror, steps);
        decision.claim.copies = Some((id, diff.copies));
        Ok(vec![decision])
    }
}

/// Why one table cannot serve `source` as well as `rival`.
fn clash(source: &Source<'_>, rival: &Source<'_>) -> Option<Refusal> {
    let (name, other) = (&source.name, &rival.name);
    if let Some(range) = overlap(&source.pod_space(), &rival.pod_space()) {
        return Some((
            Reason::PodRangeOverlap,
            format!(
                "The pod range {range} of cluster {name} overlaps that of {other}, so {name} is not served. \
             Give it another range, or name the one to serve in netmend-clusters."
            ),
        ));
    }
    let shared = source.nodes.iter().find(|subnet| rival.has_nodes_in(subnet))?;
    Some((
        Reason::SeveralClusters,
        format!(
            "Clusters {name} and {other} both have nodes in {}, so {name} is not served. Give each a node \
         subnet of its own.",
            shared.id.name()
        ),
    ))
}
