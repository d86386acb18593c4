//! The ids of cloud resources.

use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

use super::scope::{Provider, Scope};
use super::spelling::Spelling;

/// An AWS resource id, an ARN or an ARM path. Letter case does not count.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ResourceId(pub(super) Spelling);

impl ResourceId {
    pub fn new(text: &str) -> Self {
        Self(Spelling::new(text))
    }

    /// Reads an id as a person gives it: bare, as an ARN, or as `/hostedzone/ID`. The resources of
    /// most services have no id but their ARN.
    pub fn parse(text: &str) -> Self {
        let whole = Self::new(text);
        let has_own_id = matches!(whole.arn_type(), Some(("ec2" | "eks" | "route53", _)));
        if has_own_id || whole.key().starts_with("/hostedzone/") {
            Self::new(whole.name())
        } else {
            whole
        }
    }

    /// The service and the type of resource that an ARN names, in lower case.
    pub fn arn_type(&self) -> Option<(&str, &str)> {
        let mut parts = self.key().strip_prefix("arn:")?.split([':', '/']);
        Some((parts.nth(1)?, parts.nth(2)?))
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    /// The lower-case form that comparisons use.
    pub fn key(&self) -> &str {
        self.0.key()
    }

    /// The last segment of an ARM path, or the whole of an AWS id.
    pub fn name(&self) -> &str {
        self.0.last_segment()
    }

    pub fn provider(&self) -> Provider {
        if self.key().starts_with("/subscriptions/") { Provider::Azure } else { Provider::Aws }
    }

    /// The subscription that an ARM path is in.
    pub fn azure_scope(&self) -> Option<Scope> {
        let subscription = self.key().strip_prefix("/subscriptions/")?.split('/').next()?;
        Some(Scope::azure(subscription))
    }

    /// The resource group that an ARM path is in, or is.
    pub fn group(&self) -> Option<GroupId> {
        let in_group = self.key().split('/').nth(3) == Some("resourcegroups");
        (self.provider() == Provider::Azure && in_group)
            .then(|| self.first_segments(4))?
            .map(GroupId)
    }

    /// The top-level resource of an ARM path: a subnet's VNet, a route's table, a link's zone.
    pub fn top_level(&self) -> Option<ResourceId> {
        let mut segments = self.key().strip_prefix("/subscriptions/")?.split('/');
        (segments.nth(1)? == "resourcegroups" && segments.nth(1)? == "providers")
            .then(|| self.first_segments(8))?
    }

    /// Its name, after that of what it is part of: `VNET/SUBNET` for an Azure subnet.
    pub fn in_parent(&self) -> String {
        let parent = self.top_level().filter(|parent| parent != self);
        parent.map_or_else(|| self.name().to_owned(), |parent| format!("{parent:#}/{self:#}"))
    }

    fn first_segments(&self, count: usize) -> Option<ResourceId> {
        let mut segments = self.as_str().split('/');
        let mut end = segments.next()?.len();
        for _ in 0..count {
            end += 1 + segments.next().filter(|it| !it.is_empty())?.len();
        }
        self.as_str().get(..end).map(Self::new)
    }

    /// Whether this can only be an id. `nat-a` and `subnet-private` are names that people give.
    pub fn is_certain(&self) -> bool {
        let is_serial = |text: &str| text.len() >= 8 && text.chars().all(|c| c.is_ascii_hexdigit());
        let is_zone = |id: &str| {
            id.len() >= 12
                && id.starts_with('Z')
                && id.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit())
        };
        self.provider() == Provider::Azure
            || is_zone(self.as_str())
            || self.key().rsplit_once('-').is_some_and(|(_, serial)| is_serial(serial))
    }
}

impl fmt::Display for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl fmt::Debug for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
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

impl TableId {
    /// AKS names the table that it makes `aks-agentpool-…`.
    pub fn is_named_like_aks(&self) -> bool {
        self.name().to_lowercase().starts_with("aks-")
    }
}
