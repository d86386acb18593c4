use std::path::{Path, PathBuf};
use std::time::Duration;

use netmend_core::id::ResourceId;
use netmend_core::ledger::{Hold, Holds};
use netmend_core::report::Reason;
use netmend_engine::Options;
use netmend_engine::Reach;
use netmend_engine::clock::SystemClock;
use netmend_engine::ledger::Ledger;

use crate::{ENFORCE, SPOKE, Site};

fn folder(path: &Path) -> Ledger {
    Ledger::folder(&url::Url::from_file_path(path).unwrap()).unwrap()
}

fn on_disk(path: &Path) -> Site {
    let site = Site::new(SPOKE, ENFORCE);
    Site { engine: site.engine.with_ledger(folder(path)), ..site }
}

fn pages(ledger: &Path) -> Vec<PathBuf> {
    let account = ledger.join("pages/azure").read_dir().unwrap().next().unwrap().unwrap().path();
    account.read_dir().unwrap().map(|page| page.unwrap().path()).collect()
}

#[tokio::test]
async fn a_plan_does_not_so_much_as_create_the_ledger() {
    let scratch = tempfile::tempdir().unwrap();
    let site = on_disk(&scratch.path().join("ledger"));
    assert!(
        site.sweep(&Options::plan()).await.report.findings.iter().any(|it| it.is_still_needed())
    );
    assert_eq!((site.cost().1, scratch.path().read_dir().unwrap().count()), (0, 0));
}

#[tokio::test]
async fn writers_to_one_folder_lose_no_update() {
    let scratch = tempfile::tempdir().unwrap();
    // A folder's name is the user's text too.
    let path = scratch.path().join("my ledger #1 100%");
    let add = async |n: usize| {
        let (ledger, id) = (folder(&path), ResourceId::new(&format!("nat-{n}")));
        let hold = Hold { since: jiff::Timestamp::UNIX_EPOCH, until: None, note: String::new() };
        let add = |holds: &mut Holds| holds.targets.insert((&id).into(), hold.clone());
        ledger.update(&SystemClock, &mut ledger.holds().await.unwrap(), add).await.unwrap();
    };
    futures::future::join_all((0..12).map(add)).await;
    assert_eq!(folder(&path).holds().await.unwrap().value.targets.len(), 12);
    assert!(path.join("holds.json").exists());
}

#[tokio::test]
async fn a_damaged_page_stops_every_write_and_is_left_as_it_is() {
    let scratch = tempfile::tempdir().unwrap();
    let site = on_disk(scratch.path());
    site.apply().await;
    site.other("detach gateway");
    let read = |path: PathBuf| (std::fs::read_to_string(&path).unwrap(), path);
    let (whole, path) = pages(scratch.path())
        .into_iter()
        .map(read)
        .find(|(text, _)| text.contains("last_table"))
        .unwrap();
    for (damaged, cause) in [
        (whole[..whole.len() / 2].to_owned(), "cut short"),
        (whole.replace("\"version\":2", "\"version\":9"), "newer netmend"),
        (whole.replace("gateway", "gatewax"), "edited"),
    ] {
        std::fs::write(&path, &damaged).unwrap();
        site.cost();
        let run = site.sweep(&Options::apply()).await;
        let message = &run.report.findings[0].message;
        assert!(message.contains("pages/azure/") && message.contains(cause), "{message}");
        assert_eq!((site.cost().1, run.unfinished), (0, vec![0]));
        assert_eq!(std::fs::read_to_string(&path).unwrap(), damaged);
    }
}

#[tokio::test]
async fn the_cloud_is_not_written_when_the_history_cannot_be() {
    let scratch = tempfile::tempdir().unwrap();
    std::fs::write(scratch.path().join("history"), "in the way").unwrap();
    let site = on_disk(scratch.path());
    assert!(site.sweep(&Options::apply()).await.report.has_failures());
    assert_eq!(site.cost().1, 0);
}

#[tokio::test]
async fn the_book_does_not_grow_with_history() {
    let scratch = tempfile::tempdir().unwrap();
    let site = on_disk(scratch.path());
    site.apply().await;
    let mut sizes = Vec::new();
    for _ in 0..12 {
        site.world.advance(Duration::from_hours(2));
        site.other("detach nodes");
        assert!(site.apply().await.contains(&Reason::MissingAssociation));
        sizes.push(
            pages(scratch.path()).iter().map(|page| page.metadata().unwrap().len()).sum::<u64>(),
        );
    }
    assert_eq!(sizes.first(), sizes.last());
    assert_eq!(
        folder(scratch.path()).history(Some(&site.id("nodes")), 100).await.unwrap().len(),
        12
    );
}

#[tokio::test]
async fn one_damaged_file_hides_nothing_else() {
    let scratch = tempfile::tempdir().unwrap();
    let site = on_disk(scratch.path());
    site.apply().await;
    for _ in 0..4 {
        site.other("detach nodes");
        site.apply().await;
    }
    assert!(site.apply().await.contains(&Reason::Contested));
    for file in ["books/aws/222222222222.json", "history/x/99999999999999999999.json"] {
        let path = scratch.path().join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, "").unwrap();
    }
    assert_eq!(folder(scratch.path()).history(None, 100).await.unwrap().len(), 4);
    let resumed = site.engine.resume(None, Reach::HoldAndBreakers).await.unwrap();
    assert_eq!((resumed.changed, resumed.unread.len()), (true, 1));
    assert!(site.apply().await.contains(&Reason::MissingAssociation));
}
