//! Whether a flow gets through: a source, a destination, a protocol and a port, there and back.
//!
//! `path` says where routes send each packet. This module follows it through the gateways that routes
//! lead to, and asks each filter on the way. Nothing that netmend writes depends on it.

mod appliances;
mod aws_filters;
mod azure_filters;
mod balancers;
mod estate;
mod host;
mod internet;
mod many;
mod occupants;
mod packet;
mod ruling;
mod senders;
mod transit;
mod trip;
mod walk;

pub use self::azure_filters::INTERNET;
pub use self::estate::Flows;
pub use self::host::{Device, Host};
pub use self::many::{Asker, Flow};
pub use self::packet::Target;
pub use self::trip::{Denial, Stuck, Trip};
