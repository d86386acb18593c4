//! From ARM's JSON to netmend's model.
//!
//! Network resources go through `azure_mgmt_network`'s models. Those stop at API version
//! 2024-03-01, so newer fields are read from the JSON beside them. Whatever a decision rests on must
//! be there and be well formed: a gateway without `properties` is unreadable, not unused.

use std::collections::BTreeMap;
use std::str::FromStr;

use azure_mgmt_network::models as arm;
use itertools::Itertools;
use netmend_core::id::{
    AddressId, ClusterId, GroupId, NatId, NetworkId, ResourceId, SubnetId, TableId, ZoneId,
};
use netmend_core::model::{
    Address, AppGateway, Association, Cluster, Kind, Link, Machine, Nat, Network, Peering, Probe,
    RecordSet, ResourceGroup, Resources, State, Subnet, Table, Tags, Zone,
};
use netmend_core::route::{Hop, Route};
use serde::Deserialize;
use serde_json::Value;

/// The error names the field.
pub type Decoded<T> = Result<T, String>;

/// Adds one resource to a listing, or nothing at all.
pub type Decoder = fn(&Value, &mut Resources) -> Decoded<()>;

pub fn typed<'a, T: Deserialize<'a>>(raw: &'a Value) -> Decoded<T> {
    serde_path_to_error::deserialize(raw).map_err(|error| error.to_string())
}

pub fn required<T>(value: Option<T>, name: &str) -> Decoded<T> {
    value.ok_or_else(|| format!("`{name}` is missing"))
}

/// The text at a JSON pointer.
pub fn text<'a>(raw: &'a Value, pointer: &str) -> Decoded<&'a str> {
    required(
        raw.pointer(pointer).and_then(Value::as_str).filter(|text| !text.is_empty()),
        &pointer[1..],
    )
}

fn optional(value: &Value) -> Option<String> {
    value.as_str().map(Into::into)
}

pub fn id(raw: &Value) -> Decoded<ResourceId> {
    text(raw, "/id").map(ResourceId::new)
}

/// The ids that these properties refer to; each holds one reference or a list of them.
pub fn references(raw: &Value, properties: &[&str]) -> Decoded<Vec<ResourceId>> {
    let values = properties.iter().map(|name| (name, &raw["properties"][name]));
    let values = values.flat_map(|(name, value)| {
        let items = match value {
            Value::Null => &[],
            Value::Array(items) => items.as_slice(),
            one => std::slice::from_ref(one),
        };
        items.iter().map(move |item| id(item).map_err(|why| format!("{name}: {why}")))
    });
    values.collect()
}

fn parsed<T: FromStr>(texts: impl IntoIterator<Item = String>) -> Decoded<Vec<T>> {
    let parse =
        |text: String| text.parse().map_err(|_| format!("{text:?} is not an address or a range"));
    texts.into_iter().unique().map(parse).collect()
}

fn tags(raw: &Value) -> Decoded<Tags> {
    let tags: Option<BTreeMap<String, Option<String>>> =
        typed(raw).map_err(|why| format!("tags: {why}"))?;
    Ok(tags.into_iter().flatten().map(|(key, value)| (key, value.unwrap_or_default())).collect())
}

pub fn state(raw: &Value) -> State {
    match raw["properties"]["provisioningState"].as_str().map(str::to_lowercase).as_deref() {
        Some("succeeded") => State::Ready,
        Some("creating") => State::Creating,
        Some("deleting") => State::Deleting,
        Some("failed" | "canceled") => State::Failed,
        _ => State::Updating,
    }
}

/// ARM writes a region as `West Europe` or `westeurope`.
fn location(resource: arm::Resource) -> Decoded<String> {
    Ok(required(resource.location, "location")?.replace(' ', "").to_lowercase())
}

fn reference(reference: Option<String>, name: &str) -> Decoded<ResourceId> {
    required(reference.as_deref().map(ResourceId::new), &format!("{name}.id"))
}

pub fn network(raw: &Value, into: &mut Resources) -> Decoded<()> {
    let vnet: arm::VirtualNetwork = typed(raw)?;
    let properties = required(vnet.properties, "properties")?;
    let network = Network {
        location: location(vnet.resource)?,
        ranges: parsed(required(properties.address_space, "addressSpace")?.address_prefixes)?,
        state: state(raw),
        dns_servers: parsed(properties.dhcp_options.into_iter().flat_map(|dhcp| dhcp.dns_servers))?,
        peerings: properties.virtual_network_peerings.into_iter().map(peering).try_collect()?,
        tags: tags(&raw["tags"])?,
        ..Network::new(NetworkId(id(raw)?))
    };
    let raw_subnets = raw["properties"]["subnets"].as_array().into_iter().flatten();
    let subnets = (properties.subnets.into_iter().zip(raw_subnets))
        .map(|(item, raw)| subnet(item, raw, &network.id));
    into.subnets.extend(subnets.collect::<Decoded<Vec<_>>>()?);
    into.networks.push(network);
    Ok(())
}

fn peering(peering: arm::VirtualNetworkPeering) -> Decoded<Peering> {
    use arm::virtual_network_peering_properties_format::PeeringState;

    let properties = required(peering.properties, "a peering's properties")?;
    let remote = properties.remote_virtual_network.and_then(|remote| remote.id);
    let space = properties.remote_address_space.into_iter().flat_map(|it| it.address_prefixes);
    let is_whole = properties.peer_complete_vnets != Some(false);
    Ok(Peering {
        name: peering.name,
        ranges: parsed(space)?,
        forwarded: properties.allow_forwarded_traffic,
        remote_gateways: Some(properties.use_remote_gateways.unwrap_or_default()),
        remote: NetworkId(reference(remote, "remoteVirtualNetwork")?),
        connected: properties.peering_state == Some(PeeringState::Connected),
        access: Some(properties.allow_virtual_network_access != Some(false)),
        local_subnets: if is_whole { Vec::new() } else { properties.local_subnet_names },
        remote_subnets: if is_whole { Vec::new() } else { properties.remote_subnet_names },
    })
}

/// The lists in which a subnet names what is in it.
const OCCUPANTS: [&str; 6] = [
    "ipConfigurations",
    "ipConfigurationProfiles",
    "applicationGatewayIPConfigurations",
    "privateEndpoints",
    "resourceNavigationLinks",
    "serviceAssociationLinks",
];

fn subnet(subnet: arm::Subnet, raw: &Value, network: &NetworkId) -> Decoded<Subnet> {
    let properties = required(subnet.properties, "a subnet's properties")?;
    let table = properties.route_table.map(|table| reference(table.resource.id, "routeTable"));
    let nat = properties.nat_gateway.map(|nat| reference(nat.id, "natGateway"));
    let delegations: Vec<_> =
        properties.delegations.into_iter().filter_map(|to| to.properties?.service_name).collect();
    let has_any = |list: &&str| raw["properties"][list].as_array().is_some_and(|l| !l.is_empty());
    let addresses = raw["properties"]["ipConfigurations"].as_array().into_iter().flatten();
    let interfaces = (addresses.filter_map(|it| it["id"].as_str()).map(ResourceId::new))
        .filter(|id| id.key().contains("/providers/microsoft.network/networkinterfaces/"));
    let identifiers =
        properties.service_endpoints.into_iter().filter_map(|it| it.network_identifier);
    let identifiers = identifiers.map(|it| reference(it.id, "networkIdentifier").map(AddressId));
    Ok(Subnet {
        addresses: identifiers.process_results(|ids| ids.unique().collect())?,
        ranges: parsed(properties.address_prefix.into_iter().chain(properties.address_prefixes))?,
        table: table.transpose()?.map(TableId),
        nat: nat.transpose()?.map(NatId),
        app_gateway: !properties.application_gateway_ip_configurations.is_empty()
            || (delegations.iter())
                .any(|name| name.eq_ignore_ascii_case("Microsoft.Network/applicationGateways")),
        delegations,
        nsg: references(raw, &["networkSecurityGroup"])?.pop(),
        public_by_default: Some(properties.default_outbound_access != Some(false)),
        filters_endpoints: (raw["properties"]["privateEndpointNetworkPolicies"].as_str())
            .is_some_and(|it| ["Enabled", "NetworkSecurityGroupEnabled"].contains(&it)),
        occupied: Some(OCCUPANTS.iter().any(has_any)),
        interface_groups: interfaces.filter_map(|id| id.group()).sorted().dedup().collect(),
        ..Subnet::new(SubnetId(reference(subnet.sub_resource.id, "subnets")?), network.clone())
    })
}

pub fn table(raw: &Value, into: &mut Resources) -> Decoded<()> {
    let table: arm::RouteTable = typed(raw)?;
    let properties = required(table.properties, "properties")?;
    // ARM sends an empty list for no routes. Taking a missing one for that would empty a mirror.
    required(raw["properties"]["routes"].as_array(), "routes")?;
    into.tables.push(Table {
        location: location(table.resource)?,
        state: state(raw),
        associations: references(raw, &["subnets"])?.into_iter().map(Association::new).collect(),
        routes: properties.routes.into_iter().map(route).try_collect()?,
        bgp_disabled: properties.disable_bgp_route_propagation.unwrap_or_default(),
        peering_disabled: (raw["properties"]["disablePeeringRoute"].as_str())
            .is_some_and(|it| it.eq_ignore_ascii_case("All")),
        uid: properties.resource_guid,
        etag: table.etag,
        tags: tags(&raw["tags"])?,
        ..Table::new(TableId(id(raw)?))
    });
    Ok(())
}

/// One member of a table's `routes`.
pub fn raw_route(raw: &Value) -> Decoded<Route> {
    route(typed(raw)?)
}

fn route(route: arm::Route) -> Decoded<Route> {
    use arm::RouteNextHopType as Type;

    let properties = required(route.properties, "a route's properties")?;
    let via = match properties.next_hop_type {
        Type::VirtualAppliance => {
            let address = required(properties.next_hop_ip_address, "nextHopIpAddress")?;
            Hop::Ip(address.parse().map_err(|_| format!("{address:?} is not a next-hop address"))?)
        }
        Type::VnetLocal => Hop::Local,
        Type::Internet => Hop::Internet("Internet".into()),
        Type::VirtualNetworkGateway => Hop::Other("VirtualNetworkGateway".into()),
        Type::None => Hop::Other("None".into()),
        Type::UnknownValue(name) => Hop::Other(name),
    };
    let to = required(properties.address_prefix, "addressPrefix")?.into();
    Ok(Route { name: route.name, ..Route::new(to, via) })
}

pub fn nat(raw: &Value, into: &mut Resources) -> Decoded<()> {
    let nat: arm::NatGateway = typed(raw)?;
    let addresses = references(raw, &["publicIpAddresses", "publicIpAddressesV6"])?;
    into.nats.push(Nat {
        state: state(raw),
        users: references(raw, &["subnets", "sourceVirtualNetwork", "serviceGateway"])?,
        lacks_addresses: addresses.is_empty()
            && references(raw, &["publicIpPrefixes", "publicIpPrefixesV6"])?.is_empty(),
        addresses: addresses.into_iter().map(AddressId).collect(),
        uid: required(nat.properties, "properties")?.resource_guid,
        etag: nat.etag,
        made: raw["systemData"]["createdAt"].as_str().and_then(|it| it.parse().ok()),
        tags: tags(&raw["tags"])?,
        ..Nat::new(NatId(id(raw)?))
    });
    Ok(())
}

pub fn address(raw: &Value, into: &mut Resources) -> Decoded<()> {
    let address: arm::PublicIpAddress = typed(raw)?;
    let properties = required(address.properties, "properties")?;
    let users =
        ["ipConfiguration", "natGateway", "servicePublicIPAddress", "linkedPublicIPAddress"];
    into.addresses.push(Address {
        id: AddressId(id(raw)?),
        ip: properties.ip_address,
        state: state(raw),
        users: references(raw, &users)?,
        uid: properties.resource_guid,
        etag: address.etag,
        tags: tags(&raw["tags"])?,
    });
    Ok(())
}

pub fn zone(raw: &Value, into: &mut Resources) -> Decoded<()> {
    let id = ZoneId(id(raw)?);
    let name = id.name().to_owned();
    into.zones.push(Zone {
        state: state(raw),
        uid: optional(&raw["properties"]["internalId"]),
        etag: optional(&raw["etag"]),
        tags: tags(&raw["tags"])?,
        ..Zone::new(id, name)
    });
    Ok(())
}

pub fn record<'a>(raw: &'a Value) -> Decoded<RecordSet> {
    let kind = ResourceId::new(text(raw, "/type")?).name().to_uppercase();
    // ARM splits a long text into pieces.
    let items = |list: &'a Value| list.as_array().into_iter().flatten();
    let whole = |txt: &'a Value| items(&txt["value"]).filter_map(Value::as_str).collect();
    Ok(RecordSet {
        texts: items(&raw["properties"]["txtRecords"]).map(whole).collect(),
        data: raw.clone(),
        tags: tags(&raw["properties"]["metadata"])?,
        ..RecordSet::new(text(raw, "/name")?.into(), kind)
    })
}

pub fn link(raw: &Value) -> Decoded<Link> {
    Ok(Link {
        id: Some(id(raw)?),
        registers: raw["properties"]["registrationEnabled"] == true,
        etag: optional(&raw["etag"]),
        tags: tags(&raw["tags"])?,
        ..Link::new(NetworkId::new(text(raw, "/properties/virtualNetwork/id")?))
    })
}

pub fn group(raw: &Value, into: &mut Resources) -> Decoded<()> {
    let managed_by: Option<String> =
        typed(&raw["managedBy"]).map_err(|why| format!("managedBy: {why}"))?;
    into.groups.push(ResourceGroup {
        id: GroupId(id(raw)?),
        managed_by: managed_by.filter(|id| !id.is_empty()).as_deref().map(ResourceId::new),
        state: state(raw),
        tags: tags(&raw["tags"])?,
    });
    Ok(())
}

pub fn cluster(raw: &Value, into: &mut Resources) -> Decoded<()> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Properties {
        node_resource_group: String,
        network_profile: Profile,
        agent_pool_profiles: Option<Vec<Pool>>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Profile {
        network_plugin: String,
        outbound_type: Option<String>,
        pod_cidr: Option<String>,
        pod_cidrs: Option<Vec<String>>,
    }
    #[derive(Deserialize)]
    struct Pool {
        #[serde(rename = "vnetSubnetID")]
        subnet: Option<String>,
        count: Option<usize>,
        #[serde(rename = "powerState", default)]
        power: Value,
    }

    let id = ClusterId(id(raw)?);
    let Properties { node_resource_group, network_profile: profile, agent_pool_profiles: pools } =
        typed(&raw["properties"])?;
    let subscription = id.as_str().split('/').take(3).join("/");
    let running = pools.iter().flatten().filter(|pool| pool.power["code"] != "Stopped");
    let nodes = running.filter_map(|pool| pool.count).reduce(usize::saturating_add);
    let subnets =
        pools.into_iter().flatten().filter_map(|pool| pool.subnet.filter(|id| !id.is_empty()));
    let ranges = profile.pod_cidrs.into_iter().flatten().chain(profile.pod_cidr);
    into.clusters.push(Cluster {
        id,
        node_group: GroupId::new(&format!("{subscription}/resourceGroups/{node_resource_group}")),
        state: state(raw),
        stopped: raw["properties"]["powerState"]["code"] == "Stopped",
        locked_down: raw["properties"]["nodeResourceGroupProfile"]["restrictionLevel"]
            .as_str()
            .is_some_and(|level| level.eq_ignore_ascii_case("ReadOnly")),
        outbound: profile.outbound_type.filter(|it| !it.eq_ignore_ascii_case("loadBalancer")),
        kubenet: profile.network_plugin.eq_ignore_ascii_case("kubenet"),
        pod_ranges: parsed(ranges.filter(|range| !range.is_empty()))?,
        node_subnets: subnets.map(|id| SubnetId::new(&id)).unique().collect(),
        references: named_in(&raw["properties"]).into_iter().unique().collect(),
        tags: tags(&raw["tags"])?,
        nodes,
        gateway: ingress_gateway(&raw["properties"]["addonProfiles"]),
    });
    Ok(())
}

/// ARM keeps the letter case in which each tool wrote an add-on's name and its settings.
fn ingress_gateway(add_ons: &Value) -> Option<ResourceId> {
    fn field<'a>(of: &'a Value, name: &str) -> Option<&'a Value> {
        of.as_object()?.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|it| it.1)
    }
    let add_on = field(add_ons, "ingressApplicationGateway").filter(|it| it["enabled"] == true)?;
    let mut ids = ["effectiveApplicationGatewayId", "applicationGatewayId"].into_iter();
    ids.find_map(|name| field(&add_on["config"], name)?.as_str()).map(ResourceId::new)
}

/// The ids of what cleanup could delete, anywhere in a definition. AKS keeps adding fields that
/// name a zone or an address, so no list of fields would stay complete.
fn named_in(value: &Value) -> Vec<ResourceId> {
    match value {
        Value::String(text) => {
            let id = ResourceId::new(text);
            let cleaned = Kind::of(&id).is_some_and(|kind| kind.spec().cleanup().is_some());
            (cleaned && id.azure_scope().is_some()).then_some(id).into_iter().collect()
        }
        Value::Array(items) => items.iter().flat_map(named_in).collect(),
        Value::Object(fields) => fields.values().flat_map(named_in).collect(),
        Value::Null | Value::Bool(_) | Value::Number(_) => Vec::new(),
    }
}

/// The members of a list, which ARM may leave out when it is empty.
pub fn members<'a>(list: &'a Value, name: &str) -> Decoded<&'a [Value]> {
    match list {
        Value::Null => Ok(&[]),
        Value::Array(members) => Ok(members),
        _ => Err(format!("`{name}` is not a list")),
    }
}

pub fn machine(raw: &Value, into: &mut Resources) -> Decoded<()> {
    const INTERFACES: &str = "networkInterfaceConfigurations";
    let profile = &raw["properties"]["virtualMachineProfile"]["networkProfile"];
    let mut subnets = Vec::new();
    for interface in members(&profile[INTERFACES], INTERFACES)? {
        for address in members(&interface["properties"]["ipConfigurations"], "ipConfigurations")? {
            subnets.extend(references(address, &["subnet"])?);
        }
    }
    let mut subnets = subnets.into_iter().unique().map(SubnetId);
    into.machines.push(Machine {
        subnet: subnets.next(),
        other_subnets: subnets.collect(),
        outbound_pools: outbound_pools(raw).unwrap_or_default(),
        probes: probes(raw).unwrap_or_default(),
        tags: tags(&raw["tags"])?,
        ..Machine::new(id(raw)?)
    });
    Ok(())
}

fn probes(raw: &Value) -> Decoded<Vec<Probe>> {
    let list = |name| members(&raw["properties"][name], name);
    let mut probes = Vec::new();
    for rule in list("loadBalancingRules")? {
        let named = references(rule, &["probe"])?;
        let probe = list("probes")?.iter().find(|it| id(it).is_ok_and(|id| named.contains(&id)));
        let port = probe.and_then(|it| u16::try_from(it["properties"]["port"].as_u64()?).ok());
        let pools = references(rule, &["backendAddressPool", "backendAddressPools"])?;
        probes.extend(pools.into_iter().cartesian_product(port));
    }
    Ok(probes.into_iter().unique().map(|(pool, port)| Probe::new(pool, port)).collect())
}

/// The pools of a load balancer's outbound rules, and of the other rules that have a public frontend and
/// do not turn that off.
fn outbound_pools(raw: &Value) -> Decoded<Vec<ResourceId>> {
    let list = |name| members(&raw["properties"][name], name);
    let mut public = Vec::new();
    for frontend in list("frontendIPConfigurations")? {
        if !references(frontend, &["publicIPAddress", "publicIPPrefix"])?.is_empty() {
            public.extend(id(frontend));
        }
    }
    let lends = |rule: &&Value| {
        let frontend = id(&rule["properties"]["frontendIPConfiguration"]);
        rule["properties"]["disableOutboundSnat"] != true
            && frontend.is_ok_and(|it| public.contains(&it))
    };
    let rules =
        list("outboundRules")?.iter().chain(list("loadBalancingRules")?.iter().filter(lends));
    let pools = rules.map(|rule| references(rule, &["backendAddressPool", "backendAddressPools"]));
    pools.flatten_ok().process_results(|pools| pools.unique().collect())
}

pub fn gateway<'a>(raw: &'a Value, into: &mut Resources) -> Decoded<()> {
    let subnet = text(raw, "/properties/gatewayIPConfigurations/0/properties/subnet/id")?;
    let items = |of: &'a Value, list: &str| of["properties"][list].as_array().into_iter().flatten();
    let backends = |pool: &'a Value| {
        let all = items(pool, "backendAddresses").chain(items(pool, "backendIPConfigurations"));
        all.filter_map(|it| ["ipAddress", "fqdn", "id"].iter().find_map(|key| optional(&it[key])))
    };
    // A rule names its pool and its settings itself, or leaves that to a path map and its path rules.
    let maps = items(raw, "urlPathMaps").flat_map(|map| items(map, "pathRules").chain([map]));
    let rules = items(raw, "requestRoutingRules").chain(items(raw, "routingRules")).chain(maps);
    let ports = rules.filter_map(|rule| {
        let named = |fields: &[&str], lists: &[&'a str]| {
            let wanted = references(rule, fields).ok()?.pop()?;
            lists
                .iter()
                .flat_map(|list| items(raw, list))
                .find(|it| id(it).is_ok_and(|it| it == wanted))
        };
        let pool =
            named(&["backendAddressPool", "defaultBackendAddressPool"], &["backendAddressPools"])?;
        let settings = named(
            &["backendHttpSettings", "defaultBackendHttpSettings", "backendSettings"],
            &["backendHttpSettingsCollection", "backendSettingsCollection"],
        )?;
        let port: u16 = typed(&settings["properties"]["port"]).ok()?;
        Some(backends(pool).map(move |it| (it, port)))
    });
    into.gateways.push(AppGateway {
        subnet: Some(SubnetId::new(subnet)),
        backends: items(raw, "backendAddressPools").flat_map(backends).unique().collect(),
        ports: ports.flatten().unique().collect(),
        id: id(raw)?,
        network: ResourceId::new(subnet).top_level().map(NetworkId),
        tags: tags(&raw["tags"])?,
    });
    Ok(())
}
