//! The embedded cloud is evidence only where it is as strict, and as careless, as the real ones.

use std::time::Duration;

use futures::FutureExt;
use netmend_core::id::{AssociationId, NetworkId, SubnetId, TableId, TableRef};
use netmend_core::inventory::{Filter, Query};
use netmend_core::model::{Kind, State, Tags};
use netmend_core::step::Step;
use netmend_core::work::{Effect, Focus};

use crate::{Fault, Scenario, World};
use netmend_engine::cloud::CloudError;
use netmend_engine::event::Request;

fn world() -> World {
    World::sketch(
        r#"
        [azure]
        vnet.spoke = { range = "10.1.0.0/16" }
        vnet.far = { range = "10.2.0.0/16", location = "northeurope" }
        table.firewall = { routes = ["0.0.0.0/0 via 10.0.0.4"] }
        address.pip = {}
        nat.natgw = { address = "pip", owner = "capz old" }
        zone."old.capz.io" = { owner = "capz old", records = ["apiserver A"], links = ["spoke"] }
        subnet.nodes = { vnet = "spoke", range = "10.1.0.0/24" }
        subnet.gateway = { vnet = "spoke", range = "10.1.1.0/24", app_gateway = true }
        subnet.remote = { vnet = "far", range = "10.2.0.0/24" }
        aks.shop = { subnet = "nodes", pods = "10.244.0.0/16", nodes = 2 }

        [aws]
        vpc.k8s = { range = "10.0.0.0/16" }
        eipalloc.a = {}
        nat.a = { address = "eipalloc-a" }
        rtb.a = { routes = ["0.0.0.0/0 via nat-a"] }
        rtb.b = {}
        subnet.app = { range = "10.0.1.0/24", table = "rtb-a" }
        zone.ZUSED = { name = "db.internal", records = ["db A"] }
        "#,
    )
    .unwrap()
}

fn write(world: &World, near: &str, step: &Step) -> Result<Option<TableId>, CloudError> {
    let (scope, _) = world.estate().home(&world.id(near).unwrap()).unwrap();
    world.cloud(scope.provider()).write(&scope, step, "token").now_or_never().unwrap()
}

fn run(world: &World, commands: &[&str]) {
    commands.iter().for_each(|command| world.perform("other", command).unwrap());
}

fn exists(world: &World, name: &str) -> bool {
    world.estate().find(name).is_ok()
}

#[test]
fn calls_that_azure_refuses_are_refused() {
    for (commands, code) in [
        (&["attach gateway firewall"][..], "ApplicationGatewaySubnet"),
        (
            &["attach gateway shop/table", "route shop/table 0.0.0.0/0 via 10.0.0.4"],
            "ApplicationGatewaySubnet",
        ),
        (&["attach remote shop/table"], "another VPC, region or subscription"),
        (&["state spoke updating", "detach nodes"], "AnotherOperationInProgress"),
        (&["quota 2", "scale shop 3"], "RouteLimitExceeded"),
        (
            &[
                "route firewall 10.8.0.0/16 via None as x",
                "route firewall 10.9.0.0/16 via None as X",
            ],
            "name",
        ),
        (&["tag nodes netmend-hold true"], "no tags"),
    ] {
        let (world, (last, first)) = (world(), commands.split_last().unwrap());
        run(&world, first);
        let before = world.estate();
        let refusal = world.perform("other", last).unwrap_err();
        assert!(refusal.0.contains(code), "{refusal}");
        assert_eq!(world.estate(), before);
    }
}

#[test]
fn what_is_in_use_cannot_be_deleted() {
    let world = world();
    run(&world, &["attach-nat nodes natgw"]);
    for name in [
        "shop/table",
        "natgw",
        "pip",
        "old.capz.io",
        "rtb-a",
        "rtb-k8s-main",
        "eipalloc-a",
        "ZUSED",
    ] {
        run(&world, &[&format!("delete {name}")]);
        assert!(exists(&world, name), "{name}");
    }
}

#[test]
fn aws_deletes_a_routed_nat_gateway_slowly_and_leaves_a_blackhole() {
    let world = world();
    run(&world, &["delete nat-a", "delete eipalloc-a"]);
    assert_eq!(world.estate().nats[&world.id("nat-a").unwrap()].state, State::Deleting);
    assert!(exists(&world, "eipalloc-a"));
    world.advance(Duration::from_mins(5));
    assert!(
        world.estate().tables[&world.id("rtb-a").unwrap()]
            .routes
            .iter()
            .any(|route| route.blackhole)
    );
    run(&world, &["delete eipalloc-a"]);
    assert!(!exists(&world, "nat-a") && !exists(&world, "eipalloc-a"));
}

#[test]
fn a_swap_needs_the_current_association() {
    let world = world();
    let swap = |association: &str| Step::SetTable {
        subnet: SubnetId::new("subnet-app"),
        before: Some(TableId::new("rtb-a")),
        after: Some((&TableId::new("rtb-b")).into()),
        association: Some(AssociationId::new(association)),
    };
    run(&world, &["attach subnet-app rtb-a"]);
    assert!(matches!(write(&world, "rtb-a", &swap("rtbassoc-0001")), Err(CloudError::Changed(_))));
    assert_eq!(write(&world, "rtb-a", &swap("rtbassoc-0002")), Ok(None));
    assert!(world.estate().tables[&world.id("rtb-a").unwrap()].associations.is_empty());
}

#[test]
fn a_subnet_that_came_and_went_makes_a_tables_etag_stale() {
    let world = world();
    let table = world.estate().tables[&world.id("firewall").unwrap()].clone();
    run(&world, &["attach nodes firewall", "detach nodes"]);
    let step = Step::Delete { kind: Kind::Table, id: table.id.0, uid: table.uid, etag: table.etag };
    assert!(matches!(write(&world, "firewall", &step), Err(CloudError::Changed(_))));
}

#[test]
fn one_client_token_makes_one_table() {
    let world = world();
    let step = Step::CreateTable {
        table: TableRef::new_named("new"),
        network: NetworkId::new("vpc-k8s"),
        location: String::new(),
        tags: Tags::new(),
        routes: Vec::new(),
    };
    let first = write(&world, "vpc-k8s", &step).unwrap();
    assert!(first.is_some());
    assert_eq!(write(&world, "vpc-k8s", &step), Ok(first));
}

#[test]
fn a_failed_last_page_fails_the_whole_read() {
    let world = world();
    let (scope, _) = world.estate().home(&world.id("rtb-a").unwrap()).unwrap();
    world.inject(Fault::Page { kind: Kind::Table, query: None, page: 2, spare: 1 });
    let (cloud, query) =
        (world.cloud(scope.provider()), Query::new(&scope, Kind::Table, Filter::All));
    assert_eq!(cloud.read(&query).now_or_never().unwrap().unwrap().resources.tables.len(), 3);
    assert!(cloud.read(&query).now_or_never().unwrap().is_err());
}

#[test]
fn another_subnets_association_blocks_aks() {
    for command in ["delete shop", "finish-overlay shop"] {
        let world = world();
        let table = world.id("shop/table").unwrap();
        run(&world, &["attach gateway shop/table", command]);
        assert_eq!(world.estate().clusters[&world.id("shop").unwrap()].state, State::Failed);
        run(&world, &["detach gateway", command]);
        assert_eq!(world.estate().home(&table), None);
    }
}

fn under_capa() -> World {
    let subnet = |name: &str, role: &str, zone: char| {
        format!("subnet.{name} = {{ role = '{role}', zone = '{zone}', owner = 'capa shop' }}\n")
    };
    let subnets =
        [("a", "private", 'a'), ("b", "private", 'b'), ("x", "public", 'a'), ("y", "public", 'b')];
    let subnets: String =
        subnets.iter().map(|(name, role, zone)| subnet(name, role, *zone)).collect();
    let world =
        World::sketch(&format!("[aws]\nvpc.eks = {{}}\nrtb.mine = {{}}\n{subnets}")).unwrap();
    run(&world, &["capa shop"]);
    world
}

#[test]
fn capa_leaks_a_table_on_each_round_while_its_subnet_is_on_a_strangers() {
    let world = under_capa();
    let tables = world.estate().tables.len();
    run(&world, &["capa shop", "attach subnet-a rtb-mine", "capa shop", "capa shop"]);
    assert_eq!(world.estate().tables.len(), tables + 2);
}

#[test]
fn capa_flaps_the_default_route_of_a_private_table_that_two_zones_share() {
    let world = under_capa();
    run(&world, &["attach subnet-b subnet-a/table", "capa shop"]);
    world.take_events();
    run(&world, &["capa shop"]);
    let events = world.take_events();
    assert_eq!(events.iter().filter(|event| event.summary.starts_with("ReplaceRoute ")).count(), 2);
}

#[test]
fn capz_makes_a_gateway_again_as_a_new_resource() {
    let world = world();
    let uid = || world.estate().nats[&world.id("natgw").unwrap()].uid.clone();
    let first = uid();
    run(&world, &["delete natgw", "capz old"]);
    assert_ne!(uid(), first);
}

#[test]
fn the_real_decoders_understand_the_events() {
    for (command, about, effect) in [
        ("detach nodes", Some("spoke"), Effect::MayDetach),
        ("strip spoke", Some("spoke"), Effect::MayDetach),
        ("scale shop 3", Some("shop/table"), Effect::Changed),
        ("delete shop/table", Some("shop/table"), Effect::DeleteFailed),
        ("tag natgw netmend-cleanup nat", Some("natgw"), Effect::Changed),
        ("detach subnet-app", None, Effect::MayDetach),
        ("route rtb-b 10.9.0.0/16 via nat-a", Some("rtb-b"), Effect::Changed),
        ("delete rtb-a", Some("rtb-a"), Effect::DeleteFailed),
        ("tag subnet-app netmend-associate shop", Some("subnet-app"), Effect::Changed),
    ] {
        let world = world();
        world.perform("terraform", command).unwrap();
        let requests = world.take_events().remove(0).decode(&[]).unwrap();
        let [Request::Work(work)] = &requests[..] else { panic!("{command}: {requests:?}") };
        let focus = match &work.focus {
            Focus::Resource { id, .. } => Some(id.clone()),
            _ => None,
        };
        let trigger = work.trigger.clone().unwrap();
        assert_eq!(
            (focus, trigger.effect),
            (about.map(|name| world.id(name).unwrap()), effect),
            "{command}"
        );
        assert!(trigger.writer.unwrap().identity.contains("terraform"), "{command}");
    }
}

#[test]
fn aks_goes_on_writing_to_the_table_that_it_was_given() {
    let world = World::sketch(
        r#"
        [azure]
        vnet.spoke = { range = "10.1.0.0/16" }
        table.given = {}
        table.other = {}
        subnet.nodes = { range = "10.1.0.0/24", table = "given" }
        aks.shop = { subnet = "nodes", pods = "10.244.0.0/16", nodes = 1, brings_table = true }
        "#,
    )
    .unwrap();
    run(&world, &["attach nodes other", "scale shop 3"]);
    let routes = |name| world.estate().tables[&world.id(name).unwrap()].routes.len();
    assert_eq!((routes("given"), routes("other")), (3, 0));
}

#[test]
fn a_subnet_is_occupied_until_its_last_occupant_goes() {
    let world = world();
    world.add("other", &toml::from_str("azure.machine.jump.subnet = 'nodes'").unwrap()).unwrap();
    let occupied = |name| world.estate().subnets[&world.id(name).unwrap()].occupied;
    assert_eq!((occupied("gateway"), occupied("remote")), (Some(true), Some(false)));
    run(&world, &["delete shop"]);
    assert_eq!(occupied("nodes"), Some(true));
    run(&world, &["delete jump"]);
    assert_eq!(occupied("nodes"), Some(false));
}

#[test]
fn instances_are_listed_by_vpc_in_that_vpcs_region() {
    let world = World::sketch(
        r#"
        [aws]
        vpc.near = { range = "10.0.0.0/16" }
        vpc.far = { range = "10.1.0.0/16", region = "us-east-1" }
        vpc.farther = { range = "10.2.0.0/16", region = "us-east-1" }
        i.near = { vpc = "vpc-near" }
        i.far = { vpc = "vpc-far" }
        i.farther = { vpc = "vpc-farther" }
        "#,
    )
    .unwrap();
    let (scope, _) = world.estate().home(&world.id("vpc-far").unwrap()).unwrap();
    let query = Query::new(&scope, Kind::Machine, Filter::Network(NetworkId::new("vpc-far")));
    let machines = world.estate().answer(&query).unwrap().resources.machines;
    assert_eq!(scope.region.as_deref(), Some("us-east-1"));
    assert_eq!(machines.iter().map(|machine| machine.id.name()).collect::<Vec<_>>(), ["i-far"]);
}

#[test]
fn a_scenario_refuses_a_misspelt_expectation() {
    assert!(Scenario::parse("right", "[[act]]\nkept = ['a']\nnever.a = 'b'").is_ok());
    assert!(Scenario::parse("wrong", "[[act]]\nkeeps = ['a']").is_err());
}
