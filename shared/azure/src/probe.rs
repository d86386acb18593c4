//! What the credentials can see and do, and what is locked. Every request here is a GET.

use netmend_core::id::{Account, ResourceId};
use netmend_engine::cloud::CloudError;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use wildmatch::WildMatch;

use crate::Azure;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Subscription {
    pub subscription_id: String,
    #[serde(default)]
    pub display_name: String,
    state: Option<String>,
}

#[derive(Debug)]
pub struct Lock {
    pub name: String,
    /// It covers everything below this.
    pub scope: ResourceId,
    /// Otherwise it stops deletions only.
    pub read_only: bool,
}

/// What one of the caller's roles grants. Its exceptions do not bind the other roles.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Grant {
    actions: Vec<String>,
    not_actions: Vec<String>,
}

impl Grant {
    fn allows(&self, action: &str) -> bool {
        let covers = |patterns: &[String]| {
            patterns.iter().any(|pattern| WildMatch::new_case_insensitive(pattern).matches(action))
        };
        covers(&self.actions) && !covers(&self.not_actions)
    }
}

impl Azure {
    /// The subscriptions that the credentials can see, without the disabled ones.
    pub async fn visible_subscriptions(&self) -> Result<Vec<Subscription>, CloudError> {
        let mut all: Vec<Subscription> = self.items("/subscriptions").await?;
        all.retain(|found| !matches!(found.state.as_deref(), Some("Disabled" | "Deleted")));
        Ok(all)
    }

    /// Those of `actions` that no role on the whole subscription grants. Deny assignments and roles
    /// on single groups do not show here.
    pub async fn missing_actions<'a>(
        &self,
        subscription: &Account,
        actions: impl IntoIterator<Item = &'a str>,
    ) -> Result<Vec<&'a str>, CloudError> {
        let grants: Vec<Grant> = self.items(&authorization(subscription, "permissions")).await?;
        let missing = |action: &&str| !grants.iter().any(|grant| grant.allows(action));
        Ok(actions.into_iter().filter(missing).collect())
    }

    /// The locks on the subscription and on everything in it.
    pub async fn locks(&self, subscription: &Account) -> Result<Vec<Lock>, CloudError> {
        #[derive(Deserialize)]
        struct Listed {
            id: String,
            name: String,
            properties: Properties,
        }
        #[derive(Deserialize)]
        struct Properties {
            level: String,
        }
        let listed: Vec<Listed> = self.items(&authorization(subscription, "locks")).await?;
        let locks = listed.into_iter().map(|Listed { id, name, properties }| Lock {
            name,
            // The id is the scope and then /providers/Microsoft.Authorization/locks/NAME.
            scope: ResourceId::new(id.rsplitn(5, '/').last().unwrap_or_default()),
            read_only: properties.level.eq_ignore_ascii_case("ReadOnly"),
        });
        Ok(locks.collect())
    }

    async fn items<T: DeserializeOwned + Send>(&self, path: &str) -> Result<Vec<T>, CloudError> {
        let mut items = Vec::new();
        let keep = |item| {
            items.push(serde_json::from_value(item).map_err(|error| error.to_string())?);
            Ok(())
        };
        self.arm.list(path, keep).await?;
        Ok(items)
    }
}

fn authorization(subscription: &Account, list: &str) -> String {
    format!("/subscriptions/{}/providers/Microsoft.Authorization/{list}", subscription.id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grant_matches_wildcards_in_any_case_less_its_exceptions() {
        let grant = Grant {
            actions: vec!["*/read".into(), "microsoft.network/*".into()],
            not_actions: vec!["Microsoft.Network/*/Delete".into()],
        };
        assert!(grant.allows("Microsoft.Compute/virtualMachines/read"));
        assert!(grant.allows("Microsoft.Network/routeTables/join/action"));
        assert!(!grant.allows("Microsoft.Network/routeTables/delete"));
        assert!(!grant.allows("Microsoft.Compute/virtualMachines/write"));
    }
}
