//! One path, from what a person typed to what they are shown.

use std::net::IpAddr;

use ipnet::IpNet;
use itertools::Itertools;
use serde::Serialize;

use crate::facts::azure::Source;
use crate::facts::{Changes, Facts, FindError, Known, Located, all, read_ahead};
use crate::gate::Adviser;
use crate::id::{Provider, ResourceId, Scope, TableId};
use crate::model::{Kind, Network, Subnet};
use crate::owner;
use crate::path::{End, Leg, Paths, Pods, Trace, Verdict};
use crate::policy::Policy;
use crate::report::Finding;
use crate::report::evidence::{Aim, Fix, Passage, Unknown, Unseen};
use crate::route::Route;
use crate::snapshot::Snapshot;
use crate::text;

/// What every trace leaves out.
pub const NOT_EXAMINED: &str = "Security groups, network ACLs and firewall rules are not examined.";

#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    #[error(transparent)]
    NotFound(#[from] FindError),
    #[error("{typed:?} is a {kind}, and a trace starts at a subnet or an Application Gateway")]
    NotASubnet { typed: String, kind: Kind },
    #[error("{typed:?} is not a cluster, an address, a prefix or `internet`.{hint}")]
    NoSuchDestination { typed: String, hint: String },
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Traced {
    pub version: u32,
    pub from: ResourceId,
    pub to: String,
    /// The network is as the plan would leave it.
    pub planned: bool,
    pub verdict: Verdict,
    pub hops: Vec<Hop>,
    /// How it ends, what was not examined, and the fix.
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
            | Passage::Node { .. } => (None, None),
        };
        Self { resource: at.clone(), reply: *reply, table, route, message: passage.to_string() }
    }
}

impl Snapshot {
    /// With `planned`, every change of the plan counts as made, whether it is enforced or not.
    pub fn trace(
        &self,
        policy: &Policy,
        (from, to): (&str, &str),
        planned: bool,
    ) -> Result<Traced, TraceError> {
        let typed = from.trim().to_owned();
        let Located { scope, resource, .. } = match self
            .find_or_subnet(from, |it| it == Kind::Subnet)
        {
            Ok(subnet) => subnet,
            Err(error @ FindError::Ambiguous { .. }) => return Err(error.into()),
            Err(_) => return Err(TraceError::NotASubnet { kind: self.find(from)?.kind, typed }),
        };
        let findings = planned.then(|| self.plan(policy).findings);
        self.ask(policy, &scope.account, &[], |facts| {
            let from = facts.view.get::<Subnet>(&scope, &resource).ok().flatten();
            let from = from.ok_or(FindError::NotFound { typed, hint: String::new() })?;
            trace(&facts, &scope, from, to, findings.as_deref())
        })
    }
}

/// `planned` has the findings whose steps count as made.
fn trace(
    facts: &Facts<'_>,
    scope: &Scope,
    from: &Subnet,
    to: &str,
    planned: Option<&[Finding]>,
) -> Result<Traced, TraceError> {
    let mut changes = Changes::default();
    for Finding { scope, steps, .. } in planned.unwrap_or_default() {
        // The steps were made from the tables that they change, so those have been read.
        scope.iter().for_each(|scope| read_ahead(changes.add(&facts.view, scope, steps)));
    }
    let paths = Paths::after(facts, scope, &changes);

    let to = to.trim();
    let addresses = to.parse().ok().or(to.parse::<IpAddr>().ok().map(IpNet::from));
    let (aim, pods, trace) = match addresses {
        _ if to.eq_ignore_ascii_case("internet") => (Aim::Internet, None, paths.to_internet(from)),
        Some(prefix) => {
            let plain = paths.to_addresses(from, prefix);
            let (pods, plain) = match pods_with(facts, from, prefix) {
                Err(why) if plain.verdict() != Verdict::Reachable => (Vec::new(), why.into()),
                pods => (pods.unwrap_or_default(), plain),
            };
            let traces = pods.into_iter().map(|pods| (paths.to_pods(from, &pods), pods));
            // An address that a subnet has is not a pod's, and several clusters may have a range.
            let best = (traces.filter(|_| plain.verdict() != Verdict::Reachable))
                .min_by_key(|(trace, _)| trace.ends_outbound());
            let aim = Aim::Addresses { prefix: prefix.trunc() };
            best.map_or((aim.clone(), None, plain), |(trace, pods)| (aim, Some(pods), trace))
        }
        None => match cluster_called(facts, from, to)? {
            Ok(pods) => (pods.aim(), Some(pods.clone()), paths.to_pods(from, &pods)),
            Err(why) => (Aim::Pods { cluster: to.to_owned() }, None, Trace::from(why)),
        },
    };
    let ending = match &trace.end {
        End::Reachable(arrival) => arrival.to_string(),
        End::Broken(fault) => fault.to_string(),
        End::Unknown(unseen) => unseen.to_string(),
    };
    let is_incomplete = trace.verdict() == Verdict::Unknown && facts.view.failure_met().is_some();
    let fix = paths.fix(from, pods.as_ref(), &trace).map(|it| Adviser::new(facts).judge(scope, it));
    let offer = fix.iter().map(|fix| format!(" {fix}")).join("");
    Ok(Traced {
        version: 1,
        from: from.id.0.clone(),
        to: aim.to_string(),
        planned: planned.is_some(),
        verdict: trace.verdict(),
        hops: trace.legs.iter().map(Hop::from).collect(),
        message: format!("{ending} {NOT_EXAMINED}{offer}"),
        ending,
        fix,
        is_incomplete: is_incomplete || trace.checked().is_err(),
    })
}

/// The clusters with nodes in a network: all, or those that a word stands for.
fn clusters_in<'a>(
    facts: &Facts<'a>,
    scope: &Scope,
    network: &'a Network,
    word: Option<&str>,
) -> Known<Vec<Pods<'a>>> {
    if network.id.provider() == Provider::Azure {
        let sources = facts.sources_in(scope, &network.id)?;
        let is_meant = |source: &&Source<'a>| {
            word.is_none_or(|word| {
                source.answers_to(word)
                    || source.cluster.is_some_and(|it| it.id.0 == ResourceId::new(word))
            })
        };
        return Ok(sources.iter().filter(is_meant).filter_map(Pods::on_azure).collect());
    }
    let vpc = facts.vpc(scope, network)?;
    let tags = vpc.tables.iter().flat_map(|table| owner::owner_tags(&table.tags));
    let names = tags.map(|tag| tag.cluster).unique();
    let mut names =
        names.filter(|name| word.is_none_or(|it| it.eq_ignore_ascii_case(name))).collect_vec();
    // A cluster that tags no table goes by the table's id or name.
    names.extend(word.filter(|it| names.is_empty() && !vpc.named(facts, it).tables.is_empty()));
    names.into_iter().map(|name| Pods::on_aws(facts, &vpc, name)).collect()
}

/// The subnet's own network, then its peers, then every other of its cloud.
fn nearest_first<'a>(facts: &Facts<'a>, from: &Subnet) -> Vec<(usize, &'a Scope, &'a Network)> {
    let scopes = facts.view.scopes().filter(|scope| scope.provider() == from.id.provider());
    let distance = |network: &Network| match network.peering_with(&from.network) {
        _ if network.id == from.network => 0,
        Some(_) => 1,
        None => 2,
    };
    scopes
        .flat_map(|scope| facts.view.found::<Network>(scope).iter().map(move |it| (scope, it)))
        .map(|(scope, network)| (distance(network), scope, network))
        .sorted_by_key(|(distance, ..)| *distance)
        .collect()
}

/// The nearby clusters that have pods among these addresses, each with only those pod routes.
fn pods_with<'a>(facts: &Facts<'a>, from: &Subnet, to: IpNet) -> Known<Vec<Pods<'a>>> {
    let near = nearest_first(facts, from).into_iter().take_while(|(distance, ..)| *distance < 2);
    let each = near.map(|(_, scope, it)| clusters_in(facts, scope, it, None));
    let covered = each.filter(|it| !matches!(it, Err(Unknown::Outside { .. })));
    Ok(all(covered)?.into_iter().flatten().filter_map(|pods| pods.among(to)).collect())
}

fn cluster_called<'a>(
    facts: &Facts<'a>,
    from: &Subnet,
    typed: &str,
) -> Result<Result<Pods<'a>, Unseen>, TraceError> {
    let word = typed.strip_prefix("cluster/").unwrap_or(typed);
    let mut unread = None;
    for (_, scope, network) in nearest_first(facts, from) {
        match clusters_in(facts, scope, network, Some(word)).map(|mut all| all.pop()) {
            Ok(Some(pods)) => return Ok(Ok(pods)),
            Ok(None) => {}
            Err(why) => unread = unread.or(Some(why)),
        }
    }
    let names = || facts.view.every_cluster_name();
    let is_named = names().any(|name| name.eq_ignore_ascii_case(word));
    // Its routes may be in a network that no read has shown.
    match unread.or_else(|| facts.view.failure_in(None).filter(|_| is_named)) {
        Some(why) => Ok(Err(Unseen::Unread { why: Box::new(why) })),
        None if is_named => Ok(Err(Unseen::NoPodRoutes { cluster: word.to_owned() })),
        None => {
            let hint = text::name_suggestion(word, names().chain(["internet"]));
            Err(TraceError::NoSuchDestination { typed: typed.to_owned(), hint })
        }
    }
}
