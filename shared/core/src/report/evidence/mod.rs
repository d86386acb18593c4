//! Why netmend decides as it does, as data, and the sentence for each case.
//!
//! A rule picks a variant and fills in its fields. The variant fixes the reason code and the
//! wording, so the two cannot drift apart and no rule writes English.

mod advice;
mod audit;
mod aws;
mod azure;
mod cleanup;
mod declare;
mod explain;
mod fix;
mod flow;
mod gate;
mod impact;
mod mirror;
mod path;
mod read;
mod run;
mod status;
mod teardown;
mod unrouted;
mod usage;
mod waste;

pub use self::advice::{Fix, Proposal, Remedy, Withheld};
pub use self::audit::{Advice, Doubt, Life, Waste};
pub use self::aws::{Associate, Keeper, Shared};
pub use self::azure::{NeedsNothing, Sibling, Subnets, Unshareable};
pub use self::cleanup::{Cleanup, OptOut};
pub use self::declare::Evidence;
pub use self::explain::{Caveat, Explained, Hindrance};
pub use self::fix::NotDeleted;
pub use self::flow::{Blindness, Crossing, Obstacle, Sieve};
pub use self::gate::{Invalid, Note, PermanentFix, Tagging, Veto};
pub use self::impact::Loss;
pub use self::mirror::{Mirror, Tally};
pub use self::path::{Aim, Arrival, Broken, Fault, Harm, Passage, Unseen};
pub use self::read::Unknown;
pub use self::run::Run;
pub use self::status::Tripped;
pub use self::teardown::{Blocker, Lapse, Teardown};
pub use self::unrouted::Unrouted;
pub use self::usage::{Idle, Owning, Sign, Use};
pub use self::waste::{Leftover, MayBeLeft, Remains};
