//! Whether the work got done, once the faults have stopped and every feature is enforced.

use netmend_core::id::{Provider, ResourceId, TableRef};
use netmend_core::model::{Kind, Subnet, Table};
use netmend_core::route::Hop;
use netmend_core::step::Step;

use super::oracle::{Oracle, has};
use super::{Checker, Invariant};

const CAPA: &str = "sigs.k8s.io/cluster-api-provider-aws/cluster/shop";

impl Checker {
    pub fn settled(&mut self) {
        let now = self.now().clone();
        let (estate, truth) = (&now.estate, now.truth());
        for (id, _, kind) in estate.all() {
            if self.outside.as_ref().is_some_and(|scope| truth.family(id).is_under(scope)) {
                continue;
            }
            let leaked = self
                .leak(truth, id, kind)
                .or_else(|| self.left_behind(truth, id))
                .map(|fault| (Invariant::NoLeak, fault));
            let undone = (estate.subnets.get(id).filter(|subnet| truth.is_requested(subnet)))
                .and_then(|subnet| match id.provider() {
                    Provider::Azure => self.azure_subnet(truth, subnet),
                    Provider::Aws => aws_subnet(truth, subnet),
                })
                .or_else(|| self.mirror(truth, estate.tables.get(id)?))
                .map(|fault| (Invariant::Progress, fault));
            for (invariant, fault) in leaked.into_iter().chain(undone) {
                self.fail(invariant, format!("{kind} {}: {fault}", id.name()));
            }
        }
    }

    fn leak(&self, truth: Oracle, id: &ResourceId, kind: Kind) -> Option<String> {
        // CAPA makes a table for each subnet that has none, and one more for each failed retry.
        if kind == Kind::Subnet && truth.tag(id, CAPA).is_some() {
            let on_capas =
                truth.0.table_of(id).is_some_and(|table| truth.tag(table, CAPA).is_some());
            return (!on_capas).then(|| "CAPA leaks a table for it on every round".into());
        }
        let due = truth.objections(id, kind).is_empty() && truth.references(id).is_empty();
        let recreated = self.deletions.iter().any(|(.., deleted)| {
            deleted == id || (truth.owner(id) == Some("shop") && Kind::of(deleted) == Kind::of(id))
        });
        // An AWS group's table is meant to stay while members wait for consent; only one may.
        let named =
            |table: &&Table| table.tags.contains_key("Name") && truth.is_netmends(&table.id);
        let sole = truth.0.tables.values().filter(named).map(|table| &table.id.0).eq([id]);
        // So is a mirror whose subnet was found to have a peer on the pod range before it got it.
        let waits = |subnet: &Subnet| {
            truth.is_requested(subnet)
                && subnet.table.is_none()
                && id.name().contains(&format!("-{}-", subnet.id.name()))
                && truth.has_a_peer_among_pods(subnet)
                && !truth.consents(subnet)
        };
        let wanted = sole || (truth.is_netmends(id) && truth.0.subnets.values().any(waits));
        // Of a live cluster's discoverable tables that are all unattached, any one may be kept. Any
        // running machine may be the cluster's, whatever its tags say.
        let discoverable = |table: &&Table| table.tags.contains_key("kubernetes.io/cluster/old");
        let mut others = truth.0.tables.values().filter(discoverable).filter(|t| *t.id != *id);
        let kept = kind == Kind::Table
            && (truth.is_alive("old") || !truth.0.machines.is_empty())
            && truth.tag(id, "kubernetes.io/cluster/old").is_some()
            && others
                .all(|t| t.associations.is_empty() && !truth.objections(&t.id, kind).is_empty());
        (due && !recreated && !wanted && !kept).then(|| "it is unused and still there".into())
    }

    fn azure_subnet(&self, truth: Oracle, subnet: &Subnet) -> Option<String> {
        let table = truth.effective_table(subnet);
        // A node subnet gets back the table that was last on it, even somebody else's.
        let mine = truth.node_cluster(subnet).is_none()
            && table.is_some_and(|table| self.attached.get(&subnet.id.0) == Some(&table.id));
        let served = truth.served(subnet);
        let consented = table.is_some_and(|table| truth.tag(&table.id, "netmend-mirror").is_some());
        if table.is_some() && !mine && !consented {
            return None;
        }
        // It is owed no routes that would take a peer's addresses from it.
        let is_sibling = truth.node_cluster(subnet).is_none();
        if is_sibling && truth.has_a_peer_among_pods(subnet) && !truth.consents(subnet) {
            return None;
        }
        let is_served = |cluster| Oracle::is_staying(cluster) && served.contains(&cluster);
        let needed: Vec<_> =
            truth.pod_routes().filter(|pods| pods.aks.is_some_and(is_served)).collect();
        Oracle::first_lacking(table, &needed, &served).map(|route| format!("it lacks {route}"))
    }

    fn mirror(&self, truth: Oracle, table: &Table) -> Option<String> {
        let aws = table.id.provider() == Provider::Aws;
        let consented = truth.tag(&table.id, "netmend-mirror").is_some();
        // On Azure a mirror is kept for the sake of a requested subnet, and a stopped cluster keeps
        // its copies.
        let mut subnets = table.associations.iter().filter_map(|a| truth.0.subnets.get(&a.with));
        let idle = !aws
            && (!subnets.any(|subnet| truth.is_requested(subnet))
                || truth.0.clusters.values().any(|cluster| cluster.stopped));
        if idle || !(consented || (truth.is_netmends(&table.id) && !aws)) {
            return None;
        }
        let mine = self.written.iter().filter(|(id, route)| *id == *table.id && has(table, route));
        let stale = mine
            .map(|(_, route)| route)
            .find(|copy| !truth.pod_routes().any(|pods| pods.route.same_path(copy)));
        let needed: Vec<_> = truth.pod_routes().filter(|_| aws).collect();
        let missing = Oracle::first_lacking(Some(table), &needed, &[]);
        stale
            .map(|route| format!("it keeps {route}"))
            .or(missing.map(|route| format!("it lacks {route}")))
    }
}

fn aws_subnet(truth: Oracle, subnet: &Subnet) -> Option<String> {
    let current = truth.effective_table(subnet)?;
    let mut tables = truth.0.tables.values();
    let wanted = match subnet.tags.get("netmend-route-table") {
        None => tables.find(|table| current.main && truth.owner(&table.id) == Some("shop"))?,
        Some(name) if subnet.tags.contains_key(CAPA) => {
            // Public subnets of one name can always share.
            let public = |s: &&Subnet| {
                s.tags.get("netmend-route-table") == Some(name)
                    && truth
                        .effective_table(s)
                        .is_some_and(|t| t.routes.iter().any(|r| matches!(r.via, Hop::Internet(_))))
            };
            let first = truth
                .0
                .subnets
                .values()
                .find(public)
                .filter(|_| name == "public" && public(&subnet))?;
            truth.effective_table(first)?
        }
        Some(name) => match tables.find(|table| table.tags.get("Name") == Some(name)) {
            // One of netmend's that nobody is on may be half filled, and count as not yet made.
            Some(table) if !(truth.is_netmends(&table.id) && table.associations.is_empty()) => {
                table
            }
            empty => {
                let members = truth.0.subnets.values().filter(|other| truth.is_requested(other));
                let agrees = |table: &Table| {
                    Oracle::impact(current, table).is_empty()
                        && Oracle::impact(table, current).is_empty()
                };
                let agree = members.filter_map(|member| truth.effective_table(member)).all(agrees);
                let harmless = empty.is_none_or(|table| Oracle::impact(current, table).is_empty());
                return (agree && harmless).then(|| format!("nobody is on a table called {name}"));
            }
        },
    };
    let step = Step::SetTable {
        subnet: subnet.id.clone(),
        before: None,
        after: Some(TableRef::Id(wanted.id.clone())),
        association: None,
    };
    let free = (truth.consents(subnet) || Oracle::impact(current, wanted).is_empty())
        && truth.after(&step).is_none_or(|after| truth.harm(&after).is_empty());
    (free && current.id != wanted.id).then(|| format!("it is not on {}", wanted.id))
}
