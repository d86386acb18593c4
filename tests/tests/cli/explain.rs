//! `explain`.

use netmend_tests::aws::{ACCOUNT, REGION};

use crate::shell::finding;
use crate::site::{ENFORCE, Site};

on_both_clouds! {
    fn explain_gives_owner_tags_referrers_decision_and_next_step(site) {
        let nat = site.ok(&format!("explain {}", site.nat.to_uppercase()));
        let nat = nat.prints("cluster shop").prints("netmend-cleanup = nat").prints("on itself");
        nat.prints("unused").prints(&format!("netmend hold {}", site.nat));
        site.use_nat();
        let used = site.json(&format!("explain {}", site.nat));
        assert_eq!(used["referrers"].as_array().unwrap().len(), 1);
        assert_eq!(finding(&used, &site.nat)["reason"], "in-use");
        site.ok(&format!("explain {}", site.subnet_name)).prints("missing-association");
        site.assert_untouched();
    }

    fn explain_refuses_a_name_that_nothing_or_several_things_have(site) {
        site.run(&format!("explain {}x", site.subnet_name)).exits(2).says("Did you mean");
        let twin = site.add_network();
        if site.cloud == "aws" {
            site.moto().tag(&twin, &[("Name", site.subnet_name)]);
        }
        for command in ["explain", "hold", "undo --yes"] {
            site.run(&format!("{command} {}", site.subnet_name)).exits(2).says(&twin).says(&site.subnet);
        }
        assert_eq!(site.files("ledger").len(), 0);
    }

    fn explain_takes_a_clusters_name(site) {
        for name in ["shop", "' SHOP '", "cluster/shop"] {
            let explained = site.json(&format!("explain {name}"));
            assert_eq!(explained["clusters"][0]["state"], "alive");
            assert_eq!(finding(&explained, &site.nat)["reason"], "unused");
        }
        site.ok("explain shop").prints("cluster shop").prints("belongs to it");
    }
}

#[test]
fn explain_takes_an_arn_and_answers_for_what_nobody_tagged() {
    let site = Site::aws();
    let plain = site.moto().subnet(&site.network, "10.0.101.0/24", 'a', &[]);
    let explained = site.ok(&format!("explain arn:aws:ec2:{REGION}:{ACCOUNT}:subnet/{plain}"));
    let explained = explained.prints("No cluster claims it").prints("not-requested");
    explained.prints(&format!("--resources {plain} --tags 'Key=netmend-associate,Value=shop'"));
}

#[test]
fn explain_takes_a_subnet_as_doctor_prints_it_and_a_gateway_by_its_name() {
    let site = Site::azure();
    for name in ["spoke-1/gateway", "Spoke-1/GATEWAY", "ingress", "aks-1"] {
        let explained = site.json(&format!("explain {name}"));
        assert_eq!(finding(&explained, &site.subnet)["reason"], "missing-association", "{name}");
    }
    let twin = site.add_network();
    assert_eq!(site.json("explain spoke-2/gateway")["resource"], *twin);
    site.run("explain ingress").exits(2).says("several");
    site.run("explain spoke-3/gateway").exits(2);
}

#[test]
fn a_zone_has_the_tags_of_its_vpc() {
    let site = Site::aws();
    let owned = [("kubernetes.io/cluster/shop", "owned")];
    let zone = site.moto().zone("shop.internal", &site.network, &owned);
    site.moto().tag(&site.network, &[("netmend-cleanup", "dns"), ("netmend-associate", "shop")]);
    let tags = site.json(&format!("explain {zone}"))["tags"].take();
    assert_eq!(tags.as_array().unwrap().len(), 1, "{tags}");
    assert_eq!([&tags[0]["key"], &tags[0]["on"]], ["netmend-cleanup", &site.network]);
}

#[test]
fn advice_keeps_what_a_rule_or_an_entry_already_asks_for() {
    let site = Site::aws();
    let owned = [("kubernetes.io/cluster/shop", "owned")];
    let table = site.moto().table(&site.network, &owned);
    let policy = site.read("netmend.toml");
    let advice = |more: &str| {
        site.write("netmend.toml", policy.clone() + more);
        site.json(&format!("explain {table}"))["next"][0]["command"].as_str().unwrap().to_owned()
    };
    assert!(advice("").ends_with("'Key=netmend-cleanup,Value=route-table'"));
    let rule = "[[rules]]\nname = 'all'\nmatch = {}\nvalues.netmend-cleanup = 'nat'";
    assert!(advice(rule).ends_with("'Key=netmend-cleanup,Value=nat route-table'"));
    let entry = format!("[[tags]]\nresource = '{table}'\nvalues.netmend-cleanup = 'nat'");
    assert_eq!(advice(&entry), r#"netmend-cleanup = "nat route-table""#);
}

#[test]
fn the_advised_enforce_line_keeps_the_present_list_and_comes_before_the_wait_is_over() {
    let site = Site::azure();
    site.edit("netmend.toml", ENFORCE, r#"enforce = ["associate"]"#);
    site.ok(&format!("explain {}", site.nat)).prints(ENFORCE);
    site.edit("netmend.toml", r#"grace = "0s""#, r#"grace = "1h""#);
    site.ok(&format!("explain {}", site.nat)).prints("grace-period").prints(ENFORCE);
}

#[test]
fn what_the_policy_leaves_out_of_a_snapshot_is_not_called_untagged() {
    let site = Site::aws();
    site.edit("netmend.toml", REGION, &format!("{REGION}\", \"ap-south-1"));
    site.ok("snapshot --out estate.json");
    site.edit("netmend.toml", &format!("{REGION}\", \""), "");
    let explained = site.ok(&format!("explain {} --snapshot estate.json", site.nat));
    explained.prints("The policy does not name").omits("No tag asks").omits("What you can do");
}
