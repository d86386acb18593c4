//! For every kind of teardown on both clouds: it happens, any one reason against it stops it, and it
//! survives being killed. All the networks are synthetic. `holds` tries a hold at every level.
#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests")]

mod aws;
mod azure;
mod case;
mod chain;
mod fix;
mod killed;
mod must_stay;
mod neighbours;
mod orphans;
mod proof;
mod shared_vpc;
mod way_out;
mod woken;

macro_rules! each {
    ($claims:tt for $($module:ident = $case:expr),*) => { $(each!($module, $case, $claims);)* };
    ($module:ident, $case:expr, [$($claim:ident),*]) => {
        mod $module {
            $(#[test] fn $claim() { use crate::*; $case.$claim(); })*
        }
    };
}

each! {
    [
        goes_when_nothing_speaks_against_it,
        goes_at_once_when_fix_names_it,
        stays_for_fix_while_anything_is_in_its_way,
        stays_for_fix_after_a_days_traffic_unless_told,
        stays_for_fix_under_a_rule_that_protects,
        is_announced_once_and_untouched_while_it_waits,
        stays_while_anything_is_in_its_way,
        waits_again_after_any_lapse,
        stays_while_its_network_carries_traffic,
        waits_from_its_networks_last_traffic,
        stays_if_the_role_lacks_any_proof,
        keeps_its_wait_through_a_fault_but_not_one_that_hides_an_occupant,
        goes_on_time_with_one_read_in_a_hundred_throttled,
        costs_no_proof_while_something_plainer_keeps_it,
        stays_without_both_keywords,
        stays_without_both_features,
        stays_unless_its_cluster_owns_it_alone,
        stays_while_it_may_be_a_hibernating_shoot,
        stays_whole_over_the_limit,
        stays_when_any_page_of_any_read_fails,
        is_finished_after_a_kill_at_any_point,
        stops_alerts_and_is_undone_if_woken_after_a_kill,
        is_over_once_undone_straight_after_a_kill,
        has_a_whole_grace_period_once_an_interruption_is_resumed,
        stays_if_its_network_is_held_half_way,
        is_left_alone_once_a_stack_puts_a_reference_back,
        is_torn_down_once_however_often_a_stack_makes_it
    ]
    for aws_nat = aws::NAT,
    aws_table = aws::TABLE,
    aws_zone = aws::ZONE,
    azure_nat = azure::NAT,
    azure_table = azure::TABLE,
    azure_zone = azure::ZONE
}
