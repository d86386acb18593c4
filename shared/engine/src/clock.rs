//! Time, so that scenarios and the simulation can skip it, and the cloud's, to check it against.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use async_trait::async_trait;
pub use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use netmend_core::time::after;

use crate::side_by_side::lock;

/// How far a clock may be from the cloud's. It is well inside the shortest time that matters.
const MAX_SKEW: Duration = Duration::from_mins(5);

#[async_trait]
pub trait Clock: Send + Sync {
    fn now(&self) -> Timestamp;
    async fn sleep(&self, duration: Duration);

    /// A random time up to this long. A simulation takes it from its seed.
    fn jitter(&self, longest: Duration) -> Duration {
        longest.mul_f64(fastrand::f64())
    }
}

pub struct SystemClock;

#[async_trait]
impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}

/// A cloud's own clock, as the `Date` header of its latest reply showed it.
#[derive(Debug, Default)]
pub struct CloudClock(Mutex<Option<(Timestamp, Instant)>>);

impl CloudClock {
    pub fn note(&self, date: Option<&str>) {
        if let Some(Ok(time)) = date.map(|date| DateTimeParser::new().parse_timestamp(date)) {
            *lock(&self.0) = Some((time, Instant::now()));
        }
    }

    /// It runs on from that reply, whatever is done to this machine's clock meanwhile.
    pub fn now(&self) -> Option<Timestamp> {
        lock(&self.0).map(|(time, heard)| after(time, heard.elapsed()))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("this machine's clock says {now:.0}, and the cloud's says {cloud:.0}")]
pub struct WrongClock {
    now: Timestamp,
    cloud: Timestamp,
}

impl WrongClock {
    /// `past` is a time that the cloud's clock has already shown.
    pub(crate) fn behind(now: Timestamp, past: Timestamp) -> Option<Self> {
        Self::between(now, past).filter(|_| now < past)
    }

    pub(crate) fn between(now: Timestamp, cloud: Timestamp) -> Option<Self> {
        (now.duration_since(cloud).unsigned_abs() > MAX_SKEW).then_some(Self { now, cloud })
    }
}
