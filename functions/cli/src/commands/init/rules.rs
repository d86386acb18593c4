//! The rules of a first policy, from what an audit found.

use std::collections::BTreeSet;

use itertools::Itertools;
use netmend_core::id::{Provider, ResourceId};
use netmend_core::model::{Kind, tag};
use netmend_core::policy::Policy;
use netmend_core::report::SetTag;
use netmend_core::snapshot::Snapshot;
use netmend_core::tags::Key;
use netmend_core::text::printable;
use netmend_core::views::audit::{Audit, Suggestion, Topic};
use netmend_core::views::clusters::{FoundCluster, Liveness};
use serde_json::json;

/// The most rules that a first policy gets, so that it stays readable.
const MOST_RULES: usize = 50;

struct Draft {
    name: String,
    why: String,
    selectors: Vec<(&'static str, String)>,
    values: Vec<(String, String)>,
}

/// TOML to put at the end of the policy. Each rule writes once the policy's `enforce` lists its features.
pub fn of(audit: &Audit) -> String {
    let gone = audit.clusters.iter().enumerate().filter(|(_, it)| it.state == Liveness::Gone);
    let drafts = repairs(audit).chain(gone.filter_map(|(index, it)| leftovers(audit, index, it)));
    let mut names = BTreeSet::new();
    let each = drafts.filter(Draft::is_literal).take(MOST_RULES).map(|mut draft| {
        let mut numbered = (2..).map(|n| format!("{}-{n}", draft.name));
        if !names.insert(draft.name.to_lowercase()) {
            draft.name = numbered.find(|it| names.insert(it.to_lowercase())).unwrap_or_default();
        }
        draft.to_toml()
    });
    let tags = audit.suggestions().into_iter().filter(|it| mends_by_itself(audit, it));
    let tags = tags.take(MOST_RULES).map(|it| entry(&it.resource, &it.key, &it.value));
    each.chain(tags).join("")
}

/// Whether a tag mends something, and is for one subnet or table, which no rule can single out.
fn mends_by_itself(audit: &Audit, tag: &Suggestion) -> bool {
    let mut mending = audit.about(Topic::Broken).flat_map(|it| &it.repair).flat_map(|it| &it.tags);
    Kind::of(&tag.resource) != Some(Kind::Network) && mending.any(|it| it.id == tag.resource)
}

fn entry(resource: &ResourceId, key: &str, value: &str) -> String {
    format!("\n[[tags]]\nresource = {}\nvalues = {{ {key} = {} }}\n", json!(resource), json!(value))
}

/// What a policy needs, for the deployed function to keep these repairs of one network as they are.
pub fn keeping(network: &ResourceId, tags: &[&SetTag], snapshot: &Snapshot) -> String {
    // A network's own tag wins over a rule's value, but not over a `[[tags]]` entry.
    let is_ruled = |it: &&SetTag| {
        let found = snapshot.resources(&it.scope).find(Kind::Network, &it.id);
        found.is_some_and(|vnet| tag(vnet.tags, &it.key.to_string()).is_none())
    };
    let (own, others): (Vec<_>, Vec<_>) = tags.iter().copied().partition(is_ruled);
    let draft = Draft {
        name: format!("keep-{}", printable(network.name())),
        why: format!("Keeps the pod routes of {} current.", printable(network.name())),
        selectors: vec![("networks", network.to_string())],
        values: own.iter().map(|it| (it.key.to_string(), it.value.clone())).collect(),
    };
    let entries = others.iter().map(|it| entry(&it.id, &it.key.to_string(), &it.value)).join("");
    // A rule with an `enforce` of its own would undo an earlier rule that protects the network.
    draft.to_toml() + &entries
}

/// On Azure the tags that mend a network go on the VNet, which a rule can single out.
fn repairs(audit: &Audit) -> impl Iterator<Item = Draft> {
    let is_for_vnet = |it: &Suggestion| {
        it.scope.provider() == Provider::Azure
            && Kind::of(&it.resource) == Some(Kind::Network)
            && it.key != Key::Cleanup.to_string()
    };
    let tags = audit.suggestions().into_iter().filter(is_for_vnet);
    let by_vnet = tags.into_group_map_by(|it| it.resource.clone()).into_iter();
    by_vnet.sorted_by(|a, b| a.0.cmp(&b.0)).map(|(vnet, tags)| Draft {
        name: format!("repair-{}", vnet.name()),
        why: format!("Keeps the pod routes of VNet {} in place.\n# It writes once enforce has \"associate\" and \"mirror\".", printable(vnet.name())),
        selectors: vec![("networks", vnet.to_string())],
        values: tags.into_iter().map(|it| (it.key, it.value)).collect(),
    })
}

fn leftovers(audit: &Audit, index: usize, cluster: &FoundCluster) -> Option<Draft> {
    let FoundCluster { name, scope, monthly_usd, .. } = cluster;
    audit.about(Topic::LeftBehind).find(|entry| entry.cluster == Some(index))?;
    let place = if scope.provider() == Provider::Aws { "accounts" } else { "subscriptions" };
    Some(Draft {
        name: format!("clean-up-{}", printable(name)),
        why: format!(
            "Cluster {} is gone, and what it left costs about ${monthly_usd:.2} a month.\n\
             # This rule deletes once enforce has \"cleanup\" and \"teardown\".",
            printable(name)
        ),
        selectors: vec![(place, scope.account.id.to_string()), ("clusters", name.clone())],
        values: vec![(Key::Cleanup.to_string(), "nat route-table dns teardown".to_owned())],
    })
}

impl Draft {
    /// A name is somebody's text. One with a wildcard in it would match other things too, and the
    /// policy may refuse another.
    fn is_literal(&self) -> bool {
        self.selectors.iter().all(|(_, name)| !name.contains(['*', '?']))
            && Policy::parse(format!("version = 1\n{}", self.to_toml()).as_bytes()).is_ok()
    }

    fn to_toml(&self) -> String {
        // A JSON string is a TOML string too.
        let selectors = self.selectors.iter().map(|(key, it)| format!("{key} = [{}]", json!(it)));
        let values = self.values.iter().map(|(key, it)| format!("{key} = {}", json!(it)));
        format!(
            "\n# {}\n[[rules]]\nname = {}\nmatch = {{ {} }}\nvalues = {{ {} }}\n",
            self.why,
            json!(self.name),
            { selectors }.join(", "),
            { values }.join(", "),
        )
    }
}
