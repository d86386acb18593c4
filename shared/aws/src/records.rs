//! Route 53's record sets. netmend keeps each in the form that the AWS CLI takes.

use aws_sdk_route53::error::BuildError;
use aws_sdk_route53::types::{
    AliasTarget, Change, ChangeAction, ResourceRecord, ResourceRecordSet,
    ResourceRecordSetFailover, ResourceRecordSetRegion, RrType,
};
use itertools::Itertools;
use netmend_core::model::{RecordSet, Zone};
use serde_json::{Value, json};

use crate::error::{Malformed, required_text};

pub fn decode(set: &ResourceRecordSet, zone: &Zone) -> Result<RecordSet, Malformed> {
    let name = required_text(Some(&set.name), "a record set", "Name")?.trim_end_matches('.');
    let relative = match name.strip_suffix(&zone.name) {
        Some("") => "@",
        head => head.and_then(|head| head.strip_suffix('.')).unwrap_or(name),
    };
    let values = || set.resource_records().iter().map(|record| record.value.clone());
    let mut data = match set.alias_target() {
        Some(alias) => json!({"Name": set.name, "Type": set.r#type.as_str(), "AliasTarget": {
            "HostedZoneId": alias.hosted_zone_id,
            "DNSName": alias.dns_name,
            "EvaluateTargetHealth": alias.evaluate_target_health,
        }}),
        None => json!({
            "Name": set.name,
            "Type": set.r#type.as_str(),
            "TTL": set.ttl,
            "ResourceRecords": values().map(|value| json!({ "Value": value })).collect::<Value>(),
        }),
    };
    if let (Value::Object(data), Value::Object(policy)) = (&mut data, policy_of(set)) {
        data.extend(policy);
    }
    let policy = [&set.set_identifier, &set.health_check_id, &set.traffic_policy_instance_id];
    Ok(RecordSet {
        data,
        texts: values().filter(|_| set.r#type == RrType::Txt).collect(),
        is_alias: set.alias_target.is_some(),
        has_policy: policy.iter().any(|it| it.is_some()),
        ..RecordSet::new(relative.into(), set.r#type.as_str().to_uppercase())
    })
}

/// netmend never deletes a record that has a routing policy, but it prints the command that does.
fn policy_of(set: &ResourceRecordSet) -> Value {
    without_nulls(json!({
        "SetIdentifier": set.set_identifier,
        "Weight": set.weight,
        "Region": set.region.as_ref().map(ResourceRecordSetRegion::as_str),
        "Failover": set.failover.as_ref().map(ResourceRecordSetFailover::as_str),
        "MultiValueAnswer": set.multi_value_answer,
        "HealthCheckId": set.health_check_id,
        "TrafficPolicyInstanceId": set.traffic_policy_instance_id,
        "GeoLocation": set.geo_location.as_ref().map(|it| json!({
            "ContinentCode": it.continent_code,
            "CountryCode": it.country_code,
            "SubdivisionCode": it.subdivision_code,
        })),
        "CidrRoutingConfig": set.cidr_routing_config.as_ref().map(|it| json!({
            "CollectionId": it.collection_id,
            "LocationName": it.location_name,
        })),
        "GeoProximityLocation": set.geo_proximity_location.as_ref().map(|it| json!({
            "AWSRegion": it.aws_region,
            "LocalZoneGroup": it.local_zone_group,
            "Bias": it.bias,
            "Coordinates": it.coordinates.as_ref().map(|at| json!({
                "Latitude": at.latitude,
                "Longitude": at.longitude,
            })),
        })),
    }))
}

/// The AWS CLI refuses a null.
fn without_nulls(value: Value) -> Value {
    let Value::Object(fields) = value else { return value };
    let given = fields.into_iter().filter(|(_, it)| !it.is_null());
    Value::Object(given.map(|(key, it)| (key, without_nulls(it))).collect())
}

/// Route 53 deletes a record set only if it is given exactly as it stands.
pub fn change(
    action: ChangeAction,
    RecordSet { data, .. }: &RecordSet,
) -> Result<Change, BuildError> {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let alias = data.get("AliasTarget").map(|alias| {
        AliasTarget::builder()
            .set_hosted_zone_id(text(&alias["HostedZoneId"]))
            .set_dns_name(text(&alias["DNSName"]))
            .set_evaluate_target_health(alias["EvaluateTargetHealth"].as_bool())
            .build()
    });
    let values = data["ResourceRecords"].as_array().map(|values| {
        values
            .iter()
            .map(|it| ResourceRecord::builder().set_value(text(&it["Value"])).build())
            .try_collect()
    });
    let set = ResourceRecordSet::builder()
        .set_name(text(&data["Name"]))
        .set_type(data["Type"].as_str().map(RrType::from))
        .set_ttl(data["TTL"].as_i64())
        .set_alias_target(alias.transpose()?)
        .set_resource_records(values.transpose()?);
    Change::builder().action(action).resource_record_set(set.build()?).build()
}
