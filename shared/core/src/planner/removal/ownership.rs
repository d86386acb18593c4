//! Whose a candidate is, and whether that cluster may still need it.

use std::collections::BTreeSet;

use super::candidate::Candidate;
use crate::facts::{Facts, Known};
use crate::guard::Guard;
use crate::id::Scope;
use crate::model::{Cluster, Interface, Kind, Machine, Network, Table};
use crate::owner::{self, Ownership, Tool};
use crate::report::evidence::{Cleanup, Owning, Sign, Use};

/// A candidate's cluster, or netmend itself.
pub struct Owner {
    pub name: String,
    pub owning: Owning,
    /// The tool that would make the resource again.
    pub maker: Option<Tool>,
}

impl Owner {
    pub fn is_netmend(&self) -> bool {
        self.owning == Owning::Netmend
    }
}

impl Candidate<'_> {
    /// Its owner, or why it is not netmend's to delete.
    pub(super) fn owner(&self, facts: &Facts<'_>, made: bool) -> Known<Result<Owner, Cleanup>> {
        let (view, scope) = (&facts.view, self.scope);
        let network = self.resource.network.map(|id| view.get::<Network>(scope, id)).transpose()?;
        if network.flatten().is_some_and(|network| network.borrowed) {
            return Ok(Err(self.not_owned(facts, Cleanup::Borrowed)));
        }
        let manager =
            view.group_of(scope, self.resource.id)?.and_then(|group| group.managed_by.as_ref());
        if let Some(manager) = manager.filter(|_| !made)
            && (Kind::of(manager) != Some(Kind::Cluster)
                || view.get_surely::<Cluster>(scope, manager)?.is_some())
        {
            return Ok(Err(Cleanup::Used { by: Use::ManagedGroup { manager: manager.clone() } }));
        }

        let owner = |name: &str, owning, maker| Owner { name: name.to_owned(), owning, maker };
        Ok(match (owner::ownership(self.resource.tags), manager) {
            (Ownership::Nobody | Ownership::Shared(_), _) if Guard::Ownership.is_off() && !made => {
                Ok(owner("", Owning::NodeGroup { cluster: String::new() }, None))
            }
            (Ownership::Shared(tag), _) => Err(self.not_owned(
                facts,
                Cleanup::OnlyShared { key: tag.key.to_owned(), cluster: tag.cluster.to_owned() },
            )),
            _ if made => Ok(owner("netmend", Owning::Netmend, None)),
            (Ownership::Owned(tag), _) => Ok(owner(
                tag.cluster,
                Owning::Tag { tool: tag.tool, cluster: tag.cluster.to_owned() },
                Some(tag.maker()),
            )),
            (Ownership::Nobody, Some(aks)) => Ok(owner(
                aks.name(),
                Owning::NodeGroup { cluster: aks.name().to_owned() },
                Some(Tool::Aks),
            )),
            (Ownership::Nobody, None) => self.adoptive_owner(facts)?,
        })
    }

    fn adoptive_owner(&self, facts: &Facts<'_>) -> Known<Result<Owner, Cleanup>> {
        let Some(rule) = facts.adopter(self.scope, self.kind, self.resource) else {
            return Ok(Err(self.not_owned(facts, Cleanup::Ownerless)));
        };
        let rule = rule.name.clone();
        Ok(match facts.heir(self.scope, self.resource)?.map(str::to_owned) {
            Ok(name) => Ok(Owner {
                owning: Owning::Adopted { cluster: name.clone(), rule },
                name,
                maker: None,
            }),
            Err(why) => Err(Cleanup::NotAdopted { rule, why }),
        })
    }

    /// That a VPC's main table is in use says more than that no cluster owns it.
    fn not_owned(&self, facts: &Facts<'_>, why: Cleanup) -> Cleanup {
        let table = (self.kind == Kind::Table)
            .then(|| facts.view.get::<Table>(self.scope, self.resource.id));
        let by = match table.and_then(Result::ok).flatten() {
            Some(table) if table.main => Use::MainTable,
            Some(table) if !table.associations.is_empty() => {
                Use::AssociatedWith { users: table.associated().cloned().collect() }
            }
            Some(_) | None => return why,
        };
        Cleanup::Used { by: Use::Ownerless { by: Box::new(by) } }
    }

    /// Something that shows that its cluster may still need it. `further` has the other scopes that
    /// the candidate reaches.
    pub(super) fn sign_of_life(
        &self,
        facts: &Facts<'_>,
        owner: &Owner,
        further: impl IntoIterator<Item = Scope>,
    ) -> Known<Option<Sign>> {
        if Guard::LiveCluster.is_off() {
            return Ok(None);
        }
        let (view, scope) = (&facts.view, self.scope);
        // Not every tool tags its machines, so anything that runs in the VPC may be the cluster's.
        if let Some(vpc) = self.resource.network
            && let Some(found) =
                view.in_network::<Interface>(scope, vpc)?.iter().find(|it| it.is_in_use())
        {
            return Ok(Some(Sign::InVpc { interface: found.id.clone() }));
        }
        let mut names = view.cluster_names(scope, self.resource.tags);
        names.extend(view.aliases(scope, &owner.name));
        let further = further.into_iter().filter(|_| Guard::ClusterElsewhere.is_on());
        let scopes: BTreeSet<_> = further.chain([scope.clone()]).collect();
        if let Some(sign) = view.cluster_state(&scopes, &names)?.sign() {
            return Ok(Some(sign));
        }
        let machines =
            self.resource.network.map(|vpc| view.in_network::<Machine>(scope, vpc)).transpose()?;
        Ok(machines.iter().flatten().next().map(|machine| Sign::Exists { id: machine.id.clone() }))
    }
}
