//! How one resource uses another. These edges, and what each resource is in, make up the graph.

use crate::id::ResourceId;

/// In the order in which a refusal names them, the plainest use first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum How {
    /// A VPC has the table as its main one.
    Main,
    /// A subnet, a gateway or an address pool is on the table.
    Associated,
    /// The user is attached to the NAT gateway, address or interface.
    Attached,
    /// A NAT gateway has the address, or a Profile the zone.
    Has,
    /// A table has a route to the resource.
    Routes,
    /// The resource comes with its user, and the cloud deletes both together.
    Brings,
    /// A cluster's definition names the resource.
    Names,
    /// A cluster, a scaling group or a function is set up to run in the subnet or network.
    RunsIn,
    /// A zone answers in the network.
    Linked,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Edge {
    pub user: ResourceId,
    pub how: How,
    pub used: ResourceId,
    /// The user's own definition shows the edge. ARM's lists of a resource's users can lag.
    pub is_first_hand: bool,
}

impl How {
    /// The edges from a resource to those that its definition says it uses.
    pub(super) fn from<'i>(
        self,
        user: &ResourceId,
        used: impl IntoIterator<Item = &'i ResourceId>,
    ) -> Vec<Edge> {
        used.into_iter().map(|used| self.edge(user, used, true)).collect()
    }

    /// The edges to a resource from those that its definition lists as its users.
    pub(super) fn to<'i>(
        self,
        used: &ResourceId,
        users: impl IntoIterator<Item = &'i ResourceId>,
    ) -> Vec<Edge> {
        users.into_iter().map(|user| self.edge(user, used, false)).collect()
    }

    fn edge(self, user: &ResourceId, used: &ResourceId, is_first_hand: bool) -> Edge {
        Edge { user: user.clone(), how: self, used: used.clone(), is_first_hand }
    }
}
