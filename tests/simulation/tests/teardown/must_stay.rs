//! Each condition of a teardown, broken alone.

use std::collections::BTreeMap;
use std::time::Duration;

use netmend_core::id::Provider;
use netmend_core::inventory::Filter;
use netmend_core::model::Kind;
use netmend_core::report::{NoticeKind, Reason, Status};
use netmend_embedded::{Call, Fault, Rig};
use netmend_engine::clock::Clock;

use crate::case::{Case, ENFORCED, GRACE, play, sweep};

impl Case {
    pub fn goes_when_nothing_speaks_against_it(&self) {
        let rig = self.due(&format!("{ENFORCED}\nlimits = {{ max_deletes = 1, max_changes = 0 }}"));
        let before = rig.world.estate().all().count();
        let (report, writes) = sweep(&rig);
        let changes: Vec<_> = report.findings.iter().filter(|it| it.status.is_some()).collect();
        let [change] = changes[..] else { panic!("{report:#?}") };
        assert_eq!((change.reason, change.status), (Reason::Abandoned, Some(Status::Applied)));
        assert_eq!(writes.len(), self.references + 1, "{writes:#?}");
        self.assert_gone(&rig, "when due");
        assert_eq!(rig.world.estate().all().count(), before - 1);
    }

    pub fn is_announced_once_and_untouched_while_it_waits(&self) {
        let rig = self.tagged(self.network, ENFORCED);
        let due = rig.world.now() + GRACE;
        let waiting = self.assert_stays(&rig, Reason::GracePeriod, "at first");
        assert_eq!((waiting.until, waiting.upcoming.len()), (Some(due), self.references + 1));
        rig.world.advance(GRACE - Duration::from_secs(1));
        self.assert_stays(&rig, Reason::GracePeriod, "a second early");

        let [notice] = &rig.take_notices()[..] else { panic!("not one notice") };
        assert_eq!((notice.kind, notice.finding.until), (NoticeKind::Upcoming, Some(due)));
        let said = notice.summary();
        assert!(said.contains(&format!("`netmend hold {}`", waiting.resource)), "{said}");
        assert!(said.contains(&format!("{due:.0}")), "{said}");
        assert_eq!(said.contains("a month"), self.keyword != "route-table", "{said}");
    }

    pub fn stays_while_anything_is_in_its_way(&self) {
        for (comes, _, words) in self.obstacles.concat() {
            let rig = self.due(ENFORCED);
            play(&rig, comes);
            let finding = self.assert_stays(&rig, Reason::InUse, comes);
            assert!(finding.message.contains(words), "{comes}: {}", finding.message);
        }
    }

    pub fn waits_again_after_any_lapse(&self) {
        let assert_waits_again = |rig: &Rig, context: &str| {
            rig.world.advance(Duration::from_mins(5));
            rig.take_notices();
            let waiting = self.assert_stays(rig, Reason::GracePeriod, context);
            assert_eq!(waiting.until, Some(rig.world.now() + GRACE), "{context}");
            assert!(
                rig.take_notices().iter().any(|it| it.kind == NoticeKind::Upcoming),
                "{context}"
            );
        };
        let [untag, tag] = ["", " teardown"]
            .map(|it| format!("tag {} netmend-cleanup {}{it}", self.parent, self.keyword));
        let others = [(&*untag, &*tag, "")];
        for (comes, goes, _) in self.obstacles.concat().into_iter().chain(others) {
            let rig = self.due(ENFORCED);
            play(&rig, comes);
            assert_eq!(sweep(&rig).1, [], "{comes}");
            play(&rig, goes);
            assert_waits_again(&rig, comes);
        }

        let rig = self.due(ENFORCED);
        play(&rig, self.stirs);
        assert_waits_again(&rig, "a new cluster");
    }

    pub fn stays_without_both_keywords(&self) {
        for words in [
            self.keyword,
            "teardown",
            "address interface teardown",
            "nat route-table dns tear-down",
        ] {
            let rig = self.due(ENFORCED);
            play(&rig, &format!("tag {} netmend-cleanup {words}", self.parent));
            assert_eq!(sweep(&rig).1, [], "{words}");
        }
    }

    pub fn stays_without_both_features(&self) {
        for enforce in ["[]", "['teardown']", "['associate', 'group', 'mirror', 'cleanup']"] {
            let rig = self.due(&format!("enforce = {enforce}"));
            let finding = self.assert_stays(&rig, Reason::Abandoned, enforce);
            assert_eq!(finding.status, Some(Status::ReportOnly));
        }
    }

    pub fn stays_unless_its_cluster_owns_it_alone(&self) {
        let (name, key) = (self.name, self.owner_key);
        for change in [
            format!("untag {name} {key}dead"),
            format!("tag {name} {key}dead shared"),
            format!("tag {name} {key}blog shared"),
            // That one is alive, in another network.
            format!("tag {name} {key}other owned"),
        ] {
            let rig = self.due(ENFORCED);
            play(&rig, &change);
            assert_eq!(sweep(&rig).1, [], "{change}");
        }
    }

    pub fn stays_while_it_may_be_a_hibernating_shoot(&self) {
        let rig = self.tagged(&self.network.replace("dead", "shoot--dev--shop"), ENFORCED);
        let _ = sweep(&rig);
        rig.world.advance(GRACE);
        assert!(self.assert_stays(&rig, Reason::InUse, "a shoot").message.contains("hibernates"));
    }

    pub fn stays_whole_over_the_limit(&self) {
        let rig = self.due(&format!("{ENFORCED}\nlimits.max_deletes = 0"));
        self.assert_stays(&rig, Reason::OverLimit, "max_deletes = 0");
    }

    /// Every read of the last look before each write. Whatever has been removed by then, it stays.
    pub fn stays_when_any_page_of_any_read_fails(&self) {
        let control = self.due(ENFORCED);
        let _ = sweep(&control);
        let (mut earlier, mut reads, mut writes) = (BTreeMap::<_, usize>::new(), Vec::new(), 0);
        for call in control.world.calls() {
            match call {
                Call::Write { .. } => writes += 1,
                Call::Read { query, pages } => {
                    let spare = earlier.entry(query.clone()).or_default();
                    reads.extend((1..=pages).map(|page| (query.clone(), page, *spare, writes)));
                    *spare += 1;
                }
            }
        }
        let is_before_the_end = |(.., writes): &&(_, _, _, usize)| *writes <= self.references;
        let repeated =
            |query| reads.iter().filter(is_before_the_end).any(|it| it.0 == query && it.3 > 0);
        let mut tried = 0;
        for (query, page, spare, writes) in reads.iter().filter(is_before_the_end).cloned() {
            // The sweep also lists what this teardown does not rest on. For an Azure table, a VNet is
            // read by its id only to find the work, and then all of them are listed.
            let is_listed_too = query.scope.provider() == Provider::Azure
                && (query.kind, matches!(query.filter, Filter::Id(_))) == (Kind::Network, true)
                && self.keyword == "route-table";
            if !repeated(query.clone()) || is_listed_too {
                continue;
            }
            let (rig, fault) = (
                self.due(ENFORCED),
                Fault::Page { kind: query.kind, query: Some(query), page, spare },
            );
            rig.world.inject(fault.clone());
            let (report, sent) = sweep(&rig);
            assert!(sent.len() <= writes && report.has_failures(), "{fault:?}: {sent:#?}");
            tried += 1;
        }
        assert!(tried > 10, "only {tried} reads were tried");
    }
}
