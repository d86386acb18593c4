//! A cold Lambda function's first event, beside a function that makes one call.

use std::path::Path;
use std::time::Instant;

use netmend_tests::aws::{ACCOUNT, Call, Lambda, Proxy, REGION, Reply, events};

use crate::{Row, median, release, row};

const STARTS: usize = 15;

/// A converged VPC, answered at once, so that the time is the function's and not moto's.
fn answer(call: &Call) -> Reply {
    let ids = format!("<vpcId>vpc-1</vpcId><ownerId>{ACCOUNT}</ownerId>");
    let tag = |key, value| {
        format!("<tagSet><item><key>{key}</key><value>{value}</value></item></tagSet>")
    };
    let list =
        |name, item: String| call.answer(&format!("<{name}><item>{ids}{item}</item></{name}>"));
    match call.action.as_str() {
        "DescribeVpcs" => {
            list("vpcSet", "<cidrBlock>10.0.0.0/16</cidrBlock><state>available</state>".into())
        }
        "DescribeSubnets" => list(
            "subnetSet",
            format!(
                "<subnetId>subnet-1</subnetId><cidrBlock>10.0.0.0/24</cidrBlock><availabilityZone>{REGION}a</availabilityZone>{}",
                tag("netmend-associate", "shop")
            ),
        ),
        "DescribeRouteTables" => list(
            "routeTableSet",
            format!(
                "<routeTableId>rtb-1</routeTableId><routeSet/><associationSet><item><main>true</main><routeTableAssociationId>rtbassoc-1</routeTableAssociationId></item></associationSet>{}",
                tag("kubernetes.io/cluster/shop", "owned")
            ),
        ),
        "DescribeNatGateways" => call.answer("<natGatewaySet/>"),
        _ => call.error(404, "NoSuchKey", "an empty ledger"),
    }
}

struct Start {
    millis: f64,
    /// Peak resident memory.
    mib: f64,
    /// The part that is not pages of the program's files: heap, stacks and relocated data.
    private_mib: f64,
    reply: String,
}

fn start(binary: &Path, proxy: &Proxy) -> Start {
    let policy = format!("version = 1\nledger = 's3://synthetic'\naws.regions = ['{REGION}']");
    let lambda =
        Lambda::start(binary, proxy.env().into_iter().chain([("NETMEND_POLICY_TOML", policy)]));
    let began = Instant::now();
    let reply =
        lambda.invoke(&events::create_tags("subnet-1", "netmend-associate", "shop")).unwrap();
    let millis = began.elapsed().as_secs_f64() * 1000.0;

    let mut processes = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    let process =
        processes.find(|path| path.join("exe").read_link().is_ok_and(|exe| exe == binary));
    let status = std::fs::read_to_string(process.unwrap().join("status")).unwrap();
    let mib = |field| {
        let kib = status.split_whitespace().skip_while(|word| *word != field).nth(1).unwrap();
        kib.parse::<f64>().unwrap() / 1024.0
    };
    Start { millis, mib: mib("VmHWM:"), private_mib: mib("RssAnon:"), reply: reply.to_string() }
}

pub fn measure() -> Vec<Row> {
    let proxy = Proxy::start(answer);
    let binaries = [release("netmend-lambda"), release("netmend-baseline")];
    // In turn, so that a busy moment on the machine costs both alike.
    let runs: Vec<_> =
        (0..STARTS).map(|_| binaries.each_ref().map(|binary| start(binary, &proxy))).collect();
    assert!(runs.iter().all(|[ours, _]| ours.reply.contains("converged")), "{}", runs[0][0].reply);
    let both = |part: fn(&Start) -> f64| {
        [0, 1].map(|side| median(runs.iter().map(|run| part(&run[side]))))
    };
    let [time, floor_time] = both(|start| start.millis);
    let [mib, floor_mib] = both(|start| start.mib);
    let [private, floor_private] = both(|start| start.private_mib);
    let (slower, larger) = (time / floor_time, mib / floor_mib);
    vec![
        row(
            "Lambda, cold start to first answer",
            format!("{time:.0} ms against {floor_time:.0} ms: {slower:.2} times"),
            slower <= 1.5,
        ),
        row(
            "Lambda, peak memory",
            format!(
                "{mib:.1} MiB against {floor_mib:.1} MiB: {larger:.2} times; of that, \
                 {private:.1} and {floor_private:.1} MiB are not pages of files"
            ),
            larger <= 1.5 && mib < 128.0,
        ),
    ]
}
