use std::time::Duration;

use itertools::Itertools;
use netmend_core::id::Scope;
use netmend_core::work::Work;
use netmend_tests::azure::{Capz, Reply, subnet};
use serde_json::json;

use super::*;

const EVERYTHING: &str = "nat route-table dns linked-dns address";

fn remaining(arm: &Arm, capz: &Capz) -> Vec<&'static str> {
    let Capz { nat, address, table, link, zone, .. } = capz;
    let all =
        [("nat", nat), ("address", address), ("table", table), ("link", link), ("zone", zone)];
    all.into_iter().filter(|(_, id)| arm.exists(id)).map(|(name, _)| name).collect()
}

#[tokio::test]
async fn a_live_clusters_leftovers_go_after_the_grace_period_and_the_address_only_if_named() {
    let app = Deployment::with(&["cleanup"], "grace = '3s'\naddress_grace = '0s'", []);
    let (arm, capz) = (&app.arm, app.arm.capz("demo"));
    arm.tag(&capz.group, "netmend-cleanup", "nat route-table dns linked-dns");
    assert_eq!(app.sweep().await, NONE);
    tokio::time::sleep(Duration::from_secs(3)).await;

    let writes = app.sweep().await;
    assert_eq!(remaining(arm, &capz), ["address"]);
    assert!(writes.len() == 4 && writes.iter().all(|write| write.ends_with(" 202")), "{writes:?}");
    assert_eq!(app.sweep().await, NONE);

    arm.tag(&capz.address, "netmend-cleanup", "address");
    assert_eq!(app.deliver().await, ["DELETE pip-demo-node-natgw-1 202"]);
    assert!(arm.exists(&capz.machine) && arm.exists(&capz.vnet));
}

#[tokio::test]
async fn what_is_referenced_not_owned_shared_or_held_stays() {
    let app = Deployment::new(&["cleanup"]);
    let arm = &app.arm;
    let clusters = ["used", "unowned", "shared", "held"].map(|name| arm.capz(name));
    let [used, unowned, shared, held] = &clusters;
    arm.attach(&subnet(&used.vnet, "nodes"), Some(&used.table));
    arm.set_property(&used.nat, "sourceVirtualNetwork", json!({ "id": used.vnet }));
    arm.put(&format!("{}/CNAME/shop", used.zone), json!({ "properties": { "ttl": 60 } }));
    for parts in [
        |c: &Capz| c.nat.clone(),
        |c: &Capz| c.address.clone(),
        |c: &Capz| c.table.clone(),
        |c: &Capz| c.zone.clone(),
    ] {
        arm.edit(&parts(unowned), |body| body["tags"] = json!({}));
        arm.tag(&parts(shared), "sigs.k8s.io_cluster-api-provider-azure_cluster_other", "shared");
    }
    arm.tag(&held.group, "netmend-hold", "true");
    clusters.iter().for_each(|capz| arm.tag(&capz.group, "netmend-cleanup", EVERYTHING));
    assert_eq!(app.deliver().await, NONE);
    assert_eq!(app.sweep().await, NONE);

    arm.tag(&held.group, "netmend-hold", "false");
    app.sweep().await;
    app.sweep().await;
    assert_eq!(remaining(arm, held), NONE);
}

#[tokio::test]
async fn a_run_past_the_limit_deletes_nothing() {
    let app = Deployment::with(&["cleanup"], &format!("{AT_ONCE}\nmax_deletes = 1"), []);
    let capz = app.arm.capz("demo");
    app.arm.tag(&capz.group, "netmend-cleanup", "nat route-table");
    assert_eq!(app.sweep().await, NONE);
    assert!(!app.notices("breaker").is_empty());
}

#[tokio::test]
async fn a_gateway_attached_just_before_its_deletion_stays() {
    let app = Deployment::new(&["cleanup"]);
    let capz = app.arm.capz("demo");
    app.arm.tag(&capz.nat, "netmend-cleanup", "nat");
    let (nodes, nat) = (subnet(&capz.vnet, "nodes"), json!({ "id": capz.nat }));
    app.arm.before(move |estate, call| {
        (call.method == "DELETE")
            .then(|| estate.set_property(&nodes, "natGateway", nat.clone()))
            .and(None)
    });
    assert_eq!(app.sweep().await, ["DELETE demo-node-natgw-1 412"]);
    assert!(app.arm.exists(&capz.nat));
}

/// Fails each page of each read that the deletion rests on, in turn, and then none.
async fn needs_every_page(keyword: &str, prepare: impl Fn(&Arm, &Capz) -> String, reads: &[&str]) {
    let app = Deployment::new(&["cleanup"]);
    let (arm, capz) = (&app.arm, app.arm.capz("demo"));
    arm.set(|settings| settings.page_size = 1);
    let doomed = prepare(arm, &capz);
    arm.tag(&doomed, "netmend-cleanup", keyword);
    let sweep = json!(Work::sweep(Scope::azure(SUBSCRIPTION)));
    for (read, later_page) in reads.iter().cartesian_product([false, true]) {
        let (end, (hit, hits)) = (format!("/{read}"), std::sync::mpsc::channel());
        arm.before(move |_, call| {
            let fails = call.is("GET", &end) && call.query.contains_key("$skipToken") == later_page;
            fails.then(|| hit.send(())).map(|_| Reply::error(403, "AuthorizationFailed", "No."))
        });
        let delivery = app.host.invoke("queueTrigger", &sweep, &json!({})).await;
        assert_eq!(arm.take_writes(), NONE, "{read}, later page: {later_page}");
        assert!(!delivery.succeeded(), "{read} must be tried again");
        assert!(hits.try_recv().is_ok(), "{read} was not read");
        arm.heal();
    }
    app.sweep().await;
    assert!(!arm.exists(&doomed));
}

#[tokio::test]
async fn a_gateway_stays_if_any_page_fails() {
    needs_every_page("nat", |_, capz| capz.nat.clone(), &["natGateways", "resourcegroups"]).await;
}

#[tokio::test]
async fn an_address_stays_if_any_page_fails() {
    let detached = |arm: &Arm, capz: &Capz| {
        arm.remove(&capz.nat);
        capz.address.clone()
    };
    needs_every_page("address", detached, &["publicIPAddresses", "resourcegroups"]).await;
}

/// Each list that could show a cluster alive gets an unrelated member, and so a second page.
fn cluster_gone(arm: &Arm, capz: &Capz) {
    arm.remove(&capz.machine);
    let group = arm.spoke(1).group;
    arm.resource(&group, "Compute/virtualMachines/other", json!({}));
    arm.resource(&group, "Network/loadBalancers/other", json!({}));
}

const SIGNS_OF_LIFE: [&str; 4] =
    ["virtualMachines", "virtualMachineScaleSets", "loadBalancers", "managedClusters"];

#[tokio::test]
async fn a_table_with_pod_routes_stays_if_any_page_fails() {
    let orphan = |arm: &Arm, capz: &Capz| {
        cluster_gone(arm, capz);
        arm.route(&capz.table, "node", "192.168.7.0/24", "10.0.0.4");
        capz.table.clone()
    };
    needs_every_page("route-table", orphan, &[&SIGNS_OF_LIFE[..], &["routeTables"]].concat()).await;
}

#[tokio::test]
async fn a_zone_and_its_link_stay_if_any_page_fails() {
    let orphan = |arm: &Arm, capz: &Capz| {
        cluster_gone(arm, capz);
        capz.zone.clone()
    };
    let own = ["privateDnsZones", "ALL", "virtualNetworkLinks"];
    needs_every_page("dns", orphan, &[&SIGNS_OF_LIFE[..], &own].concat()).await;
}

#[tokio::test]
async fn a_live_clusters_linked_zone_stays_if_its_vnet_cannot_be_read() {
    let app = Deployment::new(&["cleanup"]);
    let capz = app.arm.capz("demo");
    app.arm.tag(&capz.zone, "netmend-cleanup", "dns linked-dns");
    for read in ["/virtualNetworks", "/byo"] {
        app.arm.fail("GET", read, usize::MAX, Reply::error(403, "AuthorizationFailed", "No."));
    }
    assert_eq!(app.sweep().await, NONE);
    app.arm.heal();
    assert_eq!(app.sweep().await, ["DELETE byo-link 202", "DELETE demo.capz.io 202"]);
}

#[tokio::test]
async fn a_cluster_whose_machines_the_caller_cannot_see_is_not_gone() {
    let app = Deployment::new(&["cleanup"]);
    let capz = app.arm.capz("demo");
    app.arm.tag(&capz.zone, "netmend-cleanup", "dns");
    // What ARM answers to someone with rights on another group only.
    for list in ["/virtualMachines", "/permissions"] {
        app.arm.fail("GET", list, usize::MAX, Reply::json(200, &json!({ "value": [] })));
    }
    assert_eq!(app.sweep().await, NONE);
    assert!(app.notices("failure")[0].to_string().contains("virtualMachines/read"));
}
