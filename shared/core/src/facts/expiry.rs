//! What a sweep lets the ledger forget, so that it stays the size of the estate.

use std::collections::BTreeSet;

use super::Facts;
use crate::id::{ResourceId, Scope};
use crate::inventory::Read;
use crate::ledger::{Made, Tombstone};
use crate::model::{Kind, tag};
use crate::tags::Key;
use crate::work::Focus;

impl Facts<'_> {
    pub fn expire(&self) {
        let sweeps = self.work.iter().filter(|work| work.focus == Focus::All);
        let swept: BTreeSet<_> = sweeps.map(|work| &work.scope).collect();
        let Some(account) = swept.first().map(|scope| &scope.account) else { return };
        let (view, now, window) = (&self.view, self.now, self.policy.limits.window);
        let is_complete = |scope: &Scope, kind: Kind| {
            view.outcome(scope, kind.listed_as(scope)) == Some(&Read::Complete)
        };
        let find =
            |scope: &Scope, id: &ResourceId| view.seen(scope).find(Kind::in_scope(scope, id)?, id);

        for &scope in &swept {
            let is_gone = |id: &ResourceId| {
                Kind::in_scope(scope, id).is_some_and(|kind| is_complete(scope, kind))
                    && find(scope, id).is_none()
            };
            self.memory.expire_resources(scope, is_gone, self.policy.limits.repair_window(), now);
        }

        let still_exists = |tombstone: &Tombstone| {
            let mut found = swept.iter().filter_map(|scope| find(scope, &tombstone.id));
            found.any(|resource| resource.uid == tombstone.uid.as_ref())
        };
        self.memory.expire_writes(still_exists, window, now);

        // The ledger does not say which region a table was made in, so all must have been listed.
        let mut scopes = self.policy.scopes_of(account);
        scopes.retain(|scope| Kind::Table.occurs_in(scope));
        if scopes.iter().all(|scope| is_complete(scope, Kind::Table)) {
            let tables = || scopes.iter().flat_map(|scope| &view.seen(scope).tables);
            let made_key = Key::Made.to_string();
            let ids: BTreeSet<_> = tables().map(|table| &table.id).collect();
            let keys: BTreeSet<_> =
                tables().filter_map(|table| tag(&table.tags, &made_key)).collect();
            let is_gone = |key: &str, made: &Made| {
                !keys.contains(key) && made.table.as_ref().is_none_or(|table| !ids.contains(table))
            };
            self.memory.expire_made(is_gone, now);
        }
    }
}
