//! The resources, and the parts of them that ARM derives: ids, ETags and back-references.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use itertools::Itertools;
use serde_json::{Value, json};

use super::metrics::Packet;

#[derive(Default)]
pub struct Store {
    /// By lower-case id. Subnets, peerings and routes are inside their parents.
    pub resources: BTreeMap<String, Value>,
    /// The subnets and NAT gateways that refer to each resource.
    users: BTreeMap<String, BTreeSet<String>>,
    pub operations: Vec<Operation>,
    pub events: Vec<Value>,
    pub packets: Vec<Packet>,
    serial: u64,
}

/// A write that has been accepted.
pub struct Operation {
    /// The stored resource that is `Updating` or `Deleting` meanwhile.
    pub id: String,
    pub deletes: bool,
    pub polls_left: usize,
    pub started: Instant,
    /// Raised when it ends, so `None` from then on.
    pub event: Option<Value>,
    /// The code and message that it ends with, having changed nothing.
    pub error: Option<(&'static str, String)>,
}

const INLINE: [&str; 3] = ["subnets", "routes", "virtualNetworkPeerings"];

pub fn name(id: &str) -> &str {
    id.rsplit('/').next().unwrap()
}

/// The id two segments up: a subnet's VNet, a link's zone.
pub fn parent(id: &str) -> &str {
    id.rsplitn(3, '/').last().unwrap()
}

/// The resource type of an id or a collection, such as `Microsoft.Network/virtualNetworks/subnets`.
pub fn type_of(path: &str) -> String {
    match path.rsplit_once("/providers/").and_then(|(_, rest)| rest.split_once('/')) {
        Some((provider, rest)) => format!("{provider}/{}", rest.split('/').step_by(2).join("/")),
        None => "Microsoft.Resources/subscriptions/resourceGroups".into(),
    }
}

/// Whether `id` is `scope` or lies below it.
pub fn within(id: &str, scope: &str) -> bool {
    format!("{id}/").to_lowercase().starts_with(&format!("{scope}/").to_lowercase())
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// An event in the Event Grid schema. `verb` is `Write` or `Delete`; `result`, `Success` or `Failure`.
pub fn event(id: &str, verb: &str, result: &str, app: &str, request_id: &str) -> Value {
    json!({
        "id": format!("event-{:016x}", fastrand::u64(..)),
        "subject": id,
        "eventType": format!("Microsoft.Resources.Resource{verb}{result}"),
        "eventTime": jiff::Timestamp::now(),
        "dataVersion": "2",
        "data": {
            "claims": { "appid": app, "ipaddr": "203.0.113.77" },
            "httpRequest": { "clientRequestId": request_id },
            "operationName": format!("{}/{}", type_of(id), verb.to_lowercase()),
            "resourceUri": id,
        },
    })
}

impl Store {
    /// What a GET returns.
    pub fn get(&self, id: &str) -> Option<Value> {
        let key = id.to_lowercase();
        let Some(stored) = self.resources.get(&key) else {
            let properties = &self.resources.get(parent(&key))?["properties"];
            let mut children = INLINE.iter().flat_map(|list| items(&properties[list]));
            return children.find(|child| text(&child["id"]).to_lowercase() == key).cloned();
        };
        let mut body = stored.clone();
        // With no user the key is absent, not empty.
        if let Some(users) = self.users.get(&key).filter(|users| !users.is_empty()) {
            let mut users = users.iter().map(|id| json!({ "id": id }));
            if key.contains("/publicipaddresses/") {
                body["properties"]["natGateway"] = users.next().unwrap();
            } else {
                body["properties"]["subnets"] = users.collect();
            }
        }
        Some(body)
    }

    /// Replaces a resource, or one subnet or route, and returns the id of what is stored.
    pub fn put(&mut self, id: &str, mut body: Value, state: &str) -> String {
        body["name"] = name(id).into();
        let list = id.rsplit('/').nth(1).unwrap();
        if let Some(list) = INLINE.iter().find(|inline| inline.eq_ignore_ascii_case(list)) {
            let mut owner = self.resources[&parent(id).to_lowercase()].clone();
            let mut children = items(&owner["properties"][list]).to_vec();
            match children.iter_mut().find(|old| text(&old["name"]).eq_ignore_ascii_case(name(id)))
            {
                Some(old) => *old = body,
                None => children.push(body),
            }
            owner["properties"][list] = children.into();
            return self.put(parent(id), owner, state);
        }

        let key = id.to_lowercase();
        let old = self.resources.remove(&key).unwrap_or_default();
        self.serial += 1;
        body["id"] = old["id"].as_str().unwrap_or(id).into();
        body["type"] = type_of(id).into();
        let uid = if key.contains("/privatednszones/") { "internalId" } else { "resourceGuid" };
        let fresh = format!("00000000-0000-4000-8000-{:012}", self.serial);
        body["properties"][uid] = old["properties"][uid].as_str().unwrap_or(&fresh).into();
        if !key.contains("/virtualnetworks/") {
            body["properties"].as_object_mut().unwrap().retain(|key, _| key != "subnets");
        }
        if key.contains("/publicipaddresses/") {
            body["properties"].as_object_mut().unwrap().remove("natGateway");
        }
        self.resources.insert(key.clone(), body);
        self.touch(&key, Some(state));
        self.relink(&old, &self.resources[&key].clone());
        key
    }

    /// Removes a resource with everything below it.
    pub fn remove(&mut self, id: &str) {
        let doomed: Vec<_> = self.resources.keys().filter(|key| within(key, id)).cloned().collect();
        for key in doomed {
            let old = self.resources.remove(&key).unwrap();
            self.relink(&old, &Value::Null);
        }
    }

    /// Gives a resource a new ETag, which its subnets or routes share, and perhaps a new state.
    pub fn touch(&mut self, key: &str, state: Option<&str>) {
        self.serial += 1;
        let Some(body) = self.resources.get_mut(key) else { return };
        let etag = match (key.contains("/privatednszones/"), key.contains("/virtualnetworklinks/"))
        {
            (true, true) => format!("\"{}\"", self.serial),
            (true, false) => self.serial.to_string(),
            _ => format!("W/\"{}\"", self.serial),
        };
        body["etag"] = etag.clone().into();
        if let Some(state) = state {
            body["properties"]["provisioningState"] = state.into();
        }
        let (id, state) = (body["id"].clone(), body["properties"]["provisioningState"].clone());
        for list in INLINE {
            let children = body["properties"].get_mut(list).and_then(Value::as_array_mut);
            for child in children.into_iter().flatten() {
                child["id"] = format!("{}/{list}/{}", text(&id), text(&child["name"])).into();
                child["etag"] = etag.clone().into();
                child["properties"]["provisioningState"] = state.clone();
            }
        }
    }

    fn relink(&mut self, old: &Value, new: &Value) {
        let (old, new) = (references(old), references(new));
        for reference @ (target, user) in old.symmetric_difference(&new) {
            let users = self.users.entry(target.clone()).or_default();
            if new.contains(reference) {
                users.insert(user.clone());
            } else {
                users.remove(user);
            }
            self.touch(target, None);
        }
    }

    pub fn finish(&mut self, index: usize) {
        let operation = &mut self.operations[index];
        let Some(event) = operation.event.take() else { return };
        let id = operation.id.clone();
        match (&operation.error, operation.deletes) {
            (Some(_), _) => return,
            (None, true) => self.remove(&id),
            (None, false) => self.touch(&id, Some("Succeeded")),
        }
        self.events.push(event);
    }
}

/// Each resource that `body` uses, in lower case, with the id of the part that uses it.
fn references(body: &Value) -> BTreeSet<(String, String)> {
    let properties = &body["properties"];
    let of_subnets = items(&properties["subnets"]).iter().flat_map(|subnet| {
        ["routeTable", "natGateway"].map(|key| (&subnet["properties"][key], subnet))
    });
    let addresses = items(&properties["publicIpAddresses"]).iter().map(|address| (address, body));
    (of_subnets.chain(addresses))
        .filter_map(|(to, from)| {
            Some((to["id"].as_str()?.to_lowercase(), text(&from["id"]).into()))
        })
        .collect()
}
