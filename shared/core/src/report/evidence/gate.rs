//! Why the gate stops a step, and what is wrong with a tag.

use std::time::Duration;

use jiff::Timestamp;

use super::declare::{evidence, phrases};
use super::teardown::Lapse;
use crate::id::{Account, ResourceId, Scope, TableRef, Target};
use crate::inventory::Query;
use crate::policy::Limit;
use crate::report::command::{Command, Resume, Undo};
use crate::tags::{Key, Problem};
use crate::text::{count, duration};
use crate::work::Writer;

evidence! {
    Veto {
        AllHeld { until: Option<Timestamp>, note: String } => Held,
            "Everything is held{}. `netmend resume` lifts that.", terms(*until, note);
        HeldByCommand { on: Target, until: Option<Timestamp>, note: String } => Held,
            "{on:#} is held{}. `{}` lifts that.", terms(*until, note), Resume(on.clone());
        HeldByTag { on: Target, value: String } => Held,
            "{on:#} is tagged {}={value:?}. Remove the tag to let netmend act.", Key::Hold;
        HeldByPolicy { on: Target, value: String } => Held,
            "The policy gives {on:#} {}={value:?}. Remove that from its `[[tags]]` entry to let \
             netmend act.", Key::Hold;
        HeldByRule { on: Target, rule: String } => Held,
            "Rule {rule:?} holds {on:#}. Remove {} from that rule to let netmend act.", Key::Hold;
        Misspelt { on: Target, problem: Problem } => BadTag,
            "Nothing is changed until this is mended on {on:#}: {problem}";
        StrayHold { resource: Target } => BadTag,
            "The policy has a hold on {:?}, which is no resource. netmend cannot tell what it was \
             meant to protect, so nothing is deleted until that `[[tags]]` entry is mended.",
            resource.as_str();
        BeyondPolicy { query: Box<Query> } => CrossScope,
            "This depends on {query}, and the policy does not name {}. A hold or a live cluster \
             there would go unseen, so nothing is changed. Add it to the policy.", query.scope;
        OutOfScope { subject: Target, scope: Scope } => CrossScope,
            "{subject} is outside {scope}, or the policy does not name that.";
        RecentlyDenied { cause: String, retry: Timestamp } => Denied,
            "The last write was denied: {}. The next try is after {retry:.0}; `netmend apply` \
             tries at once.", cause.trim_end_matches('.');
        AlwaysBusy { times: usize, cause: String } => Stuck,
            "The cloud has answered as busy {times} times running: {}. Look for an operation that \
             never ended. Each sweep tries again.", cause.trim_end_matches('.');
        InLine { account: Account, limit: Limit, allowed: usize, window: Duration } => OverLimit,
            "It waits its turn: {limit} allows {allowed} in {account} within {}, and the oldest go \
             first.", duration(*window);
        Fought { writer: Option<Writer>, repairs: usize, fix: PermanentFix, resume: Resume }
            => Contested,
            "{} keeps undoing this, and netmend has stopped after {}. {fix} Then run `{resume}`.",
            writer.as_ref().map_or("Another writer".to_owned(), Writer::to_string),
            count(*repairs, "repair");
        Over { account: Account, limit: Limit, total: usize, allowed: usize, window: Duration }
            => OverLimit,
            "This run would make it {} in {account} within {}, and {limit} is {allowed}. If that \
             is right, {}.",
            count(*total, counted(*limit)), duration(*window), way_past(*limit, *total);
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

fn way_past(limit: Limit, total: usize) -> String {
    match limit {
        Limit::Deletes => format!("run `netmend apply --max-deletes {total}`"),
        Limit::Changes => format!("run `netmend apply --max-changes {total}`"),
    }
}

phrases! {
    /// How to make another writer stop undoing netmend's work.
    PermanentFix {
        AzureAssociation { table: TableRef } =>
            "In Terraform, add `lifecycle {{ ignore_changes = [subnet] }}` to the \
             azurerm_virtual_network that has inline subnets, or declare an \
             azurerm_subnet_route_table_association of this subnet with {table}.";
        AwsAssociation { subnet: ResourceId, table: TableRef } =>
            "In Terraform, declare an aws_route_table_association of {subnet} with {table}, or add \
             `lifecycle {{ ignore_changes = [route_table_id] }}` to the one that it has.";
        Routes =>
            "In Terraform, add `lifecycle {{ ignore_changes = [route] }}` to the route table, or \
             move its inline routes to route resources.";
    }
}

phrases! {
    /// A sentence that is added to a message after the decision is made.
    Note {
        UndoneBy { writer: Writer } => "{writer} took its table away.";
        Settling { wait: Duration } =>
            "netmend first waits {}, in case the other writer has not finished.", duration(*wait);
        KeepsRefusing { cause: String } =>
            "The cloud keeps refusing it, though reads do not show why: {cause}";
        Overtaken =>
            "The cloud accepted the write, but a read straight afterwards showed something else.";
        FoundDone => "The answer to the write was lost, and a later look found it done.";
        NotFoundDone => "The answer to the write was lost, and a later look did not find it done.";
        Idle => "It is idle.";
        GoesWith { cluster: String } => "It goes with cluster {cluster}.";
        NothingRuns => "Nothing of that cluster is running.";
        NoTeardown { why: Lapse } => "It is not torn down. {why}";
        HalfDone { undo: Undo } =>
            "Its teardown has already removed references to it. To put them back, run `{undo}`.";
        NotEnforced { features: String } =>
            "That is only reported until the policy's `enforce` has {features}.";
        NotEnforcedByRule { features: String, rule: String } =>
            "That is only reported until the `enforce` of rule {rule:?} has {features}.";
        Saves { monthly_usd: f64 } => "That saves about ${monthly_usd:.2} a month.";
        ToKeep { hold: Command } => "To keep it, run `{hold}`.";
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
    /// A `[[tags]]` entry that cannot do what it says.
    Stray {
        NoResource { holds: bool } => BadTag,
            "The `resource` of this `[[tags]]` entry is not the id of anything that takes netmend's \
             tags. Names and patterns do not work there: give an id or an ARN.{}",
            if *holds { " The entry has a hold, so nothing is deleted until it is mended." } else { "" };
        OnlyHolds => BadTag,
            "This `[[tags]]` entry is for an account, a region or a cluster, which takes only {}. \
             Its other tags do nothing.", Key::Hold;
    }
}
