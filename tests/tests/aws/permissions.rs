//! Which tags the generated permissions let netmend set.

use netmend_core::permissions::AwsPolicy;
use netmend_core::policy::Policy;
use netmend_tests::aws::{Granted, REGION};
use serde_json::json;

fn member(settings: &str) -> AwsPolicy {
    let text = format!("version = 1\n{settings}\n[aws]\nregions = ['{REGION}']");
    AwsPolicy::member(&Policy::parse(text.as_bytes()).unwrap())
}

#[test]
fn netmend_cannot_opt_resources_in() {
    let aws =
        Granted::by(&member("enforce = ['associate', 'group', 'mirror', 'cleanup', 'teardown']"));
    assert!(aws.allows("ec2:CreateRouteTable", &["Name", "netmend-made"]));
    assert!(aws.allows_tagging("rtb-1", &["netmend-route-table"]));

    assert!(!aws.allows("ec2:CreateRouteTable", &["Name", "netmend-cleanup"]));
    for id in ["subnet-1", "vpc-1"] {
        assert!(!aws.allows_tagging(id, &["netmend-route-table"]), "{id}");
    }
    for key in ["netmend-made", "netmend-cleanup", "netmend-mirror", "netmend-hold", "Name"] {
        assert!(!aws.allows_tagging("rtb-1", &["netmend-route-table", key]), "{key}");
    }
}

#[test]
fn create_tags_may_be_set_only_while_creating() {
    assert!(!json!(member("enforce = ['group']")).to_string().contains('$'));
    let aws = Granted::by(&member("enforce = ['group']\ncreate_tags.team = 'platform'"));
    assert!(aws.allows("ec2:CreateRouteTable", &["Name", "netmend-made", "team"]));
    assert!(!aws.allows("ec2:CreateRouteTable", &["Name", "netmend-made", "other"]));
    assert!(!aws.allows_tagging("rtb-1", &["team"]));
}
