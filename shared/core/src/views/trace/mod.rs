//! One flow, from what a person typed to what they are shown.

mod ends;
mod request;

use ipnet::IpNet;
use itertools::Itertools;
use serde::Serialize;

use self::ends::{Named, Origin, Sought};
pub use self::request::{TraceError, TraceRequest};
use crate::diagnosis::mend;
use crate::facts::{Changes, Facts, read_ahead};
use crate::flow::{Asker, Flow, Flows, Target, Trip};
use crate::gate::Adviser;
use crate::id::{Account, Provider, ResourceId, TableId};
use crate::inventory::Query;
use crate::model::AppGateway;
use crate::path::{End, Leg, Verdict, same_version};
use crate::policy::Policy;
use crate::ports::{Ports, TCP};
use crate::report::Finding;
use crate::report::evidence::{Fix, Passage, Unseen};
use crate::route::{Route, stand_in};
use crate::snapshot::Snapshot;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Traced {
    pub version: u32,
    pub from: ResourceId,
    pub to: String,
    /// The network is as the plan would leave it.
    pub planned: bool,
    pub verdict: Verdict,
    /// Those that get through, there and back.
    pub ports: Vec<String>,
    /// Those that may.
    pub unknown_ports: Vec<String>,
    pub hops: Vec<Hop>,
    /// How it ends, and the fix.
    pub message: String,
    #[serde(skip)]
    pub ending: String,
    #[serde(skip)]
    pub fix: Option<Fix>,
    /// A read that it depends on failed.
    #[serde(skip)]
    pub is_incomplete: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Hop {
    pub resource: ResourceId,
    /// It is on the way back.
    pub reply: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<TableId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub route: Option<Route>,
    pub message: String,
}

impl From<&Leg> for Hop {
    fn from(Leg { at, reply, passage }: &Leg) -> Self {
        let (table, route) = match passage {
            Passage::Table { table, route, .. } => (Some(table.clone()), Some(route.clone())),
            Passage::NoMatch { table, .. } => (Some(table.clone()), None),
            Passage::System { .. }
            | Passage::Peering { .. }
            | Passage::Nat { .. }
            | Passage::Flow { .. }
            | Passage::Node { .. } => (None, None),
        };
        Self { resource: at.clone(), reply: *reply, table, route, message: passage.to_string() }
    }
}

impl Snapshot {
    pub fn trace(&self, policy: &Policy, request: TraceRequest<'_>) -> Result<Traced, TraceError> {
        let findings = self.planned_for(policy, request);
        let account = self.account_of(policy, request.from.trim())?;
        self.ask(policy, &account, &[], |facts| self.trace_on(&facts, request, &findings))
    }

    /// What a trace would read next, beyond what the snapshot has.
    pub fn wanted_by(&self, policy: &Policy, request: TraceRequest<'_>) -> Vec<Query> {
        let listings = self.lacking(self.scopes.iter().flat_map(Query::for_flows));
        if !listings.is_empty() {
            return listings;
        }
        let findings = self.planned_for(policy, request);
        let Ok(account) = self.account_of(policy, request.from.trim()) else { return Vec::new() };
        self.wants(policy, &account, |facts| drop(self.trace_on(facts, request, &findings)))
    }

    fn planned_for(&self, policy: &Policy, request: TraceRequest<'_>) -> Vec<Finding> {
        if request.planned { self.plan(policy).findings } else { Vec::new() }
    }

    /// The account whose part of the ledger tells most about the clusters near a flow's start.
    fn account_of(&self, policy: &Policy, from: &str) -> Result<Account, TraceError> {
        let nobody = Account::new(Provider::Aws, "");
        self.ask(policy, &nobody, &[], |facts| {
            let changes = Changes::default();
            let flows = Flows::new(&facts, &changes);
            let senders = Origin::of(&flows, Named::find(self, &flows, from)?)?.senders;
            Ok(senders
                .iter()
                .flatten()
                .next()
                .map_or(nobody.clone(), |it| it.scope.account.clone()))
        })
    }

    /// `planned` has the findings whose steps count as made.
    fn trace_on(
        &self,
        facts: &Facts<'_>,
        request: TraceRequest<'_>,
        planned: &[Finding],
    ) -> Result<Traced, TraceError> {
        let (asked, mut changes) = (request.ports()?, Changes::default());
        for Finding { scope, steps, .. } in planned {
            // The steps were made from the tables that they change, so those have been read.
            scope.iter().for_each(|scope| read_ahead(changes.add(&facts.view, scope, steps)));
        }
        let flows = Flows::new(facts, &changes);
        let origin = Origin::of(&flows, Named::find(self, &flows, request.from.trim())?)?;
        let report = |to: String, trip: Trip<'_>, fix| {
            Traced::new(facts, (&origin.id, to), request.planned, trip, fix)
        };
        let settled = |to: String, end| {
            Ok(report(to, Trip::ended(asked.as_ref().unwrap_or(&Ports::usual()), end), None))
        };
        let (typed, no_address) =
            (request.to.trim(), |id: &ResourceId| match facts.view.failure_in(None) {
                Some(why) => Ok(End::Unknown(why.into())),
                None => Err(TraceError::NoAddress(id.clone())),
            });
        let senders = match (&origin.senders, origin.stop(&flows)) {
            (_, Some(end)) => return settled(typed.to_owned(), end),
            (Err(why), None) => return settled(typed.to_owned(), End::Unknown(why.clone().into())),
            (Ok(senders), None) => senders.clone(),
        };
        let Some(first) = senders.first() else {
            return settled(typed.to_owned(), no_address(&origin.id)?);
        };
        let destination = Sought::find(self, &flows, first, typed)?;
        let aim = destination.aim();
        let is_usable = |to: &IpNet| senders.iter().any(|it| same_version(&it.address, to));
        let targets = match &destination {
            Sought::Settled(_, end) => return settled(aim.to_string(), end.clone()),
            Sought::Internet => vec![Target::address(stand_in(!is_usable(&stand_in(false))))],
            Sought::Addresses(prefix, None) => vec![Target::address(*prefix)],
            Sought::Addresses(prefix, Some(pods)) => Target::pods(pods, Some(*prefix)),
            Sought::Pods(pods) => {
                let targets = Target::pods(pods, None)
                    .into_iter()
                    .filter(|it| is_usable(&it.address))
                    .collect_vec();
                if targets.is_empty() {
                    return settled(
                        aim.to_string(),
                        End::Unknown(Unseen::NoPodRoutes { cluster: pods.cluster.clone() }),
                    );
                }
                targets
            }
            Sought::Hosts(id, hosts) if hosts.is_empty() => {
                return settled(aim.to_string(), no_address(id)?);
            }
            Sought::Hosts(id, hosts) => {
                // Over IPv4, if both ends have that.
                let is_ipv4 = hosts.iter().any(|it| it.address.addr().is_ipv4())
                    && is_usable(&stand_in(false));
                let usable = hosts.iter().filter(|it| !is_ipv4 || it.address.addr().is_ipv4());
                usable.map(|it| Target::named(id, it.clone())).collect()
            }
        };
        let ports = match (&asked, origin.gateway.map(|it| backend_ports(it, &targets))) {
            (Some(asked), _) => vec![asked.clone()],
            (None, Some(ports)) if !ports.is_empty() => ports,
            (None, _) => vec![Ports::usual()],
        };
        let flow = Flow { senders, targets, ports, asker: Asker::Person };
        let trip = flows.follow(&flow).ok_or_else(|| TraceError::NoAddress(origin.id.clone()))?;
        let names_port = asked.is_some_and(|it| it.only().is_some());
        let parts =
            trip.fault.as_ref().map(|_| mend(&flows, &changes, (&flow, &aim), names_port).0);
        let fix = Adviser::new(facts).judge_together(parts.unwrap_or_default());
        Ok(Traced::new(facts, (&origin.id, aim.to_string()), request.planned, trip, fix))
    }
}

/// The ports of a gateway's backends among these targets, or else of all its backends.
fn backend_ports(gateway: &AppGateway, targets: &[Target<'_>]) -> Vec<Ports> {
    let is_meant = |backend: &str| {
        let address = backend.trim().parse::<std::net::IpAddr>().ok();
        targets.iter().any(|target| {
            let nic = target.host.as_ref().and_then(|it| it.id());
            address.is_some_and(|it| target.address.contains(&it))
                || nic
                    .is_some_and(|it| backend.to_lowercase().starts_with(&format!("{}/", it.key())))
        })
    };
    let has_any = gateway.ports.iter().any(|(backend, _)| is_meant(backend));
    let ports = gateway.ports.iter().filter(|(backend, _)| !has_any || is_meant(backend));
    ports.map(|(_, port)| *port).sorted().dedup().map(|port| Ports::one(TCP, port)).collect()
}

impl Traced {
    fn new(
        facts: &Facts<'_>,
        (from, to): (&ResourceId, String),
        planned: bool,
        trip: Trip<'_>,
        fix: Option<Fix>,
    ) -> Self {
        let (verdict, unsure) = (trip.verdict(), &trip.open - &trip.sure);
        let doubt = trip.doubt.iter().join("");
        let ending = match verdict {
            Verdict::Broken => trip.fault.iter().join(""),
            Verdict::Unknown => doubt,
            Verdict::Reachable if trip.is_uneven => format!(
                "Each connection gets there and back on some port, but no port works for all. The one shown has {}.",
                trip.sure
            ),
            Verdict::Reachable => {
                let rest = (!unsure.is_empty())
                    .then(|| format!(" netmend cannot tell for {unsure}. {doubt}"));
                format!("It gets there and back on {}.{}", trip.sure, rest.unwrap_or_default())
            }
        };
        let lacks_a_read = matches!(&trip.doubt, Some(Unseen::Unread { why }) if !why.is_lasting());
        Self {
            version: 1,
            from: from.clone(),
            to,
            planned,
            verdict,
            ports: if trip.is_uneven { Vec::new() } else { trip.sure.words() },
            unknown_ports: unsure.words(),
            hops: trip.legs.iter().map(Hop::from).collect(),
            message: [ending.clone()].into_iter().chain(fix.iter().map(Fix::to_string)).join(" "),
            ending,
            fix,
            is_incomplete: verdict == Verdict::Unknown
                && (lacks_a_read || facts.view.failure_met().is_some()),
        }
    }
}
