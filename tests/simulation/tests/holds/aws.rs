//! The rows for AWS.

use netmend_core::id::Provider;

use crate::trial::{Cloud, Row};
use crate::write::Write;

pub const CLOUD: Cloud = Cloud {
    provider: Provider::Aws,
    rows: ROWS,
    parents: &["everything", "aws/111111111111", "aws/111111111111/eu-west-3", "vpc-k8s"],
    bystanders: &[
        r#"vpc.other = { range = "10.8.0.0/16" }
        subnet.other = { vpc = "vpc-other", range = "10.8.0.0/24" }
        i.other = { vpc = "vpc-other", owner = "kubernetes other" }
        subnet.spare = { vpc = "vpc-k8s", range = "10.0.99.0/24" }
        vpc.far = { range = "10.9.0.0/16", region = "us-east-1" }"#,
        r#"account = "222222222222"
        vpc.partner = { range = "10.10.0.0/16" }"#,
    ],
    unrelated: &[
        "aws/222222222222",
        "aws/222222222222/eu-west-3",
        "aws/111111111111/us-east-1",
        "vpc-other",
        "subnet-other",
        "subnet-spare",
        "cluster/other",
    ],
};

const VPC: &str =
    r#"vpc.k8s = { range = "10.0.0.0/16", tags.netmend-cleanup = "nat route-table" }"#;

const SHOP: &str = r#"
    i.node = { owner = "kubernetes shop" }
    rtb.shop = { owner = "kubernetes shop", routes = ["100.96.0.0/24 via i-node"] }
    subnet.nodes = { range = "10.0.1.0/24", table = "rtb-shop" }
"#;

const APP: &str = r#"subnet.app = { range = "10.0.2.0/24", tags.netmend-associate = "shop" }"#;

const MIRROR: &str = r#"
    rtb.edge = { tags.netmend-mirror = "shop" }
    subnet.edge = { range = "10.0.3.0/24", table = "rtb-edge" }
"#;

const GROUP: &str = r#"
    rtb.first = { routes = ["172.16.0.0/12 via tgw-corp"] }
    subnet.web = { range = "10.0.4.0/24", table = "rtb-first", tags.netmend-route-table = "web" }
"#;

const PUBLIC: &str = r#"subnet.public = { range = "10.0.5.0/24" }"#;

const DEAD: &str = r#"
    vpc.k8s = { range = "10.0.0.0/16", owner = "capa dead" }
    subnet.public = { range = "10.0.5.0/24", owner = "capa dead" }
    subnet.private = { range = "10.0.6.0/24", table = "rtb-dead", owner = "capa dead" }
    rtb.dead = { routes = ["0.0.0.0/0 via nat-dead"], owner = "capa dead" }
    nat.dead = { subnet = "subnet-public", owner = "capa dead" }
"#;

const ROWS: &[Row] = &[
    Row {
        title: "attach a cluster's table",
        write: Write::AttachTable,
        sketch: &[VPC, SHOP, APP],
        before: &[],
        parents: &["subnet-app", "rtb-shop", "cluster/shop"],
        unrelated: &[],
    },
    Row {
        title: "attach a table that a cluster shares",
        write: Write::AttachTable,
        sketch: &[VPC, APP, r#"rtb.shop = { owner = "kubernetes shop shared" }"#],
        before: &[],
        parents: &["subnet-app", "rtb-shop", "cluster/shop"],
        unrelated: &[],
    },
    Row {
        title: "move a cluster's subnet to a named table",
        write: Write::ReplaceTable,
        sketch: &[
            VPC,
            r#"rtb.first = { owner = "kubernetes first" }
            rtb.named = { owner = "kubernetes second", tags.Name = "web" }
            [aws.subnet.web]
            range = "10.0.4.0/24"
            table = "rtb-first"
            owner = "kubernetes third"
            tags.netmend-route-table = "web""#,
        ],
        before: &[],
        parents: &[
            "subnet-web",
            "rtb-first",
            "rtb-named",
            "cluster/first",
            "cluster/second",
            "cluster/third",
        ],
        unrelated: &[],
    },
    Row {
        title: "let go of a table that is being deleted",
        write: Write::DetachTable,
        sketch: &[VPC, SHOP, APP],
        before: &["sweep", "detach subnet-nodes", "delete rtb-shop"],
        parents: &["subnet-app", "rtb-shop", "cluster/shop"],
        unrelated: &["subnet-nodes"],
    },
    Row {
        title: "create a group's table",
        write: Write::CreateTable,
        sketch: &[VPC, GROUP],
        before: &[],
        parents: &[],
        unrelated: &[],
    },
    Row {
        title: "fill a group's new table",
        write: Write::SetRoutes,
        sketch: &[VPC, GROUP],
        before: &[],
        parents: &[],
        unrelated: &[],
    },
    Row {
        title: "copy a pod route",
        write: Write::SetRoutes,
        sketch: &[VPC, SHOP, MIRROR],
        before: &[],
        parents: &["rtb-edge", "subnet-edge", "cluster/shop"],
        unrelated: &[],
    },
    Row {
        title: "prune a copy",
        write: Write::SetRoutes,
        sketch: &[VPC, SHOP, MIRROR],
        before: &["sweep", "unroute rtb-shop 100.96.0.0/24"],
        parents: &["rtb-edge", "subnet-edge", "cluster/shop"],
        unrelated: &[],
    },
    Row {
        title: "name a stack's table",
        write: Write::NameTable,
        sketch: &[
            VPC,
            r#"rtb.stack = { owner = "eksctl shop" }
            [aws.subnet.web]
            range = "10.0.4.0/24"
            table = "rtb-stack"
            tags.netmend-route-table = "web""#,
        ],
        before: &[],
        parents: &["rtb-stack", "cluster/shop"],
        unrelated: &[],
    },
    Row {
        title: "delete a table",
        write: Write::DeleteTable,
        sketch: &[VPC, r#"rtb.old = { owner = "capa old" }"#],
        before: &["sweep", "wait"],
        parents: &["rtb-old", "cluster/old"],
        unrelated: &[],
    },
    Row {
        title: "delete a table of a cluster's VPC",
        write: Write::DeleteTable,
        sketch: &[r#"vpc.k8s = { range = "10.0.0.0/16", owner = "capa host" }
            rtb.old = { owner = "capa old", tags.netmend-cleanup = "route-table" }"#],
        before: &["sweep", "wait"],
        parents: &["rtb-old", "cluster/old", "cluster/host"],
        unrelated: &[],
    },
    Row {
        title: "delete a NAT gateway",
        write: Write::DeleteNat,
        sketch: &[VPC, PUBLIC, r#"nat.old = { subnet = "subnet-public", owner = "capa old" }"#],
        before: &["sweep", "wait"],
        parents: &["nat-old", "subnet-public", "cluster/old"],
        unrelated: &[],
    },
    Row {
        title: "delete an interface",
        write: Write::DeleteInterface,
        sketch: &[
            PUBLIC,
            r#"vpc.k8s = { range = "10.0.0.0/16", tags.netmend-cleanup = "interface" }
            eni.old = { subnet = "subnet-public", available = true, owner = "vpc-cni old" }"#,
        ],
        before: &["sweep", "wait"],
        parents: &["eni-old", "subnet-public", "cluster/old"],
        unrelated: &[],
    },
    Row {
        title: "release an address that was on a gateway",
        write: Write::DeleteAddress,
        sketch: &[
            PUBLIC,
            r#"vpc.k8s = { range = "10.0.0.0/16" }
            eipalloc.old = { owner = "capa old", tags.netmend-cleanup = "address" }
            nat.last = { subnet = "subnet-public", address = "eipalloc-old", owner = "capa old" }"#,
        ],
        before: &["sweep", "free eipalloc-old", "sweep", "wait"],
        parents: &["eipalloc-old", "nat-last", "subnet-public", "cluster/old"],
        unrelated: &[],
    },
    Row {
        title: "release the address of a deleted gateway",
        write: Write::DeleteAddress,
        sketch: &[
            VPC,
            r#"eipalloc.old = { owner = "capa old", tags.netmend-cleanup = "address" }
            nat.last = { address = "eipalloc-old", owner = "capa old" }"#,
        ],
        before: &["sweep", "wait", "sweep", "wait", "sweep", "wait"],
        parents: &["eipalloc-old", "cluster/old"],
        unrelated: &[],
    },
    Row {
        title: "delete a zone of two regions",
        write: Write::DeleteZone,
        sketch: &[
            VPC,
            r#"vpc.second = { range = "10.1.0.0/16", region = "eu-north-1" }
            [aws.zone.ZOLD]
            name = "old.internal"
            vpc = "vpc-k8s vpc-second"
            owner = "capa old"
            tags.netmend-cleanup = "dns""#,
        ],
        before: &["sweep", "wait"],
        parents: &["ZOLD", "vpc-second", "aws/111111111111/eu-north-1", "cluster/old"],
        unrelated: &[],
    },
    Row {
        title: "remove a gone cluster's route to its gateway",
        write: Write::SetRoutes,
        sketch: &[DEAD],
        before: &["tag vpc-k8s netmend-cleanup nat teardown", "sweep", "wait"],
        parents: &["nat-dead", "subnet-public", "rtb-dead", "subnet-private", "cluster/dead"],
        unrelated: &[],
    },
    Row {
        title: "take a gone cluster's subnet off its table",
        write: Write::DetachTable,
        sketch: &[DEAD],
        before: &["tag vpc-k8s netmend-cleanup route-table teardown", "sweep", "wait"],
        parents: &["rtb-dead", "subnet-private", "nat-dead", "subnet-public", "cluster/dead"],
        unrelated: &[],
    },
    Row {
        title: "remove a gone cluster's records",
        write: Write::RemoveRecords,
        sketch: &[
            DEAD,
            r#"zone.ZDEAD = { name = "dead.internal", vpc = "vpc-k8s", records = ["api A"], owner = "openshift dead" }"#,
        ],
        before: &["tag ZDEAD netmend-cleanup dns teardown", "sweep", "wait"],
        parents: &["ZDEAD", "cluster/dead"],
        unrelated: &["nat-dead"],
    },
];
