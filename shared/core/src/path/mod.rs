//! Where a packet goes. Only routing is followed: security groups, ACLs and firewall rules are not.
//!
//! What cannot be seen ends a path as unknown. That is never guessed at, and never an alarm.

mod compare;
mod fix;
mod harm;
mod planned;
mod pods;
mod routes;
mod walk;

use std::cell::RefCell;
use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::rc::Rc;

use ipnet::IpNet;
use serde::Serialize;

pub use self::compare::Damage;
pub use self::harm::harm;
use self::planned::Planned;
pub use self::pods::Pods;
use self::routes::Routes;
use self::walk::Goal;
use crate::facts::Facts;
use crate::id::{ResourceId, Scope, SubnetId};
use crate::model::Subnet;
use crate::report::evidence::{Aim, Arrival, Fault, Passage, Unknown, Unseen};
use crate::step::Step;

/// Addresses that are set aside for documentation stand for the internet, since only a default
/// route matches them.
const INTERNET_V4: IpAddr = IpAddr::V4(Ipv4Addr::new(203, 0, 113, 1));
const INTERNET_V6: IpAddr = IpAddr::V6(Ipv6Addr::new(0x3fff, 0, 0, 0, 0, 0, 0, 1));

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Reachable,
    Broken,
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub enum End {
    Reachable(Arrival),
    Broken(Fault),
    Unknown(Unseen),
}

/// One hop, at a subnet, a gateway or the network that a peering leads to.
#[derive(Clone, Debug, PartialEq)]
pub struct Leg {
    pub at: ResourceId,
    /// It is on the way back.
    pub reply: bool,
    pub passage: Passage,
}

/// Where parts of a destination go different ways, this is the way of the worst part.
#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    pub legs: Vec<Leg>,
    pub end: End,
}

impl Trace {
    pub fn verdict(&self) -> Verdict {
        match self.end {
            End::Reachable(_) => Verdict::Reachable,
            End::Broken(_) => Verdict::Broken,
            End::Unknown(_) => Verdict::Unknown,
        }
    }

    pub fn fault(&self) -> Option<&Fault> {
        if let End::Broken(fault) = &self.end { Some(fault) } else { None }
    }

    /// Whether it ends before any reply is sent.
    pub fn ends_outbound(&self) -> bool {
        !self.legs.iter().any(|leg| leg.reply || matches!(leg.passage, Passage::Node { .. }))
    }

    /// Whether it went through a NAT gateway.
    pub fn passes_a_nat(&self) -> bool {
        self.legs.iter().any(|leg| matches!(leg.passage, Passage::Nat { .. }))
    }

    /// The failed read that keeps it from being followed further.
    pub fn unread(&self) -> Option<&Unknown> {
        if let End::Unknown(Unseen::Unread { why }) = &self.end { Some(why) } else { None }
    }

    /// Addresses that no subnet has are the least of troubles: a wide prefix always has some.
    fn severity(&self) -> u8 {
        match self.end {
            End::Broken(Fault::Vacant { .. }) => 0,
            End::Reachable(_) => 1,
            End::Unknown(_) => 2,
            End::Broken(_) => 3,
        }
    }

    fn worst(traces: impl IntoIterator<Item = Self>) -> Option<Self> {
        traces.into_iter().min_by_key(|trace| std::cmp::Reverse(trace.severity()))
    }

    fn after(mut self, at: &ResourceId, reply: bool, passage: Passage) -> Self {
        self.legs.insert(0, Leg { at: at.clone(), reply, passage });
        self
    }
}

impl From<End> for Trace {
    fn from(end: End) -> Self {
        Self { legs: Vec::new(), end }
    }
}

impl From<Fault> for Trace {
    fn from(fault: Fault) -> Self {
        End::Broken(fault).into()
    }
}

impl From<Unseen> for Trace {
    fn from(unseen: Unseen) -> Self {
        End::Unknown(unseen).into()
    }
}

impl From<Unknown> for Trace {
    fn from(why: Unknown) -> Self {
        Unseen::Unread { why: Box::new(why) }.into()
    }
}

/// The paths from the subnets of one scope, as they are or as some steps would leave them.
pub struct Paths<'f, 'a> {
    facts: &'f Facts<'a>,
    scope: &'f Scope,
    planned: Planned,
    routes: RefCell<HashMap<SubnetId, Rc<Routes<'a>>>>,
}

impl<'f, 'a> Paths<'f, 'a> {
    pub fn new(facts: &'f Facts<'a>, scope: &'f Scope) -> Self {
        Self { facts, scope, planned: Planned::default(), routes: RefCell::default() }
    }

    /// As the network would be once each of these lists of steps was carried out.
    pub fn after<'s>(
        facts: &'f Facts<'a>,
        scope: &'f Scope,
        steps: impl IntoIterator<Item = &'s [Step]>,
    ) -> Self {
        Self { planned: Planned::new(&facts.view, scope, steps), ..Self::new(facts, scope) }
    }

    pub fn to_addresses(&self, from: &Subnet, to: IpNet) -> Trace {
        let is_other = |range: &IpNet| range.addr().is_ipv4() != to.addr().is_ipv4();
        if !from.ranges.is_empty() && from.ranges.iter().all(is_other) {
            return Fault::OtherVersion { subnet: from.id.clone(), to }.into();
        }
        self.follow(from, to.trunc(), Goal::Addresses, &[])
    }

    /// Over IPv4, unless the subnet has only IPv6.
    pub fn to_internet(&self, from: &Subnet) -> Trace {
        let to = if from.has_only_ipv6() { INTERNET_V6 } else { INTERNET_V4 };
        self.follow(from, to.into(), Goal::Internet, &[])
    }
}

impl Pods<'_> {
    pub fn aim(&self) -> Aim {
        Aim::Pods { cluster: self.cluster.clone() }
    }
}
