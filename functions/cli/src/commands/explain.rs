//! `explain`: one resource, from every side.

use anyhow::Result;
use netmend_core::id::{Provider, ResourceId};
use netmend_core::model::Kind;
use netmend_core::policy::Policy;
use netmend_core::report::{Offers, Report, pieces};
use netmend_core::snapshot::Snapshot;
use netmend_core::views::explain::Explanation;
use netmend_engine::selection::Selection;

use super::not_found;
use super::snapshot::{Offline, gaps};
use crate::args::{Explain, Format, Global};
use crate::connect;
use crate::console::{self, BOLD, DIM, Screen, note};
use crate::exit::Exit;
use crate::render::{text, view::View};

pub async fn run(global: &Global, args: &Explain) -> Result<Exit> {
    let mut selection = args.places.selection();
    if args.snapshot.is_none() {
        // If the policy has a fault, `obtain` says so.
        let policy = connect::policy(global).ok();
        selection = narrowed(selection, &ResourceId::parse(&args.resource), policy.as_ref());
    }
    let wanted = |it: &Snapshot| it.wanted_by_explain(&it.policy, &args.resource);
    let (Offline { snapshot, policy }, remarks) =
        Offline::obtain(global, args.snapshot.as_deref(), &selection, wanted).await?;
    remarks.iter().for_each(note);
    let explanation = snapshot.explain_typed(&policy, &args.resource).map_err(not_found)?;
    // What was not read may hold an owner or a user that the answer lacks.
    let gaps = gaps(&snapshot);
    gaps.iter().for_each(note);
    let report = Report::new(explanation.findings.clone());
    if global.output == Format::Json {
        console::print_json(&explanation)?;
    } else {
        let view = View::new(&report, &snapshot.inventory, &policy);
        describe(&explanation, &View { verbose: global.verbose, ..view }).print()?;
    }
    Ok(Exit::failed_if(report.has_failures() || !gaps.is_empty()))
}

/// An id says which cloud it is in, and on Azure which subscription, so the rest need not be read.
fn narrowed(selection: Selection, id: &ResourceId, policy: Option<&Policy>) -> Selection {
    // An Azure name such as `aks-vnet-12345678` has the form of an AWS id, but not its prefix.
    let is_on_aws = policy.map_or(Kind::of(id).is_some(), |it| it.names(Provider::Aws));
    match id.azure_scope() {
        _ if selection != Selection::default() => selection,
        Some(scope) => Selection { subscriptions: vec![scope.account.id.to_string()], ..selection },
        None if id.is_certain() && is_on_aws => {
            Selection { cloud: Some(Provider::Aws), ..selection }
        }
        None => selection,
    }
}

fn describe(explanation: &Explanation, view: &View) -> Screen {
    let Explanation { place, clusters, owners, tags, rules, referrers, findings, next, .. } =
        explanation;
    let name = |id: &ResourceId| match Kind::of(id) {
        Some(kind) => format!("{kind} {}", view.names.full(id)),
        None => view.names.full(id),
    };
    let mut screen = Screen::default();
    if clusters.is_empty() {
        screen.styled(BOLD, format_args!("{} {}", place.kind, view.names.full(&place.resource)));
        screen.plain("  ").styled(DIM, &place.scope).end();
        if place.resource.provider() == Provider::Azure {
            screen.styled(DIM, &place.resource).end();
        }
    }
    for cluster in clusters {
        screen.styled(BOLD, format_args!("{} cluster {}", cluster.tool, cluster.name));
        screen.plain(format_args!("  {}  ", cluster.state)).styled(DIM, &cluster.scope).end();
        screen.message("  ", &pieces(&cluster.message, &cluster.blockers.offers()));
    }
    screen.heading("Decision");
    findings.iter().for_each(|finding| text::finding(&mut screen, view, finding));
    if !next.is_empty() {
        screen.heading("What you can do");
    }
    for advice in next {
        screen.line(format!("  To {}:", advice.to)).offer("  ", &advice.offer);
    }

    let mut list = |heading: &str, otherwise: &str, rows: Vec<Vec<String>>| {
        screen.heading(heading);
        if rows.is_empty() {
            screen.plain("  ").line(otherwise)
        } else {
            screen.table("  ", rows)
        };
    };
    let referrers = referrers.iter().map(|by| vec![format!("{} {}", name(&by.resource), by.how)]);
    if !clusters.is_empty() {
        list("Its resources", "Nothing that netmend reads.", referrers.collect());
        return screen;
    }
    let owners = owners.iter().map(|owner| {
        let how = if owner.owned { "owned by" } else { "shared with" };
        vec![format!("{how} {} cluster {}", owner.tool, owner.cluster), owner.evidence.clone()]
    });
    list("Whose it is", "No cluster claims it.", owners.collect());
    let tags = tags.iter().map(|tag| {
        let on = if tag.on == place.resource { "itself".into() } else { name(&tag.on) };
        let source = match &tag.rule {
            Some(rule) => format!("from rule {rule:?}, for"),
            None if tag.from_policy => "from the policy, for".to_owned(),
            None => "on".to_owned(),
        };
        vec![format!("{} = {}", tag.key, tag.value), format!("{source} {on}")]
    });
    list("Tags that apply", "None.", tags.collect());
    if !view.policy.rules.is_empty() {
        let rules = rules.iter().map(|rule| vec![rule.name.clone(), rule.sets.join(", ")]);
        list("Rules that match", "None.", rules.collect());
    }
    let (referrers, blockers) = (referrers.collect::<Vec<_>>(), explanation.blockers.as_ref());
    let nothing = if explanation.caveats.is_empty() {
        "Nothing that netmend reads."
    } else {
        "Nothing that netmend has seen."
    };
    // What stops a deletion refers to the resource too, and is listed only once.
    if blockers.is_none_or(Vec::is_empty)
        || (!referrers.is_empty() && place.kind != Kind::SecurityGroup)
    {
        list("What refers to it", nothing, referrers);
    }
    if let Some(blockers) = blockers {
        let rows = blockers.iter().zip(1..).map(|(it, number)| {
            let subject = format!("{number}. {} {}", it.kind, view.names.full(&it.resource));
            vec![subject, it.message.clone()]
        });
        list("What stops its deletion, in the order in which it must go", nothing, rows.collect());
    }
    for caveat in &explanation.caveats {
        screen.message("  ", &pieces(caveat, &[]));
    }
    screen
}
