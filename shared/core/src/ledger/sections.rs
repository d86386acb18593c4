//! The sections of a resource's state, other than its [copies](super::copies).

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::section::{IN_FLIGHT, Section, TOMBSTONE_LIFE, stored};
use crate::guard::Guard;
use crate::id::{NetworkId, ResourceId, Scope, SourceId, TableId, TableRef};
use crate::is_default;
use crate::model::model;
use crate::time::within;
use crate::work::Writer;

/// How long a denied write is left alone. A new role assignment takes about this long to apply.
pub const DENIED_PAUSE: Duration = Duration::from_mins(15);

/// Busy answers in a row that make a write `stuck`, and how long a row lasts with no further try.
const STUCK_AFTER: usize = 10;
const BUSY_LIFE: Duration = Duration::from_hours(24);

stored! {
    /// netmend's own writes to a resource.
    Writes {
        /// When one was last recorded.
        claimed: Option<Timestamp>,
        denied: Option<Denial>,
        /// The cloud has answered the last writes as busy.
        busy: Option<Busy>,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Denial {
    pub at: Timestamp,
    /// The [aim](crate::step::Step::aim) of the step. Other writes to the resource may be allowed.
    pub aim: String,
    pub cause: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Busy {
    /// The latest such answer.
    pub answer: Denial,
    pub times: usize,
}

impl Writes {
    /// The cloud's last answer to a write with this aim, if it has been busy too often to pass.
    pub fn stuck(&self, aim: &str) -> Option<&Busy> {
        self.stuck_at_all().filter(|busy| busy.answer.aim == aim)
    }

    /// Whether one more busy answer would leave a write with this aim stuck.
    pub fn is_about_to_stick(&self, aim: &str) -> bool {
        self.busy.as_ref().is_some_and(|it| it.answer.aim == aim && it.times + 1 >= STUCK_AFTER)
    }

    pub fn stuck_at_all(&self) -> Option<&Busy> {
        self.busy.as_ref().filter(|busy| busy.times >= STUCK_AFTER)
    }

    /// Whether a write was recorded so recently that reads may not show it yet.
    pub fn in_flight(&self, now: Timestamp) -> bool {
        self.claimed.is_some_and(|at| within(IN_FLIGHT, at, now))
    }
}

impl Section for Writes {
    fn expire(&mut self, now: Timestamp, _: Duration) {
        self.claimed.take_if(|at| !within(IN_FLIGHT, *at, now));
        self.denied.take_if(|denial| !within(DENIED_PAUSE, denial.at, now));
        self.busy.take_if(|busy| !within(BUSY_LIFE, busy.answer.at, now));
    }

    fn resume(&mut self) {
        (self.denied, self.busy) = (None, None);
    }
}

stored! {
    /// A subnet's route table.
    Association {
        /// The table last seen on it.
        last_table: Option<TableId>,
        /// The cluster whose nodes were in it then.
        node_of: Option<SourceId>,
        /// The tables that netmend attached, and when.
        attached: BTreeMap<TableRef, Timestamp>,
        /// The table that netmend last gave it, even if it only put that back.
        last_set: Option<TableId>,
        /// Since when `max_changes` has kept it waiting.
        waiting: Option<Timestamp>,
    }
}

impl Association {
    pub fn by_netmend(&self, table: &TableId) -> bool {
        self.attached.keys().any(|attached| attached.is(table))
    }

    /// Forgets the attachments that are not in place and have had time to show.
    pub fn observe(&mut self, current: Option<&TableId>, now: Timestamp) {
        self.attached.retain(|table, at| {
            current.is_some_and(|current| table.is(current)) || within(IN_FLIGHT, *at, now)
        });
    }
}

/// A table may be put back at any time, so this lasts as long as the subnet.
impl Section for Association {}

stored! {
    /// Another writer's undoing of a subnet's association or a mirror's routes.
    Repairs {
        /// It is undone now, and not yet repaired.
        drift: Option<Drift>,
        /// When it was repaired.
        #[serde(rename = "repairs")]
        times: Vec<Timestamp>,
        /// The last writer seen undoing it.
        writer: Option<Writer>,
        /// netmend has stopped repairing it.
        contested: bool,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Drift {
    pub since: Timestamp,
    /// A repair of it is already counted, however many attempts that takes.
    pub counted: bool,
}

impl Repairs {
    /// Records whether it is undone at present, and by whom if an event says so.
    pub fn observe(&mut self, undone: bool, writer: Option<&Writer>, now: Timestamp) {
        if !undone {
            // Somebody has put it right, so the fight is over, though its repairs still count.
            (self.drift, self.contested) = (None, false);
            return;
        }
        self.writer = self.blame(writer).cloned();
        self.drift.get_or_insert(Drift { since: now, counted: false });
    }

    /// Who has undone it. Later events may be from bystanders, so they count only if the first named nobody.
    pub fn blame<'w>(&'w self, seen: Option<&'w Writer>) -> Option<&'w Writer> {
        seen.filter(|_| self.drift.is_none() || self.writer.is_none()).or(self.writer.as_ref())
    }

    /// Counts a repair of the present drift, once.
    pub fn count(&mut self, window: Duration, now: Timestamp) {
        if let Some(drift) = self.drift.as_mut().filter(|drift| !drift.counted) {
            drift.counted = true;
            self.times.retain(|at| within(window, *at, now));
            self.times.push(now);
        }
    }

    /// Whether another repair would be one too many.
    pub fn is_exhausted(&self, max: usize, window: Duration, now: Timestamp) -> bool {
        let recent = self.times.iter().filter(|at| within(window, **at, now)).count();
        let is_new = self.drift.as_ref().is_some_and(|drift| !drift.counted);
        self.contested || (is_new && recent >= max)
    }
}

impl Section for Repairs {
    fn expire(&mut self, now: Timestamp, window: Duration) {
        if self.drift.is_none() && self.times.iter().all(|at| !within(window, *at, now)) {
            *self = Self::default();
        }
    }

    fn resume(&mut self) {
        self.times.clear();
        self.contested = false;
    }
}

stored! {
    /// The clusters that a VNet serves or has nodes of.
    Served {
        clusters: BTreeMap<SourceId, KnownCluster>,
    }
}

stored! {
    /// A cluster, as a VNet last knew it.
    KnownCluster {
        name: String,
        /// The VNet of its nodes, if that is another.
        home: Option<NetworkId>,
        /// The table that held its pod routes.
        table: Option<TableId>,
        uid: Option<String>,
        /// It was seen being deleted. A blocked deletion leaves it looking merely `Failed`.
        leaving: bool,
    }
}

impl Served {
    /// Resets the leaving mark of the clusters that have this id or this table.
    pub fn resume_cluster(&mut self, is_named: impl Fn(&ResourceId) -> bool) {
        for (id, known) in &mut self.clusters {
            let named = id.resource().iter().chain(known.table.as_deref()).any(&is_named);
            known.leaving &= !named;
        }
    }
}

/// Nothing expires, since every plan of the VNet rewrites the list.
impl Section for Served {
    fn resume(&mut self) {
        self.clusters.values_mut().for_each(|known| known.leaving = false);
    }
}

stored! {
    /// The VNets that remember a cluster, a table or a node group. An event about a deleted one
    /// finds them here, without reading every page.
    Watchers {
        #[serde(rename = "watchers")]
        networks: BTreeSet<ResourceId>,
    }
}

/// A sweep drops the VNets that are gone.
impl Section for Watchers {
    /// Several VNets may add themselves at once.
    fn merge(&mut self, before: &Self, after: &Self) {
        self.networks.retain(|id| after.networks.contains(id) || !before.networks.contains(id));
        self.networks.extend(after.networks.difference(&before.networks).cloned());
    }
}

stored! {
    /// Somebody's attempt to delete an AWS table.
    Deletion {
        /// It failed on netmend's association, so the table's cluster is taken to be leaving.
        #[serde(rename = "leaving")]
        blocked: bool,
    }
}

impl Section for Deletion {
    fn resume(&mut self) {
        self.blocked = false;
    }
}

stored! {
    /// A resource's way towards being cleaned up.
    Cleanup {
        /// When it was first seen to be a cluster's and tagged for cleanup.
        first_seen: Option<Timestamp>,
        unused: Option<Unused>,
        /// Its owner made it again after a deletion: the key of the tombstone that showed it.
        recreated: Option<String>,
        /// For an address: the NAT gateway that it was last seen on.
        last_nat: Option<LastNat>,
        /// For an Azure zone: the VNets that it was linked to when its deletion came due. Their
        /// holds and rules must not lapse because netmend itself removes the links.
        last_vnets: BTreeSet<ResourceId>,
        /// For an address: its last NAT gateway was only shared with a cluster.
        was_shared: bool,
        /// The names of the rules that protected it because of its network.
        #[serde(rename = "guardians")]
        protected_by: BTreeSet<String>,
    }
}

model! {
    Unused {
        since: Timestamp;
        uid: Option<String>,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LastNat {
    pub id: ResourceId,
    pub network: Option<NetworkId>,
    /// Its own `netmend-cleanup` tag named `address`.
    pub consents: bool,
}

impl Cleanup {
    pub fn restart_grace(&mut self) {
        self.unused.take_if(|_| Guard::GraceStartsAgain.is_on());
    }

    /// A use that any function saw restarts the grace period, however stale the rest of its view.
    pub fn merge_use(&mut self, before: &Self, after: &Self) {
        if before.unused.is_some() && after.unused.is_none() {
            self.restart_grace();
        }
    }
}

/// Grace periods have no upper limit, so this lasts as long as the resource.
impl Section for Cleanup {
    fn resume(&mut self) {
        self.recreated = None;
    }
}

stored! {
    /// The VPCs of a Route 53 zone.
    Links {
        /// Where each has been seen. One that is no longer there is deleted.
        #[serde(rename = "vpcs")]
        seen_in: BTreeMap<NetworkId, Scope>,
    }
}

/// Route 53 goes on listing a deleted VPC, so this lasts as long as the zone.
impl Section for Links {}

stored! {
    /// The NAT gateways that netmend deletes on AWS, which accepts a route to one until the last moment.
    Gateways {
        /// For a VPC: when netmend set out to delete each.
        deleted_nats: BTreeMap<ResourceId, Timestamp>,
        /// For a gateway that is deleted: its VPC.
        was_in: Option<NetworkId>,
    }
}

impl Section for Gateways {
    fn expire(&mut self, now: Timestamp, _: Duration) {
        self.deleted_nats.retain(|_, at| within(TOMBSTONE_LIFE, *at, now));
    }
}

stored! {
    /// When a resource is to be deleted, as of the last look at it.
    Forecast {
        due: Option<Due>,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Due {
    pub until: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub network: Option<NetworkId>,
    /// A hold in the ledger was stopping it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub held: bool,
    /// How long its warning must come before it.
    #[serde(default, skip_serializing_if = "is_default", with = "humantime_serde")]
    pub lead: Duration,
}

/// Nothing expires, since every look at the resource rewrites it.
impl Section for Forecast {}

stored! {
    /// The running nodes that a subnet cannot reach for want of a pod route.
    Unrouted {
        /// When each was first seen so. Where nodes are only counted, their cluster stands for them.
        #[serde(rename = "unrouted")]
        since: BTreeMap<String, Timestamp>,
    }
}

/// Nothing expires, since every look at the subnet's path rewrites it.
impl Section for Unrouted {}
