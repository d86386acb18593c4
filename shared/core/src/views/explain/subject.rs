//! What a person means by an id or a name, and the reads that it takes to find and to explain that.

use itertools::Itertools;

use super::search::Search;
use crate::facts::{FindError, Located};
use crate::id::{Meaning, Provider, ResourceId, Scope, Target};
use crate::inventory::{Filter, Query};
use crate::model::Kind;
use crate::policy::Policy;
use crate::snapshot::Snapshot;

pub(super) enum Subject {
    Resource(Located),
    /// By its name, and with its resource if it is an AKS cluster.
    Cluster(String, Option<Located>),
}

impl Snapshot {
    /// What can be held comes first, and then a cluster, so that the name of a group or of a machine
    /// never hides either.
    pub(super) fn subject(&self, policy: &Policy, typed: &str) -> Result<Subject, FindError> {
        let target = Target::parse(typed);
        let name = if let Meaning::Cluster(name) = target.meaning() { name } else { typed.trim() };
        match self.find_or_subnet(typed, |kind| kind.spec().takes_holds()) {
            Ok(place) if place.kind == Kind::Cluster => {
                Ok(Subject::Cluster(place.resource.name().to_owned(), Some(place)))
            }
            Ok(place) => Ok(Subject::Resource(place)),
            Err(ambiguous @ FindError::Ambiguous { .. }) => Err(ambiguous),
            Err(_) if self.has_cluster(policy, name) => Ok(Subject::Cluster(name.to_owned(), None)),
            // The first error's hint is among the names that people most likely mean.
            Err(not_found) => match self.find_among(typed, |_| true) {
                Err(FindError::NotFound { .. } | FindError::Incomplete { .. }) => {
                    self.whole_of(&ResourceId::parse(typed)).ok_or(not_found)
                }
                found @ (Ok(_) | Err(FindError::Ambiguous { .. })) => found,
            }
            .map(Subject::Resource),
        }
    }

    fn has_cluster(&self, policy: &Policy, name: &str) -> bool {
        self.accounts(policy).into_iter().any(|(account, scopes)| {
            self.ask(policy, account, &[], |facts| {
                let clusters = facts.roster(&scopes).clusters;
                clusters.iter().any(|it| it.cluster.name.eq_ignore_ascii_case(name))
            })
        })
    }

    /// netmend reads an attachment as a part of its transit gateway, and a VNet's peering as one of the VNet.
    fn whole_of(&self, part: &ResourceId) -> Option<Located> {
        self.scopes.iter().find_map(|scope| {
            let all = self.resources(scope);
            let mut gateways = all.transit_gateways.iter();
            let gateway = gateways.find(|it| it.attachments.iter().any(|it| it.id == *part));
            let vnet = all
                .networks
                .iter()
                .find(|it| it.peerings.iter().any(|own| own.id(&it.id) == *part));
            let (kind, id) = (gateway.map(|it| (Kind::TransitGateway, &it.id)))
                .or(vnet.map(|it| (Kind::Network, &it.id.0)))?;
            Some(Located { scope: scope.clone(), kind, resource: id.clone() })
        })
    }

    /// What an explanation would read next, beyond what the snapshot has.
    pub fn wanted_by_explain(&self, policy: &Policy, typed: &str) -> Vec<Query> {
        match self.subject(policy, typed) {
            Ok(Subject::Resource(place)) => self.wants(policy, &place.scope.account, |facts| {
                let mut search = Search::new(&facts.view);
                drop((search.blockers(&place), search.referrers(&place)));
            }),
            Ok(Subject::Cluster(..)) => (self.accounts(policy).into_iter())
                .flat_map(|(account, scopes)| {
                    self.wants(policy, account, |facts| drop(facts.roster(&scopes)))
                })
                .collect(),
            Err(FindError::Ambiguous { .. }) => Vec::new(),
            Err(FindError::NotFound { .. } | FindError::Incomplete { .. }) => {
                let id = ResourceId::parse(typed);
                self.lacking(self.scopes.iter().flat_map(|scope| self.may_show(scope, &id)))
            }
        }
    }

    /// The reads of a scope that no snapshot need have, and that could show an id.
    fn may_show(&self, scope: &Scope, id: &ResourceId) -> Vec<Query> {
        let mut by_id = Query::named_for_flows(scope, self.resources(scope));
        by_id.retain(|it| it.filter == Filter::Id(id.clone()));
        if !by_id.is_empty() {
            return by_id;
        }
        let proof = match id.arn_type() {
            Some(("lambda", _)) => Some(Kind::Function),
            Some(("ecs", _)) => Some(Kind::Task),
            _ => id.key().starts_with("rp-").then_some(Kind::Profile),
        };
        let proof = proof.filter(|_| scope.provider() == Provider::Aws && !scope.is_route53());
        Query::for_flows(scope)
            .chain(proof.map(|it| Query::new(scope, it, Filter::All)))
            .collect_vec()
    }
}
