#![no_main]

use netmend_core::id::{ResourceId, Scope};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let id = ResourceId::parse(text);
    let _ = (id.kind(), id.name(), id.azure_scope(), id.is_certain(), text.parse::<Scope>());
    for ancestor in [id.group().map(|group| group.0), id.top_level()].into_iter().flatten() {
        assert!(id.as_str().starts_with(ancestor.as_str()));
    }
});
