//! Writes whose answer, read-back or whole run was lost.

use std::collections::BTreeSet;
use std::time::Duration;

use netmend_core::ledger::IN_FLIGHT;
use netmend_core::model::Kind;
use netmend_core::policy::Limit;
use netmend_core::work::Work;
use netmend_engine::clock::Clock;
use netmend_engine::ledger::{Ending, Entry, Ledger};
use netmend_engine::notice::NoticeKind;
use netmend_engine::{Options, Undo, UndoError};

use crate::lab::{HOUR, Lab, SECOND, Twist, policy};
use crate::{ENFORCE, SPOKE, repeated, vpcs};

fn leftovers(count: usize) -> Lab {
    let nats =
        repeated(count, "nat.old# = { owner = 'capz old#', tags.netmend-cleanup = 'nat' }\n");
    Lab::new(
        &format!("[azure]\ntable.other = {{}}\n{nats}"),
        &format!("{ENFORCE}\nlimits = {{ grace = '0s', max_deletes = {count} }}"),
    )
}

fn endings(lab: &Lab) -> Vec<Ending> {
    lab.play(lab.ledger().history(None, 100))
        .unwrap()
        .into_iter()
        .map(|entry| entry.ending)
        .collect()
}

fn changes_told(lab: &Lab) -> usize {
    let state = lab.state();
    let told =
        state.notices.iter().filter(|it| it.kind == NoticeKind::Change).map(|it| &it.changes);
    told.collect::<BTreeSet<_>>().len()
}

fn die_in_a_sweep(lab: &Lab, twist: Twist) {
    lab.on_next_write(twist);
    assert!(lab.play_or_die(lab.sweeping(&Options::apply())).is_none());
}

fn plan_undo(lab: &Lab, name: &str) -> Result<Undo, UndoError> {
    lab.play(lab.engine().plan_undo(&lab.site.id(name)))
}

fn has_definition(undo: Result<Undo, UndoError>) -> bool {
    matches!(undo, Ok(Undo::Deleted { entry, .. }) if entry.definition.is_some())
}

#[test]
fn a_deletion_that_is_answered_with_a_fault_is_known() {
    let lab = leftovers(1);
    lab.site.other("time-out old0 after");
    assert_eq!(lab.apply().metrics.changes, 1);
    assert!(has_definition(plan_undo(&lab, "old0")));
}

#[test]
fn a_write_that_cannot_be_read_back_is_settled_by_the_next_look() {
    let lab = leftovers(1);
    lab.on_next_write(Twist::Then("fail-list nat".into()));
    assert!(lab.apply().report.has_failures());
    assert_eq!((endings(&lab), changes_told(&lab)), (vec![Ending::Unknown], 0));

    lab.site.other("heal");
    assert!(has_definition(plan_undo(&lab, "old0")));
    assert!(!lab.apply().report.has_failures());
    assert_eq!((endings(&lab), changes_told(&lab)), (vec![Ending::Applied], 1));
}

#[test]
fn a_run_that_has_lost_sight_of_its_write_keeps_the_ending_that_another_has_found() {
    let lab = leftovers(1);
    lab.state().call_takes = SECOND;
    lab.on_next_write(Twist::Then("fail-list nat".into()));
    let other_run = async {
        while lab.state().writes.is_empty() {
            lab.sleep(SECOND / 10).await;
        }
        let ledger = Ledger::new(lab.store.clone());
        let (key, _) = ledger.books().await.unwrap().remove(0).open_writes.pop_first().unwrap();
        let entry = Entry { ending: Ending::Applied, ..ledger.entry(&key).await.unwrap().unwrap() };
        assert!(ledger.close(&key, &entry).await.unwrap());
    };
    let (run, ()) = lab.play(futures::future::join(lab.sweeping(&Options::apply()), other_run));
    assert!(run.report.has_failures());
    assert_eq!(endings(&lab), [Ending::Applied]);
}

#[test]
fn a_deletion_that_was_never_sent_is_not_called_done_and_spends_nothing() {
    let lab = leftovers(1);
    die_in_a_sweep(&lab, Twist::DieBefore);
    assert!(matches!(plan_undo(&lab, "old0"), Err(UndoError::NoHistory(_))));

    lab.site.other("untag old0 netmend-cleanup");
    lab.site.world.advance(IN_FLIGHT + Duration::from_secs(1));
    assert_eq!(lab.apply().metrics.changes, 0);
    assert!(matches!(endings(&lab)[..], [Ending::Failed(_)]));
    assert_eq!(lab.play(lab.ledger().books()).unwrap()[0].spent, []);
}

#[test]
fn deletions_before_a_kill_are_all_told() {
    let lab = leftovers(5);
    lab.state().spacing = Duration::from_secs(1);
    lab.state().notices_take = Duration::from_mins(1);
    let mut writes = 0..4;
    lab.on_write(move |_| writes.next().map_or(Twist::DieAfter, |_| Twist::None));
    assert!(lab.play_or_die(lab.sweeping(&Options::apply())).is_none());
    assert_eq!(changes_told(&lab), 0);

    assert_eq!(lab.apply().metrics.changes, 0);
    assert_eq!((endings(&lab), changes_told(&lab)), (vec![Ending::Applied; 5], 5));
}

#[test]
fn an_interrupted_undo_is_judged_by_the_cloud() {
    for (twist, was_sent) in [(Twist::DieBefore, false), (Twist::DieAfter, true)] {
        let lab = Lab::new(SPOKE, ENFORCE);
        assert_eq!(lab.apply().metrics.changes, 1);
        let Ok(Undo::Revert { changes, .. }) = plan_undo(&lab, "gateway") else { panic!() };
        lab.on_next_write(twist);
        assert!(lab.play_or_die(lab.engine().undo(&lab.site.id("gateway"), &changes)).is_none());
        match plan_undo(&lab, "gateway") {
            Err(UndoError::AlreadyUndone(_)) => assert!(was_sent),
            other => assert!(matches!(other, Ok(Undo::Revert { .. })) && !was_sent),
        }
        lab.site.world.advance(IN_FLIGHT + Duration::from_secs(1));
        assert_eq!(lab.apply().metrics.changes, 0);
        assert!(!endings(&lab).contains(&Ending::Unknown));
    }
}

#[test]
fn what_still_shows_of_a_lost_write_is_in_the_history() {
    let lab = Lab::new(&format!("{SPOKE}table.own.tags.netmend-mirror = 'shop'"), &policy(""));
    lab.site.other("attach gateway own");
    die_in_a_sweep(&lab, Twist::DieAfter);
    lab.site.other("scale shop 1");
    lab.site.other("unroute own 10.244.1.0/24");
    lab.site.world.advance(IN_FLIGHT + SECOND);
    assert_eq!(lab.apply().metrics.changes, 0);

    let history = lab.play(lab.ledger().history(None, 100)).unwrap();
    let history: Vec<_> = history.iter().map(|it| (&it.ending, it.step.to_string())).collect();
    assert_eq!(
        history,
        [(&Ending::Applied, "routes of own: add 10.244.0.0/24 via 10.1.0.4".into())]
    );
    assert_eq!(changes_told(&lab), 1);
}

#[test]
fn a_write_that_was_not_performed_is_not_credited_with_its_retry() {
    let lab = Lab::new(&vpcs(1), &policy("settle = '0s'"));
    lab.site.other("time-out subnet-a0 before");
    let _ = lab.apply();
    let _ = lab.apply();
    lab.site.other("heal");
    let _ = lab.apply();
    lab.site.world.advance(600 * SECOND);
    let _ = lab.apply();
    let history = lab.play(lab.ledger().history(None, 100)).unwrap();
    let applied = history.iter().filter(|it| it.ending == Ending::Applied).count();
    let told = lab.state().notices.iter().filter(|it| it.kind == NoticeKind::Change).count();
    let used = lab.play(lab.ledger().books()).unwrap()[0].used(Limit::Changes, HOUR, lab.now());
    let writes = lab.state().writes.len();
    assert_eq!((writes, applied, told, used), (1, 1, 1, 1));
}

#[test]
fn a_lost_deletion_that_an_event_settles_marks_its_tombstone() {
    let mut done = Vec::new();
    for (sweeps, kind, word, key) in [
        (true, Kind::Nat, "nat", "nat"),
        (false, Kind::Nat, "nat", "nat"),
        (false, Kind::Table, "table", "route-table"),
    ] {
        let lab = Lab::new(
            &format!(
                "[azure]\n{word}.old = {{ owner = 'capz old', tags.netmend-cleanup = '{key}' }}"
            ),
            &policy("grace = '0s'"),
        );
        let id = lab.site.id("old");
        let work = [Work::resource(id.azure_scope().unwrap(), kind, id)];
        lab.on_next_write(Twist::DieAfter);
        assert!(lab.play_or_die(lab.sweeping(&Options::apply())).is_none());
        lab.site.world.advance(90 * SECOND);
        let _ =
            if sweeps { lab.apply() } else { lab.play(lab.engine().run(&work, &Options::apply())) };
        let book = lab.play(lab.ledger().books()).unwrap().remove(0);
        done.push((
            book.open_writes.len(),
            book.tombstones.values().map(|it| it.done).collect::<Vec<_>>(),
        ));
    }
    assert_eq!(done, vec![done[0].clone(); 3]);
}

#[test]
fn a_kill_at_any_ledger_write_keeps_the_caps_and_the_history_true() {
    let mut wrong = Vec::new();
    for puts in 0..30 {
        let lab = Lab::new(&vpcs(3), &policy("settle = '0s'"));
        lab.state().spacing = SECOND;
        lab.state().puts_left = Some(puts);
        let _ = lab.play_or_die(lab.sweeping(&Options::apply()));
        lab.state().puts_left = None;
        lab.site.world.advance(900 * SECOND);
        let _ = lab.apply();
        let _ = lab.apply();
        let book = lab.play(lab.ledger().books()).unwrap().remove(0);
        let applied = lab
            .play(lab.ledger().history(None, 100))
            .unwrap()
            .iter()
            .filter(|it| it.ending == Ending::Applied)
            .count();
        let used = book.used(Limit::Changes, HOUR, lab.now());
        let told: BTreeSet<_> = lab
            .state()
            .notices
            .iter()
            .filter(|it| it.kind == NoticeKind::Change)
            .map(|it| it.changes.clone())
            .collect();
        let got = (used, applied, told.len(), book.open_writes.len(), book.queued.len());
        // A kill between counting a change and sending it leaves the count one too high.
        if !matches!(got, (3 | 4, 3, 3, 0, 0)) {
            wrong.push((puts, got));
        }
    }
    assert_eq!(wrong, []);
}
