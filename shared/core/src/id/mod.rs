//! Ids, and the other things that people and the ledger refer to by name.

mod resource;
mod scope;
mod source;
mod spelling;
mod table_ref;
mod target;

pub use self::resource::{
    AddressId, AssociationId, ClusterId, GroupId, NatId, NetworkId, ResourceId, SubnetId, TableId,
    ZoneId,
};
pub use self::scope::{Account, Provider, Scope, ScopeError, partition};
pub use self::source::{Origin, SourceId};
pub use self::table_ref::TableRef;
pub use self::target::{Meaning, Target};
