//! A teardown that is killed at each of its writes, and what may happen before the next run.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Waker};
use std::time::Duration;

use netmend_core::report::{NoticeKind, Reason};
use netmend_embedded::wire::{CrashPoint, Meddler, Wire};
use netmend_embedded::{Call, Picture, Rig};
use netmend_engine::ledger::{Bucket, Ledger, Store};
use netmend_engine::selection::Selection;
use netmend_engine::{Options, Undo};
use netmend_simulation::finish;
use object_store::memory::InMemory;

use crate::case::{Case, ENFORCED, GRACE, play, sweep};

/// How many crash points a run passes before it is killed.
struct Lifespan(AtomicUsize);

impl Meddler for Lifespan {
    fn kills(&self, _: CrashPoint) -> bool {
        self.0.fetch_sub(1, Ordering::Relaxed) == 0
    }
}

impl Case {
    /// The estate after a run that was killed at each point in turn, with how many writes it had made.
    pub fn kills(&self) -> impl Iterator<Item = (Rig, usize)> {
        (0..).map_while(|points| {
            let mut rig = self.tagged(
                self.network,
                &format!("{ENFORCED}\nlimits = {{ max_deletes = 1, grace = '1h' }}"),
            );
            let store: Arc<dyn Store> = Arc::new(Bucket(Arc::new(InMemory::new())));
            rig.ledger = Ledger::new(store.clone());
            let _ = sweep(&rig);
            rig.world.advance(GRACE);
            rig.world.take_calls();

            let wire = Wire::new(&rig.world, Lifespan(AtomicUsize::new(points)));
            let engine = wire.connect(rig.engine(), store);
            let (work, options) =
                (finish(engine.backfill(&Selection::default())).work, Options::apply());
            let mut run = pin!(engine.run(&work, &options));
            let ends = (0..1000)
                .any(|_| run.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready());
            let writes =
                rig.world.calls().iter().filter(|it| matches!(it, Call::Write { .. })).count();
            rig.take_notices();
            (!ends).then_some((rig, writes))
        })
    }

    pub fn is_finished_after_a_kill_at_any_point(&self) {
        let mut seen = vec![false; self.references + 2];
        for (point, (rig, writes)) in self.kills().enumerate() {
            let status = || finish(rig.engine().status(&Selection::default())).unwrap().breakers;
            if (1..=self.references).contains(&writes) {
                assert_eq!(status()[0].reason, Reason::Interrupted, "point {point}");
            }
            let (report, more) = sweep(&rig);
            assert_eq!(status(), [], "point {point}");
            assert_eq!(writes + more.len(), self.references + 1, "point {point}: {report:#?}");
            self.assert_gone(&rig, &format!("point {point}"));
            seen[writes] = true;
        }
        assert!(!seen.contains(&false), "{seen:?}");
    }

    pub fn stops_alerts_and_is_undone_if_woken_after_a_kill(&self) {
        let (wakes, sleeps, _) = self.obstacles[0][0];
        let whole = Picture::of(&self.tagged(self.network, "").world.estate());
        for (point, (rig, writes)) in
            self.kills().enumerate().filter(|(_, (_, it))| *it <= self.references)
        {
            let context = &format!("point {point}");
            play(&rig, wakes);
            let reason = if writes == 0 { Reason::InUse } else { Reason::Interrupted };
            let finding = self.assert_stays(&rig, reason, context);
            let alerts =
                rig.take_notices().iter().filter(|it| it.kind == NoticeKind::Breaker).count();
            assert_eq!(alerts, writes.min(1), "{context}");

            // Falling asleep again is no reason to carry on, and nor is any ordinary grace period.
            play(&rig, sleeps);
            if writes == 0 {
                self.assert_stays(&rig, Reason::GracePeriod, context);
                continue;
            }
            for _ in 0..2 {
                self.assert_stays(&rig, Reason::Interrupted, context);
                rig.world.advance(GRACE);
                finish(rig.resume("everything")).unwrap();
            }
            let (engine, id) = (rig.engine(), rig.world.id(self.name).unwrap());
            assert!(
                finding.message.contains(&format!("`netmend undo {id}`")),
                "{}",
                finding.message
            );
            let Undo::Revert { changes, .. } = finish(engine.plan_undo(&id)).unwrap() else {
                panic!("{context}")
            };
            assert!(finish(engine.undo(&id, &changes)).unwrap().left.is_empty(), "{context}");
            let status = finish(engine.status(&Selection::default())).unwrap();
            assert_eq!(status.breakers, [], "{context}");
            assert_eq!(Picture::of(&rig.world.estate()).0, whole.0, "{context}");
            self.assert_stays(&rig, Reason::Held, context);
            finish(rig.resume(self.name)).unwrap();
            self.assert_stays(&rig, Reason::GracePeriod, context);
        }
    }

    pub fn is_over_once_undone_straight_after_a_kill(&self) {
        let whole = Picture::of(&self.tagged(self.network, "").world.estate());
        let half_done =
            self.kills().enumerate().filter(|(_, (_, it))| (1..=self.references).contains(it));
        for (point, (rig, writes)) in half_done {
            let (engine, id) = (rig.engine(), rig.world.id(self.name).unwrap());
            let Undo::Revert { changes, skipped } = finish(engine.plan_undo(&id)).unwrap() else {
                panic!("point {point}")
            };
            let undone = finish(engine.undo(&id, &changes)).unwrap();
            assert!(skipped.is_empty() && undone.left.is_empty(), "point {point}: {undone:?}");
            assert_eq!(undone.done.len(), writes, "point {point}");
            assert_eq!(Picture::of(&rig.world.estate()).0, whole.0, "point {point}");
            for _ in 0..2 {
                let status = finish(engine.status(&Selection::default())).unwrap();
                assert_eq!(status.breakers, [], "point {point}");
                self.assert_stays(&rig, Reason::Held, &format!("point {point}"));
            }
        }
    }

    pub fn has_a_whole_grace_period_once_an_interruption_is_resumed(&self) {
        let (rig, _) = self.kills().find(|(_, writes)| *writes == self.references).unwrap();
        play(&rig, self.obstacles[0][0].0);
        for _ in 0..2 {
            self.assert_stays(&rig, Reason::Interrupted, "woken");
            rig.world.advance(GRACE);
        }
        finish(rig.resume(self.name)).unwrap();
        assert_eq!(sweep(&rig).1, []);
    }

    pub fn stays_if_its_network_is_held_half_way(&self) {
        let (rig, _) = self.kills().find(|(_, writes)| *writes == self.references).unwrap();
        finish(rig.hold(if self.parent == "k8s" { "home" } else { self.parent })).unwrap();
        self.assert_stays(&rig, Reason::Held, "with no reference left");
    }

    pub fn is_left_alone_once_a_stack_puts_a_reference_back(&self) {
        let (rig, _) = self.kills().filter(|(_, writes)| *writes == 1).last().unwrap();
        for night in 0..10 {
            rig.world.advance(Duration::from_hours(24));
            play(&rig, if night == 0 { self.puts_back } else { "" });
            self.assert_stays(&rig, Reason::RecreatedByOwner, &format!("night {night}"));
            finish(rig.resume("everything")).unwrap();
        }
        assert_eq!(
            rig.take_notices().iter().filter(|it| it.kind == NoticeKind::Breaker).count(),
            1
        );
        finish(rig.resume(self.name)).unwrap();
        self.assert_stays(&rig, Reason::GracePeriod, "once resumed");
    }

    pub fn is_torn_down_once_however_often_a_stack_makes_it(&self) {
        let rig = self.due(ENFORCED);
        let _ = sweep(&rig);
        self.assert_gone(&rig, "the first time");
        play(&rig, self.makes_again);
        for night in 0..120 {
            finish(rig.resume("everything")).unwrap();
            let (report, writes) = sweep(&rig);
            assert_eq!(writes, [], "night {night}");
            assert!(
                report.findings.iter().any(|it| it.reason == Reason::RecreatedByOwner),
                "night {night}"
            );
            rig.world.advance(Duration::from_hours(24));
        }
        assert_eq!(
            rig.take_notices().iter().filter(|it| it.kind == NoticeKind::Breaker).count(),
            1
        );
    }
}
