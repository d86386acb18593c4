//! Exit statuses.

use netmend_core::report::Report;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// A plan's refusals included.
    Done = 0,
    /// A read or a write failed, or an undo is not complete.
    Failed = 1,
    Usage = 2,
    /// What the command was asked to look for is there: a change, breakage, waste or need of a person.
    Found = 3,
}

impl Exit {
    pub fn failed_if(failed: bool) -> Self {
        if failed { Self::Failed } else { Self::Done }
    }

    /// A failure outranks whatever was found.
    pub fn or_found(self, found: bool) -> Self {
        if self == Self::Done && found { Self::Found } else { self }
    }

    pub fn of_report(report: &Report) -> Self {
        Self::failed_if(report.has_failures())
    }

    pub fn of_error(error: &anyhow::Error) -> Self {
        if error.is::<Usage>() { Self::Usage } else { Self::Failed }
    }
}

/// An error, or the context of one, that lies in the arguments, the policy or a file given.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

impl Usage {
    pub fn of(error: &(dyn std::error::Error + 'static)) -> Self {
        Self(netmend_core::text::chain(error))
    }
}

macro_rules! usage {
    ($($text:tt)*) => { $crate::exit::Usage(format!($($text)*)) };
}
pub(crate) use usage;
