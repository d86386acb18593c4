//! `netmend fix --delete`: every condition of a teardown but the wait, and only what a target names.

use std::time::Duration;

use netmend_core::report::{Command, FixRequest, Report};
use netmend_core::step::Step;
use netmend_embedded::{Call, Mistake, Rig};
use netmend_simulation::finish;

use crate::case::{Case, exists, play};

/// Runs `netmend fix --yes` with these words, and returns its report and its writes.
fn fix(rig: &Rig, words: &str) -> Result<(Report, Vec<Step>), Mistake> {
    let (flags, targets): (Vec<_>, Vec<_>) =
        words.split_whitespace().partition(|it| it.starts_with("--"));
    let targets =
        targets.iter().map(|it| rig.world.id(it).map_or((*it).to_owned(), |id| id.to_string()));
    let [delete, now, addresses] =
        ["--delete", "--now", "--addresses"].map(|it| flags.contains(&it));
    rig.world.take_calls();
    let report =
        finish(rig.fix(&FixRequest { targets: targets.collect(), delete, now, addresses }))?;
    let write = |call| if let Call::Write { step, .. } = call { Some(step) } else { None };
    Ok((report, rig.world.calls().into_iter().filter_map(write).collect()))
}

#[track_caller]
fn assert_refused(rig: &Rig, words: &str, why: &str) {
    let (report, writes) = fix(rig, words).unwrap();
    assert_eq!(writes, [], "{words}");
    assert!(
        report.findings.iter().any(|it| it.message.contains(why)),
        "{words}: no {why:?} in {report:#?}"
    );
}

impl Case {
    fn untagged(&self, settings: &str) -> Rig {
        Rig::sketch(self.network, settings).unwrap()
    }

    pub fn goes_at_once_when_fix_names_it(&self) {
        let rig = self.untagged("");
        let before = rig.world.estate().all().count();
        let (report, writes) = fix(&rig, &format!("--delete {}", self.name)).unwrap();
        assert_eq!(writes.len(), self.references + 1, "{report:#?}");
        self.assert_gone(&rig, "when named");
        assert_eq!(rig.world.estate().all().count(), before - 1);

        let rig = self.untagged("");
        let (report, _) = fix(&rig, "--delete cluster/dead").unwrap();
        self.assert_gone(&rig, &format!("{report:#?}"));
    }

    pub fn stays_for_fix_while_anything_is_in_its_way(&self) {
        for (comes, ..) in self.obstacles.concat() {
            for target in [self.name, "cluster/dead"] {
                let rig = self.untagged("");
                play(&rig, comes);
                let said = fix(&rig, &format!("--delete --now --addresses {target}"));
                assert!(exists(&rig, self.name), "{comes}, {target}: {said:#?}");
                assert!(
                    said.is_err()
                        || said.is_ok_and(|it| it.0.findings.iter().any(|it| it.steps.is_empty()))
                );
            }
        }
    }

    pub fn stays_for_fix_after_a_days_traffic_unless_told(&self) {
        for (hours, flag, stays) in [(23, "", true), (23, "--now", false), (25, "", false)] {
            let rig = self.untagged("");
            play(&rig, &format!("carry {}", self.gateway));
            rig.world.advance(Duration::from_hours(hours));
            let (report, _) = fix(&rig, &format!("--delete {flag} {}", self.name)).unwrap();
            assert_eq!(exists(&rig, self.name), stays, "{hours} {flag}: {report:#?}");
            assert_eq!(report.findings.iter().any(|it| it.message.contains("add --now")), stays);
        }
    }

    pub fn stays_for_fix_under_a_rule_that_protects(&self) {
        for settings in [
            "rules = [{ name = 'prod', match = {}, enforce = [] }]",
            "rules = [{ name = 'prod', match = { clusters = 'dead' }, values.netmend-hold = 'true' }]",
            "rules = [{ name = 'prod', match = {}, enforce = ['associate'] }]",
            "enforce = ['cleanup', 'teardown']\nrules = [{ name = 'prod', match = {}, enforce = ['associate'] }]",
        ] {
            assert_refused(
                &self.untagged(settings),
                &format!("--delete --now {}", self.name),
                "prod",
            );
        }
    }
}

/// As Terraform's modules leave it: only the subnets name the cluster.
const TERRAFORM: &str = r#"
    [aws]
    vpc.ci = { range = "10.0.0.0/16" }
    rtb.public = { vpc = "vpc-ci", routes = ["0.0.0.0/0 via igw-ci"] }
    rtb.private = { vpc = "vpc-ci", routes = ["0.0.0.0/0 via nat-ci"] }
    subnet.public = { vpc = "vpc-ci", range = "10.0.0.0/24", table = "rtb-public", owner = "kubernetes ci shared" }
    subnet.private = { vpc = "vpc-ci", range = "10.0.1.0/24", table = "rtb-private", owner = "kubernetes ci shared" }
    eipalloc.ci = {}
    nat.ci = { vpc = "vpc-ci", subnet = "subnet-public", address = "eipalloc-ci" }
    vpc.other = { range = "10.1.0.0/16", tags.netmend-cleanup = "nat teardown" }
    subnet.other = { vpc = "vpc-other", range = "10.1.0.0/24" }
    nat.other = { vpc = "vpc-other", subnet = "subnet-other", owner = "capa other" }
"#;

#[test]
fn a_network_takes_what_no_tag_owns_and_nothing_beside_it() {
    for (flag, keeps_address) in [("", true), ("--addresses", false)] {
        let rig = Rig::sketch(TERRAFORM, "enforce = ['cleanup', 'teardown']").unwrap();
        let (report, _) = fix(&rig, &format!("--delete {flag} vpc-ci")).unwrap();
        let left = ["nat-ci", "rtb-private", "eipalloc-ci", "nat-other"].map(|it| exists(&rig, it));
        assert_eq!(left, [false, false, keeps_address, true], "{flag}: {report:#?}");
        assert_eq!(
            report.findings.iter().any(|it| it.message.contains("add --addresses")),
            keeps_address
        );
    }
}

#[test]
fn a_cluster_takes_nothing_of_a_network_in_which_it_was_a_guest() {
    let rig = Rig::sketch(TERRAFORM, "").unwrap();
    assert_refused(
        &rig,
        "--delete --addresses cluster/ci",
        "netmend fix --delete --addresses vpc-ci",
    );
}

#[test]
fn a_filter_that_hides_a_namesake_does_not_add_it_to_the_target() {
    let sketch = TERRAFORM
        .replace("capa other", "capa ci")
        .replace("address = \"eipalloc-ci\"", "owner = 'capa ci'");
    let rig = Rig::sketch(&sketch, "").unwrap();
    let (snapshot, id) = (finish(rig.snapshot()), |name| rig.world.id(name).unwrap());
    let mut audit = snapshot.audit(&rig.policy);
    audit.narrow(&[&id("vpc-ci")]);
    let request =
        FixRequest { targets: vec!["cluster/ci".into()], delete: true, ..FixRequest::default() };
    let errand =
        snapshot.prepare(&rig.policy, &audit, &request, "").unwrap().policy.errand.unwrap();
    assert!(
        errand.deletes.contains(&id("nat-ci")) && !errand.deletes.contains(&id("nat-other")),
        "{errand:#?}"
    );
}

#[test]
fn a_tag_that_cannot_be_read_keeps_its_resource() {
    let rig = Rig::sketch(TERRAFORM, "").unwrap();
    play(&rig, "tag nat-ci netmend-cleanup never");
    let (report, _) = fix(&rig, "--delete --now vpc-ci").unwrap();
    assert!(exists(&rig, "nat-ci"), "{report:#?}");
}

#[test]
fn a_target_that_is_alive_unknown_or_ambiguous_deletes_nothing_and_says_why() {
    for (moves, why) in [
        (
            "aws.i.node = { vpc = 'vpc-ci', subnet = 'subnet-private', owner = 'eks ci' }",
            "still has machines: i-node",
        ),
        ("aws.i.vpn = { vpc = 'vpc-ci', subnet = 'subnet-private' }", "i-vpn"),
        ("aws.asg.nodes = { subnets = ['subnet-private'] }", "can wake it"),
        ("deny-list scaling-group", "counts as alive"),
        ("fail-list interface", "counts as alive"),
    ] {
        // A stranger's machine does not make the cluster any less gone.
        for target in ["vpc-ci", "cluster/ci"].into_iter().take(if why == "i-vpn" { 1 } else { 2 })
        {
            let rig = Rig::sketch(TERRAFORM, "").unwrap();
            play(
                &rig,
                "aws.nat.idle = { vpc = 'vpc-ci', subnet = 'subnet-public', owner = 'kubernetes ci' }",
            );
            play(&rig, moves);
            assert_refused(&rig, &format!("--delete --now --addresses {target}"), why);
        }
    }
    let rig = Rig::sketch(TERRAFORM, "").unwrap();
    play(&rig, "aws.i.node = { vpc = 'vpc-other', subnet = 'subnet-other', owner = 'eks ci' }");
    for (words, why) in [
        ("cluster/ci", "2 clusters are called"),
        ("cluster/cl", "nothing that"),
        ("", "only what is named"),
    ] {
        let Err(Mistake(said)) = fix(&rig, &format!("--delete --now {words}")) else {
            panic!("{words}")
        };
        assert!(said.contains(why), "{said}");
        assert!(exists(&rig, "nat-ci"));
    }
    // Its id tells the earlier cluster's network from the later one's, but only for what that cluster owns.
    assert_refused(&rig, "--delete vpc-ci", "Another VPC has a cluster called ci");
    for name in ["nat-ci", "rtb-private", "subnet-private", "subnet-public"] {
        play(&rig, &format!("tag {name} kubernetes.io/cluster/ci owned"));
    }
    let (report, _) = fix(&rig, "--delete vpc-ci").unwrap();
    assert!(!exists(&rig, "nat-ci") && exists(&rig, "nat-other"), "{report:#?}");
}

#[test]
fn what_has_no_owner_stays_if_it_is_named_alone_or_beside_what_a_cluster_owns() {
    let rig = Rig::sketch(TERRAFORM, "").unwrap();
    assert_refused(&rig, "--delete nat-ci", "owns");
    play(&rig, "tag rtb-public kubernetes.io/cluster/ci owned");
    drop(fix(&rig, "--delete vpc-ci").unwrap());
    assert!(exists(&rig, "nat-ci") && exists(&rig, "rtb-private"));
}

#[test]
fn every_command_that_the_audit_prints_for_a_dead_network_runs_in_turn() {
    for sketch in [
        TERRAFORM.to_owned(),
        TERRAFORM
            .replace("= {}", "= { owner = 'capa ci' }")
            .replace("vpc = \"vpc-ci\",", "vpc = 'vpc-ci', tags.KubernetesCluster = 'ci',")
            .replace(" shared", ""),
    ] {
        let rig = Rig::sketch(&sketch, "").unwrap();
        let audit = || finish(rig.snapshot()).audit(&rig.policy);
        for command in audit().entries.iter().flat_map(|it| &it.fix).flat_map(|it| &it.commands) {
            if let Command::Fix(request) = command {
                assert!(!finish(rig.fix(request)).unwrap().has_failures(), "{request}");
            }
        }
        rig.world.advance(Duration::from_hours(1));
        assert_eq!(audit().summary().waste_monthly_usd, 0.0, "{:#?}", audit());
    }
}

#[test]
fn the_cap_holds_and_the_command_that_raises_it_is_the_one_that_was_typed() {
    let rig = Rig::sketch(TERRAFORM, "limits.max_deletes = 1").unwrap();
    assert_refused(&rig, "--delete vpc-ci", "netmend fix --delete vpc-ci --max-deletes 3");
}

#[test]
fn a_rule_that_refuses_adoption_wins() {
    let rig =
        Rig::sketch(TERRAFORM, "rules = [{ name = 'no', match = {}, adopt = false }]").unwrap();
    assert_refused(&rig, "--delete vpc-ci", "");
}
