//! `doctor`'s checks of one AWS account.

use itertools::Itertools;
use netmend_aws::{Aws, probe};
use netmend_core::id::Account;
use netmend_core::permissions::AwsPolicy;
use netmend_core::policy::Policy;

use super::{Checks, Verdict};

/// A role from before audits lacks this, and goes on working.
const OPTIONAL: &str = "autoscaling:DescribeAutoScalingGroups";

pub async fn examine(checks: &mut Checks, aws: &Aws, account: &Account, policy: &Policy) {
    let identity = match aws.identity(account).await {
        Ok(identity) => identity,
        Err(error) => return checks.add("credentials", Verdict::Failed, error),
    };
    checks.add("credentials", Verdict::Ok, &identity.arn);
    let region = policy
        .aws
        .iter()
        .flat_map(|aws| aws.named_regions())
        .next()
        .map_or("us-east-1", String::as_str);
    let mut verdicts = match aws.simulate(&identity, &AwsPolicy::member(policy), region).await {
        Ok(verdicts) => verdicts,
        Err(cause) => {
            let message = format!(
                "IAM's simulator could not be asked ({cause}). Allow iam:SimulatePrincipalPolicy and \
                 iam:GetRole, or compare with `netmend permissions --cloud aws`."
            );
            return checks.add("permissions", Verdict::Unchecked, message);
        }
    };
    if verdicts.remove(OPTIONAL) == Some(probe::Verdict::Denied) {
        let message =
            format!("IAM denies {OPTIONAL}, so an audit cannot tell which clusters can wake.");
        checks.add("permissions", Verdict::Warning, message);
    }
    let those = |wanted| {
        verdicts.iter().filter(|(_, got)| **got == wanted).map(|(name, _)| name).join(", ")
    };
    match those(probe::Verdict::Denied).as_str() {
        "" => checks.add(
            "permissions",
            Verdict::Ok,
            format!("IAM's simulator denies nothing in {region}."),
        ),
        denied => {
            let message = format!("IAM denies {denied}. See `netmend permissions --cloud aws`.");
            checks.add("permissions", Verdict::Failed, message);
        }
    }
    let conditional = those(probe::Verdict::Conditional);
    if !conditional.is_empty() {
        let message = format!("Only a real call would meet the conditions on {conditional}.");
        checks.add("permissions", Verdict::Unchecked, message);
    }
}
