//! Which cluster a resource goes with, for saying whose cost it is. This is wider than ownership,
//! and never a reason to delete.

use itertools::Itertools;

use super::base::Facts;
use super::census::{Identity, Look};
use super::graph::Item;
use super::view::{Known, all};
use crate::id::{NetworkId, Provider, ResourceId, Scope};
use crate::model::{Cluster, How, Interface, Kind, Machine, Modelled, Service, Subnet};
use crate::owner::{self, OwnerTag, Ownership, Tool};
use crate::report::evidence::{Note, OptOut};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tie<'a> {
    pub cluster: &'a str,
    pub tool: Tool,
    /// Otherwise the cluster shares it, or is only the one cluster of its network.
    pub owned: bool,
}

impl<'a> From<OwnerTag<'a>> for Tie<'a> {
    fn from(tag: OwnerTag<'a>) -> Self {
        Self { cluster: tag.cluster, tool: tag.maker(), owned: tag.owned }
    }
}

impl Facts<'_> {
    /// The cluster that a resource's own tags name, or else its AKS node group does.
    pub(super) fn own_tie<'i>(&'i self, item: Item<'i>) -> Known<Option<Tie<'i>>> {
        let Item { scope, resource, .. } = item;
        if let Ownership::Owned(tag) | Ownership::Shared(tag) = owner::ownership(resource.tags) {
            return Ok(Some(tag.into()));
        }
        let aks = self.view.group_of(scope, resource.id)?.and_then(|group| group.cluster());
        Ok(aks.map(|aks| Tie { cluster: aks.name(), tool: Tool::Aks, owned: true }))
    }

    /// By its own tags, its node group, its NAT gateway or its VPC, in that order.
    pub fn tie<'i>(&'i self, item: Item<'i>) -> Known<Option<Tie<'i>>> {
        if let Some(own) = self.own_tie(item)? {
            return Ok(Some(own));
        }
        let inherited = match (self.gateway_of(item), item.resource.network) {
            (Some(nat), _) => self.tie(nat)?,
            (None, Some(vpc)) => self.view.only_cluster(item.scope, vpc)?.map(Tie::from),
            (None, None) => None,
        };
        Ok(inherited.map(|tie| Tie { owned: false, ..tie }))
    }

    /// A resource's tie, if that cluster is gone for good.
    pub fn gone_tie<'i>(&'i self, item: Item<'i>) -> Known<Option<Tie<'i>>> {
        let state_of = |name| self.state_of(&self.cluster_of(item, name)?, Look::Waking);
        Ok(self.tie(item)?.filter(|tie| state_of(tie.cluster).is_ok_and(|it| it.is_gone())))
    }

    /// The NAT gateway that has this address.
    pub fn gateway_of<'i>(&'i self, Item { scope, resource, .. }: Item<'i>) -> Option<Item<'i>> {
        let nat = self.view.gateway_of(scope, resource.id)?;
        Some(Item { scope, kind: Kind::Nat, resource: nat.resource() })
    }

    /// Whether a cluster's going leaves a resource with no purpose. An address serves whatever has it.
    /// What the cluster does not own may serve whatever else runs there, and what it does own is in
    /// use if something that runs sends through it.
    pub fn goes_with(&self, item: Item<'_>, tie: Tie<'_>) -> Known<bool> {
        let Item { scope, kind, resource } = item;
        if self.view.uses(item)?.iter().any(|edge| edge.how == How::Names)
            || self.proven_use(item).is_some()
        {
            return Ok(false);
        }
        if kind == Kind::Address {
            let Some(nat) = self.gateway_of(item) else { return Ok(false) };
            let its = self.tie(nat)?.filter(|it| it.cluster == tie.cluster);
            return its.map_or(Ok(false), |its| self.goes_with(nat, its));
        }
        let cluster = self.cluster_of(item, tie.cluster)?;
        if tie.owned {
            let behind = self.view.subnets_behind(scope, resource.id)?;
            let mut subnets = behind.into_iter().map(|id| (scope, id)).collect_vec();
            for (scope, id) in cluster.networks.iter().filter(|_| kind == Kind::Zone) {
                let served = self.view.in_network::<Subnet>(scope, id)?;
                subnets.extend(served.iter().map(|it| (scope, it.id.0.clone())));
            }
            let lived_in =
                all(subnets.iter().map(|(scope, id)| self.is_lived_in(scope, id, &cluster)))?;
            return Ok(!lived_in.contains(&true));
        }
        let running = all(cluster.vpcs().map(|(scope, vpc)| self.view.running_in(scope, vpc)))?;
        let is_set_up = |(scope, vpc): &(Scope, NetworkId)| {
            !self.dormant_in_vpc(&cluster, scope, vpc).is_empty()
        };
        Ok(!running.is_empty()
            && running.iter().all(Option::is_none)
            && !cluster.vpcs().any(is_set_up))
    }

    /// Whether a subnet has something that starts traffic, or is claimed by another cluster that lives.
    /// A load balancer only answers, and so does an endpoint to which no route leads.
    fn is_lived_in(&self, scope: &Scope, id: &ResourceId, gone: &Identity<'_>) -> Known<bool> {
        let view = &self.view;
        let Some(subnet) = view.get::<Subnet>(scope, id)? else { return Ok(false) };
        let machines = view.in_subnet::<Machine>(scope, subnet)?;
        let is_set_up = !self.dormant_in(scope, id).is_empty();
        if is_set_up || machines.iter().any(|it| !it.is_load_balancer()) {
            return Ok(true);
        }
        if scope.provider() == Provider::Azure {
            return Ok(!view.seen_users::<Cluster>(scope, id, How::RunsIn).is_empty()
                || (subnet.occupied == Some(true) && machines.is_empty()));
        }
        let others = owner::owner_tags(&subnet.tags).filter(|tag| !gone.answers_to(tag.cluster));
        let state = |tag: OwnerTag<'_>| {
            let cluster = self.cluster_in(scope, Some(&subnet.network), tag.cluster);
            self.state_of(&cluster, Look::Running)
        };
        let sends = |it: &&Interface| match it.service() {
            Some(Service::LoadBalancer(_)) => false,
            Some(Service::Endpoint(id)) => !view.seen_uses(scope, &ResourceId::new(id)).is_empty(),
            Some(Service::TransitAttachment(_)) | None => it.is_in_use(),
        };
        Ok(view.in_subnet::<Interface>(scope, subnet)?.iter().any(sends)
            || all(others.map(state))?.iter().any(|it| !it.is_gone()))
    }

    /// The warning that a live controller will make a resource again. Unless `may_read`, nothing checks
    /// that the cluster is alive, so the warning says "while it runs".
    pub fn will_return(&self, item: Item<'_>, may_read: bool) -> Option<Note> {
        let tag = owner::owner(item.resource.tags)?;
        let (tool, cluster) = (tag.maker(), tag.cluster.to_owned());
        let is_made_again = matches!(
            (tool, item.kind),
            (Tool::Capa | Tool::Capz | Tool::Gardener, Kind::Nat)
                | (Tool::Capz, Kind::Table | Kind::Zone)
        );
        let is_over =
            || self.cluster_of(item, tag.cluster).and_then(|it| self.sign_of_life(&it)) == Ok(None);
        (is_made_again && !(may_read && is_over())).then(|| Note::WillReturn {
            tool,
            cluster,
            advice: OptOut::of(Some(tool), item.kind),
        })
    }
}
