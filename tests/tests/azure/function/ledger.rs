use netmend_tests::azure::{Azurite, Loopback, Reply, TOKEN};

use super::*;

/// Three instances get every event at once. Between them they must keep to one limit, and a new
/// instance must know what they did.
async fn instances_share(mut app: Deployment) {
    let spokes: Vec<_> = (0..6).map(|number| app.arm.spoke(number)).collect();
    let (hosts, events) = ([app.instance(), app.instance(), app.instance()], app.arm.take_events());
    futures::future::join_all(hosts.iter().map(|host| host.handle(&events))).await;
    app.sweep().await;
    let served = spokes.iter().filter(|spoke| app.arm.table_of(&spoke.gateway_subnet).is_some());
    assert!(served.count() <= 4);

    app.env.push(("NETMEND_POLICY_TOML", app.env[0].1.replace("max_changes = 4", "")));
    app.host = app.instance();
    app.sweep().await;
    assert!(spokes.iter().all(|spoke| app.arm.table_of(&spoke.gateway_subnet).is_some()));

    // Only the ledger knows that this subnet was on a firewall's table.
    let firewall = app.arm.table(&spokes[0].group, "firewall");
    app.arm.attach(&spokes[0].node_subnet, Some(&firewall));
    app.sweep().await;
    app.host = app.instance();
    app.arm.attach(&spokes[0].node_subnet, None);
    app.deliver().await;
    assert_eq!(app.arm.table_of(&spokes[0].node_subnet), Some(firewall));
}

const LIMITS: &str = "settle = '0s'\nmax_changes = 4";

#[tokio::test]
async fn instances_share_a_folder() {
    instances_share(Deployment::with(&["associate"], LIMITS, [])).await;
}

#[tokio::test]
async fn instances_share_a_blob_container() {
    let azurite = Azurite::start().await;
    instances_share(Deployment::with(&["associate"], LIMITS, azurite.env())).await;
}

#[tokio::test]
async fn storage_gets_the_managed_identitys_token_and_no_ledger_means_no_write() {
    let (seen, authorizations) = std::sync::mpsc::channel();
    let storage = Loopback::start(move |call| {
        seen.send(call.header("authorization").map(str::to_owned)).unwrap();
        Reply::error(403, "AuthorizationPermissionMismatch", "No.")
    });
    let env = [
        ("NETMEND_LEDGER", "az://ledger/netmend"),
        ("AZURE_STORAGE_ACCOUNT_NAME", "account"),
        ("AZURE_STORAGE_ENDPOINT", storage.url()),
        ("AZURE_ALLOW_HTTP", "true"),
        ("NETMEND_LOG", "trace"),
    ];
    let app =
        Deployment::with(&["associate"], AT_ONCE, env.map(|(key, value)| (key, value.into())));
    app.arm.spoke(1);
    assert_eq!(app.sweep().await, NONE);
    assert_eq!(authorizations.try_recv().unwrap(), Some(format!("Bearer {TOKEN}")));
    assert!(!app.host.output().contains(TOKEN));
}
