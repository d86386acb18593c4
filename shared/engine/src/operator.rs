//! Holds by command, and finding what a person means by a name.

use jiff::Timestamp;
use netmend_core::facts::FindError;
use netmend_core::id::{Account, Meaning, ResourceId, Scope, Target};
use netmend_core::ledger::{Hold, Holds};
use netmend_core::model::Kind;
use netmend_core::text;

use crate::clock::WrongClock;
use crate::engine::Engine;
use crate::ledger::{Action, LedgerError, Order};
use crate::selection::Selection;
use crate::side_by_side::a_few_at_a_time;

/// Why `netmend hold` would not be honoured.
#[derive(Debug, thiserror::Error)]
pub enum Unholdable {
    #[error(transparent)]
    NotFound(#[from] FindError),
    #[error(
        "netmend never looks for a hold on {0}. Hold the network, subnet, route table, resource \
         group or cluster that it is part of"
    )]
    NoSuchKind(ResourceId),
    #[error("the policy does not name {0}, so a hold on it would stop nothing")]
    OutsidePolicy(Target),
}

/// How many scopes' sweeps are asked for the time.
const WITNESSES: usize = 8;

impl Engine {
    /// The id that a person means. An id or ARN is taken at its word, with no cloud call: a hold
    /// must work when the cloud does not, and history when the resource has gone.
    pub async fn resolve(
        &self,
        typed: &str,
        selection: &Selection,
    ) -> Result<ResourceId, FindError> {
        if let Some(id) = literal(typed) {
            return Ok(id);
        }
        let found = self.snapshot(selection).await.find(typed);
        self.or_deleted(found.map(|it| it.resource), typed).await
    }

    /// What a person means to hold: a resource, a cluster, a region, an account or a subscription.
    pub async fn resolve_hold(
        &self,
        typed: &str,
        selection: &Selection,
    ) -> Result<Target, Unholdable> {
        let subscription = Scope::azure(typed.trim());
        let target = if self.policy.may_cover(&subscription) {
            Target::from(&subscription)
        } else {
            Target::parse(typed)
        };
        if !self.policy.could_mean(&target) {
            return Err(Unholdable::OutsidePolicy(target));
        }
        let covered = match target.meaning() {
            Meaning::Cloud(provider) => self.policy.names(*provider),
            Meaning::Account(account) => {
                self.policy.may_cover(&Scope { account: account.clone(), region: None })
            }
            Meaning::Region(scope) => self.policy.covers(scope),
            Meaning::Cluster(_) => true,
            Meaning::Resource(_) | Meaning::Nothing => {
                return self.resolve_name(typed, selection).await;
            }
        };
        if covered { Ok(target) } else { Err(Unholdable::OutsidePolicy(target)) }
    }

    async fn resolve_name(&self, typed: &str, selection: &Selection) -> Result<Target, Unholdable> {
        if let Some(id) = literal(typed) {
            let holdable = Kind::judged_by_form(&id).is_some_and(|kind| kind.spec().takes_holds());
            return if holdable { Ok((&id).into()) } else { Err(Unholdable::NoSuchKind(id)) };
        }
        let snapshot = self.snapshot(selection).await;
        let cluster = snapshot.inventory.has_cluster(typed).then(|| Target::cluster(typed.trim()));
        match (snapshot.find(typed), cluster) {
            // Holding one table or gateway that has its cluster's name would leave the rest unheld.
            (Ok(it), Some(cluster)) if !matches!(it.kind, Kind::Network | Kind::Cluster) => {
                let ids = vec![it.resource, ResourceId::new(cluster.as_str())];
                Err(FindError::Ambiguous { typed: typed.trim().to_owned(), ids }.into())
            }
            (Err(FindError::NotFound { .. } | FindError::Incomplete { .. }), Some(cluster)) => {
                Ok(cluster)
            }
            (found, _) => Ok((&self.or_deleted(found.map(|it| it.resource), typed).await?).into()),
        }
    }

    /// A name that nothing has any more may be that of something which netmend deleted.
    async fn or_deleted(
        &self,
        found: Result<ResourceId, FindError>,
        typed: &str,
    ) -> Result<ResourceId, FindError> {
        let Err(not_found @ (FindError::NotFound { .. } | FindError::Incomplete { .. })) = found
        else {
            return found;
        };
        let id = ResourceId::parse(typed);
        let history = async { self.ledger()?.history(None, 1000).await };
        let deleted = history.await.unwrap_or_default().into_iter().find(|entry| {
            let mut was = entry.before.named().map(|(_, resource)| resource);
            was.any(|it| *it.id == id || it.name.is_some_and(|name| ResourceId::new(name) == id))
        });
        deleted.and_then(|entry| entry.resource.id().cloned()).ok_or(not_found)
    }

    /// Puts a target, or everything, out of bounds for every function from its next write on.
    /// Any hold that the target already has stands too.
    pub async fn hold(
        &self,
        target: Option<&Target>,
        until: Option<Timestamp>,
        note: &str,
    ) -> Result<(), LedgerError> {
        let (ledger, now) = (self.ledger()?, self.clock.now());
        let hold = Hold { since: now, until, note: note.to_owned() };
        let change = |holds: &mut Holds| holds.place(target, hold.clone());
        ledger.update(&*self.clock, &mut ledger.holds().await?, change).await?;
        self.record_order(Action::Hold, target, Some(hold)).await;
        Ok(())
    }

    /// A clock that is slow would date a hold's end in the function's past. A hold must work while the
    /// cloud does not answer, so this goes by the sweeps in the ledger.
    pub async fn check_clock_by_sweeps(&self) -> Result<(), WrongClock> {
        let Some(ledger) = &self.ledger else { return Ok(()) };
        let scopes = ledger.swept_scopes().await.unwrap_or_default();
        let each =
            a_few_at_a_time(scopes.iter().take(WITNESSES).map(|it| ledger.sweeps(it)).collect());
        let last = each.await.into_iter().flatten().filter_map(|it| it.value.succeeded).max();
        last.and_then(|last| WrongClock::behind(self.clock.now(), last)).map_or(Ok(()), Err)
    }

    /// The order has taken effect, so it must not be reported as failed for want of its record.
    async fn record_order(&self, action: Action, target: Option<&Target>, hold: Option<Hold>) {
        let (until, note) = hold.map(|it| (it.until, it.note)).unwrap_or_default();
        let (at, by) = (self.clock.now(), self.actor.clone());
        let order = Order { at, action, resource: target.cloned(), by, until, note };
        if let Err(error) = async { self.ledger()?.record_order(&order).await }.await {
            tracing::warn!("{}, so the history will not show this", text::chain(&error));
        }
    }

    /// Whether the ledger has a hold under this very text. Such a hold can always be lifted, even
    /// if the policy has changed or `hold` would now refuse it.
    pub async fn has_hold(&self, target: &Target) -> Result<bool, LedgerError> {
        Ok(self.ledger()?.holds().await?.value.lift(Some(target), self.clock.now()))
    }

    /// Lifts the holds on a target and resets its breakers; or lifts the holds on everything and
    /// resets most breakers. Holds on single targets outlast the latter: each had its own reason.
    pub async fn resume(
        &self,
        target: Option<&Target>,
        reach: Reach,
    ) -> Result<Resumed, LedgerError> {
        let ledger = self.ledger()?;
        let resource = target.and_then(Target::id);
        // Breakers are on resources, so a wider target has none.
        let resets = reach == Reach::HoldAndBreakers && (target.is_none() || resource.is_some());
        let accounts = if resets { ledger.accounts().await? } else { Vec::new() };
        let lift = |holds: &mut Holds| holds.lift(target, self.clock.now());
        let mut changed = ledger.update(&*self.clock, &mut ledger.holds().await?, lift).await?;
        let could_have_it =
            |account: &&Account| resource.is_none_or(|id| id.provider() == account.provider);
        let (mut kept, mut unread) = (Vec::new(), Vec::new());
        for account in accounts.iter().filter(could_have_it) {
            let mut pages = ledger.pages(account);
            let reset = async {
                pages.load_all().await?;
                let before = pages.book().clone();
                let mut each = pages.update(&*self.clock, |book| book.resume(resource)).await?;
                kept.extend(each.pop().unwrap_or_default());
                Ok(*pages.book() != before)
            };
            // One damaged book must not keep the others' breakers tripped.
            match reset.await {
                Ok(reset) => changed |= reset,
                Err(error) => unread.push(error),
            }
        }
        if changed {
            let action =
                if reach == Reach::HoldOnly { Action::ResumeHoldOnly } else { Action::Resume };
            self.record_order(action, target, None).await;
        }
        Ok(Resumed { changed, kept, unread })
    }
}

/// What `resume` is to end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    HoldAndBreakers,
    HoldOnly,
}

pub struct Resumed {
    /// There was something to lift or reset.
    pub changed: bool,
    /// The resources whose breakers stay tripped until they are named.
    pub kept: Vec<ResourceId>,
    /// Why some books' breakers could not be reset.
    pub unread: Vec<LedgerError>,
}

/// The id, if the text can only be an id or an ARN.
fn literal(typed: &str) -> Option<ResourceId> {
    let id = ResourceId::parse(typed);
    let is_id =
        id.is_certain() && (id.azure_scope().is_some() || Kind::judged_by_form(&id).is_some());
    (is_id || id != ResourceId::new(typed)).then_some(id)
}
