//! Replies that moto never gives, through the real SDK.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use netmend_core::id::{NetworkId, ResourceId};
use netmend_core::inventory::Filter;
use netmend_core::model::{Interface, Kind, Resources, State};
use netmend_core::step::Step;
use netmend_engine::cloud::{Cloud, CloudError};
use netmend_tests::aws::Reply;

use crate::support::{assert_says, by_id, ids, mock, read, scope, sorted};

const IN_VPC: &str = "<vpcId>vpc-1</vpcId>";

fn list(name: &str, items: &[&str]) -> String {
    format!(
        "<{name}>{}</{name}>",
        items.iter().map(|it| format!("<item>{it}</item>")).collect::<String>()
    )
}

fn table(id: &str, associations: &[&str], routes: &[&str]) -> String {
    let (associations, routes) = (list("associationSet", associations), list("routeSet", routes));
    format!("<routeTableId>{id}</routeTableId>{IN_VPC}{associations}{routes}")
}

async fn answered(kind: Kind, content: String) -> Result<Resources, CloudError> {
    let (aws, _proxy) = mock(move |call| call.answer(&content));
    read(&aws, kind, Filter::All).await.map(|listing| listing.resources)
}

#[tokio::test]
async fn a_reply_cut_short_anywhere_is_not_a_shorter_listing() {
    let tables = list("routeTableSet", &[&table("rtb-1", &[], &[]), &table("rtb-2", &[], &[])]);
    let whole = format!("<DescribeRouteTablesResponse>{tables}</DescribeRouteTablesResponse>");
    let cuts = whole.match_indices('<').map(|(at, _)| at);
    for body in cuts.map(|at| &whole[..at]).chain(["<html>Effect in</html>", "{}"]) {
        let reply = Reply::ok(body.to_owned());
        let (aws, _proxy) = mock(move |_| reply.clone());
        assert_says(
            read(&aws, Kind::Table, Filter::All).await.unwrap_err(),
            &["DescribeRouteTables"],
        );
    }
    assert_eq!(answered(Kind::Table, tables).await.unwrap().tables.len(), 2);
}

#[tokio::test]
async fn a_missing_field_fails_the_read_and_is_named() {
    let tables = |item: &str| (Kind::Table, list("routeTableSet", &[item]));
    let bare = format!("<routeTableId>rtb-1</routeTableId>{IN_VPC}");
    let bad_route = "<destinationCidrBlock>ten</destinationCidrBlock>";
    for ((kind, content), cause) in [
        ((Kind::Table, String::new()), "no list of route_tables"),
        ((Kind::Address, String::new()), "no list of addresses"),
        (tables(IN_VPC), "no routeTableId"),
        (tables(&format!("{bare}<routeSet/>")), "rtb-1 has no associationSet"),
        (tables(&format!("{bare}<associationSet/>")), "rtb-1 has no routeSet"),
        (
            tables(&table("rtb-1", &["<subnetId>subnet-1</subnetId>"], &[])),
            "routeTableAssociationId",
        ),
        (tables(&table("rtb-1", &[], &["<gatewayId>igw-1</gatewayId>"])), "no destination"),
        (tables(&table("rtb-1", &[], &[bad_route])), "`ten`"),
        (
            (Kind::Nat, list("natGatewaySet", &["<natGatewayId>nat-1</natGatewayId>"])),
            "nat-1 has no state",
        ),
        ((Kind::Network, list("vpcSet", &[IN_VPC])), "vpc-1 has no cidrBlock"),
        ((Kind::Machine, list("reservationSet", &[""])), "no instancesSet"),
        ((Kind::Zone, "<HostedZones/><IsTruncated>true</IsTruncated>".into()), "no NextMarker"),
        ((Kind::Zone, "<HostedZones><HostedZone/></HostedZones>".into()), "no Id"),
        ((Kind::Table, "<routeTableSet/><nextToken>same</nextToken>".into()), "in a loop"),
    ] {
        assert_says(answered(kind, content).await.unwrap_err(), &["malformed", cause]);
    }
}

#[tokio::test]
async fn a_zone_without_an_soa_record_was_not_read_whole() {
    let (aws, _proxy) =
        mock(|call| call.answer("<HostedZone><Id>Z1</Id><Name>a.</Name></HostedZone>"));
    assert_says(read(&aws, Kind::ZoneContents, by_id("Z1")).await.unwrap_err(), &["no SOA"]);
    let zones = read(&aws, Kind::Zone, by_id("Z1")).await.unwrap().resources.zones;
    assert!(zones[0].public, "a zone that does not say it is private is not");
}

#[tokio::test]
async fn every_association_that_has_not_ended_is_a_use() {
    let association = |id: &str, with: &str, state: &str| {
        format!(
            "<routeTableAssociationId>{id}</routeTableAssociationId>{with}\
             <associationState><state>{state}</state></associationState>"
        )
    };
    let all = [
        association("a", "<subnetId>subnet-1</subnetId>", "associating"),
        association("b", "<subnetId>subnet-2</subnetId>", "disassociating"),
        association("c", "<gatewayId>igw-1</gatewayId>", "associated"),
        association("d", "<publicIpv4Pool>pool-1</publicIpv4Pool>", "associated"),
        association("e", "<novelty>x</novelty>", "novel"),
        association("f", "<subnetId>subnet-3</subnetId>", "disassociated"),
        association("g", "<main>true</main>", "associated"),
    ];
    let content = list("routeTableSet", &[&table("rtb-1", &all.each_ref().map(|it| &**it), &[])]);
    let found = answered(Kind::Table, content).await.unwrap().tables.remove(0);
    let with = sorted(found.associations.iter().map(|it| &it.with));
    assert_eq!(with, ["e", "igw-1", "pool-1", "subnet-1", "subnet-2"]);
    assert!(found.main);
}

#[tokio::test]
async fn routes_that_netmend_does_not_understand_match_no_others() {
    let to = "<destinationCidrBlock>10.9.0.0/16</destinationCidrBlock>";
    let novel = format!("{to}<novelGatewayId>x</novelGatewayId>");
    let learnt =
        format!("{to}<gatewayId>vgw-1</gatewayId><origin>EnableVgwRoutePropagation</origin>");
    let tables = ["rtb-1", "rtb-2"].map(|id| table(id, &[], &[&novel, &learnt]));
    let found =
        answered(Kind::Table, list("routeTableSet", &[&tables[0], &tables[1]])).await.unwrap();
    let (one, two) = (&found.tables[0].routes, &found.tables[1].routes);
    assert!(!one[0].same_path(&two[0]));
    assert!(one[1].same_path(&two[1]) && !one[1].is_plain());
}

#[tokio::test]
async fn uses_that_show_in_no_route_are_read() {
    let appliances = list("attachedApplianceSet", &["<applianceArn>arn:proxy</applianceArn>"]);
    let nat = format!(
        "<natGatewayId>nat-1</natGatewayId>{IN_VPC}<state>novel</state>\
         <routeTableId>rtb-1</routeTableId>{appliances}"
    );
    let nat = answered(Kind::Nat, list("natGatewaySet", &[&nat])).await.unwrap().nats.remove(0);
    assert_eq!((nat.state, sorted(nat.users)), (State::Updating, vec!["arn:proxy".into()]));
    assert_eq!(sorted(nat.table), ["rtb-1"]);

    let address = "<allocationId>eipalloc-1</allocationId><serviceManaged>rnat</serviceManaged>";
    let found = answered(Kind::Address, list("addressesSet", &[address])).await.unwrap();
    assert_eq!(sorted(&found.addresses[0].users), ["rnat"]);
}

#[tokio::test]
async fn only_idle_interfaces_and_those_of_nat_gateways_are_no_sign_of_life() {
    let all = [
        ("eni-1", "interface", "in-use"),
        ("eni-2", "novel", "attaching"),
        ("eni-3", "interface", "available"),
        ("eni-4", "nat_gateway", "in-use"),
        ("eni-5", "natGateway", "in-use"),
    ]
    .map(|(id, kind, status)| {
        format!(
            "<networkInterfaceId>{id}</networkInterfaceId>{IN_VPC}\
             <interfaceType>{kind}</interfaceType><status>{status}</status>"
        )
    });
    let content = list("networkInterfaceSet", &all.each_ref().map(|it| &**it));
    let found = answered(Kind::Interface, content).await.unwrap().interfaces;
    let ids = |keep: fn(&&Interface) -> bool| sorted(found.iter().filter(keep).map(|it| &it.id));
    assert_eq!(ids(|it| it.is_in_use()), ["eni-1", "eni-2"]);
    assert_eq!(ids(|it| !it.is_in_use()), ["eni-3"]);
    assert_eq!(ids(|it| it.special.is_some()), ["eni-2"]);
}

#[tokio::test]
async fn an_interface_says_who_manages_it_and_what_it_has() {
    let all = [
        "<requesterManaged>true</requesterManaged><description>Amazon EKS shop</description>",
        "<operator><managed>true</managed></operator>",
        "<privateIpAddressesSet><item><association><allocationId>eipalloc-1</allocationId>\
         </association></item></privateIpAddressesSet>",
    ];
    let all: Vec<_> = (all.iter().enumerate())
        .map(|(n, more)| format!("<networkInterfaceId>eni-{n}</networkInterfaceId>{IN_VPC}{more}"))
        .collect();
    let content = list("networkInterfaceSet", &all.iter().map(String::as_str).collect::<Vec<_>>());
    let found = answered(Kind::Interface, content).await.unwrap().interfaces;
    assert_eq!(found.iter().map(|it| it.managed).collect::<Vec<_>>(), [true, true, false]);
    assert_eq!(found[0].control_plane_of.as_deref(), Some("shop"));
    assert_eq!(sorted(&found[2].users), ["eipalloc-1"]);
    assert!(found.iter().all(Interface::is_in_use), "a missing status is not `available`");
}

#[tokio::test]
async fn another_accounts_vpc_is_borrowed() {
    let vpc = format!("{IN_VPC}<cidrBlock>10.0.0.0/16</cidrBlock><ownerId>999999999999</ownerId>");
    let found = answered(Kind::Network, list("vpcSet", &[&vpc])).await.unwrap().networks.remove(0);
    assert_eq!((found.borrowed, found.owner.as_deref()), (true, Some("999999999999")));
}

#[tokio::test]
async fn an_interface_names_its_owner_only_if_that_is_another_account() {
    let all = [netmend_tests::aws::ACCOUNT, "999999999999"].map(|owner| {
        format!(
            "<networkInterfaceId>eni-{owner}</networkInterfaceId>{IN_VPC}<ownerId>{owner}</ownerId>"
        )
    });
    let content = list("networkInterfaceSet", &all.each_ref().map(|it| &**it));
    let found = answered(Kind::Interface, content).await.unwrap().interfaces;
    assert_eq!(
        found.iter().map(|it| it.owner.as_deref()).collect::<Vec<_>>(),
        [None, Some("999999999999")]
    );
}

#[tokio::test]
async fn a_server_that_ignores_a_filter_adds_nothing() {
    let (aws, _proxy) =
        mock(|call| call.answer(&list("routeTableSet", &[&table("rtb-1", &[], &[])])));
    for filter in [by_id("rtb-2"), Filter::Network(NetworkId::new("vpc-2"))] {
        assert_eq!(ids(&aws, Kind::Table, filter).await, [""; 0]);
    }
}

#[tokio::test]
async fn throttling_is_retried_but_not_for_ever() {
    for (kind, status, code) in
        [(Kind::Table, 503, "RequestLimitExceeded"), (Kind::Zone, 400, "Throttling")]
    {
        let calls = AtomicUsize::new(0);
        let (aws, proxy) = mock(move |call| match calls.fetch_add(1, Ordering::Relaxed) {
            2 => call.answer("<routeTableSet/><HostedZones/>"),
            _ => call.error(status, code, "slow down"),
        });
        assert!(read(&aws, kind, Filter::All).await.is_ok());
        let error = read(&aws, kind, Filter::All).await.unwrap_err();
        assert!(matches!(&error, CloudError::Throttled(text) if text.contains(code)), "{error:?}");
        assert_eq!(proxy.calls().len(), 6);
    }
}

#[tokio::test]
async fn error_codes_tell_the_engine_what_to_do_next() {
    let [changed, busy, denied, failed]: [fn(String) -> CloudError; 4] =
        [CloudError::Changed, CloudError::Busy, CloudError::Denied, CloudError::Failed];
    for (kind, code, class) in [
        (Kind::Table, "DependencyViolation", Some(changed)),
        (Kind::Zone, "HostedZoneNotEmpty", Some(changed)),
        (Kind::Nat, "IncorrectState", Some(busy)),
        (Kind::Zone, "PriorRequestNotComplete", Some(busy)),
        (Kind::Nat, "UnauthorizedOperation", Some(denied)),
        (Kind::Zone, "AccessDenied", Some(denied)),
        (Kind::Table, "RouteLimitExceeded", Some(denied)),
        (Kind::Table, "RequestLimitExceeded", Some(CloudError::Throttled)),
        (Kind::Table, "Novel", Some(failed)),
        (Kind::Table, "InvalidParameterValue", Some(denied)),
        (Kind::Table, "InvalidAddress.Locked", Some(denied)),
        (Kind::Table, "InvalidAddress.PtrSet", Some(denied)),
        (Kind::Table, "InvalidInstanceID", Some(changed)),
        (Kind::Table, "InvalidRoute.Duplicate", Some(changed)),
        (Kind::Table, "InvalidRoute.InvalidState", Some(busy)),
        (Kind::Table, "InvalidVpcState", Some(busy)),
        (Kind::Table, "InvalidRouteTableID.NotFound", None),
        (Kind::Nat, "NatGatewayNotFound", None),
        (Kind::Zone, "NoSuchHostedZone", None),
    ] {
        let message = "no\nway. Encoded authorization failure message: AAAA";
        let (aws, proxy) = mock(move |call| call.error(400, code, message));
        let step = Step::Delete { kind, id: ResourceId::new("x1"), uid: None, etag: None };
        let error = aws.write(&scope(kind), &step, "").await.err();
        let text = format!(r"{}: {code}: no\nway.", proxy.calls()[0].action);
        assert_eq!(error, class.map(|class| class(text)));
    }
}

#[tokio::test]
async fn a_value_that_has_only_just_become_wrong_is_a_race() {
    for message in [
        "Network interface 'eni-1' is currently in use.",
        "There is no route defined for '10.244.0.0/24' in the route table.",
    ] {
        let (aws, _proxy) = mock(move |call| call.error(400, "InvalidParameterValue", message));
        let (kind, id) = (Kind::Table, ResourceId::new("rtb-1"));
        let step = Step::Delete { kind, id, uid: None, etag: None };
        assert!(matches!(aws.write(&scope(kind), &step, "").await, Err(CloudError::Changed(_))));
    }
}

#[tokio::test]
async fn calls_past_the_burst_wait_their_turn() {
    let (aws, _proxy) = mock(|call| call.answer(""));
    let step =
        Step::Delete { kind: Kind::Nat, id: ResourceId::new("nat-1"), uid: None, etag: None };
    let start = Instant::now();
    for _ in 0..11 {
        aws.write(&scope(Kind::Nat), &step, "").await.unwrap();
    }
    assert!(start.elapsed() >= Duration::from_secs(1));
}

#[tokio::test]
async fn machines_and_interfaces_that_a_service_manages_are_asked_for() {
    let (aws, proxy) = mock(|call| call.answer("<reservationSet/><networkInterfaceSet/>"));
    for kind in [Kind::Machine, Kind::Interface] {
        read(&aws, kind, Filter::All).await.unwrap();
        assert_eq!(proxy.calls().pop().unwrap().param("IncludeManagedResources"), "true");
    }
}
