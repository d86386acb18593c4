//! Spending an account's caps, which is the one thing that all its writes share.
//!
//! Networks that are written side by side would mostly lose the race for that page to each other.
//! So whatever one process asks for while a save is under way goes into the next one together.

use netmend_core::id::Account;
use netmend_core::ledger::{Book, PageId, Spend};
use netmend_core::policy::Limits;
use netmend_core::text;
use tokio::sync::oneshot;

use super::documents::Request;
use super::{Ledger, LedgerError, Pages, Result, StoreError};
use crate::clock::Clock;
use crate::side_by_side::lock;

impl Ledger {
    /// Takes a share of a cap, and returns whether there was room. The book must be in pages.
    pub async fn spend(
        &self,
        clock: &dyn Clock,
        account: &Account,
        spend: &Spend,
        limits: &Limits,
    ) -> Result<bool> {
        let (spend, limits) = (spend.clone(), limits.clone());
        self.request(clock, account, Box::new(move |book| book.spend(&spend, &limits))).await
    }

    pub async fn refund(&self, clock: &dyn Clock, account: &Account, spend: &Spend) -> Result<()> {
        let spend = spend.clone();
        let refund = move |book: &mut Book| {
            book.refund(&spend);
            true
        };
        self.request(clock, account, Box::new(refund)).await.map(drop)
    }

    async fn request(
        &self,
        clock: &dyn Clock,
        account: &Account,
        request: Request,
    ) -> Result<bool> {
        let queue = lock(&self.queues).entry(account.clone()).or_default().clone();
        let key = Pages::key(account, &PageId::caps());
        let (tell, answer) = oneshot::channel();
        lock(&queue.waiting).push((request, tell));

        let turn = queue.saving.lock().await;
        let batch = std::mem::take(&mut *lock(&queue.waiting));
        if !batch.is_empty() {
            let apply =
                |book: &mut Book| batch.iter().map(|(ask, _)| ask(book)).collect::<Vec<_>>();
            let saved =
                async { self.update(clock, &mut self.load(key.clone()).await?, apply).await };
            let saved = saved.await.map_err(|error| text::chain(&error));
            for (index, (_, tell)) in batch.into_iter().enumerate() {
                let has_room = saved.as_ref().map(|all| all.get(index) == Some(&true));
                // Whoever has stopped listening has no use for the answer.
                let _ = tell.send(has_room.map_err(String::clone));
            }
        }
        drop(turn);
        let answer =
            answer.await.unwrap_or_else(|_| Err("the run that was saving it has ended".to_owned()));
        answer.map_err(|cause| LedgerError::Write { key, source: StoreError::Failed(cause) })
    }
}
