//! The command line. Its comments are the help text and `docs/reference/commands.md`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};
use jiff::Timestamp;
use netmend_core::id::Provider;
use netmend_core::report::{Finding, Outcome, Reason};
use netmend_core::text::shell_word;
use netmend_core::time;
use netmend_engine::selection::Selection;
use strum::IntoEnumIterator;

/// Help's closing section.
macro_rules! examples {
    ($($line:literal),+ $(,)?) => { concat!("Examples:", $("\n  ", $line),+) };
}

/// Keeps the network around Kubernetes clusters right on AWS and Azure
#[derive(Debug, Parser)]
#[command(name = "netmend", version, max_term_width = 100, after_help = concat!(examples!(
    "netmend demo     # see it work, with no account",
    "netmend audit    # see what is broken and what is wasted",
    "netmend fix      # mend what is broken, once",
    "netmend init     # write a policy for your estate",
    "netmend plan     # see what it would do",
    "netmend apply    # do it",
    "netmend status   # see how things stand",
), "\n\nExit status:
  0  done, even if a plan refuses something
  1  a read or a write failed, or `undo` could not undo all of it
  2  bad usage, policy or file
  3  `plan --check`, `--fail-on` or `trace` found something, or `status` needs a person"))]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The policy file. Otherwise NETMEND_POLICY, or ./netmend.toml. hold and resume take several
    #[arg(long, global = true, value_name = "FILE")]
    pub policy: Vec<PathBuf>,
    /// How to print the result. Markdown and HTML are for audit, fix, plan, apply and event. Terraform is for plan
    #[arg(long, short, global = true, value_name = "FORMAT", default_value = "text")]
    #[arg(ignore_case = true)]
    pub output: Format,
    /// Also list what is in order, and every route
    #[arg(long, short, global = true)]
    pub verbose: bool,
}

impl Global {
    /// The policy that was named, for the commands that take only one.
    pub fn policy(&self) -> Option<&Path> {
        self.policy.first().map(PathBuf::as_path)
    }

    /// What a printed command needs at its end, to use the same policies.
    pub fn policy_flags(&self) -> String {
        self.policy
            .iter()
            .map(|path| format!(" --policy {}", shell_word(&path.to_string_lossy())))
            .collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    #[value(alias = "md")]
    Markdown,
    Html,
    Terraform,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Play real incidents on a built-in cloud. Needs no account
    #[command(after_help = examples!("netmend demo", "netmend demo --list", "netmend demo 2"))]
    Demo(Demo),
    /// Find what is broken and what is wasted. Needs only credentials, and writes nothing
    #[command(after_help = examples!(
        "netmend audit",
        "netmend audit --region eu-west-3 --output html > audit.html",
        "netmend audit --snapshot estate.json --fail-on broken,waste",
    ))]
    Audit(Audit),
    /// Mend what the audit finds, once. Needs no tag and no policy
    #[command(after_help = examples!(
        "netmend fix",
        "netmend fix subnet-0a1b2c3d4e5f67890 --dry-run",
        "netmend fix --delete cluster/ci-4121",
        "netmend fix --delete --addresses vpc-0a1b2c3d4e5f67890 --yes",
    ))]
    Fix(Fix),
    /// Follow a packet through the routes, hop by hop
    #[command(after_help = examples!(
        "netmend trace appgw shop",
        "netmend trace subnet-0a1b2c3d4e5f67890 internet",
        "netmend trace hub/gateway 10.244.1.7 --planned",
    ))]
    Trace(Trace),
    /// Look at the estate, write a report-only policy and suggest tags
    #[command(after_help = examples!(
        "netmend init",
        "netmend init --region eu-west-3 --region us-east-1",
        "netmend init --cloud azure",
    ))]
    Init(Init),
    /// Show what would change, and why. Writes nothing, not even to the ledger
    #[command(after_help = examples!(
        "netmend plan",
        "netmend plan --network spoke --out reviewed.json",
        "netmend plan --output html > plan.html",
        "netmend plan --snapshot estate.json --check",
        "netmend plan --fail-on contested,no-path,bad-tag",
        "netmend plan --output terraform > associations.tf",
    ))]
    Plan(Plan),
    /// Make the changes that the policy enforces
    #[command(after_help = examples!(
        "netmend apply",
        "netmend apply reviewed.json --yes",
        "netmend apply --region eu-west-3 --max-deletes 25",
    ))]
    Apply(Apply),
    /// Handle a cloud event as the deployed function would
    #[command(after_help = examples!(
        "netmend event cloudtrail.json --dry-run",
        "netmend event - < event-grid.json",
    ))]
    Event(Event),
    /// Say whose a resource is, what refers to it, and what netmend decides about it
    #[command(after_help = examples!(
        "netmend explain nat-0a1b2c3d4e5f67890",
        "netmend explain appgw --snapshot estate.json",
    ))]
    Explain(Explain),
    /// Save the estate, to plan and explain later without credentials
    #[command(after_help = examples!("netmend snapshot --out estate.json"))]
    Snapshot(Snapshot),
    /// Show the last sweeps, holds, tripped breakers, coming deletions and savings. Reads only the ledger
    #[command(after_help = examples!("netmend status", "netmend status --output json"))]
    Status,
    /// List netmend's changes, and holds and resumes, newest first
    #[command(after_help = examples!("netmend history", "netmend history --since 7d", "netmend history appgw --limit 5"))]
    History(History),
    /// Take back a resource's last association or route change, and hold it
    #[command(after_help = examples!("netmend undo subnet-0a1b2c3d4e5f67890"))]
    Undo(Undo),
    /// Stop netmend from changing a resource, a cluster, an account or anything at all
    #[command(after_help = examples!(
        "netmend hold --until 2h --note migration",
        "netmend hold vpc-0a1b2c3d4e5f67890 --until 2031-01-15",
        "netmend hold cluster/shop",
        "netmend hold --policy aws.toml --policy azure.toml",
        "netmend hold aws/123456789012/eu-west-1",
    ))]
    Hold(Hold),
    /// Lift a hold and reset tripped breakers
    #[command(after_help = examples!("netmend resume", "netmend resume --hold-only", "netmend resume vpc-0a1b2c3d4e5f67890"))]
    Resume(Resume),
    /// Check credentials, the ledger, permissions, locks and clusters. Tries no cloud write
    #[command(after_help = examples!("netmend doctor", "netmend doctor --cloud azure", "netmend doctor --deployed"))]
    Doctor(Doctor),
    /// Print the least IAM policy or Azure role that the policy needs
    #[command(after_help = examples!("netmend permissions --cloud aws > netmend-iam.json"))]
    Permissions(Permissions),
    /// Print the policy's JSON Schema, for editors
    #[command(after_help = examples!("netmend schema > netmend.schema.json"))]
    Schema,
    /// Print a completion script for a shell
    #[command(after_help = examples!("source <(netmend completions bash)"))]
    Completions {
        /// The shell to complete in
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

#[derive(Debug, Args)]
pub struct Demo {
    /// One story, by number or name
    pub story: Option<String>,
    /// List the stories
    #[arg(long, conflicts_with = "story")]
    pub list: bool,
    /// Play every story
    #[arg(long, conflicts_with_all = ["story", "list"])]
    pub all: bool,
}

#[derive(Debug, Args)]
pub struct Audit {
    /// Exit with status 3 if a flow is broken, if money is wasted, or if something is unknown
    #[arg(long, value_name = "WHAT", value_delimiter = ',', ignore_case = true)]
    pub fail_on: Vec<FailOn>,
    /// Audit a snapshot, with no credentials and no network
    #[arg(long, value_name = "FILE")]
    pub snapshot: Option<PathBuf>,
    #[command(flatten)]
    pub filters: Filters,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum FailOn {
    Broken,
    Waste,
    Unknown,
}

#[derive(Debug, Args)]
pub struct Fix {
    /// A resource, a network or cluster/NAME. With none: every repair that gives no subnet a way out
    #[arg(value_name = "TARGET")]
    pub targets: Vec<String>,
    /// Also delete the NAT gateways, route tables, interfaces and private zones that the targets name
    #[arg(long, requires = "targets")]
    pub delete: bool,
    /// Also release their public addresses
    #[arg(long, requires = "delete")]
    pub addresses: bool,
    /// Delete even in a network that was made or carried traffic in the last 24 hours
    #[arg(long, requires = "delete")]
    pub now: bool,
    /// Show the plan, and write nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub writing: Writing,
    #[command(flatten)]
    pub filters: Filters,
}

#[derive(Debug, Args)]
pub struct Trace {
    /// A subnet, machine, interface, cluster, AWS load balancer or Application Gateway: an id, an ARN, a name, or VNET/SUBNET
    pub from: String,
    /// A cluster, machine, interface, AWS load balancer, address or prefix, or `internet`
    pub to: String,
    /// The destination port. Without this, the trace says which ports get through
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub port: Option<u16>,
    /// tcp, udp, icmp or a protocol's number. With --port, tcp is the default
    #[arg(long, value_parser = protocol)]
    pub protocol: Option<u8>,
    /// Trace the network as the plan would leave it
    #[arg(long)]
    pub planned: bool,
    /// Trace in a snapshot, with no credentials and no network
    #[arg(long, value_name = "FILE")]
    pub snapshot: Option<PathBuf>,
    #[command(flatten)]
    pub places: Places,
}

fn protocol(text: &str) -> Result<u8, &'static str> {
    netmend_core::ports::protocol(text).ok_or("give tcp, udp, icmp or a number up to 255")
}

#[derive(Debug, Args)]
pub struct Init {
    /// Look at this cloud only
    #[arg(long, value_parser = cloud(), ignore_case = true)]
    pub cloud: Option<Provider>,
    /// AWS regions. Otherwise that of your profile or AWS_REGION
    #[arg(long, value_delimiter = ',')]
    pub region: Vec<String>,
    /// Azure subscriptions. Otherwise all that your sign-in can see
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub subscription: Vec<String>,
}

#[derive(Debug, Args)]
pub struct Plan {
    /// Save the plan, for `netmend apply FILE`
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Exit with status 3 if there are changes, enforced or not, or a breaker holds one back
    #[arg(long)]
    pub check: bool,
    /// Exit with status 3 if a finding has one of these outcomes or reasons. What is simply in use counts as ok
    #[arg(long, value_name = "WHAT", value_delimiter = ',', value_parser = Unwanted::parse)]
    pub fail_on: Vec<Unwanted>,
    /// Plan from a snapshot, with no credentials and no network
    #[arg(long, value_name = "FILE")]
    pub snapshot: Option<PathBuf>,
    /// Use this in place of the policy's max_deletes
    #[arg(long, value_name = "N")]
    pub max_deletes: Option<usize>,
    /// Use this in place of the policy's max_changes
    #[arg(long, value_name = "N")]
    pub max_changes: Option<usize>,
    #[command(flatten)]
    pub filters: Filters,
}

/// An outcome or a reason.
#[derive(Clone, Copy, Debug)]
pub enum Unwanted {
    Outcome(Outcome),
    Reason(Reason),
}

impl Unwanted {
    fn parse(typed: &str) -> Result<Self, String> {
        let outcomes = Outcome::iter().map(|it| (it.to_string(), Self::Outcome(it)));
        let all: Vec<_> =
            outcomes.chain(Reason::iter().map(|it| (it.to_string(), Self::Reason(it)))).collect();
        let found = all.iter().find(|(name, _)| name.eq_ignore_ascii_case(typed.trim()));
        found.map(|(_, verdict)| *verdict).ok_or_else(|| {
            let hint = netmend_core::text::suggestion(
                typed.trim(),
                all.iter().map(|(name, _)| name.as_str()),
            );
            format!("it is neither an outcome (change, ok, wait, refuse) nor a reason.{hint}")
        })
    }

    pub fn is_that_of(self, finding: &Finding) -> bool {
        match self {
            // What is only in use is shown as ok, so it must not fail a pipeline as a refusal.
            Self::Outcome(outcome) if finding.healthy => outcome == Outcome::Ok,
            Self::Outcome(outcome) => finding.outcome == outcome,
            Self::Reason(reason) => finding.reason == reason,
        }
    }
}

#[derive(Debug, Args)]
pub struct Apply {
    /// A plan saved with `plan --out`. Each step is checked again; none is added
    #[arg(value_name = "FILE", conflicts_with_all = ["Places", "network"])]
    pub plan: Option<PathBuf>,
    #[command(flatten)]
    pub writing: Writing,
    #[command(flatten)]
    pub filters: Filters,
}

#[derive(Debug, Args)]
pub struct Writing {
    /// Do not ask. Needed when there is no terminal
    #[arg(long, short)]
    pub yes: bool,
    /// Use this in place of the policy's max_deletes
    #[arg(long, value_name = "N")]
    pub max_deletes: Option<usize>,
    /// Use this in place of the policy's max_changes
    #[arg(long, value_name = "N")]
    pub max_changes: Option<usize>,
    #[command(flatten)]
    pub patience: Patience,
}

#[derive(Debug, Args)]
pub struct Event {
    /// Events, dead letters, a CloudTrail log or Activity Log entries; - for standard input
    #[arg(value_hint = ValueHint::FilePath)]
    pub file: PathBuf,
    /// Decide and report, but write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Accepted for symmetry with apply: like the function, this command never asks
    #[arg(long, short, hide = true)]
    pub yes: bool,
    #[command(flatten)]
    pub patience: Patience,
}

#[derive(Debug, Args)]
pub struct Patience {
    /// How long to wait for what is settling or busy; 0s reports it and goes on
    #[arg(long, value_name = "DURATION", default_value = "2m")]
    #[arg(value_parser = humantime::parse_duration)]
    pub wait: Duration,
}

#[derive(Debug, Args)]
pub struct Explain {
    /// An id, an ARN, VNET/SUBNET, or the name of a resource, an Application Gateway or a cluster
    pub resource: String,
    /// Answer from a snapshot, with no credentials and no network
    #[arg(long, value_name = "FILE")]
    pub snapshot: Option<PathBuf>,
    #[command(flatten)]
    pub places: Places,
}

#[derive(Debug, Args)]
pub struct Snapshot {
    /// Where to save it. Otherwise standard output
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub places: Places,
}

#[derive(Debug, Args)]
pub struct History {
    /// Only the changes to this resource: an id, an ARN or a name
    pub resource: Option<String>,
    /// Only from this time on: a duration ago (7d), a date (its start, in UTC) or an RFC 3339 time
    #[arg(long, value_name = "TIME", value_parser = |text: &str| time::beginning(text, Timestamp::now()))]
    pub since: Option<Timestamp>,
    /// The most changes to list
    #[arg(long, value_name = "N", default_value_t = 50)]
    pub limit: usize,
}

#[derive(Debug, Args)]
pub struct Undo {
    /// The subnet or route table: an id, an ARN or a name
    pub resource: String,
    /// Do not ask. Needed when there is no terminal
    #[arg(long, short)]
    pub yes: bool,
}

#[derive(Debug, Args)]
pub struct Hold {
    #[command(flatten)]
    pub target: Target,
    /// When the hold ends: a duration (2h), a date (its end, in UTC) or an RFC 3339 time
    #[arg(long, value_name = "TIME", value_parser = |text: &str| time::ending(text, Timestamp::now()))]
    pub until: Option<Timestamp>,
    /// Why, for whoever meets the hold
    #[arg(long, value_name = "TEXT")]
    pub note: Option<String>,
}

#[derive(Debug, Args)]
pub struct Resume {
    #[command(flatten)]
    pub target: Target,
    /// Lift the hold, and leave tripped breakers as they are
    #[arg(long)]
    pub hold_only: bool,
}

#[derive(Debug, Args)]
pub struct Target {
    /// An id, an ARN, a name, cluster/NAME, aws/ACCOUNT, aws/ACCOUNT/REGION or a subscription's id.
    /// Without one, the hold on everything is meant
    pub resource: Option<String>,
    /// Everything, said explicitly
    #[arg(long, conflicts_with = "resource")]
    pub all: bool,
}

#[derive(Debug, Args)]
pub struct Doctor {
    /// Check the deployed function instead, by sending it a harmless probe
    #[arg(long)]
    pub deployed: bool,
    /// How long a probe may take to arrive
    #[arg(long, value_name = "DURATION", default_value = "1m", requires = "deployed")]
    #[arg(value_parser = humantime::parse_duration)]
    pub wait: Duration,
    #[command(flatten)]
    pub places: Places,
}

#[derive(Debug, Args)]
pub struct Permissions {
    /// Needed unless the policy names just one cloud
    #[arg(long, value_parser = cloud(), ignore_case = true)]
    pub cloud: Option<Provider>,
    /// AWS: for the role in each further account, which needs no ledger
    #[arg(long)]
    pub member: bool,
    /// AWS: also allow publishing to the function's event bus
    #[arg(long, value_name = "ARN", conflicts_with = "member")]
    pub event_bus: Option<String>,
    /// AWS: leave out what the policy's rules cannot ask for in this account
    #[arg(long, value_name = "ID", conflicts_with = "subscription")]
    pub account: Option<String>,
    /// Azure: the same for this subscription
    #[arg(long, value_name = "ID")]
    pub subscription: Option<String>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Filters")]
pub struct Filters {
    #[command(flatten)]
    pub places: Places,
    /// Only this VPC or VNet, by id, ARN or name. May be repeated
    #[arg(long)]
    pub network: Vec<String>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Filters")]
pub struct Places {
    /// Only this cloud
    #[arg(long, value_parser = cloud(), ignore_case = true)]
    pub cloud: Option<Provider>,
    /// Only these AWS accounts
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub account: Vec<String>,
    /// Only these AWS regions. Leaves out Route 53, which is in none
    #[arg(long, value_delimiter = ',')]
    pub region: Vec<String>,
    /// Only these Azure subscriptions
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub subscription: Vec<String>,
}

impl Filters {
    pub fn flags(&self) -> String {
        let networks = self.network.iter().map(|it| format!(" --network {}", shell_word(it)));
        networks.fold(self.places.flags(), |all, one| all + &one)
    }

    pub fn selection(&self) -> Selection {
        Selection { networks: self.network.clone(), ..self.places.selection() }
    }
}

impl Places {
    /// What a printed command needs at its end, to look where this run did.
    pub fn flags(&self) -> String {
        let cloud = Vec::from_iter(self.cloud.map(|it| it.to_string().to_lowercase()));
        let lists = [
            ("cloud", &cloud),
            ("account", &self.account),
            ("region", &self.region),
            ("subscription", &self.subscription),
        ];
        let named = lists.into_iter().filter(|(_, all)| !all.is_empty());
        named.map(|(flag, all)| format!(" --{flag} {}", shell_word(&all.join(",")))).collect()
    }

    pub fn selection(&self) -> Selection {
        Selection {
            cloud: self.cloud,
            accounts: self.account.clone(),
            regions: self.region.clone(),
            subscriptions: self.subscription.clone(),
            networks: Vec::new(),
        }
    }
}

fn cloud() -> impl TypedValueParser<Value = Provider> {
    PossibleValuesParser::new(["aws", "azure"]).try_map(|name| name.parse::<Provider>())
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_command_has_examples_that_parse() {
        Cli::command().debug_assert();
        for command in Cli::command().get_subcommands() {
            let help = command.get_after_help().expect("examples").to_string();
            assert!(help.lines().count() > 1, "{command} has no example");
            for line in help.lines().skip(1) {
                let call = &line[line.find("netmend").unwrap()..];
                let words = call.split(['<', '>', ')']).next().unwrap().split_whitespace();
                // The dates in the examples will pass one day.
                let words = words.map(|word| word.replace("2031", "9000"));
                let parsed = Cli::command().try_get_matches_from(words).expect(line);
                assert_eq!(parsed.subcommand_name(), Some(command.get_name()));
            }
        }
    }
}
