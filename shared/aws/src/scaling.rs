//! Auto Scaling groups.

use netmend_core::id::{ResourceId, SubnetId};
use netmend_core::inventory::{Filter, Listing, Query};
use netmend_core::model::{Resources, ScalingGroup};
use netmend_core::text::printable;
use netmend_engine::cloud::CloudError;
use roxmltree::{Document, Node};

use crate::Aws;
use crate::api::{self, Page};
use crate::error::{Malformed, unsupported};
use crate::signed::Service;

const AUTO_SCALING: Service = Service { id: "Auto Scaling", name: "autoscaling" };
const ACTION: &str = "DescribeAutoScalingGroups";

fn failed(cause: &str) -> CloudError {
    CloudError::Failed(printable(&format!("{ACTION}: {cause:.500}")).into_owned())
}

impl Aws {
    pub(crate) async fn scaling_groups(&self, query: &Query) -> Result<Listing, CloudError> {
        let (Filter::All, Some(region)) = (&query.filter, query.scope.region.as_deref()) else {
            return Err(unsupported(format_args!("reading {query}")));
        };
        let session = self.session(&query.scope.account).await?;
        let endpoint =
            self.endpoint(&AUTO_SCALING, region).ok_or_else(|| failed("its endpoint is no URL"))?;
        let (session, at) = (&session, (&AUTO_SCALING, region, endpoint.as_str()));
        let fetch = |token: Option<String>| async move {
            let params = [("Version", "2011-01-01"), ("MaxRecords", "100")].into_iter();
            let params = params.chain(token.as_deref().map(|token| ("NextToken", token)));
            self.post_form(session, at, ACTION, params.collect())
                .await
                .map_err(|cause| failed(&cause))
        };
        let scaling_groups = api::pages(ACTION, fetch, |reply| read_page(&reply)).await?;
        Ok(Resources { scaling_groups, ..Resources::default() }.into())
    }
}

fn child<'a, 'x>(of: Node<'a, 'x>, name: &str) -> Option<Node<'a, 'x>> {
    of.children().find(|node| node.has_tag_name(name))
}

fn text<'a>(of: Node<'a, '_>, name: &str) -> &'a str {
    child(of, name).and_then(|node| node.text()).unwrap_or_default().trim()
}

/// A reply with no list at all is not an empty list.
fn read_page(reply: &str) -> Result<Page<ScalingGroup, String>, Malformed> {
    let document = Document::parse(reply).map_err(|error| Malformed(error.to_string()))?;
    let result = child(document.root_element(), "DescribeAutoScalingGroupsResult");
    let found = result.and_then(|result| Some((result, child(result, "AutoScalingGroups")?)));
    let (result, groups) = found.ok_or_else(|| Malformed("it has no list of groups".into()))?;
    let mut all = Vec::new();
    for group in groups.children().filter(Node::is_element) {
        let id = match text(group, "AutoScalingGroupARN") {
            "" => return Err(Malformed("a group has no ARN".into())),
            arn => ResourceId::new(arn),
        };
        let subnets = text(group, "VPCZoneIdentifier").split(',').filter(|id| !id.is_empty());
        let tags = child(group, "Tags").into_iter().flat_map(|all| all.children());
        let pair = |tag| (text(tag, "Key").to_owned(), text(tag, "Value").to_owned());
        let tags = tags.filter(Node::is_element).map(pair).collect();
        all.push(ScalingGroup { id, subnets: subnets.map(SubnetId::new).collect(), tags });
    }
    Ok((all, Some(text(result, "NextToken").to_owned()).filter(|token| !token.is_empty())))
}
