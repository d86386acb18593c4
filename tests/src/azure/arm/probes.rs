//! The lists that `init` and `doctor` read, answered from the server's settings.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Arm, Call, OTHER_SUBSCRIPTION, Reply, SUBSCRIPTION, Settings, TOKEN};

/// A synthetic subscription that is always listed and must not be used.
const DISABLED: &str = "00000000-0000-0000-0000-00000000000d";

impl Arm {
    /// Adds the lists of subscriptions, permissions and locks, until [`Arm::heal`].
    pub fn serve_probes(&self) {
        let shared = Arc::downgrade(&self.shared);
        self.before(move |_, call| answer(&shared.upgrade()?.settings.lock().unwrap(), call));
    }

    /// Adds a management group, with these subscriptions in a group below it, until [`Arm::heal`].
    /// Each descendant has a page of its own.
    pub fn manage(&self, group: &str, subscriptions: &[&str]) {
        let groups = "/providers/Microsoft.Management/managementGroups";
        let below = json!({ "id": format!("{groups}/below"), "type": "Microsoft.Management/managementGroups" });
        let each = subscriptions.iter().map(|id| {
            json!({ "id": format!("/subscriptions/{id}"), "type": "Microsoft.Management/managementGroups/subscriptions" })
        });
        let all: Vec<_> = [below].into_iter().chain(each).collect();
        let (path, url) = (format!("{groups}/{group}/descendants"), self.url().to_owned());
        self.before(move |_, call| {
            call.header("authorization").filter(|given| *given == format!("Bearer {TOKEN}"))?;
            call.query
                .get("api-version")
                .filter(|it| *it == "2020-05-01" && call.is("GET", &path))?;
            let page = call.query.get("$skiptoken").map_or(0, |it| it.parse().unwrap());
            let next = (page + 1 < all.len())
                .then(|| format!("{url}{path}?api-version=2020-05-01&$skiptoken={}", page + 1));
            Some(Reply::json(200, &json!({ "value": [all[page]], "nextLink": next })))
        });
    }
}

fn answer(settings: &Settings, call: &Call) -> Option<Reply> {
    call.header("authorization").filter(|given| *given == format!("Bearer {TOKEN}"))?;
    let path = call.path.to_lowercase();
    let (scope, list) =
        path.split_once("/providers/microsoft.authorization/").unwrap_or(("", &path));
    let (version, items): (_, Value) = match list {
        "/subscriptions" => {
            let all =
                [(SUBSCRIPTION, "Enabled"), (OTHER_SUBSCRIPTION, "Warned"), (DISABLED, "Disabled")];
            let item = |(id, state)| json!({ "subscriptionId": id, "displayName": "Synthetic\n[aws]", "state": state });
            ("2022-12-01", all.into_iter().map(item).collect())
        }
        "permissions" => {
            let actions = settings.role.clone().unwrap_or(vec!["*".into()]);
            ("2022-04-01", json!([{ "actions": actions, "notActions": settings.revoked }]))
        }
        "locks" => {
            let levels =
                [("ReadOnly", &settings.read_only_locks), ("CanNotDelete", &settings.delete_locks)];
            let locks = levels.into_iter().flat_map(|(level, scopes)| {
                scopes.iter().filter(|locked| locked.to_lowercase().starts_with(scope)).map(
                    move |locked| {
                        let id = format!("{locked}/providers/Microsoft.Authorization/locks/keep");
                        json!({ "id": id, "name": "keep", "properties": { "level": level } })
                    },
                )
            });
            ("2020-05-01", locks.collect())
        }
        _ => return None,
    };
    Some(match (&*call.method, call.query.get("api-version")) {
        ("GET", Some(asked)) if asked == version => Reply::json(200, &json!({ "value": items })),
        _ => Reply::error(400, "InvalidApiVersionParameter", &format!("Only GET at {version}.")),
    })
}
