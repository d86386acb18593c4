//! The clusters that EKS lists.

use aws_config::SdkConfig;
use aws_sdk_eks::Client;
use aws_sdk_eks::types::Cluster;
use futures::future::try_join_all;
use netmend_core::id::{ResourceId, SubnetId};
use netmend_core::model::ControlPlane;
use netmend_engine::cloud::CloudError;

use crate::api::{Limits, next_page, pages};
use crate::error::{Malformed, required, required_text};

pub async fn read(config: &SdkConfig, limits: &Limits) -> Result<Vec<ControlPlane>, CloudError> {
    const LIST: &str = "eks:ListClusters";
    let client = Client::new(config);
    let request = client.list_clusters().max_results(100);
    let fetch = |token| limits.ask(LIST, request.clone().set_next_token(token).send());
    let names = pages(LIST, fetch, |page| {
        Ok((required(page.clusters, "it", "list of clusters")?, next_page(page.next_token)))
    })
    .await?;
    let each = names.into_iter().map(|name| describe(&client, limits, name));
    Ok(try_join_all(each).await?.into_iter().flatten().collect())
}

/// `None` if the cluster has gone since it was listed.
async fn describe(
    client: &Client,
    limits: &Limits,
    name: String,
) -> Result<Option<ControlPlane>, CloudError> {
    const ACTION: &str = "eks:DescribeCluster";
    match limits.ask(ACTION, Box::pin(client.describe_cluster().name(&name).send())).await {
        Err(failure) if failure.has_code("ResourceNotFoundException") => Ok(None),
        reply => decode(name, reply?.cluster).map(Some).map_err(|why| why.in_reply_to(ACTION)),
    }
}

fn decode(name: String, cluster: Option<Cluster>) -> Result<ControlPlane, Malformed> {
    let cluster = required(cluster, "it", "cluster")?;
    let id = ResourceId::new(required_text(cluster.arn(), &name, "ARN")?);
    let subnets = cluster.resources_vpc_config.and_then(|network| network.subnet_ids);
    let subnets = required(subnets, &name, "subnetIds")?;
    Ok(ControlPlane { id, name, subnets: subnets.iter().map(|id| SubnetId::new(id)).collect() })
}
