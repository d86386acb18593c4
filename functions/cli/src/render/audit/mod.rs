//! An audit arranged for people: what is broken, what dead clusters left, and what is idle.

mod html;
mod markdown;
pub mod text;

use std::collections::BTreeSet;

use anyhow::Result;
use itertools::Itertools;
use jiff::Timestamp;
use netmend_core::id::{Provider, Scope};
use netmend_core::model::Kind;
use netmend_core::policy::Policy;
use netmend_core::report::{Offer, Offers, Piece, Reason, pieces};
use netmend_core::snapshot::Snapshot;
use netmend_core::text::{cents, count, list};
use netmend_core::views::audit::{Audit, Entry, Summary, Topic, Unsure};
use netmend_core::views::clusters::Liveness;
use serde_json::json;

use super::names::Names;
use super::view::Mark;
use crate::args::Format;
use crate::console;

pub struct AuditView<'a> {
    pub audit: &'a Audit,
    pub names: Names<'a>,
    pub policy: &'a Policy,
    pub scopes: &'a [Scope],
    pub taken: Timestamp,
    pub verbose: bool,
    /// What could not be read.
    pub failures: &'a [String],
    pub remarks: &'a [String],
}

struct Section<'a> {
    title: String,
    /// Which dead cluster it is about, if it is about one.
    about: Option<Message>,
    mark: Mark,
    rows: Vec<Row<'a>>,
}

/// Prose, and the commands that are in it.
struct Message(String, Vec<Offer>);

impl Message {
    fn pieces(&self) -> Vec<Piece<'_>> {
        pieces(&self.0, &self.1)
    }
}

struct Row<'a> {
    id: &'a str,
    subject: String,
    place: String,
    reason: Option<Reason>,
    cost: Option<String>,
    message: Vec<Piece<'a>>,
}

pub fn print(view: &AuditView, format: Format) -> Result<()> {
    let Audit { entries, clusters, unknown, .. } = view.audit;
    match format {
        Format::Text | Format::Terraform => text::report(view).print(),
        Format::Markdown => console::print(&markdown::report(view)),
        Format::Html => console::print(&html::report(view)),
        Format::Json => console::print_json(&json!({
            "version": 1,
            "findings": entries.iter().map(|entry| &entry.finding).collect_vec(),
            "clusters": clusters,
            "unknown": unknown,
            "summary": view.audit.summary(),
            "failures": view.failures,
            "remarks": view.remarks,
        })),
    }
}

fn monthly(usd: f64) -> String {
    format!("${usd:.2}/month")
}

impl<'a> AuditView<'a> {
    pub fn new(
        audit: &'a Audit,
        snapshot: &'a Snapshot,
        policy: &'a Policy,
        verbose: bool,
    ) -> Self {
        let Snapshot { inventory, scopes, taken, .. } = snapshot;
        let names = Names::of(inventory);
        Self { audit, names, policy, scopes, taken: *taken, verbose, failures: &[], remarks: &[] }
    }

    /// Those that have anything in them, the most pressing first.
    fn sections(&self) -> Vec<Section<'a>> {
        let audit = self.audit;
        let rows = |topic| audit.about(topic).map(|entry| self.row(entry)).collect_vec();
        let plain =
            |title: &str, mark, rows| Section { title: title.into(), about: None, mark, rows };

        let left = audit.about(Topic::LeftBehind).into_group_map_by(|entry| entry.cluster);
        let dead =
            left.into_iter().filter_map(|(at, all)| Some((at?, audit.clusters.get(at?)?, all)));
        let dead =
            dead.sorted_by(|a, b| b.1.monthly_usd.total_cmp(&a.1.monthly_usd).then(a.0.cmp(&b.0)));
        let dead = dead.map(|(_, cluster, entries)| Section {
            title: format!(
                "Left by dead cluster {}: {}",
                cluster.name,
                monthly(cluster.monthly_usd)
            ),
            about: Some(Message(
                format!("{} cluster in {}. {}", cluster.tool, cluster.scope, cluster.message),
                cluster.blockers.offers(),
            )),
            mark: Mark::Change,
            rows: entries.into_iter().map(|entry| self.row(entry)).collect(),
        });
        // An empty network that no one cluster has left is an idle entry, and so is all that is in it.
        let is_network = |entry: &&Entry| entry.finding.kind == Some(Kind::Network);
        let networks = audit.about(Topic::Idle).filter(is_network);
        let empty: BTreeSet<_> = networks.filter_map(|it| it.finding.network.as_ref()).collect();
        let (inside, idle): (Vec<&Entry>, Vec<&Entry>) = audit
            .about(Topic::Idle)
            .partition(|it| it.finding.network.as_ref().is_some_and(|id| empty.contains(id)));
        let inside = inside.into_iter().into_group_map_by(|it| it.finding.network.clone());
        let empty = inside.into_iter().filter_map(|(network, entries)| {
            let usd = cents(entries.iter().filter_map(|it| it.finding.monthly_usd).sum());
            Some((network?, usd, entries))
        });
        let empty = empty.sorted_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        let empty = empty.map(|(network, usd, entries)| Section {
            title: format!("Empty network {}: {}", self.names.in_network(&network), monthly(usd)),
            about: None,
            mark: Mark::Change,
            rows: (entries.into_iter().sorted_by_key(|it| !is_network(it)))
                .map(|entry| self.row(entry))
                .collect(),
        });
        let idle = idle.into_iter().map(|entry| self.row(entry)).collect();
        let unsure = audit.unknown.iter().map(|unsure| self.doubt(unsure)).collect();
        let advice = [rows(Topic::BlocksDeletion), rows(Topic::Advice)].into_iter().flatten();
        let advice = advice.filter(|_| self.verbose).collect();

        let sections = [plain("Broken", Mark::Failed, rows(Topic::Broken))].into_iter().chain(dead);
        let sections = sections.chain(empty).chain([
            plain("Idle", Mark::Change, idle),
            plain("Cannot tell", Mark::Wait, unsure),
            plain("Worth setting up", Mark::Ok, advice),
        ]);
        sections.filter(|section| !section.rows.is_empty()).collect()
    }

    fn row(&self, Entry { finding, .. }: &'a Entry) -> Row<'a> {
        let name = finding.resource.id().map(|id| self.names.in_network(id)).unwrap_or_default();
        let vpc = finding.network.as_ref().filter(|id| id.provider() == Provider::Aws);
        let within = vpc.map(|vpc| self.names.short(&(&vpc.0).into()).to_owned());
        let group = finding.resource.id().and_then(|id| Some(id.group()?.name().to_owned()));
        Row {
            id: finding.resource.as_str(),
            subject: finding.kind.iter().map(ToString::to_string).chain([name]).join(" "),
            place: finding.scope.iter().map(Scope::to_string).chain(within).chain(group).join("/"),
            reason: Some(finding.reason),
            cost: finding.monthly_usd.map(monthly),
            message: finding.pieces(),
        }
    }

    fn doubt(&self, Unsure { resource, scope, message, .. }: &'a Unsure) -> Row<'a> {
        let (subject, place) = (self.names.in_network(resource), scope.to_string());
        Row {
            id: resource.as_str(),
            subject,
            place,
            reason: None,
            cost: None,
            message: pieces(message, &[]),
        }
    }

    /// An audit that could not read everything must not pass for a clean one.
    fn headline(&self) -> &'static str {
        if self.failures.is_empty() { "Audit" } else { "Incomplete audit" }
    }

    /// `2 broken, 5 wasted at $70.00 a month. 14 flows checked.`
    fn sentence(&self) -> String {
        let Summary { broken, wasted, waste_monthly_usd: usd, unknown, checked, delegated } =
            self.audit.summary();
        let parts = [
            (broken > 0).then(|| format!("{broken} broken")),
            (wasted > 0).then(|| format!("{wasted} wasted at ${usd:.2} a month")),
            (unknown > 0).then(|| format!("{unknown} unknown")),
        ];
        let found = match parts.into_iter().flatten().join(", ") {
            parts if parts.is_empty() => "nothing was found broken or wasted".to_owned(),
            parts => parts,
        };
        let apart = (delegated > 0)
            .then(|| format!(", {delegated} of them only up to and after a firewall or Overlay"));
        format!("{found}. {} checked{}.", count(checked, "flow"), apart.unwrap_or_default())
    }

    /// What the summary line leaves unsaid.
    fn footnotes(&self) -> Vec<String> {
        let Audit { clusters, entries, .. } = self.audit;
        let states = [
            Liveness::Alive,
            Liveness::Leaving,
            Liveness::Dormant,
            Liveness::ProbablyGone,
            Liveness::Gone,
            Liveness::Unknown,
        ];
        let states =
            states.map(|state| (clusters.iter().filter(|it| it.state == state).count(), state));
        let states = states.iter().filter(|(n, _)| *n > 0).map(|(n, state)| format!("{n} {state}"));
        let states = Some({ states }.join(", ")).filter(|text| !text.is_empty());
        let scopes = list(self.scopes.iter().filter(|scope| !scope.is_route53()));
        let advice = entries.iter().filter(|entry| entry.topic > Topic::Idle).count();
        let notes = [
            Some(format!("Clusters in {scopes}: {}.", states.as_deref().unwrap_or("none"))),
            (self.audit.summary().waste_monthly_usd > 0.0)
                .then(|| format!("Costs are {}.", self.policy.prices.as_of)),
            (advice > 0 && !self.verbose)
                .then(|| format!("--verbose adds {}.", count(advice, "suggestion"))),
        ];
        self.remarks.iter().cloned().chain(notes.into_iter().flatten()).collect()
    }
}
