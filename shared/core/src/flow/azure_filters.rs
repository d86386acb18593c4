//! Security admin rules and NSGs. All keep state, so none is asked about a reply.
//!
//! | Order, arriving | Filter | If no rule of its own matches |
//! |---|---|---|
//! | 1 | The VNet's [admin rules] | It passes |
//! | 2 | The subnet's [NSG] | The [default rules] decide |
//! | 3 | The NIC's NSG | The default rules decide |
//!
//! Leaving, the two NSGs change places.
//!
//! [admin rules]: https://learn.microsoft.com/azure/virtual-network-manager/concept-security-admins
//! [NSG]: https://learn.microsoft.com/azure/virtual-network/network-security-group-how-it-works
//! [default rules]: https://learn.microsoft.com/azure/virtual-network/network-security-groups-overview

use std::net::Ipv4Addr;
use std::sync::LazyLock;

use ipnet::IpNet;

use super::estate::{Flows, older};
use super::host::Host;
use super::packet::{Packet, Target};
use super::ruling::{Check, Fit};
use super::trip::{Stop, Trip, Went};
use crate::facts::Known;
use crate::model::{Access, FilterRule, Management, Nsg, Party, Peering};
use crate::path::is_private;
use crate::ports::{Ports, TCP};
use crate::report::evidence::{Obstacle, Sieve, Unseen};
use crate::route::{covers, stand_in};

const VNET: &str = "VirtualNetwork";
const BALANCER: &str = "AzureLoadBalancer";
pub const INTERNET: &str = "Internet";

/// The address of Azure's health probes and its resolver.
pub const PLATFORM: Ipv4Addr = Ipv4Addr::new(168, 63, 129, 16);

static DEFAULT_RULES: LazyLock<[FilterRule; 6]> = LazyLock::new(|| {
    let rules = [
        ("AllowVnetInBound", true, 65000, Some(VNET), Some(VNET)),
        ("AllowAzureLoadBalancerInBound", true, 65001, Some(BALANCER), None),
        ("DenyAllInBound", true, 65500, None, None),
        ("AllowVnetOutBound", false, 65000, Some(VNET), Some(VNET)),
        ("AllowInternetOutBound", false, 65001, None, Some(INTERNET)),
        ("DenyAllOutBound", false, 65500, None, None),
    ];
    let tag = |name: Option<&str>| name.map(|it| Party::Tag(it.to_owned())).into_iter().collect();
    rules.map(|(name, inbound, priority, from, to)| FilterRule {
        name: Some(name.to_owned()),
        priority,
        sources: tag(from),
        destinations: tag(to),
        ..FilterRule::new(inbound, if priority == 65500 { Access::Deny } else { Access::Allow })
    })
});

impl<'f> Flows<'f, '_> {
    /// A health probe comes from the platform, and so meets filters but no routes.
    /// <https://learn.microsoft.com/azure/load-balancer/load-balancer-custom-probe-overview>.
    pub fn probe(&self, hosts: &[&Host<'f>], port: u16) -> Option<Trip<'f>> {
        Trip::all(hosts.iter().filter(|it| it.address.addr().is_ipv4()).map(|&host| {
            let target = Target::host(host.clone());
            let packet = Packet {
                source: IpNet::V4(PLATFORM.into()),
                ..Packet::new(host, &target, Vec::new())
            };
            Trip::new(&Ports::one(TCP, port))
                .then(|trip| self.azure_filters(trip, host, &packet, true))
        }))
    }

    pub(super) fn azure_filters(
        &self,
        trip: &mut Trip<'f>,
        host: &Host<'f>,
        packet: &Packet<'_, 'f>,
        inbound: bool,
    ) -> Went {
        if packet.is_reply() {
            return Ok(());
        }
        let (subnet, nic) = (host.subnet, host.nic());
        if subnet.is_from_before_flows() {
            trip.doubt(older(&subnet.id));
        }
        let is_endpoint = nic.is_some_and(|it| it.private_endpoint);
        let is_exempt = is_endpoint || subnet.is_reserved() || subnet.app_gateway;
        let always = if is_exempt {
            Ports::default()
        } else {
            self.admin_rules(trip, host, packet, inbound)?
        };

        let of_subnet = subnet.nsg.as_ref().filter(|_| !is_endpoint || subnet.filters_endpoints);
        let of_subnet =
            of_subnet.map(|id| (id, Sieve::SubnetNsg { id: id.clone(), on: subnet.id.clone() }));
        let of_nic = nic.and_then(|it| {
            it.nsg.as_ref().map(|id| (id, Sieve::NicNsg { id: id.clone(), on: it.id.clone() }))
        });
        if let (Some(nic), None, None, true) =
            (nic, &of_subnet, &of_nic, inbound && packet.is_public)
        {
            trip.close(&(&trip.open - &always), Obstacle::Unguarded { nic: nic.id.clone() })?;
        }
        for (id, by) in
            if inbound { [of_subnet, of_nic] } else { [of_nic, of_subnet] }.into_iter().flatten()
        {
            let asked = &trip.open - &always;
            match self.named::<Nsg>(host.scope, id) {
                Ok(nsg) => {
                    let check = Check { by, id, host, packet, inbound };
                    let rules = nsg.rules.iter().chain(&*DEFAULT_RULES);
                    let mut ruling =
                        check.rule(rules, &asked, |party, it| self.fits(host, party, it));
                    (ruling.open, ruling.sure) = (&ruling.open | &always, &ruling.sure | &always);
                    let peer = Some(if inbound { packet.source } else { packet.to });
                    let denied = peer.filter(|_| ruling.open != asked);
                    let note = denied.and_then(|it| self.peering_without_access(host, it)).map(|it| {
                        format!(
                            " The peering of {:#} with {:#} does not allow virtual network access, so the tag {VNET} leaves that peer out.",
                            subnet.network, it.remote
                        )
                    });
                    check.enforce(trip, &asked, ruling, note.unwrap_or_default())?;
                }
                Err(why) => trip.doubt_ports(&asked, why),
            }
        }
        Ok(())
    }

    /// Returns the ports that no NSG is asked about.
    fn admin_rules(
        &self,
        trip: &mut Trip<'f>,
        host: &Host<'f>,
        packet: &Packet<'_, 'f>,
        inbound: bool,
    ) -> Result<Ports, Stop> {
        let id = &host.subnet.network;
        let rules = match self.estate.get::<Management>(host.scope, id) {
            Ok(Some(it)) if it.rules.iter().any(|it| it.inbound == inbound) => &it.rules,
            Ok(_) => return Ok(Ports::default()),
            Err(why) => {
                trip.doubt(why);
                return Ok(Ports::default());
            }
        };
        let rest = FilterRule { priority: u32::MAX, ..FilterRule::new(inbound, Access::Allow) };
        let check = Check { by: Sieve::Admin { on: id.clone() }, id, host, packet, inbound };
        let asked = trip.open.clone();
        let ruling =
            check.rule(rules.iter().chain([&rest]), &asked, |party, it| self.fits(host, party, it));
        let always = ruling.always.clone();
        check.enforce(trip, &asked, ruling, String::new()).map(|()| always)
    }

    /// <https://learn.microsoft.com/azure/virtual-network/service-tags-overview>.
    fn fits(&self, host: &Host<'f>, party: &Party, addresses: IpNet) -> Fit {
        let tag = match party {
            Party::Prefix(prefix) => return Fit::of(*prefix, addresses),
            Party::Group(id) => return self.in_group(host.scope, id, addresses),
            Party::List(_) => return Fit::No,
            // An admin rule may name a network group, by its id.
            Party::Tag(id) if id.starts_with('/') => return Fit::Maybe(None),
            Party::Tag(tag) => tag,
        };
        let is_public = || {
            let routes = self.paths(host.scope).routes_of(host.subnet);
            let is_near = routes.is_ok_and(|it| it.near().any(|range| range.contains(&addresses)));
            !is_private(addresses) && !is_near
        };
        if addresses == IpNet::V4(PLATFORM.into()) {
            Fit::when([VNET, BALANCER].iter().any(|it| tag.eq_ignore_ascii_case(it)))
        } else if tag.eq_ignore_ascii_case(VNET) {
            self.in_vnet_tag(host, addresses).unwrap_or_else(Fit::unless_read)
        } else if tag.eq_ignore_ascii_case(INTERNET) {
            Fit::when(is_public())
        } else if tag.eq_ignore_ascii_case(BALANCER) {
            Fit::No
        } else {
            // Any other tag has only public addresses of Azure's own services.
            let is_nobodys = addresses == stand_in(addresses.addr().is_ipv6());
            Fit::when(is_public() && !is_nobodys).and(|| Fit::Maybe(None))
        }
    }

    /// The tag differs from subnet to subnet, because it has the prefixes of the subnet's own routes.
    fn in_vnet_tag(&self, host: &Host<'f>, addresses: IpNet) -> Known<Fit> {
        let paths = self.paths(host.scope);
        let (routes, table) = (paths.routes_of(host.subnet)?, paths.table_of(host.subnet)?);
        let peers = routes.routed_peers().filter(|(it, _)| it.access != Some(false));
        let meshed = routes.meshed.iter().flatten().flat_map(|it| &it.ranges);
        let known =
            (routes.network.ranges.iter().chain(peers.flat_map(|(_, it)| it)).chain(meshed))
                .copied()
                .chain(table.iter().flat_map(|it| &it.routes).filter_map(|it| it.to.prefix()));
        let network = routes.network.id.clone();
        let is_elsewhere =
            is_private(addresses) && !routes.near().any(|it| it.contains(&addresses));
        let unseen = match &routes.unread_peer {
            _ if !is_elsewhere => Fit::No,
            _ if routes.learns => Fit::unless_read(Unseen::Learned { network }),
            Some(why) => Fit::unless_read(why.clone()),
            None if routes.may_be_meshed(addresses) => Fit::unless_read(Unseen::Meshed { network }),
            None => Fit::No,
        };
        Ok(Fit::any(known.map(|it| Fit::of(it, addresses)).chain([unseen])))
    }

    /// The peering of a host's VNet that leads to these addresses, if it keeps them out of the tag.
    pub fn peering_without_access(&self, host: &Host<'f>, addresses: IpNet) -> Option<&'f Peering> {
        let routes = self.paths(host.scope).routes_of(host.subnet).ok()?;
        let is_it = |(peering, ranges): &(&Peering, &[IpNet])| {
            peering.access == Some(false) && covers(ranges, addresses)
        };
        let found = routes.routed_peers().find(is_it).map(|(peering, _)| peering);
        found.filter(|_| matches!(self.in_vnet_tag(host, addresses), Ok(Fit::No)))
    }
}
