//! What a subnet would lose by moving from one table to another.

use crate::model::Table;
use crate::route::{Hop, Route};

/// Each loss, as the end of a sentence that starts "it would". Gaining a route is not one.
pub fn losses(before: &Table, after: &Table) -> Vec<String> {
    let mut losses = Vec::new();
    for old in before.routes.iter().filter(|route| !route.blackhole) {
        // Of two routes to one destination, the static one is used.
        let outranked = |route: &Route, table: &Table| {
            route.propagated && table.routes.iter().any(|r| r.to == route.to && !r.propagated)
        };
        if outranked(old, before) {
            continue;
        }
        match after.routes.iter().find(|new| new.to == old.to && !outranked(new, after)) {
            Some(new) if new.same_path(old) => {}
            Some(new) => {
                losses.push(format!("send {} to {} instead of {}", old.to, new.via, old.via))
            }
            // A VPN gateway's routes go with its propagation, below. A Route Server's do not.
            None if old.via == Hop::Local
                || (old.propagated && before.propagation.contains(&old.via.to_string())) => {}
            None => losses.push(format!("lose {old}")),
        }
        let diverts =
            |new: &&Route| diverts(new, old) && !before.routes.iter().any(|r| r.to == new.to);
        losses.extend(
            after
                .routes
                .iter()
                .filter(diverts)
                .map(|new| format!("send {} to {} instead of {}", new.to, new.via, old.via)),
        );
    }
    let stopped = before.propagation.iter().filter(|gateway| !after.propagation.contains(gateway));
    losses.extend(stopped.map(|gateway| format!("lose the routes that {gateway} propagates")));
    if before.bgp_disabled != after.bgp_disabled {
        let state = if after.bgp_disabled { "off" } else { "on" };
        losses.push(format!("turn BGP route propagation {state}"));
    }
    if is_public(after) && !is_public(before) {
        losses.push("become public".to_owned());
    }
    losses
}

/// A narrower route takes part of a wider one's traffic. Pod routes are meant to, and everything is
/// narrower than a default route.
fn diverts(new: &Route, old: &Route) -> bool {
    let narrower =
        new.to.prefix().zip(old.to.prefix()).is_some_and(|(new, old)| old.contains(&new));
    let pods = matches!(new.via, Hop::Instance { .. } | Hop::Ip(_)) && old.via != Hop::Local;
    narrower && !pods && !old.to.is_default() && !new.via.same_target(&old.via)
}

pub fn is_public(table: &Table) -> bool {
    table.routes.iter().any(|route| matches!(route.via, Hop::Internet(_)))
}
