//! Typed resource ids, and the places that resources live in.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// An AWS resource id or an ARM path.
///
/// ARM spells one id in several ways, so ids compare without regard to case. The spelling that was
/// read is kept for display and for requests.
#[derive(Clone, Deserialize)]
#[serde(from = "Cow<str>")]
pub struct ResourceId {
    text: Arc<str>,
    key: Arc<str>,
}

impl ResourceId {
    pub fn new(text: &str) -> Self {
        let text: Arc<str> = text.trim().trim_end_matches('/').into();
        let lower = text.to_lowercase();
        let key = if *lower == *text { text.clone() } else { lower.into() };
        Self { text, key }
    }

    /// Reads an id as a person gives it: bare, as an ARN, or as `/hostedzone/ID`.
    pub fn parse(text: &str) -> Self {
        let text = text.trim();
        let starts = |prefix: &str| {
            text.get(..prefix.len()).is_some_and(|head| head.eq_ignore_ascii_case(prefix))
        };
        if starts("arn:") || starts("/hostedzone/") {
            Self::new(Self::new(text).name())
        } else {
            Self::new(text)
        }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The lower-case form that comparisons use.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The last segment of an ARM path, or the whole of an AWS id.
    pub fn name(&self) -> &str {
        self.text.rsplit('/').next().unwrap_or(&self.text)
    }

    pub fn provider(&self) -> Provider {
        if self.key.starts_with("/subscriptions/") { Provider::Azure } else { Provider::Aws }
    }

    /// The subscription that an ARM path is in.
    pub fn azure_scope(&self) -> Option<Scope> {
        let subscription = self.key.strip_prefix("/subscriptions/")?.split('/').next()?;
        Some(Scope::azure(subscription))
    }

    /// The resource group that an ARM path is in, or is.
    pub fn group(&self) -> Option<GroupId> {
        (self.provider() == Provider::Azure && self.key.split('/').nth(3) == Some("resourcegroups"))
            .then(|| self.first_segments(4))?
            .map(GroupId)
    }

    /// The top-level resource of an ARM path: a subnet's VNet, a route's table, a link's zone.
    pub fn top_level(&self) -> Option<ResourceId> {
        self.group()?;
        (self.key.split('/').nth(5) == Some("providers")).then(|| self.first_segments(8))?
    }

    fn first_segments(&self, count: usize) -> Option<ResourceId> {
        let segments: Vec<_> = self.text.split('/').take(count + 1).collect();
        (segments.len() == count + 1 && segments.iter().skip(1).all(|s| !s.is_empty()))
            .then(|| Self::new(&segments.join("/")))
    }

    /// Whether this can only be an id. `nat-a` and `subnet-private` are names that people give.
    pub fn is_certain(&self) -> bool {
        let serial = self.key.rsplit('-').next().unwrap_or_default();
        self.provider() == Provider::Azure
            || (self.kind().is_some()
                && serial.len() >= 8
                && serial.chars().all(|c| c.is_ascii_hexdigit()))
    }

    /// What the id names, judged by its form alone.
    pub fn kind(&self) -> Option<Kind> {
        if self.provider() == Provider::Aws {
            return match self.key.split_once('-') {
                Some(("vpc", _)) => Some(Kind::Network),
                Some(("subnet", _)) => Some(Kind::Subnet),
                Some(("rtb", _)) => Some(Kind::Table),
                Some(("nat", _)) => Some(Kind::Nat),
                Some(("eipalloc", _)) => Some(Kind::Address),
                _ => None,
            };
        }
        let segments: Vec<_> = self.key.split('/').skip(3).collect();
        match segments[..] {
            ["resourcegroups", _] => Some(Kind::Group),
            ["resourcegroups", _, "providers", provider, ref rest @ ..] => match (provider, rest) {
                ("microsoft.containerservice", ["managedclusters", _]) => Some(Kind::Cluster),
                ("microsoft.network", rest) => match rest {
                    ["virtualnetworks", _] => Some(Kind::Network),
                    ["virtualnetworks", _, "subnets", _] => Some(Kind::Subnet),
                    ["routetables", _] => Some(Kind::Table),
                    ["natgateways", _] => Some(Kind::Nat),
                    ["publicipaddresses", _] => Some(Kind::Address),
                    ["privatednszones", _] => Some(Kind::Zone),
                    ["privatednszones", _, "virtualnetworklinks", _] => Some(Kind::Link),
                    ["applicationgateways", _] => Some(Kind::Gateway),
                    _ => None,
                },
                _ => None,
            },
            _ => None,
        }
    }
}

impl From<Cow<'_, str>> for ResourceId {
    fn from(text: Cow<'_, str>) -> Self {
        Self::new(&text)
    }
}

impl Serialize for ResourceId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl PartialEq for ResourceId {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Eq for ResourceId {}

impl Ord for ResourceId {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key.cmp(&other.key)
    }
}

impl PartialOrd for ResourceId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for ResourceId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key.hash(state);
    }
}

impl fmt::Display for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl fmt::Debug for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

macro_rules! typed_ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub ResourceId);

        impl $name {
            pub fn new(text: &str) -> Self {
                Self(ResourceId::new(text))
            }
        }

        impl Deref for $name {
            type Target = ResourceId;

            fn deref(&self) -> &ResourceId {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.0, f)
            }
        }
    )*};
}

typed_ids! {
    /// A VPC or a VNet.
    NetworkId;
    SubnetId;
    TableId;
    /// An AWS route-table association. Every replacement gets a new one, so it works as an ETag.
    AssociationId;
    NatId;
    /// An Elastic IP's allocation or an Azure public IP.
    AddressId;
    /// A private DNS zone. Route 53 ids are bare, without `/hostedzone/`.
    ZoneId;
    /// An Azure resource group.
    GroupId;
    /// An AKS managed cluster.
    ClusterId;
}

/// The kinds of thing that netmend reads.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    #[strum(to_string = "network")]
    Network,
    #[strum(to_string = "subnet")]
    Subnet,
    #[strum(to_string = "route table")]
    Table,
    #[strum(to_string = "NAT gateway")]
    Nat,
    #[strum(to_string = "public address")]
    Address,
    #[strum(to_string = "DNS zone")]
    Zone,
    /// One zone's records and links, read under the zone's id.
    #[strum(to_string = "zone contents")]
    ZoneContents,
    #[strum(to_string = "zone link")]
    Link,
    #[strum(to_string = "resource group")]
    Group,
    #[strum(to_string = "managed cluster")]
    Cluster,
    /// An EC2 instance that is not terminated; an Azure machine, scale set or load balancer.
    #[strum(to_string = "machine")]
    Machine,
    /// An EC2 network interface that is in use by anything but a NAT gateway.
    #[strum(to_string = "network interface")]
    Interface,
    #[strum(to_string = "Application Gateway")]
    Gateway,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Provider {
    Aws,
    Azure,
}

/// An AWS account or an Azure subscription: the unit of limits and of the ledger.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Account {
    pub provider: Provider,
    /// In lower case.
    pub id: Arc<str>,
}

impl Account {
    pub fn new(provider: Provider, id: &str) -> Self {
        Self { provider, id: id.trim().to_lowercase().into() }
    }
}

/// What one listing call can see, written `aws/ACCOUNT/REGION`, `aws/ACCOUNT` (Route 53) or
/// `azure/SUBSCRIPTION`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Scope {
    pub account: Account,
    pub region: Option<Arc<str>>,
}

impl Scope {
    pub fn aws(account: &str, region: &str) -> Self {
        let region = Some(region.trim().to_lowercase().into());
        Self { account: Account::new(Provider::Aws, account), region }
    }

    pub fn route53(account: &str) -> Self {
        Self { account: Account::new(Provider::Aws, account), region: None }
    }

    pub fn azure(subscription: &str) -> Self {
        Self { account: Account::new(Provider::Azure, subscription), region: None }
    }

    pub fn provider(&self) -> Provider {
        self.account.provider
    }

    pub fn is_route53(&self) -> bool {
        self.provider() == Provider::Aws && self.region.is_none()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not aws/ACCOUNT, aws/ACCOUNT/REGION or azure/SUBSCRIPTION")]
pub struct ScopeError(String);

impl FromStr for Scope {
    type Err = ScopeError;

    fn from_str(text: &str) -> Result<Self, ScopeError> {
        match text.to_lowercase().split('/').collect::<Vec<_>>()[..] {
            ref parts if parts.iter().any(|part| part.trim().is_empty()) => None,
            ["aws", account, region] => Some(Self::aws(account, region)),
            ["aws", account] => Some(Self::route53(account)),
            ["azure", subscription] => Some(Self::azure(subscription)),
            _ => None,
        }
        .ok_or_else(|| ScopeError(text.to_owned()))
    }
}

impl TryFrom<String> for Scope {
    type Error = ScopeError;

    fn try_from(text: String) -> Result<Self, ScopeError> {
        text.parse()
    }
}

impl TryFrom<String> for Account {
    type Error = ScopeError;

    fn try_from(text: String) -> Result<Self, ScopeError> {
        Ok(text.parse::<Scope>()?.account)
    }
}

impl From<Scope> for String {
    fn from(scope: Scope) -> Self {
        scope.to_string()
    }
}

impl From<Account> for String {
    fn from(account: Account) -> Self {
        account.to_string()
    }
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.provider, self.id)
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.account)?;
        self.region.iter().try_for_each(|region| write!(f, "/{region}"))
    }
}
