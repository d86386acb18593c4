//! Boxes in columns with lines between them, as inline SVG. A narrow screen gets a list of the boxes
//! that change instead.

use itertools::Itertools;
use maud::{Markup, html};
use netmend_core::text::printable;

use super::standing::Standing;

/// Each column's left edge and width.
const COLUMNS: [(usize, usize); 4] = [(1, 160), (201, 220), (491, 260), (791, 218)];
const WIDTH: usize = 1010;
const TEXT_LINE: usize = 14;
const PADDING: usize = 6;
const GAP: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Column {
    Clusters,
    Subnets,
    Tables,
    Gateways,
}

/// What becomes of the association that a line stands for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Line {
    Old,
    New,
    Proposed,
}

impl Line {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Old => "The subnet leaves this table or gateway.",
            Self::New => "The subnet joins this table or gateway.",
            Self::Proposed => "The subnet would join it, but not in this run.",
        }
    }

    pub fn sample(self) -> Markup {
        html! { span.line.(self) {} }
    }
}

pub struct Node {
    pub column: Column,
    /// What makes it this node and no other.
    pub key: String,
    pub name: String,
    pub caption: String,
    /// What to show if another box has the same name.
    pub id: String,
    /// With the words for it, since a colour alone does not survive printing.
    pub mark: Option<(Standing, String)>,
}

impl Node {
    pub fn plain(column: Column, name: &str, caption: &str) -> Self {
        let (key, name, caption) = (name.into(), name.into(), caption.into());
        Self { column, key, name, caption, id: String::new(), mark: None }
    }

    fn standing(&self) -> Option<Standing> {
        self.mark.as_ref().map(|(standing, _)| *standing)
    }
}

#[derive(Default)]
pub struct Diagram {
    nodes: Vec<Node>,
    /// Indexes of nodes, from left to right.
    lines: Vec<(usize, usize, Option<Line>)>,
}

impl Diagram {
    /// Returns its index, or that of the node with the same key.
    pub fn add(&mut self, node: Node) -> usize {
        let same = |other: &Node| other.column == node.column && other.key == node.key;
        self.nodes.iter().position(same).unwrap_or_else(|| {
            self.nodes.push(node);
            self.nodes.len() - 1
        })
    }

    pub fn join(&mut self, left: usize, right: usize, line: Option<Line>) {
        if !self.lines.contains(&(left, right, line)) {
            self.lines.push((left, right, line));
        }
    }

    pub fn figure(&self, label: &str) -> Option<Markup> {
        Some(html! { figure { (self.svg(label)?) (self.list()) } })
    }

    /// What a box says, each part with its class.
    fn texts<'a>(&self, node: &'a Node) -> impl Iterator<Item = (&'static str, &'a str)> {
        let has_namesake = self.nodes.iter().filter(|other| other.name == node.name).count() > 1;
        let id = if has_namesake { node.id.as_str() } else { "" };
        let state = node.mark.as_ref().map_or("", |(_, words)| words);
        [("name", &*node.name), ("caption", &node.caption), ("caption", id), ("state", state)]
            .into_iter()
            .filter(|(_, text)| !text.is_empty())
    }

    /// The same, cut into lines that fit the box.
    fn wrapped(&self, node: &Node) -> Vec<(&'static str, Vec<String>)> {
        let room = COLUMNS[node.column as usize].1 - 18;
        // The divisors are the widths of a character in page.css's two sizes.
        let most = |class| if class == "name" { room / 7 } else { room / 6 };
        self.texts(node).map(|(class, text)| (class, wrap(text, most(class)))).collect()
    }

    /// Stacks the subnets in the order given, then puts every other box as near as it can be to the
    /// boxes that it is joined to: to the first that moves, or else to the middle of them all.
    fn tops(&self, heights: &[usize]) -> Vec<usize> {
        let mut tops = vec![None; self.nodes.len()];
        for column in [Column::Subnets, Column::Tables, Column::Gateways, Column::Clusters] {
            let wish = |node: usize| {
                let ends = self.lines.iter().flat_map(|&(a, b, line)| [(a, b, line), (b, a, line)]);
                let ends = ends.filter(|(end, ..)| *end == node);
                let placed = ends.filter_map(|(_, end, line)| Some((tops[end]?, line)));
                let placed: Vec<(usize, _)> = placed.collect();
                let moved = placed.iter().filter_map(|(top, line)| line.and(Some(*top))).min();
                moved.or(placed.iter().map(|(top, _)| top).sum::<usize>().checked_div(placed.len()))
            };
            let members = self.nodes.iter().positions(|node| node.column == column);
            // A box that is joined to nothing goes first: it is there because it is written.
            let settings = members.map(|node| (wish(node), node)).sorted();
            let mut free = 1;
            for (wish, node) in settings {
                let top = wish.unwrap_or(0).max(free);
                tops[node] = Some(top);
                free = top + heights[node] + GAP;
            }
        }
        tops.into_iter().flatten().collect()
    }

    fn svg(&self, label: &str) -> Option<Markup> {
        let texts = self.nodes.iter().map(|node| self.wrapped(node)).collect_vec();
        let rows = texts.iter().map(|parts| parts.iter().map(|it| it.1.len()).sum::<usize>());
        let heights = rows.map(|rows| rows * TEXT_LINE + 2 * PADDING).collect_vec();
        let tops = self.tops(&heights);
        let height = tops.iter().zip(&heights).map(|(top, height)| top + height).max()? + 1;
        let column = |node: usize| COLUMNS[self.nodes[node].column as usize];
        // Columns that are empty on the left would only push the rest aside.
        let start = (0..self.nodes.len()).map(|node| column(node).0).min()? - 1;
        let curve = |from: usize, to: usize| {
            let (x1, x2) = (column(from).0 + column(from).1, column(to).0);
            let [y1, y2] = [from, to].map(|node| tops[node] + heights[node] / 2);
            let middle = x1.midpoint(x2);
            format!("M{x1} {y1}C{middle} {y1} {middle} {y2} {x2} {y2}")
        };
        Some(html! {
            svg viewBox={ (start) " 0 " (WIDTH) " " (height) } role="img" aria-label=(printable(label)) {
                @for &(from, to, line) in self.lines.iter().sorted_by_key(|line| line.2) {
                    path class=[line] d=(curve(from, to)) {}
                }
                @for (index, node) in self.nodes.iter().enumerate() {
                    @let (left, width) = column(index);
                    g class=[node.standing()] transform={ "translate(" (left) " " (tops[index]) ")" } {
                        rect width=(width) height=(heights[index]) rx="7" {}
                        text y=(PADDING - 3) {
                            @for (class, lines) in &texts[index] {
                                tspan class=(class) {
                                    @for line in lines { tspan x="9" dy=(TEXT_LINE) { (line) } }
                                }
                            }
                        }
                    }
                }
            }
        })
    }

    /// The boxes that are written, each subnet above what it leaves and joins.
    fn list(&self) -> Markup {
        let moves = |node: usize| {
            let own = self.lines.iter().filter(|(from, ..)| *from == node);
            own.filter_map(|&(_, to, line)| Some((line?, to))).sorted().collect_vec()
        };
        let is_end = |node| self.lines.iter().any(|&(_, to, line)| to == node && line.is_some());
        let written =
            self.nodes.iter().positions(|it| it.standing().is_some_and(Standing::is_write));
        let card = |node: usize| {
            let node = &self.nodes[node];
            html! {
                p.box.(node.standing().unwrap_or(Standing::Ok)) {
                    @for (class, text) in self.texts(node) { span class=(class) { (printable(text)) } }
                }
            }
        };
        html! {
            div.narrow {
                @for node in written.filter(|node| !is_end(*node)) {
                    div {
                        (card(node))
                        @for (line, to) in moves(node) { div.move { (line.sample()) (card(to)) } }
                    }
                }
            }
        }
    }
}

/// Nothing is cut off, since any part of a name may be the one that tells it from another.
fn wrap(text: &str, most: usize) -> Vec<String> {
    // A character outside ASCII may be twice as wide.
    let width = |text: &str| text.chars().map(|c| if c.is_ascii() { 1 } else { 2 }).sum::<usize>();
    let (mut lines, mut line) = (Vec::new(), String::new());
    for word in printable(text).split_inclusive(['-', '_', '/', '.', ' ']) {
        let parts = if width(word) > most { word.split("").collect() } else { vec![word] };
        for part in parts {
            if width(&line) + width(part) > most {
                lines.push(std::mem::take(&mut line));
            }
            line.push_str(part);
        }
    }
    lines.push(line);
    lines
}
