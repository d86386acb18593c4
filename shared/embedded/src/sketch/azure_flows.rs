//! The NICs of an Azure sketch, which only flows use.

use std::net::IpAddr;

use netmend_core::id::{AddressId, ResourceId, SubnetId};
use netmend_core::model::{self, Assigned, Resources, Wiring};
use serde::Deserialize;

use crate::Mistake;
use crate::api::Api;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Nic {
    pub group: Option<String>,
    subnet: String,
    address: Option<IpAddr>,
    /// Its further addresses, such as those of Azure CNI's pods.
    other_addresses: Vec<IpAddr>,
    /// The name of its public address.
    public: Option<String>,
    nsg: Option<String>,
    /// Its application security groups, whose names start with `asg-`.
    groups: Vec<ResourceId>,
    /// A machine of the sketch, or an AKS cluster of which it is a node.
    machine: Option<String>,
    /// The load balancer whose pool it is in.
    balancer: Option<String>,
    forwards: bool,
    private_endpoint: bool,
}

/// A load balancer of a sketch has one pool.
pub(super) fn pool_of(balancer: &ResourceId) -> ResourceId {
    ResourceId::new(&format!("{balancer}/backendAddressPools/pool"))
}

impl Nic {
    pub(super) fn build(&self, api: &mut Api, mut id: ResourceId) -> Result<(), Mistake> {
        let find = |name: &Option<String>| name.as_ref().map(|it| api.estate.find(it)).transpose();
        let (subnet, mut machine) = (api.estate.find(&self.subnet)?, find(&self.machine)?);
        let aks = machine.as_ref().and_then(|it| api.estate.clusters.get(it));
        let pool = aks.and_then(|aks| {
            api.estate.machines.keys().find(|it| it.group().as_ref() == Some(&aks.node_group))
        });
        if let Some(pool) = pool {
            let instance = format!("{pool}/virtualMachines/{id:#}-vm");
            (id, machine) = (
                ResourceId::new(&format!("{instance}/networkInterfaces/{id:#}")),
                Some(ResourceId::new(&instance)),
            );
        }
        let own = || {
            ResourceId::new(&format!(
                "{}/providers/Microsoft.Compute/virtualMachines/{id:#}-vm",
                id.group().map(|it| it.to_string()).unwrap_or_default()
            ))
        };
        let machine = machine.or((!self.private_endpoint).then(own));
        let public_id = find(&self.public)?.map(AddressId);
        let addresses = self.address.map(|it| Assigned { public_id, ..Assigned::new(it.into()) });
        let others = self.other_addresses.iter().map(|it| Assigned::new((*it).into()));
        let wiring = Wiring {
            groups: self.groups.clone(),
            forwards: self.forwards || pool.is_some(),
            ..Wiring::new(addresses.into_iter().chain(others).collect())
        };
        let new = model::Nic {
            subnet: Some(SubnetId(subnet.clone())),
            machine,
            nsg: find(&self.nsg)?,
            pools: find(&self.balancer)?.iter().map(pool_of).collect(),
            private_endpoint: self.private_endpoint,
            ..model::Nic::new(id.clone(), wiring)
        };
        api.create(&api.home(&subnet)?.0, Resources { nics: vec![new], ..Resources::default() });
        api.occupy(&subnet, id);
        Ok(())
    }
}
