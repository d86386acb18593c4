//! `init`: a first policy, and the tags worth setting.

pub(super) mod discover;
pub(super) mod rules;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use itertools::Itertools;
use netmend_core::snapshot::Snapshot;
use netmend_core::text::{self, shell_word};
use netmend_core::views::audit::Audit;
use netmend_core::views::clusters::FoundCluster;
use netmend_engine::selection::Selection;
use netmend_engine::setup;
use serde_json::json;

use super::snapshot::gaps;
use crate::args::{Format, Global, Init};
use crate::connect::Connection;
use crate::console::{self, BOLD, DIM, Screen};
use crate::exit::{Exit, usage};
use crate::files::Draft;
use crate::progress::Spinner;
use crate::render::names::Names;

pub async fn run(global: &Global, args: &Init) -> Result<Exit> {
    let path = global
        .policy()
        .map(PathBuf::from)
        .or_else(|| setup::variable("NETMEND_POLICY").map(PathBuf::from));
    let path = path.unwrap_or_else(|| "netmend.toml".into());
    let (regions, subscriptions) = (args.region.clone(), args.subscription.clone());
    let flags = Selection { cloud: args.cloud, regions, subscriptions, ..Selection::default() };
    let selection = Selection { cloud: args.cloud, ..Selection::default() };

    let written = path.symlink_metadata().is_err();
    let (policy, mut remarks, unsaved) = if written {
        let draft = Draft::fresh(&path)?;
        let found = Spinner::default().during(discover::discover(Some(&path), &flags)).await?;
        (found.policy, found.left_out, Some((draft, found.text)))
    } else {
        let problem =
            usage!("{} exists, and init never overwrites a policy: edit it", path.display());
        ensure!(flags == selection, problem);
        (crate::connect::policy_at(Some(&path))?, Vec::new(), None)
    };
    let connection = Connection::with_policy(policy, &selection).await?;
    let snapshot = connection.snapshot_with(&selection, Snapshot::wanted_by_audit).await;
    let (audit, gaps) = (snapshot.audit(&snapshot.policy), gaps(&snapshot));
    if let Some((draft, text)) = unsaved {
        let rules = rules::of(&audit);
        draft.save(format!("{text}{rules}").as_bytes())?;
        let remark = "Its rules follow from what was found. They only report until you fill in the enforce list.";
        remarks.extend((!rules.is_empty()).then(|| remark.to_owned()));
    }
    let exit = Exit::failed_if(!gaps.is_empty());
    remarks.extend(gaps);

    if global.output == Format::Json {
        console::print_json(&json!({
            "version": 1, "policy": path.to_string_lossy(), "written": written, "remarks": remarks,
            "scopes": snapshot.scopes, "clusters": audit.clusters, "suggestions": audit.suggestions(),
        }))?;
        return Ok(exit);
    }
    let mut screen = Screen::default();
    let scopes = text::list(snapshot.scopes.iter().filter(|scope| !scope.is_route53()));
    if written {
        screen.styled(BOLD, format_args!("Wrote {}", path.display()));
        screen.line(format!(", a report-only policy for {scopes}."));
    } else {
        screen.styled(BOLD, format_args!("Kept {}", path.display())).line(", which was there.");
    }
    remarks.iter().for_each(|remark| _ = screen.styled(DIM, remark).end());
    describe(&mut screen, &audit, &snapshot);
    next_steps(&mut screen, &path);
    screen.print().map(|()| exit)
}

fn describe(screen: &mut Screen, audit: &Audit, snapshot: &Snapshot) {
    let names = Names::of(&snapshot.inventory);
    screen.heading("Clusters");
    if audit.clusters.is_empty() {
        screen.line(
            "  None was found. Add the regions or subscriptions that have one to the policy.",
        );
        return;
    }
    let rows = audit.clusters.iter().map(|cluster| {
        let networks = cluster.networks.iter().map(|id| names.full(id)).join(", ");
        let FoundCluster { name, tool, state, scope, .. } = cluster;
        vec![name.clone(), tool.to_string(), state.to_string(), networks, scope.to_string()]
    });
    screen.table("  ", rows).heading("Tags worth setting");
    let suggestions = audit.suggestions();
    if suggestions.is_empty() {
        screen
            .line("  None. To see the tags for any one resource, run:")
            .next_command("netmend explain RESOURCE");
    }
    for tag in &suggestions {
        screen
            .line(format!("  {}: {}", names.full(&tag.resource), tag.why))
            .offer("  ", &tag.offer);
    }
}

fn next_steps(screen: &mut Screen, path: &Path) {
    let path = shell_word(&path.to_string_lossy());
    screen.heading("Next");
    screen.line("  See what is broken and what is wasted:");
    screen.next_command("netmend audit");
    screen.line("  Set any tags that you want, and see what netmend would do:");
    screen.next_command("netmend plan");
    screen
        .line(format!("  Then list the features that may write under enforce in {path}, and run:"));
    screen.next_command("netmend apply");
}
