//! infra/azure, with a mock provider: there is no emulator to apply it to.

use std::fs;
use std::sync::LazyLock;

use itertools::{Itertools, iproduct};
use netmend_core::id::{Account, Provider};
use netmend_core::permissions::AzureRole;
use netmend_core::policy::Feature;
use netmend_engine::event::Request;
use netmend_engine::event::azure::{EVENT_TYPES, decode, operation_prefixes};
use netmend_tests::process;
use serde_json::{Value, json};

use crate::policy::FEATURES;
use crate::terraform::{Plan, Terraform, policy_in};

fn enforce_lists() -> Vec<Vec<Feature>> {
    let some = FEATURES.into_iter().powerset().filter(|list| !matches!(list.len(), 2..=4));
    some.chain([vec![Feature::Cleanup, Feature::Teardown]]).collect()
}

/// One installation for each of [`enforce_lists`].
static PLAN: LazyLock<Plan> = LazyLock::new(|| {
    let files = [
        ("main.tf", include_str!("fixtures/azure.tf")),
        ("main.tftest.hcl", include_str!("fixtures/azure.tftest.hcl")),
    ];
    let terraform = Terraform::init(".", &files);
    terraform.set(&json!({ "lists": enforce_lists() }));
    terraform.test_plans().remove(0)
});

fn strings(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| item.as_str().unwrap()).collect()
}

#[test]
fn the_example_is_valid() {
    let report = Terraform::init("infra/azure/example", &[]).run(&["validate", "-json"]);
    assert_eq!(serde_json::from_str::<Value>(&report).unwrap()["diagnostics"], json!([]));
}

#[test]
fn the_module_passes_its_own_tests() {
    let report = Terraform::init("infra/azure", &[]).run(&["test"]);
    assert!(report.contains("Success!") && !report.contains(" 0 passed"), "{report}");
}

#[test]
fn the_role_is_the_one_that_netmend_prints_for_the_deployed_policy() {
    for (index, list) in enforce_lists().into_iter().enumerate() {
        let planned = |name| PLAN.one(&format!("module.netmend[{index}].{name}"));
        let app = planned("azurerm_function_app_flex_consumption");
        let policy = policy_in(&app["app_settings"]["NETMEND_POLICY_TOML"]);
        assert_eq!(policy.enforce, list.into_iter().collect());

        let role = planned("module.role[0].azurerm_role_definition");
        let (granted, printed) = (&role["permissions"][0], json!(AzureRole::new(&policy)));
        assert_eq!(granted["actions"], printed["Actions"]);
        assert_eq!(granted["data_actions"], Value::Null);
        assert_eq!(role["assignable_scopes"], printed["AssignableScopes"]);
    }
}

#[test]
fn a_subscription_gets_what_can_apply_in_it_and_a_group_gets_the_union() {
    let files = [
        ("main.tf", include_str!("fixtures/management-group.tf")),
        ("main.tftest.hcl", include_str!("fixtures/management-group.tftest.hcl")),
    ];
    let plans = Terraform::init(".", &files).test_plans();
    let (enforcing, reporting) = plans.iter().collect_tuple().unwrap();
    let granted = |plan: &Plan| {
        let app = plan.one("module.netmend.azurerm_function_app");
        let policy = policy_in(&app["app_settings"]["NETMEND_POLICY_TOML"]);
        let within = |start| {
            let id = format!("{start}-0000-0000-0000-000000000000");
            policy.within(&Account::new(Provider::Azure, &id))
        };
        let roles = [
            ("netmend.module.role[0]", within("aaaaaaaa"), 0),
            ("further.module.role", within("bbbbbbbb"), 1),
            (r#"netmend.module.group_role["platform"]"#, policy.clone(), 2),
        ];
        roles.map(|(module, policy, place)| {
            let role = plan.one(&format!("module.{module}.azurerm_role_definition"));
            let assigned = plan.one(&format!("module.{module}.azurerm_role_assignment"));
            let printed = json!(AzureRole::new(&policy));
            assert_eq!(role["permissions"][0]["actions"], printed["Actions"], "{module}");
            assert_eq!(role["assignable_scopes"], json!([printed["AssignableScopes"][place]]));
            assert_eq!(assigned["scope"], printed["AssignableScopes"][place]);
            printed["Actions"].clone()
        })
    };
    assert!(granted(enforcing).iter().all_unique());
    for actions in granted(reporting) {
        assert!(strings(&actions).iter().all(|action| action.ends_with("/read")), "{actions}");
    }
}

#[test]
fn every_queue_and_setting_that_the_package_names_is_deployed() {
    let settings = &PLAN.one("module.netmend[0].azurerm_function_app")["app_settings"];
    let queues = PLAN.all("module.netmend[0].azurerm_storage_queue");
    let mut checked = 0;
    for function in fs::read_dir(process::root().join("functions/azure/host")).unwrap() {
        let Ok(text) = fs::read(function.unwrap().path().join("function.json")) else { continue };
        let function: Value = serde_json::from_slice(&text).unwrap();
        for binding in function["bindings"].as_array().unwrap() {
            if let Some(connection) = binding["connection"].as_str() {
                assert!(queues.iter().any(|queue| queue["name"] == binding["queueName"]));
                assert_eq!(connection, "NetmendQueue", "the provider writes to the host's own");
                assert_eq!(settings[format!("{connection}__credential")], "managedidentity");
                assert!(settings[format!("{connection}__queueServiceUri")].is_string());
                checked += 1;
            } else if let Some(schedule) = binding["schedule"].as_str() {
                assert_eq!(settings[schedule.trim_matches('%')], "0 */10 * * * *");
                checked += 1;
            }
        }
    }
    assert!(checked >= 5);
}

/// The host takes a setting that is there for a connection string, even if it is empty.
#[test]
fn no_setting_is_empty_or_hides_a_connections_identity() {
    let settings = &PLAN.one("module.netmend[0].azurerm_function_app")["app_settings"];
    for (name, value) in settings.as_object().unwrap() {
        assert_ne!(value, "", "{name}");
        if let Some((connection, _)) = name.split_once("__") {
            assert!(settings.get(connection).is_none(), "{connection}");
        }
    }
}

#[test]
fn the_policy_names_the_app() {
    let app = PLAN.one("module.netmend[0].azurerm_function_app");
    let named = policy_in(&app["app_settings"]["NETMEND_POLICY_TOML"]).azure.unwrap().function;
    let [group, name] = ["resource_group_name", "name"].map(|key| app[key].as_str().unwrap());
    let subscription = "/subscriptions/aaaaaaaa-0000-0000-0000-000000000000";
    let id = format!("{subscription}/resourceGroups/{group}/providers/Microsoft.Web/sites/{name}");
    assert_eq!(json!(named), id);
}

/// Whether `terraform graph` has a path from one resource to another.
fn waits_for(graph: &str, from: &str, to: &str) -> bool {
    let edge = format!("{from:?} -> ");
    let mut next = graph.lines().filter_map(|line| line.trim().strip_prefix(&edge));
    from == to || next.any(|next| waits_for(graph, next.trim_matches(['"', ';']), to))
}

/// Terraform creates in this order, and destroys in the reverse.
#[test]
fn each_step_waits_for_what_it_needs() {
    let graph = Terraform::init("infra/azure", &[]).run(&["graph"]);
    let app = "azurerm_function_app_flex_consumption.this";
    for (later, earlier) in [
        (app, "module.role.azurerm_role_definition.this"),
        (app, "module.role.azurerm_role_assignment.this"),
        (app, "azurerm_role_assignment.webhook"),
        (app, "azurerm_private_endpoint.storage"),
        ("terraform_data.package", "terraform_data.host_storage"),
        (
            "module.events.azurerm_eventgrid_system_topic_event_subscription.this",
            "terraform_data.package",
        ),
        ("azurerm_application_insights.this", "terraform_data.smart_detection"),
        ("terraform_data.smart_detection", "azurerm_resource_group.this"),
    ] {
        assert!(waits_for(&graph, later, earlier), "{later} after {earlier}");
        assert!(!waits_for(&graph, earlier, later));
    }
}

#[test]
fn the_filters_pass_what_netmend_acts_on_and_drop_the_rest() {
    let deployed =
        PLAN.one("module.netmend[0].module.events[0].azurerm_eventgrid_system_topic_event_");
    let types = strings(&deployed["included_event_types"]);
    let filters = deployed["advanced_filter"][0].as_object().unwrap().iter();
    let (operator, filter) = filters.filter(|(_, uses)| **uses != json!([])).exactly_one().unwrap();
    let [filter] = &filter.as_array().unwrap()[..] else { panic!("{filter}") };
    assert_eq!((&**operator, &filter["key"]), ("string_begins_with", &json!("data.operationName")));
    let starts = strings(&filter["values"]);
    assert!(starts.len() <= 25, "Event Grid's limit");

    let other_types = ["ResourceWriteFailure", "ResourceActionSuccess", "ResourceDeleteCancel"];
    let other_types = other_types.map(|name| format!("Microsoft.Resources.{name}"));
    let other_starts = [
        "Microsoft.Compute/virtualMachines/",
        "Microsoft.Network/networkInterfaces/",
        "Microsoft.Network/virtualNetworkGateways/",
        "Microsoft.Resources/deployments/",
    ];
    let operations = (operation_prefixes().chain(other_starts.map(str::to_owned)))
        .flat_map(|start| [format!("{start}write"), format!("{start}child/delete").to_lowercase()]);
    let group = "/subscriptions/a/resourceGroups/b";
    for (kind, operation) in
        iproduct!(EVENT_TYPES.into_iter().chain(other_types.iter().map(|t| &**t)), operations)
    {
        // Synthetic. Event Grid compares without regard to case.
        let event =
            json!({ "eventType": kind, "subject": group, "data": { "operationName": operation } });
        let passes = types.contains(&kind)
            && starts
                .iter()
                .any(|start| operation.to_lowercase().starts_with(&start.to_lowercase()));
        let acted_on = matches!(decode(&event).unwrap()[0], Request::Work(_));
        // The one pairing that a list of types and a list of operations cannot leave out.
        let failed_untagging = kind.ends_with("DeleteFailure") && operation.contains("/tags/");
        assert_eq!(passes, acted_on || failed_untagging, "{event}");
    }
}
