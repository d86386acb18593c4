//! What people type on a command line: ids, what to hold, and times. Also names in messages.

#![no_main]

use netmend_core::id::{ResourceId, Scope, Target};
use netmend_core::model::Kind;
use netmend_core::report::{Offer, Piece, pieces};
use netmend_core::time;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let id = ResourceId::parse(text);
    let _ = (Kind::of(&id), id.name(), id.in_parent(), id.azure_scope(), id.is_certain());
    for ancestor in [id.group().map(|group| group.0), id.top_level()].into_iter().flatten() {
        assert!(id.as_str().starts_with(ancestor.as_str()));
    }
    let _ = (text.parse::<Scope>(), Target::parse(text).name());

    let now = "2030-01-01T00:00:00Z".parse().unwrap();
    assert!(time::ending(text, now).ok().is_none_or(|end| end > now));
    assert!(time::beginning(text, now).ok().is_none_or(|start| start <= now));

    // The first line is a message, and the others are the commands in it.
    let mut lines = text.lines();
    let (message, offers) =
        (lines.next().unwrap_or_default(), Vec::from_iter(lines.map(Offer::anywhere)));
    for piece in pieces(message, &offers) {
        if let Piece::Command(offer) = piece {
            assert!(message.contains(&offer.command));
        }
    }
});
