//! The rows for Azure. Each resource has a group of its own, so that no parent hides another.

use netmend_core::id::Provider;

use crate::trial::{Cloud, Row};
use crate::write::Write;

pub const CLOUD: Cloud = Cloud {
    provider: Provider::Azure,
    rows: ROWS,
    parents: &["everything", "subscription/0"],
    bystanders: &[r#"group.others = {}
        vnet.other-net = { group = "others", range = "10.8.0.0/16" }
        subnet.other-nodes = { vnet = "other-net", range = "10.8.0.0/24" }
        aks.other = { group = "others", subnet = "other-nodes", pods = "10.250.0.0/16", nodes = 1 }
        group.far = { subscription = 9 }"#],
    unrelated: &["subscription/9", "others", "other-net", "other-nodes", "other", "cluster/other"],
};

const SPOKE: &str = r#"
    group.networks = {}
    group.clusters = {}
    group.tables = {}
    vnet.spoke = { group = "networks", range = "10.1.0.0/16", tags.netmend-associate = "@nodes tools" }
    subnet.spare = { vnet = "spoke", range = "10.1.9.0/24" }
"#;

const SHOP: &str = r#"
    subnet.nodes = { vnet = "spoke", range = "10.1.0.0/24" }
    aks.shop = { group = "clusters", subnet = "nodes", pods = "10.244.0.0/16", nodes = 1 }
"#;

const CART: &str = r#"
    subnet.cart-nodes = { vnet = "spoke", range = "10.1.7.0/24" }
    aks.cart = { group = "clusters", subnet = "cart-nodes", pods = "10.245.0.0/16", nodes = 1 }
"#;

const SHOP_NODE_GROUP: &str = "MC_clusters_shop_westeurope";

/// Its table has a route that a sibling must not get, so the sibling needs a mirror.
const SHOP_BEHIND_A_FIREWALL: &str = r#"
    subnet.nodes = { vnet = "spoke", range = "10.1.0.0/24" }
    [azure.aks.shop]
    group = "clusters"
    subnet = "nodes"
    pods = "10.244.0.0/16"
    nodes = 1
    routes = ["0.0.0.0/0 via 10.0.0.4"]
"#;

const SHOP_WITH_A_BROUGHT_TABLE: &str = r#"
    table.given = { group = "tables" }
    subnet.nodes = { vnet = "spoke", range = "10.1.0.0/24", table = "given" }
    [azure.aks.shop]
    group = "clusters"
    subnet = "nodes"
    pods = "10.244.0.0/16"
    nodes = 1
    brings_table = true
"#;

const CAPZ_SHOP: &str = r#"
    subnet.nodes = { vnet = "spoke", range = "10.1.0.0/24", table = "shop-routes" }
    machine.shop-md-0 = { group = "clusters", subnet = "nodes", owner = "capz shop" }
    [azure.table.shop-routes]
    group = "tables"
    owner = "capz shop"
    routes = ["10.244.0.0/24 via 10.1.0.4 as shop-md-0"]
"#;

const TOOLS: &str = r#"subnet.tools = { vnet = "spoke", range = "10.1.1.0/24" }"#;

const TOOLS_ON_A_MIRROR: &str = r#"
    table.edge = { group = "tables", tags.netmend-mirror = "shop" }
    subnet.tools = { vnet = "spoke", range = "10.1.1.0/24", table = "edge" }
"#;

const LEFTOVERS: &str =
    r#"group.leftovers = { tags.netmend-cleanup = "nat route-table dns address" }"#;

/// A zone that is linked to a VNet of its own subscription and to one of another.
const ZONE: &str = r#"
    group.networks = {}
    group.remote = { subscription = 2 }
    vnet.near = { group = "networks", range = "10.1.0.0/16" }
    vnet.distant = { group = "remote", range = "10.2.0.0/16" }
    zone."old.capz.io" = { group = "leftovers", owner = "capz old", links = ["near", "distant"] }
"#;

const ZONE_PARENTS: &[&str] = &[
    "old.capz.io",
    "leftovers",
    "cluster/old",
    "near",
    "networks",
    "distant",
    "remote",
    "subscription/2",
];

const DEAD: &str = r#"
    group.networks = {}
    group.gateways = {}
    group.tables = {}
    vnet.home = { group = "networks", range = "10.1.0.0/16", owner = "capz dead" }
    subnet.nodes = { vnet = "home", range = "10.1.0.0/24", nat = "natgw", table = "routes" }
    subnet.spare = { vnet = "home", range = "10.1.9.0/24" }
    nat.natgw = { group = "gateways", owner = "capz dead" }
    table.routes = { group = "tables", owner = "capz dead" }
"#;

const ROWS: &[Row] = &[
    Row {
        title: "attach a cluster's table to a sibling",
        write: Write::AttachTable,
        sketch: &[SPOKE, TOOLS, SHOP],
        before: &[],
        parents: &[
            "tools",
            "spoke",
            "networks",
            "shop/table",
            SHOP_NODE_GROUP,
            "shop",
            "cluster/shop",
            "clusters",
        ],
        unrelated: &["spare"],
    },
    Row {
        title: "attach a brought table to a sibling",
        write: Write::AttachTable,
        sketch: &[SPOKE, TOOLS, SHOP_WITH_A_BROUGHT_TABLE],
        before: &[],
        parents: &["tools", "spoke", "given", "tables", "shop", "cluster/shop", "clusters"],
        unrelated: &["spare"],
    },
    Row {
        title: "attach CAPZ's table to a sibling",
        write: Write::AttachTable,
        sketch: &[SPOKE, TOOLS, CAPZ_SHOP],
        before: &[],
        parents: &["tools", "spoke", "networks", "shop-routes", "tables", "cluster/shop"],
        unrelated: &["spare"],
    },
    Row {
        title: "attach a mirror to a sibling",
        write: Write::AttachTable,
        sketch: &[SPOKE, TOOLS, SHOP_BEHIND_A_FIREWALL],
        before: &[],
        parents: &["tools", "spoke", "networks", "shop", "cluster/shop", "clusters"],
        unrelated: &["spare"],
    },
    Row {
        title: "restore somebody's table to a node subnet",
        write: Write::AttachTable,
        sketch: &[SPOKE, TOOLS_ON_A_MIRROR, r#"table.corp = { group = "tables" }"#, SHOP],
        before: &["attach nodes corp", "sweep", "detach nodes"],
        parents: &["nodes", "spoke", "corp", "tables", "shop", "cluster/shop", "clusters"],
        unrelated: &["spare", "tools", "edge"],
    },
    Row {
        title: "move a sibling from one cluster's table to a mirror of two",
        write: Write::ReplaceTable,
        sketch: &[SPOKE, TOOLS, CART, SHOP],
        before: &["attach tools shop/table"],
        parents: &["tools", "spoke", "networks", "shop", "cluster/shop", "cluster/cart"],
        unrelated: &["spare"],
    },
    Row {
        title: "move a sibling from a cluster's table to a mirror",
        write: Write::ReplaceTable,
        sketch: &[SPOKE, TOOLS, SHOP],
        before: &["sweep", "start-overlay shop"],
        parents: &[
            "tools",
            "spoke",
            "networks",
            "shop/table",
            SHOP_NODE_GROUP,
            "shop",
            "cluster/shop",
            "clusters",
        ],
        unrelated: &["spare"],
    },
    Row {
        title: "let go of a leaving cluster's table",
        write: Write::DetachTable,
        sketch: &[SPOKE, TOOLS, SHOP],
        before: &["sweep", "state shop deleting"],
        parents: &[
            "tools",
            "spoke",
            "networks",
            "shop/table",
            SHOP_NODE_GROUP,
            "shop",
            "cluster/shop",
            "clusters",
        ],
        unrelated: &["spare"],
    },
    Row {
        title: "create a mirror",
        write: Write::CreateTable,
        sketch: &[SPOKE, TOOLS, SHOP_BEHIND_A_FIREWALL],
        before: &[],
        parents: &["spoke", "networks", "shop", "cluster/shop", "clusters"],
        unrelated: &["spare"],
    },
    Row {
        title: "copy a pod route into somebody's table",
        write: Write::SetRoutes,
        sketch: &[
            SPOKE,
            TOOLS_ON_A_MIRROR,
            r#"group.guests = {}
            vnet.guest-net = { group = "guests", range = "10.3.0.0/16" }
            subnet.guest = { vnet = "guest-net", range = "10.3.0.0/24", table = "edge" }"#,
            SHOP,
        ],
        before: &[],
        parents: &[
            "edge",
            "tables",
            "tools",
            "spoke",
            "networks",
            "guest",
            "guest-net",
            "guests",
            "shop",
            "cluster/shop",
            "clusters",
        ],
        unrelated: &["spare"],
    },
    Row {
        title: "copy a pod route of CAPZ's",
        write: Write::SetRoutes,
        sketch: &[SPOKE, TOOLS_ON_A_MIRROR, CAPZ_SHOP],
        before: &[],
        parents: &["edge", "tables", "tools", "spoke", "networks", "cluster/shop"],
        unrelated: &["spare"],
    },
    Row {
        title: "follow a new node in netmend's own mirror",
        write: Write::SetRoutes,
        sketch: &[SPOKE, TOOLS, SHOP_BEHIND_A_FIREWALL],
        before: &["sweep", "scale shop 2"],
        parents: &["tools/table", "tools", "spoke", "networks", "shop", "cluster/shop", "clusters"],
        unrelated: &["spare"],
    },
    Row {
        title: "prune a leaving cluster's copies",
        write: Write::SetRoutes,
        sketch: &[SPOKE, TOOLS_ON_A_MIRROR, SHOP],
        before: &["sweep", "state shop deleting"],
        parents: &["edge", "tables", "tools", "spoke", "shop", "cluster/shop", "clusters"],
        unrelated: &["spare"],
    },
    Row {
        title: "delete a table",
        write: Write::DeleteTable,
        sketch: &[LEFTOVERS, r#"table.routes = { group = "leftovers", owner = "capz old" }"#],
        before: &["sweep", "wait"],
        parents: &["routes", "leftovers", "cluster/old"],
        unrelated: &[],
    },
    Row {
        title: "delete netmend's own mirror",
        write: Write::DeleteTable,
        sketch: &[SPOKE, TOOLS, SHOP_BEHIND_A_FIREWALL],
        before: &["sweep", "delete shop", "sweep", "sweep", "wait"],
        parents: &["spoke", "networks"],
        unrelated: &["spare"],
    },
    Row {
        title: "delete a NAT gateway",
        write: Write::DeleteNat,
        sketch: &[LEFTOVERS, r#"nat.natgw = { group = "leftovers", owner = "capz old" }"#],
        before: &["sweep", "wait"],
        parents: &["natgw", "leftovers", "cluster/old"],
        unrelated: &[],
    },
    Row {
        title: "delete an address that was on a gateway",
        write: Write::DeleteAddress,
        sketch: &[
            LEFTOVERS,
            r#"group.gateways = { tags.netmend-cleanup = "nat address" }
            address.pip = { group = "leftovers", owner = "capz old" }
            nat.natgw = { group = "gateways", address = "pip", owner = "capz old", users = ["x"] }"#,
        ],
        before: &["sweep", "free pip", "sweep", "wait"],
        parents: &["pip", "leftovers", "cluster/old", "natgw", "gateways"],
        unrelated: &[],
    },
    Row {
        title: "unlink a zone",
        write: Write::DeleteLink,
        sketch: &[LEFTOVERS, ZONE],
        before: &["sweep", "wait"],
        parents: ZONE_PARENTS,
        unrelated: &[],
    },
    Row {
        title: "delete a zone",
        write: Write::DeleteZone,
        sketch: &[LEFTOVERS, ZONE],
        before: &["sweep", "wait"],
        parents: ZONE_PARENTS,
        unrelated: &[],
    },
    Row {
        title: "take a gone cluster's subnet off its gateway",
        write: Write::DetachNat,
        sketch: &[DEAD],
        before: &["tag natgw netmend-cleanup nat teardown", "sweep", "wait"],
        parents: &["natgw", "gateways", "nodes", "home", "networks", "cluster/dead"],
        unrelated: &["spare", "tables"],
    },
    Row {
        title: "take a gone cluster's subnet off its table",
        write: Write::DetachTable,
        sketch: &[DEAD],
        before: &["tag routes netmend-cleanup route-table teardown", "sweep", "wait"],
        parents: &["routes", "tables", "nodes", "home", "networks", "cluster/dead"],
        unrelated: &["spare", "gateways"],
    },
    Row {
        title: "unlink a gone cluster's zone",
        write: Write::DeleteLink,
        sketch: &[
            DEAD,
            r#"group.zones = {}
            zone."dead.internal" = { group = "zones", records = ["api A"], links = ["home"], owner = "openshift dead" }"#,
        ],
        before: &["tag zones netmend-cleanup dns teardown", "sweep", "wait"],
        parents: &["dead.internal", "zones", "home", "networks", "cluster/dead"],
        unrelated: &["gateways", "tables"],
    },
];
