//! Dead clusters' whole networks, with no more than the role that teardown is granted.

use netmend_tests::azure::{CAPZ, OPENSHIFT};
use serde_json::json;

use super::*;

const KEYWORDS: &str = "nat route-table dns teardown";

fn deployment() -> Deployment {
    Deployment::with(&["cleanup", "teardown"], &format!("{AT_ONCE}\nteardown_grace = '0s'"), [])
}

#[tokio::test]
async fn each_tools_network_ends_with_no_gateway_and_no_zone_and_keeps_its_address_until_it_is_named()
 {
    for tool in [CAPZ, OPENSHIFT] {
        let app = deployment();
        let (arm, dead) = (&app.arm, app.arm.dead_cluster(tool, "ci"));
        assert_eq!(app.deliver().await, NONE);

        arm.tag(&dead.group, "netmend-cleanup", KEYWORDS);
        let writes = app.deliver().await;
        for id in [&dead.nat, &dead.table, &dead.link, &dead.zone] {
            assert!(!arm.exists(id), "{id}: {writes:?}");
        }
        assert!(arm.exists(&dead.address));
        assert!(arm.get(&dead.nodes)["properties"]["networkSecurityGroup"]["id"].is_string());
        assert_eq!(app.sweep().await, NONE);

        arm.tag(&dead.group, "netmend-cleanup", &format!("{KEYWORDS} address"));
        assert_eq!(app.deliver().await, ["DELETE pip-ci-node-natgw-1 202"]);
    }
}

#[tokio::test]
async fn what_can_wake_or_is_still_used_stays() {
    let app = deployment();
    let arm = &app.arm;
    let all = ["endpoint", "delegated", "zero"].map(|name| arm.dead_cluster(CAPZ, name));
    let [endpoint, delegated, zero] = &all;
    arm.set_property(
        &endpoint.nodes,
        "privateEndpoints",
        json!([{ "id": format!("{}/pe", endpoint.group) }]),
    );
    let to =
        json!([{ "name": "apps", "properties": { "serviceName": "Microsoft.Web/serverFarms" } }]);
    arm.set_property(&delegated.nodes, "delegations", to);
    let addresses = json!([{ "properties": { "subnet": { "id": zero.nodes } } }]);
    let interfaces = json!([{ "properties": { "ipConfigurations": addresses } }]);
    let profile = json!({ "networkProfile": { "networkInterfaceConfigurations": interfaces } });
    arm.resource(
        &zero.group,
        "Compute/virtualMachineScaleSets/agents",
        json!({ "virtualMachineProfile": profile }),
    );
    all.iter().for_each(|dead| arm.tag(&dead.group, "netmend-cleanup", KEYWORDS));
    assert_eq!(app.deliver().await, NONE);
    assert_eq!(app.sweep().await, NONE);
}
