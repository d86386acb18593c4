//! A seeded simulation of the real engine among other writers and faults. `docs/simulation.md` says
//! what it shows.

mod check;
mod driver;
mod hold;
mod lane;
mod plot;
mod survey;
mod wire;

use std::pin::pin;
use std::task::{Context, Poll, Waker};

pub use check::{Invariant, Violation};
pub use driver::{Outcome, ROUNDS, Trial};
pub use survey::Survey;

/// Runs a future that waits for nothing outside itself, as all do on the embedded cloud.
pub fn finish<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return value;
        }
    }
}
