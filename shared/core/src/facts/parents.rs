//! What each resource is in or belongs to. A hold on any of those covers it.
//!
//! No rule says which holds apply to it. They follow from what a decision touches, here.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::rc::Rc;

use super::Facts;
use super::azure::made_prefix;
use super::view::{Known, all, home};
use crate::guard::Guard;
use crate::id::{Meaning, Origin, Provider, ResourceId, Scope, SourceId, Target};
use crate::model::{
    Kind, Link, Nat, Network, Resource, ResourceGroup, Subnet, Table, Tags, ZoneContents,
};
use crate::owner;
use crate::policy::Feature;
use crate::report::Decision;
use crate::report::evidence::Unknown;
use crate::step::Step;
use crate::tags::{self, Key, Settings};

/// Something that can be held, and the scope in which to look for it.
type Node = (Scope, Target);

/// Something that can be held, with what its tags and the policy say.
pub struct Holder {
    pub target: Target,
    pub settings: Settings,
    /// The name of a rule that holds it.
    pub held_by: Option<String>,
    /// Why its own tags could not be read, or its rules not be told.
    unknown: Option<Unknown>,
}

/// A decision's resources and all their parents, nearest first.
#[derive(Default)]
pub struct Lineage {
    pub holders: Vec<Rc<Holder>>,
    scopes: BTreeSet<Scope>,
    /// What could not be read on the way. A hold may be hiding behind each.
    pub unknown: Vec<Unknown>,
}

/// Finds lineages. Many decisions share parents, so each is looked at once.
pub struct Parents<'f, 'a> {
    facts: &'f Facts<'a>,
    holders: HashMap<(Scope, Meaning), Rc<Holder>>,
    /// Some cluster is held by name, so it matters that all of each cluster's names are known.
    by_name: bool,
}

impl<'f, 'a> Parents<'f, 'a> {
    pub fn new(facts: &'f Facts<'a>, by_name: bool) -> Self {
        Self { facts, holders: HashMap::new(), by_name }
    }

    /// Everything whose hold covers a decision's writes.
    pub fn of_writes(&mut self, decision: &Decision) -> Lineage {
        let facts = self.facts;
        let mut start: Vec<_> = subjects_of(decision).map(Ok).collect();
        for step in decision.writes() {
            start.extend(
                step.touches().into_iter().map(|target| Ok((decision.scope.clone(), target))),
            );
            start.extend(flatten(facts.rerouted_by(&decision.scope, step)));
        }
        if decision.finding.feature == Some(Feature::Teardown) {
            start.extend(flatten(facts.gateways_behind(decision)));
        }
        for source in facts.sources_of(decision) {
            start.extend(facts.cluster_of(&decision.scope, &source));
        }
        let mut lineage = self.walk(start, |scope, kind, id| facts.owners(scope, kind, id));
        // A rule may protect a cluster under another of its names.
        for scope in lineage.scopes.iter().filter(|scope| facts.has_rules_by_cluster(scope)) {
            lineage.unknown.extend(facts.view.need_aliases(scope).err());
        }
        lineage
    }

    /// The places that a decision's resource is in. That is enough to say `held` of something that
    /// needs no write, and costs almost no reads.
    pub fn of_place(&mut self, decision: &Decision) -> Lineage {
        self.walk(subjects_of(decision).map(Ok).collect(), |_, _, _| Vec::new())
    }

    fn walk(
        &mut self,
        start: Vec<Known<Node>>,
        owners: impl Fn(&Scope, Kind, &ResourceId) -> Vec<Known<Node>>,
    ) -> Lineage {
        let (mut lineage, mut visited) = (Lineage::default(), HashSet::new());
        let mut queue = VecDeque::from(start);
        while let Some(next) = queue.pop_front() {
            let (scope, target) = match next {
                Ok((scope, target)) => {
                    (target.id().map_or(scope.clone(), |id| home(&scope, id)), target)
                }
                Err(unknown) => {
                    lineage.unknown.push(unknown);
                    continue;
                }
            };
            let key = (scope.clone(), target.meaning().clone());
            if !visited.insert(key.clone()) {
                continue;
            }
            let holder = self
                .holders
                .entry(key)
                .or_insert_with(|| Rc::new(self.facts.holder(&scope, &target)));
            lineage.unknown.extend(holder.unknown.clone());
            lineage.scopes.insert(scope.clone());
            lineage.holders.push(Rc::clone(holder));
            if self.by_name && matches!(target.meaning(), Meaning::Cluster(_)) {
                lineage.unknown.extend(self.facts.view.need_aliases(&scope).err());
            }
            if let Some(id) = target.id().filter(|_| Guard::HoldParents.is_on()) {
                queue.extend(places(&scope, id).map(|place| Ok((scope.clone(), place))));
                queue.extend(
                    Kind::in_scope(&scope, id)
                        .into_iter()
                        .flat_map(|kind| owners(&scope, kind, id)),
                );
            }
        }
        lineage
    }
}

fn subjects_of(Decision { scope, finding, .. }: &Decision) -> impl Iterator<Item = Node> {
    let network = finding.network.as_deref().map(Target::from);
    [finding.resource.clone()].into_iter().chain(network).map(|target| (scope.clone(), target))
}

/// The parents that an id and its scope spell out.
fn places(scope: &Scope, id: &ResourceId) -> impl Iterator<Item = Target> {
    let within = id.top_level().into_iter().chain(id.group().map(|group| group.0));
    let wider = [Target::from(scope), Target::from(&scope.account), Target::from(scope.provider())];
    within.map(|id| Target::from(&id)).chain(wider)
}

fn node(scope: &Scope, id: &ResourceId) -> Node {
    (scope.clone(), id.into())
}

fn flatten(nodes: Known<Vec<Node>>) -> Vec<Known<Node>> {
    nodes.map_or_else(|unknown| vec![Err(unknown)], |nodes| nodes.into_iter().map(Ok).collect())
}

impl<'a> Facts<'a> {
    /// One that is deleted, or that takes no tags, can still be held by command or in the policy.
    fn holder(&self, scope: &Scope, target: &Target) -> Holder {
        let tagged = target.id().and_then(|id| Some((Kind::in_scope(scope, id)?, id)));
        let found = match tagged.filter(|(kind, _)| kind.spec().takes_holds) {
            Some((kind, id)) => self.view.resource(scope, kind, id),
            None => Ok(None),
        };
        let tags = found.as_ref().ok().and_then(|found| Some(found.as_ref()?.tags));
        let no_tags = Tags::new();
        let tags = tags.unwrap_or(&no_tags);
        let Some(id) = target.id() else {
            let settings = self.view.tagged(target.clone(), tags);
            return Holder { target: target.clone(), settings, held_by: None, unknown: None };
        };
        let ruling = self.ruling(scope, id);
        let mut holds = ruling.values.iter().filter(|(_, key, _)| *key == Key::Hold);
        let held_by = holds.find(|(.., value)| tags::holds(value, self.now));
        Holder {
            target: target.clone(),
            settings: self.view.tagged(id, tags),
            held_by: held_by.map(|(rule, ..)| rule.name.clone()),
            unknown: found.err().or_else(|| ruling.unknown.clone()),
        }
    }

    /// The parents that only a resource's definition, or the ledger, can tell.
    fn owners(&self, scope: &Scope, kind: Kind, id: &ResourceId) -> Vec<Known<Node>> {
        if !kind.spec().takes_holds {
            return Vec::new();
        }
        // If it cannot be read, its holder has already said so.
        let Ok(Some(resource)) = self.view.resource(scope, kind, id) else { return Vec::new() };
        let around =
            resource.network.map(|id| &id.0).into_iter().chain(resource.subnet.map(|id| &id.0));
        let mut owners: Vec<_> = around.map(|id| Ok(node(scope, id))).collect();

        // A cluster writes to a table that it only shares, so that one is its table too.
        let tags =
            || owner::owner_tags(resource.tags).filter(|tag| tag.owned || kind == Kind::Table);
        let clusters_in = |scope: &Scope| self.named_clusters(scope, tags().map(|tag| tag.cluster));
        owners.extend(clusters_in(scope));

        let state = self.memory.of(id);
        owners.extend(match kind {
            Kind::Subnet => {
                state.association.node_of.iter().flat_map(|it| self.cluster_of(scope, it)).collect()
            }
            Kind::Table => {
                let clusters =
                    state.copies.sources().flat_map(|source| self.cluster_of(scope, source));
                let vnets = self.made_for(scope, &resource);
                let vnets = vnets.map(|all| all.into_iter().map(|id| node(scope, id)).collect());
                clusters.chain(flatten(vnets)).collect()
            }
            Kind::Address => {
                let last = state.cleanup.last_nat.iter();
                let ids = last.flat_map(|nat| [&nat.id].into_iter().chain(nat.network.as_deref()));
                ids.map(|id| Ok(node(scope, id))).collect()
            }
            // Its cluster runs where its links lead, which may be another subscription or a region.
            Kind::Zone => match self.linked_networks(scope, id) {
                Ok(networks) => (networks.into_iter())
                    .flat_map(|found| {
                        let clusters = found.iter().flat_map(|(scope, _)| clusters_in(scope));
                        clusters.collect::<Vec<_>>().into_iter().chain([found])
                    })
                    .collect(),
                Err(unknown) => vec![Err(unknown)],
            },
            Kind::Group => {
                let group = self.view.seen(scope).get::<ResourceGroup>(id);
                group
                    .iter()
                    .flat_map(|group| &group.managed_by)
                    .map(|id| Ok(node(scope, id)))
                    .collect()
            }
            Kind::Cluster => vec![Ok((scope.clone(), Target::cluster(id.name())))],
            Kind::Network | Kind::Nat | Kind::Link | Kind::Interface => Vec::new(),
            Kind::ZoneContents | Kind::Machine | Kind::Gateway => Vec::new(),
            Kind::ScalingGroup | Kind::SecurityGroup => Vec::new(),
        });
        owners
    }

    fn linked_networks(&self, scope: &Scope, zone: &ResourceId) -> Known<Vec<Known<Node>>> {
        let links =
            self.view.get::<ZoneContents>(scope, zone)?.into_iter().flat_map(|zone| &zone.links);
        let linked = links.map(|link| Ok(node(&self.scope_of_link(scope, link)?, &link.network)));
        let unlinked = self.memory.of(zone).cleanup.last_vnets.iter();
        let unlinked = unlinked.filter_map(|vnet| Some(Ok(node(&vnet.azure_scope()?, vnet))));
        Ok(linked.chain(unlinked).collect())
    }

    /// Each cluster under all its names, and on Azure the managed clusters that answer to them.
    fn named_clusters<'n>(
        &self,
        scope: &Scope,
        names: impl Iterator<Item = &'n str>,
    ) -> Vec<Known<Node>>
    where
        'a: 'n,
    {
        let names: BTreeSet<_> = names.flat_map(|name| self.view.aliases(scope, name)).collect();
        let mut nodes: Vec<_> =
            names.iter().map(|name| Ok((scope.clone(), Target::cluster(name)))).collect();
        if scope.provider() == Provider::Azure && !names.is_empty() {
            let managed = self.view.managed_clusters(scope, &names);
            nodes.extend(flatten(
                managed.map(|all| all.iter().map(|it| node(scope, &it.id)).collect()),
            ));
        }
        nodes
    }

    /// The cluster behind a source of routes.
    fn cluster_of(&self, scope: &Scope, source: &SourceId) -> Vec<Known<Node>> {
        match source.origin() {
            Origin::Aks(cluster) => vec![Ok(node(scope, &cluster))],
            Origin::Tagged(network, name) => {
                self.named_clusters(&home(scope, &network), [name.as_str()].into_iter())
            }
            Origin::Table(table) => match self.view.get::<Table>(scope, &table) {
                Ok(table) => {
                    let tags = table.iter().flat_map(|table| owner::owner_tags(&table.tags));
                    self.named_clusters(scope, tags.map(|tag| tag.cluster))
                }
                Err(unknown) => vec![Err(unknown)],
            },
        }
    }

    /// The sources whose routes a decision copies, or whose table it touches. Nothing on a table
    /// that somebody brought to AKS says whose it is, so the network's list of clusters must.
    fn sources_of(&self, Decision { finding, intent, .. }: &Decision) -> BTreeSet<SourceId> {
        let copied = intent.copies.iter().flat_map(|(_, copies)| copies).map(|(source, _)| source);
        let touched: Vec<_> = finding.steps.iter().flat_map(Step::touches).collect();
        let known =
            finding.network.iter().flat_map(|network| &self.memory.of(network).served.clusters);
        let brought = known.filter(|(_, known)| {
            touched.iter().any(|it| it.id().is_some() && it.id() == known.table.as_deref())
        });
        copied.chain(brought.map(|(source, _)| source)).cloned().collect()
    }

    /// The NAT gateways that an AWS table routes to, or whose subnet is on it. Holding one would be of
    /// little use if the way to it, or its own way out, were torn down.
    fn gateways_behind(&self, Decision { scope, finding, .. }: &Decision) -> Known<Vec<Node>> {
        let table = finding.resource.id().and_then(|id| self.view.seen(scope).get::<Table>(id));
        let Some((table, vpc)) = table.and_then(|it| Some((it, it.network.as_ref()?))) else {
            return Ok(Vec::new());
        };
        let mut nats = self.view.in_network::<Nat>(scope, vpc)?;
        nats.retain(|nat| {
            table.routes_to(&nat.id)
                || nat.subnet.iter().any(|subnet| table.association_with(subnet).is_some())
        });
        Ok(nats.iter().map(|nat| node(scope, &nat.id)).collect())
    }

    /// The subnets whose traffic a step changes without naming them.
    pub fn rerouted_by(&self, scope: &Scope, step: &Step) -> Known<Vec<Node>> {
        let table = match step {
            Step::SetRoutes { table, .. } => table.id(),
            Step::SetTable { .. }
            | Step::CreateTable { .. }
            | Step::NameTable { .. }
            | Step::SetNat { .. }
            | Step::SetRecords { .. }
            | Step::CreateLink { .. }
            | Step::Delete { .. } => None,
        };
        let table = table.map(|id| self.view.get::<Table>(scope, id)).transpose()?.flatten();
        let Some(table) = table else { return Ok(Vec::new()) };
        let mut subnets: Vec<_> = table.associated().collect();
        if let Some(vpc) = table.network.as_ref().filter(|_| table.main) {
            let tables = self.view.in_network::<Table>(scope, vpc)?;
            let explicit: HashSet<_> = tables.iter().flat_map(|table| table.associated()).collect();
            let in_vpc =
                self.view.in_network::<Subnet>(scope, vpc)?.into_iter().map(|subnet| &subnet.id.0);
            subnets.extend(in_vpc.filter(|id| !explicit.contains(id)));
        }
        Ok(subnets.into_iter().map(|id| node(scope, id)).collect())
    }

    /// The VNet for which netmend made a table that nothing is attached to any more.
    pub(super) fn made_for(
        &self,
        scope: &Scope,
        resource: &Resource<'_>,
    ) -> Known<Vec<&'a ResourceId>> {
        let table = self.view.seen(scope).get::<Table>(resource.id);
        let is_loose =
            table.is_some_and(|table| table.network.is_none() && table.associations.is_empty());
        let Some(key) = self.view.tagged(resource.id, resource.tags).made.filter(|_| is_loose)
        else {
            return Ok(Vec::new());
        };
        let networks = self.view.list::<Network>(scope)?.iter().map(|network| &network.id);
        Ok(networks.filter(|id| key.starts_with(&made_prefix(id))).map(|id| &id.0).collect())
    }

    /// Where a zone's linked network is. Route 53 gives a VPC's region but not its account, so one
    /// that is not in the zone's account is looked for in the policy's others.
    pub fn scope_of_link(&self, zone: &Scope, link: &Link) -> Known<Scope> {
        let Some(region) = &link.region else { return Ok(home(zone, &link.network)) };
        let own = Scope::aws(&zone.account.id, region);
        if self.view.get::<Network>(&own, &link.network)?.is_some() {
            return Ok(own);
        }
        let others = self.policy.role_accounts().map(|account| Scope::aws(&account.id, region));
        let found =
            all(others
                .map(|scope| Ok(self.view.get::<Network>(&scope, &link.network)?.map(|_| scope))))?;
        Ok(found.into_iter().flatten().next().unwrap_or(own))
    }
}
