//! `plan --output terraform`, given to the real Terraform.

use netmend_tests::aws::{Moto, REGION};
use netmend_tests::azure::{Arm, SUBSCRIPTION, subnet};
use netmend_tests::process;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::terraform::{Terraform, succeed};

/// A name that would end a comment or a string, and then run as code.
const AWKWARD: &str = "a\" ${file(\"x\")} %{ if }\nresource \"b\" {";

/// The CLI, with a policy that enforces at once.
fn netmend(env: Vec<(&'static str, String)>, cloud: &str) -> impl Fn(&str) -> String + use<> {
    let folder = TempDir::new().unwrap();
    let ledger = url::Url::from_file_path(folder.path().join("ledger")).unwrap();
    let policy = format!(
        "version = 1\nledger = '{ledger}'\nenforce = ['associate', 'mirror']\nlimits.settle = '0s'\n{cloud}"
    );
    std::fs::write(folder.path().join("netmend.toml"), policy).unwrap();
    move |line| {
        let mut command = process::command(process::binary("netmend"));
        succeed(command.current_dir(&folder).envs(env.clone()).args(line.split(' ')))
    }
}

#[test]
fn on_aws_the_code_and_its_imports_apply_and_leave_both_plans_empty() {
    let moto = Moto::alone();
    let cluster = moto.cluster("shop", &[]);
    moto.tag(&cluster.tables[0], &[("Name", AWKWARD)]);
    let netmend = netmend(moto.env(), &format!("aws.regions = ['{REGION}']"));
    let asks = [("netmend-associate", "shop"), ("Name", AWKWARD)];
    let made = moto.subnet(&cluster.vpc, "10.0.100.0/24", 'a', &asks);
    netmend("apply --yes");
    let planned = moto.subnet(&cluster.vpc, "10.0.101.0/24", 'b', &asks);
    let held = moto.subnet(&cluster.vpc, "10.0.102.0/24", 'b', &asks);
    netmend(&format!("hold {held}"));
    moto.proxy.forget_calls();

    let code = netmend("plan --output terraform");
    assert_eq!(moto.proxy.writes(), [""; 0]);
    let terraform = Terraform::init(".", &[("main.tf", &code)]).against(&moto);
    terraform.run(&["fmt", "-check"]);
    let plan = terraform.plan();
    let imports = plan.changes().filter(|(_, change)| change["importing"].is_object());
    assert_eq!(
        (plan.changes().count(), imports.count(), plan.changed().len()),
        (2, 1, 1),
        "{code}"
    );
    terraform.apply();

    assert_eq!(moto.proxy.writes(), ["AssociateRouteTable"]);
    assert_eq!([&made, &planned].map(|id| moto.table_of(id).unwrap()), cluster.tables);
    assert_eq!(moto.table_of(&held), None);
    assert_eq!(terraform.plan().changed(), [""; 0]);
    assert!(netmend("plan --check").contains("No changes"));
}

#[test]
fn on_aws_a_subnet_that_is_to_move_is_imported_where_it_is_and_then_moved() {
    let moto = Moto::alone();
    let cluster = moto.cluster("shop", &[]);
    let netmend = netmend(moto.env(), &format!("aws.regions = ['{REGION}']"));
    let subnet = moto.subnet(&cluster.vpc, "10.0.100.0/24", 'a', &[("netmend-associate", "shop")]);
    netmend("apply --yes");
    let other = moto.table(&cluster.vpc, &[("kubernetes.io/cluster/next", "owned")]);
    moto.route(&other, "0.0.0.0/0", &cluster.nats[0]);
    moto.tag(&subnet, &[("netmend-associate", "next")]);

    let code = netmend("plan --output terraform");
    let terraform = Terraform::init(".", &[("main.tf", &code)]).against(&moto);
    moto.proxy.forget_calls();
    terraform.apply();
    assert_eq!(moto.proxy.writes(), ["ReplaceRouteTableAssociation"], "{code}");
    assert_eq!(moto.table_of(&subnet), Some(other));
    assert_eq!(terraform.plan().changed(), [""; 0]);
    assert!(netmend("plan --check").contains("No changes"));
}

#[test]
fn on_azure_the_code_is_valid_and_names_stay_text() {
    let arm = Arm::start();
    arm.serve_probes();
    let netmend = netmend(arm.env().into(), &format!("azure.subscriptions = ['{SUBSCRIPTION}']"));
    arm.spoke(1);
    netmend("apply --yes");
    // Azure allows no such name, but a snapshot is a file that anybody can make.
    let group = arm.group(SUBSCRIPTION, "it's (a) \"${group}\" %{x}");
    let vnet = arm.vnet(
        &group,
        "spoke-1",
        "10.1.0.0/16",
        &[("nodes", "10.1.0.0/22"), ("gateway", "10.1.4.0/24")],
    );
    arm.tag(&vnet, "netmend-associate", "gateway");
    arm.aks(&group, "shop", &subnet(&vnet, "nodes"), "10.244.0.0/16");

    let code = netmend("plan --output terraform");
    assert_eq!(
        (code.matches("\nresource ").count(), code.matches("\nimport {").count()),
        (2, 1),
        "{code}"
    );
    let terraform = Terraform::init(".", &[("main.tf", &code)]);
    let report: Value = terraform.run(&["validate", "-json"]).parse().unwrap();
    assert_eq!(report["diagnostics"], json!([]), "{code}");
    terraform.run(&["fmt", "-check"]);

    // Terraform must read back the very id.
    let line =
        code.lines().find(|line| line.contains("subnet_id") && line.contains("it's")).unwrap();
    let output = format!("output \"id\" {{\n{}\n}}", line.replacen("subnet_id", "value", 1));
    let reader = Terraform::init(".", &[("main.tf", &output)]);
    assert_eq!(*reader.plan().output("id"), json!(subnet(&vnet, "gateway")));
}

#[test]
fn on_azure_a_repaired_node_subnet_is_listed_and_no_subnet_is_ever_detached() {
    let arm = Arm::start();
    arm.serve_probes();
    let netmend = netmend(arm.env().into(), &format!("azure.subscriptions = ['{SUBSCRIPTION}']"));
    let spoke = arm.spoke(1);
    netmend("apply --yes");
    assert!(!netmend("plan --output terraform").contains(&spoke.node_subnet));
    arm.attach(&spoke.node_subnet, None);
    for _ in 0..2 {
        netmend("apply --yes");
    }
    let import = format!("  id = \"{}\"", spoke.node_subnet);
    assert!(netmend("plan --output terraform").contains(&import));

    arm.tag(&spoke.vnet, "netmend-prefer", "mirror");
    let code = netmend("plan --output terraform");
    assert!(
        code.contains("# Subnet spoke-1/gateway") && !code.contains(&spoke.gateway_subnet),
        "{code}"
    );
}
