//! Small random estates, and the things that other writers may do to each.

mod aws;
mod azure;
mod teardown;

use fastrand::Rng;
use netmend_embedded::EVERYTHING;

use crate::hold::PATTERN;
use aws::{aws_leftovers, capa, group, several_vpcs, two_regions, vpc, zonal_tables};
use azure::{aks, azure_leftovers, central_dns, vnet};
use teardown::{dead_vnet, dead_vpc, flickering};

/// One seed's starting point.
#[derive(Default)]
pub struct Plot {
    /// The TOML form of a sketch.
    pub sketch: String,
    /// What the other writers do before the storm.
    pub openings: Vec<Move>,
    /// Who may do what during the storm.
    pub moves: Vec<Move>,
    /// What is done before each burst of the storm in turn, whatever else happens.
    pub script: Vec<Move>,
    /// What is done the moment that a teardown has deleted its first resource.
    pub half_way: Option<Move>,
    /// What the other writers finish once the storm is over.
    pub endings: Vec<Move>,
    /// The resources, scopes and clusters that an operator may hold.
    pub holdable: Vec<String>,
    /// The end of the policy, as TOML: its scopes, if it leaves one out, and its rules that grant.
    pub settings: String,
    /// The scope that the policy leaves out.
    pub outside: Option<String>,
    /// netmend has swept once before the storm, so it knows what no cloud shows afterwards.
    pub seen_before: bool,
    /// Every burst of the storm runs many functions at once.
    pub always_crowded: bool,
    /// Deletions are due at first sight, so that functions reach the limit together.
    pub has_no_grace: bool,
    /// What is unusual about the estate, for the tally.
    pub twists: Vec<&'static str>,
}

/// A writer, and a command or the sketch of something new.
pub type Move = (&'static str, String);

pub fn plot(rng: &mut Rng) -> Plot {
    let mut author = Author { rng, plot: Plot::default() };
    let themes: &[fn(&mut Author)] = match author.rng.u8(..39) {
        0..8 => &[vnet, aks],
        8..12 => &[azure_leftovers],
        12..14 => &[vnet, aks, azure_leftovers],
        14..16 => &[central_dns],
        16..20 => &[vpc, zonal_tables],
        20..22 => &[vpc, group],
        22..26 => &[vpc, aws_leftovers],
        26 => &[vpc, two_regions],
        27..29 => &[several_vpcs],
        29..31 => &[capa],
        31..35 => &[dead_vpc],
        35 => &[dead_vpc, flickering],
        _ => &[dead_vnet],
    };
    themes.iter().for_each(|theme| theme(&mut author));
    let anything = author.pick(&[EVERYTHING, PATTERN]);
    author.may_hold(&[anything]);
    author.plot
}

struct Author<'a> {
    rng: &'a mut Rng,
    plot: Plot,
}

impl Author<'_> {
    fn has(&mut self, resource: &str, fields: &[&str]) {
        self.plot.sketch += &format!("{}\n", entry(resource, fields));
    }

    fn pick<'s>(&mut self, choices: &[&'s str]) -> &'s str {
        choices[self.rng.usize(..choices.len())]
    }

    /// `field`, one time in `odds`.
    fn maybe<'s>(&mut self, odds: u8, field: &'s str) -> &'s str {
        if self.rng.u8(..odds) == 0 { field } else { "" }
    }

    fn may(&mut self, by: &'static str, commands: &[&str]) {
        self.plot.moves.extend(commands.iter().map(|command| (by, (*command).to_owned())));
    }

    fn may_hold(&mut self, names: &[&str]) {
        self.plot.holdable.extend(names.iter().map(|name| (*name).to_owned()));
    }

    /// Whether the estate has this twist, which it does one time in `odds`.
    fn twist(&mut self, odds: u8, name: &'static str) -> bool {
        let taken = self.rng.u8(..odds) == 0;
        self.plot.twists.extend(taken.then_some(name));
        taken
    }

    /// Has the policy name its scopes in `settings`, which leave this one out.
    fn leave_out(&mut self, scope: &str, settings: &str) {
        self.plot.outside = Some(scope.into());
        self.plot.settings = format!("{settings}\n{}", self.plot.settings);
    }

    /// Adds a rule with one of these selectors.
    fn rule(&mut self, selectors: &[&str], lines: &[&str]) {
        let (number, selector) = (self.plot.settings.len(), self.pick(selectors));
        let lines = lines.join("\n");
        self.plot.settings +=
            &format!("[[rules]]\nname = 'r{number}'\nmatch.{selector}\n{lines}\n");
    }

    /// Adds a rule that asks for cleanup. It may have features and waits of its own.
    fn cleanup_rule(&mut self, selectors: &[&str], keywords: &str, more: &str) {
        let enforce = self.maybe(2, "enforce = ['cleanup', 'teardown']");
        let waits = self.maybe(3, "limits = { grace = '20m', teardown_grace = '20m' }");
        self.rule(
            selectors,
            &[&format!("values.netmend-cleanup = '{keywords}'"), enforce, waits, more],
        );
    }

    /// The field of a parent's tag that asks for cleanup, or nothing if a rule asks instead.
    fn asks_for_cleanup(&mut self, selectors: &[&str], keywords: &str) -> String {
        if self.twist(3, "granting rules") {
            self.cleanup_rule(selectors, keywords, "");
            return String::new();
        }
        format!(r#"tags.netmend-cleanup = "{keywords}""#)
    }

    /// A candidate for cleanup: usually the cluster's, sometimes shared, a stranger's or held.
    fn leftover(&mut self, resource: &str, tool: &str, fields: &[&str]) {
        let owner = match self.rng.u8(..8) {
            0 => String::new(),
            1 => format!(r#"owner = "{tool} old shared""#),
            _ => format!(r#"owner = "{tool} old""#),
        };
        let hold = self.maybe(10, r#"tags.netmend-hold = "true""#);
        self.has(resource, &[&[&*owner, hold], fields].concat());
    }
}

/// One line of a sketch.
fn entry(resource: &str, fields: &[&str]) -> String {
    let fields: Vec<_> = fields.iter().copied().filter(|field| !field.is_empty()).collect();
    format!("{resource} = {{ {} }}", fields.join(", "))
}

const CONSENT: &str = r#"tags.netmend-allow-route-change = "true""#;
const MIRROR: &str = r#"tags.netmend-mirror = "shop blog""#;
