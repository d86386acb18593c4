//! What each resource is in or belongs to. A hold on any of those covers it.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::base::Facts;
use super::graph::Item;
use super::view::{Known, home};
use crate::id::{Meaning, NetworkId, Origin, Provider, ResourceId, Scope, SourceId, Target};
use crate::ledger::ResourceState;
use crate::model::{Cluster, How, Interface, Kind, NO_TAGS, Nat, ResourceGroup, Subnet, Table};
use crate::owner;
use crate::report::evidence::Unknown;
use crate::tags::{self, Key, Settings};

/// Something that can be held, and the scope in which to look for it.
pub type Node = (Scope, Target);

/// Something that can be held, with what its tags and the policy say.
pub struct Holder {
    pub target: Target,
    pub settings: Settings,
    /// The name of a rule that holds it.
    pub held_by: Option<String>,
    /// Why its own tags could not be read, or its rules not be told.
    pub unknown: Option<Unknown>,
}

fn node(scope: &Scope, id: &ResourceId) -> Known<Node> {
    Ok((scope.clone(), id.into()))
}

/// A failure takes the place of the nodes that it hides.
fn or_unknown<T>(found: Known<T>, nodes: impl FnOnce(T) -> Vec<Known<Node>>) -> Vec<Known<Node>> {
    found.map_or_else(|unknown| vec![Err(unknown)], nodes)
}

impl Facts<'_> {
    /// One that is deleted, or that takes no tags, can still be held by command or in the policy.
    pub fn holder(&self, scope: &Scope, target: &Target) -> Holder {
        let found = target.id().map_or(Ok(None), |id| self.holdable(scope, id));
        let tags = found.iter().flatten().next().map_or(&NO_TAGS, |it| it.resource.tags);
        let effective = target.id().map(|id| self.effective(scope, id));
        let mut values = effective.iter().flat_map(|it| &it.values);
        let held_by =
            values.find(|(_, key, value)| *key == Key::Hold && tags::holds(value, self.now));
        let by_name = || {
            let Meaning::Cluster(name) = target.meaning() else { return None };
            self.policy.rules.iter().find(|it| it.holds_cluster(scope, name, self.now))
        };
        Holder {
            target: target.clone(),
            settings: self.view.tagged(target.clone(), tags),
            held_by: held_by.map(|(rule, ..)| *rule).or_else(by_name).map(|rule| rule.name.clone()),
            unknown: found.err().or_else(|| effective.as_ref()?.unknown.clone()),
        }
    }

    fn holdable<'i>(&'i self, scope: &'i Scope, id: &ResourceId) -> Known<Option<Item<'i>>> {
        let kind = Kind::in_scope(scope, id).filter(|kind| kind.spec().takes_holds());
        kind.map_or(Ok(None), |kind| self.item(scope, kind, id))
    }

    /// The parents that an id and its scope spell out.
    pub fn parents_by_id(&self, scope: &Scope, id: &ResourceId) -> Vec<Known<Node>> {
        let within = id.top_level().into_iter().chain(id.group().map(|group| group.0));
        let wider =
            [Target::from(scope), Target::from(&scope.account), Target::from(scope.provider())];
        // A node group outlasts its cluster, and so does a hold on the cluster's name.
        let name = (Kind::of(id) == Some(Kind::Cluster)).then(|| Target::cluster(id.name()));
        let parents = within.map(|id| Target::from(&id)).chain(wider).chain(name);
        parents.map(|it| Ok((scope.clone(), it))).collect()
    }

    /// The parents that only a resource's definition, or the ledger, can tell.
    pub fn other_parents(&self, scope: &Scope, id: &ResourceId) -> Vec<Known<Node>> {
        // If it cannot be read, its holder has already said so.
        let Ok(Some(item @ Item { kind, resource, .. })) = self.holdable(scope, id) else {
            return Vec::new();
        };
        // A subnet can have thousands of interfaces, and the ledger knows no parent of any.
        let state =
            if kind == Kind::Interface { ResourceState::empty() } else { self.memory.of(id) };
        let group = self.view.seen(scope).get::<ResourceGroup>(id);
        let around = [
            resource.network.map(|it| &it.0),
            resource.subnet.map(|it| &it.0),
            state.cleanup.last_nat.as_ref().map(|nat| &nat.id),
            group.and_then(|group| group.managed_by.as_ref()),
        ];
        let mut parents: Vec<_> = around.into_iter().flatten().map(|id| node(scope, id)).collect();
        parents.extend(self.tagged_clusters(item, scope));
        let sources = state.association.node_of.iter().chain(state.copies.sources());
        parents.extend(sources.flat_map(|source| self.cluster_behind(scope, source)));
        if kind == Kind::Zone {
            parents.extend(self.served_by(item));
        }
        // The tags of a shared VPC and of its subnets show only to their owner.
        if scope.provider() == Provider::Aws && matches!(kind, Kind::Network | Kind::Subnet) {
            let vpc = resource.network.cloned().unwrap_or_else(|| NetworkId(id.clone()));
            parents.extend(or_unknown(self.view.lender_of(scope, &vpc), |lender| {
                lender.iter().map(|lender| node(lender, id)).collect()
            }));
        }
        parents
    }

    /// What else a hold must keep a resource for: the networks that it serves, the cluster that adopts
    /// it, and whatever would be deleted with it.
    pub fn stakes_in(&self, scope: &Scope, id: &ResourceId) -> Vec<Known<Node>> {
        let Ok(Some(item)) = self.holdable(scope, id) else { return Vec::new() };
        let mut nodes = self.served_by(item);
        nodes.extend(or_unknown(self.view.deleted_with(item), |ids| {
            ids.iter().map(|id| node(scope, id)).collect()
        }));
        // What has no cluster's tag goes only because its VPC's cluster has gone.
        let is_untagged =
            scope.region.is_some() && owner::owner_tags(item.resource.tags).next().is_none();
        if let Some(vpc) = item.resource.network.filter(|_| is_untagged) {
            nodes.extend(or_unknown(self.view.names_in(scope, vpc), |names| {
                self.named_clusters(scope, names.concat())
            }));
        }
        nodes
    }

    /// What sends packets by a subnet's table. Finding its nodes' clusters takes one more read, which is
    /// made only if some cluster is held `by_name`.
    pub fn senders_in(&self, scope: &Scope, id: &ResourceId, by_name: bool) -> Vec<Known<Node>> {
        let view = &self.view;
        let (scope, mut nodes) = (&home(scope, id), vec![node(scope, id)]);
        let Some(subnet) = view.seen(scope).get::<Subnet>(id) else { return nodes };
        let senders = || {
            let machines = by_name.then(|| view.machines_in(scope, subnet)).transpose();
            let (mut ids, mut names) = (Vec::new(), Vec::new());
            if scope.provider() == Provider::Aws {
                let nats = view.in_subnet::<Nat>(scope, subnet);
                let interfaces = view.in_subnet::<Interface>(scope, subnet)?;
                for interface in interfaces.into_iter().filter(|it| it.is_in_use()) {
                    ids.push(&interface.id);
                    names.extend(interface.control_plane_of.as_deref());
                }
                ids.extend(nats?.into_iter().map(|it| &it.id.0));
            } else {
                // The ledger names the cluster of a node subnet that netmend serves, which saves this list.
                let is_known = self.memory.of(id).association.node_of.is_some();
                if !is_known && !subnet.app_gateway && subnet.occupied != Some(false) {
                    view.list::<Cluster>(scope)?;
                }
                let clusters = view.seen_users::<Cluster>(scope, id, How::RunsIn);
                ids.extend(clusters.into_iter().map(|it| &it.id.0));
                let table = subnet.table.as_ref().and_then(|id| view.seen(scope).get::<Table>(id));
                let tags = table.into_iter().flat_map(|it| owner::owner_tags(&it.tags));
                names.extend(tags.map(|tag| tag.cluster));
            }
            let machines = machines?.into_iter().flatten();
            names.extend(machines.flat_map(|it| owner::memberships(&it.tags)));
            Ok(ids.into_iter().map(|id| node(scope, id)).chain(self.named_clusters(scope, names)))
        };
        nodes.extend(or_unknown(senders(), Iterator::collect));
        nodes
    }

    /// A resource's cluster runs in the networks that it serves, which may be in other scopes.
    fn served_by(&self, item: Item<'_>) -> Vec<Known<Node>> {
        or_unknown(self.networks_of(item), |networks| {
            // Whoever a VPC is shared with can put a hold of their own on it.
            let borrowed = networks.iter().filter_map(|(scope, id)| {
                Some((self.view.borrower_of(&item.scope.account, scope, id)?, id.clone()))
            });
            let each = (borrowed.collect::<Vec<_>>().into_iter().chain(networks))
                .map(|(scope, id)| [self.tagged_clusters(item, &scope), vec![node(&scope, &id)]]);
            each.flatten().flatten().collect()
        })
    }

    /// A cluster writes to a table that it only shares, so that one is its table too.
    fn tagged_clusters(&self, item: Item<'_>, scope: &Scope) -> Vec<Known<Node>> {
        let Item { kind, resource, .. } = item;
        let tags = owner::owner_tags(resource.tags).filter(|tag| tag.owned || kind == Kind::Table);
        self.named_clusters(scope, tags.map(|tag| tag.cluster))
    }

    /// Each cluster under all its names, and on Azure the managed clusters that answer to them.
    fn named_clusters<'n>(
        &'n self,
        scope: &Scope,
        names: impl IntoIterator<Item = &'n str>,
    ) -> Vec<Known<Node>> {
        let names: BTreeSet<_> =
            names.into_iter().flat_map(|name| self.view.aliases(scope, name)).collect();
        let mut nodes: Vec<_> =
            names.iter().map(|name| Ok((scope.clone(), Target::cluster(name)))).collect();
        if scope.provider() == Provider::Azure && !names.is_empty() {
            let managed = self.view.managed_clusters(scope, &names);
            nodes.extend(or_unknown(managed, |all| {
                all.iter().map(|it| node(scope, &it.id)).collect()
            }));
        }
        nodes
    }

    /// The cluster behind a source of routes.
    pub fn cluster_behind(&self, scope: &Scope, source: &SourceId) -> Vec<Known<Node>> {
        match source.origin() {
            Origin::Aks(cluster) => vec![node(scope, &cluster)],
            Origin::Tagged(network, name) => {
                self.named_clusters(&home(scope, &network), [name.as_str()])
            }
            Origin::Table(table) => or_unknown(self.view.get::<Table>(scope, &table), |table| {
                let tags = table.iter().flat_map(|table| owner::owner_tags(&table.tags));
                self.named_clusters(scope, tags.map(|tag| tag.cluster))
            }),
        }
    }

    /// Whether a hold or a protecting rule that is in force at some time names a cluster.
    pub fn has_holds_by_name(&self, at: Timestamp) -> bool {
        let commands = self.holds.iter().flat_map(|it| it.in_force(at)).filter_map(|it| it.0);
        let mut named = commands.chain(self.policy.tags.iter().map(|entry| &entry.resource));
        named.any(|it| matches!(it.meaning(), Meaning::Cluster(_)))
            || self.policy.rules.iter().any(|it| it.protects() && it.selectors.clusters.is_some())
    }

    /// Succeeds once all the names of a scope's clusters are known, if a hold or a rule could need them.
    pub fn need_names(&self, scope: &Scope, is_held_by_name: bool) -> Known<()> {
        if is_held_by_name || self.has_rules_by_cluster(scope) {
            self.view.need_aliases(scope)
        } else {
            Ok(())
        }
    }
}
