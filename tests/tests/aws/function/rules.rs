//! Rules and an organisation, in the deployed function.

use netmend_tests::aws::{Moto, Reply, events};
use serde_json::json;

use super::{Function, WITH_BUS};

#[test]
fn a_tag_that_a_rule_matches_on_is_acted_on_like_netmends_own() {
    let moto = Moto::start();
    let cluster = moto.cluster("shop", &[]);
    let subnet = moto.subnet(&cluster.vpc, "10.0.100.0/24", 'b', &[("Role", "ingress")]);
    let rule = "[[rules]]\nname = 'ingress'\nmatch.tags.role = 'ingress'\n\
                values.netmend-associate = 'shop'\nenforce = ['associate']";
    let function = Function::deploy(&moto, &[], rule);

    assert_eq!(function.deliver("work", [events::create_tags(&subnet, "team", "web")]), [""; 0]);
    assert_eq!(moto.table_of(&subnet), None);
    assert_eq!(
        function.deliver("work", [events::create_tags(&subnet, "Role", "ingress")]),
        [""; 0]
    );
    assert_eq!(moto.table_of(&subnet).as_ref(), Some(&cluster.tables[1]));
}

#[test]
fn an_account_without_its_role_is_a_failure_but_does_not_repeat_the_whole_sweep() {
    let moto = Moto::start();
    let accounts = json!({ "Accounts": [{ "Id": "222222222222", "State": "ACTIVE" }] });
    moto.proxy
        .on(move |call| (call.action == "ListAccounts").then(|| Reply::ok(accounts.to_string())));
    moto.proxy.fail("AssumeRole", 403, "AccessDenied");
    let policy = "aws.regions = ['*']\naws.organization.role = 'netmend'";
    let function = Function::deploy_with(&moto, &[], policy, WITH_BUS);

    assert_eq!(function.deliver("work", [events::schedule()]), [""; 0]);
    assert_eq!(function.metric("Failures"), [1]);
    let queued = function.published("netmend work");
    assert!(queued.len() > 10, "{queued:?}");
    assert!(queued.iter().all(|work| work["scope"].as_str().unwrap().contains(&moto.account)));

    moto.proxy.heal();
    moto.proxy.fail("ListAccounts", 403, "AccessDeniedException");
    assert_eq!(function.deliver("work", [events::schedule()]).len(), 1);
}
