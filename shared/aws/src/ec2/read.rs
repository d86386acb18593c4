//! Listing EC2's resources.

use aws_sdk_ec2::types as sdk;
use itertools::Itertools;
use netmend_core::id::{Kind, NetworkId, ResourceId};
use netmend_core::inventory::{Filter, Listing, Query};
use netmend_core::model::{Table, Tags};
use netmend_engine::cloud::CloudError;

use super::{Ec2, decode, definition};
use crate::api::{is_plain, pages};
use crate::error::{Malformed, required, unsupported};

const TAG_PREFIX: &str = "netmend-";

/// Calls a paged `Describe` action and turns each page's list into items. Every one of them has
/// the same methods and fields, but no trait says so.
macro_rules! describe {
    ($ec2:expr, $action:literal, $request:expr, $list:ident, $decode:expr) => {{
        let request = $request;
        let fetch = |token| $ec2.limits.call($action, request.clone().set_next_token(token).send());
        pages($action, fetch, |page| {
            let list = required(page.$list, "it", concat!("list of ", stringify!($list)))?;
            let items = list.into_iter().map($decode).flatten_ok().try_collect()?;
            Ok((items, page.next_token.filter(|token| !token.is_empty())))
        })
        .await?
    }};
}

impl Ec2 {
    /// Filters are applied by EC2 and again here, since an emulator may ignore them. Ids go in
    /// filters too: named outright, one that does not exist is an error.
    pub async fn read(&self, query: &Query) -> Result<Listing, CloudError> {
        let Query { kind, filter, .. } = query;
        let mut listing = Listing::default();
        let server = match (kind, filter) {
            (Kind::Machine, Filter::All) => {
                Some(named("instance-state-name", decode::NOT_TERMINATED))
            }
            (_, Filter::All) => None,
            (_, Filter::Id(id) | Filter::Network(NetworkId(id))) if !is_plain(id) => {
                return Ok(listing);
            }
            (Kind::Network, Filter::Id(id)) | (_, Filter::Network(NetworkId(id))) => {
                by("vpc-id", id)
            }
            (Kind::Subnet, Filter::Id(id)) => by("subnet-id", id),
            (Kind::Table, Filter::Id(id)) => by("route-table-id", id),
            (Kind::Nat, Filter::Id(id)) => by("nat-gateway-id", id),
            (Kind::Address, Filter::Id(id)) => by("allocation-id", id),
            (_, Filter::Tagged) => Some(named("tag-key", tag_patterns())),
            _ => return Err(unsupported(format_args!("reading {query}"))),
        };
        let (server, client) = (server.map(|filter| vec![filter]), &self.client);
        let (found, saved) = (&mut listing.resources, &mut listing.definition);
        let is_one = matches!(filter, Filter::Id(_));
        match kind {
            Kind::Network => {
                let request = client.describe_vpcs().set_filters(server).max_results(1000);
                found.networks = describe!(self, "DescribeVpcs", request, vpcs, |vpc| {
                    decode::network(&vpc, &self.account).map(Some)
                });
                found.networks.retain(|vpc| matches(filter, &vpc.id, Some(&vpc.id), &vpc.tags));
            }
            Kind::Subnet => {
                let request = client.describe_subnets().set_filters(server).max_results(500);
                found.subnets = describe!(self, "DescribeSubnets", request, subnets, |subnet| {
                    decode::subnet(&subnet).map(Some)
                });
                found.subnets.retain(|it| matches(filter, &it.id, Some(&it.network), &it.tags));
            }
            Kind::Table => {
                let request = client.describe_route_tables().set_filters(server).max_results(100);
                let tables: Vec<_> =
                    describe!(self, "DescribeRouteTables", request, route_tables, |raw| {
                        let it = decode::table(&raw)?;
                        let wanted = matches(filter, &it.id, it.network.as_ref(), &it.tags);
                        Ok::<_, Malformed>(
                            wanted.then(|| (is_one.then(|| definition::table(&it)), it)),
                        )
                    });
                (*saved, found.tables) = split(tables);
            }
            Kind::Nat => {
                let request = client.describe_nat_gateways().set_filter(server).max_results(1000);
                let nats: Vec<_> =
                    describe!(self, "DescribeNatGateways", request, nat_gateways, |raw| {
                        let nat = decode::nat(&raw)?;
                        let nat =
                            nat.filter(|it| matches(filter, &it.id, it.network.as_ref(), &it.tags));
                        Ok::<_, Malformed>(
                            nat.map(|it| (is_one.then(|| definition::nat(&raw)), it)),
                        )
                    });
                (*saved, found.nats) = split(nats);
            }
            Kind::Address => {
                for raw in self.addresses(server).await? {
                    let it = decode::address(&raw).map_err(|cause| cause.in_reply_to(ADDRESSES))?;
                    if matches(filter, &it.id, None, &it.tags) {
                        *saved = is_one.then(|| definition::address(&raw));
                        found.addresses.push(it);
                    }
                }
            }
            // Instances and interfaces are wordy, and a page must fit in a small function's memory.
            // EC2 can hide those that a service manages, such as EKS Auto Mode's nodes.
            Kind::Machine => {
                let request = client.describe_instances().set_filters(server).max_results(200);
                let request = request.include_managed_resources(true);
                found.machines =
                    describe!(self, "DescribeInstances", request, reservations, |reservation| {
                        decode::machines(&reservation)
                    });
                found.machines.retain(|it| matches(filter, &it.id, it.network.as_ref(), &it.tags));
            }
            Kind::Interface => {
                let request =
                    client.describe_network_interfaces().set_filters(server).max_results(500);
                let request = request.include_managed_resources(true);
                found.interfaces = describe!(
                    self,
                    "DescribeNetworkInterfaces",
                    request,
                    network_interfaces,
                    |raw| { decode::interface(&raw) }
                );
                found
                    .interfaces
                    .retain(|it| matches(filter, &it.id, it.network.as_ref(), &it.tags));
            }
            _ => return Err(unsupported(format_args!("reading {query}"))),
        }
        Ok(listing)
    }

    pub(super) async fn table(&self, id: &ResourceId) -> Result<Option<Table>, CloudError> {
        let request =
            self.client.describe_route_tables().filters(named("route-table-id", [id.key()]));
        let tables: Vec<Table> =
            describe!(self, "DescribeRouteTables", request, route_tables, |raw| {
                decode::table(&raw).map(Some)
            });
        Ok(tables.into_iter().find(|table| *table.id == *id))
    }

    pub(super) async fn address(
        &self,
        id: &ResourceId,
    ) -> Result<Option<sdk::Address>, CloudError> {
        let all = self.addresses(Some(vec![named("allocation-id", [id.key()])])).await?;
        Ok(all.into_iter().find(|address| address.allocation_id() == Some(id.key())))
    }

    /// The one listing that has no pages.
    async fn addresses(
        &self,
        filters: Option<Vec<sdk::Filter>>,
    ) -> Result<Vec<sdk::Address>, CloudError> {
        let call = self.client.describe_addresses().set_filters(filters).send();
        let reply = self.limits.call(ADDRESSES, Box::pin(call)).await?;
        required(reply.addresses, "it", "list of addresses")
            .map_err(|cause| cause.in_reply_to(ADDRESSES))
    }
}

const ADDRESSES: &str = "DescribeAddresses";

/// Parts resources from their definitions, of which a query by id has one and any other none.
fn split<D, T>(items: Vec<(Option<D>, T)>) -> (Option<D>, Vec<T>) {
    let (definitions, items): (Vec<_>, _) = items.into_iter().unzip();
    (definitions.into_iter().flatten().next(), items)
}

fn by(name: &str, id: &ResourceId) -> Option<sdk::Filter> {
    Some(named(name, [id.key()]))
}

fn named(name: &str, values: impl IntoIterator<Item = impl Into<String>>) -> sdk::Filter {
    let values = values.into_iter().map(Into::into).collect();
    sdk::Filter::builder().name(name).set_values(Some(values)).build()
}

/// Tag keys may be typed in any letter case and after spaces, but EC2's filters heed case. The
/// prefix has 128 spellings, and a call may have 200 filter values.
fn tag_patterns() -> impl Iterator<Item = String> {
    (TAG_PREFIX.chars().map(|c| [c, c.to_ascii_uppercase()].into_iter().dedup().collect_vec()))
        .multi_cartesian_product()
        .map(|letters| format!("*{}*", String::from_iter(letters)))
}

fn matches(filter: &Filter, id: &ResourceId, network: Option<&NetworkId>, tags: &Tags) -> bool {
    match filter {
        Filter::All => true,
        Filter::Id(wanted) => id == wanted,
        Filter::Network(wanted) => network == Some(wanted),
        Filter::Tagged => tags.keys().any(|key| key.trim().to_lowercase().starts_with(TAG_PREFIX)),
        Filter::Group(_) => false,
    }
}
