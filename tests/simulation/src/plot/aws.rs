//! The themes of AWS estates.

use super::{Author, CONSENT, MIRROR};

const ACCOUNT: &str = "aws/111111111111";
const REGION: &str = "aws/111111111111/eu-west-3";
const SECOND_REGION: &str = "aws/111111111111/eu-north-1";

pub fn vpc(author: &mut Author) {
    let transit = author.maybe(3, r#"routes = ["172.16.0.0/12 via tgw-corp"]"#);
    author.has(
        "aws.vpc.k8s",
        &[r#"range = "10.0.0.0/16", tags.netmend-cleanup = "nat route-table""#, transit],
    );
    author.may_hold(&["vpc-k8s", "vpc-k8s", ACCOUNT, REGION]);
}

pub fn zonal_tables(author: &mut Author) {
    let owner = r#"owner = "kubernetes shop""#;
    let consent = author.pick(&[MIRROR, MIRROR, ""]);
    author.has("aws.i.one", &[owner]);
    author.has("aws.i.two", &[owner]);
    let mut routes = r#""0.0.0.0/0 via nat-a", "100.96.0.0/24 via i-one""#.to_owned();
    if author.twist(4, "terminated nodes") {
        routes += r#", "100.96.3.0/24 via i-two""#;
        author.may("installer", &["delete i-two"; 3]);
    }
    author.has("aws.rtb.a", &[owner, &format!("routes = [{routes}]")]);
    author.has("aws.rtb.b", &[r#"routes = ["0.0.0.0/0 via nat-b"]"#, consent]);
    for (zone, range) in [("a", 1), ("b", 2)] {
        author.has(&format!("aws.nat.{zone}"), &[owner]);
        let fields =
            format!(r#"range = "10.0.{range}.0/24", zone = "{zone}", table = "rtb-{zone}""#);
        author.has(&format!("aws.subnet.nodes-{zone}"), &[&fields]);
    }
    for (name, range) in [("app", 3), ("web", 4)] {
        let consent = author.maybe(3, CONSENT);
        let fields = format!(r#"range = "10.0.{range}.0/24", tags.netmend-associate = "shop""#);
        author.has(&format!("aws.subnet.{name}"), &[&fields, consent]);
    }
    author.may(
        "terraform",
        &["detach subnet-app", "detach subnet-app", "detach subnet-web", "attach subnet-web rtb-b"],
    );
    author.may(
        "terraform",
        &["route rtb-k8s-main 172.16.0.0/12 via tgw-corp", "unroute rtb-k8s-main 172.16.0.0/12"],
    );
    for prefix in ["100.96.0.0/24", "100.96.1.0/24", "100.96.2.0/24"] {
        let node = author.pick(&["i-one", "i-two"]);
        author.may(
            "cloud-controller",
            &[&format!("route rtb-a {prefix} via {node}"), &format!("unroute rtb-a {prefix}")],
        );
    }
    author.may(
        "operator",
        &["route rtb-b 100.96.9.0/24 via i-one", "route rtb-b 100.96.2.0/24 via tgw-corp"],
    );
    author.may_hold(&["subnet-app", "subnet-nodes-b", "rtb-a", "rtb-b", "cluster/shop"]);
    if author.twist(3, "overlapping pod ranges") {
        rival(author);
    }
    if author.twist(5, "dead default routes") {
        author.may("operator", &["delete nat-a"; 3]);
    }
    if author.twist(6, "appliances") {
        author.has("aws.i.appliance", &[]);
        author.may("terraform", &["route rtb-a 172.20.0.0/14 via i-appliance"; 2]);
    } else if author.twist(6, "deleted firewalls") {
        author.has("aws.i.firewall", &[]);
        author.plot.openings.push(("terraform", "route rtb-a 10.0.2.0/24 via i-firewall".into()));
        author.may("terraform", &["delete i-firewall"; 4]);
    }
}

/// A second cluster, which starts apart from the first and may grow into its prefixes.
fn rival(author: &mut Author) {
    let owner = r#"owner = "kubernetes blog""#;
    author.has("aws.i.blog", &[owner]);
    author.has("aws.rtb.blog", &[owner, r#"routes = ["100.96.8.0/24 via i-blog"]"#]);
    author.has("aws.subnet.blog", &[r#"range = "10.0.5.0/24", table = "rtb-blog""#]);
    for prefix in ["100.96.0.0/24", "100.96.1.0/24", "100.96.7.0/24"] {
        let route = format!("route rtb-blog {prefix} via i-blog");
        author.may("cloud-controller", &[&route, &route, &format!("unroute rtb-blog {prefix}")]);
    }
    author.may_hold(&["cluster/blog"]);
}

pub fn group(author: &mut Author) {
    const ROUTES: &[&str] = &[
        r#"routes = ["0.0.0.0/0 via nat-a"]"#,
        r#"routes = ["0.0.0.0/0 via nat-a"]"#,
        r#"routes = ["0.0.0.0/0 via nat-a", "172.16.0.0/12 via tgw-corp"]"#,
        r#"routes = ["0.0.0.0/0 via igw-k8s"]"#,
        "",
    ];
    let has_a_gateway = author.twist(3, "gateways whose subnet moves");
    if has_a_gateway {
        author.has("aws.eipalloc.a", &[]);
        author.has("aws.nat.a", &[r#"subnet = "subnet-g1", address = "eipalloc-a""#]);
        author.has("aws.rtb.behind", &[ROUTES[0]]);
        let consent = author.maybe(4, CONSENT);
        author
            .has("aws.subnet.behind", &[r#"range = "10.0.9.0/24", table = "rtb-behind""#, consent]);
        author.may_hold(&["subnet-behind"; 2]);
    } else {
        author.has("aws.nat.a", &[]);
    }
    let usual = author.pick(ROUTES);
    for n in 1..=author.rng.u8(1..=3) {
        let routes = if author.rng.u8(..3) > 0 { usual } else { author.pick(ROUTES) };
        let routes = if has_a_gateway && n == 1 { ROUTES[3] } else { routes };
        author.has(&format!("aws.rtb.g{n}"), &[routes]);
        let consent = author.maybe(3, CONSENT);
        let fields = format!(
            r#"range = "10.0.{n}.0/24", table = "rtb-g{n}", tags.netmend-route-table = "web""#
        );
        author.has(&format!("aws.subnet.g{n}"), &[&fields, consent]);
        author.may(
            "terraform",
            &[&format!("attach subnet-g{n} rtb-g{n}"), &format!("detach subnet-g{n}")],
        );
        author.may("operator", &[&format!("tag subnet-g{n} netmend-allow-route-change true")]);
    }
    if has_a_gateway || author.rng.u8(..4) == 0 {
        let routes = author.pick(ROUTES);
        author.has("aws.rtb.named", &[r#"tags.Name = "web""#, routes]);
    }
    author.may("terraform", &["route rtb-g1 192.168.0.0/16 via pcx-partner"]);
    author.may_hold(&["subnet-g1", "rtb-g1"]);
}

pub fn aws_leftovers(author: &mut Author) {
    if author.rng.bool() {
        author.has("aws.i.old", &[r#"owner = "kubernetes old""#]);
        author.may("installer", &["delete i-old"]);
    }
    author.has("aws.rtb.app", &[]);
    author.has("aws.subnet.spare", &[r#"range = "10.0.9.0/24""#]);
    let selectors = ["clusters = ['o*']", "clusters = ['old']", "networks = ['vpc-k8s']"];
    if author.asks_for_cleanup(&selectors, "nat route-table").is_empty() {
        author.plot.openings.push(("terraform", "untag vpc-k8s netmend-cleanup".into()));
    }
    let mut owners = "";
    if author.twist(4, "aliases") {
        owners = r#"owner = "kubernetes old, kubernetes prod""#;
        author.has("aws.nat.standby", &[r#"owner = "kubernetes prod""#]);
        author.may_hold(&["cluster/prod"; 3]);
    }
    author.has("aws.subnet.public", &[r#"range = "10.0.8.0/24", role = "public""#, owners]);
    if author.twist(5, "stranded nodes") {
        author.has("aws.i.other", &[r#"subnet = "subnet-spare", owner = "kubernetes other""#]);
        author.may("installer", &["delete i-other"]);
    }
    let tool = author.pick(&["capa", "kubernetes"]);
    for n in 1..=author.rng.u8(1..=2) {
        let keyword = author.pick(&[
            r#"tags.netmend-cleanup = "address""#,
            r#"tags.netmend-cleanup = "address""#,
            "",
        ]);
        author.leftover(&format!("aws.eipalloc.n{n}"), tool, &[keyword]);
        let appliance = author.maybe(8, r#"users = ["proxy-1"]"#);
        author.leftover(
            &format!("aws.nat.n{n}"),
            tool,
            &[&format!(r#"subnet = "subnet-public", address = "eipalloc-n{n}""#), appliance],
        );
        let routes = format!(r#"routes = ["0.0.0.0/0 via nat-n{n}"]"#);
        let routes = author.pick(&["", "", &routes, r#"edge = "igw-k8s""#]).to_owned();
        author.leftover(&format!("aws.rtb.t{n}"), tool, &[&routes]);
        let route = format!("route rtb-app 10.{n}.0.0/16 via nat-n{n}");
        author.may("terraform", &[&route, &route, &format!("unroute rtb-app 10.{n}.0.0/16")]);
        author.may("terraform", &[&format!("attach subnet-spare rtb-t{n}"), "detach subnet-spare"]);
    }
    if author.rng.bool() {
        let other =
            author.pick(&["", "", "", "public = true", r#"linked_service = "servicediscovery""#]);
        author.leftover(
            "aws.zone.ZOLD",
            tool,
            &[r#"name = "old.internal", tags.netmend-cleanup = "dns""#, other],
        );
        author.may("operator", &["record ZOLD db A"]);
    }
    author.may_hold(&["nat-n1", "rtb-t1", "eipalloc-n1", "subnet-public", "cluster/old"]);
}

/// VPCs that are tagged for cleanup together. Their events may reach different functions, and then
/// nothing but the ledger keeps them all within the account's limit.
pub fn several_vpcs(author: &mut Author) {
    const NAMES: [&str; 4] = ["a", "b", "c", "d"];
    for name in NAMES {
        author.has(&format!("aws.vpc.{name}"), &[r#"range = "10.0.0.0/16""#]);
        for n in 1..=author.rng.u8(1..=2) {
            let vpc = format!(r#"vpc = "vpc-{name}""#);
            author.leftover(&format!("aws.rtb.{name}{n}"), "capa", &[&vpc]);
        }
    }
    let tags = NAMES.map(|name| format!("tag vpc-{name} netmend-cleanup route-table"));
    author.may("terraform", &[&tags.join("; ")]);
    if author.rng.bool() {
        author.plot.openings.push(("terraform", tags.join("; ")));
        author.plot.has_no_grace = true;
    }
    author.may_hold(&["vpc-a", "rtb-b1"]);
    author.plot.always_crowded = true;
}

/// A zone that VPCs of two regions resolve.
pub fn two_regions(author: &mut Author) {
    author.has("aws.vpc.second", &[r#"range = "10.1.0.0/16", region = "eu-north-1""#]);
    let fields =
        r#"name = "old.internal", vpc = "vpc-k8s vpc-second", tags.netmend-cleanup = "dns""#;
    author.leftover("aws.zone.ZOLD", "capa", &[fields]);
    author.may(
        "operator",
        &["record ZOLD db A", "tag vpc-second team search", "tag ZOLD team search"],
    );
    author.may_hold(&["ZOLD", "vpc-second", SECOND_REGION, "cluster/old"]);
    if author.twist(3, "scopes outside the policy") {
        author.leave_out(SECOND_REGION, r#"aws.regions = ["eu-west-3"]"#);
    }
}

pub fn capa(author: &mut Author) {
    let owner = r#"owner = "capa shop""#;
    let cleanup = author.maybe(2, r#"tags.netmend-cleanup = "nat route-table""#);
    author.has("aws.vpc.eks", &[r#"range = "10.0.0.0/16""#, owner, cleanup]);
    author.has("aws.i.node", &[owner]);
    let places =
        [("public", "a"), ("public", "b"), ("private", "a"), ("private", "a"), ("private", "b")];
    for (n, (role, zone)) in places.into_iter().enumerate() {
        let name = author.pick(&[role, role, "all"]);
        let fields = format!(
            r#"range = "10.0.{n}.0/24", zone = "{zone}", role = "{role}", tags.netmend-route-table = "{name}""#
        );
        let consent = author.maybe(2, CONSENT);
        author.has(&format!("aws.subnet.s{n}"), &[&fields, owner, consent]);
    }
    author.may("capa", &["capa shop"; 4]);
    author.may("terraform", &["detach subnet-s1"]);
    author.plot.endings.push(("capa", "capa shop".into()));
    author.may_hold(&["vpc-eks", "subnet-s1", "cluster/shop", ACCOUNT, REGION]);
}
