//! Running nodes that have no pod route. A trace follows the routes that exist, and so misses these.

use std::collections::BTreeSet;
use std::net::IpAddr;

use itertools::Itertools;

use super::breakage::Breakage;
use crate::facts::azure::{Routing, Source};
use crate::facts::pods::{ipv4_hops, is_wider_than_any_node};
use crate::facts::{Facts, Known, Vpc, all};
use crate::model::State;
use crate::owner;
use crate::report::evidence::{Broken, Unrouted};
use crate::route::Hop;

/// For an AKS cluster that is at rest. `addresses` has the primary address of each running node's
/// NIC. Without it, the number of nodes decides.
pub fn unrouted_on_azure(source: &Source<'_>, addresses: Option<&[IpAddr]>) -> Option<Breakage> {
    let aks = source.cluster.filter(|it| it.kubenet && it.state == State::Ready && !it.stopped)?;
    let table = source.table.filter(|_| source.routing == Routing::Routed)?.id.clone();
    let hops = ipv4_hops(source.pod_routes());
    if let Some(addresses) = addresses {
        let lacking = addresses.iter().filter(|it| it.is_ipv4() && !hops.contains(it));
        return named(&source.name, lacking.sorted().map(IpAddr::to_string));
    }
    let (cluster, running, routed) = (source.name.clone(), aks.nodes?, hops.len());
    (routed < running).then(|| broken(Unrouted::Counted { cluster, table, running, routed }))
}

/// Nothing on AWS says that a cluster routes its pods, so only one that has some pod route is judged.
pub fn unrouted_on_aws<'a>(
    facts: &Facts<'a>,
    vpc: &Vpc<'a>,
    cluster: &str,
) -> Known<Option<Breakage>> {
    let tables = Some(vpc.named(facts, cluster)).filter(|it| !it.directly);
    let tables = tables.into_iter().flat_map(|it| it.tables);
    let routes = all(tables.map(|table| vpc.pod_routes(facts, table)))?.concat();
    // A node may double as a VPN's router, which does not show that pods are routed.
    if routes.iter().all(|route| is_wider_than_any_node(route)) {
        return Ok(None);
    }
    let hops: BTreeSet<_> = (routes.iter())
        .filter_map(|it| if let Hop::Instance { id, .. } = &it.via { id.as_deref() } else { None })
        .collect();
    let machines = vpc.machines_of(facts, &facts.view.aliases(&vpc.scope, cluster))?;
    let nodes = machines.iter().filter(|it| owner::runs_pods(it));
    let lacking = nodes.map(|it| it.id.as_str()).filter(|id| !hops.contains(id));
    Ok(named(cluster, lacking.sorted().map(str::to_owned)))
}

fn named(cluster: &str, nodes: impl Iterator<Item = String>) -> Option<Breakage> {
    let (cluster, nodes) = (cluster.to_owned(), nodes.dedup().collect_vec());
    (!nodes.is_empty()).then(|| broken(Unrouted::Named { cluster, nodes }))
}

fn broken(nodes: Unrouted) -> Breakage {
    Breakage { what: Broken::Unrouted { nodes }, fix: None }
}
