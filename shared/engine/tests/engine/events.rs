//! Properties of the event decoders, over real-shaped events with one part damaged.

use netmend_core::id::Provider;
use netmend_core::model::Kind;
use netmend_engine::event::{self, MAX_EVENT_BYTES, Request};
use proptest::prelude::*;
use serde_json::Value;

use crate::Site;

fn samples() -> Vec<(Provider, Value)> {
    let aws = "[aws]\nvpc.v = { range = '10.0.0.0/16' }\nrtb.t = {}\nsubnet.s = { range = '10.0.0.0/24' }";
    let site = Site::new(&format!("{}{aws}", crate::SPOKE), "");
    for command in [
        "detach nodes",
        "scale shop 3",
        "attach subnet-s rtb-t",
        "delete rtb-t",
        "detach subnet-s",
        "tag rtb-t netmend-hold true",
    ] {
        site.other(command);
    }
    site.world.take_events().into_iter().map(|event| (event.provider, event.body)).collect()
}

fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
    let children: Vec<_> = match value {
        Value::Object(map) => {
            map.iter().map(|(key, child)| (key.replace('/', "~1"), child)).collect()
        }
        Value::Array(items) => {
            items.iter().enumerate().map(|(n, child)| (n.to_string(), child)).collect()
        }
        _ => Vec::new(),
    };
    children.into_iter().for_each(|(key, child)| pointers(child, format!("{at}/{key}"), all));
    all.push(at);
}

fn damage() -> impl Strategy<Value = Value> {
    prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        Just(serde_json::json!([[], {}])),
        "(/subscriptions/a/resourceGroups/|subnet-|rtb-)?(\\PC|/|\\*){0,12}".prop_map(Value::from),
    ]
}

#[test]
fn a_damaged_event_is_refused_or_names_a_place_of_the_kind_that_it_claims() {
    let samples = samples();
    proptest!(ProptestConfig::with_cases(2000), |((provider, mut event) in prop::sample::select(samples), part: prop::sample::Index, damage in damage())| {
        let mut all = Vec::new();
        pointers(&event, String::new(), &mut all);
        *event.pointer_mut(part.get::<String>(&all)).unwrap() = damage;
        let decoded = match provider {
            Provider::Aws => event::aws::decode(&event, &[]),
            Provider::Azure => event::azure::decode(&event),
        };
        for request in decoded.into_iter().flatten() {
            let Request::Work(work) = request else { continue };
            prop_assert_eq!(work.scope.provider(), provider);
            if let netmend_core::work::Focus::Resource { kind, id } = &work.focus {
                prop_assert_eq!(Kind::of(id), Some(*kind));
                prop_assert!(id.azure_scope().is_none_or(|scope| scope == work.scope));
            }
            let queued = serde_json::to_string(&work).unwrap();
            prop_assert_eq!(serde_json::from_str::<netmend_core::work::Work>(&queued).unwrap(), work);
        }
    });
}

#[test]
fn input_that_is_too_large_or_too_deep_is_refused() {
    let error = |bytes: &[u8]| netmend_core::text::chain(&event::documents(bytes).unwrap_err());
    assert!(error(&vec![b' '; MAX_EVENT_BYTES + 1]).contains("larger than the limit"));
    assert!(error(&vec![b'['; 1_000_000]).contains("recursion limit"));
}
