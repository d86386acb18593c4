//! Each step, and its precondition, through the real SDK.

use std::mem::discriminant;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use netmend_aws::Aws;
use netmend_core::id::{
    AssociationId, NatId, NetworkId, ResourceId, SubnetId, TableId, TableRef, ZoneId,
};
use netmend_core::inventory::Filter;
use netmend_core::model::{Kind, RecordSet};
use netmend_core::route::{Hop, Route, RouteChange};
use netmend_core::step::Step;
use netmend_engine::cloud::{Cloud, CloudError};
use netmend_tests::aws::Moto;
use serde_json::json;

use crate::support::{adapter, mock, read, scope};

async fn write(aws: &Aws, step: &Step) -> Result<Option<TableId>, CloudError> {
    let kind = match step {
        Step::Delete { kind, .. } => *kind,
        Step::SetRecords { .. } => Kind::Zone,
        _ => Kind::Table,
    };
    aws.write(&scope(kind), step, "token").await
}

async fn is_stale(aws: &Aws, step: &Step) -> bool {
    matches!(write(aws, step).await, Err(CloudError::Changed(_)))
}

/// `before` is a table and the association with it.
fn set_table(subnet: &str, before: Option<(&str, &str)>, after: Option<&str>) -> Step {
    Step::SetTable {
        subnet: SubnetId::new(subnet),
        before: before.map(|(table, _)| TableId::new(table)),
        association: before.map(|(_, id)| AssociationId::new(id)),
        after: after.map(|id| TableRef::Id(TableId::new(id))),
    }
}

fn set_routes(table: &str, changes: &[(&str, Option<&Hop>, Option<&Hop>)]) -> Step {
    let route = |to: &str, via: Option<&Hop>| Some(Route::new(to.to_owned().into(), via?.clone()));
    let change =
        |&(to, old, new): &_| RouteChange { before: route(to, old), after: route(to, new) };
    Step::SetRoutes {
        table: TableRef::Id(TableId::new(table)),
        changes: changes.iter().map(change).collect(),
    }
}

fn remove_record() -> Step {
    let data = json!({ "Name": "api.a.", "Type": "A", "TTL": 60, "ResourceRecords": [{ "Value": "10.0.0.1" }] });
    let record = RecordSet { data, ..RecordSet::new("api".into(), "A".into()) };
    Step::SetRecords { zone: ZoneId::new("Z1"), before: vec![record], after: Vec::new() }
}

fn delete(kind: Kind, id: &str) -> Step {
    Step::Delete { kind, id: ResourceId::new(id), uid: None, etag: None }
}

#[tokio::test]
async fn a_subnet_changes_table_in_one_call_and_only_from_what_was_read() {
    let moto = Moto::start();
    let vpc = moto.vpc("10.0.0.0/16", &[]);
    let subnet = moto.subnet(&vpc, "10.0.0.0/24", 'a', &[]);
    let [one, two, three] = [(); 3].map(|()| moto.table(&vpc, &[]));
    let aws = adapter(&moto.proxy);

    write(&aws, &set_table(&subnet, None, Some(&one))).await.unwrap();
    // Repeating an association returns its id.
    let first = moto.associate(&subnet, &one);
    write(&aws, &set_table(&subnet, Some((&one, &first)), Some(&two))).await.unwrap();
    assert_eq!(moto.proxy.writes(), ["AssociateRouteTable", "ReplaceRouteTableAssociation"]);

    assert!(is_stale(&aws, &set_table(&subnet, None, Some(&three))).await);
    assert!(is_stale(&aws, &set_table(&subnet, Some((&one, &first)), Some(&three))).await);
    assert!(is_stale(&aws, &set_table(&subnet, Some((&one, &first)), None)).await);
    assert_eq!(moto.table_of(&subnet).as_ref(), Some(&two));

    let second = moto.associate(&subnet, &two);
    write(&aws, &set_table(&subnet, Some((&two, &second)), None)).await.unwrap();
    assert_eq!(moto.table_of(&subnet), None);
}

#[tokio::test]
async fn no_route_changes_if_one_is_not_as_it_was_read() {
    let moto = Moto::start();
    let cluster = moto.cluster("blue", &[]);
    let table = &cluster.tables[0];
    let [old, new] = cluster.nats.each_ref().map(|id| Hop::Nat(NatId::new(id)));
    let node = Hop::Instance { id: Some(cluster.node.clone()), interface: None };
    let aws = adapter(&moto.proxy);

    let added = ("100.96.0.0/24", None, Some(&node));
    for stale in [(Some(&new), Some(&node)), (Some(&new), None), (None, Some(&new))] {
        assert!(
            is_stale(&aws, &set_routes(table, &[added, ("0.0.0.0/0", stale.0, stale.1)])).await
        );
    }
    assert_eq!(moto.proxy.writes(), [""; 0]);
    assert!(is_stale(&aws, &set_routes(table, &[("0.0.0.0/0", None, Some(&new))])).await);

    let changes =
        [added, ("fd00:1::/64", None, Some(&node)), ("0.0.0.0/0", Some(&old), Some(&new))];
    write(&aws, &set_routes(table, &changes)).await.unwrap();
    write(&aws, &set_routes(table, &[("100.96.0.0/24", Some(&node), None)])).await.unwrap();
    let left =
        [("0.0.0.0/0".into(), cluster.nats[1].clone()), ("fd00:1::/64".into(), cluster.node)];
    assert_eq!(moto.routes(table), left.into());
}

#[tokio::test]
async fn each_kind_of_target_goes_in_its_own_parameter() {
    let (aws, proxy) = mock(|call| call.answer("<return>true</return>"));
    let other = |id: &str| Hop::Other(id.into());
    for (hop, parameter) in [
        (
            Hop::Instance { id: Some("i-1".into()), interface: Some("eni-1".into()) },
            "NetworkInterfaceId",
        ),
        (Hop::Internet("igw-1".into()), "GatewayId"),
        (Hop::Endpoint("vpce-1".into()), "VpcEndpointId"),
        (other("vgw-1"), "GatewayId"),
        (other("tgw-1"), "TransitGatewayId"),
        (other("pcx-1"), "VpcPeeringConnectionId"),
        (other("eigw-1"), "EgressOnlyInternetGatewayId"),
        (other("cagw-1"), "CarrierGatewayId"),
        (other("lgw-1"), "LocalGatewayId"),
        (other("arn:aws:networkmanager::1:core-network/c"), "CoreNetworkArn"),
    ] {
        write(&aws, &set_routes("rtb-1", &[("pl-1", None, Some(&hop))])).await.unwrap();
        let mut sent = proxy.calls().pop().unwrap().params;
        sent.retain(|key, _| !["Action", "Version", "RouteTableId"].contains(&&**key));
        assert_eq!(sent.remove("DestinationPrefixListId").unwrap(), "pl-1");
        assert_eq!(sent.keys().collect::<Vec<_>>(), [parameter]);
    }
    proxy.forget_calls();
    let unknown = set_routes("rtb-1", &[("pl-1", None, Some(&other("novel-1")))]);
    assert!(matches!(write(&aws, &unknown).await, Err(CloudError::Denied(_))));
    assert!(proxy.calls().is_empty());
}

#[tokio::test]
async fn a_table_is_born_with_its_tags_and_only_once_for_a_token() {
    let moto = Moto::start();
    let name = "a&b=<c> *";
    let step = Step::CreateTable {
        table: TableRef::new_named("new"),
        network: NetworkId::new(&moto.vpc("10.0.0.0/16", &[])),
        location: String::new(),
        tags: [("Name".into(), name.into())].into(),
        routes: Vec::new(),
    };
    let aws = adapter(&moto.proxy);
    let table = write(&aws, &step).await.unwrap().unwrap();
    assert_eq!(write(&aws, &step).await.unwrap().as_ref(), Some(&table));
    assert_eq!(moto.proxy.writes(), ["CreateRouteTable"; 2]);

    write(&aws, &Step::NameTable { table: table.clone(), name: name.into() }).await.unwrap();
    let tags = ["Name", "netmend-route-table"].map(|key| (key.into(), name.into()));
    assert_eq!(moto.tags(table.as_str()), tags.into());
}

#[tokio::test]
async fn what_has_come_into_use_stays_and_what_is_gone_counts_as_deleted() {
    let moto = Moto::start();
    let vpc = moto.vpc("10.0.0.0/16", &[]);
    let subnet = moto.subnet(&vpc, "10.0.0.0/24", 'a', &[]);
    let (table, address) = (moto.table(&vpc, &[]), moto.address(&[]));
    let [empty, full] = ["a.internal", "b.internal"].map(|name| moto.zone(name, &vpc, &[]));
    let nat = moto.nat(&subnet, &address, &[]);
    moto.associate(&subnet, &table);
    moto.record(&full, "api.b.internal", "A", "10.0.0.1");
    let aws = adapter(&moto.proxy);

    for (kind, id) in [(Kind::Table, &table), (Kind::Address, &address), (Kind::Zone, &full)] {
        assert!(is_stale(&aws, &delete(kind, id)).await && moto.exists(id), "{id}");
    }
    // In a default VPC, EC2 would not have refused.
    assert!(moto.proxy.calls_to("ReleaseAddress").is_empty());

    moto.disassociate(&subnet);
    for (kind, id) in
        [(Kind::Table, &table), (Kind::Nat, &nat), (Kind::Address, &address), (Kind::Zone, &empty)]
    {
        for _ in 0..2 {
            write(&aws, &delete(kind, id)).await.unwrap();
            assert!(!moto.exists(id), "{id}");
        }
    }
}

#[tokio::test]
async fn an_interface_is_read_whole_and_goes_only_while_it_is_attached_to_nothing() {
    let moto = Moto::start();
    let cluster = moto.cluster("blue", &[]);
    let [leaked, used] = [(); 2].map(|()| moto.interface(&cluster.subnets[0], &[]));
    let attach =
        [("NetworkInterfaceId", &*used), ("InstanceId", &cluster.node), ("DeviceIndex", "1")];
    moto.ec2("AttachNetworkInterface", &attach);
    let aws = adapter(&moto.proxy);
    let by_id = |id| read(&aws, Kind::Interface, Filter::Id(ResourceId::new(id)));

    let listing = by_id(&leaked).await.unwrap();
    let [found] = &listing.resources.interfaces[..] else { panic!("{listing:?}") };
    assert!(found.available && !found.managed && found.special.is_none() && found.users.is_empty());
    assert_eq!(found.subnet, Some(SubnetId::new(&cluster.subnets[0])));
    assert_eq!(listing.definition.unwrap()["SubnetId"], *cluster.subnets[0]);
    let found = by_id(&used).await.unwrap().resources.interfaces.remove(0);
    assert_eq!((found.available, found.users), (false, vec![ResourceId::new(&cluster.node)]));

    assert!(is_stale(&aws, &delete(Kind::Interface, &used)).await && moto.exists(&used));
    for _ in 0..2 {
        write(&aws, &delete(Kind::Interface, &leaked)).await.unwrap();
        assert!(!moto.exists(&leaked));
    }
}

#[tokio::test]
async fn an_address_is_released_in_its_own_border_group() {
    let (aws, proxy) = mock(|call| {
        call.answer(
            "<addressesSet><item><allocationId>eipalloc-1</allocationId>\
             <networkBorderGroup>us-west-2-lax-1</networkBorderGroup></item></addressesSet>",
        )
    });
    write(&aws, &delete(Kind::Address, "eipalloc-1")).await.unwrap();
    assert_eq!(proxy.calls_to("ReleaseAddress")[0].param("NetworkBorderGroup"), "us-west-2-lax-1");
}

#[tokio::test]
async fn an_address_counts_as_released_only_if_it_is_the_address_that_is_not_found() {
    let moto = Moto::start();
    let (aws, step) = (adapter(&moto.proxy), delete(Kind::Address, &moto.address(&[])));
    let answered = async |code| {
        moto.proxy.heal();
        moto.proxy.fail("ReleaseAddress", 400, code);
        write(&aws, &step).await
    };
    assert_eq!(answered("InvalidAllocationID.NotFound").await, Ok(None));
    let busy = answered("InvalidNetworkInterfaceID.NotFound").await;
    assert!(matches!(busy, Err(CloudError::Busy(_))), "{busy:?}");
    assert!(matches!(answered("AuthFailure").await, Err(CloudError::BusyOrDenied(_))));
    assert!(matches!(answered("UnauthorizedOperation").await, Err(CloudError::Denied(_))));
}

#[tokio::test]
async fn a_deletion_that_ec2_does_not_guard_is_not_retried_without_a_new_read() {
    let moto = Moto::start();
    let address = moto.address(&[]);
    moto.proxy.on(|call| call.is_write().then(|| call.error(503, "Unavailable", "injected")));
    let aws = adapter(&moto.proxy);
    for step in [delete(Kind::Nat, "nat-1"), delete(Kind::Address, &address)] {
        assert!(matches!(write(&aws, &step).await, Err(CloudError::Failed(_))));
    }
    assert_eq!(moto.proxy.writes(), ["DeleteNatGateway", "ReleaseAddress"]);
}

#[tokio::test]
async fn a_refusal_that_follows_a_fault_does_not_rule_the_write_out() {
    let on_ec2 = (set_table("subnet-1", None, Some("rtb-1")), "Resource.AlreadyAssociated");
    let on_route53 = (remove_record(), "InvalidChangeBatch");
    for (&(ref step, refusal), status, first, is_certain) in [
        (&on_ec2, 500, "InternalError", false),
        (&on_ec2, 503, "RequestLimitExceeded", true),
        (&on_route53, 500, "InternalFailure", false),
        (&on_route53, 400, "Throttling", true),
    ] {
        let tried = AtomicBool::new(false);
        let (aws, _proxy) = mock(move |call| match tried.swap(true, Ordering::Relaxed) {
            false => call.error(status, first, ""),
            true => call.error(400, refusal, ""),
        });
        let class = if is_certain { CloudError::Changed } else { CloudError::Failed };
        let error = write(&aws, step).await.unwrap_err();
        assert_eq!(discriminant(&error), discriminant(&class(String::new())), "{first}: {error:?}");
        assert!(error.to_string().contains(refusal), "{error}");
    }
}

#[tokio::test]
async fn route53s_reads_and_writes_share_one_rate_limit() {
    let (aws, proxy) = mock(|call| call.answer("<HostedZones/>"));
    let start = Instant::now();
    // Neither half reaches the burst of 25, and together they pass it by a second's worth.
    for _ in 0..15 {
        read(&aws, Kind::Zone, Filter::All).await.unwrap();
        write(&aws, &remove_record()).await.unwrap();
    }
    assert_eq!(proxy.calls().len(), 30);
    assert!(start.elapsed() >= Duration::from_secs(1));
}
