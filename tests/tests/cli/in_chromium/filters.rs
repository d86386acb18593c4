//! Filtering, printing, going back and moving the focus.

use netmend_tests::azure::Arm;
use serde_json::json;

use super::browser::{PHONE, Page, WIDE, browse};
use crate::site::{Site, azure_section, with_policy};

#[test]
fn counts_follow_the_filter_and_a_print_says_that_it_is_filtered() {
    let script = r##"
        const state = () => [read("main > * > summary .badge"), read("#filtered").length];
        const steps = { whole: state() };
        set("#outcome", "to-change"); steps.changes = state();
        set("#outcome", "deletion"); steps.deletions = state();
        // A script cannot print, so the rules for paper are turned on for the screen.
        for (const { media } of frames[0].document.styleSheets[0].cssRules) {
          if (media?.mediaText === "print") media.mediaText = "all";
        }
        frames[0].dispatchEvent(new Event("beforeprint"));
        return { ...steps, printed: read("nav, #filtered") };"##;
    let expected = json!({
        "whole": [["1 to delete", "1 ok", "1 to change", "1 ok"], 0],
        "changes": [["1 to change"], 1],
        "deletions": [["1 to delete"], 1],
        "printed": ["The filter \"deletion\" leaves 1 of 4 findings. \
                     The totals above and the pictures are not filtered."],
    });
    assert_eq!(browse(&Site::azure(), script), expected);
}

#[test]
fn after_back_the_filter_that_shows_is_applied() {
    let site = Site::azure();
    site.write("other.html", "<p>Elsewhere</p>");
    let script = r##"
        const pause = () => new Promise((done) => setTimeout(done, 200));
        const go = (leave) => new Promise((done) => {
          document.querySelector("iframe").onload = done;
          leave();
        }).then(pause);
        await pause();
        set("#search", "natgw");
        await go(() => (frames[0].location.href = "other.html"));
        await go(() => frames[0].history.back());
        return [one("#search").value, one("#count").textContent, shown("article")];"##;
    assert_eq!(browse(&site, script), json!(["natgw", "1 of 4 findings", 1]));
}

#[test]
fn focus_never_hides_under_the_bar() {
    let arm = Arm::start();
    for number in 1..=40 {
        arm.spoke(number);
    }
    let shell = with_policy(arm.env(), &azure_section());
    let page = Page::of(&shell, shell.ok("plan -o html"));
    // Each heading starts at the top edge, where a browser would take it to be in view already.
    let script = r#"return visible("summary").slice(5, 15).map((node) => {
        frames[0].scrollBy(0, node.getBoundingClientRect().top - 2);
        node.focus();
        return node.getBoundingClientRect().top >= Math.max(0, box("nav").bottom);
    })"#;
    for width in [WIDE, 920, PHONE] {
        assert_eq!(page.at(width, script), json!(vec![true; 10]), "at {width} px");
    }
}

#[test]
fn two_hundred_networks_open_as_an_index_that_can_be_filtered() {
    let arm = Arm::start();
    arm.set(|arm| arm.page_size = 1000);
    for number in 1..=200 {
        let spoke = arm.spoke(number);
        match number % 10 {
            0 => {}
            1 => arm.attach(&spoke.gateway_subnet, Some(&arm.table(&spoke.group, "theirs"))),
            _ => arm.attach(&spoke.gateway_subnet, Some(&spoke.aks.table)),
        }
    }
    let shell = with_policy(arm.env(), &azure_section());
    let page = browse(
        &shell,
        r##"
        const state = () => [shown("main > * > summary"), shown("article"), texts("#count")[0]];
        const steps = { first: state(), top: texts("summary .badge")[0], pictures: all("svg").length };
        steps.narrow = one("html").scrollWidth <= 1280;
        set("#outcome", "to-change"); steps.changes = state();
        set("#outcome", ""); set("#reason", "foreign-table"); steps.refusals = state();
        set("#reason", ""); set("#search", "SPOKE-137"); steps.one = state();
        set("#search", "no-such-thing"); steps.none = shown("#nothing");
        set("#search", ""); all("#expand")[0].click(); steps.expanded = state();
        return steps;
    "##,
    );
    let expected = json!({
        "first": [200, 0, "400 of 400 findings"], "top": "1 refused", "pictures": 200, "narrow": true,
        "changes": [20, 0, "20 of 400 findings"],
        "refusals": [20, 0, "20 of 400 findings"],
        "one": [1, 2, "2 of 400 findings"],
        "none": 1,
        "expanded": [200, 400, "400 of 400 findings"],
    });
    assert_eq!(page, expected);
    let bytes = shell.read("plan.html").len();
    assert!(bytes < 1 << 20, "{bytes} bytes is too much to attach");
}
