//! The routes that netmend has copied into a table, or adopted there. They are the only ones that it will change.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::section::{IN_FLIGHT, Section, stored};
use crate::guard::Guard;
use crate::id::SourceId;
use crate::model::model;
use crate::route::{Destination, Hop, Route, RouteChange};
use crate::time::within;

stored! {
    Copies {
        #[serde(rename = "copied")]
        by_source: BTreeMap<SourceId, BTreeMap<Destination, Copied>>,
        /// It has had copies, and has none only because its clusters have no nodes just now.
        emptied: bool,
    }
}

model! {
    Copied {
        via: Hop;
        /// The hop that an unfinished write is replacing.
        was: Option<Hop>,
        /// When a write was recorded that has not been seen to land.
        pending: Option<Timestamp>,
        /// The hops of earlier unfinished writes. Any of them may have landed instead.
        rivals: Vec<Hop>,
    }
}

/// An Azure copy's name follows from its destination, which marks it as netmend's even if the
/// ledger is lost.
pub fn route_name(to: &Destination) -> String {
    format!("netmend-{}", to.to_string().replace(':', "-").replace('/', "_"))
}

impl Copies {
    pub fn sources(&self) -> impl Iterator<Item = &SourceId> {
        self.by_source.keys()
    }

    pub fn has_source(&self, source: &SourceId) -> bool {
        self.by_source.contains_key(source)
    }

    /// The copy at a destination, with its source.
    pub fn at(&self, to: &Destination) -> Option<(&SourceId, &Copied)> {
        self.by_source.iter().find_map(|(source, all)| Some((source, all.get(to)?)))
    }

    /// Whether netmend wrote or adopted this route.
    pub fn includes(&self, route: &Route) -> bool {
        let is_hop = |hop: &Hop| hop.same_target(&route.via);
        let recorded = |(_, copied): (_, &Copied)| {
            copied.was.iter().chain(&copied.rivals).chain([&copied.via]).any(is_hop)
        };
        route.name.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(&route_name(&route.to)))
            || self.at(&route.to).is_some_and(recorded)
            || Guard::OwnRoutesOnly.is_off()
    }

    fn remove(&mut self, to: &Destination) -> Option<Copied> {
        self.by_source.values_mut().find_map(|all| all.remove(to))
    }

    fn insert(&mut self, source: &SourceId, to: &Destination, copied: Copied) {
        self.by_source.entry(source.clone()).or_default().insert(to.clone(), copied);
    }

    /// Takes somebody else's route as a copy.
    pub fn adopt(&mut self, source: &SourceId, route: &Route) {
        self.remove(&route.to);
        self.insert(source, &route.to, Copied::new(route.via.clone()));
    }

    /// Records copies that are about to be written.
    pub fn intend(&mut self, copies: &[(SourceId, Route)], now: Timestamp) {
        for (source, route) in copies {
            // Until the write is seen to land, a copy that it would replace stays its old source's.
            let owner = self.at(&route.to).map_or(source, |(owner, _)| owner).clone();
            let mut copied = Copied { pending: Some(now), ..Copied::new(route.via.clone()) };
            if let Some(Copied { via, was, mut rivals, .. }) = self.remove(&route.to) {
                let is_new = was.is_some() && via != route.via && !rivals.contains(&via);
                rivals.extend(is_new.then(|| via.clone()));
                (copied.was, copied.rivals) = (was.or(Some(via)), rivals);
            }
            self.insert(&owner, &route.to, copied);
        }
    }

    /// Records that copies are about to be removed, so that their absence is not another writer's
    /// doing.
    pub fn intend_removals(&mut self, changes: &[RouteChange], now: Timestamp) {
        for to in removed(changes) {
            for copied in self.by_source.values_mut().filter_map(|all| all.get_mut(to)) {
                copied.pending = Some(now);
            }
        }
    }

    /// Records an operator's reversal of a write. The routes that it restores are still netmend's.
    pub fn undo(&mut self, changes: &[RouteChange], now: Timestamp) {
        let restored = changes.iter().filter_map(|change| {
            let route = change.after.clone()?;
            let source = self.at(&route.to).map(|(source, _)| source).or(self.sources().next())?;
            Some((source.clone(), route))
        });
        self.intend(&restored.collect::<Vec<_>>(), now);
        for to in removed(changes) {
            self.remove(to);
        }
    }

    /// Files a copy under another source, whose route it now is.
    pub fn hand_over(&mut self, to: &Destination, new_source: &SourceId) {
        if let Some(copied) = self.remove(to) {
            self.insert(new_source, to, copied);
        }
    }

    /// Brings the list in line with the table's routes. `is_wanted` says whether a source still
    /// has a destination. `in_flight` says that the routes may predate a write.
    pub fn compare(
        &mut self,
        routes: &[Route],
        is_wanted: impl Fn(&Destination) -> bool,
        in_flight: bool,
        now: Timestamp,
    ) {
        let present: BTreeMap<_, _> = routes.iter().map(|route| (&route.to, route)).collect();
        for copies in self.by_source.values_mut() {
            copies.retain(|to, copied| match present.get(to) {
                Some(route) => {
                    // A wanted route has landed. An unwanted one is still to be pruned.
                    if route.via.same_target(&copied.via) && is_wanted(to) {
                        (copied.was, copied.pending, copied.rivals) = (None, None, Vec::new());
                    }
                    true
                }
                None => {
                    let pending = copied.pending.is_some_and(|at| within(IN_FLIGHT, at, now));
                    in_flight || pending || is_wanted(to)
                }
            });
        }
        self.by_source.retain(|_, copies| !copies.is_empty());
    }
}

fn removed(changes: &[RouteChange]) -> impl Iterator<Item = &Destination> {
    changes.iter().filter(|change| change.after.is_none()).filter_map(RouteChange::destination)
}

/// A copy is netmend's for as long as it is in the table, which only `compare` can tell.
impl Section for Copies {}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::id::TableId;

    #[test]
    fn any_of_several_unfinished_writes_may_be_the_one_that_landed() {
        let source = SourceId::table(&TableId::new("rtb-1"));
        let via =
            |host| Route::new("10.244.0.0/24".to_owned().into(), Hop::Ip([10, 1, 0, host].into()));
        let mut copies = Copies::default();
        for host in [4, 5, 6] {
            copies.intend(&[(source.clone(), via(host))], Timestamp::UNIX_EPOCH);
        }
        let are_copies = |copies: &Copies| [4, 5, 6, 7].map(|host| copies.includes(&via(host)));
        assert_eq!(are_copies(&copies), [true, true, true, false]);

        copies.compare(&[via(6)], |_| true, false, Timestamp::UNIX_EPOCH);
        assert_eq!(are_copies(&copies), [false, false, true, false]);
    }
}
