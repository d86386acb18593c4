//! What the ledger remembers, and how that changes.
//!
//! These types are stored, and a file's checksum is of its content as they write it. So fields keep
//! their names and order, and a new one needs a default and must be left out while it has it.

mod attempt;
mod book;
mod copies;
mod holds;
mod memory;
mod notified;
mod open_write;
mod page;
mod resource;
mod section;
mod sections;
mod spending;
mod sweep;
mod teardown;
mod warning;

pub use self::attempt::{Attempt, record_undo};
pub use self::book::{Book, Made, Tombstone};
pub use self::copies::{Copied, Copies, route_name};
pub use self::holds::{Hold, Holds};
pub use self::memory::{Memory, Observations};
pub use self::notified::{Notified, Queued, deduplicate};
pub use self::open_write::{OpenWrite, Spend};
pub use self::page::{PageId, made_prefix};
pub use self::resource::ResourceState;
pub use self::section::{IN_FLIGHT, TOMBSTONE_LIFE};
pub use self::sections::{DENIED_PAUSE, Due, KnownCluster, LastNat, Unused};
pub use self::sweep::{Access, PERSON, Sweeps};
pub use self::teardown::{Teardown, TornDown, Wait};
pub use self::warning::{Audience, Warned};
