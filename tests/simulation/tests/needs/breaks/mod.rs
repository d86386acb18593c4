//! Every estate that differs from a healthy one in one thing.

mod filters;
mod gateways;
mod routes;

use std::fmt::Display;

use netmend_core::id::ResourceId;
use netmend_embedded::Estate;

pub struct Break {
    pub kind: &'static str,
    pub subject: String,
    pub estate: Estate,
}

struct Breaks<'a> {
    healthy: &'a Estate,
    all: Vec<Break>,
}

impl Breaks<'_> {
    /// An edit that changes nothing is no break.
    fn add(&mut self, kind: &'static str, subject: impl Display, edit: impl FnOnce(&mut Estate)) {
        let mut estate = self.healthy.clone();
        edit(&mut estate);
        if estate != *self.healthy {
            self.all.push(Break { kind, subject: format!("{subject:#}"), estate });
        }
    }
}

fn at<'a, T>(all: &'a mut std::collections::BTreeMap<ResourceId, T>, id: &ResourceId) -> &'a mut T {
    all.get_mut(id).unwrap()
}

pub fn of(healthy: &Estate) -> Vec<Break> {
    let mut breaks = Breaks { healthy, all: Vec::new() };
    routes::add(&mut breaks);
    gateways::add(&mut breaks);
    filters::add(&mut breaks);
    breaks.all
}
