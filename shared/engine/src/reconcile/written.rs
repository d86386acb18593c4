//! How a try at carrying out a decision has ended.

use netmend_core::report::Finding;
use netmend_core::report::evidence::Run;

pub enum Written {
    Applied,
    /// The ledger or a read shows that the plan is out of date.
    Outdated,
    /// The cloud says that the precondition no longer holds.
    Changed(String),
    Busy(Run),
    /// The run has put the decision off, and the cloud has not been asked.
    Left(Run),
    /// The run has tried to write the resource too often.
    Outrun,
    Stuck {
        times: usize,
        cause: String,
    },
    /// A last look gave another decision.
    Overruled(Box<Finding>),
    Denied(String),
    Failed(String),
}
