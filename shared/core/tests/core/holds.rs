use jiff::Timestamp;
use netmend_core::id::Target;
use netmend_core::ledger::{Hold, Holds};
use netmend_core::sealed::Sealed;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn hold(since: i64, until: Option<i64>, note: &str) -> Hold {
    Hold { since: at(since), until: until.map(at), note: note.into() }
}

fn notes(holds: &Holds, now: i64) -> Vec<&str> {
    holds.in_force(at(now)).map(|(_, hold)| hold.note.as_str()).collect()
}

#[test]
fn each_hold_on_a_target_lasts_until_its_own_end() {
    let (vpc, mut holds) = (Target::parse("vpc-1"), Holds::default());
    for (until, note) in [(20, "middle"), (30, "long"), (10, "short")] {
        holds.place(Some(&vpc), hold(0, Some(until), note));
    }
    let holds = Holds::parse(&holds.to_bytes()).unwrap();
    assert_eq!(holds.targets[&vpc].until, Some(at(30)));
    assert_eq!(notes(&holds, 9), ["long", "middle", "short"]);
    assert_eq!(notes(&holds, 20), ["long"]);
    assert!(notes(&holds, 30).is_empty());
}

#[test]
fn a_target_is_the_same_however_it_is_spelt_and_lifting_it_spares_the_others() {
    let [one, same, other] = ["/subscriptions/AB", "azure/ab", "azure/cd"].map(Target::parse);
    let mut holds = Holds::default();
    for (target, first, second) in [(None, "a", "b"), (Some(&other), "c", "d")] {
        holds.place(target, hold(0, None, first));
        holds.place(target, hold(0, None, second));
    }
    holds.place(Some(&one), hold(0, None, "incident"));
    holds.place(Some(&same), hold(1, Some(2), "deploy"));
    assert_eq!(
        holds.on(Some(&one), at(1)),
        [&hold(0, None, "incident"), &hold(1, Some(2), "deploy")]
    );

    assert!(holds.lift(Some(&one), at(1)) && !holds.lift(Some(&same), at(1)));
    assert_eq!(notes(&holds, 1), ["a", "b", "c", "d"]);
    assert!(holds.lift(None, at(1)));
    assert_eq!(notes(&holds, 1), ["c", "d"]);
}

#[test]
fn renewed_and_ended_holds_do_not_pile_up() {
    let mut holds = Holds::default();
    holds.place(Some(&Target::parse("vpc-1")), hold(0, Some(5), "ended"));
    holds.place(None, hold(0, Some(5), "ended"));
    for since in 0..10 {
        holds.place(None, hold(since, Some(since + 100), "renewed"));
    }
    // The one that has ended still voids a warning from its time.
    assert_eq!((notes(&holds, 4), notes(&holds, 9)), (vec!["renewed", "ended"], vec!["renewed"]));
    let later = 32 * 24 * 60 * 60;
    holds.place(None, hold(later, None, "renewed"));
    assert_eq!(holds, Holds { everything: Some(hold(later, None, "renewed")), ..Holds::default() });
}

#[test]
fn a_hold_stored_by_the_first_release_stands_beside_a_new_one() {
    let stored = include_bytes!("../../../../tests/tests/cli/synthetic-v1/ledger/holds.json");
    let mut holds = Holds::parse(stored).unwrap();
    assert_eq!(holds.to_bytes(), stored);
    let subnet = holds.targets.keys().next().unwrap().clone();
    holds.place(Some(&subnet), hold(0, Some(2), "deploy"));
    assert_eq!(notes(&holds, 1), ["audit", "deploy"]);
}
