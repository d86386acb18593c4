//! What happens to a decision while it is carried out, and what stops a run from making one.

use super::declare::evidence;
use crate::id::{Provider, Scope};
use crate::inventory::Query;
use crate::model::Kind;

evidence! {
    Run {
        OutOfTime => Busy, "This run has ended before it could be written. The next one will.";
        Outrun => Busy, "It keeps changing while netmend writes. The next run will try again.";
        /// A finding as the history has it.
        Stored { reason: crate::report::reason::Reason, message: String } => *reason, "{message}";
        Queued => Busy, "It waits for another change in its network.";
        CloudBusy { cause: String } => Busy, "The cloud is busy: {cause}";
        Refused { cause: String } => Denied, "The write was denied: {cause}";
        Vanished => NotRequested, "When netmend looked again just before the write, it or its tag had gone.";
        Untagged { kind: Kind } => NotRequested,
            "No tag asks netmend to do anything about this {kind}.";
        Uncovered { scope: Scope } => CrossScope,
            "The policy does not name {scope}, so netmend does nothing there, whatever the tags ask.";
        NoLedger { cause: String } => IncompleteRead,
            "netmend changes nothing that it cannot record in its ledger: {cause}.";
        WrongClock { cause: String } => IncompleteRead,
            "netmend changes nothing until the clock is set, because its waits depend on it: {cause}.";
        NotInSnapshot { place: String } => IncompleteRead,
            "The snapshot does not have {place}, which the policy names. Take a new one, or leave \
             that place out with a filter.";
        LedgerUnread { cause: String } => IncompleteRead, "{cause}";
        NoAccounts { provider: Provider, cause: String } => IncompleteRead,
            "Could not find out which {provider} accounts to read: {cause}";
        NoRegions { account: crate::id::Account, cause: String } => IncompleteRead,
            "Could not find out which regions {account} has: {cause}";
        Unlisted { query: Query, cause: String } => IncompleteRead, "Could not read {query}: {cause}";
        NotQueued { cause: String } => IncompleteRead, "Could not hand the work to the event bus: {cause}";
        NoSuchNetwork => IncompleteRead,
            "No network has this id or name in the scopes that the policy and the filters name.";
    }
}
