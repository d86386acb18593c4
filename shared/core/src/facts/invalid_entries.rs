//! The policy's `[[tags]]` entries that cannot do what they say.

use super::Facts;
use super::view::{Known, all};
use crate::id::{Account, Meaning, Provider, ResourceId, Target};
use crate::model::{Kind, Tags};
use crate::policy::PolicyTags;
use crate::report::evidence::Invalid;
use crate::tags::{Key, Settings};

pub struct InvalidEntry<'a> {
    pub resource: &'a Target,
    pub why: Invalid,
}

impl<'a> Facts<'a> {
    pub fn invalid_entries(&self, account: &Account) -> Vec<Known<InvalidEntry<'a>>> {
        let check = |entry: &'a PolicyTags| {
            let why = self.why_invalid(account, entry).transpose()?;
            Some(why.map(|why| InvalidEntry { resource: &entry.resource, why }))
        };
        self.policy.tags.iter().filter_map(check).collect()
    }

    fn why_invalid(&self, account: &Account, entry: &PolicyTags) -> Known<Option<Invalid>> {
        let settings = Settings::read(&Tags::new(), [&entry.values]);
        let holds = settings.hold(self.now).is_some() || settings.problem_with(Key::Hold).is_some();
        let names_something = match entry.resource.meaning() {
            _ if !self.policy.could_mean(&entry.resource) => false,
            Meaning::Resource(id) => self.can_be_id(account, id, holds)?,
            Meaning::Nothing => false,
            Meaning::Cloud(_) | Meaning::Account(_) | Meaning::Region(_) | Meaning::Cluster(_) => {
                let hold = Key::Hold.to_string();
                let only_holds =
                    entry.values.keys().all(|key| key.trim().eq_ignore_ascii_case(&hold));
                return Ok((!only_holds).then_some(Invalid::OnlyHolds));
            }
        };
        Ok((!names_something).then_some(Invalid::NoResource { holds }))
    }

    /// A name such as `vpc-prod` looks like an AWS id, so a doubtful one must be found to count.
    fn can_be_id(&self, account: &Account, id: &ResourceId, holds: bool) -> Known<bool> {
        let Some(kind) = Kind::judged_by_form(id).filter(|kind| kind.spec().takes_holds()) else {
            return Ok(false);
        };
        if id.provider() == Provider::Azure || id.is_certain() {
            return Ok(true);
        }
        if account.provider == Provider::Azure {
            // A plan for Azure cannot look in AWS. It leaves the entry to the plan that can, unless
            // a hold is at stake: `nat-prod` may well be the name of something here.
            let has_it = |scope| self.view.seen(scope).find(kind, id).is_some();
            let is_seen = || self.view.scopes().any(has_it);
            return Ok(self.policy.names(Provider::Aws) && (!holds || is_seen()));
        }
        let scopes = self.policy.scopes_of(account);
        let places = scopes.iter().filter(|scope| kind.occurs_in(scope));
        let found = all(places.map(|scope| self.view.resource(scope, kind, id)))?;
        Ok(found.iter().any(Option::is_some))
    }
}
