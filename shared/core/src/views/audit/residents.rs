//! The clusters that run in a network, and where their nodes are.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use itertools::Itertools;

use super::need::Need;
use crate::facts::Known;
use crate::facts::azure::Source;
use crate::flow::{Asker, Device, Flows, Host, Target};
use crate::id::{Provider, ResourceId, Scope, SubnetId};
use crate::model::{Cluster, Machine, SecurityGroup, State, Subnet};
use crate::owner;
use crate::report::evidence::Aim;

pub struct Resident<'f> {
    pub name: String,
    pub aks: Option<&'f Cluster>,
    pub posts: Vec<Post<'f>>,
    /// The interfaces of its EKS control plane.
    pub control_plane: Vec<Host<'f>>,
    /// All its interfaces.
    pub own: Rc<HashSet<&'f ResourceId>>,
}

/// A subnet with some of a cluster's nodes or Fargate pods.
pub struct Post<'f> {
    pub scope: &'f Scope,
    pub subnet: &'f Subnet,
    pub nodes: Vec<Host<'f>>,
}

impl<'f> Resident<'f> {
    /// A flow from the nodes of one subnet.
    pub fn need(&self, post: &Post<'f>, aim: Aim, targets: Vec<Target<'f>>) -> Need<'f> {
        Need::of_subnet(post.scope, post.subnet, aim, targets).by(&post.nodes, &self.asker())
    }

    pub fn asker(&self) -> Asker<'f> {
        Asker::Cluster(self.own.clone())
    }

    pub fn has(&self, host: &Host<'f>) -> bool {
        host.id().is_some_and(|id| self.own.contains(id))
    }
}

/// Each subnet's hosts of one cluster.
type Seen<'f> = BTreeMap<&'f SubnetId, (&'f Subnet, Vec<Host<'f>>)>;

/// `sources` are an Azure network's clusters that are staying.
pub fn residents<'f>(
    flows: &Flows<'f, '_>,
    scope: &'f Scope,
    subnets: &[&'f Subnet],
    sources: &[Source<'f>],
) -> Known<Vec<Resident<'f>>> {
    let view = &flows.facts.view;
    let hosts = subnets.iter().map(|it| (*it, flows.hosts_in(scope, it))).collect_vec();
    let planes = hosts.iter().flat_map(|(_, it)| &it.all).filter(|it| flows.is_running(it));
    let planes = planes.filter_map(|it| Some((it.interface()?.control_plane_of.as_deref()?, it)));
    let planes = planes.map(|(name, it)| (name.to_lowercase(), it.clone())).into_group_map();
    // A machine may have several of its cluster's names. The one that EKS knows it by comes first.
    let one_name = |names: Vec<&'f str>| {
        let names = names.into_iter().flat_map(|it| view.aliases(scope, it));
        names.min_by_key(|it| !planes.contains_key(&it.to_lowercase()))
    };

    let mut found = BTreeMap::<String, (String, Seen<'f>)>::new();
    let mut note = |name: &str, subnet: &'f Subnet, hosts: &[Host<'f>]| {
        let (_, seen) =
            found.entry(name.to_lowercase()).or_insert_with(|| (name.to_owned(), Seen::new()));
        seen.entry(&subnet.id).or_insert((subnet, Vec::new())).1.extend_from_slice(hosts);
    };
    for source in sources {
        source.nodes.iter().for_each(|subnet| note(&source.name, subnet, &[]));
    }
    for (subnet, hosts) in &hosts {
        for host in &hosts.all {
            let mut names = flows.clusters_of(host)?;
            names.extend(fargate_of(flows, host));
            one_name(names)
                .into_iter()
                .for_each(|name| note(name, subnet, std::slice::from_ref(host)));
        }
        if hosts.all.iter().any(|it| matches!(it.device, Device::Unread(_))) {
            // On Azure the list also has the machines that only may be there.
            let is_here = |it: &Machine| {
                scope.provider() == Provider::Aws
                    || it.subnet.iter().chain(&it.other_subnets).contains(&subnet.id)
            };
            let machines = view.machines_in(scope, subnet)?.into_iter();
            let machines = machines.filter(|it| owner::runs_pods(it) && is_here(it));
            let names = machines.filter_map(|it| one_name(owner::memberships(&it.tags).collect()));
            names.for_each(|name| note(name, subnet, &[]));
        }
    }

    let mut residents = Vec::new();
    for (key, (name, mut seen)) in found {
        let control_plane = planes.get(&key).cloned().unwrap_or_default();
        drop_bystanders(flows, &control_plane, &mut seen);
        let all = || seen.values().flat_map(|(_, hosts)| hosts);
        let own: HashSet<&ResourceId> = all().chain(&control_plane).filter_map(Host::id).collect();
        let source = sources.iter().find(|it| it.name.eq_ignore_ascii_case(&name));
        let by_node = || all().filter(|it| !it.is_on_aws()).find_map(|it| flows.aks_of(it).ok()?);
        let aks = source.and_then(|it| it.cluster).or_else(by_node);
        if aks.is_some_and(|it| it.stopped || it.state == State::Deleting) {
            continue;
        }
        let posts = seen.into_values().map(|(subnet, hosts)| {
            let nodes = match hosts[..] {
                [] => flows.nodes_in(scope, subnet, Some(&name)),
                _ => Flows::senders_among(hosts),
            };
            Post { scope, subnet, nodes }
        });
        let posts = posts.collect();
        residents.push(Resident { name, aks, posts, control_plane, own: own.into() });
    }
    Ok(residents)
}

/// Default tags often mark a bastion or a VPN as `shared` with a cluster. Beside a cluster's own
/// machines, one that is only `shared` is a node only if it is in a security group of theirs.
fn drop_bystanders<'f>(flows: &Flows<'f, '_>, control_plane: &[Host<'f>], seen: &mut Seen<'f>) {
    let is_only_shared = |host: &Host<'f>| {
        let machine =
            host.machine().and_then(|id| flows.facts.view.found_one::<Machine>(host.account(), id));
        machine.is_some_and(|it| host.is_on_aws() && owner::is_only_shared(&it.tags))
    };
    let own = seen.values().flat_map(|it| &it.1).filter(|it| !is_only_shared(it));
    let groups: HashSet<_> = own.chain(control_plane).flat_map(|it| it.groups().to_vec()).collect();
    let is_bystander = |host: &Host<'f>| {
        !groups.is_empty()
            && is_only_shared(host)
            && !host.groups().iter().any(|it| groups.contains(it))
    };
    seen.retain(|_, (_, hosts)| {
        let had_none = hosts.is_empty();
        hosts.retain(|it| !is_bystander(it));
        had_none || !hosts.is_empty()
    });
}

/// A Fargate pod is an interface with no machine, in the security group that EKS made for its cluster.
fn fargate_of<'f>(flows: &Flows<'f, '_>, host: &Host<'f>) -> Option<&'f str> {
    let interface = host.interface().filter(|it| it.is_in_use() && !it.stores)?;
    let is_anothers = host.machine().is_some()
        || interface.serves.is_some()
        || interface.special.is_some()
        || interface.control_plane_of.is_some();
    let groups = host.groups().iter().filter(|_| !is_anothers);
    let mut groups =
        groups.filter_map(|id| flows.facts.view.found_one::<SecurityGroup>(host.account(), id));
    groups.find_map(|it| owner::eks_cluster(&it.tags))
}
