//! What is broken, and what would mend it. The planner and the views both ask here.

mod breakage;
pub mod impact;
mod mending;
mod opening;
mod remedy;
mod unrouted;
mod way_out;

pub use self::breakage::{
    Breakage, dead_end, dead_route, lost_hop, route_to_deleted, to_pods, without_egress,
};
pub use self::mending::mend;
pub use self::unrouted::{unrouted_on_aws, unrouted_on_azure};
