//! What the commands say and do about a policy's rules.

use netmend_tests::aws::{Moto, REGION, Tool};
use netmend_tests::azure::{Arm, CAPZ, SUBSCRIPTION};

use crate::shell::{Shell, finding};
use crate::site::{Site, aws_section, azure_section, with_policy};

#[test]
fn init_writes_rules_that_follow_from_the_audit_and_write_once_enforced() {
    let (moto, arm) = (Moto::start(), Arm::start());
    arm.serve_probes();
    let (on_aws, on_azure) =
        (moto.dead_cluster(Tool::Eksctl, "ci", &[]), arm.dead_cluster(CAPZ, "ci"));
    let (wild, live) = (moto.dead_cluster(Tool::Eksctl, "s*", &[]), moto.cluster("shop", &[]));
    let spoke = arm.spoke(1);
    arm.edit(&spoke.vnet, |vnet| vnet["tags"] = serde_json::json!({}));
    let shell = Shell::new(moto.env().into_iter().chain(arm.env()));
    shell
        .ok(&format!("init --region {REGION} --subscription {SUBSCRIPTION}"))
        .prints("Its rules follow");

    shell.edit("netmend.toml", "# teardown_grace = \"7d\"", "teardown_grace = '0s'");
    let report = shell.json("apply --yes");
    for id in [&on_aws.nats[0], &on_aws.zone, &on_azure.nat, &spoke.gateway_subnet] {
        assert_eq!(finding(&report, id)["status"], "report-only", "{}", shell.read("netmend.toml"));
    }
    assert!(moto.proxy.writes().is_empty() && arm.take_writes().is_empty());
    shell.ok("plan").omits("matches nothing").omits(&wild.nats[0]).omits(&live.nats[0]);

    shell.edit(
        "netmend.toml",
        "\nenforce = []",
        "\nenforce = ['associate', 'cleanup', 'teardown']",
    );
    let report = shell.json("apply --yes");
    for id in [&on_aws.nats[0], &on_aws.zone, &on_azure.nat, &spoke.gateway_subnet] {
        assert_eq!(finding(&report, id)["status"], "applied", "{report:#}");
    }
    assert!(moto.exists(&wild.nats[0]) && moto.exists(&live.nats[0]));
}

#[test]
fn plan_and_doctor_name_a_rule_that_matches_nothing() {
    let site = Site::azure();
    let rules = "[[rules]]\nname = 'typo'\nmatch.networks = 'spoke1'\n[[rules]]\nname = 'prod'\nmatch.networks = 'spoke-1'\nenforce = []\n";
    site.write("netmend.toml", site.read("netmend.toml") + rules);
    let said = r#"Rule "typo" matches nothing."#;
    site.ok("plan").prints(said).prints(r#"1 change will not be made, as rule "prod" says"#);
    assert_eq!(site.json("plan")["unmatched"], serde_json::json!([said]));
    site.ok("doctor").prints(said).omits(r#""prod" matches"#);
    site.ok("plan --network spoke-1").omits("matches nothing");
}

#[test]
fn an_account_is_granted_only_what_can_apply_there() {
    let shell = Shell::new([]);
    shell.write(
        "netmend.toml",
        r#"version = 1
        enforce = ["associate"]
        aws = { regions = ["*"], organization.role = "netmend" }
        azure.management_groups = ["platform"]
        rules = [
          { name = "ci", match = { accounts = "2*", clusters = "ci-*" }, enforce = ["cleanup"] },
          { name = "half", match.regions = "*", enforce = ["teardown"] },
          { name = "prod", match.accounts = "333333333333", enforce = [] },
        ]"#,
    );
    let (associates, deletes) = ("ec2:AssociateRouteTable", "ec2:DeleteNatGateway");
    let hub = shell.ok("permissions --cloud aws").prints(associates).prints(deletes);
    hub.prints("organizations:ListAccounts")
        .prints("arn:*:iam::*:role/netmend")
        .omits("ChangeResourceRecordSets");
    let member = |id: &str| shell.ok(&format!("permissions --member --account {id}"));
    member("222222222222")
        .prints(associates)
        .prints(deletes)
        .prints("DescribeRegions")
        .omits("organizations:");
    member("444444444444").prints(associates).omits(deletes);
    member("333333333333").omits(associates).omits(deletes);
    shell
        .ok("permissions --cloud azure")
        .prints("managementGroups/platform")
        .omits("natGateways/delete");
    shell.run("permissions --account prod").exits(2);
}

#[test]
fn one_hold_stops_both_deployments_and_a_broken_policy_spares_neither() {
    let (aws, azure) = (Site::aws(), Site::azure());
    let shell = Shell::new([]);
    let flags = format!(
        "--policy {} --policy {}",
        aws.path("netmend.toml").display(),
        azure.path("netmend.toml").display()
    );
    shell
        .run(&format!("hold --policy missing.toml {flags}"))
        .exits(1)
        .prints("Not done: there is no policy");
    for site in [&aws, &azure] {
        site.ok("apply --yes");
        site.assert_untouched();
    }
    assert_eq!(
        shell.json(&format!("resume {flags}"))["policies"][1]["holds"],
        serde_json::json!([])
    );
    for site in [&aws, &azure] {
        site.ok("apply --yes");
        assert!(site.is_mended());
    }
    shell.run(&format!("plan {flags}")).exits(2).says("only hold and resume");

    let mut shell = with_policy([], &(aws_section() + &azure_section()));
    shell.env.push(("NETMEND_LEDGER", format!("file://{}", shell.path("other").display())));
    shell.run(&format!("hold {flags}")).exits(2).says("NETMEND_LEDGER");
}
