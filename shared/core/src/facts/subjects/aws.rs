//! What an event on AWS concerns.

use std::collections::BTreeSet;

use super::Found;
use crate::facts::Facts;
use crate::facts::index::Relation;
use crate::facts::view::{Known, all, read_ahead};
use crate::id::{NetworkId, Provider, ResourceId, Scope};
use crate::inventory::Filter;
use crate::model::{Kind, ListedBy, Network};
use crate::tags;
use crate::work::Focus;

/// A change to one of these can change how a whole VPC is routed, or free another of them.
const ROUTING: [Kind; 3] = [Kind::Subnet, Kind::Table, Kind::Nat];

impl<'a> Facts<'a> {
    /// Asks for the read that would find the VPC of a subnet, table or gateway not yet seen.
    pub(super) fn look_up_vpc(&self, scope: &Scope, focus: &Focus) {
        if let (Provider::Aws, Focus::Resource { kind, id }) = (scope.provider(), focus)
            && ROUTING.contains(kind)
        {
            read_ahead(self.view.resource(scope, *kind, id));
        }
    }

    pub(super) fn around_aws(&self, kind: Kind, id: &ResourceId, found: &mut Found<'_>) {
        if kind == Kind::Network {
            // The VPC's own tags may ask for the cleanup of anything in it.
            let in_vpc =
                |kind: &Kind| kind.spec().aws.is_some_and(|aws| aws.listed_by == ListedBy::Vpc);
            self.add_vpc(&NetworkId(id.clone()), Kind::cleaned().filter(in_vpc), found);
        } else if ROUTING.contains(&kind) {
            // The tables are read once more after netmend has deleted a gateway.
            let was_in = || self.memory.of(id).gateways.was_in.as_ref();
            let vpc = self.vpc_of(found.scope, id).map(|vpc| vpc.or_else(was_in));
            self.add_routing(vpc.map(Vec::from_iter), found);
        } else if super::is_subject(kind) {
            found.ids.insert(id.clone());
        }
    }

    pub(super) fn tagged_vpcs(&self, scope: &Scope) -> Known<Vec<&'a NetworkId>> {
        // Reading each of hundreds of tagged VPCs by itself would cost far more than listing them all.
        let listed =
            ROUTING.into_iter().chain([Kind::Network]).map(|kind| self.view.need_most(scope, kind));
        all(listed)?;
        let kinds = [Kind::Subnet, Kind::Table];
        let named = self.policy.tags.iter().filter_map(|entry| entry.resource.id());
        let named =
            all(named.filter(|id| id.provider() == Provider::Aws).map(|id| self.vpc_of(scope, id)));
        let seen = self.view.seen(scope).iter().filter(|(kind, _)| kinds.contains(kind));
        let is_ruled = |id| {
            let effective = self.effective(scope, id);
            effective.unknown.is_some() || !effective.values.is_empty()
        };
        let tagged =
            seen.filter(|(_, it)| it.tags.keys().any(|key| tags::is_ours(key)) || is_ruled(it.id));
        Ok(tagged.filter_map(|(_, it)| it.network).chain(named?.into_iter().flatten()).collect())
    }

    fn vpc_of(&self, scope: &Scope, id: &ResourceId) -> Known<Option<&'a NetworkId>> {
        match Kind::of(id) {
            Some(Kind::Network) => Ok(self.view.get::<Network>(scope, id)?.map(|vpc| &vpc.id)),
            Some(kind) if ROUTING.contains(&kind) => {
                Ok(self.view.resource(scope, kind, id)?.and_then(|it| it.network))
            }
            Some(_) | None => Ok(None),
        }
    }

    pub(super) fn add_routing(&self, vpcs: Known<Vec<&NetworkId>>, found: &mut Found<'_>) {
        let kinds = || ROUTING.into_iter().filter(|kind| super::is_subject(*kind));
        for vpc in BTreeSet::from_iter(found.known(vpcs).into_iter().flatten()) {
            self.add_vpc(vpc, kinds(), found);
        }
    }

    fn add_vpc(&self, vpc: &NetworkId, with: impl Iterator<Item = Kind>, found: &mut Found<'_>) {
        found.ids.insert(vpc.0.clone());
        for kind in with {
            let listed = self.view.need(found.scope, kind, Filter::Network(vpc.clone()));
            let ids = self.view.related_ids(found.scope, kind, Relation::In(vpc.0.clone()));
            found.add(listed.map(|()| ids.iter().copied().cloned()));
        }
    }
}
