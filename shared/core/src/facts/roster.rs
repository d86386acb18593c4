//! Every cluster that an account shows, for a person who has not named one.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::base::Facts;
use super::census::{ClusterState, Identity, Look};
use super::fixture::Fixture;
use super::graph::Item;
use super::hubs::Hubs;
use super::index::Relation;
use super::proof::if_allowed;
use super::vacancy::Vacancy;
use super::view::Known;
use crate::id::{NetworkId, Provider, Scope};
use crate::model::{
    Balancer, Cluster, Interface, Kind, Machine, NO_TAGS, Network, SecurityGroup, Subnet, Tags, tag,
};
use crate::owner::{self, Tool};
use crate::report::evidence::{Sign, Unknown};

/// Karpenter finds its subnets and groups by this tag, whose value is by custom the cluster's name.
const DISCOVERY: &str = "karpenter.sh/discovery";

/// One cluster, as its resources show it.
pub struct Sighting<'i> {
    pub cluster: Identity<'i>,
    pub tool: Tool,
    pub scope: Scope,
    pub state: Known<ClusterState>,
    /// Proof that it is gone, which the role may not read.
    pub unproven: Option<Unknown>,
    /// Its load balancers and their addresses, if nothing else of it runs and none has a live target.
    /// Only what people are told rests on this. The census does not know it.
    pub idle_balancers: Vec<Fixture>,
    /// Its machines, if its EKS cluster no longer exists.
    pub stranded: Known<Vec<&'i Machine>>,
}

impl<'i> Sighting<'i> {
    fn new(cluster: Identity<'i>, tool: Tool, scope: Scope, state: Known<ClusterState>) -> Self {
        let (unproven, idle_balancers, stranded) = (None, Vec::new(), Ok(Vec::new()));
        Self { cluster, tool, scope, state, unproven, idle_balancers, stranded }
    }

    pub fn is_probably_gone(&self) -> bool {
        !self.idle_balancers.is_empty()
    }

    /// Whether it is gone, or probably so.
    pub fn is_over(&self) -> bool {
        self.is_probably_gone() || self.state.as_ref().is_ok_and(ClusterState::is_gone)
    }
}

/// A scope, the first of a cluster's names in lower case, and on AWS its VPC.
type Key = (Scope, String, Option<NetworkId>);

/// An account's clusters: those of AKS first, and then by name.
#[derive(Default)]
pub struct Roster<'i> {
    pub clusters: Vec<Sighting<'i>>,
    /// The networks in which nothing runs, whatever the state of their clusters.
    pub vacancies: Vec<Vacancy>,
    indexes: BTreeMap<Key, usize>,
    /// The clusters that each network, or something in it, names.
    named: BTreeMap<NetworkId, BTreeSet<Key>>,
}

struct Seen<'i> {
    name: &'i str,
    tool: Tool,
    networks: Known<BTreeSet<(Scope, NetworkId)>>,
}

/// The clusters that tags name, before their states are known.
type Tagged<'i> = BTreeMap<Key, Seen<'i>>;

impl<'i> Seen<'i> {
    fn add(&mut self, name: &'i str, tool: Tool, found: &Known<Vec<(Scope, NetworkId)>>) {
        if tool < self.tool {
            (self.name, self.tool) = (name, tool);
        }
        match (&mut self.networks, found) {
            (Ok(networks), Ok(found)) => networks.extend(found.iter().cloned()),
            (networks, Err(why)) => *networks = Err(why.clone()),
            (Err(_), Ok(_)) => {}
        }
    }

    fn new(name: &'i str, tool: Tool) -> Self {
        Self { name, tool, networks: Ok(BTreeSet::new()) }
    }
}

impl Roster<'_> {
    /// Where in the list the clusters are that a network, or something in it, names.
    pub fn named_in(&self, network: &NetworkId) -> Vec<usize> {
        let keys = self.named.get(network).into_iter().flatten();
        keys.filter_map(|key| self.indexes.get(key).copied()).collect()
    }

    /// Where in the list the cluster of this name is that a resource goes with.
    pub fn find(&self, facts: &Facts<'_>, item: Item<'_>, name: &str) -> Option<usize> {
        let keys = facts.keys(item.scope, name, &facts.networks_of(item).unwrap_or_default());
        let key = nearest(&self.indexes, &keys, |at| {
            self.clusters.get(*at).is_some_and(Sighting::is_over)
        });
        self.indexes.get(&key?).copied()
    }
}

/// The first of these keys that is known. Failing that, any of its name, and one that lives before one that is gone.
fn nearest<T>(known: &BTreeMap<Key, T>, keys: &[Key], is_gone: impl Fn(&T) -> bool) -> Option<Key> {
    let (scope, name, _) = keys.first()?;
    let namesakes = known
        .range((scope.clone(), name.clone(), None)..)
        .take_while(|(key, _)| (&key.0, &key.1) == (scope, name));
    let exact = keys.iter().find(|key| known.contains_key(key));
    exact.or_else(|| namesakes.min_by_key(|(_, it)| is_gone(it)).map(|(key, _)| key)).cloned()
}

fn named_on_aws(tags: &Tags) -> impl Iterator<Item = (&str, Tool)> {
    let members = owner::memberships(tags).map(|cluster| (cluster, Tool::Kubernetes));
    owner::owner_tags(tags).map(|tag| (tag.cluster, tag.maker())).chain(members)
}

impl Facts<'_> {
    pub fn roster<'i>(&'i self, scopes: &[&'i Scope]) -> Roster<'i> {
        let (mut roster, mut tagged) = (Roster::default(), Tagged::new());
        // What is in no VPC joins a cluster that is in one, so it comes last.
        let (placed, loose): (Vec<_>, Vec<_>) = (scopes.iter().flat_map(|scope| self.items(scope)))
            .partition(|it| it.resource.network.is_some() || it.kind == Kind::Network);
        placed.into_iter().for_each(|item| self.enrol(item, &mut roster, &mut tagged));
        scopes.iter().for_each(|scope| self.enrol_networks(scope, &mut roster, &mut tagged));
        loose.into_iter().for_each(|item| self.enrol(item, &mut roster, &mut tagged));

        tagged.retain(|key, _| !roster.indexes.contains_key(key));
        let proven = roster.vacancies.iter().filter(|it| it.unproven.is_none());
        let vacant: BTreeSet<_> = proven.map(|it| &it.network).collect();
        for (key, seen) in tagged {
            let is_vacant = key.2.as_ref().is_some_and(|vpc| vacant.contains(vpc));
            let sighting = self.sight(&key, seen, is_vacant);
            roster.indexes.insert(key, roster.clusters.len());
            roster.clusters.push(sighting);
        }
        roster
    }

    /// Notes the clusters that a resource names, or is.
    fn enrol<'i>(&'i self, item: Item<'i>, roster: &mut Roster<'i>, tagged: &mut Tagged<'i>) {
        let aks = self.view.seen(item.scope).get::<Cluster>(item.resource.id);
        let names = aks
            .map_or_else(|| self.clusters_named_by(item), |aks| vec![(aks.id.name(), Tool::Aks)]);
        if names.is_empty() {
            return;
        }
        let found = self.networks_of(item);
        for (name, tool) in names {
            let keys = self.keys(item.scope, name, found.as_deref().unwrap_or_default());
            let is_placed = item.kind != Kind::Zone && keys.iter().any(|key| key.2.is_some());
            let key = nearest(tagged, &keys, |_| false).filter(|_| !is_placed);
            let Some(key) = key.or(keys.into_iter().next()) else { continue };
            // A zone is linked to networks that are not its cluster's.
            for (_, network) in found.iter().flatten().filter(|_| item.kind != Kind::Zone) {
                roster.named.entry(network.clone()).or_default().insert(key.clone());
            }
            if let Some(aks) = aks {
                let networks = found.clone().unwrap_or_default();
                let cluster = self.identify(item.scope, name, item.resource.tags, networks);
                let (scope, state) = (key.0.clone(), Ok(ClusterState::of_managed(aks)));
                roster.indexes.insert(key, roster.clusters.len());
                roster.clusters.push(Sighting::new(cluster, tool, scope, state));
            } else {
                tagged.entry(key).or_insert(Seen::new(name, tool)).add(name, tool, &found);
            }
        }
    }

    /// Notes a scope's empty networks, and the clusters that only load balancers or discovery tags name.
    fn enrol_networks<'i>(
        &'i self,
        scope: &'i Scope,
        roster: &mut Roster<'i>,
        tagged: &mut Tagged<'i>,
    ) {
        let hubs = Hubs::new(&self.view, scope);
        for network in self.view.found::<Network>(scope) {
            let (id, is_aws) = (&network.id, scope.provider() == Provider::Aws);
            let is_named = roster.named.contains_key(id);
            let sought = if is_aws && !is_named { self.sought_in(scope, id) } else { Vec::new() };
            // What a failed read hides is not called empty, and the audit lists the failure.
            let vacancy = self.vacancy((scope, &hubs), network, is_named || !sought.is_empty());
            let vacancy = vacancy.ok().flatten();
            let mut names = if is_aws {
                self.named_by_balancers(scope, id, vacancy.is_some())
            } else {
                Vec::new()
            };
            // A discovery tag can have any value, so it names a cluster only where nothing else can.
            if names.is_empty() && vacancy.is_some() {
                names.extend(sought.into_iter().map(|name| (name, Tool::Kubernetes)));
            }
            let here = vec![(scope.clone(), id.clone())];
            for (name, tool) in names {
                for key in self.keys(scope, name, &here) {
                    roster.named.entry(id.clone()).or_default().insert(key.clone());
                    tagged.entry(key).or_insert(Seen::new(name, tool)).add(
                        name,
                        tool,
                        &Ok(here.clone()),
                    );
                }
            }
            roster.vacancies.extend(vacancy);
        }
    }

    /// The values of the discovery tags that have been seen in a VPC.
    fn sought_in(&self, scope: &Scope, vpc: &NetworkId) -> Vec<&str> {
        let inside = || Relation::In(vpc.0.clone());
        let subnets = self.view.related::<Subnet>(scope, inside()).into_iter().map(|it| &it.tags);
        let groups = self.view.related::<SecurityGroup>(scope, inside()).into_iter();
        let values = subnets.chain(groups.map(|it| &it.tags)).filter_map(|it| tag(it, DISCOVERY));
        values.filter(|it| !it.is_empty()).unique().collect()
    }

    /// The clusters that the load balancers seen in a VPC name. Not every tool tags its machines, so
    /// one whose balancer may serve is left out: the census would call it gone.
    fn named_by_balancers(
        &self,
        scope: &Scope,
        vpc: &NetworkId,
        is_vacant: bool,
    ) -> Vec<(&str, Tool)> {
        let arns = self.balancers_in(scope, vpc).unwrap_or_default();
        let seen = arns.iter().filter_map(|arn| self.view.found_one::<Balancer>(scope, arn));
        let (idle, busy): (Vec<_>, Vec<_>) =
            seen.partition(|it| is_vacant || self.may_serve(scope, vpc, it) == Ok(false));
        let serving: BTreeSet<_> =
            busy.iter().flat_map(|it| owner::memberships(&it.tags)).collect();
        let names = idle.into_iter().flat_map(|it| named_on_aws(&it.tags));
        names.filter(|(name, _)| !serving.contains(name)).collect()
    }

    /// `is_vacant` says that nothing runs in the VPC of `key`.
    fn sight<'i>(&'i self, key: &Key, seen: Seen<'i>, is_vacant: bool) -> Sighting<'i> {
        let (Seen { name, tool, networks }, scope) = (seen, key.0.clone());
        let own = key.2.clone().map(|vpc| (scope.clone(), vpc));
        let known = networks.iter().flatten().cloned().chain(own);
        let cluster = self.identify(&scope, name, &NO_TAGS, known.unique().collect());
        let (mut unproven, mut idle_balancers) = (None, Vec::new());
        let state = self.state_of(&cluster, Look::Waking).and_then(|state| {
            if state.is_gone() {
                // A cluster whose networks are not all known may run in one of them.
                let proof = if_allowed(self.prove_gone(&cluster));
                unproven = networks.clone().and(self.need_endpoints(&cluster)).and(proof)?;
            }
            if networks.is_ok() && self.may_be_only_balancers(&cluster, &state, is_vacant) {
                idle_balancers = match self.idle_balancers(&cluster) {
                    Err(why @ Unknown::Failed { .. }) if state.is_gone() => return Err(why),
                    found => found.unwrap_or_default(),
                };
            }
            Ok(state)
        });
        let is_here = |it: &&Machine| it.network == key.2;
        let stranded = match state {
            Ok(ClusterState::Alive(_)) if !is_vacant => self.stranded_machines(&scope, name),
            _ => Ok(Vec::new()),
        };
        let stranded = stranded.map(|all| all.into_iter().filter(is_here).collect());
        Sighting {
            unproven,
            idle_balancers,
            stranded,
            ..Sighting::new(cluster, tool, scope, state)
        }
    }

    /// Whether nothing but its load balancers could be left running of a cluster.
    fn may_be_only_balancers(
        &self,
        cluster: &Identity<'_>,
        state: &ClusterState,
        is_vacant: bool,
    ) -> bool {
        let is_alone = || {
            !cluster.names.iter().any(|name| owner::is_shoot(name))
                && self.untagged_in(cluster) == Ok(None)
        };
        match state {
            ClusterState::Gone(_) => cluster.vpcs().next().is_some(),
            ClusterState::Alive(Sign::Balancer { .. }) => is_alone(),
            // A balancer's interface keeps the census from telling this cluster from a namesake elsewhere.
            ClusterState::Alive(_) => {
                is_vacant && cluster.names.len() == 1 && cluster.networks.len() == 1 && is_alone()
            }
            ClusterState::Leaving(_) | ClusterState::Dormant(_) | ClusterState::Unsure(_) => false,
        }
    }

    /// Each cluster that a resource speaks of.
    fn clusters_named_by<'i>(&'i self, item: Item<'i>) -> Vec<(&'i str, Tool)> {
        let (Item { scope, kind, resource }, seen) = (item, self.view.seen(item.scope));
        let mut clusters = Vec::new();
        if scope.provider() == Provider::Aws {
            let eks =
                seen.get::<Interface>(resource.id).and_then(|it| it.control_plane_of.as_deref());
            clusters
                .extend(named_on_aws(resource.tags).chain(eks.map(|it| (it, Tool::Kubernetes))));
        } else {
            clusters.extend(owner::owner_tags(resource.tags).map(|tag| (tag.cluster, tag.maker())));
            let tie = (kind == Kind::Group).then(|| self.own_tie(item).ok().flatten()).flatten();
            clusters.extend(tie.map(|tie| (tie.cluster, tie.tool)));
        }
        clusters.retain(|_| !self.is_public_zone(item));
        clusters
    }

    /// The clusters that a resource may go with. A Route 53 zone is in no region, so it goes with one
    /// in a VPC of its account.
    fn keys(&self, scope: &Scope, name: &str, networks: &[(Scope, NetworkId)]) -> Vec<Key> {
        let key = |scope: &Scope, vpc: Option<&NetworkId>| {
            let first = self.view.aliases(scope, name).first().copied().unwrap_or(name);
            (scope.clone(), first.to_lowercase(), vpc.cloned())
        };
        let in_account = |(at, vpc): &(Scope, NetworkId)| {
            let own = (at.account == scope.account).then(|| at.clone());
            Some(key(&own.or_else(|| self.view.borrower_of(&scope.account, at, vpc))?, Some(vpc)))
        };
        let vpcs = networks.iter().filter(|(it, _)| it.provider() == Provider::Aws);
        let keys = vpcs.filter_map(in_account).collect_vec();
        if keys.is_empty() { vec![key(scope, None)] } else { keys }
    }
}
