//! What a hold, a `[[tags]]` entry or a finding can be about: a resource, a scope or a cluster.
//!
//! Tests speak of these as text, so that only this file knows the types that netmend has for them.

use netmend_core::id::{ResourceId, Target};
use netmend_core::report::Finding;

use crate::{Mistake, Rig, World, parse};

/// The name under which `netmend hold` and `netmend resume` are given no argument.
pub const EVERYTHING: &str = "everything";

/// How the names of subscriptions, accounts, regions and clusters begin.
const SPELT_OUT: [&str; 3] = ["/subscriptions/", "aws/", "cluster/"];

/// The id of the synthetic subscription with this number.
pub(crate) fn subscription(number: u32) -> String {
    format!("/subscriptions/00000000-0000-0000-0000-{number:012x}")
}

impl World {
    /// What an operator would type for a resource's short name or for `subscription/NUMBER`.
    /// [`EVERYTHING`], and the names of scopes and clusters, stay as they are.
    pub fn target(&self, name: &str) -> Result<String, Mistake> {
        if let Some(number) = name.strip_prefix("subscription/") {
            return Ok(subscription(parse(number)?));
        }
        if name == EVERYTHING || SPELT_OUT.iter().any(|start| name.starts_with(start)) {
            return Ok(name.into());
        }
        Ok(self.id(name)?.to_string())
    }

    /// Whether a tag on it is read. Scopes, clusters' names and Azure subnets take none, so only
    /// the policy and the command can hold them.
    pub fn takes_tags(&self, name: &str) -> bool {
        let estate = self.estate();
        let is_azure_subnet =
            |id: &ResourceId| id.group().is_some() && estate.subnets.contains_key(id);
        estate.find(name).is_ok_and(|id| !is_azure_subnet(&id))
    }

    /// Whether a finding is about this. A name that stands for nothing is taken as it is written.
    pub fn is_about(&self, finding: &Finding, name: &str) -> bool {
        let target = self.target(name).unwrap_or_else(|_| name.into());
        finding.resource.to_string().eq_ignore_ascii_case(&target)
    }
}

impl Rig {
    /// Runs `netmend hold` on anything that [`World::target`] knows.
    pub async fn hold(&self, name: &str) -> Result<(), Mistake> {
        Ok(self.engine().hold(self.hold_key(name)?.as_ref(), None, "").await?)
    }

    /// Runs `netmend resume` on anything that [`World::target`] knows.
    pub async fn resume(&self, name: &str) -> Result<(), Mistake> {
        self.engine()
            .resume(self.hold_key(name)?.as_ref(), netmend_engine::Reach::HoldAndBreakers)
            .await?;
        Ok(())
    }

    fn hold_key(&self, name: &str) -> Result<Option<Target>, Mistake> {
        let target = self.world.target(name)?;
        Ok((target != EVERYTHING).then(|| Target::parse(&target)))
    }
}
