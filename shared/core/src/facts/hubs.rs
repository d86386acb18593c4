//! Whether a VPC serves other networks, which it can do with nothing running in it.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::rc::Rc;

use itertools::Itertools;

use super::view::{Known, View, all};
use super::vpc::Vpc;
use crate::id::{ResourceId, Scope};
use crate::model::{Interface, Kind, Table, TransitGateway, TransitTable};
use crate::report::evidence::Unknown;
use crate::route::{Destination, Hop, Route};

/// What one transit gateway's tables send to each of its attachments.
type Sent<'a> = HashMap<&'a ResourceId, Vec<&'a Destination>>;

/// The same for the gateway of each attachment.
type Gateways<'a> = HashMap<&'a ResourceId, Rc<Known<Sent<'a>>>>;

/// The transit gateways of one scope. A gateway can have thousands of attachments, so its tables are
/// gone through once, and only if something asks.
pub(super) struct Hubs<'v, 'a> {
    view: &'v View<'a>,
    scope: &'v Scope,
    gateways: OnceCell<Known<Gateways<'a>>>,
}

impl<'v, 'a> Hubs<'v, 'a> {
    pub fn new(view: &'v View<'a>, scope: &'v Scope) -> Self {
        Self { view, scope, gateways: OnceCell::new() }
    }

    /// Whether other networks may send through a VPC by the attachment that has these interfaces.
    pub fn may_send_through(
        &self,
        vpc: &Vpc<'_>,
        attachment: &ResourceId,
        doors: &[&Interface],
    ) -> Known<bool> {
        let is_own = |to: &&Destination| {
            to.prefix().is_some_and(|to| vpc.network.ranges.iter().any(|it| it.contains(&to)))
        };
        match self.sent_to(attachment) {
            Ok(destinations) => Ok(!destinations.iter().all(is_own)),
            Err(why) if why.is_lasting() || matches!(why, Unknown::Missing { .. }) => {
                let can_reply = vpc.tables.iter().any(|it| it.routes.iter().any(is_to_a_network));
                Ok(can_reply && tables_of(vpc, doors)?.into_iter().any(leads_onward))
            }
            Err(why) => Err(why),
        }
    }

    fn sent_to(&self, attachment: &ResourceId) -> Known<Vec<&'a Destination>> {
        let gateways = self.gateways.get_or_init(|| {
            let each = self.view.list::<TransitGateway>(self.scope)?.iter().flat_map(|gateway| {
                let sent = Rc::new(self.sent_by(gateway));
                gateway.attachments.iter().map(move |it| (&it.id, sent.clone()))
            });
            Ok(each.collect())
        });
        let sent = gateways.as_ref().map_err(Clone::clone)?.get(attachment);
        let sent = sent.ok_or_else(|| missing(Kind::TransitGateway, attachment))?;
        let sent = Result::as_ref(sent).map_err(Clone::clone)?;
        Ok(sent.get(attachment).cloned().unwrap_or_default())
    }

    /// Only a gateway's owner sees its tables.
    fn sent_by(&self, gateway: &TransitGateway) -> Known<Sent<'a>> {
        let (view, scope) = (self.view, &self.scope.of_owner(gateway.owner.as_deref()));
        view.list::<TransitGateway>(scope)?;
        let own = view.found_one::<TransitGateway>(scope, &gateway.id).into_iter();
        let ids = own.flat_map(|it| &it.attachments).filter_map(|it| it.table.as_ref()).unique();
        let table = |id| {
            view.get::<TransitTable>(scope, id)?.ok_or_else(|| missing(Kind::TransitTable, id))
        };
        let tables = all(ids.map(table))?;
        if tables.is_empty() {
            return Err(missing(Kind::TransitTable, &gateway.id));
        }
        let routes = tables.into_iter().flat_map(|it| &it.routes);
        Ok(routes.flat_map(|it| it.attachments.iter().map(|id| (id, &it.to))).into_group_map())
    }
}

/// Whether another network could get a reply from one of these interfaces. Nothing shows who calls
/// an endpoint, so that is all that can be asked.
pub(super) fn may_answer_others(vpc: &Vpc<'_>, interfaces: &[&Interface]) -> Known<bool> {
    Ok(tables_of(vpc, interfaces)?.iter().flat_map(|it| &it.routes).any(is_to_a_network))
}

/// The tables that route some interfaces. One whose subnet is not known may be on any.
fn tables_of<'a>(vpc: &Vpc<'a>, interfaces: &[&Interface]) -> Known<Vec<&'a Table>> {
    match interfaces.iter().map(|it| it.subnet.as_ref()).collect::<Option<Vec<_>>>() {
        Some(subnets) => all(subnets.into_iter().map(|id| vpc.table_of(id))),
        None => Ok(vpc.tables.clone()),
    }
}

/// Whether a route leads to a transit gateway, a peering, a VPN or the like.
fn is_to_a_network(route: &Route) -> bool {
    matches!(route.via, Hop::Other(_))
        && !route.blackhole
        && !route.via.is_in_every_table()
        && route.via.prefix() != Some("eigw")
}

/// Whether what comes from a transit gateway can go anywhere but into the VPC or straight back.
fn leads_onward(table: &Table) -> bool {
    let routes = table.routes.iter().filter(|it| it.is_plain() && !it.blackhole);
    let (back, onward): (Vec<_>, Vec<_>) = routes.partition(|it| is_to_a_network(it));
    !onward.is_empty() || !back.iter().map(|it| &it.via).all_equal()
}

fn missing(kind: Kind, id: &ResourceId) -> Unknown {
    Unknown::Missing { kind, id: id.clone() }
}
