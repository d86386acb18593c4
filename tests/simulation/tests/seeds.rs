//! The seeded simulation. `NETMEND_SEED=N scripts/soak` prints one seed's trace.

use std::process::Command;

use netmend_simulation::{Survey, Trial};

/// Unoptimised, so only a few. `make test` runs thousands more through `scripts/soak`.
#[test]
fn no_seed_breaks_an_invariant() {
    let survey = Survey::of(0..300, None);
    for made in [
        "brought tables",
        "swapped tables",
        "overlapping pod ranges",
        "pod ranges inside the address space",
        "zones in another subscription",
        "DNS resolvers",
        "scopes outside the policy",
        "terminated nodes",
        "appliances",
        "dead default routes",
        "stranded nodes",
        "peers on the pod range",
        "peerings that drop replies",
        "preferred mirrors",
        "clusters that die",
        "clusters that wake between two resources",
        "other accounts' interfaces",
        "hibernated clusters",
        "leaked load balancers",
        "strangers' references",
        "holds by tag",
        "holds by policy",
        "holds by command",
        "overlapping holds",
        "holds that run out",
        "deliveries in a webhook's outage",
        "attended seeds",
        "unattended seeds",
        "granting rules",
        "protecting rules",
        "adoption",
        "aliases",
        "reused names",
        "deleted firewalls",
        "gateways whose subnet moves",
    ] {
        assert!(survey.tally.contains_key(made), "no seed has {made}:\n{survey}");
    }
    assert!(survey.failures.is_empty(), "{survey}");
    for needed in ["deletions", "other writes", "crashes", "runs beside another", "stale read"] {
        assert!(survey.tally.get(needed) > Some(&20), "too few {needed}:\n{survey}");
    }
}

#[test]
fn a_crash_before_or_after_any_write_breaks_no_invariant() {
    for seed in 0..6 {
        for point in 1..=Trial::seed(seed).run().unwrap().points {
            let outcome = Trial { crash_at: Some(point), ..Trial::seed(seed) }.run().unwrap();
            assert!(outcome.tally.contains_key("crashes"));
            assert_eq!(outcome.violations, [], "NETMEND_SEED={seed} NETMEND_CRASH_AT={point}");
        }
    }
}

#[test]
fn a_seed_plays_the_same_way_every_time() {
    for seed in 0..10 {
        let trace = || Trial { traced: true, ..Trial::seed(seed) }.run().unwrap().trace;
        let (first, second) = (trace(), trace());
        assert_eq!(first.len(), second.len(), "seed {seed}");
        for (first, second) in first.iter().zip(&second) {
            // A message may name a history entry, whose file name is random on purpose.
            assert_eq!(first.split("history/").next(), second.split("history/").next());
        }
    }
}

#[test]
fn one_seed_is_replayed_with_or_without_a_crash() {
    let replay = |variables: &[(&str, &str)]| {
        let mut program = Command::new(env!("CARGO_BIN_EXE_netmend-simulation"));
        let output = program.env_clear().envs(variables.iter().copied()).output().unwrap();
        assert!(output.status.success() && !output.stdout.is_empty(), "{output:?}");
        output.stdout
    };
    let seed = ("NETMEND_SEED", "42");
    assert_ne!(replay(&[seed]), replay(&[seed, ("NETMEND_CRASH_AT", "7")]));
}
