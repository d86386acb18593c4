//! Paths that the documentation's examples do not cover.

use netmend_core::path::Verdict;

use crate::Estate;

const TWO_VERSIONS: &str = r#"[aws]
    vpc.a = { range = "10.0.0.0/16 2001:db8::/56" }
    rtb.public = { routes = ["0.0.0.0/0 via igw-1", "::/0 via igw-1"] }
    subnet.public = { range = "10.0.0.0/24", table = "rtb-public" }
    eipalloc.a = {}
    nat.a = { subnet = "subnet-public", address = "eipalloc-a" }
    rtb.six = { routes = ["64:ff9b::/96 via nat-a"] }
    subnet.six = { range = "2001:db8::/64", table = "rtb-six" }"#;

#[test]
fn a_nat_gateway_translates_for_an_ipv6_subnet() {
    let estate = Estate::sketch(&TWO_VERSIONS.replace(r#", "::/0 via igw-1""#, ""));
    assert_eq!(estate.trace("subnet-six", "64:ff9b::808:808").verdict, Verdict::Reachable);
    let private = estate.trace("subnet-six", "64:ff9b::c0a8:1");
    assert_eq!(private.verdict, Verdict::Broken);
    assert!(private.message.contains("192.168.0.1"), "{}", private.message);
}

#[test]
fn a_route_is_no_use_without_an_address_of_its_version() {
    let traced = Estate::sketch(TWO_VERSIONS).trace("subnet-public", "3fff::1");
    assert_eq!(traced.verdict, Verdict::Broken);
    assert!(traced.message.contains("IP version"), "{}", traced.message);
}

#[test]
fn an_ipv6_subnet_is_not_told_to_add_an_ipv4_route() {
    let traced = Estate::sketch(TWO_VERSIONS).trace("subnet-six", "internet");
    assert_eq!(traced.verdict, Verdict::Broken);
    assert!(!traced.message.contains("0.0.0.0/0"), "{}", traced.message);
}

#[test]
fn a_peering_must_have_been_synced_to_reach_a_node_in_a_new_range() {
    let mut estate = Estate::sketch(
        r#"[azure]
        vnet.spoke = { range = "10.1.0.0/16 10.5.0.0/16", peers = ["hub"] }
        vnet.hub = { range = "10.0.0.0/16", peers = ["spoke"] }
        subnet.nodes = { vnet = "spoke", range = "10.5.0.0/24" }
        table.copies = { routes = ["10.244.0.0/24 via 10.5.0.4"] }
        subnet.gateway = { vnet = "hub", range = "10.0.1.0/24", table = "copies" }
        aks.shop = { subnet = "nodes", pods = "10.244.0.0/16", nodes = 1 }"#,
    );
    assert_eq!(estate.trace("gateway", "shop").verdict, Verdict::Reachable);

    let mut networks = estate.0.inventory.scopes.values_mut().flat_map(|it| &mut it.networks);
    let hub = networks.find(|network| network.id.name() == "hub").unwrap();
    hub.peerings[0].ranges = vec!["10.1.0.0/16".parse().unwrap()];
    let traced = estate.trace("gateway", "shop");
    assert_eq!(traced.verdict, Verdict::Broken);
    assert!(traced.message.contains("peering sync"), "{}", traced.message);
}

#[test]
fn a_dead_machine_is_in_doubt_only_where_no_pod_is_routed() {
    let doubts = |routes: &str| {
        let mut estate = Estate::sketch(&format!(
            r#"[aws]
            vpc.a = {{ range = "10.0.0.0/16" }}
            rtb.own = {{ routes = ["0.0.0.0/0 via igw-a", "192.168.10.0/24 via i-dead", {routes}], owner = "kops shop" }}
            subnet.nodes = {{ range = "10.0.0.0/24", table = "rtb-own" }}
            i.node = {{ subnet = "subnet-nodes", address = "10.0.0.9=198.51.100.9", owner = "kops shop" }}"#
        ));
        let tables = estate.0.inventory.scopes.values_mut().flat_map(|it| &mut it.tables);
        for route in tables.flat_map(|table| &mut table.routes) {
            route.blackhole = route.via.to_string().contains("i-dead");
        }
        let summary = estate.0.audit(&estate.0.policy).summary();
        assert_eq!(summary.broken, 0);
        summary.unknown
    };
    assert_eq!((doubts(""), doubts(r#""192.168.11.0/24 via i-node""#)), (1, 0));
}
