//! Copies of pod routes, on either cloud.

use std::fmt;

use super::declare::evidence;
use crate::id::TableId;
use crate::route::{Destination, Route, RouteChange};
use crate::tags::Key;
use crate::text::{count, list};

evidence! {
    Mirror {
        Current { table: TableId, routes: usize, sources: Vec<String>, left_out: Vec<Route> } => Converged,
            "Table {table:#} has copies of {} of {}.{}", count(*routes, "pod route"), list(sources), not_copied(left_out);
        Behind { table: TableId, sources: Vec<String>, tally: Tally }
            => if tally.added > 0 { MissingRoute } else { StaleRoute },
            "Table {table:#} is not up to date with the pod routes of {}: {tally}.", list(sources);
        Left { table: TableId, sources: Vec<String>, tally: Tally } => ClusterLeaving,
            "Table {table:#} no longer needs the pod routes of {}: {tally}.", list(sources);
        InTheWay { table: TableId, routes: Vec<Route> } => RouteImpact,
            "Table {table:#} already has {}, which netmend did not write and will not change. Remove \
             that to let the pod routes in.", list(routes);
        Doubted { table: TableId, routes: Vec<Route> } => Ambiguous,
            "{table:#} has copies of {}, whose next hops do not have the cluster's tag. If those are \
             nodes, tag them. If not, remove the copies. Until then they stay, and new routes to \
             untagged instances are not copied.", list(routes);
        Full { table: TableId, needed: usize, quota: usize } => RouteQuota,
            "Table {table:#} would need {needed} routes and the quota is {quota}. Remove routes from it, \
             or have the quota raised and set route_quota in the policy.";
        Taken { table: TableId, cluster: String, prefixes: Vec<Destination>, rival: String }
            => PodRangeOverlap,
            "Table {table:#} cannot route {} to cluster {cluster}, because {rival} has those addresses \
             there. Its other pod routes are copied. Give the clusters separate pod ranges.",
            list(prefixes);
        Overlapping { cluster: String, rival: String } => PodRangeOverlap,
            "The pod routes of cluster {cluster} overlap those of {rival}, so they are not copied.";
        NoPodRoutes { cluster: String } => NoRoutesNeeded, "Cluster {cluster} has no pod routes.";
        SeveralSources { cluster: String, tables: Vec<TableId> } => Ambiguous,
            "Several tables of cluster {cluster} have different pod routes ({}). Tag all but its \
             own {}.", list(tables), Key::Mirror;
        /// The cluster that it asks to mirror writes to it directly.
        IsTheSource { cluster: String } => Converged,
            "Cluster {cluster} writes its own pod routes here, so netmend writes nothing.";
        IsAnothersSource { cluster: String } => InUse,
            "Cluster {cluster} writes its own pod routes here, so netmend writes nothing.";
    }
}

fn not_copied(routes: &[Route]) -> String {
    if routes.is_empty() {
        return String::new();
    }
    format!(" It leaves out {}, which netmend does not take for a route to a node.", list(routes))
}

/// How many routes a write changes in each way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tally {
    added: usize,
    repointed: usize,
    removed: usize,
}

impl Tally {
    pub fn of(changes: &[RouteChange]) -> Self {
        let added = changes.iter().filter(|change| change.before.is_none()).count();
        let removed = changes.iter().filter(|change| change.after.is_none()).count();
        Self { added, repointed: changes.len().saturating_sub(added + removed), removed }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [(self.added, "add"), (self.repointed, "re-point"), (self.removed, "remove")];
        let parts = parts.iter().filter(|(routes, _)| *routes > 0);
        f.write_str(&list(parts.map(|(routes, verb)| format!("{routes} to {verb}"))))
    }
}

impl crate::report::Offers for Tally {}
