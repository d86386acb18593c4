//! Rules and a management group, in the deployed function.

use netmend_tests::azure::{OTHER_SUBSCRIPTION, Reply, SUBSCRIPTION};
use serde_json::json;

use super::{Deployment, NONE, lines};

const POLICY: &str = "version = 1\nazure.management_groups = ['platform']\nlimits.settle = '0s'\n\
    [[rules]]\nname = 'dev'\nmatch.tags.env = 'dev'\nenforce = ['associate']\n\
    values.netmend-associate = '@nodes @app-gateway'";

#[tokio::test]
async fn a_subscription_that_joins_the_group_has_its_events_and_sweeps_acted_on() {
    let app = Deployment::of(POLICY.to_owned(), []);
    let arm = &app.arm;
    arm.manage("platform", &[OTHER_SUBSCRIPTION]);
    let spoke = arm.spoke(1);
    arm.edit(&spoke.vnet, |vnet| vnet["tags"] = json!({ "env": "dev" }));
    assert_eq!(app.deliver().await, NONE);
    assert_eq!(app.sweep().await, NONE);

    arm.heal();
    arm.manage("platform", &[OTHER_SUBSCRIPTION, SUBSCRIPTION]);
    arm.tag(&spoke.vnet, "team", "web");
    assert_eq!(app.deliver().await.len(), 1);
    arm.attach(&spoke.gateway_subnet, None);
    assert_eq!(app.sweep().await.len(), 1);
    assert!(arm.table_of(&spoke.gateway_subnet).is_some());
}

#[tokio::test]
async fn a_sweep_that_cannot_read_the_group_counts_a_failure() {
    let app = Deployment::of(POLICY.to_owned(), []);
    app.arm.fail(
        "GET",
        "/descendants",
        usize::MAX,
        Reply::error(403, "AuthorizationFailed", "No."),
    );
    assert_eq!(app.sweep().await, NONE);
    let [metrics] = &lines(&app.host, "metrics")[..] else { panic!("not one line of metrics") };
    assert_eq!((&metrics["failures"], &metrics["sweep_succeeded"]), (&json!(1), &json!(false)));
}
