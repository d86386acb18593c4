//! Why the gate stops a step, and what is wrong with a tag.

use std::time::Duration;

use jiff::Timestamp;

use super::cleanup::OptOut;
use super::declare::{Evidence, evidence, phrases};
use super::read::Unknown;
use super::teardown::{Blocker, Lapse};
use crate::id::{Account, ResourceId, Scope, TableRef, Target};
use crate::inventory::Query;
use crate::owner::Tool;
use crate::policy::{Limit, Policy};
use crate::report::command::{Command, Resume, Undo};
use crate::report::offer::Offers;
use crate::tags::{Key, Problem};
use crate::text::{count, duration};
use crate::work::Writer;

evidence! {
    Veto {
        OpensAWayOut { fix: Command } => RouteImpact,
            "Mending it would give it a way out, which it may be without on purpose. To do that, name it: `{fix}`.";
        Recent { gateway: ResourceId, was_made: bool, at: Timestamp, quiet: Duration } => InUse,
            "NAT gateway {gateway:#} {} at {at:.0}, which is less than {} hours ago. Its cluster may be about \
             to start, or to come back. To delete all the same, add --now.",
            if *was_made { "was made" } else { "carried traffic" }, quiet.as_secs() / 3600;
        AllHeld { until: Option<Timestamp>, note: String, lift: Command } => Held,
            "Everything is held{}. To lift the hold, run `{lift}`.", terms(*until, note);
        HeldByCommand { on: Target, until: Option<Timestamp>, note: String, lift: Command } => Held,
            "{on:#} is held{}. To lift the hold, run `{lift}`.", terms(*until, note);
        HeldByTag { on: Target, value: String } => Held,
            "{on:#} is tagged {}={value:?}. Remove the tag to let netmend act.", Key::Hold;
        HeldByPolicy { on: Target, value: String } => Held,
            "The policy gives {on:#} {}={value:?}. Remove that from its [[tags]] entry to let \
             netmend act.", Key::Hold;
        HeldByRule { on: Target, rule: String } => Held,
            "Rule {rule:?} holds {on:#}. Remove {} from that rule to let netmend act.", Key::Hold;
        Misspelt { on: Target, problem: Problem } => BadTag,
            "Nothing is changed until a tag on {on:#} is corrected. {problem}";
        UnplacedHold { resource: Target } => BadTag,
            "The policy has a hold on {:?}, which is no resource. netmend cannot tell what it was \
             meant to protect, so nothing is deleted until that [[tags]] entry is corrected.",
            resource.as_str();
        BeyondPolicy { query: Box<Query> } => CrossScope,
            "This depends on {query}, and the policy does not name {}. A hold or a live cluster \
             there would go unseen, so nothing is changed. Add it to the policy.", query.scope;
        OutOfScope { subject: Target, scope: Scope } => CrossScope,
            "{subject} is outside {scope}, or the policy does not name that.";
        RecentlyDenied { cause: String, retry: Timestamp, apply: Command } => Denied,
            "The last write was denied: {}. The next try is after {retry:.0}. To try at once, run \
             `{apply}`.", cause.trim_end_matches('.');
        AlwaysBusy { times: usize, cause: String } => Stuck,
            "The cloud has answered as busy {times} times running: {}. Look for an operation that \
             never ended. netmend tries again at each scheduled sweep.", cause.trim_end_matches('.');
        InLine { account: Account, limit: Limit, allowed: usize, window: Duration } => OverLimit,
            "It waits its turn. The policy's {limit} allows {allowed} in {account} within {}, and \
             the oldest go first.", duration(*window);
        Fought { writer: Option<Writer>, repairs: usize, fix: PermanentFix, resume: Resume }
            => Contested,
            "{} keeps undoing this, and netmend has stopped after {}. {fix} Once the code is \
             fixed, run `{resume}`.",
            writer.as_ref().map_or("Another tool or person".to_owned(), Writer::to_string),
            count(*repairs, "repair");
        Over { account: Account, limit: Limit, total: usize, allowed: usize, window: Duration, apply: Command }
            => OverLimit,
            "This run would make it {} in {account} within {}, and the policy's {limit} is {allowed}. \
             If so many are right, run `{apply}`.",
            count(*total, counted(*limit)), duration(*window);
    }
}

impl Unknown {
    /// Why it stops a write. Reading again cannot help where the policy is the cause, so that is a
    /// refusal and not a failure.
    pub fn into_stop(self) -> Box<dyn Evidence> {
        if let Self::Outside { query } = self {
            Box::new(Veto::BeyondPolicy { query })
        } else {
            Box::new(self)
        }
    }
}

impl Veto {
    pub fn over(account: Account, limit: Limit, total: usize, policy: &Policy) -> Self {
        let (allowed, window) = (policy.limits.of(limit), policy.limits.window);
        let apply = match &policy.errand {
            Some(errand) => Command::Again(errand.typed.clone(), Some((limit, total))),
            None => Command::Apply(Some((limit, total))),
        };
        Self::Over { account, limit, total, allowed, window, apply }
    }
}

fn terms(until: Option<Timestamp>, note: &str) -> String {
    let until = until.map(|end| format!(" until {end:.0}")).unwrap_or_default();
    if note.is_empty() { until } else { format!("{until} ({note})") }
}

fn counted(limit: Limit) -> &'static str {
    match limit {
        Limit::Deletes => "deletion",
        Limit::Changes => "association change",
    }
}

phrases! {
    /// How to make another writer stop undoing netmend's work.
    PermanentFix {
        AzureAssociation { table: TableRef, print: Command } =>
            "In Terraform, add lifecycle {{ ignore_changes = [subnet] }} to the \
             azurerm_virtual_network that has inline subnets, or declare an \
             azurerm_subnet_route_table_association of this subnet with {table}. To print that \
             resource, run `{print}`.";
        AwsAssociation { subnet: ResourceId, table: TableRef, print: Command } =>
            "In Terraform, declare an aws_route_table_association of {subnet} with {table}, or add \
             lifecycle {{ ignore_changes = [route_table_id] }} to the one that it has. To print \
             that resource, run `{print}`.";
        Routes =>
            "In Terraform, add lifecycle {{ ignore_changes = [route] }} to the route table, or \
             move its inline routes to route resources.";
    }
}

phrases! {
    /// A sentence that is added to a message after the decision is made.
    Note {
        UndoneBy { writer: Writer } => "{writer} took its table away.";
        Settling { wait: Duration } =>
            "netmend first waits {}, in case whatever changed it has not finished.", duration(*wait);
        KeepsRefusing { cause: String } =>
            "The cloud keeps refusing it, though reads do not show why: {cause}";
        Overtaken =>
            "The cloud accepted the write, but a read straight afterwards showed something else.";
        FoundDone => "The answer to the write was lost, and a later look found it done.";
        NotFoundDone => "The answer to the write was lost, and a later look did not find it done.";
        Idle => "It is idle.";
        GoesWith { cluster: String } => "It was made for cluster {cluster}.";
        NothingRuns => "Nothing of that cluster is running.";
        NoTeardown { why: Lapse } => "It is not torn down. {why}";
        HalfDone { undo: Undo } =>
            "Its teardown has already removed references to it. To put them back, run `{undo}`.";
        NotEnforced { features: String } =>
            "That is only reported until the policy's enforce list has {features}.";
        NotEnforcedByRule { features: String, rule: String } =>
            "That is only reported until the enforce list of rule {rule:?} has {features}.";
        WarningFirst => "Its wait is over, but a warning comes first.";
        DeletedAfter { due: Timestamp } =>
            "netmend deletes it after {due:.0} if it stays unused until then.";
        TornDownAfter { due: Timestamp } =>
            "It is torn down after {due:.0} if that stays so. Until then nothing is touched.";
        /// `due` is the earliest that an address can go, unless that is straight after its gateway.
        ReleasedAfter { due: Option<Timestamp> } => "It is released {}.",
            due.map_or("once that has gone".to_owned(), |due| format!("after that, and not before {due:.0}"));
        ToKeep { hold: Command } => "To keep it, run `{hold}`.";
        ToUndo { undo: Undo } => "To take it back, run `{undo}`.";
        ToSeeDeleted { undo: Undo } => "To see how it was set up, run `{undo}`.";
        ToCheck { doctor: Command } => "To check the credentials, permissions and locks, run `{doctor}`.";
        ToLook { explain: Command } => "To see more, run `{explain}`.";
        WillReturn { tool: Tool, cluster: String, advice: OptOut } =>
            "While cluster {cluster} runs, {tool} is likely to make it again, and then nothing is \
             saved. {advice}";
        WriteFailed { cause: String } => "The write failed: {cause}";
    }
}

evidence! {
    Tagging {
        Own { problem: Problem } => BadTag, "{problem}";
        Inherited { on: ResourceId, problem: Problem } => BadTag, "On {on:#}: {problem}";
    }
}

evidence! {
    /// A [[tags]] entry that cannot do what it says.
    Invalid {
        NoResource { holds: bool } => BadTag,
            "The resource of this [[tags]] entry is not the id of anything that takes netmend's \
             tags. Names and patterns do not work there: give an id or an ARN.{}",
            if *holds { " The entry has a hold, so nothing is deleted until it is corrected." } else { "" };
        OnlyHolds => BadTag,
            "This [[tags]] entry is for an account, a region or a cluster, which takes only {}. \
             Its other tags do nothing.", Key::Hold;
    }
}

impl Note {
    /// Whether it gives a person something to run, or something to clear away.
    pub fn needs_a_person(&self) -> bool {
        let is_blocked = matches!(self, Self::NoTeardown { why: Lapse::Blocked { by } } if !by.iter().all(Blocker::is_meant));
        is_blocked || !self.offers().is_empty()
    }
}
