use netmend_core::id::GroupId;
use netmend_core::model::State;
use netmend_tests::azure::{OTHER_SUBSCRIPTION, Reply, subnet};
use serde_json::{Value, json};

use super::*;

#[tokio::test]
async fn a_list_has_every_page_and_only_its_own_scope() {
    let (arm, client) = start();
    let spokes: Vec<_> = (0..5).map(|number| arm.spoke(number)).collect();
    arm.table(&arm.group(OTHER_SUBSCRIPTION, "far"), "far");
    let networks = client.list(Kind::Network, Filter::All).await.unwrap().resources;
    assert_eq!((networks.networks.len(), networks.subnets.len()), (5, 15));
    assert_eq!(arm.take_calls().len(), 3);
    assert_eq!(client.list(Kind::Table, Filter::All).await.unwrap().resources.tables.len(), 5);
    assert_eq!(client.list(Kind::Group, Filter::All).await.unwrap().resources.groups.len(), 10);

    let group = Filter::Group(GroupId::new(&spokes[3].aks.node_group.to_uppercase()));
    let tables = client.list(Kind::Table, group).await.unwrap().resources.tables;
    let [table] = &tables[..] else { panic!("{tables:?}") };
    assert_eq!(table.id, TableId::new(&spokes[3].aks.table));
    assert_eq!(table.routes[1].to_string(), "10.244.0.128/25 via 10.1.0.5");
    assert_eq!(table.associations[0].with, ResourceId::new(&spokes[3].node_subnet));
}

#[tokio::test]
async fn a_cluster_its_group_and_its_gateway_lead_to_each_other() {
    let (arm, client) = start();
    let spoke = arm.spoke(1);
    let cluster =
        client.read(Kind::Cluster, &spoke.aks.id).await.unwrap().resources.clusters.remove(0);
    assert!(cluster.kubenet && !cluster.stopped && cluster.state == State::Ready);
    assert_eq!(cluster.node_subnets, [SubnetId::new(&spoke.node_subnet)]);
    assert_eq!(cluster.pod_ranges, ["10.244.0.0/16".parse().unwrap()]);
    let group = client.read(Kind::Group, cluster.node_group.as_str()).await.unwrap();
    assert_eq!(group.resources.groups[0].managed_by, Some(cluster.id.0));
    let gateway = arm.gateway(&spoke.group, "second", &spoke.gateway_subnet);
    let gateway =
        client.read(Kind::AppGateway, &gateway).await.unwrap().resources.gateways.remove(0);
    assert_eq!(gateway.network.unwrap().0, ResourceId::new(&spoke.vnet));
}

#[tokio::test]
async fn a_delegated_subnet_is_a_gateway_subnet_and_only_its_state_connects_a_peering() {
    let (arm, client) = start();
    let (spoke, hub) = (arm.spoke(1), arm.spoke(2));
    let delegation =
        json!([{ "properties": { "serviceName": "Microsoft.Network/applicationGateways" } }]);
    arm.set_property(&subnet(&spoke.vnet, "spare"), "delegations", delegation);
    arm.peer(&spoke.vnet, &hub.vnet);
    let peering = format!("{}/virtualNetworkPeerings/to-spoke-2", spoke.vnet);
    for (key, value, connected) in [
        ("peeringState", json!("Initiated"), false),
        ("peeringState", json!("Connected"), true),
        ("allowVirtualNetworkAccess", json!(false), true),
    ] {
        arm.set_property(&peering, key, value);
        let found = client.read(Kind::Network, &spoke.vnet).await.unwrap().resources;
        assert_eq!(found.networks[0].peerings[0].connected, connected);
        assert_eq!(
            found.subnets.iter().map(|s| s.app_gateway).collect::<Vec<_>>(),
            [false, true, true]
        );
    }
}

#[tokio::test]
async fn a_subnet_says_whether_anything_is_in_it_and_whom_it_is_delegated_to() {
    let (arm, client) = start();
    let spoke = arm.spoke(1);
    let id = subnet(&spoke.vnet, "spare");
    let spare = async || {
        let found = client.read(Kind::Network, &spoke.vnet).await.unwrap().resources.subnets;
        found.into_iter().find(|subnet| subnet.id == SubnetId::new(&id)).unwrap()
    };
    assert_eq!(spare().await.occupied, Some(false));
    for list in ["ipConfigurations", "privateEndpoints", "serviceAssociationLinks"] {
        arm.set_property(&id, list, json!([{ "id": format!("{}/things/one", spoke.group) }]));
        assert_eq!(spare().await.occupied, Some(true), "{list}");
        arm.set_property(&id, list, json!([]));
    }
    let nic = format!("{}/providers/Microsoft.Network/networkInterfaces/vm-nic", spoke.group);
    arm.set_property(
        &id,
        "ipConfigurations",
        json!([{ "id": format!("{nic}/ipConfigurations/a") }]),
    );
    assert_eq!(spare().await.interface_groups, [ResourceId::new(&nic).group().unwrap()]);
    let resolvers = "Microsoft.Network/dnsResolvers";
    arm.set_property(&id, "delegations", json!([{ "properties": { "serviceName": resolvers } }]));
    assert_eq!(spare().await.delegations, [resolvers]);
}

#[tokio::test]
async fn a_cluster_names_the_zones_and_addresses_anywhere_in_its_definition() {
    let (arm, client) = start();
    let spoke = arm.spoke(1);
    let id = |path| format!("{}/providers/Microsoft.Network/{path}", spoke.group);
    let (zone, address) = (id("privateDnsZones/api.internal"), id("publicIPAddresses/egress"));
    arm.set_property(&spoke.aks.id, "apiServerAccessProfile", json!({ "privateDNSZone": zone }));
    arm.set_property(&spoke.aks.id, "profileOfTheFuture", json!([{ "id": address }, "nat-1"]));
    let found = client.read(Kind::Cluster, &spoke.aks.id).await.unwrap().resources.clusters;
    assert_eq!(found[0].references, [zone, address].map(|id| ResourceId::new(&id)));
}

#[tokio::test]
async fn machines_scale_sets_and_load_balancers_are_all_signs_of_life() {
    let (arm, client) = start();
    arm.spoke(1);
    arm.resource(&arm.capz("c").group, "Network/loadBalancers/api", json!({}));
    assert_eq!(client.list(Kind::Machine, Filter::All).await.unwrap().resources.machines.len(), 3);
    arm.fail("GET", "/loadBalancers", 1, Reply::error(403, "AuthorizationFailed", "no"));
    assert!(client.list(Kind::Machine, Filter::All).await.is_err());
}

#[tokio::test]
async fn a_load_balancer_has_the_probes_that_its_rules_use() {
    let (arm, client) = start();
    let group = arm.group(SUBSCRIPTION, "nodes");
    let part = |name| json!({ "id": format!("{group}/providers/Microsoft.Network/loadBalancers/kubernetes/{name}") });
    let probe = |name, port| json!({ "id": part(name)["id"], "properties": { "port": port } });
    let pool = part("backendAddressPools/kubernetes");
    let rule = json!({ "properties": { "probe": part("probes/web"), "backendAddressPool": pool, "backendAddressPools": [pool] } });
    let properties = json!({
        "probes": [probe("probes/idle", 1), probe("probes/web", 30080)],
        "loadBalancingRules": [rule, { "properties": { "backendAddressPool": pool } }],
    });
    arm.resource(&group, "Network/loadBalancers/kubernetes", properties);
    let machines = client.list(Kind::Machine, Filter::All).await.unwrap().resources.machines;
    let [probe] = &machines[0].probes[..] else { panic!("{machines:?}") };
    assert_eq!((probe.pool.as_str(), probe.port), (pool["id"].as_str().unwrap(), 30080));
}

#[tokio::test]
async fn machines_are_listed_only_for_a_caller_who_can_see_them_all() {
    let (arm, client) = start();
    let grants = |grants: Value| Reply::json(200, &json!({ "value": grants }));
    let but_clusters =
        json!([{ "actions": ["*"], "notActions": ["Microsoft.ContainerService/*"] }]);
    for (reply, lacks) in [
        (grants(json!([{ "actions": ["*/read"] }])), None),
        (Reply::error(404, "InvalidResourceType", "no"), None),
        (grants(json!([])), Some("virtualMachines/read")),
        (
            grants(json!([{ "actions": ["Microsoft.Network/*"] }])),
            Some("virtualMachineScaleSets/read"),
        ),
        (grants(but_clusters), Some("managedClusters/read")),
        (Reply::error(403, "AuthorizationFailed", "no"), Some("/permissions")),
    ] {
        arm.fail("GET", "/permissions", 1, reply);
        let outcome = client.list(Kind::Machine, Filter::All).await;
        match lacks {
            Some(action) => assert_fails(outcome, "Denied", action),
            None => assert!(outcome.is_ok(), "{outcome:?}"),
        }
    }
}

#[tokio::test]
async fn users_newer_than_the_models_are_seen() {
    let (arm, client) = start();
    let capz = arm.capz("c");
    for (count, key) in ["sourceVirtualNetwork", "serviceGateway"].into_iter().enumerate() {
        arm.set_property(&capz.nat, key, json!({ "id": capz.vnet }));
        let listing = client.read(Kind::Nat, &capz.nat).await.unwrap();
        assert_eq!(listing.resources.nats[0].users.len(), count + 1);
        assert_eq!(listing.definition, Some(arm.get(&capz.nat)));
    }
    let address = client.read(Kind::Address, &capz.address).await.unwrap().resources;
    assert_eq!(address.addresses[0].users, [ResourceId::new(&capz.nat)]);
}

#[tokio::test]
async fn a_zone_has_its_records_and_links_or_is_not_read_at_all() {
    let (arm, client) = start();
    let capz = arm.capz("c");
    let contents = client
        .read(Kind::ZoneContents, &capz.zone)
        .await
        .unwrap()
        .resources
        .zone_contents
        .remove(0);
    let records: Vec<_> = contents.records.iter().map(|r| (&*r.kind, &*r.name)).collect();
    assert_eq!(records, [("A", "apiserver"), ("SOA", "@")]);
    assert_eq!(contents.links[0].network.0, ResourceId::new(&capz.vnet));

    arm.fail("GET", "/virtualNetworkLinks", 1, Reply::error(404, "NotFound", "no"));
    assert_fails(client.read(Kind::ZoneContents, &capz.zone).await, "Failed", "only one");
    arm.set_property(&capz.link, "virtualNetwork", Value::Null);
    let listing = client.read(Kind::ZoneContents, &capz.zone).await.unwrap();
    assert!(listing.resources.zone_contents.is_empty());
    assert!(listing.unreadable[&ResourceId::new(&capz.zone)].contains("virtualNetwork"));
}

#[tokio::test]
async fn a_malformed_item_is_unreadable_and_the_others_are_read() {
    let (arm, client) = start();
    let (bad, good) = (arm.spoke(1), arm.spoke(2));
    arm.set_property(&bad.node_subnet, "routeTable", json!({}));
    arm.route(&bad.aks.table, "odd", "10.9.0.0/24", "10.1.0.999");
    arm.set_property(&bad.aks.id, "networkProfile", Value::Null);
    arm.edit(&bad.group, |group| group["tags"] = json!(["netmend-hold"]));
    for (kind, bad, good, cause) in [
        (Kind::Network, &bad.vnet, &good.vnet, "routeTable.id"),
        (Kind::Table, &bad.aks.table, &good.aks.table, "10.1.0.999"),
        (Kind::Cluster, &bad.aks.id, &good.aks.id, "networkProfile"),
        (Kind::Group, &bad.group, &good.group, "tags"),
    ] {
        let listing = client.list(kind, Filter::All).await.unwrap();
        let has =
            |id: &str| listing.resources.iter().any(|(_, found)| found.id.as_str().starts_with(id));
        assert!(has(good) && !has(bad), "{kind}");
        assert!(listing.unreadable[&ResourceId::new(bad)].contains(cause), "{listing:?}");
    }
}

#[tokio::test]
async fn a_reply_that_does_not_describe_the_resource_is_neither_absence_nor_disuse() {
    let (arm, client) = start();
    let capz = arm.capz("c");
    for (kind, id) in
        [(Kind::Nat, &capz.nat), (Kind::Table, &capz.table), (Kind::Address, &capz.address)]
    {
        let (mut another, mut vague) = (arm.get(id), arm.get(id));
        another["id"] = format!("{id}-2").into();
        vague["properties"][if kind == Kind::Address { "natGateway" } else { "subnets" }] =
            json!([{}, 7]);
        for body in [json!({}), json!([]), json!({ "id": id }), another, vague] {
            arm.fail("GET", id, 1, Reply::json(200, &body));
            let listing = client.read(kind, id).await.unwrap();
            assert_eq!(
                (listing.resources.iter().count(), listing.unreadable.len()),
                (0, 1),
                "{body}"
            );
        }
    }
}

#[tokio::test]
async fn only_a_404_about_the_resource_itself_is_absence() {
    let (arm, client) = start();
    let spoke = arm.spoke(1);
    let gone = format!("{}-gone", spoke.group);
    let zone = format!("{}/providers/Microsoft.Network/privateDnsZones/gone.io", spoke.group);
    for listing in [
        client.read(Kind::Network, &format!("{}-gone", spoke.vnet)).await,
        client.read(Kind::Group, &gone).await,
        client.read(Kind::ZoneContents, &zone).await,
        client.list(Kind::Table, Filter::Group(GroupId::new(&gone))).await,
    ] {
        let listing = listing.unwrap();
        assert!(listing.resources.iter().count() == 0 && listing.unreadable.is_empty());
    }

    let from_a_proxy = Reply { status: 404, body: "<html>".into(), ..Reply::default() };
    for reply in [Reply::error(404, "SubscriptionNotFound", "no"), from_a_proxy] {
        arm.fail("GET", &spoke.vnet, 1, reply);
        assert_fails(client.read(Kind::Network, &spoke.vnet).await, "Failed", "404");
    }
    let not_found = Reply::error(404, "ResourceGroupNotFound", "no");
    arm.fail("GET", "/virtualNetworks", 1, not_found.clone());
    assert_fails(client.list(Kind::Network, Filter::All).await, "Failed", "404");
    arm.set(|settings| settings.page_size = 1);
    arm.before(move |_, call| call.query.contains_key("$skipToken").then(|| not_found.clone()));
    let node_group = Filter::Group(GroupId::new(&spoke.aks.node_group));
    assert_fails(client.list(Kind::Table, node_group).await, "Failed", "404");
}

#[tokio::test]
async fn names_stay_text_in_urls() {
    let (arm, client) = start();
    let table = arm.table(&arm.group(SUBSCRIPTION, "grüne (1)"), "a b?c#d%2Fe&f\\g");
    assert_eq!(client.read(Kind::Table, &table).await.unwrap().resources.tables.len(), 1);
    arm.take_calls();
    for name in ["..", ".", "a\nb"] {
        let id = table.replace("grüne (1)", name);
        assert_fails(client.read(Kind::Table, &id).await, "Failed", "not an Azure resource id");
    }
    assert_fails(client.read(Kind::Nat, &table).await, "Failed", "no such thing");
    assert!(arm.take_calls().is_empty());
}
