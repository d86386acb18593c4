//! What a hold must be on to cover a resource or a write.
//!
//! It names only the parents that the estate shows. Those that netmend has to remember, such as an
//! address's last gateway, are left to the table in `tests/holds`.

use netmend_core::id::{Provider, ResourceId, TableRef};
use netmend_core::route::Route;
use netmend_core::step::Step;
use netmend_embedded::EVERYTHING;

use super::Oracle;
use crate::hold::{Hold, PATTERN, Way};

/// Resources, and all that they are in or belong to.
#[derive(Default)]
pub struct Family {
    pub resources: Vec<ResourceId>,
    /// The scopes and the clusters' names.
    names: Vec<String>,
}

impl Family {
    pub fn is_under(&self, hold: &Hold) -> bool {
        let ids = self.resources.iter().map(ResourceId::as_str);
        ids.chain(self.names.iter().map(String::as_str)).any(|it| it.eq_ignore_ascii_case(&hold.on))
    }
}

impl Oracle<'_> {
    pub fn family(self, id: &ResourceId) -> Family {
        let mut family = Family::default();
        self.gather(id, &mut family);
        family
    }

    /// The families of everything that a step changes. `subject` is the zone if it deletes a link.
    pub fn affected(self, step: &Step, subject: &ResourceId) -> Family {
        let mut family = self.family(subject);
        family.names.push(EVERYTHING.into());
        match step {
            Step::Delete { .. } => family.names.push(PATTERN.into()),
            Step::SetTable { before, after, .. } => {
                before
                    .iter()
                    .chain(after.iter().filter_map(TableRef::id))
                    .for_each(|table| self.gather(table, &mut family));
                let subnet = self.0.subnets.get(subject);
                if let Some(cluster) = subnet.and_then(|subnet| self.node_cluster(subnet)) {
                    self.gather(&cluster.id, &mut family);
                }
            }
            Step::SetRoutes { changes, .. } => {
                let associations = self.0.tables.get(subject).map(|table| &table.associations);
                for association in associations.into_iter().flatten() {
                    self.gather(&association.with, &mut family);
                }
                for route in changes.iter().flat_map(|c| c.before.iter().chain(&c.after)) {
                    self.gather_cluster_behind(route, &mut family);
                }
            }
            Step::CreateTable { network, routes, .. } => {
                self.gather(network, &mut family);
                routes.iter().for_each(|route| self.gather_cluster_behind(route, &mut family));
            }
            Step::SetNat { before, after, .. } => {
                before.iter().chain(after).for_each(|nat| self.gather(nat, &mut family));
            }
            Step::NameTable { .. } | Step::SetRecords { .. } | Step::CreateLink { .. } => {}
        }
        family
    }

    pub fn tag_holds(self, family: &Family) -> Vec<Hold> {
        let tagged = family.resources.iter().filter(|id| self.has_a_hold_tag(id));
        tagged.map(|id| Hold::new(id.to_string(), Way::Tag)).collect()
    }

    /// A hold of any sort that covers the family at this moment.
    pub fn hold_on(self, family: &Family) -> Option<Hold> {
        let mut given = self.1.holds.iter().filter(|hold| hold.way != Way::Unenforced);
        let given = given.find(|hold| hold.on == EVERYTHING || family.is_under(hold));
        given.cloned().or_else(|| self.tag_holds(family).pop())
    }

    /// A resource that has been deleted is nobody's parent.
    fn gather(self, id: &ResourceId, family: &mut Family) {
        let Some((scope, _)) = self.0.home(id).filter(|_| !family.resources.contains(id)) else {
            return;
        };
        family.resources.push(id.clone());
        let account = &scope.account.id;
        family.names.push(match id.provider() {
            Provider::Aws => format!("aws/{account}"),
            Provider::Azure => format!("/subscriptions/{account}"),
        });
        family.names.extend(scope.region.iter().map(|region| format!("aws/{account}/{region}")));
        family.names.extend(self.aliases(id).iter().map(|name| format!("cluster/{name}")));

        let subnet = self.0.nats.get(id).and_then(|nat| nat.subnet.as_deref());
        let cluster = self.aks_of(id).or(self.aks_writing_to(id)).map(|cluster| &cluster.id.0);
        let links = self.0.zone_contents.get(id).into_iter().flat_map(|zone| &zone.links);
        let lineage = self.lineage(id);
        (lineage.iter().chain(subnet).chain(cluster))
            .chain(links.map(|link| &link.network.0))
            .for_each(|parent| self.gather(parent, family));
    }

    /// A copy belongs to the cluster whose node it leads to.
    fn gather_cluster_behind(self, route: &Route, family: &mut Family) {
        if let Some(cluster) = self.aks_behind(route) {
            self.gather(&cluster.id, family);
        }
        family.names.extend(self.owner_behind(route).map(|name| format!("cluster/{name}")));
    }
}
