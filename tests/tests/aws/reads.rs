//! Reading from moto through the real SDK.

use netmend_core::id::NetworkId;
use netmend_core::inventory::Filter;
use netmend_core::model::Kind;
use netmend_tests::aws::{Call, Moto};

use crate::support::{adapter, assert_says, by_id, ids, read, sorted};

const PAGED: [(Kind, &str); 7] = [
    (Kind::Network, "DescribeVpcs"),
    (Kind::Subnet, "DescribeSubnets"),
    (Kind::Table, "DescribeRouteTables"),
    (Kind::Nat, "DescribeNatGateways"),
    (Kind::Machine, "DescribeInstances"),
    (Kind::Interface, "DescribeNetworkInterfaces"),
    (Kind::Zone, "ListHostedZones"),
];

#[tokio::test]
async fn every_page_is_read_and_a_failure_on_the_second_fails_the_read() {
    let moto = Moto::start();
    let cluster = moto.cluster("blue", &[]);
    moto.instance(&cluster.subnets[1], &[]);
    let zone = moto.zone("a.internal", &cluster.vpc, &[]);
    moto.zone("b.internal", &cluster.vpc, &[]);
    moto.record(&zone, "api.a.internal", "A", "10.0.0.1");
    let aws = adapter(&moto.proxy);
    let mut queries = PAGED.map(|(kind, action)| (kind, Filter::All, action)).to_vec();
    queries.push((Kind::ZoneContents, by_id(&zone), "ListResourceRecordSets"));

    for (kind, filter, action) in queries {
        moto.proxy.heal();
        moto.proxy.page(100);
        let whole = read(&aws, kind, filter.clone()).await.unwrap().resources;
        moto.proxy.page(1);
        moto.proxy.forget_calls();
        assert_eq!(read(&aws, kind, filter.clone()).await.unwrap().resources, whole);
        assert!(moto.proxy.calls_to(action).len() > 1, "{action} had one page");

        moto.proxy.on(|call| {
            let later =
                ["NextToken", "marker", "name"].iter().any(|key| call.params.contains_key(*key));
            later.then(|| call.error(500, "InternalError", "injected"))
        });
        assert_says(read(&aws, kind, filter).await.unwrap_err(), &[action, "InternalError"]);
    }
}

#[tokio::test]
async fn filters_select_what_they_name_and_nothing_else() {
    let moto = Moto::start();
    let (blue, _green) = (moto.cluster("blue", &[]), moto.cluster("green", &[]));
    let (address, zone) = (moto.address(&[]), moto.zone("a.internal", &blue.vpc, &[]));
    let aws = adapter(&moto.proxy);

    for (kind, id, missing) in [
        (Kind::Network, &blue.vpc, "vpc-0"),
        (Kind::Subnet, &blue.subnets[0], "subnet-0"),
        (Kind::Table, &blue.tables[0], "rtb-0"),
        (Kind::Nat, &blue.nats[0], "nat-0"),
        (Kind::Address, &address, "eipalloc-0"),
        (Kind::Zone, &zone, "Z0"),
        (Kind::ZoneContents, &zone, "Z0"),
    ] {
        for typed in [id.to_lowercase(), id.to_uppercase()] {
            assert_eq!(ids(&aws, kind, by_id(&typed)).await, [&**id]);
        }
        assert_eq!(ids(&aws, kind, by_id(missing)).await, [""; 0]);
    }
    let in_blue = || Filter::Network(NetworkId::new(&blue.vpc));
    assert_eq!(ids(&aws, Kind::Nat, in_blue()).await, sorted(&blue.nats));
    assert_eq!(ids(&aws, Kind::Subnet, in_blue()).await.len(), 3);
    assert_eq!(ids(&aws, Kind::Table, in_blue()).await.len(), 4);
    // The node's interface, and not those of the NAT gateways.
    assert_eq!(ids(&aws, Kind::Interface, in_blue()).await.len(), 1);
    let unfiltered = |call: &Call| call.service == "ec2" && call.param("Filter.1.Name").is_empty();
    assert!(!moto.proxy.calls().iter().any(unfiltered));
}

#[tokio::test]
async fn an_id_with_a_wildcard_or_a_path_in_it_reaches_no_call() {
    let moto = Moto::start();
    let aws = adapter(&moto.proxy);
    for id in ["*", "rtb-?*", "rtb-\\", "../healthcheck", "Z1?x=1", ""] {
        for kind in [Kind::Network, Kind::Table, Kind::Zone, Kind::ZoneContents] {
            assert_eq!(ids(&aws, kind, by_id(id)).await, [""; 0]);
        }
        assert_eq!(ids(&aws, Kind::Subnet, Filter::Network(NetworkId::new(id))).await, [""; 0]);
    }
    let balancer = "arn:aws:elasticloadbalancing:eu-west-3:111111111111:loadbalancer/net/a/1";
    assert!(read(&aws, Kind::Nat, by_id(balancer)).await.is_err(), "it would pass for deleted");
    assert!(moto.proxy.calls().is_empty());
}

#[tokio::test]
async fn stopped_machines_are_alive_but_terminated_ones_and_deleted_gateways_are_not() {
    let moto = Moto::start();
    let cluster = moto.cluster("blue", &[]);
    let ended = moto.instance(&cluster.subnets[0], &[]);
    moto.ec2("StopInstances", &[("InstanceId.1", &cluster.node)]);
    moto.terminate(&ended);
    moto.ec2("DeleteNatGateway", &[("NatGatewayId", &cluster.nats[0])]);
    let aws = adapter(&moto.proxy);
    let machines = read(&aws, Kind::Machine, Filter::All).await.unwrap().resources.machines;
    assert_eq!(sorted(machines.iter().map(|machine| &machine.id)), [cluster.node]);
    assert_eq!(machines[0].tags["kubernetes.io/cluster/blue"], "owned");
    assert_eq!(ids(&aws, Kind::Nat, Filter::All).await, [&*cluster.nats[1]]);
}

#[tokio::test]
async fn zones_get_their_own_tags_ten_to_a_call_and_their_contents() {
    let moto = Moto::start();
    let vpc = moto.vpc("10.0.0.0/16", &[]);
    let names: Vec<_> = (0..11).map(|index| format!("z{index}.internal")).collect();
    let zones: Vec<_> = names.iter().map(|name| moto.zone(name, &vpc, &[("for", name)])).collect();
    moto.record(&zones[0], "api.z0.internal", "A", "10.0.0.1");
    let aws = adapter(&moto.proxy);

    let found = read(&aws, Kind::Zone, Filter::All).await.unwrap().resources.zones;
    assert_eq!(sorted(found.iter().map(|zone| &zone.name)), sorted(&names));
    assert!(found.iter().all(|zone| zone.tags["for"] == zone.name && !zone.public));
    assert_eq!(moto.proxy.calls_to("ListTagsForResources").len(), 2);

    let contents = read(&aws, Kind::ZoneContents, by_id(&zones[0])).await.unwrap().resources;
    let contents = &contents.zone_contents[0];
    let records = contents.records.iter().map(|record| format!("{} {}", record.name, record.kind));
    assert_eq!(sorted(records), ["@ NS", "@ SOA", "api A"]);
    assert_eq!(sorted(contents.links.iter().map(|link| &link.network)), [vpc]);

    moto.proxy.fail("ListTagsForResources", 403, "AccessDenied");
    assert_says(read(&aws, Kind::Zone, Filter::All).await.unwrap_err(), &["ListTagsForResources"]);
}

#[tokio::test]
async fn whatever_can_be_deleted_comes_with_its_definition() {
    let moto = Moto::start();
    let blue = moto.cluster("blue", &[]);
    let address = moto.address(&[("for", "partner")]);
    let zone = moto.zone("a.internal", &blue.vpc, &[]);
    let aws = adapter(&moto.proxy);
    for (kind, id, mentions) in [
        (Kind::Table, &blue.tables[0], &*blue.nats[0]),
        (Kind::Nat, &blue.nats[0], &blue.public_subnet),
        (Kind::Address, &address, "partner"),
        (Kind::Zone, &zone, &blue.vpc),
    ] {
        assert_says(
            read(&aws, kind, by_id(id)).await.unwrap().definition.unwrap(),
            &[id, mentions],
        );
    }
}
