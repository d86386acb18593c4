//! DNS zones, with their records and links.

use crate::id::{NetworkId, ResourceId, ZoneId};
use crate::model::edge::{Edge, How};
use crate::model::resource::{Modelled, NO_TAGS, Resource, State, Tags, model};
use crate::model::spec::{
    Cleanup, Deletion, Grace, InUse, ListedBy, OnAws, OnAzure, Related, Role, Spec,
};

pub const SPEC: Spec = Spec {
    noun: "DNS zone",
    aws: Some(OnAws {
        service: "route53",
        resource_type: "hostedzone",
        prefix: None,
        listed_by: ListedBy::Account,
    }),
    azure: Some(OnAzure::top_level("Microsoft.Network/privateDnsZones")),
    role: Role::Deletable(Cleanup {
        keyword: "dns",
        price: Some(|prices| prices.zone),
        grace: Grace::Usual,
        comes_back: true,
        lost: "The records and links can be made again from the definition. A new zone has a new \
               identity, and no role assignments or locks.",
        aws: Some(Deletion { related: &[Related::Contents], in_use: InUse::Refused }),
        azure: Some(Deletion {
            related: &[Related::Contents, Related::Clusters],
            in_use: InUse::LastLook(Related::Contents),
        }),
    }),
};

/// One zone's records and links, read under the zone's id.
pub const CONTENTS: Spec = Spec { noun: "zone contents", aws: None, azure: None, role: Role::Sign };

/// A link is deleted only with its zone.
pub const LINK: Spec = Spec {
    noun: "zone link",
    aws: None,
    azure: Some(OnAzure {
        resource_type: "Microsoft.Network/privateDnsZones",
        child: Some("virtualNetworkLinks"),
    }),
    role: Role::Holdable,
};

model! {
    Zone {
        id: ZoneId,
        /// Without a final dot.
        name: String;
        public: bool,
        /// Route 53: the service that made it, such as Cloud Map.
        linked_service: Option<String>,
        /// Route 53: its record sets, the SOA and NS included.
        record_count: Option<usize>,
        state: State,
        uid: Option<String>,
        etag: Option<String>,
        tags: Tags,
    }
}

model! {
    ZoneContents {
        /// The zone's id.
        id: ZoneId;
        records: Vec<RecordSet>,
        links: Vec<Link>,
    }
}

model! {
    RecordSet {
        /// Relative to the zone; `@` for the apex.
        name: String,
        /// In upper case: `A`, `SOA`.
        kind: String;
        /// The whole record set in the cloud's own form, for the ledger.
        data: serde_json::Value,
        /// Azure record metadata.
        tags: Tags,
        /// The values of a TXT record.
        texts: Vec<String>,
        /// Route 53: it stands for another AWS resource.
        is_alias: bool,
        /// Route 53: it has a routing policy, such as a weight, or a health check.
        has_policy: bool,
    }
}

impl RecordSet {
    /// Whether it is the SOA or NS record that comes with every zone.
    pub fn is_default(&self) -> bool {
        self.name == "@" && matches!(self.kind.as_str(), "SOA" | "NS")
    }

    /// Whether Route 53 would take `data` as a deletion. Older snapshots lack a record's routing policy,
    /// and a traffic policy's records go with its instance.
    pub fn can_be_deleted_by_hand(&self) -> bool {
        let has = |key| self.data.get(key).is_some();
        !self.has_policy
            || ((has("SetIdentifier") || has("HealthCheckId")) && !has("TrafficPolicyInstanceId"))
    }

    /// Whether both have one name and type, whatever their values.
    pub fn same_key(&self, other: &Self) -> bool {
        (&self.name, &self.kind) == (&other.name, &other.kind)
    }
}

impl std::fmt::Display for RecordSet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.kind, self.name.replace(r"\052", "*"))
    }
}

model! {
    /// A network that can resolve a private zone.
    Link {
        network: NetworkId;
        /// Azure: the link resource.
        id: Option<ResourceId>,
        /// AWS: the VPC's region.
        region: Option<String>,
        /// Azure: machines of the network register themselves in the zone.
        registers: bool,
        etag: Option<String>,
        tags: Tags,
    }
}

impl Modelled for Zone {
    fn resource(&self) -> Resource<'_> {
        Resource {
            name: Some(&self.name),
            state: self.state,
            uid: self.uid.as_ref(),
            etag: self.etag.as_ref(),
            ..Resource::new(&self.id, &self.tags, None, None)
        }
    }

    fn edges(&self) -> Vec<Edge> {
        Vec::new()
    }
}

impl Modelled for ZoneContents {
    fn resource(&self) -> Resource<'_> {
        Resource { name: None, ..Resource::new(&self.id, &NO_TAGS, None, None) }
    }

    fn edges(&self) -> Vec<Edge> {
        How::Linked.from(&self.id, self.links.iter().map(|link| &link.network.0))
    }
}

impl Link {
    /// A Route 53 zone's association with a VPC is no resource of its own.
    pub fn resource(&self) -> Option<Resource<'_>> {
        let link = Resource::new(self.id.as_ref()?, &self.tags, Some(&self.network), None);
        Some(Resource { etag: self.etag.as_ref(), ..link })
    }
}
