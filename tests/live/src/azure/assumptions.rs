//! The open assumptions of docs/operating.md, each put to the cloud.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use jiff::SignedDuration;
use netmend_core::id::{Account, Provider};
use netmend_core::permissions::AzureRole;
use netmend_core::text::{count, list};
use netmend_engine::cloud::CloudError;
use netmend_engine::event::azure::OWN_REQUEST_PREFIX;
use reqwest::Method;
use serde_json::{Value, json};

use super::arm::Refusal;
use super::{Azure, items, same};
use crate::report::Answer::{self, DoesNotHold, Holds, Unanswered};
use crate::report::{Report, say};
use crate::wait::Wait;

pub async fn answer(azure: &Azure, wait: &Wait, report: &mut Report) {
    say("\nAnswer the open assumptions");
    let played = report.has_passed();
    let assumption = "Network deletions honour `If-Match`";
    report.answer(assumption, if_match(azure, wait).await);
    let assumption = "A subnet with a `serviceGateway` needs no further join action";
    report.answer(assumption, service_gateway(azure, wait).await);
    let assumption = "The events of netmend's own writes keep its request id";
    report.answer(assumption, request_id(azure, played, wait).await);
    let assumption = "The subscription's `permissions` list shows the role's read actions";
    report.answer(assumption, permissions(azure, played, wait).await);
    let assumption = "The handler's standard output reaches Application Insights";
    report.answer(assumption, standard_output(azure, wait).await);
}

async fn if_match(Azure { arm, network, .. }: &Azure, wait: &Wait) -> Result<Answer> {
    let id = &network.scratch_table;
    let write = async |propagate| {
        let table = arm.put(id, &network.scratch_table_body(propagate), wait).await?;
        table["etag"].as_str().map(str::to_owned).context("the scratch table has no ETag")
    };
    let (stale, fresh) = (write(true).await?, write(false).await?);
    ensure!(stale != fresh, "a write did not change the scratch table's ETag");

    let outcome = arm.delete(id, Some(&stale), wait).await;
    if arm.get(id).await?.is_none() {
        return Ok(DoesNotHold("A DELETE with a stale ETag deleted a route table".into()));
    }
    let refusal = outcome.err().context("ARM accepted the stale ETag, yet the table is there")?;
    if !refusal.downcast_ref().is_some_and(Refusal::is_precondition) {
        return Err(refusal);
    }
    // An ARM that refused every ETag would look the same so far.
    match arm.delete(id, Some(&fresh), wait).await {
        Ok(()) => Ok(Holds(
            "Deleting a route table failed with a stale ETag, and worked with the current one"
                .into(),
        )),
        Err(error) if error.downcast_ref().is_some_and(Refusal::is_precondition) => {
            Ok(DoesNotHold("A route table's DELETE was refused with its current ETag too".into()))
        }
        Err(error) => Err(error),
    }
}

/// A write cannot need an action that the provider does not define.
async fn service_gateway(azure: &Azure, wait: &Wait) -> Result<Answer> {
    wait.check()?;
    let path = "/providers/Microsoft.Authorization/providerOperations/Microsoft.Network";
    let found = azure.arm.query(Method::GET, path, &[("$expand", "resourceTypes")], None).await?;
    let kinds = items(&found["resourceTypes"]).iter().chain([&found]);
    let actions =
        kinds.flat_map(|kind| items(&kind["operations"])).flat_map(|it| it["name"].as_str());
    let actions = actions.filter(|it| it.to_lowercase().contains("servicegateway")).collect_vec();
    let role = AzureRole::new(&azure.widest_policy);
    let has = |action: &str| role.actions().iter().any(|it| it.eq_ignore_ascii_case(action));
    let lacks = |action: &&&str| action.to_lowercase().contains("join") && !has(action);
    let lacking = actions.iter().filter(lacks).collect_vec();
    Ok(if actions.is_empty() {
        Unanswered("The network provider lists no action for service gateways here".into())
    } else if lacking.is_empty() {
        let listed = count(actions.len(), "action");
        Holds(format!("Of the {listed} for service gateways, none is a join that the role lacks"))
    } else {
        DoesNotHold(format!("The provider defines {}, which netmend's role lacks", list(lacking)))
    })
}

/// Nobody but netmend writes the gateway's subnet by itself. The functions are sent only the event
/// that ends a write, so an id on the entry that starts it would not help them.
async fn request_id(azure: &Azure, played: bool, wait: &Wait) -> Result<Answer> {
    wait.check()?;
    ensure!(played, "It needs the plays to pass");
    let network = &azure.network;
    let path = format!(
        "{}/providers/Microsoft.Insights/eventtypes/management/values",
        network.subscription
    );
    // The margin is for a clock that is wrong.
    let margin = SignedDuration::from_hours(1);
    let is_the_end_of_a_write = |entry: &&Value| {
        same(&entry["resourceId"], &network.gateway_subnet)
            && same(
                &entry["operationName"]["value"],
                "Microsoft.Network/virtualNetworks/subnets/write",
            )
            && same(&entry["status"]["value"], "Succeeded")
    };
    let look = async || {
        let (from, to) = (azure.started - margin, jiff::Timestamp::now() + margin);
        let filter = format!(
            "eventTimestamp ge '{from:.0}' and eventTimestamp le '{to:.0}' and resourceGroupName eq '{}'",
            network.run
        );
        let entries = azure.arm.list(&path, &[("$filter", &filter)]).await?;
        let ids = entries.iter().filter(is_the_end_of_a_write);
        let ids =
            ids.map(|entry| entry["httpRequest"]["clientRequestId"].as_str().unwrap_or("none"));
        Ok(Some(ids.map(str::to_lowercase).collect_vec()).filter(|ids| !ids.is_empty()))
    };
    let ids = wait.until("netmend's write to show in the Activity Log", look).await?;
    Ok(match ids.iter().find(|id| !id.starts_with(OWN_REQUEST_PREFIX)) {
        None => Holds(format!("The Activity Log ends netmend's write with the id {}", list(&ids))),
        Some(id) => DoesNotHold(format!("The Activity Log ends netmend's write with the id: {id}")),
    })
}

async fn permissions(azure: &Azure, played: bool, wait: &Wait) -> Result<Answer> {
    // The plays read these in new groups, so the rights to do so come from the subscription.
    const USED: [&str; 3] = [
        "Microsoft.ContainerService/managedClusters/read",
        "Microsoft.Network/routeTables/read",
        "Microsoft.Network/virtualNetworks/read",
    ];
    wait.check()?;
    let role = AzureRole::new(&azure.widest_policy);
    let reads = role.actions().into_iter().filter(|it| it.ends_with("/read")).collect_vec();
    let subscription = Account::new(Provider::Azure, &azure.place.subscription);
    let missing = match azure.product.missing_actions(&subscription, reads.iter().copied()).await {
        // That is how the client reports a 404.
        Err(CloudError::Changed(cause)) => {
            return Ok(DoesNotHold(format!("No such list: {cause}")));
        }
        missing => missing?,
    };
    let used = missing.iter().filter(|action| played && USED.contains(action)).collect_vec();
    Ok(if missing.is_empty() {
        Holds(format!("For the suite's own credentials, it covers all {} of them", reads.len()))
    } else if used.is_empty() {
        Unanswered(format!(
            "It leaves out {}, which the credentials may really lack",
            list(missing)
        ))
    } else {
        DoesNotHold(format!("It leaves out {}, which the credentials have just used", list(used)))
    })
}

/// Log lines and notices are printed. Metrics travel in the handler's reply to the host, so they
/// show that it has been running even when nothing that it printed arrives.
async fn standard_output(azure: &Azure, wait: &Wait) -> Result<Answer> {
    wait.check()?;
    let component = azure.place.insights.as_ref();
    let component = component.context("It needs a deployed netmend, named with --insights")?;
    let query = "traces | where message startswith '{' | top 2000 by timestamp | project message";
    let body = json!({ "query": query, "timespan": "PT2H" });
    let found =
        azure.arm.query(Method::POST, &format!("{component}/query"), &[], Some(&body)).await?;
    let rows = found["tables"][0]["rows"].as_array().context("the reply has no table")?;
    let lines: Vec<Value> =
        rows.iter().filter_map(|row| serde_json::from_str(row[0].as_str()?).ok()).collect();
    // Errors may go to standard error, so they prove nothing here.
    let is_printed = |line: &&Value| same(&line["level"], "info") || line["netmend"] == "notice";
    let printed = lines.iter().filter(is_printed).count();
    Ok(if printed > 0 {
        Holds(format!(
            "It has {} that the handler printed in the last two hours",
            count(printed, "line")
        ))
    } else if lines.iter().any(|line| line["netmend"] == "metrics") {
        DoesNotHold(
            "It has the handler's metrics of the last two hours, but no printed line".into(),
        )
    } else {
        Unanswered("It has nothing from netmend in the last two hours. Is the app running?".into())
    })
}
