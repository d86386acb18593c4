//! Thirty synthetic networks with three things wrong: those must not drown among what is well.

use netmend_tests::aws::Moto;
use netmend_tests::azure::{Arm, Spoke};

use crate::shell::Shell;
use crate::site::{aws_section, azure_section, name, with_policy};

/// A terminal that fills a laptop's screen.
const COLUMNS: usize = 120;
const ROWS: usize = 40;

/// It fits, the first three resources in it are the wrong ones, and no other is listed.
#[track_caller]
fn assert_leads_with(shell: &Shell, command: &str, wrong: [&str; 3]) {
    let out = shell.ok(command).out;
    let rows: usize = out.lines().map(|line| line.chars().count().div_ceil(COLUMNS).max(1)).sum();
    assert!(rows <= ROWS, "{rows} rows:\n{out}");
    let is_subject =
        |line: &&str| line.strip_prefix("  ").is_some_and(|rest| !rest.starts_with([' ', '=']));
    let subjects: Vec<_> = out.lines().filter(is_subject).collect();
    assert_eq!(subjects.len(), 3, "{out}");
    assert_eq!(out.lines().nth(1), Some(subjects[0]), "{out}");
    for it in wrong {
        assert!(subjects.iter().any(|line| line.contains(it)), "no {it} in\n{out}");
    }
}

#[test]
fn on_aws() {
    let moto = Moto::start();
    let asks = [("netmend-cleanup", "nat route-table")];
    let clusters: Vec<_> = (0..30).map(|n| moto.cluster(&format!("team-{n}"), &asks)).collect();
    let [.., first, _, second, _, _] = &clusters[..] else { panic!() };
    let (dead_end, address) = (moto.table(&first.vpc, &[]), moto.address(&[]));
    let gone = moto.nat(&first.public_subnet, &address, &[]);
    moto.route(&dead_end, "0.0.0.0/0", &gone);
    let cut_off =
        moto.subnet(&first.vpc, "10.0.100.0/24", 'a', &[("netmend-route-table", &dead_end)]);
    moto.associate(&cut_off, &dead_end);
    // Unlike AWS, moto leaves a deleted gateway's interface behind.
    let described = moto.ec2("DescribeNatGateways", &[("NatGatewayId.1", &gone)]).to_string();
    let interface = described.split('"').find(|it| it.starts_with("eni-")).unwrap();
    moto.ec2("DeleteNatGateway", &[("NatGatewayId", &gone)]);
    moto.ec2("DeleteNetworkInterface", &[("NetworkInterfaceId", interface)]);
    moto.ec2("ReleaseAddress", &[("AllocationId", &address)]);
    let owned = [("kubernetes.io/cluster/team-27", "owned")];
    let idle = moto.nat(&second.public_subnet, &moto.address(&[]), &owned);
    let spare =
        moto.address(&[("kubernetes.io/cluster/team-29", "owned"), ("netmend-cleanup", "address")]);

    let shell = with_policy(moto.env(), &aws_section());
    assert_leads_with(&shell, "plan", [&cut_off, &idle, &spare]);
    assert_leads_with(&shell, "audit", [&dead_end, &idle, &spare]);
}

#[test]
fn on_azure() {
    let arm = Arm::start();
    let spokes: Vec<_> = (0..30).map(|n| arm.spoke(n)).collect();
    for Spoke { group, gateway_subnet, aks, .. } in &spokes {
        arm.attach(gateway_subnet, Some(&aks.table));
        arm.backend(
            &format!("{group}/providers/Microsoft.Network/applicationGateways/ingress"),
            "10.244.0.9",
        );
        arm.tag(&aks.table, "netmend-cleanup", "route-table");
    }
    arm.attach(&spokes[17].gateway_subnet, None);
    arm.attach(&spokes[29].node_subnet, None);
    let capz = arm.capz("shop");
    arm.tag(&capz.nat, "netmend-cleanup", "nat");
    [&capz.link, &capz.zone, &capz.table].into_iter().for_each(|id| arm.remove(id));

    let shell = with_policy(arm.env(), &azure_section());
    for command in ["plan", "audit"] {
        assert_leads_with(&shell, command, ["gateway", "nodes", name(&capz.nat)]);
    }
}
