//! Whose a candidate is.

use super::candidate::Candidate;
use crate::facts::Known;
use crate::guard::Guard;
use crate::model::{Kind, Network};
use crate::owner::{self, Ownership, Tool};
use crate::report::evidence::{Cleanup, Owning, Use};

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

impl Candidate<'_, '_> {
    /// Its owner, or why it is not netmend's to delete.
    pub(super) fn owner(&self, made: bool) -> Known<Result<Owner, Cleanup>> {
        let (view, scope) = (&self.facts.view, self.item.scope);
        let network =
            self.item.resource.network.map(|id| view.get::<Network>(scope, id)).transpose()?;
        if network.flatten().is_some_and(|network| network.borrowed) {
            return Ok(Err(self.not_owned(Cleanup::Borrowed)));
        }
        let manager = (!made).then(|| self.facts.manager_of(self.item)).transpose()?.flatten();
        if let Some(manager) = manager.cloned() {
            return Ok(Err(Cleanup::Used { by: Use::ManagedGroup { manager } }));
        }
        let manager = view.group_of(scope, self.id())?.and_then(|group| group.cluster());

        let owner = |name: &str, owning, maker| Owner { name: name.to_owned(), owning, maker };
        Ok(match (owner::ownership(self.item.resource.tags), manager) {
            (Ownership::Nobody | Ownership::Shared(_), _) if Guard::Ownership.is_off() && !made => {
                Ok(owner("", Owning::NodeGroup { cluster: String::new() }, None))
            }
            (Ownership::Shared(tag), _) => Err(self.not_owned(Cleanup::OnlyShared {
                key: tag.key.to_owned(),
                cluster: tag.cluster.to_owned(),
            })),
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
            (Ownership::Nobody, None) => self.adoptive_owner()?,
        })
    }

    fn adoptive_owner(&self) -> Known<Result<Owner, Cleanup>> {
        let Some(rule) = self.facts.adopter(self.item) else {
            return Ok(Err(self.not_owned(Cleanup::Ownerless)));
        };
        let rule = rule.name.clone();
        Ok(
            match self
                .facts
                .adopting_cluster(self.item.scope, self.item.resource.network)?
                .map(str::to_owned)
            {
                Ok(name) => Ok(Owner {
                    owning: Owning::Adopted { cluster: name.clone(), rule },
                    name,
                    maker: None,
                }),
                Err(why) => Err(Cleanup::NotAdopted { rule, why }),
            },
        )
    }

    /// That a table is in use says more than that no cluster owns it.
    fn not_owned(&self, why: Cleanup) -> Cleanup {
        let by = self.facts.seen_use(self.item).filter(|_| self.item.kind == Kind::Table);
        by.map_or(why, |by| Cleanup::Used { by: Use::Ownerless { by: Box::new(by) } })
    }
}
