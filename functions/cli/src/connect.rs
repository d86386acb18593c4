//! From the policy and the environment to an engine. Only the clouds that a command needs are set up.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use itertools::Itertools;
use netmend_core::id::{Account, Provider, Scope, TableId};
use netmend_core::inventory::{Listing, Query};
use netmend_core::ledger::PERSON;
use netmend_core::policy::Policy;
use netmend_core::step::Step;
use netmend_core::text;
use netmend_core::work::Work;
use netmend_engine::cloud::{Cloud, CloudError};
use netmend_engine::ledger::Ledger;
use netmend_engine::selection::Selection;
use netmend_engine::setup::{self, SetupError};
use netmend_engine::{Backfill, Engine};
use url::Url;

use crate::args::Global;
use crate::console::note;
use crate::exit::{Usage, usage};
use crate::progress::Spinner;
use crate::state;

pub const PROVIDERS: [Provider; 2] = [Provider::Aws, Provider::Azure];

pub fn policy(global: &Global) -> Result<Policy> {
    policy_at(global.policy())
}

pub fn policy_at(path: Option<&Path>) -> Result<Policy> {
    Ok(setup::policy(path).map_err(|error| Usage::of(&error))?)
}

/// There may be none, unless one was asked for by name.
pub fn policy_if_any(path: Option<&Path>) -> Result<Option<Policy>> {
    let is_named = path.is_some() || setup::variable("NETMEND_POLICY").is_some();
    match setup::policy(path) {
        Err(SetupError::NoPolicy(_)) if !is_named => Ok(None),
        policy => Ok(Some(policy.map_err(|error| Usage::of(&error))?)),
    }
}

/// Gives a policy that names no ledger the one that `fix` has kept, if there is one.
pub fn with_state_ledger(policy: Policy) -> Result<Policy> {
    let own = state::existing_ledger().filter(|_| matches!(ledger_url(&policy), Ok(None)));
    let Some(url) = own else { return Ok(policy) };
    note(format!("No ledger is named, so this uses the one that netmend fix keeps: {url}"));
    Ok(Policy { ledger: Some(url.into()), ..policy })
}

/// For the commands that follow `fix`, which may have had neither a policy nor a ledger.
pub fn policy_after_fix(path: Option<&Path>) -> Result<Policy> {
    with_state_ledger(
        policy_if_any(path)?.or_else(state::places).map_or_else(|| policy_at(path), Ok)?,
    )
}

pub fn ledger_url(policy: &Policy) -> Result<Option<Url>> {
    Ok(setup::ledger_url(policy).map_err(|error| Usage::of(&error))?)
}

/// One cloud's client.
#[derive(Clone)]
pub enum Client {
    #[cfg(feature = "aws")]
    Aws(Arc<netmend_aws::Aws>),
    #[cfg(feature = "azure")]
    Azure(Arc<netmend_azure_client::Azure>),
    /// It could not be set up. Every call fails with the cause, and the other cloud goes on.
    Broken(Broken),
}

#[derive(Clone)]
pub struct Broken(pub CloudError);

#[cfg_attr(not(any(feature = "aws", feature = "azure")), expect(unused_variables))]
impl Client {
    /// Makes no network call.
    pub async fn new(provider: Provider, policy: &Policy) -> Self {
        let client: Result<Self> = match provider {
            #[cfg(feature = "aws")]
            Provider::Aws => (netmend_aws::Aws::connect(policy).await)
                .map(|aws| Self::Aws(aws.into()))
                .map_err(Into::into),
            #[cfg(feature = "azure")]
            Provider::Azure => netmend_azure_client::Azure::connect(policy)
                .map(|azure| Self::Azure(azure.into()))
                .map_err(Into::into),
            #[cfg(not(all(feature = "aws", feature = "azure")))]
            _ => Err(anyhow::anyhow!("this netmend was built without its `{provider}` feature")),
        };
        client
            .unwrap_or_else(|error| Self::Broken(Broken(CloudError::Failed(format!("{error:#}")))))
    }

    pub fn cloud(&self) -> Arc<dyn Cloud> {
        match self.clone() {
            #[cfg(feature = "aws")]
            Self::Aws(aws) => aws,
            #[cfg(feature = "azure")]
            Self::Azure(azure) => azure,
            Self::Broken(broken) => Arc::new(broken),
        }
    }

    fn ledger(&self, url: &Url) -> Result<Ledger> {
        match self {
            #[cfg(feature = "aws")]
            Self::Aws(aws) => Ok(aws.ledger(url)?),
            #[cfg(feature = "azure")]
            Self::Azure(azure) => Ok(azure.ledger(url)?),
            Self::Broken(Broken(cause)) => Err(cause.clone().into()),
        }
    }
}

#[async_trait]
impl Cloud for Broken {
    async fn accounts(&self) -> Result<Vec<Account>, CloudError> {
        Err(self.0.clone())
    }

    async fn read(&self, _: &Query) -> Result<Listing, CloudError> {
        Err(self.0.clone())
    }

    async fn write(&self, _: &Scope, _: &Step, _: &str) -> Result<Option<TableId>, CloudError> {
        Err(self.0.clone())
    }
}

pub struct Connection {
    pub engine: Engine,
    pub clients: Vec<(Provider, Client)>,
    pub spinner: Spinner,
}

impl Connection {
    pub async fn open(global: &Global, selection: &Selection) -> Result<Self> {
        Self::with_policy(policy(global)?, selection).await
    }

    /// For commands that cannot work without a ledger.
    pub async fn with_ledger(global: &Global, selection: &Selection) -> Result<Self> {
        let connection = Self::open(global, selection).await?;
        connection.need_ledger()?;
        Ok(connection)
    }

    /// The same for the commands that follow `fix`.
    pub async fn after_fix(path: Option<&Path>) -> Result<Self> {
        let connection = Self::with_policy(policy_after_fix(path)?, &Selection::default()).await?;
        connection.need_ledger()?;
        Ok(connection)
    }

    pub fn need_ledger(&self) -> Result<&Ledger> {
        Ok(self.engine.ledger().map_err(|error| Usage::of(&error))?)
    }

    pub async fn with_policy(policy: Policy, selection: &Selection) -> Result<Self> {
        let connection = Self::without_ledger(policy, selection).await?;
        let ledger = connection.open_ledger().await?;
        Ok(connection.using(ledger))
    }

    pub async fn without_ledger(policy: Policy, selection: &Selection) -> Result<Self> {
        check_filters(&policy, selection)?;
        let mut clients = Vec::new();
        for provider in PROVIDERS {
            if policy.names(provider) && selection.includes_cloud(provider) {
                clients.push((provider, Client::new(provider, &policy).await));
            }
        }
        let user = if cfg!(windows) { "USERNAME" } else { "USER" };
        let (spinner, engine) =
            (Spinner::default(), Engine::new(policy).with_actor(setup::actor(PERSON, user)));
        let reporter = spinner.clone();
        let engine = engine.with_progress(move |progress| reporter.report(progress));
        let engine = (clients.iter()).fold(engine, |engine, (provider, client)| {
            engine.with_cloud(*provider, client.cloud())
        });
        check_accounts(selection, &engine).await?;
        Ok(Self { engine, clients, spinner })
    }

    async fn open_ledger(&self) -> Result<Option<Ledger>> {
        let Some(url) = ledger_url(self.policy())? else { return Ok(None) };
        let ledger = open_ledger(&url, self.policy(), &self.clients).await;
        ledger.map(Some).with_context(|| usage!("cannot open the ledger {url}"))
    }

    /// The ledger, if one is named and all of it can be read.
    pub async fn readable_ledger(&self) -> Result<Option<Ledger>> {
        let Some(ledger) = self.open_ledger().await? else { return Ok(None) };
        ledger.holds().await?;
        ledger.books().await?;
        Ok(Some(ledger))
    }

    pub fn using(self, ledger: Option<Ledger>) -> Self {
        Self { engine: ledger.into_iter().fold(self.engine, Engine::with_ledger), ..self }
    }

    pub fn policy(&self) -> &Policy {
        self.engine.policy()
    }

    /// The scopes of `work` that the engine would drop without a word, as a function should.
    pub async fn out_of_reach(&self, work: &[Work]) -> Vec<Scope> {
        let mut outside = Vec::new();
        for scope in work.iter().map(|work| &work.scope).unique() {
            let has_client = self.clients.iter().any(|(provider, _)| *provider == scope.provider());
            let accounts = self.engine.known_accounts(scope.provider());
            // The run will report a failure to list them.
            let reached = has_client
                && self.policy().may_cover(scope)
                && accounts.await.map_or(true, |all| all.contains(&scope.account));
            outside.extend((!reached).then(|| scope.clone()));
        }
        outside
    }
}

async fn open_ledger(url: &Url, policy: &Policy, clients: &[(Provider, Client)]) -> Result<Ledger> {
    let provider = match url.scheme() {
        "s3" => Provider::Aws,
        "az" => Provider::Azure,
        _ => return Ok(Ledger::folder(url)?),
    };
    match clients.iter().find(|(have, _)| *have == provider) {
        Some((_, client)) => client.ledger(url),
        None => Client::new(provider, policy).await.ledger(url),
    }
}

/// A slip in a filter must not pass for a clean plan.
fn check_filters(policy: &Policy, selection: &Selection) -> Result<()> {
    let regions = policy.aws.iter().flat_map(|aws| &aws.regions).map(String::as_str).collect_vec();
    let lists = [
        ("region", &selection.regions, regions, policy.has_all_regions()),
        (
            "subscription",
            &selection.subscriptions,
            policy.subscriptions().collect(),
            policy.has_members(Provider::Azure),
        ),
    ];
    for (what, wanted, named, _) in lists.into_iter().filter(|(.., is_open)| !is_open) {
        let is_named =
            |typed: &str| named.iter().any(|name| typed.trim().eq_ignore_ascii_case(name));
        if let Some(typed) = wanted.iter().find(|typed| !is_named(typed)) {
            let hint = text::suggestion(typed, named.iter().copied());
            bail!(usage!("the policy does not name the {what} {typed:?}.{hint}"));
        }
    }
    let named = PROVIDERS.into_iter().filter(|provider| policy.names(*provider)).collect_vec();
    ensure!(!named.is_empty(), usage!("the policy names no cloud: add [aws] or [azure] to it"));
    let selected = named.iter().any(|provider| selection.includes_cloud(*provider));
    ensure!(selected, usage!("the filters leave out every cloud that the policy names"));
    Ok(())
}

/// The same for the places that are known only once there are credentials.
async fn check_accounts(selection: &Selection, engine: &Engine) -> Result<()> {
    let (policy, Selection { accounts, subscriptions, regions, .. }) = (engine.policy(), selection);
    let has_aws = policy.names(Provider::Aws) && selection.includes_cloud(Provider::Aws);
    ensure!(accounts.is_empty() || has_aws, usage!("--account is for AWS, which is left out"));
    for (provider, ids) in [(Provider::Aws, accounts), (Provider::Azure, subscriptions)] {
        for id in ids {
            // The run will report a failure to list them.
            let Ok(reached) = engine.known_accounts(provider).await else { break };
            let problem = match provider {
                Provider::Aws => usage!("neither the credentials nor a role reach account {id:?}"),
                Provider::Azure => {
                    usage!("the policy's management groups have no subscription {id:?}")
                }
            };
            ensure!(reached.contains(&Account::new(provider, id)), problem);
        }
    }
    if policy.has_all_regions() && !regions.is_empty() {
        let places = Selection { networks: Vec::new(), ..selection.clone() };
        let Backfill { work, failures } = engine.backfill(&places).await;
        for region in regions.iter().filter(|_| failures.is_empty()) {
            let mut enabled = work.iter().filter_map(|work| work.scope.region.as_deref());
            let is_enabled = enabled.any(|it| it.eq_ignore_ascii_case(region.trim()));
            ensure!(is_enabled, usage!("no account has the region {region:?} enabled"));
        }
    }
    Ok(())
}
