//! How far a flow has got, and which of its ports are still under way.

use ipnet::IpNet;

use super::host::Host;
use crate::id::{ResourceId, Scope};
use crate::model::Subnet;
use crate::path::{End, Leg, Verdict};
use crate::ports::Ports;
use crate::report::evidence::{
    Blindness, Crossing, Fault, Obstacle, Passage, Sieve, Unknown, Unseen,
};

#[derive(Clone, Debug, Default)]
pub struct Trip<'f> {
    pub legs: Vec<Leg>,
    /// The ports that nothing has been shown to stop.
    pub open: Ports,
    /// Those of them that have been shown to get this far.
    pub sure: Ports,
    /// Why none is open.
    pub fault: Option<Fault>,
    /// Why some that are open are not sure.
    pub doubt: Option<Unseen>,
    /// Where routes last sent it from.
    pub stuck: Option<Stuck<'f>>,
    pub denial: Option<Denial<'f>>,
    /// No port gets through for all its senders and destinations, though each pair has some.
    pub is_uneven: bool,
    /// An appliance's own rules are taken to let it through.
    pub(super) trusts_firewalls: bool,
    pub(super) skips_filters: bool,
    /// It has passed an appliance.
    pub is_delegated: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Stuck<'f> {
    pub scope: &'f Scope,
    pub subnet: &'f Subnet,
    pub to: IpNet,
}

/// The filter that stopped the last of a flow's ports.
#[derive(Clone, Debug)]
pub struct Denial<'f> {
    pub by: Sieve,
    pub host: Host<'f>,
    pub inbound: bool,
    /// The priority of the rule that denied it, if one did.
    pub priority: Option<u32>,
    /// What a rule would have to allow.
    pub ports: Ports,
    pub source: IpNet,
    pub to: IpNet,
    pub is_reply: bool,
    /// The packet had the flow's own addresses and port, and not a gateway's or a load balancer's.
    pub is_direct: bool,
}

/// Why a walk goes no further.
pub enum Stop {
    Broken(Box<Fault>),
    Unknown(Box<Unseen>),
    /// The trip already says.
    Over,
}

pub type Went = Result<(), Stop>;

impl<'f> Trip<'f> {
    pub fn new(ports: &Ports) -> Self {
        Self { open: ports.clone(), sure: ports.clone(), ..Self::default() }
    }

    /// One that need not be followed.
    pub fn ended(ports: &Ports, end: End) -> Self {
        Self::new(ports).then(|trip| trip.heed(Some(end)))
    }

    pub fn verdict(&self) -> Verdict {
        match (self.open.is_empty(), self.sure.is_empty()) {
            (true, _) => Verdict::Broken,
            (false, true) => Verdict::Unknown,
            (false, false) => Verdict::Reachable,
        }
    }

    pub(super) fn note(&mut self, at: &ResourceId, reply: bool, what: Crossing) {
        self.legs.push(Leg { at: at.clone(), reply, passage: Passage::Flow { what } });
    }

    /// Stops these ports, and the walk if they were the last.
    pub(super) fn close(&mut self, ports: &Ports, why: impl Into<Fault>) -> Went {
        (self.open, self.sure) = (&self.open - ports, &self.sure - ports);
        if self.open.is_empty() { Err(Stop::Broken(why.into().into())) } else { Ok(()) }
    }

    pub(super) fn doubt_ports(&mut self, ports: &Ports, why: impl Into<Unseen>) {
        if !(&self.sure & ports).is_empty() {
            self.sure = &self.sure - ports;
            // Whichever doubt takes the last sure port is the one that explains the verdict.
            self.doubt = self.doubt.take().filter(|_| !self.sure.is_empty()).or(Some(why.into()));
        }
    }

    pub fn doubt(&mut self, why: impl Into<Unseen>) {
        self.doubt_ports(&Ports::everything(), why);
    }

    /// Heeds a check that routing makes.
    pub(super) fn heed(&mut self, end: Option<End>) -> Went {
        match end {
            Some(End::Broken(fault)) => return Err(fault.into()),
            Some(End::Unknown(why)) => self.doubt(why),
            Some(End::Reachable(_)) | None => {}
        }
        Ok(())
    }

    /// A copy of the trip, taken further.
    pub(super) fn then(&self, walk: impl FnOnce(&mut Self) -> Went) -> Self {
        let mut trip = self.clone();
        match walk(&mut trip) {
            Ok(()) | Err(Stop::Over) => {}
            Err(Stop::Unknown(why)) => trip.doubt(*why),
            Err(Stop::Broken(fault)) => {
                (trip.open, trip.sure, trip.fault) =
                    (Ports::default(), Ports::default(), Some(*fault));
            }
        }
        trip
    }

    /// Takes up where a copy has got to.
    pub(super) fn adopt(&mut self, further: Option<Self>) -> Went {
        further.into_iter().for_each(|further| *self = further);
        if self.open.is_empty() { Err(Stop::Over) } else { Ok(()) }
    }

    fn merit(&self) -> (u64, u64) {
        (self.sure.len(), self.open.len())
    }

    /// Ways that must all work. The result tells of the worst. If each has ports that get through,
    /// but no port is common to all, it keeps the worst way's.
    pub(super) fn all(trips: impl IntoIterator<Item = Self>) -> Option<Self> {
        trips.into_iter().reduce(|a, b| {
            let (mut worst, other) = if b.merit() < a.merit() { (b, a) } else { (a, b) };
            let open = &worst.open & &other.open;
            worst.is_uneven |= other.is_uneven || open.is_empty();
            worst.is_delegated |= other.is_delegated;
            if !open.is_empty() {
                (worst.open, worst.sure) = (open, &worst.sure & &other.sure);
                worst.doubt = worst.doubt.or(other.doubt);
            }
            worst
        })
    }

    /// Ways of which one is enough. The result tells of the best.
    pub(super) fn any(trips: impl IntoIterator<Item = Self>) -> Option<Self> {
        trips.into_iter().reduce(|a, b| {
            let (mut best, other) = if b.merit() > a.merit() { (b, a) } else { (a, b) };
            (best.open, best.sure) = (&best.open | &other.open, &best.sure | &other.sure);
            best.doubt = best.doubt.or(other.doubt);
            best
        })
    }

    /// Ways of which the cloud takes one, without saying which.
    pub(super) fn either(trips: Vec<Self>, why: impl Into<Unseen>) -> Option<Self> {
        let unsure: Ports = trips.iter().map(|it| &Ports::everything() - &it.sure).collect();
        let is_any_broken = trips.iter().any(|it| it.open.is_empty());
        let doubt = trips.iter().find_map(|it| it.doubt.clone()).filter(|_| !is_any_broken);
        let mut best = Self::any(trips)?;
        (best.sure, best.doubt) = (&best.sure - &unsure, doubt.or(Some(why.into())));
        Some(best)
    }
}

impl From<Blindness> for Unseen {
    fn from(why: Blindness) -> Self {
        Self::Flow { why }
    }
}

impl From<Obstacle> for Fault {
    fn from(why: Obstacle) -> Self {
        Self::Flow { why }
    }
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Broken(fault.into())
    }
}

impl From<Obstacle> for Stop {
    fn from(why: Obstacle) -> Self {
        Fault::from(why).into()
    }
}

impl From<Unseen> for Stop {
    fn from(why: Unseen) -> Self {
        Self::Unknown(why.into())
    }
}

impl From<Blindness> for Stop {
    fn from(why: Blindness) -> Self {
        Unseen::from(why).into()
    }
}

impl From<Unknown> for Stop {
    fn from(why: Unknown) -> Self {
        Unseen::from(why).into()
    }
}
