//! `permissions`, `schema` and `completions`: documents for other programs.

use anyhow::{Result, bail, ensure};
use clap::CommandFactory;
use netmend_core::id::{Account, Provider};
use netmend_core::permissions::{AZURE_LEDGER_ROLE, AwsPolicy, AzureRole};
use netmend_core::policy::Policy;
use serde_json::Value;

use crate::args::{Cli, Global, Permissions};
use crate::connect;
use crate::console::{self, note};
use crate::exit::{Exit, usage};

pub fn permissions(global: &Global, args: &Permissions) -> Result<Exit> {
    let mut policy = connect::policy(global)?;
    policy.ledger = connect::ledger_url(&policy)?.map(String::from);
    let account = args.account.as_deref().map(|id| Account::new(Provider::Aws, id));
    let account =
        account.or(args.subscription.as_deref().map(|id| Account::new(Provider::Azure, id)));
    if let Some(account) = &account {
        ensure!(
            account.is_well_formed(),
            usage!("{:?} is not an account's or a subscription's id", account.id)
        );
        let is_its_cloud = args.cloud.is_none_or(|cloud| cloud == account.provider);
        ensure!(is_its_cloud, usage!("--account is for AWS, and --subscription is for Azure"));
        let is_excluded = policy.aws.iter().any(|aws| aws.excludes(account));
        ensure!(!is_excluded, usage!("the policy excludes {account}, which needs no role"));
        policy = policy.within(account);
    }
    let cloud = match (args.cloud.or(account.map(|it| it.provider)), &policy.aws, &policy.azure) {
        (Some(cloud), ..) => cloud,
        (None, Some(_), None) => Provider::Aws,
        (None, None, Some(_)) => Provider::Azure,
        _ => bail!(usage!("say which cloud: --cloud aws or --cloud azure")),
    };
    let ledger = policy.ledger.as_deref().unwrap_or_default();
    match cloud {
        Provider::Aws if args.member => console::print_json(&AwsPolicy::member(&policy))?,
        Provider::Aws => console::print_json(&AwsPolicy::new(&policy, args.event_bus.as_deref()))?,
        Provider::Azure => {
            console::print_json(&AzureRole::new(&policy))?;
            if ledger.starts_with("az:") {
                note(format!("The ledger also needs \"{AZURE_LEDGER_ROLE}\" on its container."));
            }
        }
    }
    Ok(Exit::Done)
}

pub fn schema() -> Value {
    schemars::schema_for!(Policy).to_value()
}

pub fn completions(shell: clap_complete::Shell) -> Result<Exit> {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "netmend", &mut script);
    console::print(&String::from_utf8(script)?)?;
    Ok(Exit::Done)
}
