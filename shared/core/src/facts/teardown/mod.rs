//! Whether a resource can be torn down: its cluster is gone, its network is empty, and everything
//! that refers to it is that cluster's own.
//!
//! Teardown starts from these conditions and never from a list of exceptions, so a use that nobody
//! thought of here keeps the resource.

mod empty;
mod records;
mod references;

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::base::Facts;
use super::census::{ClusterState, Identity, Look};
use super::graph::Item;
use super::view::{Known, read_ahead};
use crate::guard::Guard;
use crate::id::ResourceId;
use crate::model::{Kind, Tags};
use crate::owner;
use crate::report::evidence::{Blocker, Sign, Unknown};

/// What a look at a teardown's conditions finds.
#[derive(Debug, Default)]
pub struct Clearance {
    /// Empty if the resource may go.
    pub blockers: Vec<Blocker>,
    /// The tables, subnets, networks, security groups and terminated instances around it. A new one
    /// means that somebody is at work there.
    pub around: BTreeSet<ResourceId>,
    /// How many records a zone has, likewise.
    pub records: usize,
    /// When a gateway of its networks last carried traffic.
    pub last_traffic: Option<Timestamp>,
}

impl Clearance {
    /// Whether something is in the way that no removal of a reference would clear.
    fn is_occupied(&self) -> bool {
        self.blockers.iter().any(|it| it.removal().is_none())
    }
}

impl Identity<'_> {
    /// Whether the tags say that this cluster owns a resource, and that no other has a part in it.
    pub(super) fn owns(&self, tags: &Tags) -> bool {
        owner::owner(tags).is_some()
            && owner::owner_tags(tags).all(|tag| self.answers_to(tag.cluster))
    }
}

impl Facts<'_> {
    /// `is_by_tag` says that the request is for this very resource or its network, and not by a rule.
    pub fn clearance(
        &self,
        item: Item<'_>,
        cluster: &Identity<'_>,
        is_by_tag: bool,
    ) -> Known<Clearance> {
        self.unless_alive(cluster, is_by_tag, Some(item), |found| {
            let foreign = self.foreign_uses(item, cluster, found);
            foreign.and(self.occupants(cluster, &self.subnets_served(item)?, found))
        })
    }

    /// The same for what a teardown has freed, which has no references. On Azure it serves no subnet.
    pub fn clearance_of_freed(&self, cluster: &Identity<'_>) -> Known<Clearance> {
        self.unless_alive(cluster, true, None, |found| {
            self.occupants(cluster, &Some(Vec::new()), found)
        })
    }

    /// An Azure table or gateway serves only its own subnets, and those that netmend has detached it
    /// from. A zone serves whole networks.
    fn subnets_served(&self, item: Item<'_>) -> Known<Option<Vec<ResourceId>>> {
        let earlier = self.memory.of(item.resource.id).teardown.earlier();
        let users =
            self.view.uses(item)?.into_iter().filter(|it| it.is_first_hand).map(|it| &it.user);
        Ok((item.kind != Kind::Zone).then(|| users.chain(earlier).cloned().collect()))
    }

    /// The cluster's state and `rest` are asked for together, so that their reads take one round. Proof
    /// of the cluster, and of the resource `of`, takes a second round if they find nothing.
    pub(super) fn unless_alive(
        &self,
        cluster: &Identity<'_>,
        is_by_tag: bool,
        of: Option<Item<'_>>,
        rest: impl FnOnce(&mut Clearance) -> Known<()>,
    ) -> Known<Clearance> {
        let only = |blocker| Ok(Clearance { blockers: vec![blocker], ..Clearance::default() });
        match self.node_of(cluster) {
            Ok(Some(sign)) if Guard::Gone.is_on() => {
                return only(Blocker::Alive { cluster: cluster.name.to_owned(), sign });
            }
            Err(Unknown::Pending) => return Err(Unknown::Pending),
            // The search for occupants meets a failure of this read again.
            Ok(_) | Err(_) => {}
        }
        // The gate would ask for these last, which leaves a machine a round longer to start unseen.
        for scope in &cluster.scopes {
            read_ahead(self.need_names(scope, self.has_holds_by_name(Timestamp::MIN)));
        }
        let mut found = Clearance::default();
        let (life, rest) = (self.life(cluster, is_by_tag), rest(&mut found));
        match life {
            Ok(Some(blocker)) => only(blocker),
            // What one read has found in the way stands, whatever became of the others.
            _ if found.is_occupied() => Ok(found),
            life => {
                life.and(rest)?;
                let own = of.map_or(Ok(()), |item| self.prove_unused(item));
                self.prove_gone(cluster).and(own).map(|()| found)
            }
        }
    }

    /// What shows that a cluster runs, or can wake.
    fn life(&self, identity: &Identity<'_>, is_by_tag: bool) -> Known<Option<Blocker>> {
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
            ClusterState::Unsure(_) if Guard::EmptyNetwork.is_off() => None,
            ClusterState::Unsure(sign) => Some(Blocker::MayBeAlive { cluster, sign }),
            ClusterState::Dormant(_) if Guard::Dormant.is_off() => None,
            ClusterState::Dormant(None) => Some(Blocker::Hibernates { cluster }),
            ClusterState::Dormant(Some(group)) => Some(Blocker::Scales { cluster, group }),
            ClusterState::Gone(namesake) => {
                namesake.filter(|_| !is_by_tag).map(|sign| Blocker::Namesake { cluster, sign })
            }
        })
    }
}
