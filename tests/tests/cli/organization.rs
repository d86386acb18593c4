//! One policy for a synthetic AWS organisation and Azure management group.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use netmend_core::id::Provider;
use netmend_core::policy::Policy;
use netmend_engine::clock::{Clock, SystemClock};
use netmend_engine::cloud::Cloud;
use netmend_engine::ledger::Ledger;
use netmend_engine::selection::Selection;
use netmend_engine::{Engine, Options};
use netmend_tests::aws::{ACCOUNT, Moto, REGION, Tool};
use netmend_tests::azure::{Arm, CAPZ, OTHER_SUBSCRIPTION, Reply, SUBSCRIPTION};
use serde_json::{Value, json};

use crate::shell::{Shell, finding};
use crate::site::with_policy;

struct Organization(Moto);

impl Organization {
    fn create() -> Self {
        let organization = Self(Moto::alone());
        organization.call("CreateOrganization", json!({ "FeatureSet": "ALL" }));
        organization
    }

    fn call(&self, action: &str, request: Value) -> Value {
        self.0.json(&format!("AWSOrganizationsV20161128.{action}"), &request)
    }

    fn root(&self) -> Value {
        self.call("ListRoots", json!({}))["Roots"][0]["Id"].clone()
    }

    fn unit(&self, parent: &Value, name: &str) -> Value {
        let made =
            self.call("CreateOrganizationalUnit", json!({ "ParentId": parent, "Name": name }));
        made["OrganizationalUnit"]["Id"].clone()
    }

    fn account(&self, name: &str, unit: &Value) -> String {
        let request = json!({ "AccountName": name, "Email": format!("{name}@example.com") });
        let id = self.call("CreateAccount", request)["CreateAccountStatus"]["AccountId"].clone();
        let to_unit =
            json!({ "AccountId": id, "SourceParentId": self.root(), "DestinationParentId": unit });
        self.call("MoveAccount", to_unit);
        id.as_str().unwrap().to_owned()
    }

    /// Every account has enabled just the one region. moto is slow to set up each of its dozens.
    fn enable_one_region(&self) {
        self.0.proxy.on(|call| {
            let regions =
                format!("<regionInfo><item><regionName>{REGION}</regionName></item></regionInfo>");
            (call.action == "DescribeRegions").then(|| {
                netmend_tests::aws::Reply::ok(format!(
                    "<DescribeRegionsResponse>{regions}</DescribeRegionsResponse>"
                ))
            })
        });
    }

    /// The accounts that were entered or read since the last time.
    fn take_touched(&self) -> BTreeSet<String> {
        let calls = self.0.proxy.calls();
        self.0.proxy.forget_calls();
        let touched = calls.iter().filter_map(|call| match &*call.service {
            "ec2" | "route53" => Some(&*call.account),
            _ => call.param("RoleArn").split(':').nth(4),
        });
        touched.map(str::to_owned).collect()
    }
}

/// The system's clock, some hours on.
struct Later(Duration);

#[async_trait]
impl Clock for Later {
    fn now(&self) -> Timestamp {
        SystemClock.now() + self.0
    }

    async fn sleep(&self, wait: Duration) {
        SystemClock.sleep(wait).await;
    }
}

#[test]
fn the_policy_in_the_docs_cleans_up_ci_repairs_dev_and_reports_prod() {
    let text = include_str!("../../../docs/rules.md").split("```").nth(1).unwrap();
    let text = text.trim_start_matches("toml\n");
    assert!(text.lines().count() < 30);
    let (organization, arm) = (Organization::create(), Arm::start());
    let moto = &organization.0;
    organization.enable_one_region();
    arm.manage("platform", &[SUBSCRIPTION]);
    let member = moto.at(&organization.account("builds", &organization.root()), REGION);
    let [dev, prod] = [(1, "dev"), (2, "prod")].map(|(number, env)| {
        let spoke = arm.spoke(number);
        arm.edit(&spoke.vnet, |vnet| vnet["tags"] = json!({ "env": env }));
        spoke
    });
    let in_prod = member.dead_cluster(Tool::Eksctl, "ci-canary", &[("env", "prod")]);
    let not_ci = member.dead_cluster(Tool::Capa, "cinema", &[]);

    let mut shell = Shell::new(moto.env().into_iter().chain(arm.env()));
    let ledger = url::Url::from_file_path(shell.path("ledger")).unwrap();
    shell.env.push(("NETMEND_LEDGER", ledger.to_string()));
    shell.write("netmend.toml", text);
    let report = shell.json("apply --yes");
    assert!(arm.table_of(&dev.gateway_subnet).is_some());
    assert_eq!(finding(&report, &prod.gateway_subnet)["status"], "report-only");
    assert_eq!(finding(&report, &prod.gateway_subnet)["rule"], "prod");

    // Nobody tags these. Their waits start with the next sweep.
    let (on_aws, on_azure) =
        (member.dead_cluster(Tool::Eksctl, "ci-1234", &[]), arm.dead_cluster(CAPZ, "ci-5678"));
    let report = shell.json("apply --yes");
    for id in [&on_aws.nats[0], &on_aws.zone, &on_azure.nat, &on_azure.zone] {
        assert_eq!(finding(&report, id)["reason"], "grace-period", "{id}");
    }
    shell
        .ok(&format!("explain {}", on_azure.nat))
        .prints(r#"from rule "ci""#)
        .prints("teardown_grace = 2h");

    // The binary's clock cannot be moved, so the later sweeps run here, on the same ledger.
    let policy = Policy::parse(text.as_bytes()).unwrap();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        for hours in [2, 3, 5] {
            let ahead = Duration::from_hours(hours).try_into().unwrap();
            moto.proxy.set_clock_ahead(ahead);
            arm.set(|arm| arm.clock_ahead = ahead);
            let engine = Engine::new(policy.clone())
                .with_cloud(Provider::Aws, Arc::new(moto.proxy.adapter(&policy)))
                .with_cloud(Provider::Azure, Arc::new(arm.adapter(&policy)))
                .with_ledger(Ledger::folder(&ledger).unwrap())
                .with_clock(Arc::new(Later(Duration::from_hours(hours))));
            let backfill = engine.backfill(&Selection::default()).await;
            let run = engine.run(&backfill.work, &Options::apply()).await;
            assert!(
                backfill.failures.is_empty() && !run.report.has_failures(),
                "{:#?}",
                run.report
            );
        }
    });
    for (dead, stays) in [(on_aws, false), (in_prod, true), (not_ci, true)] {
        for id in dead.nats.iter().chain(&dead.tables).chain(&dead.addresses).chain([&dead.zone]) {
            assert_eq!(member.exists(id), stays, "{id}");
        }
    }
    for id in [&on_azure.nat, &on_azure.address, &on_azure.table, &on_azure.zone] {
        assert!(!arm.exists(id), "{id}");
    }
    assert_eq!(arm.table_of(&prod.gateway_subnet), None);
    moto.proxy.assert_permitted(&policy, None);
}

#[test]
fn a_sweep_covers_the_active_accounts_of_the_units_as_they_are_now() {
    let organization = Organization::create();
    let moto = &organization.0;
    organization.enable_one_region();
    let workloads = organization.unit(&organization.root(), "workloads");
    let nested = organization.unit(&workloads, "ci");
    let [deep, excluded, closed, roleless] =
        ["deep", "excluded", "closed", "roleless"].map(|name| organization.account(name, &nested));
    organization.account("outside", &organization.root());
    organization.call("CloseAccount", json!({ "AccountId": closed }));

    for regions in ["*", REGION] {
        let members =
            format!("{{ role = 'team/netmend', units = [{workloads}], exclude = ['{excluded}'] }}");
        let shell = with_policy(
            moto.env(),
            &format!("[aws]\nregions = ['{regions}']\norganization = {members}\n"),
        );
        organization.take_touched();
        shell.ok("plan");
        let before = organization.take_touched();
        assert!([ACCOUNT, &deep, &roleless].iter().all(|id| before.contains(*id)), "{before:?}");
        assert_eq!(before.len(), if regions == "*" { 3 } else { 4 });
        shell.run(&format!("plan --account {excluded}")).exits(2);

        let added = organization.account(&format!("added-{}", regions.len()), &workloads);
        let place = moto.at(&added, REGION);
        let subnet = place.subnet(&place.vpc("10.0.0.0/16", &[]), "10.0.0.0/24", 'a', &[]);
        let tags = [("kubernetes.io/cluster/old", "owned"), ("netmend-cleanup", "nat")];
        let nat = place.nat(&subnet, &place.address(&[]), &tags);
        let missing = format!("arn:aws:iam::{roleless}:role/team/netmend");
        moto.proxy.on(move |call| {
            (call.param("RoleArn") == missing)
                .then(|| call.error(403, "AccessDenied", "no such role"))
        });
        shell.run("apply --yes").exits(1).prints(&format!("{roleless}:role/team/netmend"));
        assert!(!place.exists(&nat));
        assert_eq!(&organization.take_touched() - &before, [added].into());
        moto.proxy.heal();
        organization.enable_one_region();
    }
}

#[test]
fn a_closed_account_drops_out_of_the_status_but_not_for_a_failed_listing() {
    let organization = Organization::create();
    let (moto, member) = (&organization.0, organization.account("builds", &organization.root()));
    let shell = with_policy(
        moto.env(),
        &format!("[aws]\nregions = ['{REGION}']\norganization.role = 'netmend'\n"),
    );
    moto.proxy.fail("AssumeRole", 403, "AccessDenied");
    shell.run("apply --yes").exits(1);
    shell.ok(&format!("apply --yes --account {ACCOUNT}"));
    shell.run("status").exits(3).prints(&member);

    organization.call("CloseAccount", json!({ "AccountId": member }));
    moto.proxy.fail("ListAccounts", 400, "AccessDeniedException");
    shell.run("apply --yes").exits(1);
    shell.run("status").exits(3).prints(&member);
    moto.proxy.heal();
    shell.ok("apply --yes");
    shell.ok("status").omits(&member);
}

#[test]
fn a_subscription_drops_out_of_the_status_while_it_is_out_of_the_group() {
    let arm = Arm::start();
    arm.spoke(1);
    let shell = with_policy(arm.env(), "[azure]\nmanagement_groups = ['Platform']\n");
    let both = [SUBSCRIPTION, OTHER_SUBSCRIPTION];
    for members in [&both[..], &both[1..], &both[..]] {
        arm.heal();
        arm.manage("platform", members);
        shell.ok("apply --yes");
        assert_eq!(shell.ok("status").out.contains(SUBSCRIPTION), members.len() == 2);
    }
}

#[test]
fn an_organisation_that_cannot_be_listed_is_no_empty_estate() {
    let moto = Moto::start();
    let shell = with_policy(
        moto.env(),
        &format!("[aws]\nregions = ['{REGION}']\norganization.role = 'netmend'\n"),
    );
    for (status, body) in [
        (400, json!({ "__type": "AccessDeniedException" })),
        (200, json!({})),
        (200, json!({ "Accounts": [{ "Id": "222222222222" }] })),
        (200, json!({ "Accounts": [], "NextToken": "again" })),
    ] {
        moto.proxy.heal();
        moto.proxy.on(move |call| {
            (call.action == "ListAccounts").then(|| netmend_tests::aws::Reply {
                status,
                headers: Default::default(),
                body: body.to_string().into(),
            })
        });
        let report = shell.run("plan --output json").exits(1).json();
        assert_eq!(finding(&report, "aws")["reason"], "incomplete-read");
    }
    shell.ok("hold aws/222222222222");
}

#[tokio::test]
async fn an_accounts_regions_are_read_from_ec2() {
    let (moto, policy) =
        (Moto::start(), Policy::parse(b"version = 1\naws.regions = ['*']").unwrap());
    let account = netmend_core::id::Account::new(Provider::Aws, ACCOUNT);
    let regions = moto.proxy.adapter(&policy).regions(&account).await.unwrap();
    assert!(regions.iter().any(|it| it == REGION), "{regions:?}");
    moto.proxy.assert_permitted(&policy, None);
}

#[test]
fn a_management_group_is_read_afresh_and_a_snapshot_remembers_it() {
    let arm = Arm::start();
    let spoke = arm.spoke(1);
    let shell = with_policy(arm.env(), "[azure]\nmanagement_groups = ['Platform']\n");
    arm.manage("platform", &[OTHER_SUBSCRIPTION]);
    shell.ok("plan").omits("gateway");
    shell.run(&format!("plan --subscription {SUBSCRIPTION}")).exits(2);

    arm.heal();
    arm.manage("platform", &[OTHER_SUBSCRIPTION, SUBSCRIPTION]);
    shell.ok("snapshot --out estate.json");
    arm.heal();
    arm.fail("GET", "/descendants", usize::MAX, Reply::error(403, "AuthorizationFailed", "No."));
    assert_eq!(
        finding(&shell.json("plan --snapshot estate.json"), &spoke.gateway_subnet)["status"],
        "planned"
    );
    shell.run("apply --yes").exits(1).prints("AuthorizationFailed");
    assert_eq!(arm.table_of(&spoke.gateway_subnet), None);
    // A hold must work when the cloud does not.
    shell.ok(&format!("hold {SUBSCRIPTION}"));
}
