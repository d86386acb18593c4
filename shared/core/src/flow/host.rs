//! Whatever has an address in a subnet.

use ipnet::IpNet;

use crate::id::{Provider, ResourceId, Scope};
use crate::model::{Interface, Nat, Nic, Service, Subnet, Wiring};
use crate::path::EVERYTHING;
use crate::report::evidence::Unseen;
use crate::route::addresses;

/// Stands for a public address that exists, but that no read shows.
pub const SOME_PUBLIC_ADDRESS: IpNet = EVERYTHING[0];

#[derive(Clone, Debug)]
pub struct Host<'f> {
    /// Where its network is routed. For a shared VPC that is the owner's scope.
    pub scope: &'f Scope,
    pub subnet: &'f Subnet,
    pub address: IpNet,
    pub public: Option<IpNet>,
    pub device: Device<'f>,
}

#[derive(Clone, Debug)]
pub enum Device<'f> {
    /// Only addresses, with no filter of their own.
    None,
    /// There may be one, but it could not be read.
    Unread(Box<Unseen>),
    /// An interface, and the scope of the account that owns it.
    Interface(&'f Interface, Scope),
    Nic(&'f Nic),
    Nat(&'f Nat),
}

impl<'f> Host<'f> {
    /// Some of a subnet's addresses, as they are for a machine that is started there.
    pub fn range(scope: &'f Scope, subnet: &'f Subnet, address: IpNet) -> Self {
        let is_public =
            scope.provider() == Provider::Aws && subnet.public_by_default != Some(false);
        let public = is_public.then_some(SOME_PUBLIC_ADDRESS);
        Self { scope, subnet, address, public, device: Device::None }
    }

    pub fn unread(scope: &'f Scope, subnet: &'f Subnet, address: IpNet, why: Unseen) -> Self {
        let public = Some(SOME_PUBLIC_ADDRESS);
        Self { scope, subnet, address, public, device: Device::Unread(why.into()) }
    }

    pub fn at(&self, address: IpNet) -> Self {
        Self { address, ..self.clone() }
    }

    /// The scope of the account that owns it, which in a shared VPC may be a participant.
    pub fn account(&self) -> &Scope {
        if let Device::Interface(_, account) = &self.device { account } else { self.scope }
    }

    pub fn is_on_aws(&self) -> bool {
        self.scope.provider() == Provider::Aws
    }

    pub fn id(&self) -> Option<&'f ResourceId> {
        match self.device {
            Device::Interface(it, _) => Some(&it.id),
            Device::Nic(it) => Some(&it.id),
            Device::Nat(it) => Some(&it.id),
            Device::None | Device::Unread(_) => None,
        }
    }

    pub fn interface(&self) -> Option<&'f Interface> {
        if let Device::Interface(it, _) = self.device { Some(it) } else { None }
    }

    pub fn nic(&self) -> Option<&'f Nic> {
        if let Device::Nic(it) = self.device { Some(it) } else { None }
    }

    pub fn wiring(&self) -> Option<&'f Wiring> {
        self.interface().and_then(|it| it.wiring.as_ref()).or(self.nic().map(|it| &it.wiring))
    }

    pub fn groups(&self) -> &'f [ResourceId] {
        self.wiring().map_or(&[], |it| &it.groups)
    }

    pub fn service(&self) -> Option<&'f Service> {
        self.interface()?.service()
    }

    /// Its instance or its virtual machine.
    pub fn machine(&self) -> Option<&'f ResourceId> {
        let instance = || self.interface()?.users.iter().find(|it| it.key().starts_with("i-"));
        self.nic().and_then(|it| it.machine.as_ref()).or_else(instance)
    }

    /// Whether it is on its machine's first interface.
    pub fn is_primary(&self) -> bool {
        self.wiring().is_none_or(|it| !it.secondary)
    }

    pub fn is_a_balancers(&self) -> bool {
        matches!(self.service(), Some(Service::LoadBalancer(_)))
    }

    /// Whether a packet between the two never leaves one machine.
    pub fn is_one_with(&self, other: &Self) -> bool {
        let is_same = |a: Option<&ResourceId>, b| a.is_some() && a == b;
        self.wiring().is_some_and(|it| !it.addresses.is_empty())
            && (is_same(self.machine(), other.machine()) || is_same(self.id(), other.id()))
    }

    pub fn name(&self) -> String {
        let address = addresses(&self.address);
        match self.interface().and(self.machine()).or(self.id()) {
            Some(id) => format!("{id:#} ({address})"),
            None => format!("{address} in subnet {:#}", self.subnet.id),
        }
    }
}
