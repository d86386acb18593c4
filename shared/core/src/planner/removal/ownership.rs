//! Whose a candidate is.

use super::candidate::Candidate;
use crate::facts::Known;
use crate::guard::Guard;
use crate::model::Kind;
use crate::owner::{self, OwnerTag, Ownership, Tool};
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
        let (facts, item) = (self.facts, self.item);
        if facts.is_borrowed(item)? {
            return Ok(Err(self.not_owned(Cleanup::Borrowed)));
        }
        if !made && let Some(manager) = facts.manager_of(item)?.cloned() {
            return Ok(Err(Cleanup::Used { by: Use::ManagedGroup { manager } }));
        }
        let aks = facts.view.group_of(item.scope, self.id())?.and_then(|group| group.cluster());

        let (name, owning, maker) = match (owner::ownership(item.resource.tags), aks) {
            (Ownership::Nobody | Ownership::Shared(_), _) if Guard::Ownership.is_off() && !made => {
                ("", Owning::NodeGroup { cluster: String::new() }, None)
            }
            (Ownership::Shared(tag), _) => {
                let (key, cluster) = (tag.key.to_owned(), tag.cluster.to_owned());
                return Ok(Err(self.not_owned(Cleanup::OnlyShared { key, cluster })));
            }
            _ if made => ("netmend", Owning::Netmend, None),
            (Ownership::Owned(tag @ OwnerTag { tool, cluster, .. }), _) => {
                (cluster, Owning::Tag { tool, cluster: cluster.to_owned() }, Some(tag.maker()))
            }
            (Ownership::Nobody, Some(aks)) => {
                (aks.name(), Owning::NodeGroup { cluster: aks.name().to_owned() }, Some(Tool::Aks))
            }
            (Ownership::Nobody, None) => match facts.adoption(item)? {
                Some((rule, Ok(name))) => {
                    (name, Owning::Adopted { cluster: name.into(), rule }, None)
                }
                Some((rule, Err(why))) => return Ok(Err(Cleanup::NotAdopted { rule, why })),
                None => return Ok(Err(self.not_owned(Cleanup::Ownerless))),
            },
        };
        Ok(Ok(Owner { name: name.to_owned(), owning, maker }))
    }

    /// That a table is in use says more than that no cluster owns it.
    fn not_owned(&self, why: Cleanup) -> Cleanup {
        let by = self.facts.seen_use(self.item).filter(|_| self.item.kind == Kind::Table);
        by.map_or(why, |by| Cleanup::Used { by: Use::Ownerless { by: Box::new(by) } })
    }
}
