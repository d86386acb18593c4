//! The warnings of a run that has no publisher. Its report gives them.

use itertools::Itertools;
use jiff::Timestamp;
use netmend_core::id::{ResourceId, Scope};
use netmend_core::ledger::{Book, PageId};
use netmend_core::report::Decision;

use crate::engine::Engine;
use crate::ledger::LedgerError;

/// A coming deletion that nobody had been warned of.
pub struct Unwarned {
    scope: Scope,
    id: ResourceId,
    /// The moment that its date was counted from.
    at: Timestamp,
}

impl Unwarned {
    pub(crate) fn of(Decision { scope, finding, action, .. }: &Decision) -> Option<Self> {
        let at = action.removal()?.unwarned.filter(|_| finding.is_warning())?;
        Some(Self { scope: scope.clone(), id: finding.resource.id()?.clone(), at })
    }
}

impl Engine {
    /// Records that a report has given these warnings.
    pub async fn record_warnings(&self, warnings: &[Unwarned]) -> Result<(), LedgerError> {
        for (account, warnings) in warnings.iter().into_group_map_by(|it| &it.scope.account) {
            let mut pages = self.ledger()?.pages(account);
            pages.load(warnings.iter().map(|it| PageId::of(&it.id)).collect_vec()).await?;
            let record = |book: &mut Book| {
                for Unwarned { scope, id, at } in &warnings {
                    book.change(scope, id, |state| state.warned.report(*at));
                }
            };
            pages.update(&*self.clock, record).await?;
        }
        Ok(())
    }
}
