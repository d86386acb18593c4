//! Awaiting many things, a bounded number at a time, and what they share.

use std::sync::{Mutex, MutexGuard, PoisonError};

use futures::StreamExt;

/// Accounts at a time, and reads at a time within one. The adapters keep to each API's rate.
const CONCURRENCY: usize = 8;

/// Awaits all of them, and gives their results in order.
pub(crate) async fn a_few_at_a_time<F: Future>(futures: Vec<F>) -> Vec<F::Output> {
    at_a_time(CONCURRENCY, futures).await
}

pub(crate) async fn at_a_time<F: Future>(count: usize, futures: Vec<F>) -> Vec<F::Output> {
    let numbered: Vec<_> = futures
        .into_iter()
        .enumerate()
        .map(|(n, future)| async move { (n, future.await) })
        .collect();
    // Unordered, so that one account that is waiting does not keep the later ones from starting.
    let mut results: Vec<_> =
        futures::stream::iter(numbered).buffer_unordered(count).collect().await;
    results.sort_by_key(|(n, _)| *n);
    results.into_iter().map(|(_, result)| result).collect()
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
