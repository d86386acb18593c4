//! The kinds of write. No match here has a wildcard, so a new step or kind of resource does not
//! compile until somebody has said which write it is, and then needs a row.

use netmend_core::id::Provider;
use netmend_core::model::Kind;
use netmend_core::step::Step;

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumIter)]
pub enum Write {
    AttachTable,
    ReplaceTable,
    DetachTable,
    CreateTable,
    SetRoutes,
    NameTable,
    DeleteTable,
    DeleteNat,
    DeleteAddress,
    DeleteZone,
    DeleteLink,
    DeleteInterface,
    DetachNat,
    RemoveRecords,
}

impl Write {
    /// `None` is the deletion of something that netmend only reads, or a write that only `undo` makes.
    pub fn of(step: &Step) -> Option<Self> {
        match step {
            Step::SetTable { before, after, .. } => Some(match (before, after) {
                (None, Some(_)) => Self::AttachTable,
                (Some(_), Some(_)) => Self::ReplaceTable,
                (Some(_) | None, None) => Self::DetachTable,
            }),
            Step::CreateTable { .. } => Some(Self::CreateTable),
            Step::SetRoutes { .. } => Some(Self::SetRoutes),
            Step::NameTable { .. } => Some(Self::NameTable),
            Step::Delete { kind, .. } => Self::deleting(*kind),
            Step::SetNat { .. } => Some(Self::DetachNat),
            Step::SetRecords { .. } => Some(Self::RemoveRecords),
            Step::CreateLink { .. } => None,
        }
    }

    /// `fix` groups no subnets, and so on AWS makes, names and replaces no table.
    pub fn is_made_by_fix(self, provider: Provider) -> bool {
        provider == Provider::Azure
            || ![Self::CreateTable, Self::NameTable, Self::ReplaceTable].contains(&self)
    }

    pub fn deleting(kind: Kind) -> Option<Self> {
        match kind {
            Kind::Table => Some(Self::DeleteTable),
            Kind::Nat => Some(Self::DeleteNat),
            Kind::Address => Some(Self::DeleteAddress),
            Kind::Zone => Some(Self::DeleteZone),
            Kind::Link => Some(Self::DeleteLink),
            Kind::Interface => Some(Self::DeleteInterface),
            Kind::Network
            | Kind::Subnet
            | Kind::ZoneContents
            | Kind::Group
            | Kind::Cluster
            | Kind::Machine
            | Kind::AppGateway
            | Kind::ScalingGroup
            | Kind::SecurityGroup
            | Kind::Traffic
            | Kind::ControlPlane
            | Kind::Terminated
            | Kind::Function
            | Kind::Task
            | Kind::Endpoint
            | Kind::Acl
            | Kind::PrefixList
            | Kind::VpcPeering
            | Kind::TransitGateway
            | Kind::TransitTable
            | Kind::Balancer
            | Kind::Nsg
            | Kind::Nic
            | Kind::Management
            | Kind::Profile => None,
        }
    }

    pub fn is_made_on(self, provider: Provider) -> bool {
        match self {
            Self::NameTable | Self::DeleteInterface | Self::RemoveRecords => {
                provider == Provider::Aws
            }
            Self::DeleteLink | Self::DetachNat => provider == Provider::Azure,
            Self::AttachTable
            | Self::ReplaceTable
            | Self::DetachTable
            | Self::CreateTable
            | Self::SetRoutes
            | Self::DeleteTable
            | Self::DeleteNat
            | Self::DeleteAddress
            | Self::DeleteZone => true,
        }
    }
}
