//! What a change takes from the things that stay, found by trying every subnet against every place.

use std::fmt;

use netmend_core::id::{ResourceId, TableRef};
use netmend_core::model::{Association, State, Subnet};
use netmend_core::step::Step;
use netmend_embedded::Estate;

use super::Oracle;
use super::paths::{Fate, Place};

#[derive(Clone, Debug, PartialEq)]
pub struct Harm {
    pub subnet: ResourceId,
    /// The subnet, or something that sends from it, is held.
    pub is_held: bool,
    what: String,
}

impl fmt::Display for Harm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let held = if self.is_held { "held " } else { "" };
        write!(f, "{held}subnet {} {}", self.subnet.name(), self.what)
    }
}

impl Oracle<'_> {
    /// What is worse in `after` for each subnet that must keep its paths.
    pub fn harm(self, after: &Estate) -> Vec<Harm> {
        let (later, places) = (Oracle(after, self.1), self.places());
        let mut harm = Vec::new();
        for subnet in self.0.subnets.values() {
            let Some(then) = after.subnets.get(&subnet.id.0) else { continue };
            let (table, next) = (self.effective_table(subnet), later.effective_table(then));
            let (mut lost, mut diverted) = (Vec::new(), Vec::new());
            for place in places.iter().filter(|place| place.is_sought_by(subnet)) {
                let (old, new) = (self.way(subnet, table, place), later.way(then, next, place));
                // A firewall probably passes on what is for the internet. It may know nothing else.
                let worked = old.fate == Fate::Arrives
                    || (old.fate == Fate::Unseen && matches!(place, Place::Internet(_)));
                if worked && new.fate == Fate::Lost {
                    lost.push(format!("no longer reaches {place}"));
                } else if old != new {
                    diverted.push(format!("sends its packets for {place} another way"));
                }
            }
            if subnet.nat.is_some() && then.nat.is_none() {
                // Azure then gives it a way out of its own, from another address.
                let harm = if subnet.occupied == Some(true) { &mut lost } else { &mut diverted };
                harm.push("no longer leaves through its NAT gateway".into());
            }
            if lost.is_empty() && diverted.is_empty() {
                continue;
            }
            let is_held = self.sends_for_a_held_thing(subnet);
            let has_a_gateway = (after.nats.values())
                .any(|nat| nat.state != State::Deleting && nat.subnet.as_ref() == Some(&subnet.id));
            if is_held {
                lost.append(&mut diverted);
            } else if self.consents(subnet) || (self.is_deserted(subnet) && !has_a_gateway) {
                continue;
            }
            let id = &subnet.id.0;
            harm.extend(lost.into_iter().map(|what| Harm { subnet: id.clone(), is_held, what }));
        }
        harm
    }

    /// The harm of one of netmend's own steps. `had` says whether something was ever true before.
    ///
    /// Refusing to give a subnet back its table, to give nodes their cluster's table or to keep a
    /// mirror current would itself do harm. That excuses only what the subnets on that table lose,
    /// and nothing that is held.
    pub fn harm_of(
        self,
        step: &Step,
        after: &Estate,
        had: impl Fn(&dyn Fn(Oracle) -> bool) -> bool,
    ) -> Vec<Harm> {
        let is_excused = |id: &ResourceId| match step {
            Step::SetTable { subnet, after: Some(TableRef::Id(to)), .. } if subnet.0 == *id => {
                had(&|then| {
                    then.0.table_of(id) == Some(to)
                        || then.0.subnets.get(id).is_some_and(|it| then.node_cluster(it).is_some())
                })
            }
            Step::SetRoutes { table: TableRef::Id(table), changes } => {
                let mut routes = changes.iter().flat_map(|it| it.before.iter().chain(&it.after));
                let has_nodes = |it: &Subnet| self.node_cluster(it).is_some();
                self.0.table_of(id) == Some(table)
                    && routes.all(|route| route.via.is_machine())
                    && (self.0.subnets.get(id).is_some_and(has_nodes)
                        || had(&|then| then.is_a_mirror(table)))
            }
            _ => false,
        };
        let mut harm = self.harm(after);
        harm.retain(|harm| harm.is_held || !is_excused(&harm.subnet));
        harm
    }

    /// Whether a NAT gateway or a table is on the way of a subnet that must keep its paths.
    pub fn carries_a_path(self, id: &ResourceId) -> bool {
        let mut after = self.0.clone();
        after.tables.remove(id);
        after.nats.remove(id);
        !self.harm(&after).is_empty()
    }

    fn is_a_mirror(self, id: &ResourceId) -> bool {
        let mut routes = self.0.tables.get(id).into_iter().flat_map(|table| &table.routes);
        self.is_netmends(id)
            || routes.any(|route| self.pod_routes().any(|pods| pods.route.same_path(route)))
    }

    /// Whether a subnet is held, or has a held gateway, machine, interface or cluster in it.
    fn sends_for_a_held_thing(self, subnet: &Subnet) -> bool {
        let Estate { nats, machines, interfaces, .. } = self.0;
        let inside = (nats.iter().map(|(id, it)| (id, &it.subnet)))
            .chain(machines.iter().map(|(id, it)| (id, &it.subnet)))
            .chain(interfaces.iter().map(|(id, it)| (id, &it.subnet)))
            .filter(|(_, place)| place.as_ref() == Some(&subnet.id));
        let cluster = self.node_cluster(subnet).map(|cluster| &cluster.id.0);
        let mut senders = inside.map(|(id, _)| id).chain(cluster).chain([&subnet.id.0]);
        senders.any(|id| self.hold_on(&self.family(id)).is_some())
    }

    /// The routing that a step would leave, if the step changes any.
    pub fn after(self, step: &Step) -> Option<Estate> {
        let mut after;
        match step {
            Step::SetTable { subnet, after: table, .. } => {
                let table = table.as_ref().and_then(TableRef::id);
                // A table that is yet to be made cannot be judged.
                table.is_none_or(|id| self.0.tables.contains_key(&id.0)).then_some(())?;
                after = self.0.clone();
                after.subnets.get_mut(&subnet.0)?.table = table.cloned();
                for each in after.tables.values_mut() {
                    each.associations.retain(|it| it.with != subnet.0);
                    if Some(&each.id) == table {
                        each.associations.push(Association::new(subnet.0.clone()));
                    }
                }
            }
            Step::SetRoutes { table, changes } => {
                after = self.0.clone();
                let routes = &mut after.tables.get_mut(&table.id()?.0)?.routes;
                for change in changes {
                    routes.retain(|route| Some(&route.to) != change.destination());
                    routes.extend(change.after.clone());
                }
            }
            Step::SetNat { subnet, after: nat, .. } => {
                after = self.0.clone();
                after.subnets.get_mut(&subnet.0)?.nat.clone_from(nat);
            }
            Step::Delete { id, .. } if self.0.nats.contains_key(id) => {
                after = self.0.clone();
                after.nats.get_mut(id)?.state = State::Deleting;
            }
            _ => return None,
        }
        Some(after)
    }
}
