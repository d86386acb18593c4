//! What every section of a resource's state can do for itself.

use std::time::Duration;

use jiff::Timestamp;

/// How long a recorded write may stay invisible: another function may still be making it, or a read
/// may be stale. Until then its absence proves nothing, and the record of it is kept.
pub const IN_FLIGHT: Duration = Duration::from_mins(10);

/// How long a deletion is remembered, to notice what comes of it.
pub const TOMBSTONE_LIFE: Duration = Duration::from_hours(90 * 24);

/// One concern's share of what is remembered about a resource.
pub trait Section: Clone + PartialEq {
    /// Takes in a plan's observation, which turned `before` into `after`. If another function has
    /// changed the section since, its view may be the fresher, and stands.
    fn merge(&mut self, before: &Self, after: &Self) {
        if self == before {
            self.clone_from(after);
        }
    }

    /// Drops what has grown too old to affect a decision. `window` is that of the policy's limits.
    /// By default a section lasts as long as its resource.
    fn expire(&mut self, _now: Timestamp, _window: Duration) {}

    /// Resets its breakers, if it has any, for `netmend resume`.
    fn resume(&mut self) {}
}

/// Declares a stored struct whose every field is optional.
macro_rules! stored {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default)]
        pub struct $name {$(
            $(#[$field_doc])*
            #[serde(skip_serializing_if = "crate::is_default")]
            pub $field: $type,
        )*}
    };
}

pub(super) use stored;
