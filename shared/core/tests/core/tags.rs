use netmend_core::id::{ResourceId, Scope};
use netmend_core::model::Kind;
use netmend_core::report::SetTag;
use netmend_core::tags::{Key, Keyword, Settings};
use proptest::prelude::*;

use crate::tag_map;

fn read(pairs: &[(&str, &str)]) -> Settings {
    Settings::read(&tag_map(pairs), [])
}

fn is_held(value: &str) -> bool {
    read(&[("netmend-hold", value)]).hold("2030-06-15T12:00:00Z".parse().unwrap()).is_some()
}

#[test]
fn only_false_or_a_past_date_does_not_hold() {
    for value in [
        "true",
        "",
        "yes",
        "no",
        "0",
        "15/06/2030",
        "2030-06-15",
        "2030-06-15T12:00:01Z",
        "false true",
    ] {
        assert!(is_held(value), "{value:?}");
    }
    for value in ["false", " FALSE ", "2030-06-14", "2030-06-15T13:00:00+02:00"] {
        assert!(!is_held(value), "{value:?}");
    }
}

#[test]
fn the_policy_replaces_a_tag_but_cannot_lift_a_hold() {
    let own = tag_map(&[("netmend-cleanup", "nat"), ("netmend-hold", "true")]);
    let policy = tag_map(&[("netmend-cleanup", "dns"), ("netmend-hold", "false")]);
    let settings = Settings::read(&own, [&policy]);
    assert_eq!(settings.cleanup, [Keyword::Kind(Kind::Zone)].into());
    assert!(settings.hold(jiff::Timestamp::UNIX_EPOCH).is_some());
}

#[test]
fn a_slip_is_named_with_what_was_meant() {
    for (key, value, meant) in [
        ("netmend-asociate", "@nodes", "netmend-associate"),
        ("netmend_hold", "true", "netmend-hold"),
        ("netmnd-cleanup", "nat", "netmend-cleanup"),
        ("netmend-associate", "@node", "@nodes"),
        ("netmend-cleanup", "routetable", "route-table"),
        ("netmend-allow-route-change", "ture", "true"),
    ] {
        let settings = read(&[(key, value)]);
        assert!(
            settings.problems[0].to_string().ends_with(&format!("Did you mean \"{meant}\"?")),
            "{settings:?}"
        );
        assert!(
            settings.cleanup.is_empty()
                && settings.associate.is_empty()
                && !settings.allow_route_change
        );
    }
}

#[test]
fn one_key_spelt_twice_must_agree() {
    assert_eq!(read(&[("netmend-cleanup", "nat"), ("Netmend-Cleanup", " nat")]).problems, []);
    let torn = read(&[("netmend-cleanup", "nat"), ("Netmend-Cleanup", "dns")]);
    assert!(torn.cleanup.is_empty() && torn.problem_with(Key::Cleanup).is_some());
}

#[test]
fn other_peoples_tags_are_none_of_its_business() {
    let theirs = [("Name", "netmend"), ("network", "a"), ("netmend", "x"), ("network-holder", "b")];
    assert_eq!(read(&theirs), Settings::default());
}

proptest! {
    #[test]
    fn case_spaces_and_commas_change_nothing(
        words in prop::sample::subsequence(vec!["nat", "route-table", "dns", "linked-dns", "address"], 0..=5).prop_shuffle(),
        separator in "[ ,\t\r\n\u{a0}]{1,3}",
        key in " ?(?i-u:netmend-cleanup) ?",
        shout in any::<bool>(),
    ) {
        let typed = format!("{separator}{}{separator}", words.join(&separator));
        let typed = if shout { typed.to_uppercase() } else { typed };
        let settings = read(&[(&key, &typed)]);
        prop_assert_eq!(settings.cleanup.len(), words.len());
        prop_assert_eq!(settings, read(&[("netmend-cleanup", &words.join(" "))]));
    }

    #[test]
    fn no_other_text_is_consent_to_delete(key in "(netmend-)?\\PC{0,12}", value in "\\PC{0,20}") {
        prop_assume!(!key.trim().eq_ignore_ascii_case("netmend-cleanup"));
        prop_assert!(read(&[(&key, &value)]).cleanup.is_empty());
    }

    #[test]
    fn a_printed_command_keeps_a_value_as_one_word(value in "[ -~]{0,20}") {
        let id = ResourceId::new("/subscriptions/a/resourceGroups/it's $(here)");
        let words = shlex::split(&SetTag::new(&Scope::azure("a"), &id, Key::Mirror, &value).to_string()).unwrap();
        prop_assert_eq!(&words[4..], [id.as_str(), "--operation", "Merge", "--tags", &format!("netmend-mirror={value}")]);
    }
}
