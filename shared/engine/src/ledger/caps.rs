//! Spending an account's caps, which is the one thing that all its writes share.
//!
//! Networks that are written side by side would mostly lose the race for that page to each other.
//! So whatever one process asks for while a save is under way goes into the next one together.

use std::sync::PoisonError;

use netmend_core::id::Account;
use netmend_core::ledger::{Book, PageId, Spend};
use netmend_core::policy::Limits;
use netmend_core::text;
use tokio::sync::oneshot;

use super::queue::{Answer, Request};
use super::{Ledger, LedgerError, Pages, Result, StoreError};
use crate::clock::Clock;

impl Ledger {
    /// Takes a share of a cap, and returns whether there was room. The book must be in pages.
    pub async fn spend(
        &self,
        clock: &dyn Clock,
        account: &Account,
        spend: &Spend,
        limits: &Limits,
    ) -> Result<bool> {
        self.request(clock, account, Request::Spend(spend.clone(), limits.clone())).await
    }

    pub async fn refund(&self, clock: &dyn Clock, account: &Account, spend: &Spend) -> Result<()> {
        self.request(clock, account, Request::Refund(spend.clone())).await.map(drop)
    }

    async fn request(
        &self,
        clock: &dyn Clock,
        account: &Account,
        request: Request,
    ) -> Result<bool> {
        let queues = || self.queues.0.lock().unwrap_or_else(PoisonError::into_inner);
        let queue = queues().entry(account.clone()).or_default().clone();
        let waiting = || queue.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        let key = Pages::key(account, &PageId::caps());
        let (tell, answer) = oneshot::channel();
        waiting().push((request, tell));

        let turn = queue.saving.lock().await;
        let batch = std::mem::take(&mut *waiting());
        if !batch.is_empty() {
            let apply = |book: &mut Book| -> Vec<bool> {
                let one = |(request, _): &(Request, Answer)| match request {
                    Request::Spend(spend, limits) => book.spend(spend, limits),
                    Request::Refund(spend) => {
                        book.refund(spend);
                        true
                    }
                };
                batch.iter().map(one).collect()
            };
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
