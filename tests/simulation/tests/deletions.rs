//! For every kind of deletion on both clouds: it happens, and any one reason against it stops it.
#![allow(clippy::unwrap_used, reason = "helpers of tests")]

use std::collections::BTreeMap;
use std::time::Duration;

use netmend_core::inventory::Filter;
use netmend_core::model::Kind;
use netmend_core::report::{FixRequest, Reason, Report};
use netmend_embedded::{Call, Fault, Rig};
use netmend_engine::Options;
use netmend_simulation::finish;

const GRACE: Duration = Duration::from_hours(24);
const ADDRESS_GRACE: Duration = Duration::from_hours(30 * 24);

/// One resource that is due for deletion once its grace period has passed.
struct Case {
    /// `OWNER` and `MORE` stand for the resource's owner and for further fields.
    sketch: &'static str,
    name: &'static str,
    /// Where its `netmend-cleanup` tag is: on its VPC or resource group, or on itself.
    parent: &'static str,
    grace: Duration,
    /// Each way of being in use: further fields of its own, further resources, and a command.
    references: &'static [(&'static str, &'static str, &'static str)],
    /// The kinds of read without which it cannot be known to be unused.
    evidence: &'static [Kind],
}

const AWS: &str = r#"
    [aws]
    vpc.k8s = { range = "10.0.0.0/16", tags.netmend-cleanup = "nat route-table interface" }
    subnet.app = { range = "10.0.1.0/24" }
    rtb.x = {}
    rtb.y = {}
    rtb.z = {}
"#;

const AZURE: &str = r#"
    [azure]
    vnet.corp = { range = "10.1.0.0/16", dns = ["10.0.0.53"] }
    vnet.plain = { range = "10.2.0.0/16" }
    vnet.forwarder = { range = "10.3.0.0/16", dns = ["10.3.0.53"] }
    subnet.app = { vnet = "corp", range = "10.1.1.0/24" }
    machine.x = {}
    machine.y = {}
    machine.z = {}
"#;

const AWS_NAT: Case = Case {
    sketch: "nat.old = { OWNER MORE }",
    name: "nat-old",
    parent: "vpc-k8s",
    grace: GRACE,
    references: &[
        ("", "", "route rtb-z 0.0.0.0/0 via nat-old"),
        ("", "", "route rtb-k8s-main 64:ff9b::/96 via nat-old"),
        ("", "", "route rtb-z pl-partners via nat-old"),
        (r#", users = ["proxy-1"]"#, "", ""),
    ],
    evidence: &[Kind::Nat, Kind::Table],
};

const AWS_TABLE: Case = Case {
    sketch: "rtb.old = { OWNER MORE }",
    name: "rtb-old",
    parent: "vpc-k8s",
    grace: GRACE,
    references: &[
        ("", "", "attach subnet-app rtb-old"),
        (r#", edge = "igw-k8s""#, "", ""),
        ("", r#"nat.regional = { table = "rtb-old" }"#, ""),
        ("", r#"i.node = { owner = "capa old" }"#, "route rtb-old 100.96.0.0/24 via i-node"),
        (
            "",
            r#"i.node = { owner = "kubernetes old" }"#,
            "tag rtb-old kubernetes.io/cluster/old owned",
        ),
        ("", "eni.fargate = {}", "tag rtb-old kubernetes.io/cluster/old owned"),
    ],
    evidence: &[Kind::Table, Kind::Nat],
};

/// Unused only because its cluster is gone, which takes more reads to know.
const AWS_TABLE_OF_A_GONE_CLUSTER: Case = Case {
    sketch: r#"rtb.old = { routes = ["100.96.0.0/24 via i-gone"], OWNER MORE }"#,
    references: &[("", r#"i.node = { owner = "capa old" }"#, ""), ("", "eni.balancer = {}", "")],
    evidence: &[Kind::Table, Kind::Nat, Kind::Machine, Kind::Interface],
    ..AWS_TABLE
};

const AWS_DNS: Case = Case {
    sketch: r#"zone.ZOLD = { name = "old.internal", tags.netmend-cleanup = "dns", OWNER MORE }"#,
    name: "ZOLD",
    parent: "ZOLD",
    grace: GRACE,
    references: &[
        ("", "", "record ZOLD api A"),
        ("", "", "record ZOLD delegated NS"),
        (r#", linked_service = "servicediscovery""#, "", ""),
        (", public = true", "", ""),
    ],
    evidence: &[Kind::Zone, Kind::ZoneContents],
};

const AWS_ADDRESS: Case = Case {
    sketch: r#"eipalloc.old = { tags.netmend-cleanup = "address", OWNER MORE }"#,
    name: "eipalloc-old",
    parent: "eipalloc-old",
    grace: ADDRESS_GRACE,
    references: &[
        ("", r#"nat.corp = { address = "eipalloc-old" }"#, ""),
        (r#", users = ["eni-1"]"#, "", ""),
    ],
    evidence: &[Kind::Address],
};

const AWS_INTERFACE: Case = Case {
    sketch: r#"eni.old = { subnet = "subnet-app", available = true, OWNER MORE }"#,
    name: "eni-old",
    references: &[
        (r#", tags.netmend-cleanup = "interface""#, "i.node = {}", "plug eni-old i-node"),
        ("", "", "route rtb-z 192.168.0.0/16 via eni-old"),
        (r#", users = ["eipalloc-1"]"#, "", ""),
        (", managed = true", "", ""),
        (r#", special = "efa""#, "", ""),
        ("", "", "tag eni-old node.k8s.amazonaws.com/no_manage true"),
    ],
    evidence: &[Kind::Interface, Kind::Table],
    ..AWS_NAT
};

const AZURE_NAT: Case = Case {
    sketch: r#"group.old = { tags.netmend-cleanup = "nat" }
        nat.natgw = { group = "old", OWNER MORE }"#,
    name: "natgw",
    parent: "old",
    grace: GRACE,
    references: &[
        ("", "", "attach-nat app natgw"),
        (r#", users = ["sourceVirtualNetwork"]"#, "", ""),
    ],
    evidence: &[Kind::Nat, Kind::Group],
};

const AZURE_TABLE: Case = Case {
    sketch: r#"group.old = { tags.netmend-cleanup = "route-table" }
        table.routes = { group = "old", routes = ["10.244.0.0/24 via 10.1.1.4"], OWNER MORE }"#,
    name: "routes",
    references: &[
        ("", "", "attach app routes"),
        ("", r#"machine.node = { owner = "capz old" }"#, ""),
    ],
    evidence: &[Kind::Table, Kind::Group, Kind::Machine, Kind::Cluster],
    ..AZURE_NAT
};

const AZURE_DNS: Case = Case {
    sketch: r#"group.old = { tags.netmend-cleanup = "dns" }
        zone."old.capz.io" = { group = "old", records = ["apiserver A"], links = ["corp"], OWNER MORE }"#,
    name: "old.capz.io",
    references: &[
        ("", "", "record old.capz.io db A"),
        ("", "", "link old.capz.io plain"),
        ("", r#"machine.node = { owner = "capz old" }"#, ""),
    ],
    evidence: &[Kind::Zone, Kind::ZoneContents, Kind::Group, Kind::Machine, Kind::Cluster],
    ..AZURE_NAT
};

const AZURE_LINKED_DNS: Case = Case {
    sketch: r#"group.old = { tags.netmend-cleanup = "linked-dns" }
        machine.node = { owner = "capz old" }
        zone."old.capz.io" = { group = "old", records = ["apiserver A"], links = ["corp" LINKS], OWNER MORE }"#,
    references: &[
        ("", "", "record old.capz.io db A"),
        ("", "", "link old.capz.io corp"),
        (r#"LINKS, "plain""#, "", ""),
        (r#"LINKS, "forwarder""#, "", ""),
    ],
    evidence: &[Kind::Zone, Kind::ZoneContents, Kind::Group, Kind::Network],
    ..AZURE_DNS
};

const AZURE_ADDRESS: Case = Case {
    sketch: r#"group.old = { tags.netmend-cleanup = "address" }
        address.pip = { group = "old", OWNER MORE }"#,
    name: "pip",
    grace: ADDRESS_GRACE,
    references: &[
        ("", r#"nat.corp-nat = { address = "pip" }"#, ""),
        (r#", users = ["frontend"]"#, "", ""),
    ],
    evidence: &[Kind::Address, Kind::Group],
    ..AZURE_NAT
};

impl Case {
    fn tool(&self) -> &'static str {
        if self.parent == "old" { "capz" } else { "capa" }
    }

    /// The estate, after a first sweep has started the grace period.
    fn started(&self, owner: &str, fields: &str, others: &str, settings: &str) -> Rig {
        let (links, fields) =
            fields.strip_prefix("LINKS").map_or(("", fields), |links| (links, ""));
        let own = (self.sketch.replace("OWNER", &format!("owner = {owner:?}")))
            .replace("MORE", fields)
            .replace("LINKS", links);
        let around = if self.tool() == "capz" { AZURE } else { AWS };
        let rig = Rig::sketch(
            &format!("{around}\n{own}\n{others}"),
            &format!("enforce = ['cleanup']\n{settings}"),
        )
        .unwrap();
        assert!(!self.sweep(&rig).1, "deleted at first sight");
        rig
    }

    /// The same, when the grace period has just ended.
    fn due(&self) -> Rig {
        let rig = self.started(&format!("{} old", self.tool()), "", "", "");
        rig.world.advance(self.grace);
        rig.world.take_calls();
        rig
    }

    /// The report, and whether netmend sent any write at all.
    fn sweep(&self, rig: &Rig) -> (Report, bool) {
        let report = finish(rig.backfill(&Options::apply()));
        (report, rig.world.calls().iter().any(|call| matches!(call, Call::Write { .. })))
    }

    #[track_caller]
    fn assert_stays(&self, rig: &Rig, reasons: &[Reason], context: &str) {
        self.assert_stays_for_a_sweep(rig, reasons, context);
        let (report, wrote) = self.fix(rig);
        assert!(!wrote, "{context}, with fix: {report:#?}");
        assert!(!report.findings.is_empty(), "{context}: fix does not say why");
    }

    /// The same for `netmend fix --delete`, with every flag.
    fn fix(&self, rig: &Rig) -> (Report, bool) {
        let request = FixRequest::of(&rig.world.id(self.name).unwrap());
        let report =
            finish(rig.fix(&FixRequest { delete: true, now: true, addresses: true, ..request }));
        (report.unwrap(), rig.world.calls().iter().any(|call| matches!(call, Call::Write { .. })))
    }

    fn goes_at_once_when_named_with_no_tag_and_nothing_enforced(&self) {
        let mut rig = self.started(&format!("{} old", self.tool()), "", "", "");
        rig.world.perform("other", &format!("untag {} netmend-cleanup", self.parent)).unwrap();
        rig.policy.enforce.clear();
        let unasked = finish(rig.fix(&FixRequest::of(&rig.world.id(self.name).unwrap()))).unwrap();
        assert!(unasked.findings.iter().all(|it| it.steps.is_empty()), "{unasked:#?}");
        let (report, _) = self.fix(&rig);
        rig.world.advance(Duration::from_mins(5));
        assert!(rig.world.estate().find(self.name).is_err(), "{report:#?}");
    }

    #[track_caller]
    fn assert_stays_for_a_sweep(&self, rig: &Rig, reasons: &[Reason], context: &str) {
        let (report, wrote) = self.sweep(rig);
        assert!(!wrote, "{context}: {report:#?}");
        let id = rig.world.id(self.name).unwrap();
        // A failed listing is reported on its scope, since what was in it is unknown.
        let mut about = report
            .findings
            .iter()
            .filter(|f| f.resource == id || f.reason == Reason::IncompleteRead);
        assert!(
            reasons.is_empty() || about.any(|f| reasons.contains(&f.reason)),
            "{context}: {report:#?}"
        );
    }

    fn goes_when_nothing_speaks_against_it(&self) {
        let rig = self.due();
        let (report, _) = self.sweep(&rig);
        rig.world.advance(Duration::from_mins(5));
        assert!(rig.world.estate().find(self.name).is_err(), "{report:#?}");
    }

    fn stays_while_referenced(&self) {
        for reference @ (fields, others, command) in self.references {
            let rig = self.started(&format!("{} old", self.tool()), fields, others, "");
            rig.world.advance(self.grace);
            if !command.is_empty() {
                rig.world.perform("other", command).unwrap();
            }
            // A public zone is not even a candidate.
            let reasons: &[_] = if fields.contains("public") { &[] } else { &[Reason::InUse] };
            // To name a zone is to ask what `linked-dns` does, which a live cluster does not stop.
            if self.sketch == AZURE_DNS.sketch && others.contains("machine.node") {
                self.assert_stays_for_a_sweep(&rig, reasons, others);
            } else {
                self.assert_stays(&rig, reasons, &format!("{reference:?}"));
            }
        }
    }

    fn stays_unless_a_cluster_owns_it_alone(&self) {
        let tool = self.tool();
        for owner in [
            String::new(),
            format!("{tool} old shared"),
            format!("{tool} old, {tool} other shared"),
        ] {
            let rig = self.started(&owner, "", "", "");
            rig.world.advance(self.grace);
            self.assert_stays(&rig, &[Reason::NotOwned], &owner);
        }
    }

    fn stays_without_its_keyword(&self) {
        let untag = format!("untag {} netmend-cleanup", self.parent);
        let other = if self.grace == GRACE { "address" } else { "nat route-table dns linked-dns" };
        for command in [untag, format!("tag {} netmend-cleanup {other}", self.parent)] {
            let rig = self.due();
            rig.world.perform("other", &command).unwrap();
            self.assert_stays_for_a_sweep(&rig, &[], &command);
        }
    }

    fn stays_while_held(&self) {
        for name in [self.name, self.parent] {
            for value in ["true", "2030-01-01", "ask the network team"] {
                let rig = self.due();
                rig.world.perform("other", &format!("tag {name} netmend-hold {value}")).unwrap();
                self.assert_stays(&rig, &[Reason::Held], &format!("{value} on {name}"));
            }
        }
        for name in [Some(self.name), Some(self.parent), None] {
            let rig = self.due();
            let id = name.map(|name| rig.world.id(name).unwrap());
            finish(rig.engine().hold(id.as_ref().map(Into::into).as_ref(), None, "")).unwrap();
            self.assert_stays(&rig, &[Reason::Held], &format!("netmend hold {name:?}"));
        }
    }

    fn stays_until_its_grace_period_ends(&self) {
        let rig = self.started(&format!("{} old", self.tool()), "", "", "");
        rig.world.advance(self.grace - Duration::from_secs(1));
        self.assert_stays_for_a_sweep(&rig, &[Reason::GracePeriod], "a second early");
    }

    fn stays_over_the_limit(&self) {
        let rig = self.started(&format!("{} old", self.tool()), "", "", "limits.max_deletes = 0");
        rig.world.advance(self.grace);
        self.assert_stays(&rig, &[Reason::OverLimit], "max_deletes = 0");
    }

    /// Every page of every such read that the control makes before it writes, whether the first
    /// look or the fresh one.
    fn stays_when_any_page_of_its_evidence_fails(&self) {
        let control = self.due();
        assert!(self.sweep(&control).1);
        let mut earlier = BTreeMap::<_, usize>::new();
        for call in control.world.calls() {
            let Call::Read { query, pages } = call else { break };
            let spare = earlier.entry(query.clone()).or_default();
            // An interface is read by its id as well. Its network's others say nothing about it.
            let of_others = self.name.starts_with("eni-")
                && query.kind == Kind::Interface
                && matches!(query.filter, Filter::Network(_));
            for page in (1..=pages).filter(|_| self.evidence.contains(&query.kind) && !of_others) {
                let rig = self.due();
                let fault = Fault::Page {
                    kind: query.kind,
                    query: Some(query.clone()),
                    page,
                    spare: *spare,
                };
                rig.world.inject(fault.clone());
                self.assert_stays_for_a_sweep(
                    &rig,
                    &[Reason::IncompleteRead],
                    &format!("{fault:?}"),
                );
            }
            *spare += 1;
        }
        for kind in self.evidence {
            let rig = self.due();
            rig.world.inject(Fault::Page { kind: *kind, query: None, page: 1, spare: 0 });
            let request = FixRequest {
                targets: vec![rig.world.id(self.name).unwrap().to_string()],
                delete: true,
                now: true,
                addresses: true,
            };
            let said = finish(rig.fix(&request));
            assert!(
                !rig.world.calls().iter().any(|it| matches!(it, Call::Write { .. })),
                "{kind}: {said:#?}"
            );
            assert!(
                earlier.keys().any(|query| query.kind == *kind),
                "deleted without reading any {kind}"
            );
        }
    }
}

macro_rules! each {
    ($claims:tt for $($module:ident = $case:ident),*) => { $(each!($module, $case, $claims);)* };
    ($module:ident, $case:ident, [$($claim:ident),*]) => {
        mod $module {
            $(#[test] fn $claim() { super::$case.$claim(); })*
        }
    };
}

each! {
    [
        goes_when_nothing_speaks_against_it,
        goes_at_once_when_named_with_no_tag_and_nothing_enforced,
        stays_while_referenced,
        stays_unless_a_cluster_owns_it_alone,
        stays_without_its_keyword,
        stays_while_held,
        stays_until_its_grace_period_ends,
        stays_over_the_limit,
        stays_when_any_page_of_its_evidence_fails
    ]
    for aws_nat = AWS_NAT,
    aws_table = AWS_TABLE,
    aws_table_of_a_gone_cluster = AWS_TABLE_OF_A_GONE_CLUSTER,
    aws_zone = AWS_DNS,
    aws_address = AWS_ADDRESS,
    aws_interface = AWS_INTERFACE,
    azure_nat = AZURE_NAT,
    azure_table = AZURE_TABLE,
    azure_zone = AZURE_DNS,
    azure_linked_zone = AZURE_LINKED_DNS,
    azure_address = AZURE_ADDRESS
}
