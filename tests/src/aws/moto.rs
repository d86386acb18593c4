//! moto, with a world of its own for each test.

use std::ops::Deref;
use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use bytes::Bytes;
use serde_json::Value;
use warp::http::{HeaderMap, Method};

use super::call::OWN_KEY;
use super::occupants::Extras;
use super::strict::Strict;
use super::{ACCOUNT, Call, Proxy, REGION, Reply, block_on, http, xml};
use crate::process::{self, Server};

/// An empty AWS. It dereferences to its [`Place`] in [`ACCOUNT`] and [`REGION`].
pub struct Moto {
    pub proxy: Proxy,
    home: Place,
}

impl Moto {
    /// moto takes seconds to start, so one serves the whole test binary. Each test's accounts stand
    /// for accounts of its own there, which show only in replies from outside EC2 and STS.
    pub fn start() -> Self {
        static SHARED: LazyLock<Arc<Process>> = LazyLock::new(|| Process::start(&[]));
        static WORLDS: AtomicU64 = AtomicU64::new(1);
        Self::new(World::new(SHARED.clone(), WORLDS.fetch_add(1, Ordering::Relaxed)))
    }

    /// A moto process for this test alone, with true account ids in every ARN, as Terraform needs.
    pub fn alone() -> Self {
        Self::new(World::new(Process::start(&[]), 0))
    }

    /// A moto whose one account is [`ACCOUNT`], and its own address, with nothing in between.
    pub fn plain() -> (Self, String) {
        let moto = Process::start(&[("MOTO_ACCOUNT_ID", ACCOUNT)]);
        let url = format!("http://127.0.0.1:{}", moto.port);
        (Self::new(World::new(moto, 0)), url)
    }

    fn new(world: World) -> Self {
        let home = Place { world: world.clone(), account: ACCOUNT.into(), region: REGION.into() };
        let strict = Strict::new(world);
        Self { proxy: Proxy::start(move |call| strict.serve(call)), home }
    }

    /// See [`Proxy::env`].
    pub fn env(&self) -> Vec<(&'static str, String)> {
        self.proxy.env()
    }

    /// Makes a bucket, and returns a ledger URL in it.
    pub fn ledger(&self) -> String {
        let bucket = format!("netmend-{}", self.home.world.number);
        self.at(ACCOUNT, "us-east-1").send("s3", Method::PUT, &format!("/{bucket}"), "");
        format!("s3://{bucket}/ledger")
    }
}

impl Deref for Moto {
    type Target = Place;

    fn deref(&self) -> &Place {
        &self.home
    }
}

struct Process {
    port: u16,
    _server: Server,
}

impl Process {
    /// A static is never dropped, so the shell ends moto when its input closes with this process.
    fn start(env: &[(&str, &str)]) -> Arc<Self> {
        let port = process::free_port();
        let mut command = process::command("sh");
        command.args(["-c", r#"exec 3<&0; (read -r _ <&3; kill $$) & exec "$@""#, "sh"]);
        command.arg(process::tool("moto").join("bin/moto_server"));
        command.args(["--host", "127.0.0.1", "--port", &port.to_string()]);
        command
            .env("MOTO_EC2_LOAD_DEFAULT_AMIS", "false")
            .envs(env.iter().copied())
            .stdin(Stdio::piped());
        Arc::new(Self { port, _server: Server::start(&mut command, port) })
    }
}

#[derive(Clone)]
pub(super) struct World {
    moto: Arc<Process>,
    number: u64,
    extras: Arc<Mutex<Extras>>,
}

impl World {
    fn new(moto: Arc<Process>, number: u64) -> Self {
        Self { moto, number, extras: Arc::default() }
    }

    pub fn extras(&self) -> MutexGuard<'_, Extras> {
        self.extras.lock().unwrap()
    }

    pub fn place(&self, account: &str, region: &str) -> Place {
        Place { world: self.clone(), account: account.into(), region: region.into() }
    }

    /// Passes a call to moto. EC2's parameters are taken from `params`, so that they can be edited.
    pub fn forward(&self, call: &Call) -> Reply {
        let account = format!("{:012}", call.account.parse::<u64>().unwrap() + self.number * 1000);
        let query = if call.query.is_empty() { "" } else { "?" };
        let url = format!("http://127.0.0.1:{}{}{query}{}", self.moto.port, call.path, call.query);
        let mut headers = call.headers.clone();
        headers.remove("content-length");
        headers.remove("expect");
        headers.insert("x-moto-account-id", account.parse().unwrap());
        let body =
            if call.service == "ec2" { form(&call.params).into() } else { call.body.clone() };
        let request = http().request(call.method.clone(), url).headers(headers).body(body);
        let reply = block_on(async {
            let response = request.send().await.unwrap();
            let (status, mut headers) = (response.status().as_u16(), response.headers().clone());
            headers.remove("connection");
            headers.remove("transfer-encoding");
            Reply { status, headers, body: response.bytes().await.unwrap() }
        });
        match &*call.service {
            "ec2" | "sts" => reply.edit(|text| text.replace(&account, &call.account)),
            _ => reply,
        }
    }
}

/// One account and region, for setting up and looking. These calls bypass the proxy.
#[derive(Clone)]
pub struct Place {
    pub(super) world: World,
    pub account: String,
    pub region: String,
}

impl Place {
    /// Another account or region of the same AWS.
    pub fn at(&self, account: &str, region: &str) -> Place {
        self.world.place(account, region)
    }

    /// What moto itself answers, for a rule of the proxy to edit.
    pub fn forward(&self, call: &Call) -> Reply {
        self.world.forward(call)
    }

    /// Any EC2 call, which must succeed. The reply is in the form of [`xml::parse`].
    pub fn ec2(&self, action: &str, params: &[(&str, &str)]) -> Value {
        let fixed = [("Action", action), ("Version", "2016-11-15")];
        let body = form(fixed.iter().chain(params).copied());
        xml::parse(self.send("ec2", Method::POST, "/", &body).text())
    }

    /// A call to SQS, ECS, EventBridge, Organizations or Secrets Manager, such as `AmazonSQS.CreateQueue`.
    pub fn json(&self, target: &str, body: &Value) -> Value {
        let service = target.split('.').next().unwrap().to_lowercase();
        let service = service.trim_start_matches("amazon").trim_start_matches("aws");
        let service = service.trim_end_matches("v20161128");
        let service = if service.starts_with("ec2container") { "ecs" } else { service };
        let mut headers = HeaderMap::new();
        headers.insert("content-type", "application/x-amz-json-1.0".parse().unwrap());
        headers.insert("x-amz-target", target.parse().unwrap());
        let reply = self.send_with(headers, service, Method::POST, "/", &body.to_string());
        serde_json::from_str(reply.text()).unwrap_or_default()
    }

    /// Any other call, which must succeed.
    pub fn send(&self, service: &str, method: Method, path: &str, body: &str) -> Reply {
        let kind = match service {
            "ec2" | "autoscaling" | "iam" | "monitoring" => "x-www-form-urlencoded",
            "eks" | "lambda" | "scheduler" => "json",
            _ => "xml",
        };
        let mut headers = HeaderMap::new();
        headers.insert("content-type", format!("application/{kind}").parse().unwrap());
        self.send_with(headers, service, method, path, body)
    }

    fn send_with(
        &self,
        mut headers: HeaderMap,
        service: &str,
        method: Method,
        path: &str,
        body: &str,
    ) -> Reply {
        let Self { account, region, .. } = self;
        let credential = format!("{OWN_KEY}{account}/20260101/{region}/{service}/aws4_request");
        let authorization = format!("AWS4-HMAC-SHA256 Credential={credential}, Signature=0");
        headers.insert("authorization", authorization.parse().unwrap());
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        let call = Call::new(method, path, query.into(), headers, Bytes::from(body.to_owned()));
        let reply = self.world.forward(&call);
        assert!(reply.status < 300, "{} failed: {}", call.action, reply.text());
        reply
    }
}

fn form(pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> String {
    url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}
