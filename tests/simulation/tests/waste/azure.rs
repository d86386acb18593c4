//! Empty VNets, leftover load balancers, dead peerings and zones that nothing can resolve.

use netmend_core::id::ResourceId;
use netmend_core::report::Status;

use super::{audit, clusters, entry, snapshot, waste};

const VNET: &str = r#"[azure]
    vnet.old = { range = "10.0.0.0/16" }
    address.pip = {}
    nat.gw = { address = "pip" }
    subnet.a = { vnet = "old", range = "10.0.0.0/24", nat = "gw" }
"#;

const BALANCER: &str = "machine.api = { load_balancer = true, owner = 'capz ci' }\n";

#[test]
fn an_empty_vnet_is_listed_with_its_gateways() {
    assert_eq!(waste(&audit(VNET, &[])), ["gw 32.85", "old", "pip 3.65"]);
    assert_eq!(waste(&audit(&VNET.replace(", nat = \"gw\"", ""), &[])), ["gw 32.85"]);
}

#[test]
fn a_vnet_with_any_sign_of_use_is_no_waste() {
    for sign in [
        "subnet.b = { range = '10.0.1.0/24', occupied = true }",
        "subnet.b = { range = '10.0.1.0/24', delegations = ['Microsoft.Web/serverFarms'] }",
        "machine.vm = { subnet = 'a' }",
        "machine.pool = { subnet = 'a', empty = true }",
        "aks.shop = { subnet = 'a', pods = '10.244.0.0/16', nodes = 0, overlay = true }",
    ] {
        assert_eq!(waste(&audit(&format!("{VNET}{sign}"), &[])), [""; 0], "{sign}");
    }
    for command in [
        "carry gw",
        "fail-list traffic",
        "deny-list traffic",
        "fail-list machine",
        "fail-list cluster",
    ] {
        assert_eq!(waste(&audit(VNET, &[command])), [""; 0], "{command}");
    }
}

#[test]
fn a_leftover_balancer_changes_what_the_audit_says_and_not_what_is_planned() {
    let asked = "owner = 'capz ci', tags.netmend-cleanup = 'nat teardown',";
    let owned = VNET.replace("nat.gw = {", &format!("nat.gw = {{ {asked}"));
    let owned = owned.replace("vnet.old = {", "vnet.old = { owner = 'capz ci',");
    let snapshot = snapshot(&format!("{owned}{BALANCER}"), &[]);
    let audit = snapshot.audit(&snapshot.policy);
    assert_eq!(waste(&audit), ["api 18.25", "gw 32.85", "old", "pip 3.65"]);
    assert_eq!(clusters(&audit), ["ci probably gone 54.75"]);
    assert!(!format!("{audit:?}").contains("az "), "{audit:?}");
    for finding in snapshot.plan(&snapshot.policy).findings {
        assert!(!finding.is_deleting() && finding.status != Some(Status::Planned), "{finding:?}");
    }
}

#[test]
fn a_balancer_that_may_have_a_target_keeps_its_cluster_alive() {
    let sketch = format!("{VNET}{BALANCER}nic.member = {{ subnet = 'a' }}\n");
    let mut snapshot = snapshot(&sketch, &[]);
    assert_eq!(clusters(&snapshot.audit(&snapshot.policy)), ["ci probably gone 18.25"]);
    for all in snapshot.inventory.scopes.values_mut() {
        let pool = format!("{}/backendAddressPools/nodes", all.machines[0].id);
        all.nics[0].pools.push(ResourceId::new(&pool));
    }
    assert_eq!(clusters(&snapshot.audit(&snapshot.policy)), ["ci alive 0.00"]);

    for command in ["fail-list nic", "deny-list nic", "fail-list cluster"] {
        assert_eq!(waste(&audit(&sketch, &[command])), [""; 0], "{command}");
    }
    let with_a_node = format!("{sketch}machine.node = {{ owner = 'capz ci' }}");
    assert_eq!(clusters(&audit(&with_a_node, &[])), ["ci alive 0.00"]);
    let hibernated = sketch.replace("capz ci", "gardener shoot--dev--a");
    assert_eq!(waste(&audit(&hibernated, &[])), [""; 0]);
}

#[test]
fn a_peering_is_reported_only_if_its_vnet_is_shown_to_be_deleted() {
    let sketch = "[azure]
        vnet.hub = { range = '10.0.0.0/16', peers = ['spoke'] }
        vnet.spoke = { range = '10.1.0.0/16' }";
    let found = |is_deleted: bool, is_connected: bool, elsewhere: bool| {
        let mut snapshot = snapshot(sketch, &[]);
        for all in snapshot.inventory.scopes.values_mut() {
            all.networks.retain(|it| !is_deleted || it.id.name() == "hub");
            let peering = &mut all.networks[0].peerings[0];
            peering.connected = is_connected;
            if elsewhere {
                peering.remote.0 = ResourceId::new(
                    &peering.remote.as_str().replace("/subscriptions/0", "/subscriptions/9"),
                );
            }
        }
        snapshot.audit(&snapshot.policy)
    };
    let dead = found(true, false, false);
    assert_eq!(waste(&dead).len(), 1);
    assert!(dead.entries[0].finding.message.contains("spoke, which has been deleted"));
    for audit in [found(false, false, false), found(true, true, false), found(true, false, true)] {
        assert_eq!(waste(&audit), [""; 0]);
    }
}

#[test]
fn a_live_clusters_zone_is_mentioned_only_if_nothing_can_resolve_it() {
    let sketch = |dns: &str| {
        format!(
            "[azure]
            vnet.corp = {{ range = '10.1.0.0/16', dns = [{dns}] }}
            machine.node = {{ owner = 'capz shop' }}
            zone.'shop.capz.io' = {{ owner = 'capz shop', records = ['apiserver A'], links = ['corp'] }}"
        )
    };
    let advice = |dns| {
        let snapshot = snapshot(&sketch(dns), &[]);
        format!("{:?}", snapshot.explain_typed(&snapshot.policy, "shop.capz.io").unwrap().next)
    };
    let unusable = audit(&sketch("'10.0.0.53'"), &[]);
    assert!(entry(&unusable, "shop.capz.io").finding.message.contains("netmend fix --delete"));
    assert_eq!(unusable.suggestions()[0].value, "linked-dns");
    assert!(advice("'10.0.0.53'").contains("netmend-cleanup=linked-dns"));
    for dns in ["", "'168.63.129.16'", "'10.1.0.53'"] {
        assert_eq!(waste(&audit(&sketch(dns), &[])), [""; 0], "{dns}");
        assert!(!advice(dns).contains("linked-dns"), "{dns}");
    }
}
