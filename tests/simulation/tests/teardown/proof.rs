//! What only the reads of proof can show, and what those reads cost.

use std::collections::BTreeSet;
use std::time::Duration;

use netmend_core::model::Kind;
use netmend_core::report::Reason;
use netmend_core::views::audit::{Audit, Topic};
use netmend_embedded::{Call, Fault, Rig};
use netmend_engine::clock::Clock;
use netmend_simulation::finish;

use crate::case::{Case, ENFORCED, GRACE, play, sweep};
use crate::{aws, azure};

const HOUR: Duration = Duration::from_hours(1);
const DAY: Duration = Duration::from_hours(24);

/// The kinds of proof that have been read since the last sweep began.
fn proof_read(rig: &Rig) -> BTreeSet<Kind> {
    let kind = |call| if let Call::Read { query, .. } = call { Some(query.kind) } else { None };
    rig.world.calls().into_iter().filter_map(kind).filter(|kind| kind.is_proof()).collect()
}

impl Case {
    pub fn stays_while_its_network_carries_traffic(&self) {
        let rig = self.due(&format!("{ENFORCED}\nlimits.max_deletes = 1"));
        play(&rig, &format!("carry {}", self.gateway));
        rig.world.advance(Duration::from_mins(9));
        let finding = self.assert_stays(&rig, Reason::InUse, "traffic");
        assert_eq!(finding.message.matches("carried traffic").count(), 1, "{}", finding.message);
    }

    pub fn waits_from_its_networks_last_traffic(&self) {
        let rig = self.tagged(self.network, ENFORCED);
        self.assert_stays(&rig, Reason::GracePeriod, "at first sight");
        rig.world.advance(3 * DAY);
        play(&rig, &format!("carry {}", self.gateway));
        let due = rig.world.now() + GRACE;
        rig.world.advance(4 * DAY);
        assert_eq!(self.assert_stays(&rig, Reason::GracePeriod, "after traffic").until, Some(due));
        rig.world.advance(3 * DAY);
        let _ = sweep(&rig);
        self.assert_gone(&rig, "a week after the traffic");
    }

    pub fn stays_if_the_role_lacks_any_proof(&self) {
        let kinds = proof_read(&self.due(ENFORCED));
        assert!(kinds.contains(&Kind::Traffic), "{kinds:?}");
        for kind in kinds {
            let rig = self.due(ENFORCED);
            rig.world.inject(Fault::Denied(kind));
            let finding = self.assert_stays(&rig, Reason::IncompleteRead, &kind.to_string());
            assert!(finding.message.contains(&kind.to_string()), "{}", finding.message);
        }
    }

    pub fn keeps_its_wait_through_a_fault_but_not_one_that_hides_an_occupant(&self) {
        for kind in ["machine", "traffic"] {
            let rig = self.due(ENFORCED);
            play(&rig, &format!("fail-list {kind}"));
            self.assert_stays(&rig, Reason::IncompleteRead, kind);
            play(&rig, "heal");
            let _ = sweep(&rig);
            self.assert_gone(&rig, kind);
        }

        let is_stranger = |it: &&(&str, &str, &str)| it.0.contains(".jump =");
        let (comes, goes, _) = self.obstacles[0].iter().find(is_stranger).unwrap();
        let rig = self.due(ENFORCED);
        play(&rig, &format!("{comes}; fail-list scaling-group; fail-list machine"));
        assert_eq!(sweep(&rig).1, []);
        play(&rig, &format!("{goes}; heal"));
        rig.world.advance(2 * HOUR);
        let waiting = self.assert_stays(&rig, Reason::GracePeriod, "after an occupant");
        assert_eq!(waiting.until, Some(rig.world.now() + GRACE));
    }

    /// A sweep that fails goes back to its queue, and is delivered again.
    pub fn goes_on_time_with_one_read_in_a_hundred_throttled(&self) {
        for reads in [0, 37, 71] {
            let rig = self.tagged(self.network, ENFORCED);
            let due = self.assert_stays(&rig, Reason::GracePeriod, "at first sight").until.unwrap();
            rig.world.inject(Fault::Throttled { one_in: 100, reads });
            let mut failures = 0;
            while rig.world.now() < due {
                assert!(rig.world.estate().find(self.name).is_ok(), "early");
                rig.world.advance(6 * HOUR);
                failures += (0..3).take_while(|_| sweep(&rig).0.has_failures()).count();
            }
            assert!(failures > 0, "no read was throttled");
            self.assert_gone(&rig, "when due");
        }
    }

    pub fn costs_no_proof_while_something_plainer_keeps_it(&self) {
        let untagged = Rig::sketch(self.network, ENFORCED).unwrap();
        let _ = sweep(&untagged);
        assert_eq!(proof_read(&untagged), [].into());

        let is_plain = |it: &&(&str, &str, &str)| {
            [".node =", ".jump ="].iter().any(|name| it.0.contains(name))
        };
        for (comes, ..) in self.obstacles[0].iter().filter(is_plain) {
            let rig = self.tagged(self.network, ENFORCED);
            play(&rig, comes);
            self.assert_stays(&rig, Reason::InUse, comes);
            assert_eq!(proof_read(&rig), [].into(), "{comes}");
        }
    }
}

#[test]
fn a_node_that_ended_just_before_a_look_restarts_the_wait_once() {
    for case in [aws::NAT, aws::TABLE, aws::ZONE] {
        let rig = case.due(ENFORCED);
        play(
            &rig,
            r#"aws.i.node = { vpc = "vpc-home", owner = "kubernetes dead" }; delete i-node"#,
        );
        let due = Some(rig.world.now() + GRACE);
        for _ in 0..3 {
            assert_eq!(case.assert_stays(&rig, Reason::GracePeriod, case.name).until, due);
            rig.world.advance(Duration::from_mins(40));
        }
    }
}

#[test]
fn what_is_another_networks_keeps_nothing() {
    for elsewhere in [
        "aws.function.report = { subnets = ['subnet-corp'] }",
        "aws.eks.dead = { subnets = ['subnet-corp'] }",
        "aws.nat.corp = { vpc = 'vpc-corp', subnet = 'subnet-corp' }; carry nat-corp",
        "delete i-unrelated",
        "aws.i.next = { vpc = 'vpc-corp', owner = 'kubernetes dead' }; \
         aws.i.spot = { vpc = 'vpc-corp', owner = 'kubernetes dead' }; delete i-spot",
    ] {
        let rig = aws::NAT.due(ENFORCED);
        play(&rig, "aws.subnet.corp = { vpc = 'vpc-corp', range = '10.1.0.0/24' }");
        play(&rig, elsewhere);
        let _ = sweep(&rig);
        aws::NAT.assert_gone(&rig, elsewhere);
    }
}

/// A gateway that nothing refers to, on each cloud, tagged for ordinary cleanup.
fn loose_gateways() -> [(Case, Rig); 2] {
    let loose = |case: Case, moves: &str| {
        let rig = Rig::sketch(case.network, "enforce = ['cleanup']").unwrap();
        play(&rig, &format!("{moves}; tag {} netmend-cleanup nat", case.parent));
        case.assert_stays(&rig, Reason::GracePeriod, "at first sight");
        (case, rig)
    };
    let unroute = "unroute rtb-home-main 0.0.0.0/0; unroute rtb-private 0.0.0.0/0; \
                   unroute rtb-private 64:ff9b::/96";
    [loose(aws::NAT, unroute), loose(azure::NAT, "detach-nat a; detach-nat b")]
}

#[test]
fn ordinary_cleanup_of_a_gateway_waits_again_after_traffic() {
    for (case, rig) in loose_gateways() {
        rig.world.advance(20 * HOUR);
        play(&rig, &format!("carry {}", case.gateway));
        rig.world.advance(4 * HOUR);
        // The wait ends sooner, but it has started again, and so needs a new warning.
        let due = rig.world.now() + DAY;
        assert_eq!(case.assert_stays(&rig, Reason::GracePeriod, "after traffic").until, Some(due));
        rig.world.advance(20 * HOUR);
        play(&rig, &format!("carry {}", case.gateway));
        case.assert_stays(&rig, Reason::InUse, "with traffic");
    }
}

#[test]
fn ordinary_cleanup_does_without_metrics_only_if_the_role_may_not_read_them() {
    for (case, rig) in loose_gateways() {
        rig.world.advance(DAY);
        play(&rig, "fail-list traffic");
        case.assert_stays(&rig, Reason::IncompleteRead, "a fault");
        play(&rig, "heal; deny-list traffic");
        assert!(!sweep(&rig).0.has_failures());
        case.assert_gone(&rig, "without the permission");
    }
}

#[test]
fn an_empty_zone_stays_while_a_profile_has_it_and_an_address_while_an_endpoint_names_it() {
    let zone = "aws.vpc.home = { range = '10.0.0.0/16' }
        aws.zone.ZEMPTY = { name = 'a.test', owner = 'kubernetes dead', tags.netmend-cleanup = 'dns' }
        aws.rp.corp = { zones = ['ZEMPTY'] }";
    let address = "azure.vnet.home = { range = '10.0.0.0/16' }
        azure.address.pip = { owner = 'capz dead', tags.netmend-cleanup = 'address' }
        azure.subnet.a = { range = '10.0.0.0/24', addresses = ['pip'] }";
    for (network, user) in [(zone, "rp-corp"), (address, "a")] {
        let settings = "enforce = ['cleanup']\nlimits = { grace = '0s', address_grace = '0s' }";
        let rig = Rig::sketch(network, settings).unwrap();
        assert_eq!((sweep(&rig).1, audit(&rig).entries), (vec![], vec![]), "{user}");
        play(&rig, &format!("delete {user}"));
        assert_eq!(sweep(&rig).1.len(), 1, "{user}");
    }
}

#[test]
fn an_empty_zone_stays_if_the_role_may_not_list_profiles() {
    let zone = "aws.vpc.home = { range = '10.0.0.0/16' }
        aws.zone.ZEMPTY = { name = 'a.test', owner = 'kubernetes dead', tags.netmend-cleanup = 'dns' }";
    let rig = Rig::sketch(zone, "enforce = ['cleanup']\nlimits.grace = '0s'").unwrap();
    play(&rig, "deny-list profile");
    let (report, writes) = sweep(&rig);
    assert!(report.has_failures() && writes.is_empty(), "{report:#?}");
}

#[test]
fn a_scale_set_with_no_clusters_tag_leaves_the_state_of_its_vnets_cluster_unknown() {
    for (owner, state) in [("", "unknown"), (", owner = 'capz other'", "gone")] {
        let network = format!(
            "azure.vnet.home = {{ range = '10.0.0.0/16', owner = 'capz dead' }}
            azure.subnet.a = {{ range = '10.0.0.0/24' }}
            azure.machine.pool = {{ subnet = 'a', empty = true{owner} }}"
        );
        let clusters = audit(&Rig::sketch(&network, "").unwrap()).clusters;
        assert_eq!(clusters.iter().find(|it| it.name == "dead").unwrap().state.to_string(), state);
    }
}

fn audit(rig: &Rig) -> Audit {
    finish(rig.snapshot()).audit(&rig.policy)
}

/// The state of the cluster `dead`, and whether the audit calls its gateway waste.
fn verdict(moves: &str) -> (String, bool) {
    let rig = Rig::sketch(aws::NETWORK, "").unwrap();
    play(&rig, moves);
    let (audit, gateway) = (audit(&rig), rig.world.id("nat-gw").unwrap());
    let cluster = audit.clusters.iter().find(|it| it.name == "dead").unwrap();
    (
        cluster.state.to_string(),
        audit.about(Topic::LeftBehind).any(|it| it.finding.resource == gateway),
    )
}

#[test]
fn the_audit_goes_by_the_same_proof() {
    let endpoint = |fields: &str| format!("aws.vpce.api = {{ subnet = 'subnet-a', {fields} }}");
    let private = "service = 'com.amazonaws.vpce.eu-west-3.vpce-svc-0a1b'";
    for (moves, state, is_waste) in [
        ("", "gone", true),
        ("carry nat-gw", "gone", false),
        ("aws.function.report = { subnets = ['subnet-a'] }", "gone", false),
        ("aws.eks.other = { subnets = ['subnet-a'] }", "gone", false),
        ("aws.eks.dead = { subnets = ['subnet-a'] }", "alive", false),
        (&endpoint(private), "unknown", false),
        (&format!("{}; deny-list endpoint", endpoint(private)), "unknown", false),
        (&endpoint(&format!("{private}, dead = true")), "gone", true),
        (&endpoint("service = 'com.amazonaws.eu-west-3.ecr.api'"), "gone", true),
        ("aws.task.web = { subnets = ['subnet-a'] }", "gone", false),
        ("fail-list task", "unknown", false),
        ("fail-list function", "unknown", false),
        ("fail-list traffic", "unknown", false),
        ("deny-list function", "gone", true),
    ] {
        assert_eq!(verdict(moves), (state.to_owned(), is_waste), "{moves}");
    }
}

#[test]
fn an_audit_that_may_not_read_proof_says_so_and_offers_no_command_that_needs_it() {
    for (fault, is_offered) in [("", true), ("deny-list function", false)] {
        let rig = Rig::sketch(aws::NETWORK, "").unwrap();
        play(&rig, &format!("route rtb-guest 10.9.0.0/16 via nat-gw; {fault}"));
        let audit = audit(&rig);
        let said = format!("{audit:?}");
        assert_eq!(said.contains("delete-route"), is_offered, "{said}");
        assert_eq!(said.contains("not enough for a teardown"), !is_offered, "{said}");
    }
}
