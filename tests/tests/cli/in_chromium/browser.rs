//! Runs a script against a page in headless Chromium.

use std::os::unix::fs::MetadataExt;

use netmend_tests::process;
use serde_json::Value;

use crate::shell::{Ran, Shell};

pub const WIDE: u32 = 1280;
pub const PHONE: u32 = 390;

/// Loads the page in a frame, runs a function on it, and leaves the result in the title.
const DRIVER: &str = r#"<!DOCTYPE html><meta charset="utf-8">
<iframe src="plan.html" width="WIDTH" height="800"></iframe>
<script>
window.onload = async () => {
  const all = (selector) => [...frames[0].document.querySelectorAll(selector)];
  const one = (selector) => all(selector)[0];
  const texts = (selector) => all(selector).map((node) => node.textContent);
  const visible = (selector) => all(selector).filter((node) => node.checkVisibility());
  const shown = (selector) => visible(selector).length;
  const read = (selector) => visible(selector).map((node) => node.textContent);
  const box = (selector) => one(selector).getBoundingClientRect();
  const style = (selector) => frames[0].getComputedStyle(one(selector));
  const set = (selector, value) => {
    one(selector).value = value;
    one(selector).dispatchEvent(new Event("input", { bubbles: true }));
  };
  const result = await (async () => { SCRIPT })().catch((error) => ({ error: error.stack }));
  document.title = encodeURIComponent(JSON.stringify(result));
};
</script>"#;

/// Runs `script` on the plan's page, on a wide screen.
pub fn browse(shell: &Shell, script: &str) -> Value {
    Page::of(shell, shell.ok("plan --output html")).at(WIDE, script)
}

pub struct Page<'a>(&'a Shell);

impl<'a> Page<'a> {
    pub fn of(shell: &'a Shell, ran: Ran) -> Self {
        shell.write("plan.html", ran.out);
        Self(shell)
    }

    pub fn at(&self, width: u32, script: &str) -> Value {
        let shell = self.0;
        let driver = DRIVER.replace("WIDTH", &width.to_string()).replace("SCRIPT", script);
        shell.write("driver.html", driver);
        let mut chromium = shell.program(process::tool("chromium").join("bin/chromium"));
        chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]);
        chromium.args(["--disable-background-networking", "--disable-component-update"]);
        chromium.args(["--disable-sync", "--allow-file-access-from-files", "--dump-dom"]);
        // This lets a script's timers run before the page is dumped, and takes no real time.
        chromium.arg("--virtual-time-budget=5000");
        chromium.arg(format!("--user-data-dir={}", shell.path("profile").display()));
        // Chromium's sandbox does not start as root.
        if shell.path("driver.html").metadata().unwrap().uid() == 0 {
            chromium.arg("--no-sandbox");
        }
        let driver = url::Url::from_file_path(shell.path("driver.html")).unwrap();
        chromium.env("HOME", shell.path("home")).arg(driver.as_str());
        let ran = Ran::from(chromium.output().unwrap()).exits(0).prints("<title>");
        let title = ran.out.split("<title>").nth(1).unwrap().split('<').next().unwrap();
        let title = percent_encoding::percent_decode_str(title).decode_utf8_lossy();
        let result: Value = serde_json::from_str(&title).unwrap();
        assert!(result.get("error").is_none(), "{result}");
        result
    }

    /// On a phone nothing is off the edge or scrolls sideways, and no figure breaks across lines.
    #[track_caller]
    pub fn assert_fits_a_phone(&self) {
        let script = r#"
            const edge = one("html").clientWidth;
            const lines = (node) => {
              const range = node.ownerDocument.createRange();
              range.selectNodeContents(node);
              return range.getClientRects().length;
            };
            const sticksOut = (node) => node.getBoundingClientRect().right > edge;
            const scrolls = (node) => node.scrollWidth > node.clientWidth + 1;
            return [
              ...visible("body *").filter(sticksOut),
              ...visible("html, figure, pre, .tiles li").filter(scrolls),
              ...all(".tiles b").filter((node) => lines(node) !== 1),
            ].map((node) => node.outerHTML.slice(0, 200));"#;
        assert_eq!(self.at(PHONE, script), Value::Array(Vec::new()));
    }
}
