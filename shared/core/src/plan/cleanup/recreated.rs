//! Noticing that a live controller has made again what netmend deleted.

use jiff::Timestamp;

use super::{Candidate, Owner, life};
use crate::id::{Kind, Provider};
use crate::plan::Planner;
use crate::tags;
use crate::view::Known;

impl Candidate<'_> {
    /// What it is to its cluster, whatever its id: its name, less any serial number, and its place.
    pub(super) fn role(&self, planner: &Planner<'_>, owner: &Owner) -> String {
        let view = &planner.view;
        let name = match (self.scope.provider(), self.kind) {
            (Provider::Aws, Kind::Zone) => {
                view.zone(self.scope, self.id).ok().flatten().map(|zone| zone.name.as_str())
            }
            (Provider::Aws, _) => tags::value(self.tags, "Name"),
            (Provider::Azure, _) => Some(self.id.name()),
        };
        let name =
            name.unwrap_or_default().trim_end_matches(|c: char| c.is_ascii_digit() || c == '-');
        let subnet = (self.kind == Kind::Nat)
            .then(|| view.nat(self.scope, self.id).ok()??.subnet.as_deref());
        let group = self.id.group();
        let place = subnet.flatten().or(self.network.map(|id| &id.0)).or(group.as_deref());
        let place = place.map_or_else(|| self.scope.to_string(), ToString::to_string);
        format!("{} {} {name} {place}", owner.name, self.keyword).to_lowercase()
    }

    pub(super) fn is_recreated(
        &self,
        planner: &Planner<'_>,
        owner: &Owner,
        role: &str,
        seen: Timestamp,
    ) -> Known<bool> {
        let again = planner.input.book.tombstones.get(role).is_some_and(|tombstone| {
            if tombstone.id == *self.id {
                // Only ARM ids come back. The same one after an unconfirmed deletion never went.
                self.id.provider() == Provider::Azure
                    && (tombstone.done || tombstone.uid.as_ref() != self.uid)
            } else {
                // One that was already there then is a sibling, not a replacement.
                seen > tombstone.at
            }
        });
        let marked = planner.record(self.id).recreated.is_some();
        // Route 53 is in no region, so nothing there can show that a cluster is gone.
        Ok((again || marked)
            && (self.scope.is_route53() || life::sign(planner, self, owner)?.is_some()))
    }

    pub(super) fn opt_out(&self) -> &'static str {
        match (self.scope.provider(), self.kind) {
            (Provider::Azure, Kind::Zone) => {
                "With CAPZ 1.21 or later, set `networkSpec.privateDNSZone: None`."
            }
            (Provider::Azure, Kind::Nat | Kind::Address) => {
                "With CAPZ, set the subnet's `id`, which stops the default NAT gateway."
            }
            (Provider::Azure, _) => {
                "With CAPZ, name the existing table in the subnet's `routeTable`."
            }
            (Provider::Aws, _) => {
                "With CAPA, give the cluster a VPC of your own by id, or remove that subnet from \
                 its spec."
            }
        }
    }
}
