use itertools::Itertools;
use strum::IntoEnumIterator;

use super::*;

const ROLE: &str = "arn:aws:iam::222222222222:role/netmend";

fn policy(enforce: &[Feature]) -> Policy {
    let text = format!(
        "version = 1\nledger = 's3://bucket/a/b/?region=eu-west-3'\nenforce = {}\naws = {{ \
         regions = ['eu-west-3'], roles = ['{ROLE}'] }}\nazure.subscriptions = ['one']",
        json!(enforce)
    );
    Policy::parse(text.as_bytes()).unwrap()
}

fn every_policy() -> impl Iterator<Item = Policy> {
    Feature::iter().powerset().map(|enforce| policy(&enforce))
}

fn network_actions(policy: &Policy) -> Vec<String> {
    let (aws, azure) = (AwsPolicy::member(policy), AzureRole::new(policy));
    aws.actions().into_iter().chain(azure.actions()).map(str::to_owned).collect()
}

fn resources(policy: &AwsPolicy, sid: &str) -> Option<Vec<String>> {
    policy.statement.iter().find(|statement| statement.sid == sid).map(|s| s.resource.clone())
}

#[test]
fn report_only_can_only_read_the_network() {
    for action in network_actions(&policy(&[])) {
        let reads = [":Describe", ":Get", ":List", "/read"];
        assert!(reads.iter().any(|verb| action.contains(verb)), "{action}");
    }
}

#[test]
fn no_action_is_a_wildcard_or_strips_tags() {
    for action in every_policy().flat_map(|policy| network_actions(&policy)) {
        let banned = ["*", "ChangeTags", "DeleteTags", "/tags/"];
        assert!(!banned.iter().any(|word| action.contains(word)), "{action}");
    }
}

#[test]
fn gateways_zones_and_addresses_can_be_deleted_only_with_cleanup() {
    for policy in every_policy() {
        let actions = network_actions(&policy);
        for deletion in [
            "ec2:DeleteNatGateway",
            "ec2:DeleteRouteTable",
            "ec2:ReleaseAddress",
            "route53:DeleteHostedZone",
            "Microsoft.Network/natGateways/delete",
            "Microsoft.Network/privateDnsZones/delete",
            "Microsoft.Network/privateDnsZones/virtualNetworkLinks/delete",
            "Microsoft.Network/publicIPAddresses/delete",
        ] {
            let granted = actions.iter().any(|action| action == deletion);
            assert_eq!(granted, policy.enforce.contains(&Feature::Cleanup), "{deletion}");
        }
    }
}

#[test]
fn cleanup_cannot_strip_a_reference_to_make_something_unused() {
    let policy = policy(&[Feature::Cleanup]);
    let aws = AwsPolicy::member(&policy);
    assert!(!aws.allows("ec2:DisassociateRouteTable", &[]) && !aws.allows("ec2:DeleteRoute", &[]));
    assert!(!AzureRole::new(&policy).allows("Microsoft.Network/virtualNetworks/subnets/write"));
}

#[test]
fn records_can_be_changed_only_in_a_teardown_and_only_by_deleting_them() {
    for policy in every_policy() {
        let aws = AwsPolicy::member(&policy);
        let changes =
            |it: &&Statement| it.action.iter().any(|it| it.ends_with(":ChangeResourceRecordSets"));
        let conditions = aws.statement.iter().filter(changes).map(|it| &it.condition).collect_vec();
        let only_deleting = json!({
            "ForAllValues:StringEquals": { "route53:ChangeResourceRecordSetsActions": ["DELETE"] },
            "Null": { "route53:ChangeResourceRecordSetsActions": "false" },
        });
        let tears_down =
            [Feature::Cleanup, Feature::Teardown].iter().all(|it| policy.enforce.contains(it));
        assert_eq!(conditions, tears_down.then_some(&only_deleting).as_slice());
        assert_eq!(aws.allows("ec2:DescribeSecurityGroups", &[]), tears_down);
    }
}

#[test]
fn teardown_grants_nothing_without_cleanup_and_cannot_add_a_reference() {
    assert_eq!(network_actions(&policy(&[Feature::Teardown])), network_actions(&policy(&[])));
    let aws = AwsPolicy::member(&policy(&[Feature::Cleanup, Feature::Teardown]));
    for action in ["ec2:CreateRoute", "ec2:ReplaceRoute", "ec2:AssociateRouteTable"] {
        assert!(!aws.allows(action, &[]), "{action}");
    }
}

#[test]
fn a_subnet_write_comes_with_its_joins() {
    for role in every_policy().map(|policy| AzureRole::new(&policy)) {
        let writes = role.allows("microsoft.network/virtualnetworks/subnets/write");
        let identifier = "publicIPAddresses/joinServiceEndpointNetworkIdentifier/action";
        assert_eq!(role.allows(&format!("Microsoft.Network/{identifier}")), writes);
        for joined in ["routeTables", "networkSecurityGroups", "natGateways"] {
            assert_eq!(role.allows(&format!("Microsoft.Network/{joined}/join/action")), writes);
        }
    }
}

#[test]
fn netmend_cannot_opt_resources_in() {
    let aws = AwsPolicy::member(&policy(&Feature::iter().collect_vec()));
    assert!(aws.allows("ec2:CreateRouteTable", &["Name", "netmend-made"]));
    assert!(aws.allows_tagging("rtb-1", &["netmend-route-table"]));

    assert!(!aws.allows("ec2:CreateRouteTable", &["Name", "netmend-cleanup"]));
    assert!(!aws.allows_tagging("subnet-1", &["netmend-route-table"]));
    for key in ["netmend-made", "netmend-cleanup", "netmend-mirror", "netmend-hold", "Name"] {
        assert!(!aws.allows_tagging("rtb-1", &["netmend-route-table", key]), "{key}");
    }
    // `allows_tagging` relies on this.
    for sid in ["TagNewTables", "NameTables"] {
        assert_eq!(resources(&aws, sid).unwrap(), ["arn:*:ec2:*:*:route-table/*"]);
    }
}

#[test]
fn create_tags_may_be_set_only_while_creating() {
    let mut policy = policy(&[Feature::Group]);
    assert!(!json!(AwsPolicy::member(&policy)).to_string().contains('$'));
    policy.create_tags.insert("team".into(), "platform".into());
    let aws = AwsPolicy::member(&policy);
    assert!(aws.allows("ec2:CreateRouteTable", &["Name", "netmend-made", "team"]));
    assert!(!aws.allows("ec2:CreateRouteTable", &["Name", "netmend-made", "other"]));
    assert!(!aws.allows_tagging("rtb-1", &["team"]));
}

/// A request can have several sources, and `ForAllValues` alone also passes one that has none.
#[test]
fn only_netmends_own_events_may_be_published() {
    let aws = AwsPolicy::new(&policy(&[]), Some("bus"));
    let publish = aws.statement.iter().find(|statement| statement.sid == "Publish").unwrap();
    let expected = json!({
        "ForAllValues:StringEquals": { "events:source": ["netmend"] },
        "Null": { "events:source": "false" },
    });
    assert_eq!(publish.condition, expected);
}

#[test]
fn the_ledger_roles_and_bus_are_granted_by_name_and_only_when_used() {
    let mut policy = policy(&[]);
    let aws = AwsPolicy::new(&policy, Some("bus"));
    assert_eq!(resources(&aws, "ListLedger").unwrap(), ["arn:*:s3:::bucket"]);
    assert_eq!(resources(&aws, "KeepLedger").unwrap(), ["arn:*:s3:::bucket/a/b/*"]);
    assert_eq!(resources(&aws, "EnterAccounts").unwrap(), [ROLE]);
    assert_eq!(resources(&aws, "Publish").unwrap(), ["bus"]);

    policy.ledger = Some("az://container/ledger".into());
    policy.aws.as_mut().unwrap().roles.clear();
    assert_eq!(AwsPolicy::new(&policy, None).actions(), AwsPolicy::member(&policy).actions());
}
