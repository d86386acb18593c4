//! `doctor`.

use itertools::Itertools;
use netmend_tests::aws::{ACCOUNT, Moto, REGION};
use netmend_tests::azure::Reply;
use serde_json::Value;

use crate::shell::Shell;
use crate::site::{ENFORCE, Site, aws_section, azure_section, with_policy};

/// `result: message`, for each check of that name.
fn results(shell: &Shell, status: i32, name: &str) -> String {
    let report = shell.run("doctor -o json").exits(status).json();
    let named = report["checks"].as_array().unwrap().iter().filter(|check| check["check"] == name);
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    named.map(|check| text(&check["result"]) + ": " + &text(&check["message"])).join("\n")
}

/// moto has no policy simulator. This one is synthetic, after IAM's API reference, and allows all but
/// `denied`. A deletion is allowed only on a resource of its own type. A service control policy locks
/// EC2 to one region.
fn simulate(moto: &Moto, denied: &'static str) {
    moto.proxy.heal();
    moto.proxy.on(move |call| {
        (call.service == "iam" && call.action == "SimulatePrincipalPolicy").then_some(())?;
        let [action, resource] =
            ["ActionNames.member.1", "ResourceArns.member.1"].map(|key| call.param(key));
        let service = action.split(':').next();
        if call.params.contains_key("ActionNames.member.2")
            || (resource != "*" && resource.split(':').nth(2) != service)
        {
            return Some(call.error(400, "InvalidInput", "These do not go together."));
        }
        let context = ["ContextKeyName", "ContextKeyValues.member.1"]
            .map(|key| call.param(&format!("ContextEntries.member.1.{key}")));
        let region = if service == Some("route53") { "us-east-1" } else { REGION };
        let misplaced = action == "ec2:DeleteNatGateway" && !resource.contains(":natgateway/");
        let decision = match context == ["aws:RequestedRegion", region] {
            false => "explicitDeny",
            true if action == denied || misplaced => "implicitDeny",
            true => "allowed",
        };
        Some(call.result(&format!(
            "<EvaluationResults><member><EvalActionName>{action}</EvalActionName>\
             <MissingContextValues/><EvalDecision>{decision}</EvalDecision></member></EvaluationResults>"
        )))
    });
}

on_both_clouds! {
    fn doctor_reports_the_ledger_holds_and_failed_reads_and_tries_no_write(site) {
        if site.cloud == "aws" {
            simulate(site.moto(), "");
        }
        site.ok("doctor").prints("can be read and written").omits("failed").prints(" 1 unchecked");
        assert!(results(site, 0, "sweeps").starts_with("unchecked"));
        site.ok("hold --note freeze");
        assert!(results(site, 0, "holds").contains("freeze"));
        site.hide_nats();
        assert!(results(site, 1, "reads").starts_with("failed: Could not read the NAT gateway"));
        site.write("blocked", "");
        site.edit("netmend.toml", "/ledger\"", "/blocked/ledger\"");
        assert!(results(site, 1, "ledger").starts_with("failed"));
        site.assert_untouched();
    }
}

#[test]
fn iam_is_asked_what_is_missing_and_its_silence_is_not_a_pass() {
    let site = Site::aws();
    site.moto().proxy.fail("SimulatePrincipalPolicy", 403, "AccessDenied");
    let silent = results(&site, 0, "permissions");
    assert!(silent.starts_with("unchecked") && silent.contains("AccessDenied"), "{silent}");

    simulate(site.moto(), "ec2:ReleaseAddress");
    assert!(
        results(&site, 1, "permissions").starts_with("failed: IAM denies ec2:ReleaseAddress. ")
    );
    site.edit("netmend.toml", ENFORCE, r#"enforce = ["group"]"#);
    let rest = results(&site, 0, "permissions");
    assert!(rest.starts_with("ok") && rest.ends_with("conditions on ec2:CreateTags."), "{rest}");
    let calls = site.moto().proxy.every_call();
    assert!(calls.iter().all(|call| !call.is_write() && call.param("DryRun").is_empty()));
}

#[test]
fn a_role_is_simulated_by_its_full_arn_and_one_that_cannot_be_assumed_is_named() {
    let moto = Moto::start();
    simulate(&moto, "");
    let full = "arn:aws:iam::111111111111:role/ops/netmend";
    moto.proxy.on(move |call| match &*call.action {
        "GetCallerIdentity" if call.assumed => Some(call.answer(
            "<GetCallerIdentityResult><Account>111111111111</Account>\
             <Arn>arn:aws:sts::111111111111:assumed-role/netmend/netmend</Arn></GetCallerIdentityResult>",
        )),
        "GetRole" => Some(call.result(&format!("<Role><Arn>{full}</Arn></Role>"))),
        _ => call.param("RoleArn").contains("2222").then(|| call.error(403, "AccessDenied", "No.")),
    });
    let roles = format!("roles = [\"{full}\", \"arn:aws:iam::222222222222:role/netmend\"]\n");
    let shell = with_policy(moto.env(), &(aws_section() + &roles));
    let credentials = results(&shell, 1, "credentials");
    let verdicts = credentials.lines().map(|line| line.split(':').next().unwrap()).collect_vec();
    assert_eq!(verdicts, ["ok", "ok", "failed"], "{credentials}");
    let simulations = moto.proxy.calls_to("SimulatePrincipalPolicy");
    assert!(simulations.iter().any(|call| call.assumed && call.param("PolicySourceArn") == full));
    shell.ok(&format!("doctor --account {ACCOUNT}"));
}

#[test]
fn azure_roles_locks_and_kubenet_hazards_are_named() {
    let site = Site::azure();
    assert!(results(&site, 0, "no-pod-routes").starts_with("warning: spoke-1/gateway"));
    assert!(results(&site, 0, "blocks-deletion").starts_with("ok"));
    site.ok("apply --yes");
    assert!(results(&site, 0, "no-pod-routes").starts_with("ok"));
    assert!(results(&site, 0, "blocks-deletion").contains("Overlay"));

    let vault = site.network.replace("Network/virtualNetworks", "KeyVault/vaults");
    site.arm().set(|arm| arm.read_only_locks = vec![site.network.clone(), vault]);
    let locked = format!("warning: Lock keep stops every change in {}.", site.network);
    assert_eq!(results(&site, 0, "locks"), locked);
    site.deny_associating();
    assert!(
        results(&site, 1, "permissions")
            .contains("grants Microsoft.Network/routeTables/join/action.")
    );

    // Without the list of permissions, the list of machines cannot be trusted either.
    for (list, status) in [("locks", 0), ("permissions", 1)] {
        site.arm().heal();
        site.arm().set(|arm| arm.revoked.clear());
        site.arm().fail("GET", list, 9, Reply::error(403, "AuthorizationFailed", "No."));
        site.arm().serve_probes();
        assert!(results(&site, status, list).starts_with("unchecked"));
    }
}

#[test]
fn missing_credentials_say_what_to_set() {
    let shell = with_policy([], &(aws_section() + &azure_section()));
    let credentials = results(&shell, 1, "credentials");
    assert!(
        credentials.contains("AWS_PROFILE") && credentials.contains("az login"),
        "{credentials}"
    );
}
