//! What an operator can ask of the engine besides a run.

use std::collections::BTreeMap;

use jiff::Timestamp;
use netmend_core::book::{Book, Hold};
use netmend_core::explain::FindError;
use netmend_core::finding::{Finding, Reason};
use netmend_core::id::{Account, Kind, Provider, ResourceId, Scope};
use netmend_core::inventory::{Filter, Inventory, Query};
use netmend_core::snapshot::Snapshot;
use netmend_core::text;
use netmend_core::work::Work;

use crate::engine::{Engine, a_few_at_a_time};
use crate::ledger::LedgerError;
use crate::reconcile::Reconciler;
use crate::run::Options;
use crate::selection::Selection;

impl Engine {
    /// Reads all that any policy could need of the selected scopes. It writes nothing.
    pub async fn snapshot(&self, selection: &Selection) -> Snapshot {
        let (scopes, failures) = self.scopes(selection).await;
        let mut accounts = BTreeMap::<_, Vec<_>>::new();
        for scope in &scopes {
            accounts.entry(scope.account.clone()).or_default().push(Work::sweep(scope.clone()));
        }
        let mut snapshot = Snapshot {
            taken: self.clock.now(),
            policy: self.policy.clone(),
            scopes,
            failures,
            inventory: Inventory::default(),
            books: BTreeMap::new(),
            holds: Default::default(),
        };
        let each = accounts.iter().map(|(account, work)| self.snapshot_account(account, work));
        for (account, result) in accounts.keys().zip(a_few_at_a_time(each.collect()).await) {
            match result {
                Ok((inventory, book, holds)) => {
                    snapshot.inventory.merge(inventory);
                    snapshot.books.insert(account.clone(), book);
                    snapshot.holds = holds;
                }
                Err(error) => {
                    let about = ResourceId::new(&account.to_string());
                    snapshot.scopes.retain(|scope| scope.account != *account);
                    snapshot.failures.push(Finding::new(
                        &about,
                        Reason::IncompleteRead,
                        text::chain(&error),
                    ));
                }
            }
        }
        snapshot
    }

    async fn snapshot_account(
        &self,
        account: &Account,
        work: &[Work],
    ) -> Result<(Inventory, Book, netmend_core::book::Holds), LedgerError> {
        let mut inventory = Inventory::default();
        for (query, answer) in
            self.read_all(work.iter().flat_map(|work| listings(&work.scope)).collect()).await
        {
            inventory.record(query, answer);
        }
        let zones = inventory.scopes.iter().flat_map(|(scope, seen)| {
            let private = seen.zones.iter().filter(|zone| !zone.public);
            private.map(|zone| Query::id(scope, Kind::ZoneContents, &zone.id))
        });
        for (query, answer) in self.read_all(zones.collect()).await {
            inventory.record(query, answer);
        }
        // The plan adds what this policy needs from scopes outside the selection.
        let (work, options): (Vec<_>, _) = (work.iter().collect(), Options::plan());
        let mut reconciler = Reconciler::new(self, account, &work, &options);
        let gathered = reconciler.gather(&work, inventory).await?;
        Ok((gathered.inventory, reconciler.book.value, reconciler.holds))
    }

    /// The id that a person means. An id or ARN is taken at its word, with no cloud call: a hold
    /// must work when the cloud does not, and history when the resource has gone.
    pub async fn resolve(
        &self,
        typed: &str,
        selection: &Selection,
    ) -> Result<ResourceId, FindError> {
        let id = ResourceId::parse(typed);
        if id.is_certain() || id != ResourceId::new(typed) {
            return Ok(id);
        }
        let not_found = match self.snapshot(selection).await.find(typed) {
            Ok(place) => return Ok(place.resource),
            Err(error @ FindError::Ambiguous { .. }) => return Err(error),
            Err(error) => error,
        };
        let history = async { self.ledger()?.history(None, 1000).await };
        let deleted = history.await.unwrap_or_default().into_iter().find(|entry| {
            entry.before.names().any(|(_, was, name)| {
                *was == id || name.is_some_and(|name| ResourceId::new(name) == id)
            })
        });
        deleted.map(|entry| entry.resource).ok_or(not_found)
    }

    /// Puts one resource, or everything, out of bounds for every function from its next write on.
    pub async fn hold(
        &self,
        resource: Option<&ResourceId>,
        until: Option<Timestamp>,
        note: &str,
    ) -> Result<(), LedgerError> {
        let (ledger, now) = (self.ledger()?, self.clock.now());
        let hold = Hold { since: now, until, note: note.to_owned() };
        let change = |holds: &mut netmend_core::book::Holds| {
            holds.resources.retain(|_, hold| hold.in_force(now));
            match resource {
                Some(id) => drop(holds.resources.insert(id.clone(), hold.clone())),
                None => holds.everything = Some(hold.clone()),
            }
        };
        ledger.update(&*self.clock, &mut ledger.holds().await?, change).await
    }

    /// Lifts the hold on one resource and resets its breakers; or lifts the hold on everything and
    /// resets all breakers. Holds on single resources outlast the latter: each had its own reason.
    /// Returns whether there was anything to lift or reset.
    pub async fn resume(&self, resource: Option<&ResourceId>) -> Result<bool, LedgerError> {
        let ledger = self.ledger()?;
        let (mut holds, books) = (ledger.holds().await?, ledger.books().await?);
        let mut changed = false;
        for mut book in books {
            let before = book.value.clone();
            ledger.update(&*self.clock, &mut book, |book| book.resume(resource)).await?;
            changed |= book.value != before;
        }
        let lift = |holds: &mut netmend_core::book::Holds| match resource {
            Some(id) => holds.resources.remove(id).is_some(),
            None => holds.everything.take().is_some(),
        };
        Ok(ledger.update(&*self.clock, &mut holds, lift).await? || changed)
    }
}

fn listings(scope: &Scope) -> Vec<Query> {
    use Kind::*;
    let kinds: &[Kind] = match scope.provider() {
        Provider::Aws if scope.is_route53() => &[Zone],
        Provider::Aws => &[Network, Subnet, Table, Nat, Address, Machine, Interface],
        Provider::Azure => &[Network, Table, Nat, Address, Zone, Group, Cluster, Machine],
    };
    kinds.iter().map(|&kind| Query::new(scope, kind, Filter::All)).collect()
}
