//! Noticing that a live controller has made again what netmend deleted.

use itertools::Itertools;

use super::candidate::Candidate;
use super::ownership::Owner;
use crate::facts::Known;
use crate::guard::Guard;
use crate::id::Provider;
use crate::ledger::{TOMBSTONE_LIFE, Tombstone};
use crate::model::Resource;
use crate::report::evidence::{Cleanup, OptOut, Teardown};
use crate::report::{Command, Decision, Resume};
use crate::time::within;

/// How the key of a teardown's tombstone begins. No cluster's name has a colon.
const TORN_DOWN: &str = "teardown: ";

impl Candidate<'_, '_> {
    /// What it is to its cluster, whatever its id: its name, less any serial number, and its place.
    /// Something that no controller makes again has none.
    pub(super) fn role(&self, owner: &Owner) -> Option<String> {
        let Resource { id, name, network, subnet, .. } = self.item.resource;
        let name =
            name.unwrap_or_default().trim_end_matches(|c: char| c.is_ascii_digit() || c == '-');
        let group = id.group();
        let place = subnet.map(|id| &id.0).or(network.map(|id| &id.0)).or(group.as_deref());
        let place = place.map_or_else(|| self.item.scope.to_string(), ToString::to_string);
        (self.spec.comes_back && !owner.is_netmend())
            .then(|| format!("{} {} {name} {place}", owner.name, self.spec.keyword).to_lowercase())
    }

    /// The refusal of something that a live cluster has made again.
    pub(super) fn made_again(&self, owner: &Owner) -> Known<Option<Decision>> {
        let (id, Some(role)) = (self.id(), self.role(owner)) else { return Ok(None) };
        let (facts, item) = (self.facts, self.item);
        // Route 53 is in no region, so nothing there can show that a cluster is gone.
        if !self.has_come_back(&role)?
            || (!item.scope.is_route53()
                && facts.sign_of_life(&facts.cluster_of(item, &owner.name)?)?.is_none())
        {
            return Ok(None);
        }
        self.note(|state| state.cleanup.recreated = Some(role));
        let (cluster, advice) = (owner.name.clone(), OptOut::of(owner.maker, item.kind));
        let (resume, hold) = (Resume::of(id), Command::Hold(id.into()));
        Ok(Some(self.priced(&Cleanup::MadeAgain { cluster, advice, resume, hold })))
    }

    /// A teardown's tombstone is a separate one, since it counts whatever the cluster's state. A Route
    /// 53 zone's has its VPCs, so that a new cluster of an old name in a new VPC starts afresh.
    pub(super) fn role_in_teardown(&self, owner: &Owner) -> Known<String> {
        let mut role = format!("{TORN_DOWN}{}", self.role(owner).unwrap_or_default());
        if self.item.scope.is_route53() {
            let links = &self.facts.view.zone_contents(self.item.scope, self.id())?.links;
            role.extend(links.iter().map(|it| it.network.key()).sorted().flat_map(|it| [" ", it]));
        }
        Ok(role)
    }

    /// The refusal of something that has taken the place of what netmend tore down.
    pub(super) fn returned_after_teardown(&self, owner: &Owner) -> Known<Option<Decision>> {
        let role = self.role_in_teardown(owner)?;
        if !self.has_come_back(&role)? || Guard::TearDownOnce.is_off() {
            return Ok(None);
        }
        self.note(|state| state.cleanup.recreated = Some(role));
        let (cluster, resume) = (owner.name.clone(), Resume::of(self.id()));
        Ok(Some(self.priced(&Teardown::Returned { cluster, resume })))
    }

    fn has_come_back(&self, role: &str) -> Known<bool> {
        let is_teardowns = |role: &str| role.starts_with(TORN_DOWN);
        let marked = self.stored().cleanup.recreated.as_deref();
        let marked = marked.is_some_and(|marked| is_teardowns(marked) == is_teardowns(role));
        let tombstone = self.facts.memory.tombstone(role);
        match tombstone.filter(|it| within(TOMBSTONE_LIFE, it.at, self.facts.now)) {
            Some(tombstone) if !marked => self.replaces(tombstone),
            Some(_) | None => Ok(marked),
        }
    }

    fn replaces(&self, tombstone: &Tombstone) -> Known<bool> {
        let Resource { id, uid, .. } = self.item.resource;
        if tombstone.id == *id {
            // Only ARM ids come back. The same one after an unconfirmed deletion never went.
            return Ok(id.provider() == Provider::Azure
                && (tombstone.done || tombstone.uid.as_ref() != uid));
        }
        // One that was already there then is a sibling, not a replacement.
        if self.stored().cleanup.first_seen.unwrap_or(self.facts.now) <= tombstone.at {
            return Ok(false);
        }
        Ok(tombstone.done
            || self.facts.view.resource(self.item.scope, self.item.kind, &tombstone.id)?.is_none())
    }
}
