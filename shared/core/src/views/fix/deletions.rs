//! What a target names for deletion. The planner then decides about each, as it does about what is tagged.

use itertools::{Either, Itertools};

use super::target::Aimed;
use crate::facts::{Facts, Item, Known, Located};
use crate::id::{NetworkId, Provider, Scope, Target};
use crate::model::{Interface, Kind, Machine, Table};
use crate::owner;
use crate::policy::{Errand, Policy};
use crate::report::evidence::{Evidence, NotDeleted};
use crate::report::{Command, Decision, Finding, FixRequest};
use crate::snapshot::Snapshot;
use crate::tags::{Key, Keyword};
use crate::views::audit::Audit;
use crate::views::clusters::{FoundCluster, Liveness};
use crate::work::Work;

impl Snapshot {
    /// Adds a target's resources to an errand, and returns where the planner must look, with a finding
    /// for what the request leaves out. Or says why none may go.
    pub(super) fn deletions(
        &self,
        policy: &Policy,
        audit: &Audit,
        target: &Aimed<'_>,
        request: &FixRequest,
        errand: &mut Errand,
    ) -> Result<(Vec<Work>, Vec<Finding>), Box<Finding>> {
        let (scope, about, clusters) = match target {
            Aimed::Resource(it) => (&it.scope, Target::from(&it.resource), Vec::new()),
            Aimed::Network(it, clusters) => {
                (&it.scope, Target::from(&it.resource), clusters.clone())
            }
            Aimed::Cluster(_, it) => {
                (&it.scope, Target::parse(&format!("cluster/{}", it.name)), vec![*it])
            }
        };
        let refuse =
            |why: &dyn Evidence| Box::new(Decision::new(scope, about.clone(), why).finding);
        if let Some(FoundCluster { name, message, .. }) =
            clusters.iter().find(|it| it.state != Liveness::Gone)
        {
            return Err(refuse(&NotDeleted::NotGone {
                cluster: name.clone(),
                why: message.clone(),
            }));
        }
        let scopes = self.accounts(policy).remove(&scope.account).unwrap_or_default();
        self.ask(policy, &scope.account, &[], |facts| {
            // What could not be read may be a namesake, or a part of the target that shows it to be alive.
            if let Some(why) = facts.view.failure_in(Some(&scope.account)) {
                return Err(refuse(&why));
            }
            let items = named(&facts, &scopes, target)
                .map_err(|why| refuse(&why))?
                .map_err(|why| refuse(&why))?;
            let (mut kept, items): (Vec<_>, Vec<_>) = items.into_iter().partition_map(|item| {
                let why =
                    if audit.needed.contains(facts.gateway_of(item).unwrap_or(item).resource.id) {
                        NotDeleted::Needed
                    } else if item.kind == Kind::Address && !request.addresses {
                        NotDeleted::Address
                    } else {
                        return Either::Right(item);
                    };
                Either::Left(Decision::new(item.scope, item.resource.id, &why).finding)
            });
            // A cluster may have been only a guest in a VPC, so naming it adopts nothing.
            let vpcs = items.iter().filter_map(|it| apart_in(&facts, *it)).unique().collect_vec();
            let items = match target {
                Aimed::Resource(_) => items,
                Aimed::Network(..) => {
                    errand.adopts_in.extend(vpcs.iter().map(|it| it.0.clone()));
                    items
                }
                Aimed::Cluster(..) => {
                    kept.extend(vpcs.iter().map(|vpc| {
                        let wider =
                            FixRequest { targets: vec![vpc.to_string()], ..request.clone() };
                        let fix = Command::Again(format!("{wider}{}", errand.filters), None);
                        *refuse(&NotDeleted::Guest { network: vpc.0.clone(), fix })
                    }));
                    let is_kept = |it: &Item<'_>| {
                        apart_in(&facts, *it).is_some() && owner::owner(it.resource.tags).is_none()
                    };
                    items.into_iter().filter(|it| !is_kept(it)).collect()
                }
            };
            if items.is_empty() && kept.is_empty() {
                return Err(refuse(&NotDeleted::Nothing));
            }
            let is_part = !matches!(target, Aimed::Resource(_));
            Ok((items.into_iter().map(|item| ask(&facts, item, is_part, errand)).collect(), kept))
        })
    }
}

/// The VPC of a resource or of its gateway, if no cluster owns a gateway or a table there.
fn apart_in<'i>(facts: &'i Facts<'_>, item: Item<'i>) -> Option<&'i NetworkId> {
    let vpc = facts.gateway_of(item).unwrap_or(item).resource.network;
    vpc.filter(|vpc| facts.is_built_apart(item.scope, vpc) == Ok(true))
}

fn named<'i>(
    facts: &'i Facts<'_>,
    scopes: &[&'i Scope],
    target: &'i Aimed<'_>,
) -> Known<Result<Vec<Item<'i>>, NotDeleted>> {
    let all =
        scopes.iter().flat_map(|scope| facts.items(scope)).filter(|it| is_deletable(facts, *it));
    let mut items = Vec::new();
    match target {
        Aimed::Resource(Located { scope, kind, resource }) => {
            if kind.spec().cleanup().is_none() {
                return Ok(Err(NotDeleted::Kind { kind: *kind }));
            }
            items.extend(facts.item(scope, *kind, resource)?);
            // A gateway's addresses are of no use without it.
            items.extend(
                all.filter(|it| {
                    facts.gateway_of(*it).is_some_and(|nat| nat.resource.id == resource)
                }),
            );
        }
        Aimed::Network(Located { scope, resource, .. }, _) => {
            let id = NetworkId(resource.clone());
            if scope.provider() == Provider::Aws
                && let Some(machine) = facts.view.in_network::<Machine>(scope, &id)?.first()
            {
                return Ok(Err(NotDeleted::Runs { machine: machine.id.clone() }));
            }
            // What also serves another network, or may, is not this one's to take along.
            let is_only_here = |it: &Item<'i>| {
                facts
                    .networks_of(*it)
                    .is_ok_and(|all| all.iter().map(|it| &it.1).all_equal_value() == Ok(&id))
            };
            items.extend(all.filter(is_only_here));
        }
        Aimed::Cluster(_, cluster) => {
            let roster = facts.roster(scopes);
            let is_its = |it: &Item<'i>| {
                let index = facts
                    .tie(*it)
                    .ok()
                    .flatten()
                    .and_then(|tie| roster.find(facts, *it, tie.cluster));
                index.and_then(|at| roster.clusters.get(at)).is_some_and(|it| cluster.is(it))
            };
            items.extend(all.filter(is_its));
        }
    }
    Ok(Ok(items))
}

/// Whether a resource can go as part of a network or a cluster.
fn is_deletable(facts: &Facts<'_>, item @ Item { scope, kind, resource }: Item<'_>) -> bool {
    let view = &facts.view;
    kind.spec().cleanup().is_some()
        && !facts.is_public_zone(item)
        && !view.found_one::<Table>(scope, resource.id).is_some_and(|it| it.main)
        && !view.found_one::<Interface>(scope, resource.id).is_some_and(Interface::is_in_use)
}

/// `is_part` says that it was named only as part of a network or a cluster.
fn ask(
    facts: &Facts<'_>,
    Item { scope, kind, resource }: Item<'_>,
    is_part: bool,
    errand: &mut Errand,
) -> Work {
    let (id, own) = (resource.id, facts.view.tagged(resource.id, resource.tags));
    // A tag that cannot be read may have meant to keep it. The planner reports that.
    let is_readable = own.problem_with(Key::Cleanup).is_none();
    let mut keywords = own.cleanup;
    keywords.extend([Keyword::Kind(kind), Keyword::Teardown]);
    keywords.extend((kind == Kind::Zone && !is_part).then_some(Keyword::LinkedDns));
    let words =
        Keyword::all().filter(|(it, _)| keywords.contains(it)).map(|(_, word)| word).join(" ");
    errand.tags.extend(is_readable.then(|| ((id.clone(), Key::Cleanup), words)));
    errand.deletes.insert(id.clone());
    Work::resource(scope.clone(), kind, id.clone())
}
