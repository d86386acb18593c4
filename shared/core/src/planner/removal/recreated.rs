//! Noticing that a live controller has made again what netmend deleted.

use itertools::Itertools;
use jiff::Timestamp;

use super::candidate::Candidate;
use super::ownership::Owner;
use super::waste;
use crate::facts::{Facts, Known};
use crate::guard::Guard;
use crate::id::Provider;
use crate::ledger::{TOMBSTONE_LIFE, Tombstone};
use crate::model::{Kind, Resource};
use crate::owner::{self, Ownership, Tool};
use crate::report::evidence::{Note, OptOut, Owning, Teardown};
use crate::report::{Decision, Finding, Reason, Resume};
use crate::time::within;

/// How the key of a teardown's tombstone begins. No cluster's name has a colon.
const TORN_DOWN: &str = "teardown: ";

impl Candidate<'_> {
    /// What it is to its cluster, whatever its id: its name, less any serial number, and its place.
    /// Something that no controller makes again has none.
    pub(super) fn role(&self, owner: &Owner) -> Option<String> {
        let Resource { id, name, network, subnet, .. } = self.resource;
        let name =
            name.unwrap_or_default().trim_end_matches(|c: char| c.is_ascii_digit() || c == '-');
        let group = id.group();
        let place = subnet.map(|id| &id.0).or(network.map(|id| &id.0)).or(group.as_deref());
        let place = place.map_or_else(|| self.scope.to_string(), ToString::to_string);
        (self.spec.comes_back && !owner.is_netmend())
            .then(|| format!("{} {} {name} {place}", owner.name, self.spec.keyword).to_lowercase())
    }

    pub(super) fn is_recreated(
        &self,
        facts: &Facts<'_>,
        owner: &Owner,
        role: &str,
        first_seen: Timestamp,
    ) -> Known<bool> {
        // Route 53 is in no region, so nothing there can show that a cluster is gone.
        Ok(self.has_come_back(facts, role, first_seen)?
            && (self.scope.is_route53() || self.sign_of_life(facts, owner, [])?.is_some()))
    }

    /// A teardown's tombstone is a separate one, since it counts whatever the cluster's state. A Route
    /// 53 zone's has its VPCs, so that a new cluster of an old name in a new VPC starts afresh.
    pub(super) fn role_in_teardown(&self, facts: &Facts<'_>, owner: &Owner) -> Known<String> {
        let mut role = format!("{TORN_DOWN}{}", self.role(owner).unwrap_or_default());
        if self.scope.is_route53() {
            let links = &facts.view.zone_contents(self.scope, self.resource.id)?.links;
            links
                .iter()
                .map(|link| link.network.key())
                .sorted()
                .for_each(|vpc| role.extend([" ", vpc]));
        }
        Ok(role)
    }

    /// The refusal of something that has taken the place of what netmend tore down.
    pub(super) fn returned_after_teardown(
        &self,
        facts: &mut Facts<'_>,
        owner: &Owner,
    ) -> Known<Option<Decision>> {
        let (id, role) = (self.resource.id, self.role_in_teardown(facts, owner)?);
        let first_seen = facts.memory.of(id).cleanup.first_seen.unwrap_or(facts.now);
        if !self.has_come_back(facts, &role, first_seen)? || Guard::TearDownOnce.is_off() {
            return Ok(None);
        }
        facts.memory.observe(self.scope, id, |state| state.cleanup.recreated = Some(role));
        let mut decision = self
            .decide(&Teardown::Returned { cluster: owner.name.clone(), resume: Resume::of(id) });
        decision.finding.monthly_usd = self.price(facts);
        Ok(Some(decision))
    }

    fn has_come_back(&self, facts: &Facts<'_>, role: &str, first_seen: Timestamp) -> Known<bool> {
        let is_teardowns = |role: &str| role.starts_with(TORN_DOWN);
        let marked = facts.memory.of(self.resource.id).cleanup.recreated.as_deref();
        let marked = marked.is_some_and(|marked| is_teardowns(marked) == is_teardowns(role));
        let tombstone = facts.memory.tombstone(role);
        match tombstone.filter(|it| within(TOMBSTONE_LIFE, it.at, facts.now)) {
            Some(tombstone) if !marked => self.replaces(facts, tombstone, first_seen),
            Some(_) | None => Ok(marked),
        }
    }

    fn replaces(
        &self,
        facts: &Facts<'_>,
        tombstone: &Tombstone,
        first_seen: Timestamp,
    ) -> Known<bool> {
        let Resource { id, uid, .. } = self.resource;
        if tombstone.id == *id {
            // Only ARM ids come back. The same one after an unconfirmed deletion never went.
            return Ok(id.provider() == Provider::Azure
                && (tombstone.done || tombstone.uid.as_ref() != uid));
        }
        // One that was already there then is a sibling, not a replacement.
        if first_seen <= tombstone.at {
            return Ok(false);
        }
        Ok(tombstone.done || facts.view.resource(self.scope, self.kind, &tombstone.id)?.is_none())
    }

    /// Warns that a live controller will make it again. Only sweeps and audits read enough to check
    /// that the cluster is alive, so the note says "while it runs".
    pub(super) fn warn_of_return(&self, facts: &Facts<'_>, finding: &mut Finding) {
        let Ownership::Owned(tag) = owner::ownership(self.resource.tags) else { return };
        let (tool, cluster) = (tag.maker(), tag.cluster.to_owned());
        let is_made_again = matches!(
            (tool, self.kind),
            (Tool::Capa | Tool::Capz | Tool::Gardener, Kind::Nat)
                | (Tool::Capz, Kind::Table | Kind::Zone)
        );
        if !is_made_again || finding.reason == Reason::RecreatedByOwner {
            return;
        }
        let owning = Owning::Tag { tool: tag.tool, cluster: cluster.clone() };
        let owner = Owner { name: cluster.clone(), owning, maker: Some(tool) };
        let may_read = facts.audits || waste::surveys(facts);
        if !(may_read && self.sign_of_life(facts, &owner, []) == Ok(None)) {
            finding.note(&Note::WillReturn { tool, cluster, advice: self.opt_out(owner.maker) });
        }
    }

    pub(super) fn opt_out(&self, maker: Option<Tool>) -> OptOut {
        match maker {
            Some(Tool::Capa) => OptOut::Capa,
            Some(Tool::Capz) if self.kind == Kind::Zone => OptOut::CapzZone,
            Some(Tool::Capz) if self.kind == Kind::Table => OptOut::CapzTable,
            Some(Tool::Capz) => OptOut::CapzGateway,
            Some(Tool::Gardener) => OptOut::Gardener,
            Some(Tool::Kops) => OptOut::Kops,
            Some(Tool::Eksctl) => OptOut::Eksctl,
            Some(Tool::Aks | Tool::OpenShift | Tool::Kubernetes | Tool::VpcCni) | None => {
                OptOut::General
            }
        }
    }
}
