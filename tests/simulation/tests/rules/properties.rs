//! What holds for any rules at all.

use netmend_core::report::Report;
use netmend_embedded::Rig;
use netmend_engine::Options;
use netmend_simulation::finish;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use crate::{AT_ONCE, ESTATE, names, play, policy, sweep};

const SELECTORS: &[&str] = &[
    "accounts = '1*'",
    "regions = 'eu-*'",
    "resource_groups = 'rg-ci'",
    "networks = ['ci-net', 'dev']",
    "networks = 'vpc-prod'",
    "clusters = ['ci-*', 'blog']",
    "clusters = 'shop'",
    "tags.env = 'ci'",
    "tags.env = 'prod'",
    "tags.stage = 'dev'",
];

const VALUES: &[&str] = &[
    "netmend-cleanup = 'nat dns teardown', netmend-associate = '@nodes @app-gateway'",
    "netmend-cleanup = 'nat dns', netmend-associate = '@app-gateway', netmend-hold = 'false'",
    "netmend-cleanup = '', netmend-associate = ''",
    "netmend-hold = '2000-01-01'",
    "netmend-hold = 'true'",
    "",
];

const EVERYTHING: &str = "enforce = ['associate', 'mirror', 'cleanup', 'teardown']";

/// What is held, and everything in the estate that the hold covers.
const HOLDS: &[(&str, &str)] = &[
    ("nat-ci", "nat-ci"),
    ("vpc-ci", "nat-ci ZCI ZBOTH"),
    ("subnet-prod", "nat-prod"),
    ("rg-ci", "ci-gw gateway"),
    ("dev", "gateway"),
];

/// Most begin with a rule that asks for everything, so that there is something to keep.
fn rules() -> impl Strategy<Value = Vec<String>> {
    let terms =
        select(vec!["", ", enforce = []", ", enforce = ['cleanup']", ", limits.grace = '1h'"]);
    let rule = (subsequence(SELECTORS, 0..3), select(VALUES), terms, any::<bool>());
    let rule = rule.prop_map(|(mut selectors, values, terms, enforces)| {
        selectors.dedup_by_key(|it| it.split(' ').next());
        if selectors
            .first()
            .is_some_and(|it| it.starts_with("accounts") || it.starts_with("regions"))
        {
            // A policy refuses a rule with selectors of both clouds.
            selectors.retain(|it| !it.starts_with("resource_groups"));
        }
        let terms = if enforces { format!(", {EVERYTHING}") } else { terms.to_owned() };
        format!("match = {{ {} }}, values = {{ {values} }}{terms}", selectors.join(", "))
    });
    (proptest::bool::weighted(0.8), proptest::collection::vec(rule, 0..4)).prop_map(
        |(wide, rest)| {
            let first = format!("match = {{}}, values = {{ {} }}, {EVERYTHING}", VALUES[0]);
            wide.then_some(first).into_iter().chain(rest).collect()
        },
    )
}

fn plan(rig: &Rig) -> Report {
    finish(rig.backfill(&Options::plan()))
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn no_rule_lifts_a_hold(mut rules in rules(), (on, covered) in select(HOLDS), how in 0..4) {
        let mut entry = String::new();
        let rig = Rig::sketch(ESTATE, "").unwrap();
        match how {
            0 => play(&rig, &format!("tag {on} netmend-hold true")),
            1 => finish(rig.hold(on)).unwrap(),
            2 => entry = format!("tags = [{{ resource = '{}', values.netmend-hold = 'true' }}]", rig.world.id(on).unwrap()),
            _ => {
                play(&rig, &format!("tag {on} keep yes"));
                rules.insert(0, "match.tags.keep = 'yes', values.netmend-hold = 'true'".to_owned());
            }
        }
        let mut rig = rig;
        rig.policy = rig.world.policy(&format!("{}\n{entry}", policy(&rules))).unwrap();
        let writes = sweep(&rig).1;
        prop_assert!(writes.is_disjoint(&names(covered)), "{writes:?}");
    }

    #[test]
    fn a_failed_read_never_widens_what_is_written(
        rules in rules(),
        failing in subsequence(vec!["network", "subnet", "table", "group", "cluster", "zone-contents", "machine"], 1..3),
    ) {
        let [whole, broken] = [(); 2].map(|()| Rig::sketch(ESTATE, &policy(&rules)).unwrap());
        failing.iter().for_each(|kind| play(&broken, &format!("fail-list {kind}")));
        let (expected, (report, writes)) = (sweep(&whole).1, sweep(&broken));
        prop_assert!(writes.is_subset(&expected), "{writes:?} beyond {expected:?}");
        prop_assert!(writes == expected || report.has_failures(), "{report:#?}");
    }

    /// Rules that say nothing take the matching path, and a policy without rules goes round it.
    #[test]
    fn rules_that_say_nothing_decide_as_no_rules_do(
        selectors in subsequence(SELECTORS, 1..4),
        enforce in select(vec![EVERYTHING, "enforce = ['cleanup']", ""]),
        tags in subsequence(vec![
            "tag vpc-ci netmend-cleanup nat dns teardown",
            "tag nat-prod netmend-cleanup nat",
            "tag rg-prod netmend-cleanup nat",
            "tag dev netmend-associate @nodes @app-gateway",
            "tag subnet-ci netmend-hold true",
            "tag ci-gw netmend-cleanup nta",
        ], 0..6),
    ) {
        let silent: Vec<_> = selectors.iter().map(|it| format!("match = {{ {it} }}")).collect();
        let [without, with] = [AT_ONCE.to_owned(), policy(&silent)].map(|settings| {
            let rig = Rig::sketch(ESTATE, &format!("{settings}\n{enforce}")).unwrap();
            play(&rig, &tags.join("; "));
            (plan(&rig), sweep(&rig).1)
        });
        prop_assert_eq!(without, with);
    }
}

#[test]
fn a_rule_decides_as_the_same_tags_do() {
    let rule = format!("match = {{}}, values = {{ {} }}, {EVERYTHING}", VALUES[0]);
    let tagged = Rig::sketch(ESTATE, &format!("{AT_ONCE}\n{EVERYTHING}")).unwrap();
    let ruled = Rig::sketch(ESTATE, &policy(&[rule])).unwrap();
    for name in ["nat-ci", "nat-prod", "ZCI", "ZBOTH", "ci-gw", "prod-gw"] {
        play(&tagged, &format!("tag {name} netmend-cleanup nat dns teardown"));
    }
    play(&tagged, "tag dev netmend-associate @nodes @app-gateway");
    // Tagging has changed the ETags in the steps.
    let said = |rig| plan(rig).findings.into_iter().map(|it| (it.resource, it.status, it.message));
    assert_eq!(said(&ruled).collect::<Vec<_>>(), said(&tagged).collect::<Vec<_>>());
    assert_eq!(sweep(&ruled).1.len(), 7);
}
