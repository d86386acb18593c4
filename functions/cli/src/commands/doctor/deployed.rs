//! `doctor --deployed`: whether the deployed function gets events, and what it can do with them.

use std::time::Duration;

use anyhow::{Result, bail};
use netmend_core::id::{Provider, Scope};
use netmend_core::policy::Policy;
use netmend_core::text;
use netmend_engine::Engine;
use netmend_engine::probe::{Deployment, Mark, Reach, Reading, Stopped};
use netmend_engine::selection::Selection;

use super::{Checks, Grade};
use crate::connect::{Broken, Client, Connection};
use crate::exit::usage;

#[cfg_attr(not(any(feature = "aws", feature = "azure")), expect(unused_variables))]
pub async fn examine(
    checks: &mut Checks,
    connection: &Connection,
    selection: &Selection,
    patience: Duration,
) -> Result<()> {
    let (engine, policy) = (&connection.engine, connection.policy());
    let aws = policy.aws.as_ref().and_then(|aws| aws.function.as_ref());
    let azure = policy.azure.as_ref().and_then(|azure| azure.function.as_ref());
    let name_of = |provider: &Provider| match provider {
        Provider::Aws => aws.map(|function| &*function.name),
        Provider::Azure => azure.map(|app| app.0.name()),
    };
    if connection.clients.iter().all(|(provider, _)| name_of(provider).is_none()) {
        bail!(usage!(
            "the policy does not say where the function is: use the Terraform module's `policy` \
             output, or set `function` under [aws] or [azure]"
        ));
    }
    for (provider, client) in &connection.clients {
        let Some(name) = name_of(provider) else { continue };
        checks.about(format_args!("Deployment {name} on {provider}"));
        let mark = match (client, aws, azure) {
            #[cfg(feature = "aws")]
            (Client::Aws(aws), Some(function), _) => {
                follow(checks, engine, &netmend_aws::Deployed { aws, function }, patience).await
            }
            #[cfg(feature = "azure")]
            (Client::Azure(azure), _, Some(app)) => match azure.deployment(app).await {
                Ok(deployed) => follow(checks, engine, &deployed, patience).await,
                Err(stopped) => Err(stopped),
            },
            (Client::Broken(Broken(cause)), ..) => {
                Err(Stopped { stage: None, cause: cause.to_string() })
            }
            #[cfg(any(feature = "aws", feature = "azure"))]
            _ => continue,
        };
        match mark {
            Ok(mark) => {
                let work = engine.backfill(selection).await.work.into_iter();
                let ours = work.map(|work| work.scope).filter(|it| it.provider() == *provider);
                report(checks, mark, policy, (selection, ours.collect()));
                // A probe passes a damaged book, and real work does not.
                if let Err(error) = engine.ledger()?.books().await {
                    checks.add("books", Grade::Failed, text::chain(&error));
                }
            }
            Err(Stopped { stage: Some(stage), cause }) => checks.add(stage, Grade::Failed, cause),
            Err(Stopped { stage: None, cause }) => checks.add("probe", Grade::Failed, cause),
        }
    }
    // A probe also passes a hold and a tripped breaker.
    super::status::examine(checks.about("Status"), connection, selection, Grade::Warning).await;
    Ok(())
}

#[cfg_attr(not(any(feature = "aws", feature = "azure")), expect(dead_code))]
async fn follow(
    checks: &mut Checks,
    engine: &Engine,
    deployment: &dyn Deployment,
    patience: Duration,
) -> Result<Mark, Stopped> {
    let mark = engine.follow_probe(deployment, patience).await?;
    for stage in deployment.stages() {
        checks.add(stage, Grade::Ok, "The probe got through.");
    }
    Ok(mark)
}

/// `expected` has the selected scopes of the policy that this command was given.
fn report(
    checks: &mut Checks,
    mark: Mark,
    policy: &Policy,
    (selection, expected): (&Selection, Vec<Scope>),
) {
    let ours = [env!("CARGO_PKG_VERSION").to_owned(), policy.digest()];
    for ((what, theirs), ours) in
        [("version", mark.version), ("policy", mark.policy)].iter().zip(ours)
    {
        if *theirs == ours {
            checks.add(what, Grade::Ok, format!("{theirs}, the same as here."));
        } else {
            checks.add(
                what,
                Grade::Warning,
                format!("The function has {theirs}, and this command has {ours}."),
            );
        }
    }
    checks.add("enforce", Grade::Ok, super::enforcement(&mark.enforce));
    let Reach { scopes, failures } = mark.reach.unwrap_or_default();
    for scope in expected.iter().filter(|scope| !scopes.contains_key(scope)) {
        checks.add("reads", Grade::Failed, format!("The function does not look after {scope}."));
    }
    failures.iter().for_each(|failure| checks.add("reads", Grade::Failed, failure));
    for (scope, reading) in scopes.iter().filter(|(scope, _)| selection.includes(scope)) {
        let (verdict, message) = match reading {
            Reading::Whole => (Grade::Ok, format!("The function can read {scope}.")),
            Reading::Failed(cause) => {
                (Grade::Failed, format!("The function cannot read {scope}: {cause}"))
            }
            Reading::OutOfTime => (
                Grade::Unchecked,
                format!("The function's time ran out before it had read {scope}."),
            ),
        };
        checks.add("reads", verdict, message);
    }
}
