//! What other writers do, as one-line commands. `tests/scenarios/README.md` lists them.

use itertools::Itertools;
use netmend_core::id::{Account, NatId, Provider, ResourceId, TableId};
use netmend_core::model::{Kind, Peering, State, Tags, Traffic};
use netmend_core::route::{Destination, Hop, Route, RouteChange};
use serde::de::DeserializeOwned;

use crate::api::{Api, missing};
use crate::world::Inner;
use crate::{Estate, Fault, Mistake, parse, sketch};
use netmend_engine::cloud::CloudError;

impl Inner {
    pub(crate) fn perform(&mut self, command: &str) -> Result<(), Mistake> {
        let words = command.split_whitespace().collect_vec();
        let id = |name: &str| self.api.estate.find(name);
        let page = |kind: &str, page| {
            Ok::<_, Mistake>(Fault::Page { kind: word(kind)?, query: None, page, spare: 0 })
        };
        let refuse = |name: &str, error| {
            Ok::<_, Mistake>(Fault::Write { subject: id(name)?, error, happens: false })
        };
        let fault = match words[..] {
            ["after", delay, ref rest @ ..] => {
                let at = self.api.now + *parse::<humantime::Duration>(delay)?;
                self.agenda.push((at, self.api.writer.clone().unwrap_or_default(), rest.join(" ")));
                return Ok(());
            }
            ["heal"] => {
                self.faults.clear();
                return Ok(());
            }
            ["fail-list", kind] => page(kind, 1)?,
            ["fail-list", kind, "page", number] => page(kind, parse(number)?)?,
            ["deny-list", kind] => Fault::Denied(word(kind)?),
            ["foreign", account] => Fault::Foreign(Account::new(Provider::Aws, account)),
            ["unreadable", name] => Fault::Unreadable(id(name)?),
            ["deny", name, ref why @ ..] => refuse(name, CloudError::Denied(why.join(" ")))?,
            ["busy", name] => refuse(name, CloudError::Busy("409 Conflict".into()))?,
            ["throttle", name] => {
                refuse(name, CloudError::Throttled("RequestLimitExceeded".into()))?
            }
            ["time-out", name, when @ ("before" | "after")] => {
                let error = CloudError::Failed("timed out".into());
                Fault::Write { subject: id(name)?, error, happens: when == "after" }
            }
            ["rewrite", subnet, table] => {
                let table = (table != "none").then(|| id(table)).transpose()?.map(TableId);
                Fault::Rewrite { subnet: id(subnet)?, table }
            }
            _ => return self.api.perform(&words),
        };
        self.faults.push(fault);
        Ok(())
    }
}

impl Api {
    fn perform(&mut self, words: &[&str]) -> Result<(), Mistake> {
        let unknown = || Mistake("no such command".into());
        match *words {
            ["capa", cluster] => return Ok(self.capa(cluster)?),
            ["capz", cluster] => return Ok(self.capz(cluster)?),
            ["quota", routes] => {
                self.route_quota = Some(parse(routes)?);
                return Ok(());
            }
            _ => {}
        }
        let [verb, name, ref rest @ ..] = *words else { return Err(unknown()) };
        let id = &self.estate.find(name)?;
        match (verb, rest) {
            ("attach", [table]) => self.set_table(id, Some(&self.estate.find(table)?))?,
            ("detach", []) => self.set_table(id, None)?,
            ("strip", []) => self.strip(id)?,
            ("attach-nat", [nat]) => self.set_nat(id, Some(&self.estate.find(nat)?))?,
            ("detach-nat", []) => self.set_nat(id, None)?,
            ("carry", []) if self.estate.nats.contains_key(id) => {
                let traffic = Traffic::new(NatId(id.clone()), self.now);
                self.edit().traffic.insert(id.clone(), traffic);
            }
            ("free", []) => self.free_address(id)?,
            ("plug", [_]) | ("unplug", []) => {
                let users: Vec<_> =
                    rest.iter().map(|name| self.estate.find(name)).collect::<Result<_, _>>()?;
                let interface = self.edit().interfaces.get_mut(id).ok_or_else(|| missing(id))?;
                (interface.available, interface.users) = (users.is_empty(), users);
            }
            ("route", _) => self.put_route(id, sketch::route(id.provider(), &rest.join(" "))?)?,
            ("serve", [table]) => self.serve(id, &self.estate.find(table)?)?,
            ("unroute", [to]) => {
                let to = Destination::from((*to).to_owned());
                let routes = &self.estate.tables.get(id).ok_or_else(|| missing(id))?.routes;
                let before =
                    routes.iter().find(|route| route.to == to).ok_or_else(|| missing(id))?;
                self.set_routes(id, &[RouteChange { before: Some(before.clone()), after: None }])?;
            }
            ("tag", [key, value @ ..]) => self.set_tag(id, key, Some(&value.join(" ")))?,
            ("untag", [key]) => self.set_tag(id, key, None)?,
            ("link", [vnet]) => self.link(id, &self.estate.find(vnet)?, Tags::new())?,
            ("unlink", [vnet]) => {
                self.delete(&ResourceId::new(&format!("{id}/virtualNetworkLinks/{vnet}-link")))?
            }
            ("peer", [other]) => self.peer(id, &self.estate.find(other)?)?,
            ("forward" | "access", [other, allowed]) => {
                let (remote, allowed) = (self.estate.find(other)?, Some(parse(allowed)?));
                let vnet = self.edit().networks.get_mut(id).ok_or_else(|| missing(id))?;
                let peering = vnet.peerings.iter_mut().find(|it| it.remote.0 == remote);
                let peering = peering.ok_or_else(|| missing(&remote))?;
                *if verb == "forward" { &mut peering.forwarded } else { &mut peering.access } =
                    allowed;
                self.announce(id);
            }
            ("rule", _) => {
                let rule = sketch::rule(&rest.join(" "))?;
                let Estate { security_groups, acls, nsgs, .. } = self.edit();
                let rules =
                    (security_groups.get_mut(id).map(|it| it.rules.get_or_insert_default()))
                        .or(acls.get_mut(id).map(|it| &mut it.rules))
                        .or(nsgs.get_mut(id).map(|it| &mut it.rules))
                        .ok_or_else(|| missing(id))?;
                if rules.iter().any(|it| {
                    rule.priority > 0 && (it.inbound, it.priority) == (rule.inbound, rule.priority)
                }) {
                    return Err(Mistake(format!("{name} has a rule {} already", rule.priority)));
                }
                rules.push(rule);
            }
            ("forwards", []) => {
                let Estate { interfaces, nics, .. } = self.edit();
                let wiring = interfaces.get_mut(id).and_then(|it| it.wiring.as_mut());
                wiring
                    .or(nics.get_mut(id).map(|it| &mut it.wiring))
                    .ok_or_else(|| missing(id))?
                    .forwards = true;
            }
            ("record", _) => self.set_records(id, &[], &[sketch::record(&rest.join(" "))?])?,
            ("unrecord", _) => self.set_records(id, &[sketch::record(&rest.join(" "))?], &[])?,
            ("state", [state]) => self.set_state(id, word(state)?)?,
            ("stop", []) => {
                self.edit().clusters.get_mut(id).ok_or_else(|| missing(id))?.stopped = true;
                self.announce(id);
            }
            ("scale", [nodes]) => self.scale(id, parse(nodes)?)?,
            ("start-overlay", []) => self.start_overlay(id)?,
            ("finish-overlay", []) => self.finish_overlay(id)?,
            ("delete", []) if Kind::of(id) == Some(Kind::Cluster) => self.delete_aks(id)?,
            // A refusal is part of the story: it raises its event and leaves the resource.
            ("delete", []) => self.delete(id).unwrap_or_default(),
            _ => return Err(unknown()),
        }
        Ok(())
    }

    /// One write of a whole VNet that leaves every subnet's table out, as Terraform's inline
    /// subnets do.
    fn strip(&mut self, vnet: &ResourceId) -> Result<(), CloudError> {
        let subnets = self.estate.subnets_of(vnet).map(|subnet| subnet.id.clone()).collect_vec();
        let earlier = self.events.len();
        subnets.iter().try_for_each(|subnet| self.set_table(subnet, None))?;
        if vnet.provider() == Provider::Azure {
            self.events.truncate(earlier);
            self.announce(vnet);
        }
        Ok(())
    }

    /// Adds a table to a gateway endpoint, which writes its own route there. The prefix list of
    /// the service `com.amazonaws.REGION.NAME` is `pl-NAME`.
    fn serve(&mut self, endpoint: &ResourceId, id: &ResourceId) -> Result<(), CloudError> {
        let Estate { endpoints, tables, .. } = self.edit();
        let endpoint = endpoints.get(endpoint).ok_or_else(|| missing(endpoint))?;
        let table = tables.get_mut(id).filter(|it| it.network == endpoint.network);
        let routes = &mut table.ok_or_else(|| missing(id))?.routes;
        let name = endpoint.service.rsplit('.').next().unwrap_or_default();
        let to = Destination::Named(format!("pl-{name}"));
        if routes.iter().any(|route| route.to == to) {
            return Err(CloudError::Changed(format!("RouteAlreadyExists: {id} routes {to}")));
        }
        routes.push(Route::new(to, Hop::Endpoint(endpoint.id.to_string())));
        Ok(())
    }

    /// One side of a connected peering that allows forwarded traffic.
    pub(crate) fn peering_to(&self, remote: &ResourceId) -> Result<Peering, CloudError> {
        let vnet = self.estate.networks.get(remote).ok_or_else(|| missing(remote))?;
        Ok(Peering {
            connected: true,
            name: Some(format!("to-{}", remote.name())),
            ranges: vnet.ranges.clone(),
            forwarded: Some(true),
            remote_gateways: Some(false),
            access: Some(true),
            ..Peering::new(vnet.id.clone())
        })
    }

    fn peer(&mut self, one: &ResourceId, other: &ResourceId) -> Result<(), CloudError> {
        for (local, remote) in [(one, other), (other, one)] {
            let peering = self.peering_to(remote)?;
            let vnet = self.edit().networks.get_mut(local).ok_or_else(|| missing(local))?;
            vnet.peerings.retain(|it| it.remote != peering.remote);
            vnet.peerings.push(peering);
            self.announce(local);
        }
        Ok(())
    }

    /// Azure raises an event when an operation ends, and none when it starts.
    fn set_state(&mut self, id: &ResourceId, state: State) -> Result<(), CloudError> {
        let Estate { networks, tables, nats, groups, clusters, .. } = self.edit();
        let field = (networks.get_mut(id).map(|network| &mut network.state))
            .or(tables.get_mut(id).map(|table| &mut table.state))
            .or(nats.get_mut(id).map(|nat| &mut nat.state))
            .or(groups.get_mut(id).map(|group| &mut group.state))
            .or(clusters.get_mut(id).map(|cluster| &mut cluster.state));
        *field.ok_or_else(|| missing(id))? = state;
        if matches!(state, State::Ready | State::Failed) {
            self.arm_event(id, "Write", state == State::Ready);
        }
        Ok(())
    }
}

/// Reads a keyword by the name that it has in files.
fn word<T: DeserializeOwned>(word: &str) -> Result<T, Mistake> {
    Ok(toml::Value::from(word).try_into()?)
}
