use std::time::{Duration, Instant};

use netmend_tests::azure::{Reply, subnet};
use serde_json::json;

use super::*;

#[tokio::test]
async fn a_gateway_after_the_cluster_gets_its_table_and_nothing_else_changes() {
    let app = Deployment::new(&["associate"]);
    let (arm, spoke) = (&app.arm, app.arm.spoke(1));
    arm.set_property(&spoke.gateway_subnet, "applicationGatewayIPConfigurations", Value::Null);
    let nsg = arm.resource(&spoke.group, "Network/networkSecurityGroups/nsg", json!({}));
    arm.set_property(&spoke.gateway_subnet, "networkSecurityGroup", json!({ "id": nsg }));
    arm.set_property(&spoke.gateway_subnet, "fromTheFuture", json!({ "keep": true }));
    assert_eq!(app.deliver().await, NONE);

    arm.gateway(&spoke.group, "ingress", &spoke.gateway_subnet);
    let mut expected = arm.get(&spoke.gateway_subnet)["properties"].take();
    expected["routeTable"] = json!({ "id": spoke.aks.table });
    assert_eq!(app.deliver().await, ["PUT gateway 200"]);
    assert_eq!(arm.get(&spoke.gateway_subnet)["properties"], expected);
    assert_eq!(arm.table_of(&subnet(&spoke.vnet, "spare")), None);
    assert_eq!(app.sweep().await, NONE);
    assert_eq!(app.notices("change").len(), 1);
}

#[tokio::test]
async fn a_cluster_after_the_gateway_is_found_from_its_table_or_from_itself() {
    let app = Deployment::new(&["associate"]);
    for (number, from_table) in [(1, true), (2, false)] {
        let arm = &app.arm;
        let group = arm.group(SUBSCRIPTION, &format!("rg-{number}"));
        let subnets = [("nodes", "10.1.0.0/24"), ("gateway", "10.1.1.0/24")];
        let vnet = arm.vnet(&group, "vnet", "10.1.0.0/16", &subnets);
        arm.tag(&vnet, "netmend-associate", "@app-gateway");
        arm.gateway(&group, "ingress", &subnet(&vnet, "gateway"));
        assert_eq!(app.deliver().await, NONE);

        let aks =
            arm.aks(&group, &format!("aks-{number}"), &subnet(&vnet, "nodes"), "10.244.0.0/16");
        arm.take_events();
        arm.raise(if from_table { &aks.table } else { &aks.id }, "Write", "Success");
        assert_eq!(app.deliver().await, ["PUT gateway 200"]);
        assert_eq!(arm.table_of(&subnet(&vnet, "gateway")), Some(aks.table));
    }
}

#[tokio::test]
async fn a_vnet_write_that_strips_the_subnets_is_repaired_and_a_concurrent_edit_survives() {
    let app = Deployment::new(&["associate"]);
    let (arm, spoke) = (&app.arm, app.arm.spoke(1));
    app.deliver().await;
    arm.edit(&spoke.vnet, |vnet| {
        vnet["properties"]["subnets"][0]["properties"]
            .as_object_mut()
            .unwrap()
            .remove("routeTable");
    });
    let endpoints = json!([{ "service": "Microsoft.Storage" }]);
    let (nodes, mut edit) = (spoke.node_subnet.clone(), Some(endpoints.clone()));
    arm.before(move |estate, call| {
        estate.set_property(&nodes, "serviceEndpoints", edit.take_if(|_| call.method == "PUT")?);
        None
    });
    assert_eq!(app.deliver().await, ["PUT nodes 412", "PUT nodes 200"]);
    assert_eq!(arm.table_of(&spoke.node_subnet), Some(spoke.aks.table));
    assert_eq!(arm.get(&spoke.node_subnet)["properties"]["serviceEndpoints"], endpoints);
    assert_eq!(app.sweep().await, NONE);
}

#[tokio::test]
async fn the_worker_waits_out_settling_and_then_repairs() {
    let app = Deployment::with(&["associate"], "settle = '2s'", []);
    let spoke = app.arm.spoke(1);
    app.deliver().await;
    let stripped = Instant::now();
    app.arm.attach(&spoke.node_subnet, None);
    let (wrote, written) = std::sync::mpsc::channel();
    app.arm.before(move |_, call| {
        (call.method == "PUT").then(|| wrote.send(Instant::now())).and(None)
    });
    assert_eq!(app.host.handle(&app.arm.take_events()).await, 1);
    assert!(written.try_recv().unwrap() - stripped >= Duration::from_secs(2));
    assert_eq!(app.arm.table_of(&spoke.node_subnet), Some(spoke.aks.table));
}

#[tokio::test]
async fn a_settling_network_does_not_hold_up_another() {
    let app = Deployment::with(&["associate"], "settle = '2m'", []);
    let settling = app.arm.spoke(1);
    app.sweep().await;
    let other = app.arm.spoke(2);
    app.arm.take_events();
    app.arm.attach(&settling.node_subnet, None);
    let stripped = app.arm.take_events();
    let meanwhile = async {
        while app.arm.take_calls().is_empty() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        app.arm.raise(&other.aks.table, "Write", "Success");
        app.deliver().await
    };
    tokio::select! {
        _ = app.host.handle(&stripped) => panic!("the settling network came first"),
        writes = meanwhile => assert_eq!(writes, ["PUT gateway 200"]),
    }
    assert_eq!(app.arm.table_of(&settling.node_subnet), None);
}

#[tokio::test]
async fn the_worker_waits_out_a_busy_vnet() {
    let app = Deployment::new(&["associate"]);
    let spoke = app.arm.spoke(1);
    app.arm.take_events();
    app.arm.fail("PUT", "", 1, Reply::error(409, "AnotherOperationInProgress", "Wait."));
    app.arm.raise(&spoke.vnet, "Write", "Success");
    assert_eq!(app.host.handle(&app.arm.take_events()).await, 1);
    assert_eq!(app.arm.take_writes(), ["PUT gateway 409", "PUT gateway 200"]);
}

#[tokio::test]
async fn report_only_tells_once_and_writes_nothing() {
    let app = Deployment::new(&[]);
    app.arm.spoke(1);
    for writes in [app.deliver().await, app.sweep().await, app.sweep().await] {
        assert_eq!(writes, NONE);
    }
    assert_eq!(app.notices("would-change").len(), 1);
}

#[tokio::test]
async fn an_unreadable_network_does_not_stop_the_others() {
    let app = Deployment::new(&["associate"]);
    let (bad, good) = (app.arm.spoke(1), app.arm.spoke(2));
    app.arm.set_property(&bad.vnet, "addressSpace", "nonsense".into());
    assert_eq!(app.sweep().await, ["PUT gateway 200"]);
    assert_eq!(app.arm.table_of(&good.gateway_subnet), Some(good.aks.table));
    assert!(
        app.notices("failure").iter().any(|notice| notice.to_string().contains("addressSpace"))
    );
}
