//! What must stay beside a teardown, or after one.

use std::sync::Mutex;

use netmend_core::id::{Provider, ResourceId};
use netmend_core::inventory::Query;
use netmend_core::report::{NoticeKind, Reason};
use netmend_embedded::Rig;
use netmend_embedded::wire::{Listed, Meddler, Wire};
use netmend_engine::selection::Selection;
use netmend_engine::{Options, Undo};
use netmend_simulation::finish;

use crate::case::{ENFORCED, GRACE, play, sweep};
use crate::{aws, azure};

fn after_the_wait(rig: &Rig) {
    let _ = sweep(rig);
    rig.world.advance(GRACE);
    rig.take_notices();
}

#[test]
fn a_table_outlasts_a_gateway_that_cannot_be_deleted_so_that_undo_works() {
    let rig = aws::NAT.tagged(aws::NETWORK, ENFORCED);
    play(&rig, "tag vpc-home netmend-cleanup nat route-table teardown");
    after_the_wait(&rig);
    play(&rig, "deny nat-gw scp");
    assert_eq!(sweep(&rig).1.len(), aws::NAT.references + 1);
    let notices = rig.take_notices();
    let failure = notices.iter().find(|it| it.kind == NoticeKind::Failure).unwrap();
    assert!(failure.summary().contains("`netmend undo nat-gw`"), "{}", failure.summary());
    aws::TABLE.assert_stays(&rig, Reason::InUse, "its gateway is half done");

    let undo = finish(rig.engine().plan_undo(&rig.world.id("nat-gw").unwrap()));
    assert!(
        matches!(undo, Ok(Undo::Revert { changes, .. }) if changes.len() == aws::NAT.references)
    );
}

#[test]
fn a_held_gateway_keeps_the_table_of_its_own_subnet() {
    let rig = aws::TABLE.tagged(aws::NETWORK, ENFORCED);
    play(&rig, "unroute rtb-private 0.0.0.0/0; unroute rtb-private 64:ff9b::/96");
    play(&rig, "attach subnet-public rtb-private; tag nat-gw netmend-hold true");
    after_the_wait(&rig);
    let kept = aws::TABLE.assert_stays(&rig, Reason::InUse, "the gateway's way out");
    assert!(kept.message.contains("NAT gateway nat-gw stays"), "{}", kept.message);
}

#[test]
fn what_comes_back_stays_though_the_teardown_keyword_has_gone() {
    let rig = aws::NAT.due(ENFORCED);
    let _ = sweep(&rig);
    aws::NAT.assert_gone(&rig, "the first time");
    play(&rig, "tag vpc-home netmend-cleanup nat");
    play(
        &rig,
        r#"aws.nat.gw2 = { vpc = "vpc-home", subnet = "subnet-public", owner = "kubernetes dead" }"#,
    );
    after_the_wait(&rig);
    let (report, writes) = sweep(&rig);
    assert_eq!(writes, []);
    assert!(report.findings.iter().any(|it| it.reason == Reason::RecreatedByOwner));
}

#[test]
fn a_parent_domains_own_records_are_not_a_kops_clusters() {
    for tool in ["kops", "kubernetes"] {
        let network = format!(
            r#"[aws]
            vpc.home = {{ range = "10.0.0.0/16", owner = "{tool} k8s.example.com" }}
            zone.ZHOME = {{ name = "example.com", owner = "{tool} k8s.example.com", records = ["api.k8s A", "api CNAME"] }}"#
        );
        let rig = aws::ZONE.tagged(&network, ENFORCED);
        after_the_wait(&rig);
        let kept = aws::ZONE.assert_stays(&rig, Reason::InUse, tool).message;
        assert!(kept.contains("Record CNAME api is not") && !kept.contains("Record A"), "{kept}");
    }
}

/// A cloud in which a gateway's own list of its subnets is one read behind.
struct Lagging(Mutex<Option<Vec<ResourceId>>>);

impl Meddler for Lagging {
    fn read(&self, _: &Query, read: impl FnOnce() -> Listed) -> Listed {
        let mut listing = read()?;
        for nat in &mut listing.resources.nats {
            if let Some(earlier) = self.0.lock().unwrap().replace(nat.users.clone()) {
                nat.users = earlier;
            }
        }
        Ok(listing)
    }
}

#[test]
fn a_gateway_that_still_lists_a_detached_subnet_is_no_interruption() {
    let rig = azure::NAT.due(ENFORCED);
    let lagging = Wire::new(&rig.world, Lagging(Mutex::default())).cloud(Provider::Azure);
    let engine = rig.engine().with_cloud(Provider::Azure, lagging);
    let work = finish(engine.backfill(&Selection::default())).work;
    let _ = finish(engine.run(&work, &Options::apply()));
    rig.world.advance(GRACE);
    let _ = sweep(&rig);
    azure::NAT.assert_gone(&rig, "once reads are true");
}
