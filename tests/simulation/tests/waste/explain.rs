//! Which ids `explain` takes, and what it says stops a deletion.

use netmend_core::model::Kind;
use netmend_core::views::explain::Explanation;
use netmend_engine::selection::Selection;
use netmend_simulation::finish;

use super::estate;

const AWS: &str = r#"[aws]
    vpc.old = { range = "10.0.0.0/16" }
    vpc.peer = { range = "10.9.0.0/16" }
    rtb.public = { vpc = "vpc-old", routes = ["0.0.0.0/0 via igw-old", "10.9.0.0/16 via pcx-p"] }
    subnet.a = { vpc = "vpc-old", range = "10.0.1.0/24", table = "rtb-public" }
    subnet.b = { vpc = "vpc-old", range = "10.0.2.0/24" }
    nat.gw = { vpc = "vpc-old", subnet = "subnet-a" }
    sg.ci = { vpc = "vpc-old", owner = "kubernetes ci", rules = ["allow in any from sg-ci,sg-lb"] }
    sg.lb = { vpc = "vpc-old" }
    sg.default = { vpc = "vpc-old" }
    sg.far = { vpc = "vpc-peer", rules = ["allow in any from sg-lb"] }
    i.node = { vpc = "vpc-old", subnet = "subnet-b", groups = ["sg-ci"] }
    eni.leaked = { vpc = "vpc-old", subnet = "subnet-b", available = true }
    function.report = { subnets = ["subnet-b"] }
    lb.web = { subnets = ["subnet-a"], groups = ["sg-lb"], tags."kubernetes.io/cluster/ci" = "owned" }
    vpce.ecr = { subnet = "subnet-a", service = "com.amazonaws.eu-west-3.ecr.api", groups = ["sg-ci"] }
    acl.strict = { subnets = ["subnet-a"] }
    pcx.p = ["vpc-old", "vpc-peer"]
    tgw.hub = { attach.old = { subnets = ["subnet-a"], table = "t" }, table.t = [] }
"#;

const AZURE: &str = r#"[azure]
    vnet.home = { range = "10.0.0.0/16" }
    nsg.strict = []
    subnet.a = { range = "10.0.0.0/24", nsg = "strict" }
    subnet.b = { range = "10.0.1.0/24", occupied = true }
    subnet.c = { range = "10.0.2.0/24" }
    machine.pool = { subnet = "a", empty = true }
    nic.vm = { subnet = "a", address = "10.0.0.4" }
"#;

const BALANCER: &str = "arn:aws:elasticloadbalancing:eu-west-3:111111111111:loadbalancer/web";

/// With only the reads that the explanation asks for, as the command makes them.
fn explain(sketch: &str, commands: &[&str], typed: &str) -> Explanation {
    let engine = estate(sketch, commands).engine();
    let mut snapshot = finish(engine.snapshot(&Selection::default()));
    finish(engine.extend(&mut snapshot, |it| it.wanted_by_explain(&it.policy, typed)));
    snapshot.explain_typed(&snapshot.policy, typed).unwrap_or_else(|error| panic!("{error}"))
}

fn blockers(sketch: &str, typed: &str) -> String {
    let all = explain(sketch, &[], typed).blockers.unwrap();
    all.iter().map(|it| it.resource.name()).collect::<Vec<_>>().join(" ")
}

#[test]
fn it_takes_any_id_and_says_what_refers_to_it() {
    for (sketch, typed, kind, referrer) in [
        (AWS, "sg-lb", Kind::SecurityGroup, "sg-far"),
        (AWS, "acl-strict", Kind::Acl, "subnet-a"),
        (AWS, "vpce-ecr", Kind::Endpoint, "eni-ecr"),
        (AWS, "I-NODE", Kind::Machine, "eni-node"),
        (AWS, BALANCER, Kind::Balancer, "eni-web-in-subnet-a"),
        (AWS, "pcx-p", Kind::VpcPeering, "rtb-public"),
        (AWS, "tgw-hub", Kind::TransitGateway, "vpc-old"),
        (AWS, "tgw-attach-old", Kind::TransitGateway, "vpc-old"),
        (AWS, "tgw-rtb-hub-t", Kind::TransitTable, "tgw-attach-old"),
        (AZURE, "strict", Kind::Nsg, "a"),
        (AZURE, "vm", Kind::Nic, "vm-vm"),
    ] {
        let it = explain(sketch, &[], typed);
        assert_eq!((it.place.kind, &it.next[..]), (kind, &[][..]), "{typed}");
        assert!(it.referrers.iter().any(|it| it.resource.name() == referrer), "{it:?}");
    }
    assert_eq!(explain(AWS, &[], BALANCER).owners[0].cluster, "ci");
}

#[test]
fn a_clusters_name_comes_before_a_groups() {
    assert_eq!(explain(AWS, &[], "ci").place.kind, Kind::Cluster);
    assert_eq!(explain(AWS, &[], "far").place.kind, Kind::SecurityGroup);
}

#[test]
fn a_vpcs_blockers_are_in_the_order_in_which_they_must_go() {
    let (first, last) = (
        "function-report i-node web eni-leaked tgw-attach-old pcx-p",
        "rtb-public nat-gw igw-old subnet-a subnet-b acl-of-vpc-old acl-strict",
    );
    assert_eq!(blockers(AWS, "vpc-old"), format!("{first} vpce-ecr sg-ci sg-lb {last}"));
    let apart = AWS.replace("ecr.api\", groups = [\"sg-ci\"]", "ecr.api\"");
    assert_eq!(blockers(&apart, "vpc-old"), format!("{first} sg-ci sg-lb vpce-ecr {last}"));
    let caveats = explain(AWS, &[], "vpc-old").caveats;
    assert!(matches!(&caveats[..], [only] if only.contains("internet gateways")), "{caveats:?}");
}

#[test]
fn a_subnet_is_blocked_only_by_what_is_in_it() {
    assert_eq!(blockers(AWS, "subnet-a"), "web tgw-attach-old vpce-ecr nat-gw");
    assert_eq!(blockers(AWS, "subnet-b"), "function-report i-node eni-leaked");
    assert_eq!(blockers(AZURE, "home"), "pool vm b");
    assert_eq!(blockers(AZURE, "home/c"), "");
}

#[test]
fn a_group_is_blocked_by_interfaces_and_then_by_other_groups() {
    assert_eq!(blockers(AWS, "sg-lb"), "eni-web-in-subnet-a sg-ci sg-far");
    assert_eq!(blockers(AWS, "sg-ci"), "eni-ecr eni-node");
    assert_eq!(blockers(AWS, "sg-default"), "vpc-old");
}

#[test]
fn a_read_that_was_not_made_is_admitted() {
    for (sketch, typed, fault) in [
        (AWS, "vpc-old", "deny-list security-group"),
        (AWS, "vpc-old", "deny-list vpc-peering"),
        (AWS, "subnet-b", "deny-list function"),
        (AWS, "sg-lb", "fail-list interface"),
        (AZURE, "home", "deny-list nic"),
    ] {
        let caveats = explain(sketch, &[fault], typed).caveats;
        assert!(caveats.iter().any(|it| it.contains("Could not read")), "{fault}: {caveats:?}");
    }
    let snapshot = finish(estate(AWS, &[]).engine().snapshot(&Selection::default()));
    let caveats = snapshot.explain_typed(&snapshot.policy, "vpc-old").unwrap().caveats;
    assert!(caveats.iter().any(|it| it.contains("not in the snapshot")), "{caveats:?}");
}
