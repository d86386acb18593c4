//! Selectors that can never match. A rule that is meant to protect would silently protect nothing.
//!
//! Only a policy's text is checked, so a snapshot that has such a rule still opens.

use super::shape::Shape;
use super::{Folded, Match, Patterns, Policy};
use crate::id::{Provider, ResourceId, Scope};
use crate::model::Kind;

const ACCOUNT: &str = "DDDDDDDDDDDD";
const SUBSCRIPTION: &str = "HHHHHHHH-HHHH-HHHH-HHHH-HHHHHHHHHHHH";
const REGIONS: [&str; 2] = ["LL-W+-D", "eusc-W+-D"];
const AZURE_NAME: &str = "A+";
const VNET_IN_SUBSCRIPTION: &str =
    "resourcegroups/A+/providers/microsoft.network/virtualnetworks/A+";

pub struct Unmatchable {
    /// The key in `match`.
    pub selector: &'static str,
    /// Which of the selector's patterns is at fault, if one is.
    pub pattern: Option<usize>,
    pub problem: String,
}

/// What the things that selectors are compared with can look like.
pub struct Forms {
    account: Shape,
    azure_name: Shape,
    regions: Vec<Shape>,
    subscriptions: Vec<Shape>,
    vnets: Vec<Shape>,
}

impl Forms {
    /// A region or subscription that the policy itself names counts, whatever it looks like.
    pub fn of(policy: &Policy) -> Self {
        let regions = policy.aws.iter().flat_map(|aws| aws.named_regions()).map(String::as_str);
        let unusual = || policy.subscriptions().filter(|id| !Scope::azure(id).is_well_formed());
        let subscriptions = || [SUBSCRIPTION].into_iter().chain(unusual());
        let vnet = |id| Shape::new(&format!("/subscriptions/{id}/{VNET_IN_SUBSCRIPTION}"));
        Self {
            account: Shape::new(ACCOUNT),
            azure_name: Shape::new(AZURE_NAME),
            regions: REGIONS.into_iter().chain(regions).map(Shape::new).collect(),
            subscriptions: subscriptions().map(Shape::new).collect(),
            vnets: subscriptions().map(vnet).collect(),
        }
    }

    pub fn check(&self, selectors: &Match) -> Result<(), Unmatchable> {
        let Match { accounts, regions, subscriptions, resource_groups, networks, clusters, tags } =
            selectors;
        let only_azure = !selectors.reaches_cloud(Provider::Aws);
        if only_azure && !selectors.reaches_cloud(Provider::Azure) {
            let aws = if accounts.is_some() { "accounts" } else { "regions" };
            let azure = if subscriptions.is_some() { "subscriptions" } else { "resource_groups" };
            let problem = format!(
                "`{aws}` matches only on AWS and `{azure}` only on Azure, so this rule can never \
                 match. Write one rule for each cloud"
            );
            return Err(Unmatchable { selector: azure, pattern: None, problem });
        }
        each("accounts", accounts, |it| {
            (!self.account.admits(it)).then_some("an account id, which has 12 digits")
        })?;
        each("regions", regions, |it| {
            (!any_admits(&self.regions, it))
                .then_some("an AWS region, such as eu-west-3. A rule cannot select a zone")
        })?;
        each("subscriptions", subscriptions, |it| {
            (!any_admits(&self.subscriptions, it)).then_some("a subscription id, which is a GUID")
        })?;
        each("resource_groups", resource_groups, |it| {
            (!self.azure_name.admits(it)).then_some("a resource group's name. Give the name alone")
        })?;
        each("networks", networks, |it| self.network_wanted(selectors, it))?;
        each("clusters", clusters, |it| {
            (it.contains(['/', ':', ' ']) || aws_kind(it).is_some())
                .then_some("a cluster's name. Give the name alone")
        })?;
        let is_barred = |key: &&String| only_azure && key.contains(['<', '>', '%', '&', '\\', '/']);
        let Some(key) = tags.keys().find(is_barred) else { return Ok(()) };
        let problem =
            format!("{key:?} can never match on Azure, where a tag's key has none of < > % & \\ /");
        Err(Unmatchable { selector: "tags", pattern: None, problem })
    }

    /// What the pattern would have to be, if it can match no network. A VPC's name can be any
    /// text, so on AWS only what is plainly something else is refused.
    fn network_wanted(&self, selectors: &Match, pattern: &str) -> Option<&'static str> {
        let is_arn = pattern.starts_with("arn:") || pattern.contains(":vpc/");
        let is_hold_target = pattern.starts_with("cluster/")
            || pattern.parse::<Scope>().is_ok_and(|it| it.account.is_well_formed());
        let is_arm_path = pattern.starts_with("/subscriptions/")
            || ["/resourcegroups/", "/providers/microsoft."].iter().any(|it| pattern.contains(it));
        let kind = aws_kind(pattern);
        let can_be_vpc = !(is_arn || is_hold_target || is_arm_path)
            && kind.is_none_or(|kind| kind == Kind::Network);
        let can_be_vnet =
            kind.is_none() && (self.azure_name.admits(pattern) || any_admits(&self.vnets, pattern));
        if !can_be_vpc && !can_be_vnet {
            Some("a network. Give the name or id of a VPC or VNet")
        } else if !can_be_vpc && !selectors.reaches_cloud(Provider::Azure) {
            Some("a VPC, and the rule's other selectors match only on AWS")
        } else if !can_be_vnet && !selectors.reaches_cloud(Provider::Aws) {
            Some("a VNet, and the rule's other selectors match only on Azure")
        } else {
            None
        }
    }
}

/// `wanted` says what a lower-case pattern fails to be. One such pattern spoils a list, because
/// whatever it was meant for is left out.
fn each(
    selector: &'static str,
    patterns: &Option<Patterns>,
    wanted: impl Fn(&str) -> Option<&'static str>,
) -> Result<(), Unmatchable> {
    for (index, typed) in patterns.iter().flat_map(Patterns::typed).enumerate() {
        if let Some(wanted) = wanted(Folded::new(typed).as_str()) {
            let problem = format!("{typed:?} in `{selector}` can never match {wanted}");
            return Err(Unmatchable { selector, pattern: Some(index), problem });
        }
    }
    Ok(())
}

fn any_admits(shapes: &[Shape], pattern: &str) -> bool {
    shapes.iter().any(|shape| shape.admits(pattern))
}

/// The kind that a full-length AWS id is of. A shorter one, such as `nat-20300115`, may be a name.
fn aws_kind(text: &str) -> Option<Kind> {
    let (_, serial) = text.rsplit_once('-')?;
    let is_serial = serial.len() == 17 && serial.bytes().all(|b| b.is_ascii_hexdigit());
    Kind::judged_by_form(&ResourceId::new(text)).filter(|_| is_serial && !text.contains('/'))
}
