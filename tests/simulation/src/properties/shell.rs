//! What a printed `aws` or `az` command does, read from its text as those programs would read it.

use std::ops::RangeInclusive;

use netmend_core::id::{Provider, ResourceId};
use netmend_core::model::Service;
use netmend_core::report::Offer;
use netmend_embedded::{Estate, Mistake};
use serde_json::Value;

/// The words that a reader must replace before a command can run.
const BLANKS: [&str; 6] =
    ["NAT_GATEWAY", "INTERNET_GATEWAY", "FIREWALL", "ROUTE_TABLE", "CLUSTER", "NAME"];

/// One change that a command asks of the cloud.
#[derive(Clone, Debug, PartialEq)]
pub struct Deed {
    pub target: ResourceId,
    pub act: Act,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Act {
    Delete,
    /// Deletes the load balancer, endpoint or attachment to which the target, an interface, belongs.
    DeleteService,
    Tag(String, String),
    Untag(String),
    Unlink(ResourceId),
    /// A record's name and type.
    Unrecord(String, String),
    /// The embedded cloud's verb, and what follows the target.
    Route(&'static str, String),
    /// It changes nothing that the embedded cloud has, or it has a blank to fill in.
    Other,
}

pub fn changes_something(offer: &Offer) -> bool {
    match offer.command.split(' ').collect::<Vec<_>>()[..] {
        ["aws", _, call, ..] => !call.starts_with("describe-"),
        ["az", ref rest @ ..] => !rest.contains(&"show"),
        ["netmend", verb, ..] => ["apply", "resume", "undo"].contains(&verb),
        _ => false,
    }
}

pub fn has_a_blank(text: &str) -> bool {
    text.split([' ', '=', '\'', '/']).any(|word| BLANKS.contains(&word))
}

struct Line<'a> {
    text: &'a str,
    words: Vec<String>,
    estate: &'a Estate,
}

/// A command that this does not know is a mistake, so that no new one goes unjudged.
pub fn deeds(text: &str, estate: &Estate) -> Result<Vec<Deed>, Mistake> {
    let line = Line { text, words: shlex::split(text).unwrap_or_default(), estate };
    let call = line.words.iter().take_while(|word| !word.starts_with("--"));
    let (targets, act) = match &call.map(String::as_str).collect::<Vec<_>>()[..] {
        ["aws", _, call] => line.aws(call)?,
        ["az", call @ ..] => line.az(call).map(|(target, act)| (vec![target], act))?,
        _ => return Err(line.unknown()),
    };
    let act = if has_a_blank(text) { Act::Other } else { act };
    Ok(targets.into_iter().map(|target| Deed { target, act: act.clone() }).collect())
}

impl Line<'_> {
    fn unknown(&self) -> Mistake {
        Mistake(format!("the tests cannot carry out `{}`", self.text))
    }

    fn refused(&self, code: &str) -> Mistake {
        Mistake(format!("the cloud answers `{}` with {code}", self.text))
    }

    fn values(&self, flag: &str) -> impl Iterator<Item = &str> {
        let rest = self.words.iter().skip_while(move |word| !word.starts_with(flag)).skip(1);
        rest.map(String::as_str).take_while(|word| !word.starts_with("--"))
    }

    /// The value of the first flag that begins with this.
    fn value(&self, flag: &str) -> Result<&str, Mistake> {
        self.values(flag).next().ok_or_else(|| self.unknown())
    }

    fn ids(&self, flag: &str) -> Result<Vec<ResourceId>, Mistake> {
        self.value(flag)?;
        Ok(self.values(flag).map(ResourceId::new).collect())
    }

    /// A text in a flag's JSON.
    fn json(&self, flag: &str, pointer: &str) -> Result<String, Mistake> {
        let json = serde_json::from_str::<Value>(self.value(flag)?).ok();
        let text = json.as_ref().and_then(|json| json.pointer(pointer)?.as_str());
        text.map(str::to_owned).ok_or_else(|| self.unknown())
    }

    fn aws_tag(&self, flag: &str) -> Result<Act, Mistake> {
        let short = self.value(flag)?.strip_prefix("Key=").and_then(|it| it.split_once(",Value="));
        Ok(match short {
            Some((key, value)) => Act::Tag(key.into(), value.into()),
            None => Act::Tag(self.json(flag, "/0/Key")?, self.json(flag, "/0/Value")?),
        })
    }

    /// The interfaces that say they belong to the service that a flag names.
    fn service(&self, flag: &str) -> Result<(Vec<ResourceId>, Act), Mistake> {
        let named = self.value(flag)?;
        let named = named.split_once(":loadbalancer/").map_or(named, |(_, name)| name);
        let interfaces = self.estate.interfaces.values().filter(|it| {
            matches!(&it.serves, Some(
                Service::LoadBalancer(name) | Service::Endpoint(name) | Service::TransitAttachment(name)
            ) if name == named)
        });
        Ok((interfaces.map(|it| it.id.clone()).collect(), Act::DeleteService))
    }

    fn has(&self, flag: &str) -> bool {
        self.words.iter().any(|word| word == flag)
    }

    /// A rule's number, which the cloud refuses outside this range.
    fn number(&self, flag: &str, range: RangeInclusive<u32>) -> Result<u32, Mistake> {
        self.value(flag)?.parse().ok().filter(|it| range.contains(it)).ok_or_else(|| self.unknown())
    }

    /// A part of a flag's `Key=Value,...`.
    fn shorthand(&self, flag: &str, key: &str) -> Result<&str, Mistake> {
        let mut parts = self.value(flag)?.split(',').filter_map(|it| it.split_once('='));
        parts.find(|it| it.0 == key).map(|it| it.1).ok_or_else(|| self.unknown())
    }

    fn group_rule(&self, inbound: bool) -> Result<Act, Mistake> {
        let all: Vec<Value> =
            serde_json::from_str(self.value("--ip-permissions")?).map_err(|_| self.unknown())?;
        let [permission] = &all[..] else { return Err(self.unknown()) };
        let port = |key| permission[key].as_u64().ok_or_else(|| self.unknown());
        let service = match permission["IpProtocol"].as_str().ok_or_else(|| self.unknown())? {
            it @ ("6" | "17" | "tcp" | "udp") => {
                format!("{it} {}-{}", port("FromPort")?, port("ToPort")?)
            }
            // For ICMP, the two ports are a type and a code.
            it @ ("1" | "58" | "icmp" | "icmpv6") => format!("{it} {}", port("FromPort")?),
            it => it.replace("-1", "any"),
        };
        let lists = [
            ("IpRanges", "CidrIp"),
            ("Ipv6Ranges", "CidrIpv6"),
            ("UserIdGroupPairs", "GroupId"),
            ("PrefixListIds", "PrefixListId"),
        ];
        let lists = lists.map(|(list, key)| {
            permission[list].as_array().into_iter().flatten().filter_map(move |it| it[key].as_str())
        });
        let prefixes = Vec::from_iter(lists.into_iter().flatten()).join(",");
        // A sketch's rule that names nobody would allow everybody.
        if prefixes.is_empty() {
            return Err(self.unknown());
        }
        let (way, side) = if inbound { ("in", "from") } else { ("out", "to") };
        Ok(Act::Route("rule", format!("allow {way} {service} {side} {prefixes}")))
    }

    fn acl_rule(&self) -> Result<Act, Mistake> {
        let (way, side) = match (self.has("--ingress"), self.has("--egress")) {
            (true, false) => ("in", "from"),
            (false, true) => ("out", "to"),
            _ => return Err(self.unknown()),
        };
        let port = |key| self.shorthand("--port-range", key);
        let service = match self.value("--protocol")? {
            it @ ("6" | "17" | "tcp" | "udp") => format!("{it} {}-{}", port("From")?, port("To")?),
            it @ ("1" | "58" | "icmp") => {
                format!("{it} {}", self.shorthand("--icmp-type-code", "Type")?)
            }
            it => it.replace("-1", "any"),
        };
        let prefix = self.value("--cidr-block").or_else(|_| self.value("--ipv6-cidr-block"))?;
        let (number, action) =
            (self.number("--rule-number", 1..=32766)?, self.value("--rule-action")?);
        Ok(Act::Route("rule", format!("{number} {action} {way} {service} {side} {prefix}")))
    }

    /// EC2 creates only a route that the table lacks, and replaces only one that it has.
    fn check_route(&self, replaces: bool) -> Result<(), Mistake> {
        let (id, to) = (self.value("--route-table-id")?, self.value("--destination-")?);
        let Some(table) = self.estate.tables.get(&ResourceId::new(id)) else { return Ok(()) };
        match (table.routes.iter().any(|it| !it.propagated && it.to.to_string() == to), replaces) {
            (true, false) => Err(self.refused("RouteAlreadyExists")),
            (false, true) => Err(self.refused("InvalidParameterValue")),
            _ => Ok(()),
        }
    }

    /// The id of the Azure resource that a flag names, in the command's subscription and group.
    fn named(&self, kind: &str, flag: &str) -> Result<ResourceId, Mistake> {
        Ok(ResourceId::new(&format!(
            "/subscriptions/{}/resourceGroups/{}/providers/Microsoft.Network/{kind}/{}",
            self.value("--subscription")?,
            self.value("--resource-group")?,
            self.value(flag)?,
        )))
    }

    fn azure_route(&self) -> Result<(ResourceId, Act), Mistake> {
        let table = self.named("routeTables", "--route-table-name")?;
        let (to, name) = (self.value("--address-prefix")?, self.value("--name")?);
        let mut routes = self.estate.tables.get(&table).into_iter().flat_map(|it| &it.routes);
        // The command overwrites a route of the same name, but not another for the same prefix.
        if routes.any(|it| it.to.to_string() == to && it.name.as_deref() != Some(name)) {
            return Err(self.refused("RouteConflict"));
        }
        let via = match self.value("--next-hop-type")? {
            "VirtualAppliance" => self.value("--next-hop-ip-address")?,
            other => other,
        };
        Ok((table, Act::Route("route", format!("{to} via {via} as {name}"))))
    }

    fn subnet_update(&self) -> Result<Act, Mistake> {
        for (flag, verb) in [("--nat-gateway", "attach-nat"), ("--route-table", "attach")] {
            if let Ok(id) = self.value(flag) {
                return Ok(Act::Route(verb, id.into()));
            }
        }
        Ok(match self.value("--remove")? {
            "natGateway" => Act::Route("detach-nat", String::new()),
            "routeTable" => Act::Route("detach", String::new()),
            _ => Act::Other,
        })
    }

    fn nsg_rule(&self) -> Result<(ResourceId, Act), Mistake> {
        let nsg = self.named("networkSecurityGroups", "--nsg-name")?;
        let name = self.value("--name")?;
        let mut rules = self.estate.nsgs.get(&nsg).into_iter().flat_map(|it| &it.rules);
        if rules.any(|it| it.name.as_deref() == Some(name)) {
            return Err(Mistake(format!("`{}` would overwrite the rule of that name", self.text)));
        }
        let mut words = vec![
            self.number("--priority", 100..=4096)?.to_string(),
            self.value("--access")?.to_lowercase(),
            self.value("--direction")?.to_lowercase().replace("bound", ""),
            self.value("--protocol")?.replace('*', "any"),
        ];
        // Each flag has the default that `az` gives it.
        for (word, flag, default) in [
            ("", "--destination-port-ranges", "80"),
            ("from ", "--source-address-prefixes", "*"),
            ("to ", "--destination-address-prefixes", "*"),
            ("from-port ", "--source-port-ranges", "*"),
        ] {
            let given = Vec::from_iter(self.values(flag)).join(",");
            let value = if given.is_empty() { default } else { &given };
            words.extend((value != "*").then(|| format!("{word}{value}")));
        }
        Ok((nsg, Act::Route("rule", format!("{} as {name}", words.join(" ")))))
    }

    fn peering_update(&self, vnet: &ResourceId) -> Result<Act, Mistake> {
        let (verb, value) = match self.value("--set")?.split_once('=') {
            Some(("allowForwardedTraffic", value)) => ("forward", value),
            Some(("allowVirtualNetworkAccess", value)) => ("access", value),
            _ => return Err(self.unknown()),
        };
        let id = ResourceId::new(self.value("--ids")?);
        let mut peerings = self.estate.networks.get(vnet).into_iter().flat_map(|it| &it.peerings);
        let named = peerings.find(|it| it.name.as_deref() == Some(id.name()));
        Ok(named.map_or(Act::Other, |it| Act::Route(verb, format!("{} {value}", it.remote))))
    }

    fn aws(&self, call: &str) -> Result<(Vec<ResourceId>, Act), Mistake> {
        let (flag, act) = match call {
            "create-tags" => ("--resources", self.aws_tag("--tags")?),
            "change-tags-for-resource" => ("--resource-id", self.aws_tag("--add-tags")?),
            "delete-tags" => ("--resources", Act::Untag(self.json("--tags", "/0/Key")?)),
            "create-route" | "replace-route" => {
                let hops = [
                    "--nat-gateway-id",
                    "--gateway-id",
                    "--transit-gateway-id",
                    "--instance-id",
                    "--network-interface-id",
                ];
                let via =
                    hops.iter().find_map(|it| self.value(it).ok()).ok_or_else(|| self.unknown())?;
                self.check_route(call == "replace-route")?;
                let route = format!("{} via {via}", self.value("--destination-")?);
                ("--route-table-id", Act::Route("route", route))
            }
            "associate-route-table" => {
                let subnet = ResourceId::new(self.value("--subnet-id")?);
                if self.estate.table_of(&subnet).is_some() {
                    return Err(self.refused("Resource.AlreadyAssociated"));
                }
                ("--subnet-id", Act::Route("attach", self.value("--route-table-id")?.into()))
            }
            "modify-vpc-endpoint" => {
                let table = self.value("--add-route-table-ids")?;
                ("--vpc-endpoint-id", Act::Route("serve", table.into()))
            }
            "delete-route" => {
                ("--route-table-id", Act::Route("unroute", self.value("--destination-")?.into()))
            }
            "disassociate-route-table" => {
                let id = self.value("--association-id")?;
                let all = self.estate.tables.values().flat_map(|table| &table.associations);
                let named = all.filter(|it| it.id.as_ref().is_some_and(|own| own.as_str() == id));
                let subnets = named.map(|it| it.with.clone()).collect();
                return Ok((subnets, Act::Route("detach", String::new())));
            }
            "disassociate-vpc-from-hosted-zone" => {
                let vpc =
                    self.value("--vpc")?.split_once("VPCId=").ok_or_else(|| self.unknown())?;
                ("--hosted-zone-id", Act::Unlink(ResourceId::new(vpc.1)))
            }
            "change-resource-record-sets" => {
                let field = |name| {
                    self.json("--change-batch", &format!("/Changes/0/ResourceRecordSet/{name}"))
                };
                ("--hosted-zone-id", Act::Unrecord(field("name")?, field("type")?))
            }
            "authorize-security-group-ingress" => ("--group-id", self.group_rule(true)?),
            "authorize-security-group-egress" => ("--group-id", self.group_rule(false)?),
            "create-network-acl-entry" => ("--network-acl-id", self.acl_rule()?),
            "modify-network-interface-attribute" if self.has("--no-source-dest-check") => {
                ("--network-interface-id", Act::Route("forwards", String::new()))
            }
            "delete-load-balancer" => return self.service("--load-balancer-"),
            "delete-vpc-endpoints" => return self.service("--vpc-endpoint-ids"),
            "delete-transit-gateway-vpc-attachment" => return self.service("--transit-gateway-"),
            "delete-auto-scaling-group" => ("--auto-scaling-group-name", Act::Delete),
            "delete-hosted-zone" => ("--id", Act::Delete),
            "delete-nat-gateway" => ("--nat-gateway-id", Act::Delete),
            "delete-network-interface" => ("--network-interface-id", Act::Delete),
            "delete-route-table" => ("--route-table-id", Act::Delete),
            "delete-security-group" => ("--group-id", Act::Delete),
            "release-address" => ("--allocation-id", Act::Delete),
            "terminate-instances" => ("--instance-ids", Act::Delete),
            _ => return Err(self.unknown()),
        };
        Ok((self.ids(flag)?, act))
    }

    fn az(&self, call: &[&str]) -> Result<(ResourceId, Act), Mistake> {
        let id = |flag| self.value(flag).map(ResourceId::new);
        let parent = || id("--ids")?.top_level().ok_or_else(|| self.unknown());
        Ok(match call {
            ["tag", "update"] => {
                let (key, value) =
                    self.value("--tags")?.split_once('=').ok_or_else(|| self.unknown())?;
                (id("--resource-id")?, Act::Tag(key.into(), value.into()))
            }
            ["resource", "delete"] => {
                let id = id("--ids")?;
                match (self.estate.link(&id), &id.as_str().rsplit('/').collect::<Vec<_>>()[..]) {
                    (Some(link), _) => (parent()?, Act::Unlink(link.network.0.clone())),
                    (_, [name, kind, _, "privateDnsZones", ..]) => {
                        (parent()?, Act::Unrecord((*name).into(), (*kind).into()))
                    }
                    _ => (id.clone(), Act::Delete),
                }
            }
            ["network", "route-table", "route", "delete"] => {
                let (table, route) = (parent()?, id("--ids")?);
                let mut routes =
                    self.estate.tables.get(&table).into_iter().flat_map(|it| &it.routes);
                let named = routes.find(|it| it.name.as_deref() == Some(route.name()));
                (table, named.map_or(Act::Other, |it| Act::Route("unroute", it.to.to_string())))
            }
            ["network", "vnet", "peering", "create"] => {
                let vnet = self.estate.find(self.value("--vnet-name")?)?;
                (vnet, Act::Route("peer", self.value("--remote-vnet")?.into()))
            }
            ["network", "vnet", "peering", "sync"] => (parent()?, Act::Other),
            ["network", "vnet", "peering", "update"] => {
                (parent()?, self.peering_update(&parent()?)?)
            }
            ["network", "nsg", "rule", "create"] => self.nsg_rule()?,
            ["network", "nic", "update"] if self.value("--ip-forwarding")? == "true" => {
                (id("--ids")?, Act::Route("forwards", String::new()))
            }
            ["network", "route-table", "route", "create"] => self.azure_route()?,
            ["network", "vnet", "subnet", "update"] => (id("--ids")?, self.subnet_update()?),
            _ => return Err(self.unknown()),
        })
    }
}

impl Deed {
    /// The embedded cloud's command for it, if it has one.
    pub fn command(&self) -> Option<String> {
        let target = &self.target;
        Some(match &self.act {
            Act::Delete => format!("delete {target}"),
            Act::Tag(key, value) => format!("tag {target} {key} {value}"),
            Act::Untag(key) => format!("untag {target} {key}"),
            Act::Unlink(vnet) if target.provider() == Provider::Azure => {
                format!("unlink {target} {}", vnet.name())
            }
            Act::Unrecord(name, kind) => format!("unrecord {target} {name} {kind}"),
            Act::Route(verb, rest) => format!("{verb} {target} {rest}"),
            Act::DeleteService | Act::Unlink(_) | Act::Other => return None,
        })
    }
}
