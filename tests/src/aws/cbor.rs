//! CloudWatch's replies, which are in CBOR.

use minicbor::Encoder;
use minicbor::data::IanaTag;
use serde_json::Value;

/// A whole number stands for a time, in seconds.
pub fn encode(value: &Value) -> Vec<u8> {
    let mut encoder = Encoder::new(Vec::new());
    write(value, &mut encoder);
    encoder.into_writer()
}

fn write(value: &Value, to: &mut Encoder<Vec<u8>>) {
    let head = match value {
        Value::Null => to.null(),
        Value::Bool(it) => to.bool(*it),
        Value::Number(it) if it.is_f64() => to.f64(it.as_f64().unwrap()),
        Value::Number(it) => to.tag(IanaTag::Timestamp).unwrap().f64(it.as_f64().unwrap()),
        Value::String(it) => to.str(it),
        Value::Array(items) => to.array(items.len() as u64),
        Value::Object(fields) => to.map(fields.len() as u64),
    };
    head.unwrap();
    value.as_array().into_iter().flatten().for_each(|item| write(item, to));
    for (key, field) in value.as_object().into_iter().flatten() {
        write(field, to.str(key).unwrap());
    }
}
