//! Load balancers on AWS. Their interfaces show where they are.

use serde::{Deserialize, Serialize};

use crate::id::{ResourceId, Scope};
use crate::model::resource::{Tags, for_flows, model};

for_flows!(SPEC, Balancer, "load balancer");

model! {
    Balancer {
        /// Its ARN.
        id: ResourceId;
        listeners: Vec<Listener>,
        /// Empty if the role may not read them.
        tags: Tags,
    }
}

model! {
    Listener {
        protocol: u8, port: u16;
        /// It has none if it answers every request itself, as with a redirect.
        pools: Vec<Pool>,
    }
}

model! {
    /// A target group, or a Classic Load Balancer's instances.
    Pool {
        /// Those that are neither draining nor in a zone that the load balancer lacks.
        members: Vec<Member>;
        /// Its members see the client's address.
        keeps_source: bool,
        crosses_zones: bool,
    }
}

model! {
    Member {
        target: Backend, port: u16;
        healthy: bool,
        health_port: Option<u16>,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Backend {
    Instance(ResourceId),
    Address(std::net::IpAddr),
    /// A Lambda function or another load balancer, by its ARN.
    Other(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BalancerType {
    Classic,
    Application,
    /// A Gateway Load Balancer counts as one with no listeners.
    Network,
}

impl Balancer {
    /// The ARN of the one that an interface's description names.
    pub fn arn(scope: &Scope, described: &str) -> ResourceId {
        ResourceId::new(&scope.arn("elasticloadbalancing", &format!("loadbalancer/{described}")))
    }

    /// What people call a load balancer of either cloud. A newer one's ARN ends in a serial number.
    pub fn name(id: &ResourceId) -> &str {
        Self::parts(id).map_or(id.name(), |(_, name)| name)
    }

    /// The type and the name that an ARN shows.
    pub fn parts(arn: &ResourceId) -> Option<(BalancerType, &str)> {
        let mut parts = arn.as_str().split_once(":loadbalancer/")?.1.split('/');
        Some(match (parts.next()?, parts.next()) {
            (name, None) => (BalancerType::Classic, name),
            ("app", Some(name)) => (BalancerType::Application, name),
            (_, Some(name)) => (BalancerType::Network, name),
        })
    }
}
