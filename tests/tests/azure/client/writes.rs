use netmend_core::id::NetworkId;
use netmend_core::ledger::Copies;
use netmend_core::route::{Hop, Route, RouteChange};
use netmend_engine::event::{Request, azure};
use netmend_tests::azure::{OTHER_SUBSCRIPTION, Reply, Spoke, subnet};
use serde_json::json;

use super::*;

fn spoke() -> (Arm, Client, Spoke, Step) {
    let (arm, client) = start();
    let spoke = arm.spoke(1);
    let associate = set_table(&spoke.gateway_subnet, None, Some(&spoke.aks.table));
    (arm, client, spoke, associate)
}

fn route(name: &str, to: &str, via: &str) -> Option<Route> {
    let route = Route::new(to.to_owned().into(), Hop::Ip(via.parse().unwrap()));
    Some(Route { name: Some(name.into()), ..route })
}

fn set_routes<const N: usize>(table: &str, changes: [(Option<Route>, Option<Route>); N]) -> Step {
    let changes = changes.map(|(before, after)| RouteChange { before, after }).into();
    Step::SetRoutes { table: (&TableId::new(table)).into(), changes }
}

#[tokio::test]
async fn a_subnet_write_is_one_read_and_one_put_that_keeps_unknown_fields() {
    for location_polling in [false, true] {
        let (arm, client, spoke, associate) = spoke();
        arm.set(|settings| settings.location_polling = location_polling);
        arm.set_property(&spoke.gateway_subnet, "fromTheFuture", json!({ "keep": [1, null] }));
        let mut expected = arm.get(&spoke.gateway_subnet)["properties"].take();
        expected["routeTable"] = json!({ "id": spoke.aks.table });
        arm.take_events();

        client.write(&associate).await.unwrap();
        assert_eq!(arm.get(&spoke.gateway_subnet)["properties"], expected);
        let calls: Vec<_> = arm.take_calls().into_iter().map(|(call, _)| call).collect();
        assert!(calls[0].is("GET", &spoke.vnet) && calls[1].is("PUT", &spoke.gateway_subnet));
        assert!(calls[2..].iter().all(|call| call.path.contains("/locations/")));
        let requests = azure::decode(&arm.take_events().into()).unwrap();
        assert!(matches!(&requests[..], [Request::Ignored(why)] if why.contains("itself")));

        client
            .write(&set_table(&spoke.gateway_subnet, Some(&spoke.aks.table.to_uppercase()), None))
            .await
            .unwrap();
        assert_eq!(arm.table_of(&spoke.gateway_subnet), None);
    }
}

#[tokio::test]
async fn a_table_that_another_writer_attached_meanwhile_stays() {
    let (arm, client, spoke, associate) = spoke();
    let (theirs, gateway) = (arm.table(&spoke.group, "theirs"), spoke.gateway_subnet.clone());
    let attached = theirs.clone();
    arm.before(move |estate, call| {
        (call.method == "PUT").then(|| estate.attach(&gateway, Some(&attached))).and(None)
    });
    assert_fails(client.write(&associate).await, "Changed", "now theirs");
    assert_eq!(arm.table_of(&spoke.gateway_subnet), Some(theirs));
    assert_eq!(arm.take_writes(), ["PUT gateway 412"]);
}

#[tokio::test]
async fn a_vnet_that_never_holds_still_is_given_up_on() {
    let (arm, client, spoke, associate) = spoke();
    arm.before(move |estate, call| {
        (call.method == "PUT").then(|| estate.tag(&spoke.vnet, "a", "b")).and(None)
    });
    assert_fails(client.write(&associate).await, "Changed", "PreconditionFailed");
    assert_eq!(arm.take_writes(), ["PUT gateway 412"; 4]);
}

#[tokio::test]
async fn nothing_is_sent_to_a_vnet_that_is_busy_gone_or_without_an_etag() {
    let (arm, client, spoke, associate) = spoke();
    let mut untagged = arm.get(&spoke.vnet);
    untagged["properties"]["subnets"][1]["etag"].take();
    arm.fail("GET", "", 1, Reply::json(200, &untagged));
    assert_fails(client.write(&associate).await, "Failed", "no ETag");
    for state in ["Updating", "Deleting", "Failed", "Novel"] {
        arm.set_property(&spoke.vnet, "provisioningState", state.into());
        assert_fails(client.write(&associate).await, "Busy", "its VNet is");
    }
    arm.set_property(&spoke.vnet, "subnets", json!([]));
    assert_fails(client.write(&associate).await, "Changed", "no longer exists");
    arm.remove(&spoke.vnet);
    assert_fails(client.write(&associate).await, "Changed", "no longer exists");
    assert_eq!(arm.take_writes(), [""; 0]);
}

#[tokio::test]
async fn writes_to_one_vnet_take_turns() {
    let (arm, client, spoke, associate) = spoke();
    let spare = set_table(
        &subnet(&spoke.vnet.replace("spoke", "SPOKE"), "spare"),
        None,
        Some(&spoke.aks.table),
    );
    futures::try_join!(client.write(&associate), client.write(&spare)).unwrap();
    assert_eq!(arm.take_writes(), ["PUT gateway 200", "PUT spare 200"]);
}

#[tokio::test]
async fn after_a_fault_a_read_decides_whether_to_write_again() {
    for carried_out in [false, true] {
        let (arm, client, spoke, associate) = spoke();
        let (mut first, seen) = (true, spoke.clone());
        arm.before(move |estate, call| {
            (call.method == "PUT" && std::mem::take(&mut first)).then(|| {
                estate.attach(&seen.gateway_subnet, carried_out.then_some(&seen.aks.table));
                Reply::error(504, "GatewayTimeout", "")
            })
        });
        client.write(&associate).await.unwrap();
        assert_eq!(arm.table_of(&spoke.gateway_subnet), Some(spoke.aks.table));
        assert_eq!(arm.take_writes().len(), if carried_out { 1 } else { 2 });
        // Without a fault, finding it done means that somebody else did it.
        assert_fails(client.write(&associate).await, "Changed", "another writer");
    }
}

#[tokio::test]
async fn a_route_that_comes_without_a_name_is_known_as_netmends_without_the_ledger() {
    let (arm, client, spoke, _) = spoke();
    let table = arm.table(&spoke.group, "theirs");
    let unnamed = Route { name: None, ..route("", "10.244.0.0/24", "10.1.0.4").unwrap() };
    client.write(&set_routes(&table, [(None, Some(unnamed.clone()))])).await.unwrap();
    let name = arm.get(&table)["properties"]["routes"][0]["name"].as_str().map(str::to_owned);
    assert_eq!(name.as_deref(), Some("netmend-10.244.0.0_24"));
    assert!(Copies::default().includes(&Route { name, ..unnamed }));
}

#[tokio::test]
async fn many_route_changes_are_one_put_that_leaves_the_rest_alone() {
    let (arm, client, spoke, _) = spoke();
    let table = arm.table(&spoke.group, "theirs");
    arm.route(&table, "corporate", "AzureCloud", "VirtualNetworkGateway");
    arm.set_property(&format!("{table}/routes/corporate"), "nextHop", json!({ "novel": true }));
    arm.route(&table, "moved", "10.244.0.0/24", "10.1.0.4");
    arm.route(&table, "gone", "10.244.1.0/24", "10.1.0.5");
    arm.set_property(&table, "disableBgpRoutePropagation", true.into());
    arm.set_property(&table, "disablePeeringRoute", "All".into());
    arm.tag(&table, "team", "network");
    let mut before = arm.get(&table);

    let step = set_routes(
        &table,
        [
            (
                route("moved", "10.244.0.0/24", "10.1.0.4"),
                route("moved", "10.244.0.0/24", "10.1.0.9"),
            ),
            (route("gone", "10.244.1.0/24", "10.1.0.5"), None),
            (None, route("new", "fd00:1::/64", "fd00::4")),
        ],
    );
    client.write(&step).await.unwrap();
    let routes: Vec<_> =
        arm.routes(&table).into_iter().map(|(to, via)| format!("{to} {via}")).collect();
    assert_eq!(
        routes,
        ["10.244.0.0/24 10.1.0.9", "AzureCloud VirtualNetworkGateway", "fd00:1::/64 fd00::4"]
    );
    let mut puts: Vec<_> =
        arm.take_calls().into_iter().filter(|(call, _)| call.method == "PUT").collect();
    assert_eq!(puts.len(), 1);
    let sent = &mut puts[0].0.body;
    for table in [&mut before, sent] {
        table["properties"]["routes"].as_array_mut().unwrap().truncate(1);
    }
    assert_eq!(puts[0].0.body, before);
}

#[tokio::test]
async fn a_foreign_route_is_never_replaced_by_name_or_by_prefix() {
    let (arm, client, spoke, _) = spoke();
    let table = arm.table(&spoke.group, "theirs");
    arm.route(&table, "Taken", "10.244.0.0/24", "10.1.0.4");
    for (change, variant) in [
        ((None, route("taken", "10.244.7.0/24", "10.1.0.4")), "Denied"),
        ((None, route("ours", "10.244.0.0/24", "10.1.0.9")), "Changed"),
        ((route("Taken", "10.244.0.0/24", "10.1.0.9"), None), "Changed"),
        ((route("ours", "10.244.0.0/24", "10.1.0.4"), None), "Changed"),
    ] {
        let innocent = (None, route("fine", "10.244.9.0/24", "10.1.0.6"));
        assert_fails(client.write(&set_routes(&table, [innocent, change])).await, variant, "route");
    }
    assert_eq!(arm.take_writes(), [""; 0]);
}

#[tokio::test]
async fn creating_a_table_never_overwrites_one() {
    let (arm, client, spoke, _) = spoke();
    let create = |table: &str| Step::CreateTable {
        table: (&TableId::new(table)).into(),
        network: NetworkId::new(&spoke.vnet),
        location: "westeurope".into(),
        tags: [("netmend-made".into(), "yes".into())].into(),
        routes: route("r", "10.244.0.0/24", "10.1.0.4").into_iter().collect(),
    };
    let theirs = arm.table(&spoke.group, "theirs");
    assert_fails(client.write(&create(&theirs)).await, "Changed", "already exists");
    let ours = theirs.replace("theirs", "ours");
    assert_eq!(client.write(&create(&ours)).await.unwrap(), Some(TableId::new(&ours)));
    assert_eq!(
        (arm.routes(&ours).len(), &arm.get(&ours)["tags"]["netmend-made"]),
        (1, &json!("yes"))
    );

    let group = spoke.group.clone();
    arm.before(move |estate, call| {
        (call.method == "PUT").then(|| estate.table(&group, "raced")).and(None)
    });
    assert_fails(
        client.write(&create(&theirs.replace("theirs", "raced"))).await,
        "Changed",
        "already exists",
    );
    assert_eq!(arm.take_writes(), ["PUT ours 201", "PUT raced 412"]);
}

#[tokio::test]
async fn a_deletion_needs_the_etag_to_match_and_the_users_gone() {
    for location_polling in [false, true] {
        let (arm, client) = start();
        arm.set(|settings| settings.location_polling = location_polling);
        let capz = arm.capz("c");
        let fresh = |id: &str| delete(id, arm.get(id)["etag"].as_str());
        assert_fails(client.write(&fresh(&capz.address)).await, "Changed", "CannotBeDeleted");
        assert_fails(client.write(&fresh(&capz.zone)).await, "Busy", "CannotDeleteResource");
        for id in [&capz.table, &capz.nat, &capz.address, &capz.link, &capz.zone] {
            let stale = fresh(id);
            arm.tag(id, "netmend-hold", "true");
            assert_fails(client.write(&stale).await, "Changed", "PreconditionFailed");
            client.write(&fresh(id)).await.unwrap();
            assert!(!arm.exists(id));
            client.write(&stale).await.unwrap();
        }
    }
}

#[tokio::test]
async fn a_step_of_the_wrong_kind_or_subscription_is_not_sent() {
    let (arm, client, spoke, associate) = spoke();
    let id = ResourceId::new(&spoke.vnet);
    for step in [
        delete(&spoke.vnet, None),
        delete(&spoke.group, None),
        delete(&spoke.node_subnet, None),
        delete(&spoke.aks.id, None),
        Step::Delete { kind: Kind::Table, id, uid: None, etag: None },
        Step::NameTable { table: TableId::new(&spoke.aks.table), name: "n".into() },
    ] {
        assert_fails(client.write(&step).await, "Failed", "cannot");
    }
    let elsewhere = Scope::azure(OTHER_SUBSCRIPTION);
    assert_fails(client.0.write(&elsewhere, &associate, "token").await, "Failed", "cannot");
    assert!(arm.take_calls().is_empty());
}
