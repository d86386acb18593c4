//! Version 1 ledgers. Their files are frozen: every later release must open them whole.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::join_all;
use netmend_core::ledger::Book;
use netmend_core::sealed::Sealed;
use netmend_engine::Options;
use netmend_engine::ledger::{Expect, Ledger, LedgerError, Store, StoreError};

use crate::lab::Lab;
use crate::{ENFORCE, SPOKE, frozen};

const BOOK: &str = "books/azure/00000000-0000-0000-0000-000000000000.json";

fn version_1() -> Lab {
    let lab = Lab::new(SPOKE, ENFORCE);
    lab.play(frozen::copy("synthetic-ledger-v1", &*lab.store));
    lab
}

fn books(lab: &Lab) -> Vec<Book> {
    lab.play(lab.ledger().books()).unwrap()
}

fn files(lab: &Lab) -> BTreeMap<String, Vec<u8>> {
    let keys = lab.play(lab.store.list("")).unwrap().into_iter().map(|found| found.key);
    keys.map(|key| (key.clone(), lab.play(lab.store.get(&key)).unwrap().unwrap().0)).collect()
}

async fn migrate(lab: &Lab, ledger: Ledger) -> Result<(), LedgerError> {
    for account in ledger.accounts().await? {
        ledger.pages(&account).make_paged(lab).await?;
    }
    Ok(())
}

/// Whether a version 1 function would still take the book for its own.
fn is_version_1(lab: &Lab) -> bool {
    Book::parse_with_version(&files(lab)[BOOK]).unwrap().1 == 1
}

#[test]
fn it_opens_whole() {
    let lab = version_1();
    let books = books(&lab);
    let records = || books.iter().flat_map(|book| book.resources.values());
    assert!(records().any(|record| record.copies.sources().next().is_some()));
    assert!(
        records().any(|record| record.writes.denied.is_some() && record.repairs.drift.is_some())
    );
    assert!(records().any(|record| record.cleanup.unused.is_some()));
    assert_eq!(books.iter().map(|book| book.tombstones.len()).sum::<usize>(), 1);
    assert_eq!(lab.play(lab.ledger().holds()).unwrap().value.targets.len(), 1);
    assert_eq!(lab.play(lab.ledger().history(None, 100)).unwrap().len(), 4);
}

#[test]
fn a_plan_reads_it_and_writes_nothing() {
    let lab = version_1();
    let before = files(&lab);
    assert!(!lab.play(lab.sweeping(&Options::plan())).report.has_failures());
    assert!(lab.state().keys_read.iter().any(|key| key == BOOK));
    assert_eq!(files(&lab), before);
}

#[test]
fn a_crash_at_any_point_loses_nothing_and_never_leaves_two_books() {
    let expected = books(&version_1());
    for writes in 0.. {
        let lab = version_1();
        lab.state().puts_left = Some(writes);
        let finished = lab.play_or_die(migrate(&lab, lab.ledger())).is_some();
        lab.state().puts_left = None;
        assert_eq!(books(&lab), expected, "after {writes} writes");
        let has_pages = files(&lab).keys().any(|key| key.starts_with("pages/azure"));
        assert!(!(has_pages && is_version_1(&lab)), "after {writes} writes");

        lab.play(migrate(&lab, lab.ledger())).unwrap();
        assert_eq!((books(&lab), is_version_1(&lab)), (expected.clone(), false));
        if finished {
            return assert!(writes > 8);
        }
    }
}

#[test]
fn many_functions_can_migrate_at_once() {
    let lab = version_1();
    let expected = books(&lab);
    lab.state().call_takes = Duration::from_millis(60);
    let results = lab.play(join_all((0..8).map(|_| migrate(&lab, lab.ledger()))));
    assert!(results.iter().all(Result::is_ok), "{results:?}");
    assert_eq!(books(&lab), expected);
}

#[test]
fn an_older_function_that_read_the_book_before_cannot_save_it() {
    let lab = version_1();
    let (bytes, version) = lab.play(lab.store.get(BOOK)).unwrap().unwrap();
    assert!(!lab.apply().report.has_failures());
    let saved = lab.play(lab.store.put(BOOK, bytes, Expect::Version(&version)));
    assert_eq!((saved, is_version_1(&lab)), (Err(StoreError::Conflict), false));
}
