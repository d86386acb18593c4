//! Terraform, in a temporary copy of `infra/`, with providers from the tool cache.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use itertools::Itertools;
use netmend_core::policy::Policy;
use netmend_tests::aws::Moto;
use netmend_tests::process;
use serde_json::Value;
use tempfile::TempDir;

pub struct Terraform {
    checkout: TempDir,
    folder: PathBuf,
    program: PathBuf,
    env: Vec<(&'static str, String)>,
}

/// Runs a command that must succeed, and gives what it printed.
pub fn succeed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|text| String::from_utf8(text).unwrap());
    assert!(status.success(), "{command:?}: {status}\n{stderr}\n{stdout:.20000}");
    stdout
}

impl Terraform {
    /// Works in `folder` of the copy, to which these files are added first.
    pub fn init(folder: &str, files: &[(&str, &str)]) -> Self {
        let terraform = Self::prepare(folder, files);
        terraform.run(&["init"]);
        terraform
    }

    /// As [`Self::init`], but leaves `terraform init` to the caller.
    pub fn prepare(folder: &str, files: &[(&str, &str)]) -> Self {
        let (checkout, tool) = (TempDir::new().unwrap(), process::tool("terraform"));
        // Anything that a run in the checkout has left there must stay out: it may be real state.
        let copy = r#"tar -c --exclude=.terraform* --exclude=*.tfstate* --exclude=*.tfvars* infra | tar -xC "$0""#;
        succeed(
            process::command("sh")
                .args(["-fc", copy])
                .arg(checkout.path())
                .current_dir(process::root()),
        );
        let config = checkout.path().join("terraformrc");
        let mirror = format!("filesystem_mirror {{ path = {:?} }}", tool.join("plugins"));
        std::fs::write(&config, format!("provider_installation {{\n{mirror}\n}}")).unwrap();
        let terraform = Self {
            folder: checkout.path().join(folder),
            checkout,
            program: tool.join("bin/terraform"),
            env: vec![("TF_CLI_CONFIG_FILE", config.display().to_string())],
        };
        let packages = terraform.checkout.path().join("dist");
        std::fs::create_dir_all(&terraform.folder).unwrap();
        std::fs::create_dir(&packages).unwrap();
        // Terraform only hashes and uploads them, so an empty zip will do.
        for name in ["netmend-lambda.zip", "netmend-functions.zip"] {
            std::fs::write(packages.join(name), [&b"PK\x05\x06"[..], &[0; 18]].concat()).unwrap();
        }
        for (name, text) in files {
            terraform.write(name, text);
        }
        terraform
    }

    pub fn with_env(mut self, name: &'static str, value: String) -> Self {
        self.env.push((name, value));
        self
    }

    pub fn against(mut self, moto: &Moto) -> Self {
        self.env.extend(moto.env());
        // S3 Control puts the account id before the endpoint's host. This keeps that on loopback.
        self.env.extend(["HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, moto.proxy.url().into())));
        self.env.push(("AWS_MAX_ATTEMPTS", "2".into()));
        self
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.folder.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    pub fn set(&self, variables: &Value) {
        self.write("terraform.tfvars.json", &variables.to_string());
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = process::command(&self.program);
        command.current_dir(&self.folder).envs(self.env.clone()).env("TF_INPUT", "0");
        command.args(args).arg("-no-color");
        command
    }

    pub fn run(&self, args: &[&str]) -> String {
        succeed(&mut self.command(args))
    }

    /// Why planning fails, on one line.
    pub fn refusal(&self) -> String {
        let output = self.command(&["plan"]).output().unwrap();
        assert!(!output.status.success(), "the plan was accepted");
        String::from_utf8(output.stderr).unwrap().split_whitespace().join(" ")
    }

    pub fn apply(&self) {
        self.run(&["apply", "-auto-approve", "-parallelism=30"]);
    }

    pub fn plan(&self) -> Plan {
        self.run(&["plan", "-out=plan"]);
        Plan(serde_json::from_str(&succeed(self.command(&["show", "-json"]).arg("plan"))).unwrap())
    }

    /// Runs `terraform test`, and gives the plans of the runs that only plan.
    pub fn test_plans(&self) -> Vec<Plan> {
        let lines = self.run(&["test", "-json", "-verbose"]);
        let messages = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let plans = messages.filter(|message| message["type"] == "test_plan");
        plans.map(|mut message| Plan(message["test_plan"].take())).collect()
    }

    pub fn output(&self, name: &str) -> Value {
        serde_json::from_str::<Value>(&self.run(&["output", "-json"])).unwrap()[name]["value"]
            .take()
    }
}

/// A plan in Terraform's JSON form.
pub struct Plan(pub Value);

impl Plan {
    pub fn changes(&self) -> impl Iterator<Item = (&str, &Value)> {
        let changes = self.0["resource_changes"].as_array().unwrap().iter();
        changes.map(|resource| (resource["address"].as_str().unwrap(), &resource["change"]))
    }

    /// The addresses of the resources that would change.
    pub fn changed(&self) -> Vec<&str> {
        self.changes().filter(|(_, change)| change["actions"][0] != "no-op").map(|c| c.0).collect()
    }

    /// The addresses of the resources that would be deleted or replaced.
    pub fn deleted(&self) -> Vec<&str> {
        let deletes =
            |change: &Value| change["actions"].as_array().unwrap().contains(&"delete".into());
        self.changes().filter(|(_, change)| deletes(change)).map(|c| c.0).collect()
    }

    pub fn output(&self, name: &str) -> &Value {
        &self.0["output_changes"][name]["after"]
    }

    /// The planned values of the resources whose addresses start so.
    pub fn all(&self, start: &str) -> Vec<&Value> {
        let found = self.changes().filter(|(address, _)| address.starts_with(start));
        found.map(|(_, change)| &change["after"]).collect()
    }

    pub fn one(&self, start: &str) -> &Value {
        let found = self.all(start);
        assert_eq!(found.len(), 1, "{start}");
        found[0]
    }
}

/// The JSON in a string attribute.
pub fn json_in(text: &Value) -> Value {
    serde_json::from_str(text.as_str().unwrap()).unwrap()
}

pub fn policy_in(text: &Value) -> Policy {
    Policy::parse(text.as_str().unwrap().as_bytes()).unwrap()
}
