//! A NAT gateway's traffic, which shows a use whoever owns the client and however it is tagged.

use jiff::{SignedDuration, Timestamp};

use crate::id::NatId;
use crate::model::edge::Edge;
use crate::model::resource::{Modelled, NO_TAGS, Resource, model};
use crate::model::spec::Spec;

pub const SPEC: Spec = Spec::proof("traffic of NAT gateway");

model! {
    /// What a gateway's metrics show of the packets that came to it from inside its network. If they
    /// show none, or have no data points, there is no such record.
    Traffic {
        /// The gateway's id.
        id: NatId,
        /// The end of the latest period in which there were any.
        last: Timestamp;
    }
}

impl Traffic {
    /// How far back the metrics are read.
    pub const SPAN: SignedDuration = SignedDuration::from_hours(15 * 24);
}

impl Modelled for Traffic {
    fn resource(&self) -> Resource<'_> {
        Resource { name: None, ..Resource::new(&self.id, &NO_TAGS, None, None) }
    }

    fn edges(&self) -> Vec<Edge> {
        Vec::new()
    }
}
