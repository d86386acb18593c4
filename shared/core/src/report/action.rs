//! What a decision sets out to do. The gate, the ledger and the engine go by this, and the finding's
//! reason only explains it.

use std::time::Duration;

use jiff::Timestamp;

use crate::id::{ResourceId, Scope, SourceId, SubnetId, TableId};
use crate::route::Route;
use crate::step::Step;

/// No deletion needs a longer warning than this.
const LONGEST_LEAD: Duration = Duration::from_hours(24);

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// It only says something.
    Report,
    /// Gives a subnet another table or none, after whatever prepares that table.
    Move {
        subnet: SubnetId,
        purpose: Purpose,
        repair: Option<Repair>,
        fills: Option<Copying>,
    },
    /// Changes the copies in a mirror that is in place.
    Mirror {
        copying: Copying,
        purpose: Purpose,
        is_repair: bool,
    },
    Remove(Removal),
}

/// Why routing is changed. Refusing any but a request would itself cause an outage, or block a
/// cluster's deletion.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Request,
    /// An AKS cluster's own subnet needs its pod routes, whatever they cost it.
    Nodes,
    /// A mirror follows its cluster's nodes. A table's first copies do not count as that.
    Upkeep,
    /// A cluster is leaving, so netmend lets go of its table and routes.
    Release,
}

/// How much is known of the table that another writer took from a subnet.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Repair {
    /// Only an event suggests that the subnet had one.
    Presumed,
    /// The subnet had one, so no cap stops the repair.
    Known,
    /// The subnet had the very table that it gets back.
    Exact,
}

/// The routes that are copied into a table, each with its source.
#[derive(Clone, Debug, PartialEq)]
pub struct Copying {
    pub table: TableId,
    pub routes: Vec<(SourceId, Route)>,
}

/// The deletion of one resource. Ordinary cleanup is the case with no reference to remove first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Removal {
    /// It may remove a gone cluster's references to the resource.
    pub is_teardown: bool,
    /// The references that it has already removed.
    pub removed: Vec<Step>,
    /// What must have gone before the resource can.
    pub after: Vec<ResourceId>,
    /// When its wait began. An address's begins only once its gateway has gone.
    pub since: Option<Timestamp>,
    /// How long the policy makes it wait.
    pub wait: Duration,
    /// When its wait ends, if it is waiting. The gate puts that off until its warning has run.
    pub due: Option<Timestamp>,
    /// If its warning is yet to be given: the moment from which the gate has counted it.
    pub unwarned: Option<Timestamp>,
    /// The gate has found that it has begun, and that nothing has called it off since.
    pub is_under_way: bool,
    /// The key of the tombstone that it leaves.
    pub role: Option<String>,
    /// As part of a teardown: its networks, and what it frees. The ledger notes its deletion on each.
    pub noted_on: Vec<(Scope, ResourceId)>,
}

impl Removal {
    /// How long before it people must be warned.
    pub fn lead(&self) -> Duration {
        if self.is_under_way { Duration::ZERO } else { self.wait.min(LONGEST_LEAD) }
    }
}

impl Action {
    pub fn moving(subnet: &SubnetId, purpose: Purpose) -> Self {
        Self::Move { subnet: subnet.clone(), purpose, repair: None, fills: None }
    }

    /// The subnet or table that it repairs, if another writer undid that.
    pub fn repairs(&self) -> Option<&ResourceId> {
        match self {
            Self::Move { subnet, repair, .. } => repair.map(|_| &subnet.0),
            Self::Mirror { copying, is_repair, .. } => is_repair.then_some(&copying.table.0),
            Self::Report | Self::Remove(_) => None,
        }
    }

    pub fn copying(&self) -> Option<&Copying> {
        match self {
            Self::Move { fills, .. } => fills.as_ref(),
            Self::Mirror { copying, .. } => Some(copying),
            Self::Report | Self::Remove(_) => None,
        }
    }

    pub fn removal(&self) -> Option<&Removal> {
        if let Self::Remove(removal) = self { Some(removal) } else { None }
    }

    pub fn removal_mut(&mut self) -> Option<&mut Removal> {
        if let Self::Remove(removal) = self { Some(removal) } else { None }
    }

    pub fn is_teardown(&self) -> bool {
        self.removal().is_some_and(|it| it.is_teardown)
    }

    pub fn removed(&self) -> &[Step] {
        self.removal().map_or(&[], |it| &it.removed)
    }

    pub fn after(&self) -> &[ResourceId] {
        self.removal().map_or(&[], |it| &it.after)
    }

    pub fn role(&self) -> Option<&String> {
        self.removal()?.role.as_ref()
    }
}
