//! Running nodes that have no pod route.

use super::declare::phrases;
use crate::id::TableId;
use crate::text::{count, list};

const ADVICE: &str = "The cluster's cloud controller writes these routes, so look at its log. Look \
                      also for inline routes in Terraform, which wipe them at each apply.";

phrases! {
    Unrouted {
        /// Each node is an instance's id or an address.
        Named { cluster: String, nodes: Vec<String> } =>
            "Cluster {cluster} has no pod route for {}, so the pods there cannot be reached: {}. {ADVICE}",
            count(nodes.len(), "running node"), list(nodes);
        Counted { cluster: String, table: TableId, running: usize, routed: usize } =>
            "Cluster {cluster} has {}, and {table:#} has pod routes for {routed}, so some pods \
             cannot be reached. {ADVICE}", count(*running, "running node");
    }
}

impl Unrouted {
    /// What a later look must find again for this to be the same fault: the nodes, or else their cluster.
    pub fn suspects(&self) -> &[String] {
        match self {
            Self::Named { nodes, .. } => nodes,
            Self::Counted { cluster, .. } => std::slice::from_ref(cluster),
        }
    }
}
