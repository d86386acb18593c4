//! Route 53's hosted zones.

use aws_config::SdkConfig;
use aws_sdk_route53::Client;
use aws_sdk_route53::operation::get_hosted_zone::GetHostedZoneOutput;
use aws_sdk_route53::types::{ChangeAction, ChangeBatch, HostedZone, RrType, TagResourceType};
use futures::future::try_join_all;
use itertools::Itertools;
use netmend_core::id::{NetworkId, ResourceId, ZoneId};
use netmend_core::inventory::{Filter, Listing, Query};
use netmend_core::model::{Kind, Link, RecordSet, Resources, Zone, ZoneContents};
use netmend_core::step::Step;
use netmend_engine::cloud::CloudError;
use serde_json::{Value, json};

use crate::api::{Limits, WholeXml, is_plain, pages};
use crate::error::{Malformed, gone_is_fine, required, required_text, unsupported};
use crate::records;
use crate::retries::MarkFaults;

const GET: &str = "GetHostedZone";

pub struct Route53 {
    client: Client,
    pub limits: Limits,
}

impl Route53 {
    pub fn new(config: &SdkConfig) -> Self {
        let config = aws_sdk_route53::config::Builder::from(config)
            .interceptor(WholeXml::default())
            .interceptor(MarkFaults);
        // Route 53 counts all of an account's calls together.
        Self { client: Client::from_conf(config.build()), limits: Limits::pooled(25, 5) }
    }

    pub async fn read(&self, query: &Query) -> Result<Listing, CloudError> {
        let id = match (query.kind, &query.filter) {
            (Kind::Zone, Filter::All) => {
                let zones = self.with_tags(self.zones().await?).await?;
                return Ok(Resources { zones, ..Resources::default() }.into());
            }
            (Kind::Zone | Kind::ZoneContents, Filter::Id(id)) => id,
            _ => return Err(unsupported(format_args!("reading {query}"))),
        };
        let Some(reply) = self.get(id).await? else { return Ok(Listing::default()) };
        let (zone, links) = zone_and_links(&reply).map_err(|cause| cause.in_reply_to(GET))?;
        let mut listing = Listing::default();
        if query.kind == Kind::Zone {
            listing.resources.zones = self.with_tags(vec![zone]).await?;
            listing.definition = listing.resources.zones.first().map(|z| definition(z, &reply));
        } else {
            let records = self.records(&zone).await?;
            listing.resources.zone_contents = vec![ZoneContents { id: zone.id, records, links }];
        }
        Ok(listing)
    }

    /// Route 53 itself refuses to delete a zone that has gained a record.
    pub async fn write(&self, step: &Step) -> Result<(), CloudError> {
        match step {
            Step::Delete { kind: Kind::Zone, id, .. } if is_plain(id) => {
                let call = self.client.delete_hosted_zone().id(wire_id(id)).send();
                gone_is_fine(self.limits.call("DeleteHostedZone", Box::pin(call)).await)
            }
            Step::SetRecords { zone, before, after } if is_plain(zone) => {
                let changes = (before.iter().map(|it| records::change(ChangeAction::Delete, it)))
                    .chain(after.iter().map(|it| records::change(ChangeAction::Create, it)));
                let batch = changes
                    .try_collect()
                    .and_then(|all| ChangeBatch::builder().set_changes(Some(all)).build());
                let request =
                    self.client.change_resource_record_sets().hosted_zone_id(wire_id(zone));
                let call = request.change_batch(batch.map_err(unsupported)?).send();
                Ok(self.limits.call("ChangeResourceRecordSets", Box::pin(call)).await.map(drop)?)
            }
            _ => Err(unsupported(step)),
        }
    }

    async fn get(&self, id: &ResourceId) -> Result<Option<GetHostedZoneOutput>, CloudError> {
        if !is_plain(id) {
            return Ok(None);
        }
        let call = self.client.get_hosted_zone().id(wire_id(id)).send();
        match self.limits.call(GET, Box::pin(call)).await {
            Err(failure) if failure.is_not_found() => Ok(None),
            // An account also gets the events of another's zone that is linked to its VPC, as EKS's
            // is for a private endpoint. Only the listing tells that from a missing permission.
            Err(failure) if failure.is_access_denied() => match self.zones().await {
                Ok(zones) if zones.iter().all(|zone| zone.id.0 != *id) => Ok(None),
                Ok(_) | Err(_) => Err(failure.into()),
            },
            reply => Ok(Some(reply?)),
        }
    }

    async fn zones(&self) -> Result<Vec<Zone>, CloudError> {
        const ACTION: &str = "ListHostedZones";
        let request = self.client.list_hosted_zones();
        let fetch = |marker| self.limits.call(ACTION, request.clone().set_marker(marker).send());
        pages(ACTION, fetch, |page| {
            let next =
                page.is_truncated.then(|| required(page.next_marker.clone(), "it", "NextMarker"));
            Ok((page.hosted_zones.iter().map(zone).try_collect()?, next.transpose()?))
        })
        .await
    }

    async fn with_tags(&self, mut zones: Vec<Zone>) -> Result<Vec<Zone>, CloudError> {
        try_join_all(zones.chunks_mut(10).map(|batch| self.add_tags(batch))).await?;
        Ok(zones)
    }

    async fn add_tags(&self, zones: &mut [Zone]) -> Result<(), CloudError> {
        let ids = zones.iter().map(|zone| wire_id(&zone.id)).collect();
        let request = self.client.list_tags_for_resources().set_resource_ids(Some(ids));
        let call = request.resource_type(TagResourceType::Hostedzone).send();
        let reply = self.limits.call("ListTagsForResources", Box::pin(call)).await?;
        for set in reply.resource_tag_sets {
            let id = set.resource_id().map(ResourceId::parse);
            if let Some(zone) = zones.iter_mut().find(|zone| Some(&*zone.id) == id.as_ref()) {
                let tags = set.tags.into_iter().flatten();
                zone.tags =
                    tags.filter_map(|t| Some((t.key?, t.value.unwrap_or_default()))).collect();
            }
        }
        Ok(())
    }

    async fn records(&self, zone: &Zone) -> Result<Vec<RecordSet>, CloudError> {
        const ACTION: &str = "ListResourceRecordSets";
        let fetch = |start: Option<(String, Option<RrType>, Option<String>)>| {
            let mut request =
                self.client.list_resource_record_sets().hosted_zone_id(wire_id(&zone.id));
            if let Some((name, kind, set)) = start {
                request = request.start_record_name(name).set_start_record_type(kind);
                request = request.set_start_record_identifier(set);
            }
            self.limits.call(ACTION, request.send())
        };
        let records = pages(ACTION, fetch, |page| {
            let records = page
                .resource_record_sets
                .iter()
                .map(|set| records::decode(set, zone))
                .try_collect()?;
            if !page.is_truncated {
                return Ok((records, None));
            }
            let name = required(page.next_record_name, "it", "NextRecordName")?;
            Ok((records, Some((name, page.next_record_type, page.next_record_identifier))))
        })
        .await?;
        // Every zone has one, so a listing without it is not the zone's whole contents.
        if !records.iter().any(|record: &RecordSet| record.kind == "SOA") {
            return Err(Malformed(format!("{} has no SOA record", zone.id)).in_reply_to(ACTION));
        }
        Ok(records)
    }
}

/// Route 53's ids are in upper case, however they were typed.
fn wire_id(id: &ResourceId) -> String {
    id.as_str().to_uppercase()
}

fn zone(from: &HostedZone) -> Result<Zone, Malformed> {
    let id = required_text(Some(&from.id), "a zone", "Id")?;
    let name = required_text(Some(&from.name), id, "Name")?.trim_end_matches('.');
    Ok(Zone {
        record_count: from.resource_record_set_count.and_then(|count| count.try_into().ok()),
        public: !from.config().is_some_and(|config| config.private_zone),
        linked_service: (from.linked_service())
            .map(|linked| linked.service_principal().unwrap_or("another service").to_owned()),
        ..Zone::new(ZoneId(ResourceId::parse(id)), name.into())
    })
}

fn zone_and_links(reply: &GetHostedZoneOutput) -> Result<(Zone, Vec<Link>), Malformed> {
    let zone = zone(required(reply.hosted_zone(), "it", "HostedZone")?)?;
    let links = reply.vpcs().iter().map(|vpc| {
        Ok(Link {
            region: vpc.vpc_region().map(|region| region.as_str().to_owned()),
            ..Link::new(NetworkId::new(required_text(vpc.vpc_id(), "a VPC", "VPCId")?))
        })
    });
    Ok((zone, links.try_collect()?))
}

fn definition(zone: &Zone, reply: &GetHostedZoneOutput) -> Value {
    let comment = reply.hosted_zone().and_then(HostedZone::config).and_then(|c| c.comment());
    let vpcs = (reply.vpcs().iter())
        .map(|vpc| json!({"VPCId": vpc.vpc_id, "VPCRegion": vpc.vpc_region().map(|r| r.as_str())}));
    json!({
        "Id": zone.id,
        "Name": zone.name,
        "Config": {"Comment": comment, "PrivateZone": !zone.public},
        "VPCs": vpcs.collect::<Value>(),
        "Tags": zone.tags,
    })
}
