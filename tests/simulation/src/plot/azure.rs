//! The themes of Azure estates.

use super::{Author, CONSENT, MIRROR, entry};

const FIREWALL: &str = r#"routes = ["0.0.0.0/0 via 10.0.0.4"]"#;
const PREFER: &str = r#"tags.netmend-prefer = "mirror""#;

pub fn vnet(author: &mut Author) {
    let consent = author.maybe(5, CONSENT);
    let wanted = author.pick(&["@nodes @app-gateway", "@nodes @app-gateway tools", "@app-gateway"]);
    let mut wanted = format!(r#"tags.netmend-associate = "{wanted}""#);
    if author.twist(5, "granting rules") {
        let values = std::mem::take(&mut wanted).replace("tags.", "values.");
        author.rule(&["networks = ['sp?ke']"], &[&values]);
    }
    let peered = author.maybe(4, r#"peers = ["hub"]"#);
    let range = match (author.twist(5, "pod ranges inside the address space"), peered) {
        (false, _) => r#"range = "10.1.0.0/16""#,
        (true, "") => r#"range = "10.0.0.0/8""#,
        // Peered VNets may not overlap.
        (true, _) => r#"range = "10.1.0.0/16 10.240.0.0/12""#,
    };
    let prefers = if author.twist(6, "preferred mirrors") { PREFER } else { "" };
    author.has("azure.vnet.spoke", &[range, &wanted, consent, peered, prefers]);
    if range.ends_with(r#"/16""#) && author.twist(5, "peers on the pod range") {
        author.has("azure.vnet.data", &[r#"range = "10.244.0.0/20""#]);
        author.has("azure.subnet.db", &[r#"vnet = "data", range = "10.244.0.0/24""#]);
        if author.rng.bool() {
            author.plot.openings.push(("terraform", "peer spoke data".into()));
        }
        author.may("terraform", &["peer spoke data"; 2]);
    }
    author.has("azure.subnet.spare", &[r#"vnet = "spoke", range = "10.1.9.0/24""#]);
    if !peered.is_empty() {
        let tags = r#"tags = { netmend-associate = "@app-gateway", netmend-clusters = "shop" }"#;
        author.has("azure.group.edge", &["subscription = 2"]);
        author.has(
            "azure.vnet.hub",
            &[r#"group = "edge", range = "10.2.0.0/16", peers = ["spoke"]"#, tags],
        );
        author.has(
            "azure.subnet.far",
            &[r#"vnet = "hub", range = "10.2.1.0/24", app_gateway = true"#],
        );
        author.may("terraform", &["detach far"]);
        if author.twist(2, "peerings that drop replies") {
            let refuses = "forward hub spoke false";
            author.may("terraform", &[refuses, refuses, refuses, "forward hub spoke true"]);
        }
        author.may_hold(&["hub", "edge", "subscription/2"]);
    }
}

pub fn aks(author: &mut Author) {
    let subnet = |range: u8| format!(r#"vnet = "spoke", range = "10.1.{range}.0/24""#);
    let consent = author.maybe(2, MIRROR);
    author.has("azure.table.own", &[r#"routes = ["0.0.0.0/0 via Internet"]"#, consent]);
    let own = author.maybe(3, r#"table = "own""#);
    author.has("azure.subnet.gateway", &[&subnet(1), "app_gateway = true", own]);
    author.has("azure.subnet.tools", &[&subnet(2)]);
    for (name, range) in [("shop", 0), ("blog", 3)] {
        if name == "blog" && author.rng.bool() {
            continue;
        }
        let pods = match name {
            "shop" => "10.244.0.0/16",
            _ if author.twist(3, "overlapping pod ranges") => {
                author.pick(&["10.244.0.0/16", "10.244.0.0/16", "10.244.128.0/17"])
            }
            _ => "10.245.0.0/16",
        };
        let firewall = author.maybe(3, FIREWALL);
        let cleanup = author.maybe(4, r#"tags.netmend-cleanup = "route-table""#);
        let fields = format!(r#"subnet = "{name}-nodes", pods = "{pods}", nodes = 2"#);
        let (cluster, nodes) = (format!("azure.aks.{name}"), format!("azure.subnet.{name}-nodes"));
        if name == "shop" && author.twist(2, "brought tables") {
            author.has("azure.table.given", &[firewall]);
            author.has(&nodes, &[&subnet(range), r#"table = "given""#]);
            author.has(&cluster, &[&fields, "brings_table = true", cleanup]);
            swaps(author);
        } else {
            author.has(&nodes, &[&subnet(range)]);
            let cluster = entry(&cluster, &[&fields, firewall, cleanup]);
            // Otherwise it comes later. Either way it may come again after its deletion.
            if author.rng.u8(..5) > 0 {
                author.plot.sketch += &format!("{cluster}\n");
            }
            author.may("aks", &[&cluster]);
        }
        author.may_hold(&[name, &format!("cluster/{name}"), &format!("{name}/table")]);
        for nodes in [1, 2, 3, 4] {
            author.may("aks", &[&format!("scale {name} {nodes}")]);
        }
        author.may("terraform", &[&format!("detach {name}-nodes")]);
        match author.rng.u8(..5) {
            0 => author.may("aks", &[&format!("delete {name}"), &format!("state {name} deleting")]),
            1 => author.may("aks", &[&format!("start-overlay {name}")]),
            2 => author.may("aks", &[&format!("stop {name}")]),
            _ => {}
        }
    }
    author.may(
        "terraform",
        &[
            "strip spoke",
            "strip spoke",
            "detach gateway",
            "state spoke updating; after 20s state spoke ready",
        ],
    );
    author.may("operator", &["attach tools own", "attach spare shop/table; after 5m detach spare"]);
    // Somebody's own routes, one of them for a prefix that a node will have.
    author.may(
        "operator",
        &["route own 10.244.9.0/24 via 10.1.0.4", "route own 10.244.3.0/24 via 10.1.0.99"],
    );
    author.plot.endings.push(("operator", "detach spare".into()));
    author.may_hold(&["spoke", "gateway", "shop-nodes", "own", "net", "subscription/0"]);
}

/// Somebody moves the nodes of a cluster that was given a table to another table, and perhaps back.
fn swaps(author: &mut Author) {
    // Azure does not show which table a cluster was given, so netmend must have seen it in place.
    author.plot.seen_before = true;
    let fields = [author.maybe(2, FIREWALL), author.maybe(3, MIRROR)];
    author.has("azure.table.central", &fields);
    if author.twist(2, "swapped tables") {
        author.may("operator", &["attach shop-nodes central"; 4]);
        author.may("operator", &["attach shop-nodes given"]);
    }
}

pub fn azure_leftovers(author: &mut Author) {
    let dns = author.pick(&["", r#"dns = ["10.0.0.53"]"#, r#"dns = ["10.7.0.53"]"#]);
    author.has("azure.vnet.corp", &[r#"range = "10.7.0.0/16""#, dns]);
    author.has("azure.subnet.user", &[r#"vnet = "corp", range = "10.7.9.0/24""#]);
    let keywords = author.pick(&[
        "nat route-table dns address",
        "nat route-table linked-dns address",
        "nat dns",
    ]);
    let asks = author.asks_for_cleanup(&["resource_groups = ['old']"], keywords);
    author.has("azure.group.old", &[&asks]);
    let group = r#"group = "old""#;
    if author.rng.bool() {
        author.has("azure.machine.old-node", &[group, r#"owner = "capz old""#]);
        author.may("capz", &["delete old-node"]);
        if author.rng.bool() {
            author.may("capz", &["capz old"]);
        }
    }
    author.leftover("azure.address.pip", "capz", &[group]);
    let source = author.maybe(8, r#"users = ["sourceVirtualNetwork"]"#);
    author.leftover("azure.nat.natgw", "capz", &[group, r#"address = "pip""#, source]);
    let pods = author.maybe(3, r#"routes = ["10.250.0.0/24 via 10.7.9.4"]"#);
    author.leftover("azure.table.old-routes", "capz", &[group, pods]);
    let links = author.pick(&["", r#"links = ["corp"]"#, r#"links = ["corp"]"#]);
    author.leftover(
        r#"azure.zone."old.capz.io""#,
        "capz",
        &[group, r#"records = ["apiserver A"]"#, links],
    );
    author.may(
        "terraform",
        &["attach-nat user natgw", "detach-nat user", "attach user old-routes", "detach user"],
    );
    let stranger =
        author.pick(&["record old.capz.io db A", "link old.capz.io corp", "detach user"]);
    author.may("operator", &[stranger]);
    author.may_hold(&["old", "natgw", "old-routes", "old.capz.io", "pip"]);
    author.may_hold(&["corp", "cluster/old", "subscription/0"]);
}

/// A cluster's zone is in the subscription that keeps all DNS, and is linked to where it runs.
pub fn central_dns(author: &mut Author) {
    author.plot.twists.push("zones in another subscription");
    let keyword = author.pick(&["dns", "linked-dns"]);
    let keyword = format!(r#"tags.netmend-cleanup = "{keyword}""#);
    author.has("azure.group.dns", &["subscription = 3", &keyword]);
    let dns = author.maybe(2, r#"dns = ["192.168.0.53"]"#);
    author.has("azure.vnet.corp", &[r#"range = "10.7.0.0/16""#, dns]);
    author.has("azure.subnet.nodes", &[r#"range = "10.7.0.0/24""#]);
    if author.twist(4, "DNS resolvers") {
        let delegation = r#"delegations = ["Microsoft.Network/dnsResolvers"], occupied = true"#;
        author.has("azure.subnet.inbound", &[r#"range = "10.7.9.0/28""#, delegation]);
    }
    match author.rng.u8(..4) {
        0 => {}
        1 => {
            author.has("azure.aks.old", &[r#"subnet = "nodes", overlay = true"#]);
            author.may("aks", &["delete old"]);
        }
        _ => {
            author.has("azure.machine.old-node", &[r#"subnet = "nodes", owner = "capz old""#]);
            author.may("capz", &["delete old-node"]);
        }
    }
    let fields = r#"group = "dns", records = ["apiserver A"], links = ["corp"]"#;
    author.leftover(r#"azure.zone."old.capz.io""#, "capz", &[fields]);
    let stranger = author.pick(&["record old.capz.io db A", "tag dns team search"]);
    author.may("operator", &[stranger, "tag corp team search", "tag old.capz.io team search"]);
    author.may_hold(&["old.capz.io", "dns", "corp", "net", "cluster/old"]);
    author.may_hold(&["subscription/0", "subscription/3"]);
    if author.twist(5, "scopes outside the policy") {
        let only_dns = r#"azure.subscriptions = ["00000000-0000-0000-0000-000000000003"]"#;
        author.leave_out("subscription/0", only_dns);
    }
}
