//! The cases for Azure.

use crate::case::{Case, Obstacle};

pub const NETWORK: &str = r#"
    [azure]
    group.k8s = {}
    vnet.home = { group = "k8s", range = "10.1.0.0/16", owner = "openshift dead" }
    vnet.corp = { range = "10.2.0.0/16" }
    subnet.a = { vnet = "home", range = "10.1.1.0/24", nat = "gw", table = "private" }
    subnet.b = { vnet = "home", range = "10.1.2.0/24", nat = "gw", table = "private" }
    subnet.guest = { vnet = "corp", range = "10.2.0.0/24" }
    subnet.spare = { vnet = "corp", range = "10.2.1.0/24" }
    address.pip = { group = "k8s", owner = "openshift dead" }
    nat.gw = { group = "k8s", address = "pip", owner = "openshift dead" }
    table.private = { group = "k8s", owner = "openshift dead" }
    machine.unrelated = { subnet = "guest", owner = "capz other" }

    [azure.zone."home.example.com"]
    group = "k8s"
    owner = "openshift dead"
    links = ["home"]
    records = ["api A", "api-int A", "*.apps A", "shop A", "shop TXT of dead"]
"#;

const IN_THE_SUBNETS: &[Obstacle] = &[
    (
        r#"azure.machine.node = { subnet = "a", owner = "openshift dead" }"#,
        "delete node",
        "node exists",
    ),
    (r#"azure.machine.far = { owner = "capz dead" }"#, "delete far", "far exists"),
    (r#"azure.machine.pool = { empty = true, owner = "capz dead" }"#, "delete pool", "pool exists"),
    (
        r#"azure.aks.dead = { subnet = "guest", overlay = true }; stop dead"#,
        "delete dead",
        "dead exists",
    ),
    (
        r#"azure.aks.dead = { subnet = "guest", overlay = true }; state dead creating"#,
        "delete dead",
        "dead exists",
    ),
    (
        r#"azure.machine.ingress = { load_balancer = true, owner = "capz dead" }"#,
        "delete ingress",
        "Load balancer ingress is still there.",
    ),
    (r#"azure.machine.jump = { subnet = "b" }"#, "delete jump", "Something is still in subnet b"),
    (r#"azure.machine.zero = { subnet = "b", empty = true }"#, "delete zero", "scale set zero"),
    (
        r#"azure.machine.two = { subnet = "spare", empty = true, other_subnets = ["b"] }"#,
        "delete two",
        "two",
    ),
    (
        r#"azure.aks.blog = { subnet = "b", overlay = true }; stop blog"#,
        "delete blog",
        "AKS cluster blog has its nodes there",
    ),
    (
        r#"azure.subnet.apps = { vnet = "home", range = "10.1.3.0/24", nat = "gw", table = "private", delegations = ["Microsoft.Web/serverFarms"] }"#,
        "delete apps",
        "Subnet apps is delegated",
    ),
    (
        "tag home kubernetes.io_cluster.dead shared",
        "tag home kubernetes.io_cluster.dead owned",
        "is not the cluster's",
    ),
];

pub const NAT: Case = Case {
    network: NETWORK,
    name: "gw",
    keyword: "nat",
    gateway: "gw",
    parent: "k8s",
    owner_key: "kubernetes.io_cluster.",
    references: 2,
    obstacles: &[
        IN_THE_SUBNETS,
        &[
            ("attach-nat guest gw", "detach-nat guest", "still in subnet guest"),
            ("attach-nat spare gw", "detach-nat spare", "--remove natGateway"),
            (
                r#"azure.aks.blog = { subnet = "guest", overlay = true, references = ["gw"] }"#,
                "delete blog",
                "The definition of cluster blog names it",
            ),
        ],
    ],
    stirs: r#"azure.subnet.new = { vnet = "home", range = "10.1.7.0/24", nat = "gw", table = "private" }"#,
    puts_back: "attach-nat a gw",
    makes_again: r#"azure.nat.gw = { group = "k8s", owner = "openshift dead" }; attach-nat a gw"#,
};

pub const TABLE: Case = Case {
    name: "private",
    keyword: "route-table",
    obstacles: &[
        IN_THE_SUBNETS,
        &[
            ("attach guest private", "detach guest", "still in subnet guest"),
            ("attach spare private", "detach spare", "--remove routeTable"),
            ("tag home netmend-associate @nodes", "untag home netmend-associate", "asks netmend"),
        ],
    ],
    puts_back: "attach a private",
    makes_again: r#"azure.table.private = { group = "k8s", owner = "openshift dead" }; attach a private"#,
    ..NAT
};

pub const ZONE: Case = Case {
    name: "home.example.com",
    keyword: "dns",
    references: 1,
    obstacles: &[
        IN_THE_SUBNETS,
        &[
            (
                "record home.example.com db A",
                "unrecord home.example.com db A",
                "home.example.com/A/db",
            ),
            // Only CAPZ makes this one.
            (
                "record home.example.com apiserver A",
                "unrecord home.example.com apiserver A",
                "Record A apiserver",
            ),
            ("link home.example.com corp", "unlink home.example.com corp", "Its link to corp"),
            (
                r#"azure.subnet.db = { vnet = "home", range = "10.1.4.0/24", occupied = true }"#,
                "delete db",
                "Something is still in subnet db",
            ),
        ],
    ],
    stirs: "record home.example.com api AAAA",
    puts_back: "link home.example.com home",
    makes_again: r#"azure.zone."home.example.com" = { group = "k8s", records = ["api A"], links = ["home"], owner = "openshift dead" }"#,
    ..NAT
};
