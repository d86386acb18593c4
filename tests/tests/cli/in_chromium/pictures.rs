//! What the pictures draw.

use netmend_tests::azure::{Arm, CAPZ, SUBSCRIPTION, subnet};
use serde_json::json;

use super::browser::{PHONE, Page, WIDE, browse};
use crate::site::{Peer, Site, azure_section, name, with_policy};
use crate::teardown::clearing;

#[test]
fn a_deleted_gateway_is_told_from_a_live_one_of_the_same_name() {
    let site = Site::aws();
    let Peer::Aws(moto, cluster) = &site.peer else { unreachable!() };
    for nat in [&site.nat, &cluster.nats[0]] {
        moto.tag(nat, &[("Name", "egress")]);
    }
    let script = r#"return all("svg g").filter((it) => it.textContent.startsWith("egress"))
        .map((it) => [...it.querySelectorAll("tspan[class]")].map((part) => part.textContent))"#;
    let expected = json!([
        ["egress", "NAT gateway", cluster.nats[0]],
        ["egress", "NAT gateway", site.nat, "to delete"],
    ]);
    assert_eq!(browse(&site, script), expected);
}

#[test]
fn an_azure_deletion_is_drawn_with_its_address() {
    let site = Site::azure();
    let script = r#"return [...one("svg:has(.to-delete)").querySelectorAll(".name")].map((it) => it.textContent)"#;
    assert_eq!(browse(&site, script), json!([name(&site.nat), "pip-shop-node-natgw-1"]));
}

#[test]
fn an_azure_teardown_draws_the_subnet_letting_go() {
    let arm = Arm::start();
    let dead = arm.dead_cluster(CAPZ, "ci");
    arm.tag(&dead.group, "netmend-cleanup", "nat route-table dns address teardown");
    let shell = clearing(arm.env(), &azure_section());
    let script = r#"return [texts("svg .to-delete .name"), all("svg path.old").length]"#;
    let page = browse(&shell, script);
    for id in [&dead.nat, &dead.table, &dead.zone] {
        assert!(page[0].as_array().unwrap().contains(&json!(name(id))), "{page}");
    }
    assert_eq!(page[1], 2);
}

#[test]
fn of_forty_subnets_all_that_move_are_drawn_with_their_whole_names() {
    // These differ only in the middle, and those that move sort last.
    let named = |number| format!("snet-platform-production-{number:02}-westeurope-applications");
    let mut subnets = vec![("nodes".to_owned(), "10.1.0.0/24".to_owned())];
    subnets.extend((1..40).map(|number| (named(number), format!("10.1.{number}.0/24"))));
    let subnets: Vec<_> = subnets.iter().map(|(name, range)| (&**name, &**range)).collect();
    let moving: Vec<_> = (22..40).map(named).collect();
    let arm = Arm::start();
    let group = arm.group(SUBSCRIPTION, "rg");
    let vnet = arm.vnet(&group, "platform", "10.1.0.0/16", &subnets);
    arm.aks(&group, "shop", &subnet(&vnet, "nodes"), "10.244.0.0/16");
    arm.tag(&vnet, "netmend-associate", &moving.join(" "));
    let shell = with_policy(arm.env(), &azure_section());

    let page = Page::of(&shell, shell.ok("plan -o html"));
    let script = r#"
        const edges = (node) => node.getBoundingClientRect();
        const spills = (it) => ["right", "bottom"].some((side) => edges(it.lastChild)[side] > edges(it.firstChild)[side]);
        return {
          moving: texts("svg .to-change .name"), lines: all("svg path.new").length,
          first: box("svg .to-change").top - box("svg").top < 5, spilt: all("svg g").filter(spills).length,
          others: texts("svg g:not([class]) .name"),
        };"#;
    let expected = json!({
        "moving": moving, "lines": 18, "first": true, "spilt": 0,
        "others": ["aks-agentpool-12345678-routetable", "nodes", "shop", named(1), named(2), "19 more subnets"],
    });
    assert_eq!(page.at(WIDE, script), expected);
    assert_eq!(page.at(PHONE, r#"return read("figure .to-change .name")"#), json!(moving));
    page.assert_fits_a_phone();
}
