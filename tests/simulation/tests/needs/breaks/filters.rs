//! Breaks of security groups, network ACLs and NSGs.

use netmend_core::id::ResourceId;
use netmend_core::model::{Access, FilterRule, Party};
use netmend_core::ports::TCP;
use netmend_embedded::Estate;

use super::{Breaks, at};

/// Whether each denial is inbound, and its TCP port if it has one. No cluster needs port 23.
const DENIALS: [(bool, Option<u16>); 6] = [
    (true, None),
    (false, None),
    (false, Some(443)),
    (true, Some(8080)),
    (true, Some(10250)),
    (true, Some(23)),
];

fn rules_of<'a>(estate: &'a mut Estate, id: &ResourceId) -> &'a mut Vec<FilterRule> {
    let group = estate.security_groups.get_mut(id).and_then(|it| it.rules.as_mut());
    let acl = estate.acls.get_mut(id).map(|it| &mut it.rules);
    group.or(acl).or(estate.nsgs.get_mut(id).map(|it| &mut it.rules)).unwrap()
}

pub fn add(breaks: &mut Breaks<'_>) {
    let healthy = breaks.healthy;
    let groups = healthy.security_groups.iter().map(|(id, it)| (id, it.rules.as_ref().unwrap()));
    let acls = healthy.acls.iter().map(|(id, it)| (id, &it.rules));
    for (id, rules) in groups.chain(acls).chain(healthy.nsgs.iter().map(|(id, it)| (id, &it.rules)))
    {
        for index in 0..rules.len() {
            breaks.add(
                "a filter loses a rule",
                format!("rule {} of {id:#}", index + 1),
                |estate| {
                    rules_of(estate, id).remove(index);
                },
            );
        }
    }
    // Each number leaves room for a rule in front of it, as people do.
    healthy.acls.keys().for_each(|id| denials(breaks, id, 50, None));
    healthy.nsgs.keys().for_each(|id| denials(breaks, id, 200, Some("deny")));
    associations(breaks);
}

fn denials(breaks: &mut Breaks<'_>, id: &ResourceId, priority: u32, name: Option<&str>) {
    for (inbound, port) in DENIALS {
        let mut rule = FilterRule {
            priority,
            name: name.map(str::to_owned),
            protocol: port.and(Some(TCP)),
            ports: Vec::from_iter(port.map(|it| (it, it))),
            ..FilterRule::new(inbound, Access::Deny)
        };
        let far_end = if inbound { &mut rule.sources } else { &mut rule.destinations };
        far_end.push(Party::Prefix("0.0.0.0/0".parse().unwrap()));
        let way = if inbound { "in" } else { "out" };
        let what = port.map_or("any".into(), |it| format!("tcp {it}"));
        breaks.add("a filter gains a denial", format!("{way} {what} in {id:#}"), |estate| {
            rules_of(estate, id).push(rule);
        });
    }
}

fn associations(breaks: &mut Breaks<'_>) {
    let healthy = breaks.healthy;
    // Only its owner can change an interface's groups, and it must leave one.
    for interface in healthy.interfaces.values().filter(|it| !it.managed) {
        for group in interface.wiring.iter().flat_map(|it| &it.groups) {
            let subject = format!("{group} of {}", interface.id);
            breaks.add("a node loses a security group", subject, |estate| {
                let wiring = at(&mut estate.interfaces, &interface.id).wiring.as_mut().unwrap();
                wiring.groups.retain(|it| it != group);
                if wiring.groups.is_empty() {
                    wiring.groups.push(ResourceId::new("sg-default"));
                }
            });
        }
    }
    for id in healthy.subnets.keys() {
        breaks.add("a subnet loses its NSG", id, |it| at(&mut it.subnets, id).nsg = None);
    }
    for id in healthy.nics.keys() {
        breaks.add("a NIC loses its NSG", id, |it| at(&mut it.nics, id).nsg = None);
    }
}
