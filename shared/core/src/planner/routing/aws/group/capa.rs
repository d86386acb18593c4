//! Sharing a table in a VPC that CAPA manages, where only one of CAPA's own tables will last.

use itertools::Itertools;

use super::{Destination, Refusal, SharedTable, refuse};
use crate::model::{Table, Tags};
use crate::owner::{self, Tool};
use crate::report::evidence::Shared;

fn is_capas(tags: &Tags) -> bool {
    owner::is_owned_by(tags, Tool::Capa)
}

impl<'a> SharedTable<'_, 'a> {
    pub(super) fn among_capas(&self, named: Option<&'a Table>) -> Result<Destination, Refusal> {
        if let Some(table) = named.filter(|table| !is_capas(&table.tags)) {
            return refuse(Shared::CapaWouldLeak { table: table.id.clone() });
        }
        let unfinished = self.members.iter().find(|it| !it.explicit && is_capas(&it.subnet.tags));
        if let Some(member) = unfinished {
            return refuse(Shared::CapaUnfinished { subnet: member.subnet.id.clone() });
        }
        let theirs = self.members.iter().find(|it| it.explicit && is_capas(&it.table.tags));
        let Some(table) = named.or(theirs.map(|member| member.table)) else {
            return refuse(Shared::CapaHasNoTable);
        };
        if self.members.iter().any(|member| member.is_public() != table.is_public()) {
            return refuse(Shared::CapaMixedRoles);
        }

        // CAPA rewrites a table's default route for each subnet on it, member or not.
        let on_it = self.vpc.subnets.iter().filter(|it| table.association_with(&it.id).is_some());
        let subnets = on_it.copied().chain(self.members.iter().map(|member| member.subnet));
        let zones: Vec<_> = subnets.map(|subnet| subnet.zone.clone()).unique().collect();
        if !table.is_public() && zones.len() > 1 {
            return refuse(Shared::CapaMixedZones { zones });
        }
        self.keep(table)
    }
}
