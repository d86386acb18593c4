//! Subnets that name one route table share it.

mod capa;
mod create;

use itertools::Itertools;

use super::member::Member;
use crate::facts::{Facts, Vpc};
use crate::guard::Guard;
use crate::id::{TableId, TableRef};
use crate::model::{Table, tag};
use crate::owner::{self, Tool};
use crate::planner::common::{Wanted, ids_of};
use crate::policy::Feature;
use crate::report::evidence::{Associate, Evidence, Keeper, Shared};
use crate::report::{Action, Decision, Purpose};
use crate::step::Step;

struct SharedTable<'g, 'a> {
    facts: &'g Facts<'a>,
    vpc: &'g Vpc<'a>,
    members: &'g [Member<'g, 'a>],
    first: &'g Member<'g, 'a>,
    name: &'g str,
}

/// The table that the members should be on, and what must be done to it first.
struct Destination {
    id: TableRef,
    /// The table as it will be.
    table: Table,
    prepare: Vec<Step>,
}

type Refusal = Box<dyn Evidence>;

fn refuse<T>(why: impl Evidence + 'static) -> Result<T, Refusal> {
    Err(Box::new(why))
}

/// One decision for each member, in their order, which is that of their ids.
pub fn plan<'a>(members: &[Member<'_, 'a>], wanted: &mut Wanted) -> Vec<Decision> {
    let Some(first @ &Member { facts, vpc, .. }) = members.first() else { return Vec::new() };
    let name = first.settings.route_table.as_deref().unwrap_or_default();
    let shared = SharedTable { facts, vpc, members, first, name };
    let named = shared.named_table();
    let existing = named.as_ref().ok().copied().flatten();
    let by_capa =
        owner::is_owned_by(&vpc.network.tags, Tool::Capa) && Guard::OwnerWouldRevert.is_on();
    let destination =
        named.and_then(|it| if by_capa { shared.among_capas(it) } else { shared.in_own_vpc(it) });
    let decide = |member: &Member<'_, 'a>| {
        let is_there = existing.is_some_and(|table| table.id == member.table.id);
        match (member.unfinished_stack().filter(|_| !is_there), &destination) {
            (Some(stack), _) => {
                member.decide(&Associate::StackUnfinished { stack: stack.to_owned() })
            }
            (None, Ok(destination)) => shared.gather(member, destination),
            (None, Err(refusal)) => member.decide(refusal.as_ref()),
        }
    };
    wanted.extend(existing.map(|table| (table.id.clone(), first.subnet.id.0.clone())));
    members.iter().map(|member| member.track(decide(member))).collect()
}

/// The refusal to take a subnet off this table, if a tool would put it back.
fn kept_by_a_tool(table: &Table) -> Option<Shared> {
    let stack = owner::stack_of(&table.tags).map(|name| Keeper::Stack { name: name.to_owned() });
    let keeper = stack.or(tag(&table.tags, owner::KOPS_ROLE).map(|_| Keeper::Kops))?;
    Some(Shared::Kept { keeper, table: table.id.clone() })
}

impl<'a> SharedTable<'_, 'a> {
    fn label(&self, table: &Table) -> Option<String> {
        self.facts.view.tagged(&table.id.0, &table.tags).route_table
    }

    fn answers_to_name(&self, table: &Table) -> bool {
        let names = [Some(table.id.as_str()), tag(&table.tags, "Name")];
        (names.into_iter().flatten().chain(self.label(table).as_deref()))
            .any(|name| name.to_lowercase() == self.name.to_lowercase())
    }

    fn named_table(&self) -> Result<Option<&'a Table>, Refusal> {
        let mut named: Vec<_> =
            self.vpc.tables.iter().copied().filter(|it| self.answers_to_name(it)).collect();
        if named.iter().all(|table| self.is_own(table)) {
            // The idempotency token should prevent twins. If there are any, every function picks the
            // same one.
            named.sort_by_key(|table| table.associations.is_empty());
            named.truncate(1);
        }
        let name = self.name.to_owned();
        match named[..] {
            [] if TableId::new(&name).is_certain() => refuse(Shared::NoSuchId { name }),
            [] => Ok(None),
            [table] => Ok(Some(table)),
            _ => refuse(Shared::SameName { name, tables: ids_of(&named) }),
        }
    }

    /// Keeps a table. If it lacks the name, that goes in a tag that its controller leaves alone.
    fn keep(&self, table: &Table) -> Result<Destination, Refusal> {
        let mut prepare = Vec::new();
        if !self.answers_to_name(table) {
            if let Some(label) = self.label(table) {
                return refuse(Shared::OtherLabel { table: table.id.clone(), label });
            }
            prepare.push(Step::NameTable { table: table.id.clone(), name: self.name.to_owned() });
        }
        Ok(Destination { id: (&table.id).into(), table: table.clone(), prepare })
    }

    fn in_own_vpc(&self, named: Option<&'a Table>) -> Result<Destination, Refusal> {
        let explicit = self.members.iter().filter(|member| member.explicit);
        let tables = explicit.map(|member| member.table).unique_by(|table| &table.id);
        let kept = tables.filter_map(|it| Some((it, kept_by_a_tool(it)?))).collect_vec();
        match (named, &kept[..]) {
            (Some(table), _) if !self.is_unfinished(table) => self.keep(table),
            (None, [(table, _)]) => self.keep(table),
            (None, [(_, refusal), ..]) => refuse(refusal.clone()),
            (unfinished, _) => self.create(unfinished),
        }
    }

    /// Moves a member. Each lists the preparation, so that one member's hold does not stop the
    /// others; the engine does it once.
    fn gather(&self, member: &Member<'_, 'a>, destination: &Destination) -> Decision {
        let Destination { id, table, prepare } = destination;
        let (name, on) = (self.name.to_owned(), member.table.id.clone());
        let mut steps = prepare.clone();
        let evidence = if id.is(&on) {
            if steps.is_empty() {
                return member.decide(&Shared::OnIt { name, table: on });
            }
            Shared::NeedsLabel { name }
        } else if let Some(refusal) = kept_by_a_tool(member.table).filter(|_| member.explicit) {
            return member.decide(&refusal);
        } else if let Some(refusal) = member.would_lose(table, &name) {
            return member.decide(&refusal);
        } else {
            steps.push(member.move_to(Some(id.clone())));
            Shared::Elsewhere { name, table: on }
        };
        let action = Action::moving(&member.subnet.id, Purpose::Request);
        member.decide(&evidence).doing(action, Feature::Group, steps)
    }
}
