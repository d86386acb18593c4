//! A search for what depends on a resource, which goes on past a gap in the reads and admits it.

use crate::facts::{Known, View};
use crate::id::{ResourceId, Scope};
use crate::model::{Interface, SecurityGroup};
use crate::report::evidence::Caveat;

pub(super) struct Search<'v, 'a> {
    pub view: &'v View<'a>,
    pub caveats: Vec<Caveat>,
}

impl<'v, 'a> Search<'v, 'a> {
    pub fn new(view: &'v View<'a>) -> Self {
        Self { view, caveats: Vec::new() }
    }

    /// What a read has shown, which is nothing if it was not made.
    pub fn read<T: Default>(&mut self, answer: Known<T>) -> T {
        answer.map_err(|why| self.admit(Caveat::Unread { why })).unwrap_or_default()
    }

    pub fn admit(&mut self, caveat: Caveat) {
        if !self.caveats.contains(&caveat) {
            self.caveats.push(caveat);
        }
    }

    /// The interfaces that have a security group, and the other groups whose rules name it. Those may
    /// be in a peer, and so in another account of the region.
    pub fn users_of_group(
        &mut self,
        scope: &Scope,
        id: &ResourceId,
    ) -> (Vec<&'a Interface>, Vec<&'a SecurityGroup>) {
        let view = self.view;
        let interfaces = self.read(view.list::<Interface>(scope));
        if interfaces.iter().any(|it| it.wiring.is_none()) {
            self.admit(Caveat::Older { what: "the groups of every interface" });
        }
        let mut groups = Vec::new();
        for scope in view.scopes().filter(|it| it.region == scope.region) {
            groups.extend(self.read(view.list::<SecurityGroup>(scope)));
        }
        if groups.iter().any(|it| it.rules.is_none()) {
            self.admit(Caveat::Older { what: "the rules of every group" });
        }
        groups.retain(|it| it.names(id));
        let has_it = |it: &&Interface| it.wiring.iter().any(|it| it.groups.contains(id));
        (interfaces.iter().filter(has_it).collect(), groups)
    }
}
