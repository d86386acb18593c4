//! `--output html`, in headless Chromium.

mod browser;
mod filters;
mod pictures;
mod runs;

use netmend_tests::aws::Tool;
use netmend_tests::azure::{Arm, SUBSCRIPTION};
use serde_json::json;

use self::browser::{PHONE, Page, WIDE, browse};
use crate::site::{Site, azure_section, name, with_policy};

on_both_clouds! {
    fn the_page_draws_the_change_and_prices_the_saving(site) {
        let prices = "[prices]\nnat = 40\nas_of = \"our contract, 2030\"\n[limits]";
        site.edit("netmend.toml", "[limits]", prices);
        let page = browse(site, r##"return {
            saving: texts("#saving b"), remarks: texts(".remark").join(),
            marked: texts("svg g.to-change .name"), newLines: all("svg path.new").length,
            drawn: texts("svg text").join(), outside: all("[src], [href]").length,
        }"##);
        assert_eq!(page["saving"], json!(["$40.00"]));
        assert!(page["remarks"].as_str().unwrap().contains("our contract, 2030"));
        assert_eq!(page["marked"], json!([site.subnet_name]));
        assert_eq!((&page["newLines"], &page["outside"]), (&json!(1), &json!(0)));
        let drawn = page["drawn"].as_str().unwrap();
        assert!(drawn.contains(name(&site.table)) && drawn.contains(" cluster"), "{drawn}");
    }
}

#[test]
fn markup_and_control_characters_in_names_stay_text() {
    let markup = "\"'><img src=x onerror=\"document.body.id='run'\"><script>`*";
    let arm = Arm::start();
    arm.serve_probes();
    let group = arm.group(SUBSCRIPTION, "rg");
    let gateway = format!("gw{markup}\u{202e}\x1b[2J\n# forged");
    let subnets = [("nodes", "10.1.0.0/24"), (&*gateway, "10.1.1.0/24")];
    let vnet = arm.vnet(&group, &format!("vnet{markup}"), "10.1.0.0/16", &subnets);
    arm.tag(&vnet, "netmend-associate", "@nodes @app-gateway");
    arm.tag(&vnet, "netmend-cleanup", "</script></pre></svg><img>\x07");
    arm.gateway(&group, "ingress", &format!("{vnet}/subnets/{gateway}"));
    arm.aks(&group, "aks<img>", &format!("{vnet}/subnets/nodes"), "10.244.0.0/16");
    let shell = with_policy(arm.env(), &azure_section());

    let page = browse(
        &shell,
        r#"return {
        ran: one("body").id, images: all("img").length, scripts: all("script").length,
        headings: texts("h2, h3"), drawn: texts("svg text").join(),
    }"#,
    );
    assert_eq!(
        [&page["ran"], &page["images"], &page["scripts"]],
        [&json!(""), &json!(0), &json!(1)]
    );
    let escaped = format!("gw{markup}\\u{{202e}}\\u{{1b}}[2J\\n# forged");
    let headings = page["headings"].as_array().unwrap();
    assert!(headings.contains(&json!(format!("VNet vnet{markup}"))), "{headings:?}");
    assert!(headings.contains(&json!(format!("subnet {escaped}"))), "{headings:?}");
    assert!(page["drawn"].as_str().unwrap().contains(&escaped));

    let script = r#"return [one("body").id, all("img, script").length, one("body").textContent]"#;
    let audit = Page::of(&shell, shell.ok("audit -o html")).at(WIDE, script);
    assert_eq!([&audit[0], &audit[1]], [&json!(""), &json!(0)]);
    assert!(audit[2].as_str().unwrap().contains(&escaped), "{audit}");
    shell.ok("audit -o markdown").prints(r#"\>\<script\>\`\*"#);

    let audits = ["audit -v", "audit -o markdown", "audit -o html", "trace ingress 10.1.0.9"];
    let plans = ["plan -v", "plan -v -o markdown", "plan -o html", "doctor", "explain nodes"];
    for line in audits.into_iter().chain(plans) {
        shell.ok(line).omits("\x1b").omits("\x07").omits("\u{202e}").omits("\n# forged");
    }
    shell.ok("plan").prints(&escaped);
    shell.ok("plan -o markdown").prints(r#"\>\<script\>\`\*"#).omits("<script>");
}

#[test]
fn a_command_stands_apart_and_is_selected_whole_with_its_account() {
    let site = Site::aws();
    site.ok(&format!("hold {}", site.nat));
    let script = r#"
        const command = visible("pre.command").find((node) => node.textContent.includes(WORD));
        const { userSelect, borderTopWidth } = frames[0].getComputedStyle(command);
        const above = command.previousElementSibling.getBoundingClientRect().bottom;
        return {
          lines: command.innerText.split("\n"), backticks: one("main").textContent.includes("`"),
          look: [userSelect, borderTopWidth, command.getBoundingClientRect().top > above],
        };"#;
    let plan = browse(&site, &script.replace("WORD", "'netmend '"));
    assert!(plan["lines"][0].as_str().unwrap().starts_with("netmend "), "{plan}");

    site.moto().dead_cluster(Tool::Eksctl, "ci", &[]);
    site.moto().address(&[]);
    let page = Page::of(&site, site.ok("audit -o html"));
    page.assert_fits_a_phone();
    let audit = page.at(PHONE, &script.replace("WORD", "'aws ec2'"));
    assert!(audit["lines"][0].as_str().unwrap().starts_with("# in AWS account "), "{audit}");
    assert!(audit["lines"][1].as_str().unwrap().starts_with("aws ec2 "), "{audit}");
    for page in [plan, audit] {
        assert_eq!(page["backticks"], false);
        assert_eq!(page["look"], json!(["all", "1px", true]));
    }
}

#[test]
fn what_is_merely_in_use_is_folded_away_and_is_no_refusal() {
    let site = Site::aws();
    site.use_nat();
    let script = r##"
        const inUse = () => shown("article[data-reason=in-use]");
        const first = { tiles: texts(".tiles li"), marked: all(".refused").length, inUse: inUse() };
        set("#reason", "in-use");
        return { ...first, found: inUse() };"##;
    let expected = json!({ "tiles": ["1 to change", "1 ok"], "marked": 0, "inUse": 0, "found": 1 });
    assert_eq!(browse(&site, script), expected);
}

#[test]
fn the_move_comes_before_the_forty_routes_that_it_needs() {
    let arm = Arm::start();
    let spoke = arm.spoke(1);
    arm.scale(&spoke.aks, 40);
    arm.tag(&spoke.vnet, "netmend-prefer", "mirror");
    let shell = with_policy(arm.env(), &azure_section());
    shell.edit("netmend.toml", "\"cleanup\"", "\"mirror\"");
    let script = r#"return [texts("pre.steps span"), texts("svg .to-create .state")]"#;
    let page = browse(&shell, script);
    let lines = page[0].as_array().unwrap();
    assert_eq!(lines.len(), 42);
    assert!(lines[0].as_str().unwrap().starts_with("~ route table: (none) -> "), "{page}");
    assert_eq!(page[1], json!(["to create"]));
}
