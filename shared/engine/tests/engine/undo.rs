//! Undos that cannot be made whole.

use netmend_core::id::{Provider, Scope};
use netmend_core::step::Step;
use netmend_embedded::wire::{Meddler, Wire, Written};
use netmend_engine::cloud::CloudError;
use netmend_engine::{Engine, Undo, UndoError, Undone};

use crate::{ENFORCE, Site};

const MIRROR: &str = "[aws]
    vpc.k8s = { range = '10.0.0.0/16' }
    i.one = { owner = 'kubernetes shop' }
    i.two = { owner = 'kubernetes shop' }
    rtb.shop = { owner = 'kubernetes shop', routes = ['100.96.0.0/24 via i-one', '100.96.1.0/24 via i-two'] }
    rtb.edge = { tags.netmend-mirror = 'shop' }
    subnet.nodes = { range = '10.0.1.0/24', table = 'rtb-shop' }
    subnet.edge = { range = '10.0.2.0/24', table = 'rtb-edge' }";

async fn undo(site: &Site, engine: &Engine, name: &str) -> Result<Undone, UndoError> {
    let id = site.id(name);
    let Undo::Revert { changes, .. } = engine.plan_undo(&id).await? else { panic!("{name}") };
    engine.undo(&id, &changes).await
}

/// Writes a step's first route, and is denied the next.
struct OneRoute;

impl Meddler for OneRoute {
    fn write(&self, _: &Scope, step: &Step, write: impl FnOnce(&Step) -> Written) -> Written {
        let Step::SetRoutes { table, changes } = step else { panic!("{step}") };
        write(&Step::SetRoutes { table: table.clone(), changes: changes[..1].to_vec() })?;
        Err(CloudError::Denied("UnauthorizedOperation".into()))
    }
}

#[tokio::test]
async fn an_undo_that_stops_between_two_routes_says_which_and_can_be_finished() {
    let site = Site::new(MIRROR, ENFORCE);
    site.apply().await;
    let cloud = Wire::new(&site.world, OneRoute).cloud(Provider::Aws);
    let stopping = site.engine.clone().with_cloud(Provider::Aws, cloud);
    let first = undo(&site, &stopping, "rtb-edge").await.unwrap();
    let ([done], [left]) = (&first.done[..], &first.left[..]) else { panic!("{first:?}") };
    assert_eq!(done.to_string(), "routes of rtb-edge: remove 100.96.1.0/24 via i-two");
    assert_eq!(left.step.to_string(), "routes of rtb-edge: add 100.96.0.0/24 via i-one");

    let second = undo(&site, &site.engine, "rtb-edge").await.unwrap();
    assert_eq!(second.done[0].to_string(), "routes of rtb-edge: remove 100.96.0.0/24 via i-one");
    assert!(second.left.is_empty());
    let third = undo(&site, &site.engine, "rtb-edge").await;
    assert!(matches!(third, Err(UndoError::AlreadyUndone(_))), "{third:?}");
}

#[tokio::test]
async fn a_removed_route_comes_back_only_while_its_node_exists() {
    for is_gone in [false, true] {
        let site = Site::new(MIRROR, ENFORCE);
        site.apply().await;
        site.other("unroute rtb-shop 100.96.0.0/24");
        if is_gone {
            site.other("delete i-one");
        }
        site.world.advance(crate::lab::HOUR);
        site.apply().await;
        site.cost();
        let undone = undo(&site, &site.engine, "rtb-edge").await;
        assert_eq!(matches!(undone, Err(UndoError::Gone { .. })), is_gone, "{undone:?}");
        assert_eq!(site.cost().1, usize::from(!is_gone));
    }
}
