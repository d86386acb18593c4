//! What a printed `aws` or `az` command does, read from its text as those programs would read it.

use netmend_core::id::{Provider, ResourceId};
use netmend_core::model::Service;
use netmend_core::report::Offer;
use netmend_embedded::{Estate, Mistake};

/// The words that a reader must replace before a command can run.
const BLANKS: [&str; 4] = ["NAT_GATEWAY", "INTERNET_GATEWAY", "CLUSTER", "NAME"];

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
    let has_a_blank = text.split([' ', '=', '\'', '/']).any(|word| BLANKS.contains(&word));
    let act = if has_a_blank { Act::Other } else { act };
    Ok(targets.into_iter().map(|target| Deed { target, act: act.clone() }).collect())
}

impl Line<'_> {
    fn unknown(&self) -> Mistake {
        Mistake(format!("the tests cannot carry out `{}`", self.text))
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
        let json = serde_json::from_str::<serde_json::Value>(self.value(flag)?).ok();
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

    fn aws(&self, call: &str) -> Result<(Vec<ResourceId>, Act), Mistake> {
        let (flag, act) = match call {
            "create-tags" => ("--resources", self.aws_tag("--tags")?),
            "change-tags-for-resource" => ("--resource-id", self.aws_tag("--add-tags")?),
            "delete-tags" => ("--resources", Act::Untag(self.json("--tags", "/0/Key")?)),
            "create-route" | "replace-route" => {
                let via = self.value("--nat-gateway-id").or_else(|_| self.value("--gateway-id"))?;
                let route = format!("{} via {via}", self.value("--destination-")?);
                ("--route-table-id", Act::Route("route", route))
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
            ["network", "vnet", "peering", "sync" | "update"] => (parent()?, Act::Other),
            ["network", "vnet", "subnet", "update"] => match self.value("--remove")? {
                "natGateway" => (id("--ids")?, Act::Route("detach-nat", String::new())),
                "routeTable" => (id("--ids")?, Act::Route("detach", String::new())),
                _ => (id("--ids")?, Act::Other),
            },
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
