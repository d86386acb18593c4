//! Why a fact is not known.

use super::declare::evidence;
use crate::id::{NetworkId, ResourceId};
use crate::inventory::Query;
use crate::model::Kind;

const UNCHANGED: &str = "Nothing that depends on it is changed.";

evidence! {
    Unknown {
        /// Asked for, but not read yet. A plan that met this is thrown away.
        Pending => IncompleteRead, "Not read yet.";
        Failed { query: Box<Query>, cause: String } => IncompleteRead,
            "Could not read {query}: {}. {UNCHANGED}", cause.trim_end_matches('.');
        NotAllowed { query: Box<Query>, cause: String } => IncompleteRead,
            "Could not read {query}: {}. {UNCHANGED}", cause.trim_end_matches('.');
        /// A listing named it, but its body could not be decoded.
        Unreadable { kind: Kind, id: ResourceId, cause: String } => IncompleteRead,
            "Could not read {kind} {id:#}: {}. {UNCHANGED}", cause.trim_end_matches('.');
        /// Another read shows that it must exist.
        Missing { kind: Kind, id: ResourceId } => IncompleteRead,
            "Could not read {kind} {id:#}: it was not found. {UNCHANGED}";
        NoMainTable { vpc: NetworkId } => IncompleteRead,
            "Could not read the main route table of {vpc}: it was not listed. {UNCHANGED}";
        Outside { query: Box<Query> } => IncompleteRead,
            "Could not read {query}: the policy does not name {}. {UNCHANGED}", query.scope;
        Unplaced { zone: ResourceId, vpc: NetworkId } => CrossScope,
            "Zone {zone} is linked to {vpc}, which netmend cannot find and has never seen. It may be \
             in use in an account outside the policy. If you know that it is deleted, add orphan-dns \
             to the zone's own netmend-cleanup tag. {UNCHANGED}";
    }
}

impl Unknown {
    /// The failure of a read, or of one item in it.
    pub fn of(query: &Query, item: Option<&ResourceId>, cause: &str) -> Self {
        let cause = cause.to_owned();
        match item {
            Some(id) => Self::Unreadable { kind: query.kind, id: id.clone(), cause },
            None => Self::Failed { query: Box::new(query.clone()), cause },
        }
    }

    /// Whether no later look will do better. Such a thing ends a teardown's wait, and a fault does not.
    pub fn is_lasting(&self) -> bool {
        matches!(self, Self::NotAllowed { .. }) || self.is_beyond_policy()
    }

    /// Whether the answer may lie where netmend does not look, so that reading again cannot help.
    pub fn is_beyond_policy(&self) -> bool {
        matches!(self, Self::Outside { .. } | Self::Unplaced { .. })
    }

    /// The same for a report that changes nothing in any case.
    pub fn cause(&self) -> String {
        self.to_string().trim_end_matches(UNCHANGED).trim_end().to_owned()
    }
}
