//! Breaks of gateways, endpoints, attachments, public addresses, and nodes that forward.

use std::collections::BTreeSet;

use netmend_core::id::{Provider, ResourceId};
use netmend_core::model::Service;
use netmend_core::route::Hop;
use netmend_embedded::Estate;

use super::{Breaks, at};

pub fn add(breaks: &mut Breaks<'_>) {
    nats(breaks);
    attachments(breaks);
    let healthy = breaks.healthy;
    let routes = healthy.tables.values().flat_map(|it| &it.routes);
    let gateways =
        routes.filter_map(|it| if let Hop::Internet(id) = &it.via { Some(id) } else { None });
    for id in BTreeSet::from_iter(gateways) {
        breaks.add("an internet gateway is deleted", id, |estate| {
            leave_blackholes(estate, |_, via| *via == Hop::Internet(id.clone()));
        });
    }
    for id in healthy.endpoints.keys() {
        breaks.add("an endpoint is deleted", id, |estate| {
            estate.endpoints.remove(id);
            estate.interfaces.retain(|_, it| it.serves != Some(Service::Endpoint(id.to_string())));
            for table in estate.tables.values_mut() {
                table.routes.retain(|it| it.via != Hop::Endpoint(id.to_string()));
            }
        });
    }
    for id in healthy.interfaces.values().filter(|it| !it.managed).map(|it| &it.id) {
        breaks.add("a node loses its public address", id, |estate| {
            at(&mut estate.interfaces, id).wiring.as_mut().unwrap().addresses[0].public = None;
        });
        breaks.add("a node stops forwarding", id, |estate| {
            at(&mut estate.interfaces, id).wiring.as_mut().unwrap().forwards = false;
        });
    }
    for id in healthy.nics.keys() {
        breaks.add("a node stops forwarding", id, |estate| {
            at(&mut estate.nics, id).wiring.forwards = false;
        });
        breaks.add("a node leaves its outbound pool", id, |it| at(&mut it.nics, id).pools.clear());
    }
}

/// AWS keeps a route whose target has gone. `is_dead` is given the table's VPC and the hop.
fn leave_blackholes(estate: &mut Estate, is_dead: impl Fn(&ResourceId, &Hop) -> bool) {
    for table in estate.tables.values_mut() {
        let Some(vpc) = &table.network else { continue };
        table.routes.iter_mut().for_each(|it| it.blackhole |= is_dead(vpc, &it.via));
    }
}

fn nats(breaks: &mut Breaks<'_>) {
    for (id, nat) in &breaks.healthy.nats {
        let free = |estate: &mut Estate| {
            nat.addresses.iter().for_each(|it| at(&mut estate.addresses, it).users.clear());
        };
        breaks.add("a NAT gateway is deleted", id, |estate| {
            free(estate);
            estate.nats.remove(id);
            nat.users.iter().for_each(|it| at(&mut estate.subnets, it).nat = None);
            leave_blackholes(estate, |_, via| *via == Hop::Nat(nat.id.clone()));
        });
        breaks.add("a NAT gateway has no public address", id, |estate| {
            free(estate);
            let nat = at(&mut estate.nats, id);
            nat.addresses.clear();
            // Azure's adapter says so outright, since a gateway may have only prefixes.
            nat.lacks_addresses = id.provider() == Provider::Azure;
            nat.assigned.iter_mut().for_each(|it| it.public = None);
        });
        for subnet in &nat.users {
            breaks.add("a subnet loses its NAT gateway", subnet, |estate| {
                at(&mut estate.subnets, subnet).nat = None;
                at(&mut estate.nats, id).users.retain(|it| it != subnet);
            });
        }
    }
}

fn attachments(breaks: &mut Breaks<'_>) {
    for (id, gateway) in &breaks.healthy.transit_gateways {
        for (index, attachment) in gateway.attachments.iter().enumerate() {
            let own = Some(Service::TransitAttachment(attachment.id.to_string()));
            breaks.add("a transit attachment is deleted", &attachment.id, |estate| {
                at(&mut estate.transit_gateways, id).attachments.remove(index);
                estate.interfaces.retain(|_, it| it.serves != own);
                for table in estate.transit_tables.values_mut() {
                    table
                        .routes
                        .iter_mut()
                        .for_each(|it| it.attachments.retain(|it| *it != attachment.id));
                    table.routes.retain(|it| !it.propagated || !it.attachments.is_empty());
                }
                let hop = Hop::Other(id.to_string());
                leave_blackholes(estate, |vpc, via| *vpc == attachment.to && *via == hop);
            });
            breaks.add("a transit attachment loses its table", &attachment.id, |estate| {
                at(&mut estate.transit_gateways, id).attachments[index].table = None;
            });
            for subnet in &attachment.subnets {
                breaks.add("a transit attachment loses a zone", subnet, |estate| {
                    let attachment = &mut at(&mut estate.transit_gateways, id).attachments[index];
                    attachment.subnets.retain(|it| it != subnet);
                    estate
                        .interfaces
                        .retain(|_, it| it.serves != own || it.subnet.as_ref() != Some(subnet));
                });
            }
        }
    }
}
