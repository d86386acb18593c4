//! Route 53 Profiles, whether the account owns them or has them shared with it.

use aws_config::SdkConfig;
use aws_sdk_route53profiles::Client;
use aws_sdk_route53profiles::operation::list_profile_resource_associations::ListProfileResourceAssociationsOutput;
use aws_sdk_route53profiles::operation::list_profiles::ListProfilesOutput;
use aws_sdk_route53profiles::types::{ProfileResourceAssociation, ProfileStatus};
use futures::future::try_join_all;
use itertools::Itertools;
use netmend_core::id::{ResourceId, ZoneId};
use netmend_core::model::Profile;
use netmend_engine::cloud::CloudError;

use crate::api::{Limits, next_page, pages};
use crate::error::{Malformed, required, required_text};

/// The partitions for which AWS publishes no endpoint of this service, by how their regions' names
/// start. They are asked all the same, since AWS may add one.
const WITHOUT_PROFILES: [&str; 2] = ["us-iso-", "us-isob-"];

pub async fn read(config: &SdkConfig, limits: &Limits) -> Result<Vec<Profile>, CloudError> {
    const LIST: &str = "route53profiles:ListProfiles";
    let client = Client::new(config);
    let region = config.region().map_or("", AsRef::as_ref);
    let may_lack_it = WITHOUT_PROFILES.iter().any(|start| region.starts_with(start));
    let request = &client.list_profiles().max_results(100);
    let fetch = |token: Option<String>| async move {
        let may_lack_it = may_lack_it && token.is_none();
        match limits.ask(LIST, request.clone().set_next_token(token).send()).await {
            Err(failure) if may_lack_it && failure.reached_nothing => {
                Ok(ListProfilesOutput::builder().set_profile_summaries(Some(Vec::new())).build())
            }
            reply => reply,
        }
    };
    let ids: Vec<String> = pages(LIST, fetch, |page| {
        let profiles = required(page.profile_summaries, "it", "list of Profiles")?;
        let ids = profiles.into_iter().map(|profile| required(profile.id, "a Profile", "Id"));
        Ok((ids.try_collect()?, next_page(page.next_token)))
    })
    .await?;
    try_join_all(ids.iter().map(|id| with_zones(&client, limits, id))).await
}

async fn with_zones(client: &Client, limits: &Limits, id: &str) -> Result<Profile, CloudError> {
    const ACTION: &str = "route53profiles:ListProfileResourceAssociations";
    let request = &client.list_profile_resource_associations().profile_id(id).max_results(100);
    let fetch = |token| async move {
        match limits.ask(ACTION, request.clone().set_next_token(token).send()).await {
            // The Profile has gone since it was listed.
            Err(failure) if failure.has_code("ResourceNotFoundException") => {
                let page = ListProfileResourceAssociationsOutput::builder();
                Ok(page.set_profile_resource_associations(Some(Vec::new())).build())
            }
            reply => reply,
        }
    };
    let zones = pages(ACTION, fetch, |page| {
        let all = required(page.profile_resource_associations, id, "list of associations")?;
        Ok((all.iter().map(zone).flatten_ok().try_collect()?, next_page(page.next_token)))
    })
    .await?;
    Ok(Profile { id: ResourceId::new(id), zones })
}

/// A Profile also has resolver rules, firewall rule groups and endpoints.
fn zone(association: &ProfileResourceAssociation) -> Result<Option<ZoneId>, Malformed> {
    let arn = required_text(association.resource_arn(), "an association", "ResourceArn")?;
    let is_zone = ResourceId::new(arn).arn_type() == Some(("route53", "hostedzone"));
    let has_ended = association.status == Some(ProfileStatus::Deleted);
    Ok((is_zone && !has_ended).then(|| ZoneId(ResourceId::parse(arn))))
}
