//! associate, group and mirror on AWS.

mod associate;
mod cluster;
mod group;
mod member;
mod mirror;

use std::collections::BTreeMap;

use self::member::Member;
use super::verify;
use crate::diagnosis;
use crate::facts::{Facts, Subject, Vpc, read_ahead};
use crate::guard::Guard;
use crate::id::{NetworkId, ResourceId};
use crate::model::{Interface, Kind, Nat, Network, Subnet, Table};
use crate::path::Paths;
use crate::planner::common::{Decisions, Wanted, bad_tags};
use crate::report::evidence::Associate;
use crate::report::{Decision, Reason};
use crate::tags::Keyword;
use crate::work::Focus;

pub fn plan(facts: &Facts<'_>, subject: &Subject, wanted: &mut Wanted) -> Decisions {
    let (scope, id, view) = (&subject.scope, &NetworkId(subject.id.clone()), &facts.view);
    let (network, subnets, tables) = (
        view.get::<Network>(scope, id),
        view.in_network::<Subnet>(scope, id),
        view.in_network::<Table>(scope, id),
    );
    // Only work that is about to write has this focus, and the gate will ask what sends from its subnets.
    if facts.work.iter().any(|work| matches!(work.focus, Focus::Routing(_))) {
        read_ahead(view.in_network::<Interface>(scope, id));
    }
    let Some(network) = network? else { return Ok(Vec::new()) };
    let mut decisions = bad_tags(scope, id, &facts.settings(scope, &id.0, &network.tags));

    let subnets = subnets?;
    let mut asking = Vec::new();
    for &subnet in &subnets {
        let settings = facts.settings(scope, &subnet.id.0, &subnet.tags);
        decisions.extend(bad_tags(scope, &subnet.id, &settings));
        if !settings.associate.is_empty() || settings.route_table.is_some() {
            asking.push((subnet, settings));
        }
    }
    let vpc = match tables {
        Ok(tables) => Vpc::new(scope, network, subnets, tables),
        Err(unknown) => {
            let undecided = asking.iter().map(|(it, _)| Decision::new(scope, &it.id.0, &unknown));
            decisions.extend(undecided);
            return Ok(decisions);
        }
    };

    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (subnet, settings) in asking {
        let (table, explicit) = (vpc.table_of(&subnet.id)?, vpc.association(&subnet.id).is_some());
        let member = Member { facts, subject, vpc: &vpc, subnet, settings, table, explicit };
        match (&member.settings.associate[..], &member.settings.route_table) {
            _ if network.borrowed => decisions.push(member.decide(&Associate::Borrowed)),
            ([], Some(name)) => groups.entry(name.to_lowercase()).or_default().push(member),
            ([cluster], None) => {
                let decision = associate::plan(&member, cluster);
                decisions.push(member.track(decision.unwrap_or_else(|why| member.decide(&why))));
            }
            (_, None) => decisions.push(member.decide(&Associate::SeveralNamed)),
            (_, Some(_)) => decisions.push(member.decide(&Associate::BothTags)),
        }
    }
    decisions.extend(groups.values().flat_map(|members| group::plan(members, wanted)));
    for &table in vpc.tables.iter().filter(|_| !network.borrowed) {
        let found = mirror::plan(facts, subject, &vpc, table);
        decisions.extend(found.unwrap_or_else(|why| vec![Decision::new(scope, &table.id.0, &why)]));
    }
    report_no_egress(facts, &vpc, &mut decisions);
    verify::verify_vpc(facts, &vpc, &mut decisions);
    let paths = Paths::new(facts, scope);
    for table in &vpc.tables {
        decisions.extend(match diagnosis::route_to_deleted(&paths, &vpc, table) {
            Ok(broken) => broken.map(|it| it.decide(scope, &table.id)),
            Err(why) => Some(Decision::new(scope, &table.id.0, &why)),
        });
    }
    Ok(decisions)
}

/// Nodes with no way out are reported where netmend has been asked for something that bears on them.
fn report_no_egress<'a>(facts: &Facts<'a>, vpc: &Vpc<'a>, decisions: &mut Vec<Decision>) {
    let view = &facts.view;
    let cleans = |id: &ResourceId, tags| {
        facts.settings(&vpc.scope, id, tags).cleanup.contains(&Keyword::Kind(Kind::Nat))
    };
    let nats = view.in_network::<Nat>(&vpc.scope, &vpc.network.id).unwrap_or_default();
    let for_cleanup = cleans(&vpc.network.id, &vpc.network.tags)
        || nats.iter().any(|nat| cleans(&nat.id, &nat.tags))
        || !facts.torn_down_gateways(&vpc.scope, &vpc.network.id).is_empty();
    let is_converged_but_closed = |decision: &Decision| {
        let id = decision.finding.resource.id().filter(|id| Kind::of(id) == Some(Kind::Subnet));
        decision.finding.reason == Reason::Converged
            && id.is_some_and(|id| vpc.table_of(id).is_ok_and(|table| !table.leads_out()))
    };
    if !for_cleanup && !decisions.iter().any(is_converged_but_closed) {
        return;
    }
    let cut_off = diagnosis::without_egress(&Paths::new(facts, &vpc.scope), vpc);
    if let Some(unknown) = cut_off.as_ref().err().filter(|_| Guard::FailedReads.is_on()) {
        let unsure = decisions.iter_mut().filter(|it| is_converged_but_closed(it));
        unsure.for_each(|decision| decision.finding.overrule(unknown));
    }
    for (subnet, broken) in cut_off.unwrap_or_default() {
        let is_its = |decision: &Decision| decision.finding.resource == subnet.0;
        decisions.retain(|it| !is_its(it) || it.finding.reason != Reason::Converged);
        // A subnet that is about to be moved is being dealt with.
        if !decisions.iter().any(|it| is_its(it) && !it.finding.steps.is_empty()) {
            decisions.push(broken.decide(&vpc.scope, subnet));
        }
    }
}
