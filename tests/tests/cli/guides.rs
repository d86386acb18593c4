//! Every command in the manual, run in a real shell on a synthetic estate that has the manual's names.

use std::path::PathBuf;

use itertools::Itertools;
use netmend_core::text::shell_word;
use netmend_tests::aws::{Lambda, Moto, Reply, events};
use netmend_tests::azure::{Arm, SUBSCRIPTION, subnet};
use netmend_tests::process;
use serde_json::json;

use crate::shell::{Ran, Shell};
use crate::site::{aws_section, azure_section, with_policy};

/// Why a command is not run from its page.
enum Excuse {
    /// The test in this file, with this name, runs it with the set-up that it needs.
    Test(&'static str, &'static str),
    /// It builds or tests the project, so a test cannot run it.
    Build,
    /// It needs a real cloud or GitHub.
    Unreachable,
}

use Excuse::{Build, Test, Unreachable};

/// The same commands for Azure need a real subscription. Its example is only validated.
const ON_MOTO: Excuse = Test("infra/aws.rs", "an_association_that_terraform_removes_is_put_back");

/// The first entry whose text is in a command excuses it.
const EXCUSED: &[(&str, Excuse)] = &[
    ("az ", Unreachable),
    ("curl ", Unreachable),
    ("gh attestation", Unreachable),
    ("cd infra/", ON_MOTO),
    ("terraform init", ON_MOTO),
    ("terraform apply", ON_MOTO),
    ("terraform output", ON_MOTO),
    (
        "doctor --deployed",
        Test("cli/deployed/aws.rs", "a_sound_deployment_says_what_it_runs_and_what_it_can_read"),
    ),
    (
        "scripts/live aws",
        Test("live/aws.rs", "it_plays_both_stories_and_leaves_the_account_as_it_was"),
    ),
    (
        "scripts/live azure",
        Test("live/azure.rs", "it_plays_both_stories_and_leaves_the_subscription_as_it_was"),
    ),
    ("cargo install", Test("infra/package.rs", "the_cli_works_from_cargo_install")),
    ("make ", Build),
    ("scripts/properties", Build),
    ("cargo test", Build),
    (
        "scripts/soak",
        Test("../simulation/tests/seeds.rs", "one_seed_is_replayed_with_or_without_a_crash"),
    ),
];

fn pages() -> Vec<PathBuf> {
    let docs =
        std::fs::read_dir(process::root().join("docs")).unwrap().map(|it| it.unwrap().path());
    let others = ["README.md", "tests/scenarios/README.md"].map(|it| process::root().join(it));
    docs.filter(|it| it.extension().is_some_and(|it| it == "md")).chain(others).sorted().collect()
}

/// The commands of each `sh` block, without their comments.
fn blocks(page: &str) -> Vec<Vec<String>> {
    let blocks = page.split("```").skip(1).step_by(2).filter_map(|it| it.strip_prefix("sh\n"));
    let command = |line: &str| {
        let command = line.split(" # ").next().unwrap().trim();
        (!command.is_empty() && !command.starts_with('#')).then(|| command.to_owned())
    };
    blocks.map(|block| block.replace("\\\n", "").lines().filter_map(command).collect()).collect()
}

fn excuse(command: &str) -> Option<&'static Excuse> {
    EXCUSED.iter().find(|(part, _)| command.contains(part)).map(|(_, excuse)| excuse)
}

struct Reader {
    shell: Shell,
    policy: String,
    /// What is typed in place of the manual's ids, and of a flag that would never end.
    swaps: [(&'static str, String); 4],
    _peers: (Moto, Arm),
}

impl Reader {
    /// netmend has already mended one subnet on each cloud, and is waiting to delete a gateway.
    fn new() -> Self {
        let (moto, arm) = (Moto::start(), Arm::start());
        let cluster = moto.cluster("checkout", &[("Name", "prod")]);
        let tags = [("Name", "ingress-b"), ("netmend-associate", "checkout")];
        let ingress = moto.subnet(&cluster.vpc, "10.0.100.0/24", 'b', &tags);
        let tags = [
            ("Name", "checkout-nat-old"),
            ("kubernetes.io/cluster/checkout", "owned"),
            ("netmend-cleanup", "nat"),
        ];
        moto.nat(&cluster.public_subnet, &moto.address(&[]), &tags);

        arm.serve_probes();
        let group = arm.group(SUBSCRIPTION, "network");
        let subnets = [("nodes", "10.1.0.0/22"), ("gateway", "10.1.4.0/24")];
        let vnet = arm.vnet(&group, "hub", "10.1.0.0/16", &subnets);
        arm.tag(&vnet, "netmend-associate", "@nodes @app-gateway");
        arm.gateway(&group, "appgw", &subnet(&vnet, "gateway"));
        arm.scale(&arm.aks(&group, "shop", &subnet(&vnet, "nodes"), "10.244.0.0/16"), 4);

        let queue = moto.json("AmazonSQS.CreateQueue", &json!({ "QueueName": "dead-letters" }));
        let event = events::create_tags(&ingress, "netmend-associate", "checkout").to_string();
        let letter = json!({ "QueueUrl": queue["QueueUrl"], "MessageBody": event });
        moto.json("AmazonSQS.SendMessage", &letter);
        let url = ("url", queue["QueueUrl"].as_str().unwrap().to_owned());

        let policy = ("NETMEND_POLICY_TOML", format!("version = 1\n{}", aws_section()));
        let function = Lambda::start(
            &process::binary("netmend-lambda"),
            moto.env().into_iter().chain([policy]),
        );
        moto.proxy.on(move |call| {
            (call.path == "/2015-03-31/functions/netmend/invocations")
                .then(|| Reply::ok(function.invoke(&call.json()).unwrap().to_string()))
        });

        let env =
            moto.env().into_iter().chain(arm.env()).chain([url, ("AWS_PAGER", String::new())]);
        let shell = with_policy(env, &(aws_section() + &azure_section()));
        shell.edit("netmend.toml", r#"grace = "0s""#, r#"grace = "24h""#);
        let policy = shell.read("netmend.toml");
        shell.write("draft.toml", &policy);
        shell.ok("apply --yes");
        shell.ok("snapshot --out estate.json");
        shell.write("dead-letter.json", event);
        for folder in ["bin", "tests/scenarios"] {
            std::fs::create_dir_all(shell.path(folder)).unwrap();
        }
        for (name, program) in [
            ("netmend", process::binary("netmend")),
            ("aws", process::tool("aws-cli").join("bin/aws")),
        ] {
            std::os::unix::fs::symlink(program, shell.path("bin").join(name)).unwrap();
        }
        for made_by_terraform in [
            "logs create-log-group --log-group-name /aws/lambda/netmend",
            r#"cloudformation create-stack-set --stack-set-name netmend-members --template-body '{"Resources":{}}'"#,
        ] {
            shell.in_terminal(&format!("bin/aws {made_by_terraform}"), || "").exits(0);
        }
        let swaps = [
            (" --follow", String::new()),
            ("vpc-767ee6521add804f3", cluster.vpc),
            ("subnet-0a1b2c3d", ingress),
            ("123456789012", netmend_tests::aws::ACCOUNT.to_owned()),
        ];
        Self { shell, policy, swaps, _peers: (moto, arm) }
    }

    fn follow(&self, block: &[String]) {
        self.shell.write("netmend.toml", &self.policy);
        let mut variables = String::new();
        for command in block.iter().filter(|it| excuse(it).is_none()) {
            if command.starts_with("netmend init") {
                std::fs::remove_file(self.shell.path("netmend.toml")).unwrap();
            }
            let typed = self
                .swaps
                .iter()
                .fold(command.clone(), |it, (theirs, ours)| it.replace(theirs, ours));
            let script = format!(
                "PATH={}\n{variables}{typed}",
                shell_word(self.shell.path("bin").to_str().unwrap())
            );
            let Ran { status, out, .. } = self.shell.in_terminal(&script, || "yes");
            // Status 3 is an answer, where the command asks a question.
            let asks = ["--check", "--fail-on"].iter().any(|flag| command.contains(flag));
            assert!(status == 0 || (status == 3 && asks), "{command}: exit status {status}\n{out}");
            if command.split(' ').next().is_some_and(|word| word.contains('=')) {
                variables += &format!("{typed}\n");
            }
        }
    }
}

#[test]
fn every_command_runs() {
    let mut ran = 0;
    for page in pages() {
        let blocks = blocks(&std::fs::read_to_string(&page).unwrap());
        let commands = blocks.iter().flatten().filter(|it| excuse(it).is_none()).count();
        if commands > 0 {
            println!("{}", page.display());
            let reader = Reader::new();
            blocks.iter().for_each(|block| reader.follow(block));
        }
        ran += commands;
    }
    assert!(ran > 40, "only {ran} commands were found");
}

#[test]
fn every_excuse_is_needed_and_true() {
    let read = |path| std::fs::read_to_string(process::root().join(path)).unwrap();
    let commands = pages().into_iter().flat_map(|page| blocks(&read(page))).flatten().collect_vec();
    for (part, excuse) in EXCUSED {
        assert!(commands.iter().any(|it| it.contains(part)), "no command has {part}");
        if let Test(file, name) = excuse {
            assert!(
                read(["tests/tests", file].iter().collect()).contains(&format!("fn {name}(")),
                "{name}"
            );
        }
    }
    let makefile = read("Makefile".into());
    for target in commands.iter().filter_map(|it| it.strip_prefix("make ")?.split(' ').next()) {
        assert!(makefile.contains(&format!("\n{target}:")), "{target}");
    }
    let outputs =
        ["aws", "azure"].map(|it| read(format!("infra/{it}/example/main.tf").into())).concat();
    for (_, rest) in commands.iter().filter_map(|it| it.split_once("terraform output ")) {
        let name = rest.split([' ', ')']).nth(1).unwrap();
        assert!(outputs.contains(&format!("output \"{name}\"")), "{name}");
    }
}
