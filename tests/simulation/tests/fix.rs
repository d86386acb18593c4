//! What the audit says of reported faults, and what `netmend fix` then does. The estates are synthetic.
#![allow(clippy::unwrap_used, reason = "helpers of tests")]

use netmend_core::report::{Command, FixRequest, Reason, Report, Status};
use netmend_core::views::audit::{Audit, Topic};
use netmend_embedded::Rig;
use netmend_simulation::finish;

/// EKS as Terraform's modules build it: no table and no gateway has the cluster's tag.
const EKS: &str = r#"
    [aws]
    vpc.k8s = { range = "10.0.0.0/16" }
    rtb.public = { routes = ["0.0.0.0/0 via igw-k8s"] }
    rtb.a = { routes = ["0.0.0.0/0 via nat-a"] }
    rtb.b = { routes = ["0.0.0.0/0 via nat-b"] }
    subnet.public-a = { range = "10.0.0.0/24", zone = "a", table = "rtb-public" }
    subnet.public-b = { range = "10.0.1.0/24", zone = "b", table = "rtb-public" }
    subnet.a = { range = "10.0.2.0/24", zone = "a", table = "rtb-a" }
    subnet.b = { range = "10.0.3.0/24", zone = "b", table = "rtb-b" }
    eipalloc.a = {}
    eipalloc.b = {}
    nat.a = { subnet = "subnet-public-a", address = "eipalloc-a" }
    nat.b = { subnet = "subnet-public-b", address = "eipalloc-b" }
    eks.shop = { subnets = ["subnet-a", "subnet-b"] }
    i.a = { subnet = "subnet-a", owner = "eks shop" }
    i.b = { subnet = "subnet-b", owner = "eks shop" }
"#;

/// `SHOP`, `CART` and `EDGE` stand for further fields.
const HUB: &str = r#"
    [azure]
    vnet.a = { range = "10.1.0.0/16", peers = ["hub"] }
    vnet.b = { range = "10.2.0.0/16", peers = ["hub"] }
    vnet.hub = { range = "10.0.0.0/16", peers = ["a", "b"] }
    subnet.a-nodes = { vnet = "a", range = "10.1.0.0/24" }
    subnet.b-nodes = { vnet = "b", range = "10.2.0.0/24" }
    subnet.edge = { vnet = "hub", range = "10.0.1.0/24", app_gateway = true, backends = ["10.244.0.7"] EDGE }
    aks.shop = { subnet = "a-nodes", pods = "10.244.0.0/16", nodes = 2 SHOP }
    aks.cart = { subnet = "b-nodes", pods = "10.244.0.0/16", nodes = 2 CART }
"#;

const ADD_ON: &str = ", gateway = 'agw-edge'";

fn hub(shop: &str, cart: &str, edge: &str) -> Rig {
    Rig::sketch(&HUB.replace("SHOP", shop).replace("CART", cart).replace("EDGE", edge), "").unwrap()
}

fn after(sketch: &str, commands: &[&str]) -> Rig {
    let rig = Rig::sketch(sketch, "").unwrap();
    commands.iter().for_each(|it| rig.world.perform("terraform", it).unwrap());
    rig
}

fn audit(rig: &Rig) -> Audit {
    finish(rig.snapshot()).audit(&rig.policy)
}

/// The reason and the message of everything that is broken. Nothing may be called waste.
fn broken(rig: &Rig) -> Vec<(Reason, String)> {
    let audit = audit(rig);
    assert_eq!(audit.summary().wasted, 0, "{audit:#?}");
    audit.about(Topic::Broken).map(|it| (it.finding.reason, it.finding.message.clone())).collect()
}

#[track_caller]
fn assert_broken(rig: &Rig, expected: &[(Reason, &str)]) {
    let found = broken(rig);
    let fits = found.iter().zip(expected).all(|(it, want)| it.0 == want.0 && it.1.contains(want.1));
    assert!(fits && found.len() == expected.len(), "{found:#?}");
}

#[track_caller]
fn assert_clean(rig: &Rig) {
    let audit = audit(rig);
    assert_eq!((broken(rig), &audit.unknown), (Vec::new(), &Vec::new()));
    assert!(audit.summary().checked > 0);
}

/// Runs each `netmend fix` that the audit prints.
fn run_printed(rig: &Rig) {
    for command in audit(rig).entries.iter().flat_map(|it| &it.fix).flat_map(|it| &it.commands) {
        if let Command::Fix(request) = command {
            assert!(wrote(&finish(rig.fix(request)).unwrap()), "{request}");
        }
    }
}

fn wrote(report: &Report) -> bool {
    report.findings.iter().any(|it| it.status == Some(Status::Applied))
}

fn table_of(rig: &Rig, subnet: &str) -> String {
    let estate = rig.world.estate();
    estate.table_of(&rig.world.id(subnet).unwrap()).unwrap().name().to_owned()
}

#[test]
fn a_stripped_association_is_put_back_only_when_its_subnet_is_named() {
    assert_clean(&after(EKS, &[]));
    let rig = after(EKS, &["detach subnet-b"]);
    assert_broken(&rig, &[(Reason::NoEgress, "netmend fix subnet-b")]);
    let unnamed = finish(rig.fix(&FixRequest::default())).unwrap();
    assert!(
        !wrote(&unnamed) && unnamed.findings[0].message.contains("netmend fix subnet-b"),
        "{unnamed:#?}"
    );
    run_printed(&rig);
    assert_eq!(table_of(&rig, "subnet-b"), "rtb-b");
    assert_clean(&rig);
}

#[test]
fn tables_that_lack_their_nat_routes_are_each_sent_to_their_own_zones_gateway() {
    let rig = after(EKS, &["unroute rtb-a 0.0.0.0/0", "unroute rtb-b 0.0.0.0/0"]);
    let to =
        |zone| format!("rtb-{zone} --destination-cidr-block 0.0.0.0/0 --nat-gateway-id nat-{zone}");
    assert_broken(&rig, &[(Reason::NoEgress, &to('a')), (Reason::NoEgress, &to('b'))]);
    let report = finish(rig.fix(&FixRequest::default())).unwrap();
    assert!(!wrote(&report) && report.findings.len() == 2, "{report:#?}");
}

#[test]
fn nodes_with_no_way_out_and_no_sign_of_one_are_neither_broken_nor_well() {
    let rig = after(
        EKS,
        &["unroute rtb-a 0.0.0.0/0", "unroute rtb-b 0.0.0.0/0", "delete nat-a", "delete nat-b"],
    );
    rig.world.advance(std::time::Duration::from_hours(1));
    let summary = audit(&rig).summary();
    assert_eq!((summary.broken, summary.unknown), (0, 2));
}

#[test]
fn an_outbound_type_needs_its_gateway_or_its_route() {
    let sketch = r#"
        [azure]
        vnet.spoke = { range = "10.1.0.0/16" }
        address.ip = {}
        nat.out = { address = "ip" }
        table.corp = { routes = ["0.0.0.0/0 via 10.1.9.4"] }
        table.fenced = { routes = ["0.0.0.0/0 via 10.1.9.4"] }
        subnet.AzureFirewallSubnet = { range = "10.1.9.0/26" }
        subnet.app = { range = "10.1.8.0/24", table = "corp" }
        subnet.one = { range = "10.1.0.0/24", nat = "out" }
        subnet.two = { range = "10.1.1.0/24", table = "fenced" }
        aks.shop = { subnet = "one", pods = "10.244.0.0/16", overlay = true, outbound = "userAssignedNATGateway" }
        aks.cart = { subnet = "two", pods = "10.244.0.0/16", overlay = true, outbound = "userDefinedRouting" }
    "#;
    let rig = after(sketch, &[]);
    assert_clean(&rig);
    assert_eq!(audit(&rig).summary().delegated, 1);
    for (command, advice) in [
        ("detach-nat one", "natGateways/out"),
        ("unroute fenced 0.0.0.0/0", "--next-hop-ip-address 10.1.9.4"),
        ("detach two", "routeTables/fenced"),
    ] {
        assert_broken(&after(sketch, &[command]), &[(Reason::NoEgress, advice)]);
    }
}

#[test]
fn what_azure_records_says_which_cluster_a_gateway_serves() {
    let id = hub("", "", "").world.id("cart").unwrap();
    let tag = format!(", gateway_tags.ingress-for-aks-cluster-id = '{}'", id.key());
    for rig in [hub("", ADD_ON, ""), hub("", "", &tag)] {
        assert_broken(&rig, &[(Reason::MissingAssociation, "cluster cart")]);
        assert!(wrote(&finish(rig.fix(&FixRequest::default())).unwrap()));
        assert_clean(&rig);
    }
}

#[test]
fn a_gateway_that_two_clusters_fit_is_given_neither() {
    let rig = hub("", "", "");
    assert_broken(&rig, &[(Reason::Ambiguous, "shop, cart")]);
    assert!(!wrote(&finish(rig.fix(&FixRequest::default())).unwrap()));
    rig.world.perform("operator", "attach edge shop/table").unwrap();
    let audit = audit(&rig);
    assert!(
        audit.summary().broken == 0 && audit.unknown[0].message.contains("overlap"),
        "{audit:#?}"
    );
}

#[test]
fn a_gateway_that_is_routed_to_the_wrong_cluster_is_broken() {
    let rig = hub("", ADD_ON, "");
    rig.world.perform("operator", "attach edge shop/table").unwrap();
    assert_broken(&rig, &[(Reason::PodRangeOverlap, "Cluster shop has the same pod range")]);
}

#[test]
fn two_clusters_with_one_range_behind_one_gateway_are_named_and_neither_is_displaced() {
    let rig = hub(ADD_ON, ADD_ON, "");
    rig.world.perform("operator", "attach edge shop/table").unwrap();
    assert_broken(&rig, &[(Reason::PodRangeOverlap, "whose pod ranges overlap")]);
    assert!(!wrote(&finish(rig.fix(&FixRequest::of(&rig.world.id("edge").unwrap()))).unwrap()));
}

#[test]
fn a_gateway_on_one_clusters_table_moves_once_to_a_mirror_of_both() {
    let sketch =
        HUB.replace("\"10.244.0.7\"] EDGE", "'10.244.0.7', '10.245.0.7']").replace(" SHOP", "");
    let rig = after(
        &sketch.replace("10.244.0.0/16\", nodes = 2 CART", "10.245.0.0/16\", nodes = 2"),
        &["attach edge shop/table"],
    );
    assert_broken(&rig, &[(Reason::MissingRoute, "netmend fix")]);
    run_printed(&rig);
    assert!(table_of(&rig, "edge").starts_with("netmend-"));
    assert_clean(&rig);
}

#[test]
fn a_running_clusters_table_that_lacks_routes_is_broken() {
    let one = "unroute cart/table 10.244.0.0/24";
    for commands in [&[one][..], &[one, "unroute cart/table 10.244.1.0/24"]] {
        let rig = hub("", ADD_ON, "");
        run_printed(&rig);
        commands.iter().for_each(|it| rig.world.perform("terraform", it).unwrap());
        assert_broken(
            &rig,
            &[(Reason::NoPath, "2 running nodes"), (Reason::NoPath, "sends to 10.244.0.7")],
        );
    }
}

#[test]
fn fix_does_nothing_that_tags_ask_for_elsewhere() {
    let sketch = format!(
        "{EKS}\nnat.idle = {{ subnet = 'subnet-public-a', owner = 'eks shop', tags.netmend-cleanup = 'nat' }}\n\
        subnet.new = {{ range = '10.0.9.0/24', tags.netmend-associate = 'rtb-a' }}"
    );
    let rig =
        Rig::sketch(&sketch, "enforce = ['associate', 'cleanup']\nlimits.grace = '0s'").unwrap();
    rig.world.perform("terraform", "detach subnet-b").unwrap();
    let report = finish(rig.fix(&FixRequest::of(&rig.world.id("vpc-k8s").unwrap()))).unwrap();
    let changed =
        report.findings.iter().filter(|it| !it.steps.is_empty()).map(|it| it.resource.to_string());
    assert_eq!(Vec::from_iter(changed), ["subnet-b"], "{report:#?}");
}

#[test]
fn naming_one_cluster_gives_no_neighbour_a_way_out() {
    let sketch = format!(
        "{EKS}\nsubnet.c = {{ range = '10.0.4.0/24', zone = 'a', table = 'rtb-a' }}\n\
        i.c = {{ subnet = 'subnet-c', owner = 'eks cart' }}"
    );
    let rig = after(&sketch, &["detach subnet-b"]);
    for (name, mends) in [("cart", false), ("shop", true)] {
        let request =
            FixRequest { targets: vec![format!("cluster/{name}")], ..FixRequest::default() };
        assert_eq!(wrote(&finish(rig.fix(&request)).unwrap()), mends, "{name}");
    }
}

#[test]
fn a_backend_that_is_given_by_host_name_is_neither_broken_nor_well() {
    let sketch = HUB
        .replace("10.244.0.7\"] EDGE", "shop.example\"]")
        .replace(" SHOP", "")
        .replace(" CART", "");
    let summary = audit(&after(&sketch, &[])).summary();
    assert_eq!((summary.broken, summary.unknown), (0, 1));
}

#[test]
fn what_would_mend_a_flow_is_neither_waste_nor_deleted() {
    let azure = r#"
        [azure]
        vnet.spoke = { range = "10.1.0.0/16" }
        nat.out = { owner = "capz shop" }
        subnet.one = { range = "10.1.0.0/24", nat = "out" }
        aks.shop = { subnet = "one", pods = "10.244.0.0/16", overlay = true, outbound = "userAssignedNATGateway" }
    "#;
    let aws = EKS.replace("nat-b\"] }", "nat-b\"], owner = 'eksctl shop' }");
    for (sketch, commands, needed) in [
        (azure, &["detach-nat one"][..], "out"),
        (azure, &["detach-nat one", "stop shop"], "out"),
        (&aws, &["detach subnet-b"], "rtb-b"),
    ] {
        let rig = after(sketch, commands);
        assert_eq!(audit(&rig).summary().wasted, 0, "{commands:?}");
        let id = rig.world.id(needed).unwrap();
        let request = FixRequest { delete: true, now: true, ..FixRequest::of(&id) };
        let report = finish(rig.fix(&request)).unwrap();
        assert!(
            !wrote(&report) && report.findings[0].message.contains("would mend"),
            "{report:#?}"
        );
    }
}

/// The same with security groups, a control plane, and a subnet that has no way out.
fn filtered(more: &str) -> String {
    let nodes = EKS.replace("owner = \"eks shop\"", "owner = 'eks shop', groups = ['sg-c']");
    let nodes = nodes.replace("eipalloc.a = {}", "eipalloc.a = { ip = '198.51.100.1' }");
    format!(
        "{nodes}\nsg.c = {{ owner = 'eks shop', rules = ['allow in any from sg-c', 'allow out any to 0.0.0.0/0'] }}\n\
        sg.open = {{ rules = ['allow in any from 0.0.0.0/0', 'allow out any to 0.0.0.0/0'] }}\nsg.shut = {{ rules = [] }}\n\
        rtb.apart = {{}}\nsubnet.apart = {{ range = '10.0.9.0/24', zone = 'a', table = 'rtb-apart' }}\n{more}"
    )
}

#[test]
fn a_subnet_for_pods_and_a_machine_that_is_only_shared_need_no_way_out() {
    let pods = "eni.pod = { subnet = 'subnet-apart', groups = ['sg-c'], available = true }";
    assert_clean(&after(&filtered(pods), &["plug eni-pod i-a"]));
    let shared = |group| {
        format!(
            "i.x = {{ subnet = 'subnet-apart', owner = 'kubernetes shop shared', groups = ['{group}'] }}"
        )
    };
    assert_clean(&after(&filtered(&shared("sg-shut")), &[]));
    assert_broken(&after(&filtered(&shared("sg-c")), &[]), &[(Reason::NoEgress, "rtb-apart")]);
}

#[test]
fn a_clusters_load_balancer_needs_its_targets_whatever_they_are() {
    let balancer = "lb.web = { kind = 'app', subnets = ['subnet-a', 'subnet-b'], groups = ['sg-open'], \
        listeners = ['tcp 443 10.0.2.77:8080'], tags = { 'elbv2.k8s.aws/cluster' = 'shop' } }";
    let pod = "eni.pod = { subnet = 'subnet-a', address = '10.0.2.77', groups = ['sg-shut'], special = 'branch' }";
    for (more, expected) in [("", (0, 1)), (pod, (1, 0))] {
        let summary = audit(&after(&filtered(&format!("{balancer}\n{more}")), &[])).summary();
        assert_eq!((summary.broken, summary.unknown), expected, "{more}");
    }
}

#[test]
fn a_copy_that_has_gone_stale_needs_only_another_fix() {
    let sketch = r#"
        [azure]
        vnet.spoke = { range = "10.1.0.0/16" }
        table.own = { routes = ["0.0.0.0/0 via Internet"] }
        subnet.nodes = { range = "10.1.0.0/24" }
        subnet.edge = { range = "10.1.1.0/24", table = "own", app_gateway = true, backends = ["10.244.0.7"] }
        aks.shop = { subnet = "nodes", pods = "10.244.0.0/16", nodes = 2 }
    "#;
    let rig = after(sketch, &[]);
    run_printed(&rig);
    for moved in ["10.244.0.0/24 via 10.1.0.5", "10.244.1.0/24 via 10.1.0.4"] {
        rig.world.perform("aks", &format!("route shop/table {moved}")).unwrap();
    }
    assert!(!broken(&rig)[0].1.contains("az "), "{:#?}", broken(&rig));
    assert_eq!(finish(rig.fix(&FixRequest::default())).unwrap().findings.len(), 1);
    assert_clean(&rig);
}

#[test]
fn an_azure_load_balancers_probe_must_get_to_the_nodes() {
    let sketch = r#"
        [azure]
        vnet.spoke = { range = "10.1.0.0/16" }
        nsg.guard = [RULES]
        subnet.nodes = { range = "10.1.0.0/24", nsg = "guard" }
        aks.shop = { subnet = "nodes", pods = "10.244.0.0/16", overlay = true }
        machine.kubernetes = { load_balancer = true, outbound_rule = true, probe = 30080 }
        nic.node = { subnet = "nodes", address = "10.1.0.9", machine = "shop", balancer = "kubernetes" }
    "#;
    let with = |rules: &str| after(&sketch.replace("RULES", rules), &[]);
    let deny = "'200 deny in any from VirtualNetwork'";
    assert_clean(&with(""));
    assert_clean(&with(&format!("'100 allow in tcp 30080 from AzureLoadBalancer', {deny}")));
    assert_broken(
        &with(deny),
        &[(Reason::NoPath, "probe of load balancer kubernetes cannot reach")],
    );
}

#[test]
fn a_read_that_fails_breaks_nothing_and_makes_no_waste() {
    let capz = r#"
        [azure]
        vnet.corp = { range = "10.1.0.0/16" }
        table.shop-routes = { owner = "capz shop", routes = ["10.244.0.0/24 via 10.1.0.4 as shop-md-0"] }
        table.blog-routes = { owner = "capz blog", routes = ["10.244.8.0/24 via 10.1.2.4 as blog-md-0"] }
        subnet.shop-nodes = { range = "10.1.0.0/24", table = "shop-routes" }
        subnet.blog-nodes = { range = "10.1.2.0/24", table = "blog-routes" }
        machine.shop-md-0 = { subnet = "shop-nodes", owner = "capz shop" }
        machine.blog-md-0 = { subnet = "blog-nodes", owner = "capz blog" }
    "#;
    let aws = EKS.replace("nat-b\"] }", "nat-b\"], owner = 'eksctl shop' }");
    for (sketch, commands) in [
        (capz, &["fail-list nic"][..]),
        (&aws, &["detach subnet-b", "fail-list machine"]),
        (&aws, &["detach subnet-b", "fail-list interface"]),
    ] {
        assert_broken(&after(sketch, commands), &[]);
    }
}
