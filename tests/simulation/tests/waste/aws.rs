//! Empty VPCs, and clusters that have left load balancers or machines.

use std::time::Duration;

use netmend_core::inventory::Query;
use netmend_core::model::Kind;
use netmend_core::policy::Policy;
use netmend_core::views::audit::Topic;
use netmend_embedded::Call;
use netmend_engine::selection::Selection;
use netmend_simulation::finish;

use super::{audit, clusters, entry, estate, snapshot, waste, wasted};

/// As Terraform builds one: no tag names a cluster, and the gateway is routed.
const VPC: &str = r#"[aws]
    vpc.old = { range = "10.0.0.0/16" }
    rtb.public = { vpc = "vpc-old", routes = ["0.0.0.0/0 via igw-old"] }
    rtb.private = { vpc = "vpc-old", routes = ["0.0.0.0/0 via nat-gw"] }
    subnet.public = { vpc = "vpc-old", range = "10.0.0.0/24", table = "rtb-public" }
    subnet.a = { vpc = "vpc-old", range = "10.0.1.0/24", table = "rtb-private" }
    subnet.b = { vpc = "vpc-old", range = "10.0.2.0/24", table = "rtb-private", zone = "b" }
    eipalloc.gw = {}
    nat.gw = { vpc = "vpc-old", subnet = "subnet-public", address = "eipalloc-gw" }
"#;

const BARE: &str = r#"[aws]
    vpc.old = { range = "10.0.0.0/16" }
    subnet.a = { vpc = "vpc-old", range = "10.0.1.0/24" }
"#;

const OTHER: &str = r#"
    vpc.live = { range = "10.9.0.0/16" }
    subnet.live = { vpc = "vpc-live", range = "10.9.0.0/24" }
    i.live = { vpc = "vpc-live", subnet = "subnet-live" }
"#;

const GROUP: &str = "sg.nodes = { vpc = 'vpc-old', owner = 'kubernetes ci' }\n";
const ENDPOINT: &str =
    "vpce.ecr = { subnet = 'subnet-a', service = 'com.amazonaws.eu-west-3.ecr.api' }\n";

fn balancer(listener: &str) -> String {
    let tags = "tags.'kubernetes.io/cluster/ci' = 'owned'";
    format!("lb.web = {{ subnets = ['subnet-a'], listeners = ['tcp 80 {listener}'], {tags} }}\n")
}

/// A transit gateway between the two VPCs, whose table has this route beside each VPC's own.
fn hub(route: &str, fields: &str) -> String {
    format!(
        "{OTHER}
        tgw.hub = {{ {fields} attach.old = {{ subnets = ['subnet-a'], table = 't' }}, \
        attach.live = {{ subnets = ['subnet-live'], table = 't' }}, \
        table.t = ['10.0.0.0/16 via old', '10.9.0.0/16 via live', {route}] }}\n"
    )
}

#[test]
fn an_empty_vpc_is_listed_once_with_all_that_costs_money() {
    let more = "lb.api = { kind = 'net', subnets = ['subnet-a', 'subnet-b'], listeners = ['tcp 443 10.0.1.77:443'] }
        lb.classic = { subnets = ['subnet-a'] }
        eni.ecr-b = { vpc = 'vpc-old', subnet = 'subnet-b', managed = true, description = 'VPC Endpoint Interface vpce-ecr' }
        nat.spare = { vpc = 'vpc-old', subnet = 'subnet-public' }";
    let audit = audit(&format!("{VPC}{GROUP}{ENDPOINT}{}{more}", hub("", "")), &[]);
    let expected = [
        "0001 16.43",
        "classic 18.25",
        "eipalloc-gw 3.65",
        "nat-gw 32.85",
        "nat-spare 32.85",
        "tgw-attach-old 36.50",
        "vpc-old",
        "vpce-ecr 14.60",
    ];
    assert_eq!(waste(&audit), expected);
    assert_eq!(clusters(&audit), ["ci gone 155.13"]);
    assert_eq!(audit.summary().waste_monthly_usd, 155.13);
    assert!(wasted(&audit).all(|it| (it.topic, it.cluster) == (Topic::LeftBehind, Some(0))));
    let message = &entry(&audit, "vpc-old").finding.message;
    assert!(message.contains("ci (gone)") && message.contains("$155.13"), "{message}");
    assert!(message.ends_with("netmend explain vpc-old"), "{message}");
    for name in ["0001", "classic", "tgw-attach-old", "vpce-ecr"] {
        assert_eq!(entry(&audit, name).finding.commands, []);
    }
}

#[test]
fn with_no_cluster_the_entries_share_their_network() {
    let audit = audit(VPC, &[]);
    assert_eq!(waste(&audit), ["eipalloc-gw 3.65", "nat-gw 32.85", "vpc-old"]);
    for it in wasted(&audit) {
        assert_eq!((it.cluster, it.finding.network.as_ref().unwrap().name()), (None, "vpc-old"));
    }
}

#[test]
fn what_a_gone_cluster_has_tagged_is_not_counted_twice() {
    let audit = audit(&VPC.replace("nat.gw = {", "nat.gw = { owner = 'capa ci',"), &[]);
    assert_eq!(waste(&audit), ["eipalloc-gw 3.65", "nat-gw 32.85", "vpc-old"]);
    assert_eq!(clusters(&audit), ["ci gone 36.50"]);
}

#[test]
fn a_vpc_that_costs_nothing_is_listed_only_if_it_names_a_cluster() {
    assert_eq!(waste(&audit(BARE, &[])), [""; 0]);
    let sought = "sg.nodes = { tags.'karpenter.sh/discovery' = 'ci' }";
    for naming in [GROUP, sought, "eni.leaked = { available = true, owner = 'vpc-cni ci' }"] {
        let audit = audit(&format!("{BARE}{naming}"), &[]);
        assert_eq!(entry(&audit, "vpc-old").cluster, Some(0), "{naming}");
        assert_eq!(clusters(&audit), ["ci gone 0.00"]);
    }
    assert_eq!(audit(&format!("{BARE}{sought}\ni.app = {{}}"), &[]).clusters, []);
}

#[test]
fn a_vpc_with_any_sign_of_use_is_no_waste() {
    let service = |fields| format!("vpce.x = {{ subnet = 'subnet-a', {fields} }}");
    for sign in [
        "i.app = { stopped = true }",
        "eni.db = { managed = true, description = 'RDSNetworkInterface' }",
        "eni.typed = { description = 'ELB web' }",
        "eni.waiting = { available = true, managed = true, special = 'lambda' }",
        "eni.unlisted = { managed = true, description = 'ELB unlisted' }",
        "function.report = { subnets = ['subnet-a'] }",
        "task.web = { subnets = ['subnet-a'] }",
        "asg.nodes = { subnets = ['subnet-a'] }",
        "eks.new = { subnets = ['subnet-a'] }",
        "sg.asleep = { owner = 'kubernetes shoot--dev--a' }",
        "lb.appliances = { kind = 'gwy', subnets = ['subnet-a'] }",
        &balancer("10.9.0.5:80"),
        &balancer("i-gone:80 192.168.0.5:80!"),
        &service("service = 'com.amazonaws.vpce.eu-west-3.vpce-svc-0a1b'"),
        &service("service = 'firewall', firewall = true"),
    ] {
        let audit = audit(&format!("{VPC}{sign}"), &[]);
        assert_eq!(waste(&audit), [""; 0], "{sign}");
    }
    assert_eq!(waste(&audit(VPC, &["carry nat-gw"])), [""; 0]);
    let mut later = snapshot(VPC, &["carry nat-gw"]);
    later.taken += Duration::from_hours(1);
    assert_eq!(waste(&later.audit(&later.policy)).len(), 3);
}

#[test]
fn a_participant_may_use_a_shared_vpc() {
    let shared = VPC.replace("vpc.old = {", "vpc.old = { shared_with = ['222222222222'],");
    let theirs =
        "eni.lb = { account = '222222222222', managed = true, description = 'ELB theirs' }";
    assert_eq!(waste(&audit(&format!("{shared}{theirs}"), &[])), [""; 0]);
}

#[test]
fn no_failed_read_shows_a_vpc_to_be_empty() {
    let sketch = format!("{VPC}{ENDPOINT}lb.web = {{ subnets = ['subnet-a'] }}\n{}", hub("", ""));
    assert_eq!(waste(&audit(&sketch, &[])).len(), 6);
    let optional = "scaling-group control-plane function task traffic endpoint balancer";
    let needed = "machine interface table subnet security-group transit-gateway transit-table";
    for kind in optional.split(' ').chain(needed.split(' ')) {
        assert_eq!(waste(&audit(&sketch, &[&format!("fail-list {kind}")])), [""; 0], "{kind}");
    }
    for kind in optional.split(' ') {
        let audit = audit(&sketch, &[&format!("deny-list {kind}")]);
        assert_eq!(waste(&audit), [""; 0], "{kind}");
        assert!(audit.unknown.iter().any(|it| it.resource.name() == "vpc-old"), "{kind}");
    }
}

#[test]
fn a_vpc_that_serves_other_networks_is_no_waste() {
    let back = "route rtb-public 10.9.0.0/16 via tgw-hub";
    let egress = format!("{VPC}{}", hub("'0.0.0.0/0 via old'", ""));
    assert_eq!(waste(&audit(&egress, &[back])), [""; 0]);
    assert_eq!(waste(&audit(&egress, &[back, "deny-list transit-table"])), [""; 0]);
    assert_eq!(waste(&audit(&egress, &[back, "deny-list transit-gateway"])), [""; 0]);
    let foreign = format!("{VPC}{}", hub("", "account = '999999999999',"));
    assert_eq!(waste(&audit(&foreign, &[back, "foreign 999999999999"])), [""; 0]);

    for (link, hop) in
        [(hub("", ""), "tgw-hub"), (format!("{OTHER}pcx.p = ['vpc-old', 'vpc-live']"), "pcx-p")]
    {
        let reply = format!("route rtb-private 10.9.0.0/16 via {hop}");
        assert_eq!(waste(&audit(&format!("{VPC}{ENDPOINT}{link}"), &[&reply])), [""; 0], "{hop}");
    }
}

#[test]
fn a_spoke_through_which_nothing_is_sent_is_waste() {
    let routes = ["public", "private"].map(|it| format!("route rtb-{it} 10.9.0.0/16 via tgw-hub"));
    let audit = audit(&format!("{VPC}{}", hub("", "")), &[&routes[0], &routes[1]]);
    assert_eq!(audit.summary().waste_monthly_usd, 73.0);
}

#[test]
fn a_cluster_with_only_idle_balancers_is_probably_gone() {
    let idle = format!("{BARE}{}", balancer("i-gone:80"));
    let alone = audit(&idle, &[]);
    assert_eq!(waste(&alone), ["vpc-old", "web 18.25"]);
    assert_eq!(clusters(&alone), ["ci probably gone 18.25"]);

    let among_neighbours = audit(&format!("{idle}i.db = {{}}"), &[]);
    assert_eq!(waste(&among_neighbours), ["web 18.25"]);
    assert_eq!(clusters(&among_neighbours), ["ci probably gone 18.25"]);

    let next = OTHER.replace("i.live = {", "i.live = { owner = 'kubernetes ci',");
    let earlier = audit(&format!("{idle}{next}"), &[]);
    assert_eq!(clusters(&earlier), ["ci alive 0.00", "ci probably gone 18.25"]);
}

#[test]
fn the_balancer_of_a_cluster_that_may_live_is_no_waste() {
    for (target, sign) in [
        ("i-node:80!", "i.node = {}"),
        ("10.0.1.9:80", "eni.pod = { subnet = 'subnet-a', address = '10.0.1.9' }"),
        ("", "i.node = { owner = 'kubernetes ci' }"),
        ("", "asg.nodes = { subnets = ['subnet-a'] }"),
        ("", "eks.ci = { subnets = ['subnet-a'] }"),
        ("", "eni.plane = { managed = true, description = 'Amazon EKS ci' }"),
    ] {
        let audit = audit(&format!("{BARE}{}{sign}", balancer(target)), &[]);
        assert_eq!(waste(&audit), [""; 0], "{sign}");
        assert!(!clusters(&audit).concat().contains("gone"), "{sign}");
    }
}

const NODE: &str =
    "i.node = { tags = { 'eks:eks-cluster-name' = 'ci', 'kubernetes.io/cluster/ci' = 'owned' } }\n";

#[test]
fn machines_that_outlive_their_eks_cluster_are_reported() {
    let audit = audit(&format!("{BARE}{NODE}"), &[]);
    assert_eq!(waste(&audit), ["i-node"]);
    assert_eq!(entry(&audit, "i-node").finding.commands, []);
    assert!(audit.clusters[0].message.contains("no longer exists"));
}

#[test]
fn machines_whose_control_plane_may_exist_are_not_reported() {
    for (sign, commands) in [
        ("eks.ci = { subnets = ['subnet-a'] }", &[][..]),
        ("eni.plane = { managed = true, description = 'Amazon EKS ci' }", &[]),
        ("i.master = { owner = 'kops ci' }", &[]),
        ("", &["fail-list control-plane"]),
        ("", &["deny-list control-plane"]),
    ] {
        let audit = audit(&format!("{BARE}{NODE}{sign}"), commands);
        assert_eq!(waste(&audit), [""; 0], "{sign} {commands:?}");
        assert!(audit.clusters[0].message.starts_with("It is alive"));
    }
}

#[test]
fn what_cheaper_signs_settle_needs_no_proof() {
    let plane = "eni.plane = { managed = true, description = 'Amazon EKS ci' }";
    for sketch in [BARE.to_owned(), format!("{VPC}{NODE}{plane}")] {
        let rig = estate(&sketch, &[]);
        finish(rig.engine().snapshot(&Selection::default()));
        let is_proof = |call: &Call| matches!(call, Call::Read { query: Query { kind, .. }, .. } if kind.is_proof() || *kind == Kind::Balancer);
        assert!(!rig.world.take_calls().iter().any(is_proof), "{sketch}");
    }
}

#[test]
fn a_price_is_the_policys_and_is_stored_only_if_it_is_not_the_usual_one() {
    let snapshot = snapshot(&format!("{BARE}{}", balancer("")), &[]);
    let mut policy = snapshot.policy.clone();
    assert!(!serde_json::to_string(&policy).unwrap().contains("balancer"));
    policy.prices =
        Policy::parse(b"version = 1\nprices.classic_balancer = 20\naws.regions = ['eu-west-3']")
            .unwrap()
            .prices;
    assert!(serde_json::to_string(&policy).unwrap().contains("classic_balancer"));
    assert_eq!(snapshot.audit(&policy).summary().waste_monthly_usd, 20.0);
}
