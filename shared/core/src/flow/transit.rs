//! The ways from one VPC to another, or to a service of AWS.

use ipnet::IpNet;
use itertools::Itertools;

use super::estate::{Flows, older};
use super::host::Host;
use super::packet::Packet;
use super::trip::{Stop, Trip, Went};
use crate::facts::{Known, all};
use crate::id::{NetworkId, ResourceId, Scope};
use crate::model::{
    Attachment, Kind, Listed, PeeredVpc, PrefixList, Subnet, TransitGateway, TransitRoute,
    TransitTable, VpcPeering,
};
use crate::report::evidence::{Blindness, Crossing, Fault, Obstacle, Unknown, Unseen};
use crate::route::{Destination, Hop, covers};

/// A transit gateway, in the scope of its owner.
type Hub<'f> = (Scope, &'f TransitGateway);

impl<'f> Flows<'f, '_> {
    /// Neither a peering nor a gateway endpoint carries what has come from outside its VPC:
    /// <https://docs.aws.amazon.com/vpc/latest/peering/vpc-peering-basics.html#vpc-peering-limitations>.
    fn require_own_source(&self, from: &Host<'f>, hop: &str, packet: &Packet<'_, 'f>) -> Went {
        let (_, vpc) = self.network(from.scope, &from.subnet.network)?;
        if covers(&vpc.ranges, packet.source) {
            return Ok(());
        }
        Err(Obstacle::Foreign {
            hop: hop.to_owned(),
            network: vpc.id.clone(),
            source: packet.source,
        }
        .into())
    }

    /// <https://docs.aws.amazon.com/vpc/latest/privatelink/gateway-endpoints.html>.
    pub(super) fn to_gateway_endpoint(
        &self,
        trip: &mut Trip<'f>,
        from: &Host<'f>,
        id: &str,
        packet: &Packet<'_, 'f>,
    ) -> Went {
        self.require_own_source(from, id, packet)?;
        self.leave(trip, from, packet)?;
        trip.note(
            &ResourceId::new(id),
            packet.is_reply(),
            Crossing::Arrives { at: format!("the service of endpoint {id}") },
        );
        self.enter(trip, from, &packet.reply(from))
    }

    pub(super) fn over_peering(
        &self,
        trip: &mut Trip<'f>,
        from: &Host<'f>,
        hop: &str,
        packet: &Packet<'_, 'f>,
    ) -> Went {
        let id = ResourceId::new(hop);
        self.require_own_source(from, hop, packet)?;
        let there = match self.peer_over(from, hop) {
            Err(Stop::Unknown(why)) => return self.lose(trip, from, packet, *why),
            there => there?,
        };
        let network = self.network(&there.scope, &there.id);
        let ranges = network.as_ref().map_or(&there.ranges, |(_, it)| &it.ranges);
        let (to, _) = packet.route();
        if !ranges.is_empty() && !covers(ranges, to) {
            return Err(Obstacle::NotInPeer { peering: id, network: there.id.clone(), to }.into());
        }
        trip.note(
            &id,
            packet.is_reply(),
            Crossing::Peered { peering: id.clone(), to: there.id.clone() },
        );
        let hides_groups = packet.hides_groups || there.scope.region != from.scope.region;
        match self.subnet_with(&there.scope, &there.id, to) {
            Ok(Some((scope, subnet))) => self.deliver(
                trip,
                from,
                (scope, &subnet.id),
                &Packet { hides_groups, ..packet.clone() },
            ),
            Ok(None) => Err(Fault::Vacant { network: there.id.clone(), to }.into()),
            Err(why) => self.lose(trip, from, packet, why.into()),
        }
    }

    pub(super) fn peer_over(&self, from: &Host<'f>, hop: &str) -> Result<&'f PeeredVpc, Stop> {
        let mut sides = self.owned::<VpcPeering>(from, hop)?.into_iter().flat_map(|it| &it.sides);
        let network = from.subnet.network.clone();
        sides
            .find(|it| it.id != network)
            .ok_or_else(|| Obstacle::Inactive { hop: hop.to_owned(), network }.into())
    }

    /// A gateway or a connection of a host's VPC. An account that the VPC is shared with sees none.
    fn owned<T: Listed>(&self, from: &Host<'f>, hop: &str) -> Result<Option<&'f T>, Unseen> {
        if self.network(from.scope, &from.subnet.network)?.1.borrowed {
            return Err(Unseen::Gateway { hop: Hop::Other(hop.to_owned()) });
        }
        self.facts.view.list::<T>(from.scope)?;
        Ok(self.estate.get(from.scope, &ResourceId::new(hop))?)
    }

    /// The ACL of an attachment's subnet is asked about what goes to the gateway as inbound, and about
    /// what comes from it as outbound: <https://docs.aws.amazon.com/vpc/latest/tgw/tgw-nacls.html>.
    pub(super) fn to_transit(
        &self,
        trip: &mut Trip<'f>,
        from: &Host<'f>,
        hop: &str,
        packet: &Packet<'_, 'f>,
    ) -> Went {
        let here = &from.subnet.network;
        let gateway = match self.owned::<TransitGateway>(from, hop) {
            Ok(gateway) => gateway,
            Err(why) => return self.lose(trip, from, packet, why),
        };
        let inactive = || Obstacle::Inactive { hop: hop.to_owned(), network: here.clone() };
        let gateway = gateway.ok_or_else(inactive)?;
        let attachment =
            gateway.attachments.iter().find(|it| it.to == here.0).ok_or_else(inactive)?;
        let subnets = self.subnets_of(from.scope, attachment)?;
        let (attached, zone) = (attachment.id.clone(), from.subnet.zone.clone());
        let door = subnets.iter().find(|it| it.subnet.zone == zone);
        let door = door.ok_or(Obstacle::Zone { attachment: attached, zone })?;
        self.filter(trip, from, &Packet { hides_groups: true, ..packet.clone() }, (false, false))?;
        self.enter(trip, door, packet)?;
        let further = self.hub(from.scope, gateway).map_err(Stop::from);
        let further = further
            .and_then(|hub| self.through_hub(trip, &hub, &attachment.id, from.subnet, packet));
        match further {
            Err(Stop::Unknown(why)) => self.resume(trip, packet, *why),
            further => further,
        }
    }

    fn subnets_of(&self, scope: &Scope, attachment: &Attachment) -> Known<Vec<Host<'f>>> {
        let each = attachment.subnets.iter().map(|id| {
            let (scope, subnet) = self.subnet(scope, id)?;
            Ok(subnet.ranges.first().map(|it| Host::range(scope, subnet, *it)))
        });
        Ok(all(each)?.into_iter().flatten().collect())
    }

    fn hub(&self, scope: &Scope, gateway: &'f TransitGateway) -> Known<Hub<'f>> {
        let scope = scope.of_owner(gateway.owner.as_deref());
        self.facts.view.list::<TransitGateway>(&scope)?;
        Ok((scope.clone(), self.named(&scope, &gateway.id)?))
    }

    /// `origin` is the subnet from which the packet went to the first gateway.
    fn through_hub(
        &self,
        trip: &mut Trip<'f>,
        (scope, gateway): &Hub<'f>,
        entry: &ResourceId,
        origin: &Subnet,
        packet: &Packet<'_, 'f>,
    ) -> Went {
        let find = |id: &ResourceId| {
            let missing = || Unknown::Missing { kind: Kind::TransitGateway, id: id.clone() };
            gateway.attachments.iter().find(|it| it.id == *id).ok_or_else(missing)
        };
        let (entry, (to, _)) = (find(entry)?, packet.route());
        let table =
            entry.table.clone().ok_or(Obstacle::NoTransitTable { attachment: entry.id.clone() })?;
        let route = self.transit_route(scope, self.named(scope, &table)?, to)?;
        let route = route.ok_or(Obstacle::NoTransitRoute { table: table.clone(), to })?;
        let blackhole =
            || Obstacle::TransitBlackhole { table: table.clone(), to: route.to.clone() };
        let exit = find(route.attachments.first().ok_or_else(blackhole)?)?;
        let crossing = Crossing::Transit {
            gateway: gateway.id.clone(),
            table,
            to: route.to.clone(),
            attachment: exit.id.clone(),
            leads_to: exit.to.clone(),
        };
        trip.note(&gateway.id, packet.is_reply(), crossing);
        if packet.attachments.contains(&&exit.id) {
            return Err(Obstacle::Circle { at: exit.id.to_string() }.into());
        }
        // <https://docs.aws.amazon.com/vpc/latest/tgw/tgw-vpc-attachments.html#vpc-attachment-security>.
        let hides_groups = packet.hides_groups || !entry.group_references || !exit.group_references;
        let attachments = [&packet.attachments[..], &[&exit.id]].concat();
        let packet = &Packet { attachments, hides_groups, ..packet.clone() };
        let beyond = || Unseen::Gateway { hop: Hop::Other(exit.to.to_string()) };
        match exit.to.key().split_once('-') {
            Some(("vpc", _)) => {
                let scope = scope.of_owner(Some(&exit.account));
                self.enter_vpc(trip, (&scope, &gateway.id, exit), origin, packet)
            }
            Some(("tgw", _)) => {
                let (scope, peer) = self
                    .everywhere::<TransitGateway>()
                    .find(|(_, it)| it.id == exit.to)
                    .ok_or_else(beyond)?;
                let peer = self.hub(scope, peer)?;
                // Within one region, each side of a peering has an id of its own.
                let back = peer
                    .1
                    .attachments
                    .iter()
                    .filter(|it| it.to == gateway.id)
                    .max_by_key(|it| it.id == exit.id);
                self.through_hub(trip, &peer, &back.ok_or_else(beyond)?.id, origin, packet)
            }
            Some(_) | None => Err(beyond().into()),
        }
    }

    /// The longest prefix wins, then a static route, then a prefix list's:
    /// <https://docs.aws.amazon.com/vpc/latest/tgw/how-transit-gateways-work.html#tgw-route-evaluation-overview>.
    fn transit_route(
        &self,
        scope: &Scope,
        table: &'f TransitTable,
        to: IpNet,
    ) -> Known<Option<&'f TransitRoute>> {
        let prefixes = all(table.routes.iter().map(|route| match &route.to {
            Destination::Prefix(prefix) => Ok(std::slice::from_ref(prefix)),
            Destination::Named(id) => {
                Ok(&self.named::<PrefixList>(scope, &ResourceId::new(id))?.prefixes[..])
            }
        }))?;
        let mut matching = Vec::new();
        for (route, prefixes) in table.routes.iter().zip(prefixes) {
            let rank =
                |it: &IpNet| (it.prefix_len(), !route.propagated, route.to.prefix().is_some());
            matching
                .extend(prefixes.iter().filter(|it| it.contains(&to)).map(|it| (rank(it), route)));
        }
        Ok(matching.into_iter().max_by_key(|(rank, _)| *rank).map(|(_, route)| route))
    }

    /// The zones that a packet enters a VPC in, if the attachment has a subnet in any. It stays in its
    /// own. In appliance mode it may take its destination's instead, and the reply follows the request:
    /// <https://docs.aws.amazon.com/vpc/latest/tgw/tgw-vpc-attachments.html#appliancemode>.
    fn prefers(
        &self,
        exit: &Attachment,
        origin: &Subnet,
        door: &Subnet,
        packet: &Packet<'_, 'f>,
    ) -> bool {
        let is_beside =
            |subnet: &Subnet| !subnet.zone_id.is_empty() && subnet.zone_id == door.zone_id;
        if exit.appliance_mode
            && packet.is_reply()
            && exit.subnets.iter().any(|it| packet.entries.contains(&it))
        {
            return packet.entries.contains(&&door.id);
        }
        let mut subnets = self.everywhere::<Subnet>().map(|(_, it)| it);
        is_beside(origin)
            || (exit.appliance_mode && subnets.any(|it| it.contains(packet.to) && is_beside(it)))
    }

    fn enter_vpc(
        &self,
        trip: &mut Trip<'f>,
        (scope, gateway, exit): (&Scope, &ResourceId, &Attachment),
        origin: &Subnet,
        packet: &Packet<'_, 'f>,
    ) -> Went {
        let network = NetworkId(exit.to.clone());
        self.network(scope, &network)?;
        let doors = self.subnets_of(scope, exit)?;
        let preferred =
            doors.iter().filter(|it| self.prefers(exit, origin, it.subnet, packet)).collect_vec();
        let doors = if preferred.is_empty() { doors.iter().collect() } else { preferred };
        let each = doors.into_iter().map(|door| {
            let entries = [&packet.entries[..], &[&door.subnet.id]].concat();
            trip.then(|trip| self.send(trip, door, &Packet { entries, ..packet.clone() }))
        });
        let why = Blindness::Either { gateway: gateway.clone(), network };
        let further = Trip::either(each.collect(), why).ok_or_else(|| older(&exit.id))?;
        trip.adopt(Some(further))
    }
}
