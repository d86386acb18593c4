//! What would give a subnet its way out again: the table, the route or the gateway that it has lost.

use itertools::Itertools;

use crate::id::{NatId, NetworkId, Provider, ResourceId, TableId};
use crate::model::{Cluster, Endpoint, Interface, Nat, State, Subnet, Table};
use crate::owner;
use crate::path::{End, Paths};
use crate::report::Command;
use crate::report::evidence::{Proposal, Remedy};
use crate::route::{Destination, Hop, Route, RouteChange};
use crate::step::Step;

/// These stand for what the reader fills in. netmend does not read internet gateways or firewalls.
const SOME_NAT: &str = "NAT_GATEWAY";
const SOME_FIREWALL: &str = "FIREWALL";
const SOME_INTERNET_GATEWAY: &str = "INTERNET_GATEWAY";

/// Whether a step leads to something that may not exist, so that its effect cannot be shown.
pub(super) fn has_a_blank(step: &Step) -> bool {
    match step {
        Step::SetRoutes { changes, .. } => {
            let mut hops = changes.iter().flat_map(|it| &it.after).map(|it| it.via.to_string());
            hops.any(|it| [SOME_NAT, SOME_FIREWALL].contains(&&*it))
        }
        Step::SetNat { after, .. } => after.iter().any(|it| it.as_str() == SOME_NAT),
        Step::SetTable { .. } | Step::CreateTable { .. } | Step::NameTable { .. } => false,
        Step::Delete { .. } | Step::SetRecords { .. } | Step::CreateLink { .. } => false,
    }
}

fn default_of(table: &Table) -> Option<&Hop> {
    table.routes.iter().find(|it| it.to.is_ipv4_default() && !it.blackhole).map(|it| &it.via)
}

impl<'f> Paths<'f, '_> {
    /// For an AWS subnet that is left on the main table: the table with a way out that it should be on.
    pub fn way_back(&self, subnet: &Subnet) -> Option<Proposal> {
        let is_public = self.has_a_gateway(subnet) || subnet.is_meant_to_be_public() == Some(true);
        self.associate(subnet, |it| default_of(it).is_some() && it.is_public() == is_public)
    }

    /// The same among any tables that `suit`. There is none if two differ and fit equally well.
    pub fn associate(&self, subnet: &Subnet, suit: impl Fn(&Table) -> bool) -> Option<Proposal> {
        if subnet.id.provider() != Provider::Aws || self.has_own_table(subnet) {
            return None;
        }
        let last = self.facts.memory.of(&subnet.id).association.last_table.as_ref();
        let nats = self.nats_in(&subnet.network);
        let is_near = |table: &Table| {
            let gateways = nats.iter().filter(|nat| table.routes_to(&nat.id));
            let mut homes = gateways.filter_map(|nat| self.home_of(Some(nat)).ok()?).peekable();
            homes.peek().is_none() || homes.any(|it| it.zone == subnet.zone)
        };
        let tables = self.estate.in_network::<Table>(self.scope, &subnet.network).ok()?;
        let is_for_subnets = |it: &&Table| {
            !it.main
                && it.associated().all(|id| id.key().starts_with("subnet-"))
                && nats.iter().all(|nat| nat.table.as_ref() != Some(&it.id))
        };
        let best =
            tables.into_iter().filter(is_for_subnets).filter(|it| suit(it)).max_set_by_key(|it| {
                let is_clusters = owner::owner_tags(&it.tags).next().is_some();
                (Some(&it.id) == last, is_near(it), it.associations.is_empty(), is_clusters)
            });
        let table = best.first().filter(|_| best.iter().map(|it| &it.routes).all_equal())?;
        Some(self.attach(subnet, &table.id))
    }

    fn attach(&self, subnet: &Subnet, table: &TableId) -> Proposal {
        let (subnet, after) = (subnet.id.clone(), Some(table.into()));
        let step = Step::SetTable { subnet, before: None, after, association: None };
        Proposal::new(
            Remedy::Associate { table: table.clone() },
            [Command::write(self.scope, step)],
        )
    }

    fn nats_in(&self, vpc: &NetworkId) -> Vec<&'f Nat> {
        self.estate.in_network(self.scope, vpc).unwrap_or_default()
    }

    /// Whether a public NAT gateway stands in a subnet.
    fn has_a_gateway(&self, subnet: &Subnet) -> bool {
        let mut nats = self.nats_in(&subnet.network).into_iter();
        nats.any(|it| it.subnet.as_ref() == Some(&subnet.id) && !it.addresses.is_empty())
    }

    fn keeps_only_data(&self, subnet: &Subnet) -> bool {
        let all = self.facts.view.in_subnet::<Interface>(self.scope, subnet).unwrap_or_default();
        !all.is_empty() && all.iter().all(|it| it.stores)
    }

    fn subnets_on(&self, vpc: &NetworkId, table: &TableId) -> Vec<&'f Subnet> {
        let mut subnets = self.estate.in_network::<Subnet>(self.scope, vpc).unwrap_or_default();
        subnets.retain(|it| self.table_of(it).is_ok_and(|it| it.is_some_and(|it| it.id == *table)));
        subnets
    }

    /// The next hops of the default routes in a VPC's tables.
    fn defaults_in(&self, vpc: &NetworkId) -> impl Iterator<Item = &'f Hop> {
        let tables = self.estate.in_network::<Table>(self.scope, vpc).unwrap_or_default();
        tables.into_iter().filter_map(default_of).unique_by(ToString::to_string)
    }

    pub fn add_default(&self, vpc: &NetworkId, table: &TableId) -> Proposal {
        let subnets = self.subnets_on(vpc, table);
        if subnets.iter().any(|it| self.has_a_gateway(it)) {
            let fix = self.default_route(table, None, self.internet_gateway(vpc));
            return Proposal { remedy: Remedy::AddDefaultForNat, ..fix };
        }
        if subnets.iter().any(|it| self.keeps_only_data(it)) {
            let what = "Give the nodes a table of their own, with a default route. This one also serves a data \
                        store's subnet, which may be isolated on purpose";
            return Proposal::new(Remedy::Other { what }, []);
        }
        let own = self.estate.get::<Table>(self.scope, table).ok().flatten();
        let has_transit =
            own.iter().flat_map(|it| &it.routes).any(|it| it.via.prefix() == Some("tgw"));
        let mut endpoints = self.facts.view.found::<Endpoint>(self.scope).iter();
        let has_firewall = endpoints.any(|it| it.firewall && it.network.as_ref() == Some(vpc));
        let via = self.way_for(vpc, &subnets);
        // Only a person knows whether the way out is meant to lead through those.
        if has_firewall || (has_transit && via.is_none() && self.nats_in(vpc).is_empty()) {
            return Proposal::new(Remedy::AddDefault, []);
        }
        self.default_route(table, None, via.unwrap_or_else(|| Hop::Nat(NatId::new(SOME_NAT))))
    }

    /// For a default route whose gateway is gone.
    pub(super) fn replace_default(
        &self,
        vpc: &NetworkId,
        table: &TableId,
        dead: &Route,
    ) -> Option<Proposal> {
        let via = match dead.via {
            _ if !dead.to.is_ipv4_default() => return None,
            Hop::Nat(_) => self
                .way_for(vpc, &self.subnets_on(vpc, table))
                .unwrap_or_else(|| Hop::Nat(NatId::new(SOME_NAT))),
            Hop::Internet(_) => self.internet_gateway(vpc),
            Hop::Other(_) if dead.via.prefix() == Some("tgw") => {
                let what = "Attach the VPC to that transit gateway again, or point the route somewhere else";
                return Some(Proposal::new(Remedy::Other { what }, []));
            }
            Hop::Local | Hop::Ip(_) | Hop::Instance { .. } | Hop::Endpoint(_) | Hop::Other(_) => {
                return None;
            }
        };
        Some(self.default_route(table, Some(dead), via))
    }

    /// For the subnet of a NAT gateway that is routed to itself.
    pub(super) fn make_public(&self, subnet: &Subnet) -> Option<Proposal> {
        let table = self.table_of(subnet).ok()??;
        let old = table.routes.iter().find(|route| route.to.is_ipv4_default());
        Some(self.default_route(&table.id, old, self.internet_gateway(&subnet.network)))
    }

    fn internet_gateway(&self, vpc: &NetworkId) -> Hop {
        let known = self.defaults_in(vpc).find(|it| matches!(it, Hop::Internet(_))).cloned();
        known.unwrap_or_else(|| Hop::Internet(SOME_INTERNET_GATEWAY.to_owned()))
    }

    /// Where the default route of these subnets should lead. A NAT gateway in their own zone comes
    /// first, since AWS charges for traffic between zones and one zone's failure should spare the others.
    fn way_for(&self, vpc: &NetworkId, subnets: &[&Subnet]) -> Option<Hop> {
        if !subnets.is_empty() && subnets.iter().all(|it| it.is_meant_to_be_public() == Some(true))
        {
            return Some(self.internet_gateway(vpc));
        }
        let homes = self.nats_in(vpc).into_iter().filter(|nat| nat.state == State::Ready);
        let homes = homes.filter_map(|nat| Some((nat, self.home_of(Some(nat)).ok()?)));
        // A regional gateway is in no subnet.
        let working = homes.filter(|(nat, home)| {
            home.is_none_or(|it| {
                !nat.addresses.is_empty() && matches!(self.to_internet(it).end, End::Reachable(_))
            })
        });
        let is_far = |home: &Subnet| subnets.iter().all(|it| it.zone != home.zone);
        let nearest = working.min_by_key(|(_, home)| home.is_some_and(is_far));
        let transit =
            || self.defaults_in(vpc).filter(|it| it.prefix() == Some("tgw")).exactly_one();
        nearest.map(|(nat, _)| Hop::Nat(nat.id.clone())).or_else(|| transit().ok().cloned())
    }

    fn default_route(&self, table: &TableId, old: Option<&Route>, via: Hop) -> Proposal {
        let remedy = if old.is_some() { Remedy::RepointRoute } else { Remedy::AddDefault };
        let after = Some(Route::new(Destination::Prefix(ipnet::IpNet::default()), via));
        self.change(remedy, table, RouteChange { before: old.cloned(), after })
    }

    /// For an Azure subnet with no way out. `aks` has its nodes there.
    pub(super) fn azure_way_out(&self, subnet: &Subnet, aks: Option<&Cluster>) -> Option<Proposal> {
        let kind = aks.and_then(|it| it.outbound.as_ref()).map(|it| it.to_lowercase());
        let others = aks.iter().flat_map(|it| &it.node_subnets);
        let others = others.filter_map(|id| self.estate.get::<Subnet>(self.scope, id).ok()?);
        if kind.as_deref() == Some("userdefinedrouting") {
            return self.to_firewall(subnet, &others.collect_vec());
        }
        let of_others = others.filter_map(|it| it.nat.clone()).unique().exactly_one().ok();
        let spare = || self.spare_gateways(subnet, aks).into_iter().exactly_one().ok();
        let needs_one = aks.is_some_and(Cluster::needs_a_gateway);
        let nat = spare().map(|it| it.id.clone()).or(of_others);
        let after = Some(nat.or_else(|| needs_one.then(|| NatId::new(SOME_NAT)))?);
        let step = Step::SetNat { subnet: subnet.id.clone(), before: None, after };
        Some(Proposal::new(Remedy::AttachGateway, [Command::write(self.scope, step)]))
    }

    /// The NAT gateways that no subnet uses, and that this Azure subnet is most likely to have lost:
    /// its cluster's, or else those beside its VNet or its cluster, or else any.
    pub fn spare_gateways(&self, subnet: &Subnet, aks: Option<&Cluster>) -> Vec<&'f Nat> {
        let view = &self.facts.view;
        let spare = view.found::<Nat>(self.scope).iter().filter(|it| it.users.is_empty());
        spare.max_set_by_key(|nat| {
            let is_its =
                |it: &Cluster| it.references.contains(&nat.id) || it.has_in_node_group(&nat.id);
            let is_beside = |id: &ResourceId| id.group() == nat.id.group();
            let is_near = is_beside(&subnet.id) || aks.is_some_and(|it| is_beside(&it.id));
            (aks.is_some_and(is_its), is_near)
        })
    }

    /// `others` are the cluster's node subnets, whose tables show where the firewall is.
    fn to_firewall(&self, subnet: &Subnet, others: &[&Subnet]) -> Option<Proposal> {
        let routes = self.routes_of(subnet).ok()?;
        let firewall = |table: &'f Table| {
            let is_near =
                |hop: &&Hop| matches!(hop, Hop::Ip(ip) if routes.near().any(|it| it.contains(ip)));
            Some((table, default_of(table).filter(is_near)?))
        };
        let last = self.facts.memory.of(&subnet.id).association.last_table.as_ref();
        let tables = self.facts.view.found::<Table>(self.scope).iter();
        let best = tables.filter_map(firewall).max_set_by_key(|(table, _)| {
            let is_others = others.iter().any(|it| it.table.as_ref() == Some(&table.id));
            let is_beside = table.id.group() == subnet.id.group();
            (Some(&table.id) == last, is_others, table.associations.is_empty(), is_beside)
        });
        let Some(own) = self.table_of(subnet).ok()? else {
            let (table, _) = best.iter().exactly_one().ok()?;
            return Some(self.attach(subnet, &table.id));
        };
        let known = best.iter().map(|(_, hop)| *hop).all_equal_value().ok().cloned();
        let via = known.unwrap_or_else(|| Hop::Other(SOME_FIREWALL.to_owned()));
        // The command would replace a route of the same name, and a default route has been put there on purpose.
        let is_free = own.routes.iter().all(|it| {
            !it.to.is_ipv4_default()
                && !it.name.iter().any(|it| it.eq_ignore_ascii_case(Command::DEFAULT_ROUTE))
        });
        is_free.then(|| self.default_route(&own.id, None, via))
    }
}
