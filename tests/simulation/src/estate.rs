//! Small random estates, and the things that other writers may do to each.

use fastrand::Rng;

/// One seed's starting point.
#[derive(Default)]
pub struct Plot {
    /// The TOML form of a sketch.
    pub sketch: String,
    /// Who may do what during the storm.
    pub moves: Vec<Move>,
    /// What the other writers finish once the storm is over.
    pub endings: Vec<Move>,
    /// Resources that an operator may hold.
    pub holdable: Vec<String>,
}

/// A writer, and a command or the sketch of something new.
pub type Move = (&'static str, String);

pub fn plot(rng: &mut Rng) -> Plot {
    let mut author = Author { rng, plot: Plot::default() };
    let themes: &[fn(&mut Author)] = match author.rng.u8(..12) {
        0..3 => &[vnet, aks],
        3..5 => &[azure_leftovers],
        5 => &[vnet, aks, azure_leftovers],
        6..8 => &[vpc, zonal_tables],
        8 => &[vpc, group],
        9..11 => &[vpc, aws_leftovers],
        _ => &[capa],
    };
    themes.iter().for_each(|theme| theme(&mut author));
    author.plot
}

struct Author<'a> {
    rng: &'a mut Rng,
    plot: Plot,
}

impl Author<'_> {
    fn has(&mut self, resource: &str, fields: &[&str]) {
        let fields: Vec<_> = fields.iter().copied().filter(|field| !field.is_empty()).collect();
        self.plot.sketch += &format!("{resource} = {{ {} }}\n", fields.join(", "));
    }

    fn pick<'s>(&mut self, choices: &[&'s str]) -> &'s str {
        choices[self.rng.usize(..choices.len())]
    }

    /// `field`, one time in `odds`.
    fn maybe<'s>(&mut self, odds: u8, field: &'s str) -> &'s str {
        if self.rng.u8(..odds) == 0 { field } else { "" }
    }

    fn may(&mut self, by: &'static str, commands: &[&str]) {
        self.plot.moves.extend(commands.iter().map(|command| (by, (*command).to_owned())));
    }

    fn may_hold(&mut self, name: &str) {
        let release = format!("untag {name} netmend-hold");
        self.may("operator", &[&format!("tag {name} netmend-hold true"), &release]);
        self.plot.endings.push(("operator", release));
        self.plot.holdable.push(name.into());
    }

    /// A candidate for cleanup: usually the cluster's, sometimes shared, a stranger's or held.
    fn leftover(&mut self, resource: &str, tool: &str, fields: &[&str]) {
        let owner = match self.rng.u8(..8) {
            0 => String::new(),
            1 => format!(r#"owner = "{tool} old shared""#),
            _ => format!(r#"owner = "{tool} old""#),
        };
        let hold = self.maybe(10, r#"tags.netmend-hold = "true""#);
        self.has(resource, &[&[&*owner, hold], fields].concat());
    }
}

const CONSENT: &str = r#"tags.netmend-allow-route-change = "true""#;
const MIRROR: &str = r#"tags.netmend-mirror = "shop blog""#;

fn vnet(author: &mut Author) {
    let consent = author.maybe(5, CONSENT);
    let wanted = author.pick(&["@nodes @app-gateway", "@nodes @app-gateway tools", "@app-gateway"]);
    let wanted = format!(r#"tags.netmend-associate = "{wanted}""#);
    let peered = author.maybe(4, r#"peers = ["hub"]"#);
    author.has("azure.vnet.spoke", &[r#"range = "10.1.0.0/16""#, &wanted, consent, peered]);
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
    }
}

fn aks(author: &mut Author) {
    let subnet = |range: u8| format!(r#"vnet = "spoke", range = "10.1.{range}.0/24""#);
    let consent = author.maybe(2, MIRROR);
    author.has("azure.table.own", &[r#"routes = ["0.0.0.0/0 via Internet"]"#, consent]);
    let own = author.maybe(3, r#"table = "own""#);
    author.has("azure.subnet.gateway", &[&subnet(1), "app_gateway = true", own]);
    author.has("azure.subnet.tools", &[&subnet(2)]);
    for (name, range, pods) in [("shop", 0, 244), ("blog", 3, 245)] {
        if name == "blog" && author.rng.u8(..3) > 0 {
            continue;
        }
        author.has(&format!("azure.subnet.{name}-nodes"), &[&subnet(range)]);
        let firewall = author.maybe(3, r#", routes = ["0.0.0.0/0 via 10.0.0.4"]"#);
        let cleanup = author.maybe(4, r#", tags.netmend-cleanup = "route-table""#);
        let cluster = format!(
            r#"azure.aks.{name} = {{ subnet = "{name}-nodes", pods = "10.{pods}.0.0/16", nodes = 2{firewall}{cleanup} }}"#
        );
        // Otherwise it comes later. Either way it may come again after its deletion.
        if author.rng.u8(..5) > 0 {
            author.plot.sketch += &format!("{cluster}\n");
        }
        author.may("aks", &[&cluster]);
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
    author.may_hold("spoke");
    author.plot.holdable.push("gateway".into());
}

fn azure_leftovers(author: &mut Author) {
    let dns = author.pick(&["", r#"dns = ["10.0.0.53"]"#, r#"dns = ["10.7.0.53"]"#]);
    author.has("azure.vnet.corp", &[r#"range = "10.7.0.0/16""#, dns]);
    author.has("azure.subnet.user", &[r#"vnet = "corp", range = "10.7.9.0/24""#]);
    let keywords = author.pick(&[
        "nat route-table dns address",
        "nat route-table linked-dns address",
        "nat dns",
    ]);
    author.has("azure.group.old", &[&format!(r#"tags.netmend-cleanup = "{keywords}""#)]);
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
    let held = author.pick(&["old", "natgw", "old-routes", "old.capz.io", "pip"]);
    author.may_hold(held);
}

fn vpc(author: &mut Author) {
    let transit = author.maybe(3, r#"routes = ["172.16.0.0/12 via tgw-corp"]"#);
    author.has(
        "aws.vpc.k8s",
        &[r#"range = "10.0.0.0/16", tags.netmend-cleanup = "nat route-table""#, transit],
    );
    author.may_hold("vpc-k8s");
}

fn zonal_tables(author: &mut Author) {
    let owner = r#"owner = "kubernetes shop""#;
    let consent = author.pick(&[MIRROR, MIRROR, ""]);
    author.has("aws.i.one", &[owner]);
    author.has("aws.i.two", &[owner]);
    author.has(
        "aws.rtb.a",
        &[owner, r#"routes = ["0.0.0.0/0 via nat-a", "100.96.0.0/24 via i-one"]"#],
    );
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
    let held = author.pick(&["subnet-app", "rtb-b"]);
    author.may_hold(held);
}

fn group(author: &mut Author) {
    const ROUTES: &[&str] = &[
        r#"routes = ["0.0.0.0/0 via nat-a"]"#,
        r#"routes = ["0.0.0.0/0 via nat-a"]"#,
        r#"routes = ["0.0.0.0/0 via nat-a", "172.16.0.0/12 via tgw-corp"]"#,
        r#"routes = ["0.0.0.0/0 via igw-k8s"]"#,
        "",
    ];
    author.has("aws.nat.a", &[]);
    let usual = author.pick(ROUTES);
    for n in 1..=author.rng.u8(1..=3) {
        let routes = if author.rng.u8(..3) > 0 { usual } else { author.pick(ROUTES) };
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
    if author.rng.u8(..4) == 0 {
        let routes = author.pick(ROUTES);
        author.has("aws.rtb.named", &[r#"tags.Name = "web""#, routes]);
    }
    author.may("terraform", &["route rtb-g1 192.168.0.0/16 via pcx-partner"]);
}

fn aws_leftovers(author: &mut Author) {
    if author.rng.bool() {
        author.has("aws.i.old", &[r#"owner = "kubernetes old""#]);
        author.may("installer", &["delete i-old; delete eni-old"]);
    }
    author.has("aws.rtb.app", &[]);
    author.has("aws.subnet.spare", &[r#"range = "10.0.9.0/24""#]);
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
            &[&format!(r#"address = "eipalloc-n{n}""#), appliance],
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
    let held = author.pick(&["nat-n1", "rtb-t1", "eipalloc-n1"]);
    author.may_hold(held);
}

fn capa(author: &mut Author) {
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
}
