//! What an audit says of empty networks, and of clusters that have not gone cleanly.

use super::declare::{evidence, phrases};
use super::read::Unknown;
use crate::id::{NetworkId, ResourceId};
use crate::model::Balancer;
use crate::text::{count, list, names};

evidence! {
    Leftover {
        /// `clusters` has words such as `ci-41 (gone)`.
        Network { clusters: Vec<String>, is_abandoned: bool, priced: usize, monthly_usd: f64 } =>
            if *is_abandoned { Abandoned } else { Unused },
            "Nothing runs in this network. {} {}",
            if clusters.is_empty() {
                "No tag in it names a cluster.".to_owned()
            } else {
                format!("Tags in it name cluster {}.", list(clusters))
            },
            match priced {
                0 => "netmend has found nothing in it that costs money.".to_owned(),
                _ => format!("It costs ${monthly_usd:.2} a month, for {}.", count(*priced, "resource")),
            };
        InNetwork { network: NetworkId, is_abandoned: bool } =>
            if *is_abandoned { Abandoned } else { Unused }, "Nothing runs in {network:#}.";
        Attachment { network: NetworkId, is_abandoned: bool } =>
            if *is_abandoned { Abandoned } else { Unused },
            "It attaches {network:#} to a transit gateway, and nothing runs there.";
        Balancer { cluster: String } => Abandoned,
            "It has no live target, and cluster {cluster} is probably gone.";
        OfProbablyGone { cluster: String } => Abandoned,
            "It goes with cluster {cluster}, which is probably gone.";
        Machine { cluster: String } => Abandoned,
            "It is a node of EKS cluster {cluster}, which no longer exists. netmend does not price machines.";
        Peering { remote: NetworkId } => Unused,
            "This peering leads to {remote:#}, which has been deleted. It cannot connect again, even to a \
             new VNet of that name.";
    }
}

phrases! {
    /// The evidence for the state of a cluster of which something is left.
    Remains {
        Balancers { ids: Vec<ResourceId> } =>
            "It is probably gone: nothing of it runs but load balancers with no live target ({}). A \
             hibernated cluster can look the same.", list(ids.iter().map(Balancer::name));
        Machines { ids: Vec<ResourceId> } =>
            "Its EKS cluster no longer exists, but it still has machines: {}.", names(ids);
    }
}

phrases! {
    /// Something that may be wasted.
    MayBeLeft {
        Network { why: Unknown } => "This network may be empty. {}", why.cause();
        Machines { cluster: String, why: Unknown } =>
            "EKS cluster {cluster} has machines but no control-plane interface, and may no longer \
             exist. {}", why.cause();
    }
}
