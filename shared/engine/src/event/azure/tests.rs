//! All events here are synthetic.

use netmend_core::id::Scope;
use netmend_core::work::Focus;
use serde_json::json;

use super::*;

const GROUP: &str = "/subscriptions/S1/resourcegroups/Hub";
const SUBNET_WRITE: &str = "Microsoft.Network/virtualNetworks/subnets/write";

fn network(path: &str) -> String {
    format!("{GROUP}/providers/Microsoft.Network/{path}")
}

fn event(event_type: &str, operation: &str, subject: &str) -> Value {
    json!({
        "id": "e1", "eventType": event_type, "subject": subject,
        "eventTime": "2026-01-02T03:04:05.1234567Z",
        "data": { "operationName": operation, "resourceUri": subject },
    })
}

fn subnet_write() -> Value {
    event(WRITTEN, SUBNET_WRITE, &network("virtualNetworks/v/subnets/s"))
}

fn work(event: &Value) -> Option<Work> {
    match decode(event).unwrap().remove(0) {
        Request::Work(work) => Some(work),
        _ => None,
    }
}

#[test]
fn an_event_names_the_top_level_resource() {
    for (path, kind, effect) in [
        ("virtualNetworks/v", Kind::Network, Effect::MayDetach),
        ("virtualNetworks/v/subnets/s", Kind::Network, Effect::MayDetach),
        ("virtualNetworks/v/virtualNetworkPeerings/p", Kind::Network, Effect::Changed),
        ("routeTables/t/routes/r", Kind::Table, Effect::Changed),
        ("natGateways/n", Kind::Nat, Effect::Changed),
        ("publicIpAddresses/a", Kind::Address, Effect::Changed),
        ("privateDnsZones/z.io/virtualNetworkLinks/l", Kind::Zone, Effect::Changed),
        ("privateDnsZones/z.io/A/apiserver", Kind::Zone, Effect::Changed),
        ("applicationGateways/g", Kind::AppGateway, Effect::Changed),
    ] {
        let segments: Vec<_> = path.split('/').collect();
        let types: Vec<_> = segments.iter().copied().step_by(2).collect();
        let operation = format!("microsoft.network/{}/WRITE", types.join("/"));
        let work = work(&event(WRITTEN, &operation, &network(path))).unwrap();
        let id = ResourceId::new(&network(&segments[..2].join("/")));
        assert_eq!((work.scope, work.focus), (Scope::azure("s1"), Focus::Resource { kind, id }));
        assert_eq!(work.trigger.unwrap().effect, effect, "{path}");
    }
}

#[test]
fn a_tag_write_names_the_tagged_resource_and_detaches_nothing() {
    for (id, kind) in [(network("virtualNetworks/v"), Kind::Network), (GROUP.into(), Kind::Group)] {
        for suffix in ["", "/providers/Microsoft.Resources/tags/default"] {
            let event = event(WRITTEN, "Microsoft.Resources/tags/write", &format!("{id}{suffix}"));
            let work = work(&event).unwrap();
            assert_eq!(work.focus, Focus::Resource { kind, id: ResourceId::new(&id) });
            assert_eq!(work.trigger.unwrap().effect, Effect::Changed);
        }
    }
}

#[test]
fn only_a_table_group_or_cluster_that_would_not_go_is_a_sign_of_leaving() {
    let cluster = format!("{GROUP}/providers/Microsoft.ContainerService/managedClusters/c");
    for (operation, subject, leaving) in [
        ("Network/routeTables", network("routeTables/t"), true),
        ("Resources/subscriptions/resourcegroups", GROUP.into(), true),
        ("ContainerService/managedClusters", cluster.clone(), true),
        ("ContainerService/managedClusters/agentPools", format!("{cluster}/agentPools/p"), false),
        ("Network/routeTables/routes", network("routeTables/t/routes/r"), false),
        ("Network/virtualNetworks", network("virtualNetworks/v"), false),
        ("Resources/tags", format!("{cluster}{TAGS_SUFFIX}"), false),
    ] {
        let work = work(&event(DELETE_FAILED, &format!("Microsoft.{operation}/delete"), &subject));
        assert_eq!(
            work.map(|w| w.trigger.unwrap().effect),
            leaving.then_some(Effect::DeleteFailed)
        );
    }
}

#[test]
fn unrelated_events_and_our_own_are_ignored() {
    let disk = format!("{GROUP}/providers/Microsoft.Compute/disks/d");
    let mut own = subnet_write();
    own["data"]["httpRequest"] =
        json!({ "clientRequestId": format!("{OWN_REQUEST_PREFIX}8000-0") });
    for event in [
        own,
        event("Microsoft.Resources.ResourceWriteFailure", SUBNET_WRITE, GROUP),
        event("Microsoft.EventGrid.SubscriptionValidationEvent", "", ""),
        event(WRITTEN, "Microsoft.Compute/disks/write", &disk),
        event(WRITTEN, "Microsoft.Resources/tags/write", &disk),
        event(WRITTEN, "Microsoft.Resources/tags/write", "/subscriptions/s1"),
        event(WRITTEN, "Microsoft.Network/virtualNetworkGateways/write", GROUP),
    ] {
        assert_eq!(work(&event), None, "{event}");
    }
}

#[test]
fn both_schemas_and_any_quoting_give_the_same_work() {
    let claims = json!({ "appid": "an-app", "xms_mirid": "/an/identity" });
    let mut grid = subnet_write();
    grid["data"]["claims"] = claims.clone();
    let cloud_event = json!({
        "id": "e1", "type": WRITTEN, "subject": grid["subject"], "time": grid["eventTime"],
        "data": { "authorization": json!({ "action": SUBNET_WRITE }).to_string(),
                  "claims": claims.to_string(), "httpRequest": "{request}" },
    });
    let expected = work(&grid).unwrap();
    let trigger = expected.trigger.clone().unwrap();
    assert_eq!((&*trigger.id, &*trigger.writer.unwrap().identity), ("e1", "/an/identity"));
    assert_eq!(trigger.at.unwrap().to_string(), "2026-01-02T03:04:05.1234567Z");
    let quoted_twice = json!(json!(grid.to_string()).to_string());
    for form in [cloud_event, json!([grid]), quoted_twice] {
        assert_eq!(work(&form).as_ref(), Some(&expected));
    }
}

#[test]
fn a_malformed_event_says_what_it_lacks() {
    for (event, lacks) in [
        (json!(7), "eventType"),
        (json!({ "eventType": WRITTEN, "data": [] }), "operationName"),
        (event(WRITTEN, SUBNET_WRITE, ""), "resourceUri"),
        (event(WRITTEN, SUBNET_WRITE, "vpc-1"), "subscription"),
    ] {
        assert!(decode(&event).unwrap_err().to_string().contains(lacks));
    }
}
