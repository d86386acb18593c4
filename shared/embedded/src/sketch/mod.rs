//! Estates in a few lines of TOML, with short names. `tests/scenarios/README.md` has the format.

mod aws;
mod aws_flows;
mod azure;
mod azure_flows;
mod rule;

use ipnet::IpNet;
use itertools::Itertools;
use netmend_core::id::{NatId, Provider, ResourceId};
use netmend_core::model::{RecordSet, Tags};
use netmend_core::route::{Hop, Route};
use serde::Deserialize;

pub(super) use self::rule::rule;
use crate::api::Api;
use crate::capi::{CAPA_CLUSTER, CAPA_ROLE, CAPZ_CLUSTER};
use crate::{Mistake, parse};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sketch {
    aws: aws::Aws,
    azure: azure::Azure,
}

impl Sketch {
    /// The sketch with what EC2 insists on and the embedded cloud does not: each instance,
    /// interface and NAT gateway that a route names exists, and is in a subnet.
    pub fn completed(&self) -> Self {
        let mut sketch = self.clone();
        sketch.aws.complete();
        sketch
    }

    pub(super) fn build(&self, api: &mut Api) -> Result<(), Mistake> {
        self.aws.build(api)?;
        self.azure.build(api)
    }
}

/// Declares the description of one kind of resource. Every field is optional. The calling
/// module names its cloud in `PROVIDER`.
macro_rules! described {
    ($($name:ident { $($(#[$doc:meta])* $field:ident: $type:ty),* $(,)? })*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, serde::Deserialize)]
        #[serde(default, deny_unknown_fields)]
        struct $name {
            $($(#[$doc])* $field: $type,)*
            owner: String,
            tags: netmend_core::model::Tags,
        }

        impl $name {
            fn tags(&self) -> Result<netmend_core::model::Tags, Mistake> {
                let owners = super::owner_tags(PROVIDER, &self.owner)?;
                Ok(owners.into_iter().chain(self.tags.clone()).collect())
            }
        }
    )*};
}
use described;

/// The tags that `TOOL CLUSTER [shared], ...` stands for.
fn owner_tags(provider: Provider, owners: &str) -> Result<Tags, Mistake> {
    let mut tags = Tags::new();
    for owner in owners.split_terminator(',') {
        let mut words = owner.split_whitespace();
        let (tool, name) = words.next_tuple().unwrap_or_default();
        let value = words.next().unwrap_or("owned");
        let kubernetes = (format!("kubernetes.io/cluster/{name}"), value);
        let stack = format!("eksctl-{name}-cluster");
        let pairs = match tool {
            "capa" => vec![(format!("{CAPA_CLUSTER}{name}"), value), (CAPA_ROLE.into(), "common")],
            "capz" => vec![(format!("{CAPZ_CLUSTER}{name}"), value)],
            "gardener" if provider == Provider::Azure => {
                let value = if value == "owned" { "1" } else { value };
                vec![(format!("kubernetes.io-cluster-{name}"), value)]
            }
            "openshift" if provider == Provider::Azure => {
                vec![(format!("kubernetes.io_cluster.{name}"), value)]
            }
            "kubernetes" | "gardener" | "openshift" => vec![kubernetes],
            "eks" => vec![kubernetes, ("aws:eks:cluster-name".into(), name)],
            "legacy" => vec![("KubernetesCluster".into(), name)],
            "vpc-cni" => vec![("cluster.k8s.amazonaws.com/name".into(), name)],
            "kops" => vec![
                kubernetes,
                ("KubernetesCluster".into(), name),
                ("kubernetes.io/kops/role".into(), "public"),
            ],
            "eksctl" => vec![
                ("alpha.eksctl.io/cluster-name".into(), name),
                ("eksctl.cluster.k8s.io/v1alpha1/cluster-name".into(), name),
                ("aws:cloudformation:stack-name".into(), &*stack),
            ],
            _ => return Err(Mistake(format!("{owner:?} is not a known tool and a cluster name"))),
        };
        tags.extend(pairs.into_iter().map(|(key, value)| (key, value.to_owned())));
    }
    Ok(tags)
}

fn ranges(text: &str) -> Result<Vec<IpNet>, Mistake> {
    text.split_whitespace().map(parse).collect()
}

/// The named network, or the only one of its cloud.
fn network(api: &Api, provider: Provider, name: Option<&str>) -> Result<ResourceId, Mistake> {
    let Some(name) = name else {
        let only = api.estate.networks.keys().filter(|id| id.provider() == provider).exactly_one();
        return only.cloned().map_err(|_| Mistake("say which network each resource is in".into()));
    };
    api.estate.find(name)
}

/// Reads `DESTINATION via HOP`, then `as NAME` on Azure or `propagated` on AWS.
pub(super) fn route(provider: Provider, text: &str) -> Result<Route, Mistake> {
    let words = text.split_whitespace().collect_vec();
    let (to, via, name, propagated) = match words[..] {
        [to, "via", via] => (to, via, None, false),
        [to, "via", via, "as", name] => (to, via, Some(name.to_owned()), false),
        [to, "via", via, "propagated"] => (to, via, None, true),
        _ => return Err(Mistake(format!("{text:?} is not DESTINATION via HOP"))),
    };
    let hop = match via.split_once('-').unwrap_or((via, "")) {
        ("local" | "VnetLocal", _) => Hop::Local,
        ("nat", _) => Hop::Nat(NatId::new(via)),
        ("igw" | "Internet", _) => Hop::Internet(via.into()),
        ("vpce", _) => Hop::Endpoint(via.into()),
        ("i", name) => {
            Hop::Instance { id: Some(via.into()), interface: Some(format!("eni-{name}")) }
        }
        ("eni", _) => Hop::Instance { id: None, interface: Some(via.into()) },
        _ => via.parse().map_or_else(|_| Hop::Other(via.into()), Hop::Ip),
    };
    let unnamed =
        || (provider == Provider::Azure).then(|| format!("to-{}", to.replace(['/', ':'], "-")));
    Ok(Route { name: name.or_else(unnamed), propagated, ..Route::new(to.to_owned().into(), hop) })
}

/// Reads `NAME TYPE`, then `alias`, `weighted`, or for external-dns's marker `of OWNER`.
pub(super) fn record(text: &str) -> Result<RecordSet, Mistake> {
    let wrong = || Mistake(format!("{text:?} is not NAME TYPE"));
    let [name, kind, ref rest @ ..] = text.split_whitespace().collect_vec()[..] else {
        return Err(wrong());
    };
    let data = serde_json::json!({"name": name, "type": kind, "synthetic": true});
    let mut record = RecordSet { data, ..RecordSet::new(name.into(), kind.into()) };
    match rest {
        [] => {}
        ["alias"] => record.is_alias = true,
        ["weighted"] => {
            record.has_policy = true;
            record.data = serde_json::json!({"name": name, "type": kind, "SetIdentifier": "one", "Weight": 1});
        }
        ["of", owner] => record.texts.push(format!(
            "\"heritage=external-dns,external-dns/owner={owner},\
             external-dns/resource=ingress/default/shop\""
        )),
        _ => return Err(wrong()),
    }
    Ok(record)
}
