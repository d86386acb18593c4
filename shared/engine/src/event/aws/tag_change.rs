//! Tag changes. EventBridge sends these without a trail, but they do not say who made them.

use itertools::Itertools;
use netmend_core::model::Kind;
use serde_json::Value;
use strum::IntoEnumIterator;

use super::fields::{self, IN_ENVELOPE, Origin, Result, ignored, malformed, members};
use crate::event::Request;

/// The `service` and `resource-type` of the resources whose tags netmend reads.
pub fn tagged_types() -> impl Iterator<Item = (&'static str, &'static str, Kind)> {
    Kind::iter()
        .filter(|kind| kind.spec().takes_holds())
        .filter_map(|kind| kind.spec().aws.map(|aws| (aws.service, aws.resource_type, kind)))
}

/// How the tag keys start, in any letter case, that ask for something or say whose a resource is.
///
/// `Name` is left to the schedule: CAPA rewrites it on a shared table for ever.
pub const TAG_PREFIXES: &[&str] = &[
    "netmend-",
    "kubernetes.io/",
    "kubernetescluster",
    "sigs.k8s.io/cluster-api-provider-aws/",
    "alpha.eksctl.io/cluster-name",
    "eksctl.cluster.k8s.io/",
    "openshiftclusterid",
];

pub const UNRELATED_KEYS: &str = "none of the tags concerns netmend";
pub const UNRELATED_TYPE: &str = "netmend does not read the tags of this kind of resource";

pub fn is_related(key: &Value, keys: &[String]) -> bool {
    let key = key.as_str().unwrap_or_default().trim().to_lowercase();
    TAG_PREFIXES.iter().any(|prefix| key.starts_with(prefix)) || keys.contains(&key)
}

pub fn decode(event: &Value, keys: &[String]) -> Result<Vec<Request>> {
    let detail = &event["detail"];
    if !detail.is_object() {
        return Err(malformed("the tag change has no detail"));
    }
    let (service, name) = (&detail["service"], &detail["resource-type"]);
    let Some((.., kind)) = tagged_types().find(|it| *service == it.0 && *name == it.1) else {
        return ignored(UNRELATED_TYPE);
    };
    if !members(&detail["changed-tag-keys"]).iter().any(|key| is_related(key, keys)) {
        return ignored(UNRELATED_KEYS);
    }
    let origin = Origin::read(event, IN_ENVELOPE);
    let arns = members(&event["resources"]).iter().filter_map(Value::as_str).collect_vec();
    if arns.is_empty() {
        return Err(malformed("the tag change names no resource"));
    }
    (arns.into_iter())
        .map(|arn| origin.work(kind == Kind::Zone, fields::focus(kind, arn)?, origin.trigger()))
        .collect()
}
