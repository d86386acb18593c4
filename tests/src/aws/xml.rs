//! AWS's XML, to and from JSON.

use std::ops::Range;

use roxmltree::{Document, Node};
use serde_json::Value;

/// The root's content. `item` elements make a list, and an empty element is an empty string.
pub fn parse(text: &str) -> Value {
    convert(Document::parse(text).unwrap_or_else(|error| panic!("{error}: {text}")).root_element())
}

fn convert(node: Node) -> Value {
    let children = || node.children().filter(Node::is_element);
    match children().next() {
        None => node.text().unwrap_or_default().trim().into(),
        Some(first) if first.tag_name().name() == "item" => children().map(convert).collect(),
        Some(_) => children().map(|child| (child.tag_name().name(), convert(child))).collect(),
    }
}

/// The members of a parsed list.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Keeps some members of the lists at the top of a reply. `keep` is given each one's position.
pub fn retain(text: &str, mut keep: impl FnMut(usize, &Value) -> bool) -> String {
    edit_members(text, |index, member, xml| if keep(index, member) { xml } else { "" }.into())
}

/// Rewrites each member of the lists at the top of a reply, given its position, content and XML.
pub fn edit_members(text: &str, mut edit: impl FnMut(usize, &Value, &str) -> String) -> String {
    let document = Document::parse(text).unwrap();
    let members = document.root_element().children().flat_map(|list| list.children());
    let edits: Vec<(Range<usize>, String)> = (members.filter(Node::is_element).enumerate())
        .map(|(index, it)| (it.range(), edit(index, &convert(it), &text[it.range()])))
        .collect();
    let mut text = text.to_owned();
    edits.into_iter().rev().for_each(|(range, xml)| text.replace_range(range, &xml));
    text
}

/// Adds an element at the end of the root.
pub fn append(text: &str, element: &str) -> String {
    let (head, tail) = text.split_at(text.rfind("</").unwrap());
    format!("{head}{element}{tail}")
}

pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
