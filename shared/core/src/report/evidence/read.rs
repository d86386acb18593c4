//! Why a fact is not known.

use super::declare::{Evidence, evidence};
use super::gate::Veto;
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
    }
}

impl Unknown {
    /// The same for a report that changes nothing in any case.
    pub fn cause(&self) -> String {
        self.to_string().trim_end_matches(UNCHANGED).trim_end().to_owned()
    }

    /// Whether it is the failure of a read that a role need not be allowed.
    pub fn is_optional(&self) -> bool {
        matches!(self, Self::Failed { query, .. } if query.kind.is_optional())
    }

    /// Why it stops a write. Reading again cannot help where the policy is the cause, so that is a
    /// refusal and not a failure.
    pub fn into_stop(self) -> Box<dyn Evidence> {
        if let Self::Outside { query } = self {
            Box::new(Veto::BeyondPolicy { query })
        } else {
            Box::new(self)
        }
    }
}
