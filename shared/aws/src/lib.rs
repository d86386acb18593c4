//! netmend's AWS adapter: EC2 and Route 53 as a [`Cloud`], the ledger on S3, and EventBridge.

mod api;
mod bus;
mod deployment;
mod ec2;
mod endpoint;
mod error;
mod http;
mod lambda;
mod ledger;
mod organization;
pub mod probe;
mod records;
mod retries;
mod route53;
mod secret;
mod services;
mod session;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use async_trait::async_trait;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use itertools::Itertools;
use netmend_core::id::{Account, Provider, Scope, TableId};
use netmend_core::inventory::{Listing, Query};
use netmend_core::policy::{self, Policy};
use netmend_core::step::Step;
use netmend_engine::clock::Timestamp;
use netmend_engine::cloud::{Cloud, CloudError};
use tokio::sync::OnceCell;

pub use crate::bus::Bus;
pub use crate::deployment::Deployed;
use crate::ec2::Ec2;
pub use crate::error::SetupError;
use crate::http::Http;
use crate::organization::Organizations;
use crate::route53::Route53;
use crate::session::Session;

/// Every account that the credentials and the policy's roles reach. Clients, connections and
/// credentials are made when they are first needed, and kept.
pub struct Aws {
    config: SdkConfig,
    http: Http,
    policy: Option<policy::Aws>,
    own: Session,
    own_account: OnceCell<Account>,
    roles: Cache<Account, Session>,
    ec2: Cache<Scope, Arc<Ec2>>,
    route53: Cache<Scope, Arc<Route53>>,
    organizations: OnceLock<Organizations>,
}

impl Aws {
    /// Takes its settings from the environment and the AWS profile, and makes no network call.
    pub async fn connect(policy: &Policy) -> Result<Self, SetupError> {
        // The SDK's own chain would end by asking the instance metadata service.
        let first = policy.aws.iter().flat_map(policy::Aws::named_regions).next().cloned();
        let region =
            Region::new(probe::home_region().await.or(first).unwrap_or("us-east-1".into()));
        let http = Http::default();
        let loader = aws_config::defaults(BehaviorVersion::latest());
        let config = loader.region(region).http_client(http.clone()).load().await;
        Self::new(policy, config, http)
    }

    /// The same with settings of the caller's own, which must include credentials and a region.
    pub fn with_config(policy: &Policy, config: SdkConfig) -> Result<Self, SetupError> {
        Self::new(policy, config, Http::default())
    }

    fn new(policy: &Policy, config: SdkConfig, http: Http) -> Result<Self, SetupError> {
        Ok(Self {
            own: Session::own(config.credentials_provider().ok_or(SetupError::NoProvider)?),
            config: api::configure(config, &http),
            http,
            policy: policy.aws.clone(),
            own_account: OnceCell::new(),
            roles: Cache::default(),
            ec2: Cache::default(),
            route53: Cache::default(),
            organizations: OnceLock::new(),
        })
    }

    /// Says whose the credentials are, which saves asking STS.
    pub fn set_own_account(&self, id: &str) {
        // An error means that it is known already.
        let _ = self.own_account.set(Account::new(Provider::Aws, id));
    }

    /// The region that it runs in, or is set to.
    fn home(&self) -> &str {
        self.config.region().map_or("us-east-1", AsRef::as_ref)
    }

    async fn own_account(&self) -> Result<&Account, CloudError> {
        self.own_account.get_or_try_init(|| self.own.account(&self.config)).await
    }

    /// Working credentials for an account. A call is never made with those of another, where an
    /// empty listing would pass for "nothing there".
    async fn session(&self, account: &Account) -> Result<Session, CloudError> {
        let session = match self.policy.as_ref().and_then(|aws| aws.role_for(account)) {
            Some(role) => self.roles.get(account, || self.own.assume(role, &self.config)),
            None if self.own_account().await? == account => self.own.clone(),
            None => {
                let policy = self.policy.as_ref().filter(|aws| !aws.excludes(account));
                let Some(organization) = policy.and_then(|aws| aws.organization.as_ref()) else {
                    return Err(CloudError::Denied(format!(
                        "the credentials are not for account {}, and `aws.roles` in the policy \
                         names no role there",
                        account.id
                    )));
                };
                let role = self.member_role(organization, account);
                self.roles.get(account, || self.own.assume(&role, &self.config))
            }
        };
        session.credentials().await?;
        Ok(session)
    }

    /// Settings for a client that acts as this identity in this region.
    fn at(&self, session: &Session, region: &str) -> SdkConfig {
        session.configure(&self.config).region(Region::new(region.to_owned())).build()
    }

    fn ec2(&self, session: &Session, account: &Account, region: &str) -> Arc<Ec2> {
        let make = || Arc::new(Ec2::new(&self.at(session, region), account));
        self.ec2.get(&Scope::aws(&account.id, region), make)
    }

    async fn route53(&self, scope: &Scope) -> Result<Arc<Route53>, CloudError> {
        let session = self.session(&scope.account).await?;
        let make = || Arc::new(Route53::new(&session.configure(&self.config).build()));
        Ok(self.route53.get(scope, make))
    }

    async fn service(&self, scope: &Scope) -> Result<Service, CloudError> {
        let account = &scope.account;
        Ok(match &scope.region {
            Some(region) => Service::Ec2(self.ec2(&self.session(account).await?, account, region)),
            None => Service::Route53(self.route53(scope).await?),
        })
    }
}

enum Service {
    Ec2(Arc<Ec2>),
    Route53(Arc<Route53>),
}

#[async_trait]
impl Cloud for Aws {
    /// No role is tried here, so one that cannot be assumed fails only its own account's reads.
    async fn accounts(&self) -> Result<Vec<Account>, CloudError> {
        let others = self.policy.iter().flat_map(policy::Aws::role_accounts).collect_vec();
        Ok([self.own_account().await?.clone()].into_iter().chain(others).unique().collect())
    }

    async fn members(&self) -> Result<Vec<Account>, CloudError> {
        match self.policy.as_ref().and_then(|aws| aws.organization.as_ref()) {
            Some(organization) => {
                self.own.credentials().await?;
                let make = || Organizations::new(&self.at(&self.own, self.home()));
                self.organizations.get_or_init(make).active_accounts(&organization.units).await
            }
            None => Ok(Vec::new()),
        }
    }

    async fn regions(&self, account: &Account) -> Result<Vec<String>, CloudError> {
        let session = self.session(account).await?;
        self.ec2(&session, account, self.home()).enabled_regions().await
    }

    async fn room(&self, scope: &Scope) {
        match self.service(scope).await {
            Ok(Service::Ec2(ec2)) => ec2.limits.backlog.room().await,
            Ok(Service::Route53(route53)) => route53.limits.backlog.room().await,
            // The first read reports it.
            Err(_) => {}
        }
    }

    fn now(&self) -> Option<Timestamp> {
        self.http.clock.now()
    }

    async fn read(&self, query: &Query) -> Result<Listing, CloudError> {
        match &query.scope.region {
            Some(region) => self.read_in(region, query).await,
            None => self.route53(&query.scope).await?.read(query).await,
        }
    }

    async fn write(
        &self,
        scope: &Scope,
        step: &Step,
        token: &str,
    ) -> Result<Option<TableId>, CloudError> {
        match self.service(scope).await? {
            Service::Ec2(ec2) => ec2.write(step, token).await,
            Service::Route53(route53) => route53.write(step).await.map(|()| None),
        }
    }
}

/// Values that are made once for each key, and cheap to clone.
#[derive(Debug)]
struct Cache<K, V>(Mutex<BTreeMap<K, V>>);

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Ord + Clone, V: Clone> Cache<K, V> {
    fn get(&self, key: &K, make: impl FnOnce() -> V) -> V {
        let mut values = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        values.entry(key.clone()).or_insert_with(make).clone()
    }
}
