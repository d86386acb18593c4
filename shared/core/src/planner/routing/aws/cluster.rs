//! What associating and mirroring both ask about a cluster in a VPC.

use crate::facts::{Facts, Known, Subject, Vpc};
use crate::model::{Machine, Table};
use crate::owner;
use crate::planner::common::ids_of;
use crate::report::evidence::Associate;
use crate::tags::Key;

/// Whether somebody has tried to delete a table, and failed on netmend's associations.
///
/// A failed deletion counts only if those are all that is left on the table. Otherwise it would have
/// failed anyway, and the cluster may be very much alive. So may one that still has a node on the table.
pub fn is_being_deleted(
    facts: &Facts<'_>,
    subject: &Subject,
    vpc: &Vpc<'_>,
    table: &Table,
) -> Known<bool> {
    let is_ours = |with| facts.memory.of(with).association.by_netmend(&table.id);
    let is_node_on_it = |machine: &&Machine| {
        machine.subnet.as_ref().is_some_and(|id| table.association_with(id).is_some())
            && owner::memberships(&machine.tags).next().is_some()
    };
    let has_just_failed = facts.delete_failed(subject, &table.id)
        && !table.main
        && !table.associations.is_empty()
        && table.associated().all(is_ours)
        && !facts.view.in_network(&vpc.scope, &vpc.network.id)?.iter().any(is_node_on_it);
    if has_just_failed {
        facts.memory.observe(&vpc.scope, &table.id, |state| state.deletion.blocked = true);
    }
    Ok(has_just_failed || facts.memory.of(&table.id).deletion.blocked)
}

/// Why no table answers to a cluster's name. The cluster may simply not exist yet.
pub fn no_such_cluster<'a>(
    facts: &Facts<'a>,
    vpc: &Vpc<'a>,
    key: Key,
    cluster: &str,
) -> Known<Associate> {
    let tags = vpc.tables.iter().flat_map(|table| owner::owner_tags(&table.tags));
    let known: Vec<_> = tags.map(|tag| tag.cluster.to_owned()).collect();
    let miscased = known.iter().any(|name| name.eq_ignore_ascii_case(cluster));
    let untagged = if miscased { Vec::new() } else { vpc.untagged_candidates(facts, cluster)? };
    let cluster = cluster.to_owned();
    Ok(if untagged.is_empty() {
        Associate::NoSuchCluster { key, cluster, known }
    } else {
        Associate::UntaggedTables { key, cluster, tables: ids_of(&untagged) }
    })
}
