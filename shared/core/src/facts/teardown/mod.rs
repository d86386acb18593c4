//! Whether a resource can be torn down: its cluster is gone, its network is empty, and everything
//! that refers to it is that cluster's own.
//!
//! Teardown starts from these conditions and never from a list of exceptions, so a use that nobody
//! thought of here keeps the resource.

mod clearance;
mod empty;
mod records;
mod references;

pub use self::clearance::Clearance;
use super::base::Facts;
use super::census::{ClusterState, Identity, Look};
use super::graph::Item;
use super::view::Known;
use crate::guard::Guard;
use crate::id::ResourceId;
use crate::model::Kind;
use crate::report::evidence::{Blocker, Sign};

impl Facts<'_> {
    /// `is_by_tag` says that the request is for this very resource or its network, and not by a rule.
    pub fn clearance(
        &self,
        item: Item<'_>,
        cluster: &Identity<'_>,
        is_by_tag: bool,
    ) -> Known<Clearance> {
        self.unless_alive(cluster, is_by_tag, |found| {
            let foreign = self.foreign_uses(item, cluster, found);
            foreign.and(self.occupants(cluster, &self.subnets_served(item)?, found))
        })
    }

    /// What shows that a cluster is not gone, or else that its VPC is not empty.
    pub(super) fn signs_of_use(&self, cluster: &Identity<'_>) -> Known<Vec<Blocker>> {
        Ok(self
            .unless_alive(cluster, false, |found| self.occupants(cluster, &None, found))?
            .blockers)
    }

    /// An Azure table or gateway serves only its own subnets, and those that netmend has detached it
    /// from. A zone serves whole networks.
    fn subnets_served(&self, item: Item<'_>) -> Known<Option<Vec<ResourceId>>> {
        let earlier = self.memory.of(item.resource.id).teardown.earlier();
        let users =
            self.view.uses(item)?.into_iter().filter(|it| it.is_first_hand).map(|it| &it.user);
        Ok((item.kind != Kind::Zone).then(|| users.chain(earlier).cloned().collect()))
    }

    /// The cluster's state and `rest` are asked for together, so that their reads take one round.
    fn unless_alive(
        &self,
        cluster: &Identity<'_>,
        is_by_tag: bool,
        rest: impl FnOnce(&mut Clearance) -> Known<()>,
    ) -> Known<Clearance> {
        let mut found = Clearance::default();
        let (life, rest) = match self.node_of(cluster)?.filter(|_| Guard::Gone.is_on()) {
            Some(sign) => (Some(Blocker::Alive { cluster: cluster.name.to_owned(), sign }), Ok(())),
            None => {
                let (life, rest) = (self.life(cluster, is_by_tag), rest(&mut found));
                (life?, rest)
            }
        };
        match life {
            Some(blocker) => Ok(Clearance { blockers: vec![blocker], ..Clearance::default() }),
            None => rest.map(|()| found),
        }
    }

    /// What shows that a cluster runs, or can wake.
    pub(super) fn life(&self, identity: &Identity<'_>, is_by_tag: bool) -> Known<Option<Blocker>> {
        let cluster = identity.name.to_owned();
        Ok(match self.state_of(identity, Look::Waking)? {
            ClusterState::Alive(_) | ClusterState::Leaving(_) if Guard::Gone.is_off() => None,
            // On Azure a load balancer keeps its cluster alive. If nothing else does, it has leaked.
            ClusterState::Alive(Sign::Balancer { id }) => {
                Some(Blocker::Occupant { what: format!("Load balancer {id:#}") })
            }
            ClusterState::Alive(sign) | ClusterState::Leaving(sign) => {
                Some(Blocker::Alive { cluster, sign })
            }
            ClusterState::Dormant(_) if Guard::Dormant.is_off() => None,
            ClusterState::Dormant(None) => Some(Blocker::Hibernates { cluster }),
            ClusterState::Dormant(Some(group)) => Some(Blocker::Scales { cluster, group }),
            ClusterState::Gone(namesake) => {
                namesake.filter(|_| !is_by_tag).map(|sign| Blocker::Namesake { cluster, sign })
            }
        })
    }
}
