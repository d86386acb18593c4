use netmend_core::id::Target;
use netmend_core::ledger::{Book, Hold, Holds};
use netmend_core::policy::Policy;
use netmend_core::sealed::{SealError, Sealed};
use netmend_core::snapshot::{SavedPlan, Snapshot};
use netmend_core::text;

fn holds() -> (Holds, String) {
    let hold = Hold { since: jiff::Timestamp::UNIX_EPOCH, until: None, note: "audit".into() };
    let holds = Holds { targets: [(Target::parse("nat-1"), hold)].into(), ..Holds::default() };
    let text = String::from_utf8(holds.to_bytes()).unwrap();
    (holds, text)
}

#[test]
fn a_file_survives_being_reformatted() {
    let (holds, text) = holds();
    let pretty = format!("{:#}", text.parse::<serde_json::Value>().unwrap());
    for bytes in crate::as_windows_saves(&pretty).into_iter().chain([format!("[{text}]").into()]) {
        assert_eq!(Holds::parse(&bytes).unwrap(), holds);
    }
}

#[test]
fn a_file_cut_anywhere_is_refused_as_such() {
    let (_, text) = holds();
    for end in 0..text.trim_end().len() {
        assert!(
            matches!(Holds::parse(&text.as_bytes()[..end]), Err(SealError::Truncated)),
            "{end}"
        );
    }
}

#[test]
fn an_edited_newer_or_other_file_is_refused_by_name() {
    let (_, text) = holds();
    let parse = |from, to| Holds::parse(text.replace(from, to).as_bytes()).unwrap_err();
    assert!(matches!(parse("nat-1", "nat-2"), SealError::Edited(_)));
    assert!(matches!(parse("\"note\"", "\"extra\""), SealError::Edited(_)));
    assert!(matches!(
        parse("\"version\":1", "\"version\":2"),
        SealError::Newer { found: 2, known: 1 }
    ));
    assert!(matches!(Book::parse(text.as_bytes()), Err(SealError::Foreign { .. })));
}

#[test]
fn a_field_that_a_newer_netmend_added_is_not_called_an_edit() {
    #[derive(serde::Serialize, serde::Deserialize)]
    struct Later {
        #[serde(flatten)]
        holds: Holds,
        added: bool,
    }
    impl Sealed for Later {
        const FORMAT: &'static str = Holds::FORMAT;
        const MAX_BYTES: usize = Holds::MAX_BYTES;
    }
    let bytes = Later { holds: holds().0, added: true }.to_bytes();
    assert!(matches!(Holds::parse(&bytes), Err(SealError::Extended)));
}

#[test]
fn a_price_that_no_snapshot_could_hold_is_refused() {
    for price in ["nan", "inf"] {
        let error =
            Policy::parse(format!("version = 1\nprices.nat = {price}").as_bytes()).unwrap_err();
        assert!(text::chain(&error).contains("a price must be a number"), "{error}");
    }
}

#[test]
fn another_tools_output_is_refused_with_the_command_that_makes_the_right_file() {
    let holds = holds().1;
    for text in
        [r#"{"RouteTables": []}"#, r#"[{"id": 1}, {"id": 2}]"#, "[]", "7", "ROUTETABLES", &holds]
    {
        let snapshot = Snapshot::parse(text.as_bytes()).unwrap_err().to_string();
        assert!(snapshot.starts_with("it is not a netmend snapshot: "), "{snapshot}");
        assert!(snapshot.ends_with("run `netmend snapshot --out FILE`"), "{snapshot}");
        assert!(!snapshot.contains("missing field"), "{snapshot}");
        let plan = SavedPlan::parse(text.as_bytes()).unwrap_err().to_string();
        assert!(plan.ends_with("run `netmend plan --out FILE`"), "{plan}");
    }
}
