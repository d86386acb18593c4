//! A new user's first minutes: `init`, and the commands that it prints.

use netmend_tests::aws::{Moto, REGION};
use netmend_tests::azure::{Arm, OTHER_SUBSCRIPTION, SUBSCRIPTION};

use crate::shell::{Ran, Shell};

/// Pastes the printed command that has `word` into a real shell, and returns the arguments that the
/// cloud's own CLI would get.
fn paste(shell: &Shell, printed: &str, program: &str, word: &str) -> Vec<String> {
    let mut lines = printed.lines().map(str::trim);
    let line = lines.find(|line| line.starts_with(program) && line.contains(word));
    let script = format!(r#"{program}() {{ printf '%s\n' "$@"; }}; {}"#, line.expect(printed));
    let ran = Ran::from(shell.program("sh").args(["-c", &script]).output().unwrap());
    ran.exits(0).out.lines().map(String::from).collect()
}

/// Does on moto what the printed `aws` command says.
fn paste_tag(shell: &Shell, printed: &str, moto: &Moto, key: &str) {
    let words = paste(shell, printed, "aws", key);
    let after = |flag: &str| &words[words.iter().position(|word| word == flag).unwrap() + 1];
    let (key, value) = after("--tags").strip_prefix("Key=").unwrap().split_once(",Value=").unwrap();
    assert_eq!(
        (&words[..2], &**after("--region")),
        (&["ec2".into(), "create-tags".into()][..], REGION)
    );
    moto.tag(after("--resources"), &[(key, value)]);
}

#[test]
fn five_commands_lead_from_init_to_a_first_association() {
    let moto = Moto::start();
    let cluster = moto.cluster("shop", &[("Name", "prod")]);
    let subnet = moto.subnet(&cluster.vpc, "10.0.100.0/24", 'b', &[("Name", "ingress")]);
    let shell = Shell::new(moto.env());

    let init = shell.ok("init").prints("shop").prints("ingress");
    paste_tag(&shell, &init.out, &moto, "netmend-associate");
    shell.ok("plan").prints("[report only]").prints(r#"enforce = ["associate"]"#);
    shell.edit("netmend.toml", "enforce = []", r#"enforce = ["associate"]"#);
    assert_eq!(moto.proxy.writes(), [""; 0]);
    shell.on_terminal("apply", || "yes").exits(0).prints("1 changed");
    assert_eq!(moto.table_of(&subnet).as_ref(), Some(&cluster.tables[1]));
}

#[test]
fn five_commands_lead_from_init_to_a_first_deletion() {
    let moto = Moto::start();
    let cluster = moto.cluster("shop", &[("Name", "prod")]);
    let owned = [("kubernetes.io/cluster/shop", "owned")];
    let idle = moto.nat(&cluster.public_subnet, &moto.address(&[]), &owned);
    let shell = Shell::new(moto.env());

    let init = shell.ok("init").prints("shop").prints(REGION);
    paste_tag(&shell, &init.out, &moto, "netmend-cleanup");
    shell.ok("plan").prints(&idle).prints("grace-period");
    assert_eq!(moto.proxy.writes(), [""; 0]);
    shell.edit("netmend.toml", "enforce = []", r#"enforce = ["cleanup"]"#);
    shell.edit("netmend.toml", r#"# grace = "24h""#, r#"grace = "0s""#);
    shell.on_terminal("apply", || "yes").exits(0).prints("1 deleted");
    assert_eq!(moto.proxy.writes(), ["DeleteNatGateway"]);
    assert!(!moto.exists(&idle) && cluster.nats.iter().all(|nat| moto.exists(nat)));
}

#[test]
fn init_finds_the_subscriptions_and_prints_a_command_that_survives_the_shell() {
    let arm = Arm::start();
    arm.serve_probes();
    let group = arm.group(SUBSCRIPTION, "it's (a) $group");
    let subnets = [("nodes", "10.1.0.0/24"), ("gateway", "10.1.1.0/24")];
    let vnet = arm.vnet(&group, "spoke", "10.1.0.0/16", &subnets);
    let gateway = format!("{vnet}/subnets/gateway");
    arm.gateway(&group, "ingress", &gateway);
    let aks = arm.aks(&group, "shop", &format!("{vnet}/subnets/nodes"), "10.244.0.0/16");
    let shell = Shell::new(arm.env());

    let init = shell.ok("init").prints("shop").prints("AWS is left out");
    let policy =
        netmend_core::policy::Policy::parse(shell.read("netmend.toml").as_bytes()).unwrap();
    assert_eq!(policy.subscriptions().collect::<Vec<_>>(), [SUBSCRIPTION, OTHER_SUBSCRIPTION]);
    assert!(policy.enforce.is_empty() && policy.aws.is_none());
    assert_eq!(shell.files("").len(), 1);

    let words = paste(&shell, &init.out, "az", "netmend-associate");
    assert!(words.contains(&vnet), "{words:?}");
    let (key, value) = words.last().unwrap().split_once('=').unwrap();
    arm.tag(&vnet, key, value);
    shell.ok("apply --yes").prints("[report only]");
    assert_eq!(arm.take_writes(), [""; 0]);
    shell.edit("netmend.toml", "enforce = []", r#"enforce = ["associate"]"#);
    shell.ok("apply --yes");
    assert_eq!(arm.table_of(&gateway), Some(aks.table));
}

#[test]
fn init_keeps_a_policy_that_is_there_and_surveys_by_it() {
    let moto = Moto::start();
    moto.cluster("shop", &[]);
    let shell = Shell::new(moto.env());
    shell.ok(&format!("init --region us-east-1,{REGION} --policy mine.toml"));
    shell.edit("mine.toml", "version = 1", "version = 1 # mine");
    let mine = shell.read("mine.toml");
    let again = shell.json("init --policy mine.toml");
    assert_eq!((&again["written"], &again["clusters"][0]["name"]), (&false.into(), &"shop".into()));
    shell.run("init --policy mine.toml --region eu-west-1").exits(2).says("never overwrites");
    assert_eq!(shell.read("mine.toml"), mine);

    shell.write("netmend.toml", "not a policy");
    shell.run("init").exits(2);
    assert_eq!(shell.read("netmend.toml"), "not a policy");
}

#[test]
fn without_credentials_init_says_what_to_set_and_writes_nothing() {
    let shell = Shell::new([]);
    shell.run("init").exits(1).says("AWS_PROFILE").says("az login");
    shell.run("init --region 'eu west'").exits(2).says("eu west");
    shell.run("plan").exits(2).says("netmend init");
    assert_eq!(shell.files("").len(), 0);
}
