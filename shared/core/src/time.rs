//! Periods that start at a known moment, and moments as people type them.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

/// Whether less than `period` has passed since `then`.
pub fn within(period: Duration, then: Timestamp, now: Timestamp) -> bool {
    now < after(then, period)
}

pub fn after(then: Timestamp, period: Duration) -> Timestamp {
    then.checked_add(period).unwrap_or(Timestamp::MAX)
}

/// When a hold is to end: after a duration, at a time, or when a day does.
pub fn ending(text: &str, now: Timestamp) -> Result<Timestamp, &'static str> {
    match moment(text, |day| day.tomorrow().ok(), |period| now.checked_add(period).ok()) {
        Some(end) if end > now => Ok(end),
        Some(_) => Err("that time has passed"),
        None => Err("write it as 2h, 2031-01-15 or 2031-01-15T18:00:00Z"),
    }
}

/// Where a look back is to start: a duration ago, at a time, or when a day does.
pub fn beginning(text: &str, now: Timestamp) -> Result<Timestamp, &'static str> {
    match moment(text, Some, |period| now.checked_sub(period).ok()) {
        Some(start) if start <= now => Ok(start),
        Some(_) => Err("that time is still to come"),
        None => Err("write it as 7d, 2026-01-15 or 2026-01-15T18:00:00Z"),
    }
}

pub(crate) fn moment(
    text: &str,
    midnight_of: impl Fn(Date) -> Option<Date>,
    at_a_distance: impl Fn(Duration) -> Option<Timestamp>,
) -> Option<Timestamp> {
    let text = text.trim();
    // A time of day with no offset could be anybody's.
    let day = || text.parse().ok().filter(|_| !text.contains(':')).and_then(&midnight_of);
    (text.parse().ok())
        .or_else(|| Some(day()?.to_zoned(TimeZone::UTC).ok()?.timestamp()))
        .or_else(|| at_a_distance(humantime::parse_duration(text).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hold_ends_after_a_duration_at_a_time_or_when_a_day_does() {
        let end = |text| ending(text, "2030-01-01T10:00:00Z".parse().unwrap());
        let at = |time: &str| Ok(time.parse().unwrap());
        assert_eq!(end(" 2h "), at("2030-01-01T12:00:00Z"));
        assert_eq!(end("2030-01-01"), at("2030-01-02T00:00:00Z"));
        assert_eq!(end("2030-01-05T18:00:00+02:00"), at("2030-01-05T16:00:00Z"));
        for unclear in ["01/02/2030", "2030-01-05T18:00", "soon", "", "2029-12-30", "0s", "99999y"]
        {
            assert!(end(unclear).is_err(), "{unclear}");
        }
    }

    #[test]
    fn a_look_back_starts_a_duration_ago_at_a_time_or_when_a_day_does() {
        let start = |text| beginning(text, "2030-01-08T10:00:00Z".parse().unwrap());
        let at = |time: &str| Ok(time.parse().unwrap());
        assert_eq!(start(" 7d "), at("2030-01-01T10:00:00Z"));
        assert_eq!(start("2030-01-08"), at("2030-01-08T00:00:00Z"));
        assert_eq!(start("2030-01-05T18:00:00+02:00"), at("2030-01-05T16:00:00Z"));
        for unclear in ["01/02/2030", "2030-01-05T18:00", "lately", "", "2030-01-09", "99999y"] {
            assert!(start(unclear).is_err(), "{unclear}");
        }
    }
}
