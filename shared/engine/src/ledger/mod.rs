//! The ledger: netmend's memory, shared by the functions and the CLI.
//!
//! | Key | Holds | Read by a run |
//! |---|---|---|
//! | `holds.json` | what `netmend hold` has put out of bounds | yes |
//! | `books/CLOUD/ACCOUNT.json` | the cover of one account's [book](Pages) | its own |
//! | `pages/CLOUD/ACCOUNT/PAGE.json` | one page of that book | those that it needs |
//! | `history/RESOURCE/TIME.json` | one write, with the state before it | only to close a lost write |
//! | `sweeps/SCOPE.json` | how the last sweep of a scope went | by a sweep |
//! | `orders/TIME.json` | one `netmend hold` or `netmend resume` | no |
//! | `probes/ID.json` | the mark of a [probe](crate::probe) | no |

mod caps;
mod documents;
mod history;
mod orders;
mod pages;
mod store;

use self::documents::Result;
pub use self::documents::{Document, Ledger, LedgerError};
pub use self::history::{Ending, Entry};
pub use self::orders::{Action, Order};
pub use self::pages::Pages;
pub use self::store::{Bucket, Expect, Store, StoreError, Stored, Version};
