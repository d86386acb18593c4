//! Instances.

use aws_sdk_ec2::types as sdk;
use netmend_core::id::{NetworkId, ResourceId, SubnetId};
use netmend_core::inventory::Listing;
use netmend_core::model::{Machine, Resources};
use netmend_engine::cloud::CloudError;

use crate::ec2::Ec2;
use crate::ec2::decode::{first, tags};
use crate::ec2::kinds::Described;
use crate::ec2::select::{Select, describe, named};
use crate::error::{Malformed, required, required_text};

const NOT_TERMINATED: [&str; 5] = ["pending", "running", "shutting-down", "stopping", "stopped"];

impl Described for Machine {
    /// Instances are wordy, and a page must fit in a small function's memory. EC2 can hide those
    /// that a service manages, such as EKS Auto Mode's nodes.
    async fn read(ec2: &Ec2, select: Select<'_>) -> Result<Listing, CloudError> {
        let request = ec2.client.describe_instances().set_filters(select.filters("instance-id"));
        let request = request.filters(named("instance-state-name", NOT_TERMINATED));
        let request = request.max_results(200).include_managed_resources(true);
        let machines = describe!(ec2, "DescribeInstances", request, reservations, |raw| {
            decode(&raw).map(|all| all.into_iter().filter_map(|it| select.keep(it)))
        });
        Ok(Resources { machines, ..Resources::default() }.into())
    }
}

fn decode(reservation: &sdk::Reservation) -> Result<Vec<Machine>, Malformed> {
    let terminated = Some(&sdk::InstanceStateName::Terminated);
    (required(reservation.instances.as_ref(), "a reservation", "instancesSet")?.iter())
        .filter(|it| it.state().and_then(|state| state.name()) != terminated)
        .map(|it| {
            let id = ResourceId::new(required_text(it.instance_id(), "an instance", "instanceId")?);
            Ok(Machine {
                network: first([it.vpc_id()]).map(NetworkId::new),
                tags: tags(it.tags()),
                subnet: first([it.subnet_id()]).map(SubnetId::new),
                ..Machine::new(id)
            })
        })
        .collect()
}
