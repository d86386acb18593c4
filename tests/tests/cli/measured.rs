//! `trace` beside flows whose answers are known, most of them measured on real AWS instances by the
//! Batfish project. Each recording is served over AWS's protocol, and read by the real adapter.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use netmend_core::path::Verdict;
use netmend_core::ports;
use netmend_core::sealed::Sealed;
use netmend_core::snapshot::Snapshot;
use netmend_core::views::trace::TraceRequest;
use netmend_tests::process::{self, Server};
use serde_json::Value;

use crate::shell::Shell;

fn recordings() -> PathBuf {
    Path::new(&std::env::var_os("NETMEND_RECORDINGS").unwrap()).join("paths")
}

fn folders(parent: &Path) -> Vec<String> {
    let names = parent.read_dir().unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    names.sorted().collect()
}

/// A shell whose policy has every account and region of a recording.
fn replay(recording: &str) -> (Shell, Server) {
    let (folder, port) = (recordings().join("accounts").join(recording), process::free_port());
    let mut python = process::command(process::tool("moto").join("bin/python"));
    python.arg("-B").arg(recordings().join("replay.py")).arg(&folder).arg(port.to_string());
    let server = Server::start(&mut python, port);
    let accounts = folders(&folder);
    let regions = accounts.iter().flat_map(|it| folders(&folder.join(it))).unique().collect_vec();
    let roles =
        accounts[1..].iter().map(|it| format!("arn:aws:iam::{it}:role/netmend")).collect_vec();
    let shell = Shell::new([
        ("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{port}")),
        ("AWS_REGION", regions[0].clone()),
        ("AWS_ACCESS_KEY_ID", accounts[0].clone()),
        ("AWS_SECRET_ACCESS_KEY", "dummy".to_owned()),
    ]);
    shell.write(
        "netmend.toml",
        format!("version = 1\n[aws]\nregions = {regions:?}\nroles = {roles:?}"),
    );
    (shell, server)
}

fn request(flow: &Value) -> TraceRequest<'_> {
    let from = flow["from"].as_str().or(flow["subnet"].as_str()).unwrap();
    TraceRequest {
        port: flow["port"].as_u64().map(|it| it.try_into().unwrap()),
        // Where upstream names no protocol, its packet has the protocol 0.
        protocol: ports::protocol(flow["protocol"].as_str().unwrap_or("0")),
        ..TraceRequest::new(from, flow["to"].as_str().unwrap())
    }
}

#[test]
#[cfg_attr(not(recordings), ignore = "needs NETMEND_RECORDINGS")]
fn no_flow_has_another_answer_than_the_known_one() {
    let flows: Vec<Value> =
        serde_json::from_slice(&std::fs::read(recordings().join("flows.json")).unwrap()).unwrap();
    let (mut right, mut others) = (0, Vec::new());
    let by_recording = flows.iter().into_group_map_by(|it| it["recording"].as_str().unwrap());
    for (recording, flows) in BTreeMap::from_iter(by_recording) {
        let (shell, _server) = replay(recording);
        shell.ok("snapshot --out estate.json");
        let snapshot = Snapshot::parse(shell.read("estate.json").as_bytes()).unwrap();
        for flow in &flows {
            let traced = snapshot.trace(&snapshot.policy, request(flow)).unwrap();
            match traced.verdict.to_string() == flow["verdict"] {
                true => right += 1,
                false => others.push(format!("{flow}\n  {}: {}", traced.verdict, traced.message)),
            }
        }

        // No recording has a cluster or any waste. One has a route that AWS itself calls a blackhole.
        let audit = shell.json("audit");
        let found =
            audit["findings"].as_array().unwrap().iter().map(|it| &it["reason"]).collect_vec();
        let dead = snapshot.scopes.iter().flat_map(|it| &snapshot.resources(it).tables);
        let dead = dead.filter(|it| it.routes.iter().any(|route| route.blackhole)).count();
        assert!(
            found.len() <= dead && found.iter().all(|it| *it == "blackhole"),
            "{recording}: {audit:#}"
        );
        assert_eq!(audit["summary"]["unknown"], 0, "{recording}: {audit:#}");

        // With no snapshot, a trace reads only what it asks for, and must come to the same answer.
        let longest = flows
            .iter()
            .map(|it| (request(it), snapshot.trace(&snapshot.policy, request(it)).unwrap()));
        let (TraceRequest { from, to, port, protocol, .. }, traced) =
            longest.max_by_key(|(_, it)| it.hops.len()).unwrap();
        let port = port.map(|it| format!("--port {it}")).unwrap_or_default();
        let live = shell
            .run(&format!("trace {from} {to} --protocol {} {port} -o json", protocol.unwrap()));
        let live = live.exits(if traced.verdict == Verdict::Broken { 3 } else { 0 }).json();
        assert_eq!(live, serde_json::json!(traced), "{recording}");
    }
    // What lies beyond a VPN gateway is for BGP to say.
    let is_beyond_a_vpn = |it: &String| it.contains("unknown: It goes to vgw-");
    assert!(others.iter().all(is_beyond_a_vpn), "{}", others.join("\n"));
    assert_eq!((right, others.len()), (1471, 2));
}
