//! `doctor`: what stands between this policy and its working.

#[cfg(feature = "aws")]
mod aws;
#[cfg(feature = "azure")]
mod azure;
mod deployed;
mod networks;
mod status;

use std::collections::BTreeSet;

use anyhow::Result;
use itertools::Itertools;
use netmend_core::id::Provider;
use netmend_core::policy::{Feature, Rule};
use netmend_core::report::{Offer, pieces};
use netmend_core::snapshot::Snapshot;
use netmend_core::text::{self, count};
use netmend_engine::ledger::LedgerError;
use netmend_engine::selection::Selection;
use serde::Serialize;
use serde_json::json;

use crate::args::{Doctor, Format, Global};
use crate::connect::{self, Broken, Client, Connection};
use crate::console::{self, BOLD, CYAN, GREEN, RED, Screen, YELLOW};
use crate::exit::Exit;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Grade {
    Failed,
    Warning,
    /// It could not be checked, which says nothing either way.
    Unchecked,
    Ok,
}

#[derive(Serialize)]
struct Check {
    /// What it is listed under: the set-up, an account, or the networks.
    subject: String,
    check: String,
    result: Grade,
    message: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    commands: Vec<Offer>,
}

#[derive(Default)]
struct Checks {
    subject: String,
    all: Vec<Check>,
}

impl Checks {
    fn about(&mut self, subject: impl ToString) -> &mut Self {
        self.subject = subject.to_string();
        self
    }

    fn add(&mut self, check: impl ToString, result: Grade, message: impl ToString) {
        self.offer(check, result, message, &[]);
    }

    /// A role that is older than a read of `trace` goes on working without it.
    #[cfg(any(feature = "aws", feature = "azure"))]
    fn lacks_for_flows(&mut self, actions: impl IntoIterator<Item = impl std::fmt::Display>) {
        let actions = itertools::join(actions, ", ");
        if !actions.is_empty() {
            let message = format!(
                "The role lacks {actions}, so `trace` and `audit` cannot decide a flow that depends on them."
            );
            self.add("permissions", Grade::Warning, message);
        }
    }

    /// Adds a check whose message has commands in it.
    fn offer(
        &mut self,
        check: impl ToString,
        result: Grade,
        message: impl ToString,
        commands: &[Offer],
    ) {
        let (check, message, commands) =
            (check.to_string(), message.to_string(), commands.to_vec());
        self.all.push(Check { subject: self.subject.clone(), check, result, message, commands });
    }
}

pub async fn run(global: &Global, args: &Doctor) -> Result<Exit> {
    let selection = args.places.selection();
    let connection = if args.deployed {
        Connection::with_ledger(global, &selection).await?
    } else {
        Connection::open(global, &selection).await?
    };
    let mut checks = Checks::default();
    let examine = async {
        if args.deployed {
            return deployed::examine(&mut checks, &connection, &selection, args.wait).await;
        }
        set_up(checks.about("Set-up"), &connection, &selection).await?;
        for (provider, client) in &connection.clients {
            cloud(&mut checks, &connection, (*provider, client), &selection).await;
        }
        let mut snapshot = connection.engine.snapshot(&selection).await;
        connection.engine.extend(&mut snapshot, Snapshot::wanted_by_audit).await;
        networks::examine(checks.about("Networks"), &snapshot);
        if selection == Selection::default() && super::snapshot::gaps(&snapshot).is_empty() {
            let unmatched = snapshot.policy.unmatched(&snapshot.inventory);
            unmatched.iter().for_each(|it| checks.add("policy", Grade::Warning, it));
        }
        anyhow::Ok(())
    };
    connection.spinner.during(examine).await?;
    if global.output == Format::Json {
        console::print_json(&json!({ "version": 1, "checks": checks.all }))?;
    } else {
        describe(&checks.all).print()?;
    }
    Ok(Exit::failed_if(checks.all.iter().any(|check| check.result == Grade::Failed)))
}

fn enforcement(features: &BTreeSet<Feature>) -> String {
    if features.is_empty() {
        "It only reports.".to_owned()
    } else {
        format!("It enforces {}.", features.iter().join(", "))
    }
}

async fn set_up(checks: &mut Checks, connection: &Connection, selection: &Selection) -> Result<()> {
    let policy = connection.policy();
    let reports_only = policy.only_reports();
    checks.add("policy", Grade::Ok, enforcement(&policy.enforce));
    for Rule { name, enforce, .. } in &policy.rules {
        let said = enforce
            .as_ref()
            .map(|it| format!("Rule {name:?} has its own list. {}", enforcement(it)));
        said.iter().for_each(|said| checks.add("policy", Grade::Ok, said));
    }
    let Some(url) = connect::ledger_url(policy)? else {
        let verdict = if reports_only { Grade::Warning } else { Grade::Failed };
        checks.add("ledger", verdict, LedgerError::Missing);
        return Ok(());
    };
    match async { connection.engine.ledger()?.check().await }.await {
        Err(error) => {
            checks.add("ledger", Grade::Failed, format!("{url}: {}", text::chain(&error)))
        }
        Ok(()) => {
            checks.add("ledger", Grade::Ok, format!("{url} can be read and written."));
            status::examine(checks.about("Status"), connection, selection, Grade::Unchecked).await;
        }
    }
    Ok(())
}

async fn cloud(
    checks: &mut Checks,
    connection: &Connection,
    (provider, client): (Provider, &Client),
    selection: &Selection,
) {
    let accounts = match connection.engine.known_accounts(provider).await {
        Ok(accounts) => accounts,
        Err(failure) => {
            return checks.about(provider).add("credentials", Grade::Failed, failure.message);
        }
    };
    for account in accounts.iter().filter(|account| selection.includes_account(account)) {
        checks.about(account);
        #[cfg(any(feature = "aws", feature = "azure"))]
        let policy = &connection.policy().within(account);
        match client {
            #[cfg(feature = "aws")]
            Client::Aws(client) => aws::examine(checks, client, account, policy).await,
            #[cfg(feature = "azure")]
            Client::Azure(client) => azure::examine(checks, client, account, policy).await,
            Client::Broken(Broken(cause)) => checks.add("credentials", Grade::Failed, cause),
        }
    }
    if let Err(wrong) = connection.engine.check_clock(provider) {
        let message = format!("netmend will change nothing, because {wrong}.");
        checks.about(provider).add("clock", Grade::Failed, message);
    }
}

/// What needs a person comes first, and is not repeated below.
fn describe(checks: &[Check]) -> Screen {
    let mut screen = Screen::default();
    let pressing = |check: &Check| check.result.min(Grade::Unchecked);
    let sorted = checks.iter().sorted_by_key(|check| pressing(check));
    for (subject, group) in
        &sorted.chunk_by(|check| (pressing(check) == Grade::Unchecked, &check.subject))
    {
        screen.heading(subject.1);
        for Check { check, result, message, commands, .. } in group {
            let style = match result {
                Grade::Failed => RED,
                Grade::Warning => YELLOW,
                Grade::Unchecked => CYAN,
                Grade::Ok => GREEN,
            };
            let pieces = pieces(message, commands);
            let (first, rest) = pieces.split_at(pieces.len().min(1));
            screen.styled(style, format_args!("  {result:<11}")).plain(format_args!("{check:<17}"));
            screen.message("", first).message(&" ".repeat(30), rest);
        }
    }
    let totals = checks.iter().map(|check| check.result).sorted().dedup_with_count();
    let mut totals = totals.map(|(number, verdict)| match verdict {
        Grade::Warning => count(number, "warning"),
        _ => format!("{number} {verdict}"),
    });
    screen.gap().styled(BOLD, "Checks: ").line(totals.join(", ") + ".");
    screen
}
