//! Breaks of routes, of tables' associations, and of peerings.

use netmend_core::id::Provider;
use netmend_core::model::Table;
use netmend_core::route::{Destination, Hop, Route};

use super::{Breaks, at};

pub fn add(breaks: &mut Breaks<'_>) {
    for table in breaks.healthy.tables.values() {
        routes(breaks, table);
        for subnet in table.associations.iter().map(|it| &it.with) {
            breaks.add("a subnet loses its table", subnet, |estate| {
                at(&mut estate.tables, &table.id).associations.retain(|it| it.with != *subnet);
                at(&mut estate.subnets, subnet).table = None;
            });
        }
    }
    transit_routes(breaks);
    peerings(breaks);
}

fn routes(breaks: &mut Breaks<'_>, table: &Table) {
    for (index, route) in table.routes.iter().enumerate().filter(|(_, it)| it.via != Hop::Local) {
        let subject = format!("{route} in {:#}", table.id);
        breaks.add("a route is removed", &subject, |estate| {
            at(&mut estate.tables, &table.id).routes.remove(index);
        });
        for via in wrong_hops(breaks, table, route) {
            breaks.add("a route leads elsewhere", format!("{subject}, to {via}"), |estate| {
                at(&mut estate.tables, &table.id).routes[index].via = via;
            });
        }
    }
}

fn wrong_hops(breaks: &Breaks<'_>, table: &Table, route: &Route) -> Vec<Hop> {
    let is_for_pods = |it: &Route| {
        let pods = breaks.healthy.clusters.values().flat_map(|it| &it.pod_ranges);
        matches!(it.via, Hop::Instance { .. })
            || pods
                .into_iter()
                .any(|pods| matches!(it.to, Destination::Prefix(to) if pods.contains(&to)))
    };
    let other_node =
        table.routes.iter().find(|it| is_for_pods(route) && is_for_pods(it) && *it != route);
    let mut hops = Vec::from_iter(other_node.map(|it| it.via.clone()));
    if table.id.provider() == Provider::Azure {
        let nobody = Hop::Ip("192.168.255.4".parse().unwrap());
        hops.extend([Hop::Other("None".into()), Hop::Internet("Internet".into()), nobody]);
    } else if matches!(route.via, Hop::Nat(_)) {
        let siblings = breaks.healthy.tables.values().filter(|it| it.network == table.network);
        let mut all = siblings.flat_map(|it| &it.routes).map(|it| it.via.clone());
        hops.extend(all.find(|it| matches!(it, Hop::Internet(_))));
    } else if matches!(route.via, Hop::Internet(_)) {
        let beside = breaks.healthy.nats.values().find(|nat| {
            table.associations.iter().any(|it| nat.subnet.as_deref() == Some(&it.with))
        });
        hops.extend(beside.map(|it| Hop::Nat(it.id.clone())));
    }
    hops
}

fn transit_routes(breaks: &mut Breaks<'_>) {
    for (id, table) in &breaks.healthy.transit_tables {
        for (index, route) in table.routes.iter().enumerate() {
            let subject = format!("{} in {id}", route.to);
            breaks.add("a transit route is removed", &subject, |estate| {
                at(&mut estate.transit_tables, id).routes.remove(index);
            });
            breaks.add("a transit route is a blackhole", &subject, |estate| {
                let route = &mut at(&mut estate.transit_tables, id).routes[index];
                (route.attachments, route.propagated) = (Vec::new(), false);
            });
        }
    }
}

fn peerings(breaks: &mut Breaks<'_>) {
    for (id, vnet) in &breaks.healthy.networks {
        for (index, peering) in vnet.peerings.iter().enumerate() {
            let subject = format!("{id:#} to {:#}", peering.remote);
            breaks.add("a peering is deleted", &subject, |estate| {
                at(&mut estate.networks, id).peerings.remove(index);
                let far_side = at(&mut estate.networks, &peering.remote).peerings.iter_mut();
                far_side.filter(|it| it.remote.0 == *id).for_each(|it| it.connected = false);
            });
            breaks.add("a peering refuses forwarded traffic", &subject, |estate| {
                at(&mut estate.networks, id).peerings[index].forwarded = Some(false);
            });
            breaks.add("a peering allows no access", &subject, |estate| {
                at(&mut estate.networks, id).peerings[index].access = Some(false);
            });
        }
    }
}
