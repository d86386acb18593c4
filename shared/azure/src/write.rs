//! Carrying out a step.
//!
//! A PUT replaces the whole resource, so each one sends back the JSON that was just read with one
//! thing changed, on condition that nobody has written since.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use itertools::Itertools;
use netmend_core::id::{ResourceId, Scope, SubnetId, TableId};
use netmend_core::ledger::route_name;
use netmend_core::model::{Kind, State, Tags};
use netmend_core::route::{Hop, Route, RouteChange};
use netmend_core::step::Step;
use netmend_core::text::printable;
use netmend_engine::cloud::CloudError::{self, Busy, Changed, Denied, Failed};
use serde_json::{Value, json};
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::arm::{Arm, Cause, Condition};
use crate::decode;

const ATTEMPTS: u32 = 4;

/// Lets one write at a time into each VNet or table. ARM would refuse or cancel a second.
#[derive(Default)]
pub struct Turns(Mutex<HashMap<ResourceId, Weak<Mutex<()>>>>);

impl Turns {
    async fn take(&self, id: &ResourceId) -> OwnedMutexGuard<()> {
        let mut turns = self.0.lock().await;
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(id).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(id.clone(), Arc::downgrade(&turn));
        drop(turns);
        turn.lock_owned().await
    }
}

/// What a fresh read calls for.
enum Edit {
    /// It already is as the step would leave it.
    Done,
    Replace {
        body: Value,
        etag: String,
    },
    Create(Value),
}

pub async fn write(
    arm: &Arm,
    turns: &Turns,
    scope: &Scope,
    step: &Step,
) -> Result<Option<TableId>, CloudError> {
    let unfit = || Failed(printable(&format!("cannot {step} in {scope}")).into_owned());
    let subject = step.target();
    let id = subject.id().ok_or_else(unfit)?;
    let owner =
        id.top_level().filter(|_| id.azure_scope().as_ref() == Some(scope)).ok_or_else(unfit)?;
    let _turn = turns.take(&owner).await;
    match (step, Kind::of(id)) {
        (Step::SetTable { subnet, before, after, .. }, Some(Kind::Subnet)) => {
            let after = after.as_ref().map(|table| table.id().ok_or_else(unfit)).transpose()?;
            let change = (before.as_deref(), after.map(|table| &table.0));
            update(arm, &owner, id, |vnet| repoint(existing(vnet, &owner)?, subnet, TABLE, change))
                .await?;
        }
        (Step::SetNat { subnet, before, after }, Some(Kind::Subnet)) => {
            let change = (before.as_deref(), after.as_deref());
            update(arm, &owner, id, |vnet| repoint(existing(vnet, &owner)?, subnet, NAT, change))
                .await?;
        }
        (Step::CreateLink { network, registers, tags, .. }, Some(Kind::Link)) => {
            let properties =
                json!({ "virtualNetwork": { "id": network }, "registrationEnabled": registers });
            let link = json!({ "location": "global", "tags": tags, "properties": properties });
            let create = |found: Option<_>| {
                Ok(found.map_or_else(|| Edit::Create(link.clone()), |_| Edit::Done))
            };
            update(arm, id, id, create).await?;
        }
        (Step::SetRoutes { changes, .. }, Some(Kind::Table)) => {
            update(arm, id, id, |table| set_routes(existing(table, id)?, id, changes)).await?;
        }
        (Step::CreateTable { table, location, tags, routes, .. }, Some(Kind::Table)) => {
            update(arm, id, id, |found| create_table(found, id, location, tags, routes)).await?;
            return Ok(table.id().cloned());
        }
        (
            Step::Delete { kind, etag, .. },
            Some(named @ (Kind::Table | Kind::Nat | Kind::Address | Kind::Zone | Kind::Link)),
        ) if named == *kind => {
            arm.delete(id, etag.as_deref().map_or(Condition::None, Condition::Matches)).await?;
        }
        _ => return Err(unfit()),
    }
    Ok(None)
}

/// Reads `source`, and writes to `target` what `edit` makes of it. Starts again from the read when
/// somebody else wrote in between, or when a fault hid the outcome.
async fn update(
    arm: &Arm,
    source: &ResourceId,
    target: &ResourceId,
    edit: impl Fn(Option<Value>) -> Result<Edit, CloudError>,
) -> Result<(), CloudError> {
    // After a fault the write may yet take effect, so no later error may claim that it did not.
    let mut fault = None;
    let mut attempt = 1;
    let error = loop {
        let outcome =
            match arm.get(source).await.map_err(|e| e.into_failure().into()).and_then(&edit) {
                Ok(Edit::Done) if fault.is_some() => return Ok(()),
                Ok(Edit::Done) => break changed(target, "another writer has made this change"),
                Ok(Edit::Replace { body, etag }) => {
                    arm.put(target, &body, Condition::Matches(&etag)).await
                }
                Ok(Edit::Create(body)) => arm.put(target, &body, Condition::Absent).await,
                Err(error) => break error,
            };
        match outcome {
            Ok(()) => return Ok(()),
            Err(error) if attempt < ATTEMPTS && error.cause == Cause::Stale => {}
            Err(error) if attempt < ATTEMPTS && error.cause == Cause::Fault => {
                tokio::time::sleep(arm.patience.pause * attempt).await;
                fault = Some(error.into());
            }
            Err(error) => break error.into(),
        }
        attempt += 1;
    };
    Err(fault.unwrap_or(error))
}

fn about(id: &ResourceId, what: &str) -> String {
    printable(&format!("{}: {what}", id.name())).into_owned()
}

fn changed(id: &ResourceId, what: &str) -> CloudError {
    Changed(about(id, what))
}

fn unreadable(id: &ResourceId, why: &str) -> CloudError {
    Failed(about(id, &format!("cannot use ARM's reply: {why}")))
}

fn existing(raw: Option<Value>, id: &ResourceId) -> Result<Value, CloudError> {
    raw.ok_or_else(|| changed(id, "it no longer exists"))
}

fn replace(body: Value, id: &ResourceId) -> Result<Edit, CloudError> {
    let etag = body["etag"].as_str().ok_or_else(|| unreadable(id, "it has no ETag"))?.to_owned();
    Ok(Edit::Replace { body, etag })
}

/// A subnet's property that refers to another resource, and the kind of that.
type Reference = (&'static str, Kind);

const TABLE: Reference = ("routeTable", Kind::Table);
const NAT: Reference = ("natGateway", Kind::Nat);

fn repoint(
    vnet: Value,
    id: &SubnetId,
    (property, kind): Reference,
    (before, after): (Option<&ResourceId>, Option<&ResourceId>),
) -> Result<Edit, CloudError> {
    let subnets = vnet["properties"]["subnets"].as_array();
    let mut subnets = subnets.ok_or_else(|| unreadable(id, "its VNet lists no subnets"))?.iter();
    let found = subnets.find(|subnet| decode::id(subnet).is_ok_and(|found| found == **id));
    let mut subnet = existing(found.cloned(), id)?;
    let properties = subnet["properties"].as_object_mut();
    let properties = properties.ok_or_else(|| unreadable(id, "it has no properties"))?;
    let current = properties.remove(property).filter(|it| !it.is_null());
    let current = current.map(|it| decode::id(&it)).transpose();
    let current = current.map_err(|why| unreadable(id, &why))?;
    if current.as_ref() == after {
        return Ok(Edit::Done);
    }
    if current.as_ref() != before {
        let now = current.as_ref().map_or("none", |it| it.name());
        return Err(changed(id, &format!("its {kind} is now {now}")));
    }
    // A subnet write cancels a running write of the VNet, such as Terraform's.
    let state = decode::state(&vnet);
    if state != State::Ready {
        return Err(Busy(about(id, &format!("its VNet is {state}"))));
    }
    properties.extend(after.map(|it| (property.into(), json!({ "id": it }))));
    replace(subnet, id)
}

fn routes_of<'a>(
    table: &'a Value,
    id: &ResourceId,
) -> Result<(&'a [Value], Vec<Route>), CloudError> {
    let raw = table["properties"]["routes"]
        .as_array()
        .ok_or_else(|| unreadable(id, "it lists no routes"))?;
    let routes = raw.iter().map(decode::raw_route).try_collect();
    Ok((raw, routes.map_err(|why| unreadable(id, &why))?))
}

fn set_routes(
    mut table: Value,
    id: &ResourceId,
    changes: &[RouteChange],
) -> Result<Edit, CloudError> {
    let (raw, routes) = routes_of(&table, id)?;
    // The same path under another name is somebody else's route.
    let has = |expected: &Option<Route>| {
        expected.iter().filter(|route| route.name.is_some()).all(|expected| {
            routes
                .iter()
                .any(|route| route.to == expected.to && name_key(route) == name_key(expected))
        })
    };
    if changes.iter().all(|change| change.is_done_in(&routes) && has(&change.after)) {
        return Ok(Edit::Done);
    }
    if let Some(change) =
        changes.iter().find(|change| !change.applies_to(&routes) || !has(&change.before))
    {
        let to = change.destination().map(ToString::to_string).unwrap_or_default();
        return Err(changed(id, &format!("its route to {to} has changed")));
    }
    // A table whose last write failed is put right by the next.
    let state = decode::state(&table);
    if !matches!(state, State::Ready | State::Failed) {
        return Err(Busy(about(id, &format!("it is {state}"))));
    }

    let touched =
        |route: &Route| changes.iter().any(|change| change.destination() == Some(&route.to));
    let kept = raw.iter().zip(&routes).filter(|(_, route)| !touched(route));
    let mut body: Vec<_> = kept.map(|(raw, _)| raw.clone()).collect();
    for after in changes.iter().filter_map(|change| change.after.as_ref()) {
        let replaced = routes.iter().find(|route| route.to == after.to);
        let name = after.name.as_ref().or(replaced.and_then(|route| route.name.as_ref()));
        add_route(&mut body, id, after, name)?;
    }
    table["properties"]["routes"] = body.into();
    replace(table, id)
}

fn name_key(route: &Route) -> Option<String> {
    route.name.as_deref().map(str::to_lowercase)
}

fn add_route(
    routes: &mut Vec<Value>,
    table: &ResourceId,
    route: &Route,
    name: Option<&String>,
) -> Result<(), CloudError> {
    let name = name.cloned().unwrap_or_else(|| route_name(&route.to));
    if routes
        .iter()
        .any(|other| other["name"].as_str().is_some_and(|n| n.eq_ignore_ascii_case(&name)))
    {
        return Err(Denied(about(
            table,
            &format!("another route is named {name}; rename that one"),
        )));
    }
    let mut properties = match &route.via {
        Hop::Ip(address) => {
            json!({ "nextHopType": "VirtualAppliance", "nextHopIpAddress": address })
        }
        Hop::Local => json!({ "nextHopType": "VnetLocal" }),
        Hop::Internet(_) => json!({ "nextHopType": "Internet" }),
        Hop::Other(kind) => json!({ "nextHopType": kind }),
        other => return Err(Denied(about(table, &format!("Azure cannot route via {other}")))),
    };
    properties["addressPrefix"] = route.to.to_string().into();
    routes.push(json!({ "name": name, "properties": properties }));
    Ok(())
}

/// ARM does not promise to honour `If-None-Match`, so the read before the PUT is the guard.
fn create_table(
    found: Option<Value>,
    id: &ResourceId,
    location: &str,
    tags: &Tags,
    routes: &[Route],
) -> Result<Edit, CloudError> {
    if let Some(table) = found {
        let (_, has) = routes_of(&table, id)?;
        let same = tags.iter().all(|(key, value)| table["tags"][key] == **value)
            && has.len() == routes.len()
            && routes.iter().all(|route| has.iter().any(|other| other.same_path(route)));
        return if same { Ok(Edit::Done) } else { Err(changed(id, "it already exists")) };
    }
    let mut body = Vec::new();
    routes.iter().try_for_each(|route| add_route(&mut body, id, route, route.name.as_ref()))?;
    let properties = json!({ "disableBgpRoutePropagation": false, "routes": body });
    Ok(Edit::Create(json!({ "location": location, "tags": tags, "properties": properties })))
}
