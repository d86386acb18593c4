//! What rules have asked so far. Each resource and each network is looked at once in a plan.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use super::effective::Effective;
use crate::facts::view::Known;
use crate::id::{NetworkId, ResourceId, Scope};
use crate::model::Tags;
use crate::policy::{Folded, Patterns};

#[derive(Default)]
pub struct Cache<'a> {
    pub(super) resources: RefCell<HashMap<(Scope, ResourceId), Rc<Effective<'a>>>>,
    pub(super) networks: RefCell<HashMap<(Scope, NetworkId), Rc<NetworkTraits>>>,
    /// Whether each of the policy's rules can match in a scope.
    pub(super) reaching: RefCell<HashMap<Scope, Rc<[bool]>>>,
}

#[derive(Default)]
pub(super) struct FoldedTags(Vec<(String, Folded)>);

impl FoldedTags {
    pub fn new(tags: &Tags) -> Self {
        Self(tags.iter().map(|(key, it)| (key.trim().to_owned(), Folded::new(it))).collect())
    }

    pub fn has(&self, key: &str, values: &Patterns) -> bool {
        let key = key.trim();
        self.0.iter().any(|(own, value)| own.eq_ignore_ascii_case(key) && values.matches(value))
    }
}

/// What rules can ask about a network.
pub(super) struct NetworkTraits {
    pub scope: Scope,
    pub id: NetworkId,
    pub labels: OnceCell<Known<Labels>>,
    pub clusters: OnceCell<Known<Vec<Names>>>,
}

pub(super) struct Labels {
    pub exists: bool,
    /// Its id and its name.
    pub names: Vec<Folded>,
    pub tags: FoldedTags,
}

/// The names of a cluster that one resource bears, and all the names of that cluster.
#[derive(Default)]
pub(super) struct Names {
    pub borne: Vec<Folded>,
    pub all: Vec<Folded>,
}
