//! What was done, what failed and what is only reported must not look alike.

use serde_json::json;

use super::browser::{PHONE, Page, WIDE};
use crate::site::{ENFORCE, Site};

on_both_clouds! {
    fn an_applied_run_says_what_it_did(site) {
        let page = Page::of(site, site.ok("apply --yes -o html"));
        let script = r#"return {
            title: texts("h1"), tiles: texts(".tiles li:not(.ok)"),
            drawn: texts("svg .state").sort(), joined: all("svg path.new").length,
        }"#;
        let expected = json!({
            "title": ["netmend Applied"], "tiles": ["1 deleted", "1 changed", "$32.85 a month is saved"],
            "drawn": ["changed", "deleted"], "joined": 1,
        });
        assert_eq!(page.at(WIDE, script), expected);
        page.assert_fits_a_phone();
    }

    fn a_failure_comes_first_and_its_move_is_not_drawn(site) {
        site.deny_associating();
        let page = Page::of(site, site.run("apply --yes -o html").exits(1));
        let script = r#"return {
            title: texts("h1"), tile: texts(".tiles li")[0], first: one("article").className,
            above: box("article").bottom <= box("svg").top,
            drawn: texts("svg .failed .name"), moves: all("svg path[class]").length,
        }"#;
        let expected = json!({
            "title": ["netmend Applied, with failures"], "tile": "1 failed", "first": "failed",
            "above": true, "drawn": [site.subnet_name], "moves": 0,
        });
        assert_eq!(page.at(WIDE, script), expected);
        page.assert_fits_a_phone();
    }

    fn a_report_only_deletion_is_drawn_counted_and_priced_apart(site) {
        site.edit("netmend.toml", ENFORCE, r#"enforce = ["associate"]"#);
        let page = Page::of(site, site.ok("plan -o html"));
        let script = r##"
            const seen = {
              tiles: texts(".tiles li:not(.ok)"), real: all(".to-delete, #saving").length,
              drawn: texts("svg .report-only .state"), struck: style("svg .report-only .name").textDecorationLine,
              legend: texts("#legend .badge:not(.ok)"), lines: shown("#legend .line.new"),
              first: one("article").className, legendFirst: box("#legend").bottom <= box("main").top,
            };
            const left = (outcome) => (set("#outcome", outcome), visible("article").map((it) => it.className));
            return { ...seen, filtered: [left("report-only"), left("deletion")] };"##;
        let expected = json!({
            "tiles": ["1 to change", "1 report only", "$32.85 a month if it were enforced"], "real": 0,
            "drawn": ["deletion: report only"], "struck": "none", "first": "to-change",
            "legend": ["to change", "report only"], "lines": 1, "legendFirst": true,
            "filtered": [["report-only"], ["report-only"]],
        });
        assert_eq!(page.at(WIDE, script), expected);
        page.assert_fits_a_phone();
    }
}

#[test]
fn a_report_only_move_leaves_the_present_line_alone() {
    let site = Site::aws();
    site.edit("netmend.toml", ENFORCE, "enforce = []");
    let script = r#"return [
        frames[0].document.title, all("svg path[class]").map((it) => it.classList.value),
        all(".line").map((it) => it.classList.value),
    ]"#;
    let expected =
        json!(["netmend: 2 report only.", ["proposed"], ["line proposed", "line proposed"]]);
    assert_eq!(Page::of(&site, site.ok("plan -o html")).at(WIDE, script), expected);
}

#[test]
fn a_phone_shows_a_large_saving_whole_and_both_ends_of_the_move() {
    let site = Site::aws();
    site.edit("netmend.toml", "[limits]", "[prices]\nnat = 123456.78\n[limits]");
    let page = Page::of(&site, site.ok("plan -o html"));
    page.assert_fits_a_phone();
    let script = r##"return {
        saving: read("#saving b"), states: read("figure .state").sort(),
        joins: read("figure .new + .box .name"), leaves: shown("figure .old + .box"),
    }"##;
    let expected = json!({
        "saving": ["$123456.78"], "states": ["to change", "to delete"], "joins": [site.table], "leaves": 1,
    });
    assert_eq!(page.at(PHONE, script), expected);
}
