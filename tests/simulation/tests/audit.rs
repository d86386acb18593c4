//! What an audit says beyond its findings, which is all that a scenario can expect.

use std::path::Path;

use netmend_core::views::audit::Audit;
use netmend_core::views::clusters::Liveness;
use netmend_embedded::Rig;
use netmend_simulation::finish;
use netmend_simulation::properties::Source;
use netmend_simulation::scenarios::SCENARIOS;

#[cfg(test)]
fn estate_of(scenario: &str) -> Rig {
    let file = Path::new(SCENARIOS).join(scenario).with_extension("toml");
    Source::Scenario(file).situations().unwrap()[0].rig()
}

fn audit(rig: &Rig) -> Audit {
    finish(rig.snapshot()).audit(&rig.policy)
}

#[test]
fn what_a_live_cluster_uses_is_no_waste_and_its_node_is_not_to_be_ended() {
    for scenario in ["a-live-cluster-in-a-dead-ones-vpc", "a-live-cluster-in-a-dead-ones-vnet"] {
        let rig = estate_of(scenario);
        for _ in 0..2 {
            let audit = audit(&rig);
            assert_eq!(audit.summary().waste_monthly_usd, 0.0, "{scenario}");
            for cluster in audit.clusters {
                assert_eq!(cluster.monthly_usd, 0.0, "{scenario}");
                assert!(!cluster.message.contains("terminate-instances"), "{}", cluster.message);
            }
            rig.world.perform("operator", "delete asg-nodes").ok();
        }
    }
}

#[test]
fn an_audit_is_incomplete_if_auto_scaling_answers_with_an_error() {
    let rig = estate_of("no-advice-under-a-hold");
    rig.world.perform("aws", "fail-list scaling-group").unwrap();
    assert!(finish(rig.snapshot()).inventory.failures().next().is_some());
    assert!(audit(&rig).clusters.iter().all(|cluster| cluster.state != Liveness::Gone));
}

#[test]
fn an_earlier_cluster_of_the_same_name_is_gone_and_priced() {
    let rig = estate_of("a-name-in-two-vpcs");
    let audit = audit(&rig);
    let state_and_cost = |vpc| {
        let vpc = rig.world.id(vpc).unwrap();
        let cluster = audit.clusters.iter().find(|it| it.networks.contains(&vpc)).unwrap();
        (cluster.state, cluster.monthly_usd)
    };
    assert_eq!(state_and_cost("vpc-old"), (Liveness::Gone, 36.5));
    assert_eq!(state_and_cost("vpc-new"), (Liveness::Alive, 0.0));
}
