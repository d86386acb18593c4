#![no_main]

use netmend_core::model::Kind;
use netmend_core::work::Focus;
use netmend_engine::event::{self, Request};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for document in event::documents(bytes).into_iter().flatten() {
        let _ = event::aws::decode(&document, &["env".to_owned()]);
        for request in event::azure::decode(&document).into_iter().flatten() {
            if let Request::Work(work) = request
                && let Focus::Resource { kind, id } = work.focus
            {
                assert_eq!((Kind::of(&id), id.azure_scope()), (Some(kind), Some(work.scope)));
            }
        }
    }
});
