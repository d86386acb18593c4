//! What refers to a resource.

use std::collections::BTreeSet;

use super::Referrer;
use crate::id::ResourceId;
use crate::model::Resources;

pub fn referrers(seen: &Resources, id: &ResourceId) -> Vec<Referrer> {
    let mut all = BTreeSet::new();
    let mut add =
        |resource: &ResourceId, how| all.insert(Referrer { resource: resource.clone(), how });
    for table in &seen.tables {
        if table.id.0 == *id {
            table.associations.iter().for_each(|a| _ = add(&a.with, "is associated with it"));
            table
                .network
                .iter()
                .filter(|_| table.main)
                .for_each(|vpc| _ = add(vpc, "has it as its main table"));
        }
        if table.association_with(id).is_some() {
            add(&table.id, "is its route table");
        }
        if table.routes_to(id) {
            add(&table.id, "has a route to it");
        }
    }
    for nat in &seen.nats {
        nat.users
            .iter()
            .filter(|_| nat.id.0 == *id)
            .for_each(|user| _ = add(user, "is attached to it"));
        if nat.addresses.iter().any(|address| address.0 == *id) || nat.table.as_deref() == Some(id)
        {
            add(&nat.id, "uses it");
        }
    }
    for address in seen.addresses.iter().filter(|address| address.id.0 == *id) {
        address.users.iter().for_each(|user| _ = add(user, "uses it"));
    }
    for zone in &seen.zone_contents {
        for link in &zone.links {
            if zone.id.0 == *id {
                add(&link.network, "is linked to it");
            } else if link.network.0 == *id {
                add(&zone.id, "is linked to it");
            }
        }
    }
    for cluster in &seen.clusters {
        if cluster.references.contains(id) {
            add(&cluster.id, "names it in its definition");
        }
        if cluster
            .node_subnets
            .iter()
            .any(|subnet| subnet.0 == *id || subnet.top_level().as_ref() == Some(id))
        {
            add(&cluster.id, "has nodes in it");
        }
    }
    for gateway in seen.gateways.iter().filter(|it| it.subnet.as_deref() == Some(id)) {
        add(&gateway.id, "is in it");
    }
    all.into_iter().collect()
}
