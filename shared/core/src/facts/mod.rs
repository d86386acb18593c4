//! What is true of an estate: its clusters, their pod routes, and what belongs to what.
//!
//! Each fact has one definition, here, and rests on reads that are known to be complete. The rules
//! and the gate see the inventory only through this module.

mod adoption;
pub mod azure;
mod census;
mod expiry;
mod index;
mod parents;
pub mod pods;
mod settings;
mod stranded;
mod stray;
mod subjects;
mod teardown;
mod ties;
mod view;
mod vpc;

use std::collections::BTreeMap;

use jiff::Timestamp;

pub use self::census::ClusterState;
pub use self::parents::{Holder, Lineage, Parents};
pub use self::settings::Ruling;
pub use self::stray::StrayEntry;
pub use self::subjects::{Resolved, Subject};
pub use self::teardown::{Clearance, Leftover};
pub use self::ties::Tie;
pub use self::view::{Known, View, all, read_ahead};
pub use self::vpc::{Named, Vpc};
use crate::id::{Provider, ResourceId, Scope, TableId};
use crate::inventory::Inventory;
use crate::ledger::Memory;
use crate::model::{Kind, Subnet};
use crate::policy::Policy;
use crate::report::SetTag;
use crate::tags::{Key, Settings};
use crate::work::Work;

/// Everything that a plan for one account knows.
pub struct Facts<'a> {
    pub policy: &'a Policy,
    pub now: Timestamp,
    pub work: &'a [&'a Work],
    pub view: View<'a>,
    pub memory: Memory<'a>,
    /// Tables that a subnet or a cluster is waiting for, which cleanup must leave.
    pub wanted: BTreeMap<TableId, ResourceId>,
    /// The NAT gateways that teardown will delete, and when.
    pub doomed: BTreeMap<ResourceId, Timestamp>,
    /// This run has just searched the subscription, and the ledger has the clusters that it found.
    pub searched: bool,
    /// Cleanup is only asked what is idle, whoever owns it and whatever the tags say.
    pub audits: bool,
    rulings: settings::Rulings<'a>,
}

impl<'a> Facts<'a> {
    pub fn new(
        policy: &'a Policy,
        inventory: &'a Inventory,
        memory: Memory<'a>,
        work: &'a [&'a Work],
        now: Timestamp,
    ) -> Self {
        let view = View::new(policy, inventory);
        Self {
            policy,
            now,
            work,
            view,
            memory,
            wanted: BTreeMap::new(),
            doomed: BTreeMap::new(),
            searched: false,
            audits: false,
            rulings: settings::Rulings::default(),
        }
    }

    /// For an inventory that is all that there will be, in which nothing is asked for.
    pub fn of_snapshot(
        policy: &'a Policy,
        inventory: &'a Inventory,
        memory: Memory<'a>,
        taken: Timestamp,
    ) -> Self {
        let mut facts = Self { audits: true, ..Self::new(policy, inventory, memory, &[], taken) };
        facts.view.closed = true;
        facts
    }

    /// The tag by which a subnet would accept losing a path, unless it has that tag. Azure subnets
    /// take no tags, so there the VNet speaks for them.
    pub fn consent_to_route_change(&self, scope: &Scope, subnet: &Subnet) -> Known<Option<SetTag>> {
        let (kind, on) = match scope.provider() {
            Provider::Aws => (Kind::Subnet, &subnet.id.0),
            Provider::Azure => (Kind::Network, &subnet.network.0),
        };
        let has_it = self.settings_of(scope, kind, on)?.allow_route_change;
        Ok((!has_it).then(|| SetTag::new(scope, on, Key::AllowRouteChange, "true")))
    }

    /// Whether netmend created this table. Anyone can copy a tag, so the ledger must agree.
    pub fn netmend_made(&self, table: &ResourceId, settings: &Settings) -> bool {
        let made = settings.made.as_ref().and_then(|key| self.memory.made(key));
        made.is_some_and(|made| made.table.as_deref().is_none_or(|made| made == table))
    }
}
