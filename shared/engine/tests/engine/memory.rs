//! What the book must keep through races, and what sweeps must let it forget.

use std::time::Duration;

use netmend_core::id::{SourceId, TableId};
use netmend_core::ledger::{Book, Copies, IN_FLIGHT};
use netmend_core::report::Reason;
use netmend_core::route::{Hop, Route};
use netmend_embedded::Sketch;

use crate::{ENFORCE, SPOKE, Site};

const DAY: Duration = Duration::from_hours(24);

const LEFTOVER: &str = r#"
[azure]
nat.old = { owner = "capz old", tags.netmend-cleanup = "nat" }
"#;

/// A gateway that gets a mirror, because its cluster's table leads to a firewall.
async fn mirrored() -> Site {
    let sketch = SPOKE.replace("nodes = 2", r#"nodes = 2, routes = ["0.0.0.0/0 via 10.0.0.4"]"#);
    let site = Site::new(&sketch, ENFORCE);
    site.apply().await;
    assert!(site.table_of("gateway").unwrap().starts_with("netmend-"));
    site
}

async fn book(site: &Site) -> Book {
    site.engine.ledger().unwrap().books().await.unwrap().remove(0)
}

#[tokio::test]
async fn a_mirror_is_emptied_even_if_another_function_has_forgotten_its_deleted_cluster() {
    let site = mirrored().await;
    let ledger = site.engine.ledger().unwrap();
    let forget =
        |book: &mut Book| book.resources.values_mut().for_each(|it| it.served.clusters.clear());
    let mut pages = ledger.pages(&ledger.accounts().await.unwrap()[0]);
    pages.load_all().await.unwrap();
    pages.update(&site.world, forget).await.unwrap();
    site.other("delete shop");
    assert!(site.apply().await.contains(&Reason::ClusterLeaving));
    assert_eq!(site.table_of("gateway"), None);
}

#[test]
fn a_read_from_before_a_write_does_not_disown_its_copy() {
    let (source, now) = (SourceId::table(&TableId::new("rtb-1")), jiff::Timestamp::UNIX_EPOCH);
    let copy = Route::new("10.244.0.0/24".to_owned().into(), Hop::Ip([10, 1, 0, 4].into()));
    let mut copies = Copies::default();
    copies.intend(&[(source, copy.clone())], now);
    copies.compare(std::slice::from_ref(&copy), |_| true, true, now);
    // The source has dropped the route, and a stale read shows the mirror without it.
    copies.compare(&[], |_| false, true, now);
    assert!(copies.includes(&copy));
    copies.compare(&[], |_| false, false, now + IN_FLIGHT);
    assert!(!copies.includes(&copy));
}

#[tokio::test]
async fn a_gateway_made_again_under_its_arm_id_is_a_second_deletion() {
    let site =
        Site::new(LEFTOVER, &format!("{ENFORCE}\nlimits = {{ grace = '0s', max_deletes = 1 }}"));
    assert_eq!(site.apply().await, [Reason::Unused]);
    site.world.add("terraform", &toml::from_str::<Sketch>(LEFTOVER).unwrap()).unwrap();
    assert_eq!(site.apply().await, [Reason::OverLimit]);
}

#[tokio::test]
async fn a_tombstone_lasts_ninety_days_and_a_spent_write_its_window() {
    let site = Site::new(
        &format!("{LEFTOVER}table.other = {{}}"),
        &format!("{ENFORCE}\nlimits.grace = '0s'"),
    );
    site.apply().await;
    let mut counts = Vec::new();
    for wait in [Duration::ZERO, 89 * DAY, 2 * DAY] {
        site.world.advance(wait);
        site.apply().await;
        let book = book(&site).await;
        counts.push((book.tombstones.len(), book.spent.len()));
    }
    assert_eq!(counts, [(1, 1), (1, 0), (0, 0)]);
}

#[tokio::test]
async fn a_table_that_netmend_made_is_remembered_for_as_long_as_it_exists() {
    let site = mirrored().await;
    let mirror = site.table_of("gateway").unwrap();
    site.world.advance(400 * DAY);
    site.apply().await;
    assert_eq!(book(&site).await.made.len(), 1);

    for command in ["untag spoke netmend-associate", "detach gateway", &format!("delete {mirror}")]
    {
        site.other(command);
    }
    site.other("fail-list table");
    site.apply().await;
    assert_eq!(book(&site).await.made.len(), 1, "a failed listing shows nothing to be gone");
    site.other("heal");
    site.apply().await;
    assert_eq!(book(&site).await.made.len(), 0);
}

#[tokio::test]
async fn a_deleted_cluster_whose_name_was_lost_in_a_race_is_still_pruned() {
    let sketch = SPOKE.replace("table.other = {}", "table.other.tags.netmend-mirror = 'shop'");
    let site = Site::new(&sketch, ENFORCE);
    site.other("attach gateway other");
    assert!(site.apply().await.contains(&Reason::MissingRoute));
    let ledger = site.engine.ledger().unwrap();
    let mut pages = ledger.pages(&ledger.accounts().await.unwrap()[0]);
    pages.load_all().await.unwrap();
    let lose_names = |book: &mut Book| {
        book.resources
            .values_mut()
            .flat_map(|it| it.served.clusters.values_mut())
            .for_each(|it| it.name.clear());
    };
    pages.update(&site.world, lose_names).await.unwrap();
    site.other("delete shop");
    site.apply().await;
    assert_eq!(site.world.estate().tables[&site.id("other")].routes, []);
}
