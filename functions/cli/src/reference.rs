//! Generates `docs/reference/` from the code. `EXPECTORATE=overwrite cargo test -p netmend` renews it.

use clap::{Arg, CommandFactory};
use itertools::Itertools;
use netmend_core::policy::Policy;
use netmend_core::report::Reason;
use serde_json::Value;
use strum::{EnumMessage, IntoEnumIterator};

use crate::args::Cli;
use crate::commands::print::schema;

fn check(file: &str, contents: &str) {
    let path = format!("{}/../../docs/reference/{file}", env!("CARGO_MANIFEST_DIR"));
    expectorate::assert_contents(path, contents);
}

fn page(title: &str, blocks: impl IntoIterator<Item = String>) -> String {
    let notice = "<!-- Generated. Renew with: EXPECTORATE=overwrite cargo test -p netmend -->";
    let blocks = blocks.into_iter().filter(|block| !block.is_empty()).join("\n\n");
    format!("{notice}\n\n# {title}\n\n{blocks}\n")
}

fn table<const N: usize>(head: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let cell = |text: String| text.replace('\n', " ").replace('|', "\\|");
    let rows = rows.map(|row| format!("\n| {} |", row.map(cell).join(" | "))).join("");
    if rows.is_empty() {
        return rows;
    }
    format!("| {} |\n|{}{rows}", head.join(" | "), "---|".repeat(N))
}

fn arguments<'a>(arguments: impl Iterator<Item = &'a Arg>) -> String {
    let rows = arguments.filter(|arg| !arg.is_hide_set()).map(|arg| {
        let short = arg.get_short().map(|short| format!("`-{short}`, ")).unwrap_or_default();
        let mut help = format!("{}.", arg.get_help().unwrap());
        if arg.get_action().takes_values() {
            let choices = arg.get_possible_values();
            if !choices.is_empty() {
                help +=
                    &format!(" One of `{}`.", choices.iter().map(|c| c.get_name()).join("`, `"));
            }
            if let [default] = arg.get_default_values() {
                help += &format!(" Default: `{}`.", default.display());
            }
        }
        [format!("{short}`{arg}`"), help]
    });
    table(["Argument", "Meaning"], rows)
}

#[test]
fn the_commands_page_is_current() {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    let closing =
        |command: &clap::Command| format!("```text\n{}\n```", command.get_after_help().unwrap());
    let mut blocks = vec![closing(&cli), "Every command takes these:".into()];
    blocks.push(arguments(cli.get_arguments().filter(|arg| arg.is_global_set())));
    for command in cli.get_subcommands() {
        blocks.push(format!("## netmend {command}\n\n{}.", command.get_about().unwrap()));
        let own = command.get_arguments().filter(|a| !a.is_global_set() && a.get_id() != "help");
        blocks.extend([arguments(own), closing(command)]);
    }
    check("commands.md", &page("Commands", blocks));
}

#[test]
fn the_reasons_page_is_current() {
    let tables = Reason::iter().map(Reason::outcome).sorted().dedup().map(|outcome| {
        let reasons = Reason::iter().filter(|reason| reason.outcome() == outcome);
        let rows = reasons.map(|r| [format!("`{r}`"), r.get_documentation().unwrap().into()]);
        format!("## {outcome}\n\n{}", table(["Reason", "Meaning"], rows))
    });
    let opening = "Each finding has an `outcome` and one of that outcome's reasons. Its message \
                   gives the evidence, and `netmend explain RESOURCE` gives the rest.";
    check("reasons.md", &page("Outcomes and reasons", [opening.into()].into_iter().chain(tables)));
}

#[test]
fn the_policy_page_and_schema_are_current() {
    let schema = schema();
    check("policy.schema.json", &(serde_json::to_string_pretty(&schema).unwrap() + "\n"));

    // The schema sorts keys by name. They read better as declared, which is how they serialise.
    let whole = "version = 1\nledger = ''\naws.regions = ['r']\nazure.subscriptions = ['s']";
    let declared = serde_json::to_string(&Policy::parse(whole.as_bytes()).unwrap()).unwrap();
    let keys = |object: &Value| {
        let required = object["required"].as_array().cloned().unwrap_or_default();
        let properties = object["properties"].as_object().unwrap().iter();
        let properties =
            properties.sorted_by_key(|(key, _)| declared.rfind(&format!("\"{key}\":")));
        let rows = properties.map(|(key, property)| {
            let default = match &property["default"] {
                _ if required.contains(&key.as_str().into()) => "required".into(),
                Value::Null | Value::Object(_) => String::new(),
                default => format!("`{default}`"),
            };
            [format!("`{key}`"), default, property["description"].as_str().unwrap().into()]
        });
        table(["Key", "Default", "Meaning"], rows)
    };
    let features = schema["$defs"]["Feature"]["oneOf"].as_array().unwrap().iter().map(|feature| {
        let text = |key: &str| feature[key].as_str().unwrap().to_owned();
        [format!("`{}`", text("const")), text("description")]
    });
    let mut blocks = vec![
        "The policy is a TOML file; `netmend init` writes one. An unknown key is an error. \
         [policy.schema.json](policy.schema.json), which `netmend schema` prints, lets an editor \
         check and complete it."
            .into(),
        keys(&schema),
        "## `enforce`".into(),
        table(["Feature", "What it may write"], features),
    ];
    for (name, definition) in schema["$defs"].as_object().unwrap() {
        let heading = match name.as_str() {
            "Feature" => continue,
            "PolicyTags" => "[tags]".into(),
            "Rule" => "[rules]".into(),
            "Match" => "rules.match".into(),
            "Waits" => "rules.limits".into(),
            "Organization" => "aws.organization".into(),
            name => name.to_lowercase(),
        };
        blocks.extend([format!("## `[{heading}]`"), keys(definition)]);
    }
    check("policy.md", &page("Policy", blocks));
}
