//! The themes in which a cluster dies, hibernates, wakes and is made again, with teardown asked for.

use super::Author;

const KEYWORDS: &str = "nat route-table dns address teardown";

/// Who does what about the keyword, which is on `parent` unless a rule with one of these selectors
/// gives it.
fn keywords(author: &mut Author, parent: &str, selectors: &[&str]) -> String {
    if author.asks_for_cleanup(selectors, KEYWORDS).is_empty() {
        return String::new();
    }
    let without = KEYWORDS.trim_end_matches(" teardown");
    let tag = |words| format!("tag {parent} netmend-cleanup {words}");
    author.may("operator", &[&tag(KEYWORDS), &tag(KEYWORDS), &tag(without)]);
    let words = if author.rng.u8(..8) == 0 { without } else { KEYWORDS };
    format!(r#"tags.netmend-cleanup = "{words}""#)
}

/// Something that comes and goes. One time in `odds` it is there from the start.
fn visitor(author: &mut Author, odds: u8, twist: &'static str, comes: &str, goes: &str) {
    if author.twist(odds, twist) {
        author.plot.openings.push(("other", comes.into()));
    }
    author.may("other", &[comes, goes, goes]);
    if author.rng.u8(..8) > 0 {
        author.plot.endings.push(("other", goes.into()));
    }
}

/// The cluster may wake when one of its resources has gone, and the others have not.
fn wakes_half_way(author: &mut Author, node: &str) {
    if author.twist(4, "clusters that wake between two resources") {
        author.plot.half_way = Some(("installer", node.to_owned()));
    }
}

pub fn dead_vpc(author: &mut Author) {
    const OWN: &str = r#"vpc = "vpc-dead", owner = "capa dead""#;
    // Terraform tags only the subnets, and those as shared.
    let is_adopted = author.twist(5, "adoption");
    let (own, mut on_subnets) = match is_adopted {
        true => (r#"vpc = "vpc-dead""#, r#"vpc = "vpc-dead", owner = "kubernetes dead shared""#),
        false => (OWN, OWN),
    };
    if is_adopted {
        author.cleanup_rule(&["networks = ['vpc-d*']"], "nat route-table teardown", "adopt = true");
        author.has("aws.vpc.dead", &[r#"range = "10.0.0.0/16""#]);
        author.may_hold(&["cluster/dead"; 2]);
    } else {
        let asks = keywords(author, "vpc-dead", &["clusters = ['de*']", "networks = ['vpc-dead']"]);
        author.has("aws.vpc.dead", &[r#"range = "10.0.0.0/16", owner = "capa dead""#, &asks]);
        if author.twist(5, "aliases") {
            on_subnets = r#"vpc = "vpc-dead", owner = "capa dead, kubernetes twin""#;
            author.may_hold(&["cluster/twin"; 2]);
        }
    }
    author.has("aws.vpc.other", &[r#"range = "10.1.0.0/16""#]);
    if author.twist(6, "reused names") {
        successor(author);
    }
    author.has("aws.subnet.guest", &[r#"vpc = "vpc-dead", range = "10.0.9.0/24""#]);
    author.has("aws.rtb.guest", &[r#"vpc = "vpc-dead""#]);
    author.has("aws.sg.nodes", &[OWN]);
    for (n, name, via) in [(0, "public", "igw"), (1, "a", "nat"), (2, "b", "nat")] {
        let table = format!(r#"routes = ["0.0.0.0/0 via {via}-dead"], tags.Name = "{name}""#);
        author.has(&format!("aws.rtb.{name}"), &[own, &table]);
        let subnet = format!(r#"range = "10.0.{n}.0/24", table = "rtb-{name}""#);
        author.has(&format!("aws.subnet.{name}"), &[on_subnets, &subnet]);
    }
    author.has("aws.eipalloc.dead", &[r#"owner = "capa dead", tags.netmend-cleanup = "address""#]);
    author.has("aws.nat.dead", &[own, r#"subnet = "subnet-public", address = "eipalloc-dead""#]);
    if author.rng.bool() {
        let fields = r#"name = "dead.internal", vpc = "vpc-dead", owner = "openshift dead""#;
        let records = r#"records = ["api A", "api-int A"], tags.netmend-cleanup = "dns teardown""#;
        author.has("aws.zone.ZDEAD", &[fields, records]);
        visitor(author, 8, "strangers' records", "record ZDEAD db A", "unrecord ZDEAD db A");
        author.may("stack", &["record ZDEAD api A"]);
        author.may_hold(&["ZDEAD"]);
    }

    let node = format!(r#"aws.i.node = {{ {OWN}, subnet = "subnet-a" }}"#);
    visitor(author, 3, "clusters that die", &node, "delete i-node");
    author.may("installer", &[&node, &format!("aws.sg.new = {{ {OWN} }}; {node}")]);
    wakes_half_way(author, &node);
    let guest =
        r#"aws.eni.participant = { vpc = "vpc-dead", account = "222222222222", available = true }"#;
    visitor(author, 10, "other accounts' interfaces", guest, "delete eni-participant");
    let far = r#"aws.i.far = { vpc = "vpc-other", owner = "capa dead" }"#;
    visitor(author, 12, "clusters with nodes elsewhere", far, "delete i-far");
    let asleep = r#"aws.asg.nodes = { subnets = ["subnet-a"] }; delete i-node"#;
    visitor(author, 10, "hibernated clusters", asleep, "delete asg-nodes");
    let balancer =
        r#"aws.eni.balancer = { vpc = "vpc-dead", managed = true, description = "ELB a1b2" }"#;
    visitor(
        author,
        10,
        "leaked load balancers",
        balancer,
        "unplug eni-balancer; delete eni-balancer",
    );
    let function = r#"aws.sg.function = { vpc = "vpc-dead" }"#;
    visitor(author, 10, "idle functions", function, "delete sg-function");
    let function = r#"aws.function.idle = { subnets = ["subnet-guest"] }"#;
    visitor(author, 10, "idle functions", function, "delete function-idle");
    let task = r#"aws.task.idle = { subnets = ["subnet-guest"] }"#;
    visitor(author, 20, "idle tasks", task, "delete task-idle");
    let eks = r#"aws.eks.dead = { subnets = ["subnet-a"] }"#;
    visitor(author, 12, "control planes with no interface", eks, "delete eks-dead");
    if author.twist(4, "traffic") {
        let brief = format!("aws.i.brief = {{ {OWN} }}; delete i-brief");
        author.may("workload", &["carry nat-dead", "carry nat-dead", &brief, &brief]);
    }
    let (tag, untag) = (
        "tag subnet-guest kubernetes.io/cluster/blog shared",
        "untag subnet-guest kubernetes.io/cluster/blog",
    );
    visitor(author, 12, "second clusters", tag, untag);
    let (route, unroute) =
        ("route rtb-guest 0.0.0.0/0 via nat-dead", "unroute rtb-guest 0.0.0.0/0");
    visitor(author, 10, "strangers' references", route, unroute);
    visitor(
        author,
        12,
        "strangers' references",
        "attach subnet-guest rtb-b",
        "detach subnet-guest",
    );

    let again = format!(
        r#"without nat-dead; aws.nat.again = {{ {own}, subnet = "subnet-public" }}; route rtb-a 0.0.0.0/0 via nat-again"#
    );
    author.may(
        "stack",
        &["route rtb-a 0.0.0.0/0 via nat-dead", &again, &again, "attach subnet-a rtb-a"],
    );
    author.may_hold(&[
        "vpc-dead",
        "nat-dead",
        "rtb-a",
        "subnet-b",
        "subnet-public",
        "cluster/dead",
    ]);
}

/// A new cluster of the same name runs in another VPC.
fn successor(author: &mut Author) {
    const OWN: &str = r#"vpc = "vpc-other", owner = "capa dead""#;
    author.has("aws.nat.next", &[OWN, r#"tags.Name = "next""#]);
    author
        .has("aws.rtb.next", &[OWN, r#"routes = ["0.0.0.0/0 via nat-next"], tags.Name = "next""#]);
    author.has("aws.subnet.next", &[OWN, r#"range = "10.1.0.0/24", table = "rtb-next""#]);
    author.has("aws.i.next", &[OWN, r#"subnet = "subnet-next""#]);
}

/// The cluster wakes once its wait has begun, and falls asleep again two bursts later.
pub fn flickering(author: &mut Author) {
    let node = r#"aws.i.node = { vpc = "vpc-dead", owner = "capa dead", subnet = "subnet-a" }"#;
    let plot = &mut author.plot;
    plot.script = [node, node, "delete i-node"].map(|it| ("installer", it.to_owned())).into();
    (plot.openings, plot.moves) = Default::default();
    (plot.seen_before, plot.always_crowded) = (true, true);
}

pub fn dead_vnet(author: &mut Author) {
    const OWN: &str = r#"group = "dead", owner = "capz dead""#;
    let asks = keywords(author, "dead", &["resource_groups = ['dead']", "clusters = ['de*']"]);
    author.has("azure.group.dead", &[&asks]);
    let mut owner = if author.twist(10, "borrowed VNets") { "" } else { OWN };
    if !owner.is_empty() && author.twist(5, "aliases") {
        owner = r#"group = "dead", owner = "capz dead, capz twin""#;
        let twin = r#"azure.machine.twin-node = { group = "dead", owner = "capz twin" }"#;
        visitor(author, 2, "clusters that run under another name", twin, "delete twin-node");
        author.may_hold(&["cluster/twin"; 2]);
    }
    author.has("azure.vnet.home", &[r#"range = "10.1.0.0/16""#, owner]);
    author.has("azure.vnet.corp", &[r#"range = "10.2.0.0/16""#]);
    author.has("azure.subnet.guest", &[r#"vnet = "corp", range = "10.2.0.0/24""#]);
    author.has("azure.address.pip", &[OWN]);
    author.has("azure.nat.natgw", &[OWN, r#"address = "pip""#]);
    author.has("azure.table.routes", &[OWN]);
    for (n, name) in [(1, "a"), (2, "b")] {
        let fields =
            format!(r#"vnet = "home", range = "10.1.{n}.0/24", nat = "natgw", table = "routes""#);
        author.has(&format!("azure.subnet.{name}"), &[&fields]);
    }
    if author.rng.bool() {
        let fields =
            r#"group = "dead", owner = "openshift dead", records = ["api A"], links = ["home"]"#;
        author.has(r#"azure.zone."dead.internal""#, &[fields]);
        let (add, remove) = ("record dead.internal db A", "unrecord dead.internal db A");
        visitor(author, 8, "strangers' records", add, remove);
        visitor(
            author,
            10,
            "strangers' references",
            "link dead.internal corp",
            "unlink dead.internal corp",
        );
        author.may_hold(&["dead.internal"]);
    }

    let node = format!(r#"azure.machine.node = {{ {OWN}, subnet = "a" }}"#);
    visitor(author, 3, "clusters that die", &node, "delete node");
    author.may("capz", &[&node]);
    wakes_half_way(author, &node);
    let balancer = format!("azure.machine.balancer = {{ {OWN}, load_balancer = true }}");
    visitor(author, 10, "leaked load balancers", &balancer, "delete balancer");
    let asleep =
        format!(r#"azure.machine.pool = {{ {OWN}, subnet = "b", empty = true }}; delete node"#);
    visitor(author, 10, "hibernated clusters", &asleep, "delete pool");
    let stranger = r#"azure.machine.jump = { subnet = "a" }"#;
    visitor(author, 10, "strangers' machines", stranger, "delete jump");
    visitor(author, 10, "strangers' references", "attach-nat guest natgw", "detach-nat guest");
    if author.twist(4, "traffic") {
        author.may("workload", &["carry natgw"; 3]);
    }

    let again = format!("azure.nat.natgw = {{ {OWN} }}; attach-nat a natgw");
    author.may("stack", &["attach-nat a natgw", &again, &again, "attach a routes"]);
    author.may_hold(&["dead", "home", "natgw", "routes", "b", "cluster/dead"]);
}
