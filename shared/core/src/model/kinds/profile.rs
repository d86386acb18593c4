//! Route 53 Profiles. A zone's own list of VPCs leaves out those that get it through one.

use crate::id::{ResourceId, ZoneId};
use crate::model::edge::{Edge, How};
use crate::model::resource::{Modelled, NO_TAGS, Resource, model};
use crate::model::spec::Spec;

pub const SPEC: Spec = Spec::proof("Route 53 Profile");

model! {
    /// Unlike its zones, it is in a region.
    Profile {
        id: ResourceId;
        zones: Vec<ZoneId>,
    }
}

impl Modelled for Profile {
    fn resource(&self) -> Resource<'_> {
        Resource::new(&self.id, &NO_TAGS, None, None)
    }

    fn edges(&self) -> Vec<Edge> {
        How::Has.from(&self.id, self.zones.iter().map(|zone| &zone.0))
    }
}
