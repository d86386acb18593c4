//! The endpoint that programs under test talk to. It records every call, and can spoil any.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::{Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use bytes::Bytes;
use jiff::SignedDuration;
use netmend_aws::Aws;
use netmend_core::policy::Policy;
use tokio::task::JoinHandle;
use warp::Filter;
use warp::http::{HeaderMap, Method, Response};
use warp::path::FullPath;

use super::call::OWN_KEY;
use super::{ACCOUNT, Call, REGION, RUNTIME, Reply, SECRET_KEY, SESSION_TOKEN, block_on, xml};

type Rule = Arc<dyn Fn(&Call) -> Option<Reply> + Send + Sync>;

pub struct Proxy {
    url: String,
    state: Arc<Mutex<State>>,
    server: JoinHandle<()>,
}

#[derive(Default)]
struct State {
    calls: Vec<Call>,
    /// How many of them were made before the last [`Proxy::forget_calls`].
    forgotten: usize,
    rules: Vec<Rule>,
    delay: Duration,
    page_size: Option<usize>,
    clock_ahead: SignedDuration,
}

impl Proxy {
    /// `upstream` answers whatever no rule does. Without moto behind it, that makes a mock.
    pub fn start(upstream: impl Fn(&Call) -> Reply + Send + Sync + 'static) -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = (state.clone(), Arc::new(upstream));
        let route = warp::method()
            .and(warp::path::full())
            .and(warp::query::raw().or(warp::any().map(String::new)).unify())
            .and(warp::header::headers_cloned())
            .and(warp::body::bytes())
            .then(move |method: Method, path: FullPath, query, headers: HeaderMap, body: Bytes| {
                let call = Call::new(method, path.as_str(), query, headers, body);
                let (state, upstream) = shared.clone();
                let reply = tokio::task::spawn_blocking(move || serve(&state, &*upstream, &call));
                async { respond(reply.await.unwrap()) }
            });
        let listener = block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        Self { url, state, server: RUNTIME.spawn(warp::serve(route).incoming(listener).run()) }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// What points a program at this endpoint, with dummy credentials for [`ACCOUNT`].
    pub fn env(&self) -> Vec<(&'static str, String)> {
        vec![
            ("AWS_ENDPOINT_URL", self.url.clone()),
            ("AWS_REGION", REGION.into()),
            ("AWS_ACCESS_KEY_ID", format!("{OWN_KEY}{ACCOUNT}")),
            ("AWS_SECRET_ACCESS_KEY", SECRET_KEY.into()),
            ("AWS_SESSION_TOKEN", SESSION_TOKEN.into()),
        ]
    }

    /// The real adapter in this process, pointed here. It retries without a pause.
    pub fn adapter(&self, policy: &Policy) -> Aws {
        self.adapter_in(ACCOUNT, policy)
    }

    /// The same, with another account's credentials.
    pub fn adapter_in(&self, account: &str, policy: &Policy) -> Aws {
        adapter_at(&self.url, account, policy)
    }

    pub fn calls(&self) -> Vec<Call> {
        let state = self.state.lock().unwrap();
        state.calls[state.forgotten..].to_vec()
    }

    /// Including those that were forgotten.
    pub fn every_call(&self) -> Vec<Call> {
        self.state.lock().unwrap().calls.clone()
    }

    pub fn calls_to(&self, action: &str) -> Vec<Call> {
        self.calls().into_iter().filter(|call| call.action == action).collect()
    }

    /// The actions of the calls that tried to change the network or DNS, in order.
    pub fn writes(&self) -> Vec<String> {
        self.calls().into_iter().filter(Call::is_write).map(|call| call.action).collect()
    }

    pub fn forget_calls(&self) {
        let mut state = self.state.lock().unwrap();
        state.forgotten = state.calls.len();
    }

    /// Shows `rule` each call before it goes on. It may answer it, or act as another writer.
    pub fn on(&self, rule: impl Fn(&Call) -> Option<Reply> + Send + Sync + 'static) {
        self.state.lock().unwrap().rules.push(Arc::new(rule));
    }

    /// Fails every call to `action`.
    pub fn fail(&self, action: &'static str, status: u16, code: &'static str) {
        self.on(move |call| (call.action == action).then(|| call.error(status, code, "injected")));
    }

    /// Drops every rule.
    pub fn heal(&self) {
        self.state.lock().unwrap().rules.clear();
    }

    /// Adds this to every call.
    pub fn delay(&self, delay: Duration) {
        self.state.lock().unwrap().delay = delay;
    }

    /// Moves the clock that dates its replies.
    pub fn set_clock_ahead(&self, by: SignedDuration) {
        self.state.lock().unwrap().clock_ahead = by;
    }

    /// Cuts EC2's and Route 53's listings into pages of this size.
    pub fn page(&self, size: usize) {
        self.state.lock().unwrap().page_size = Some(size);
    }
}

/// The real adapter, pointed at any server that a test has started.
pub fn adapter_at(url: &str, account: &str, policy: &Policy) -> Aws {
    let keys = Credentials::new(format!("{OWN_KEY}{account}"), SECRET_KEY, None, None, "test");
    let config = SdkConfig::builder()
        .endpoint_url(url)
        .region(Region::new(REGION))
        .credentials_provider(SharedCredentialsProvider::new(keys))
        .retry_config(RetryConfig::standard().with_max_backoff(Duration::from_millis(1)));
    Aws::with_config(policy, config.build()).unwrap()
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
        self.heal();
    }
}

fn serve(state: &Mutex<State>, upstream: &impl Fn(&Call) -> Reply, call: &Call) -> Reply {
    let (rules, delay, page_size) = {
        let mut state = state.lock().unwrap();
        state.calls.push(call.clone());
        (state.rules.clone(), state.delay, state.page_size)
    };
    std::thread::sleep(delay);
    let mut reply = rules.iter().find_map(|rule| rule(call)).unwrap_or_else(|| match page_size {
        Some(size) if call.is_read() && call.is_network() => paged(upstream, call, size),
        _ => upstream(call),
    });
    let date = crate::http_date(state.lock().unwrap().clock_ahead);
    reply.headers.insert("date", date.parse().unwrap());
    reply
}

fn paged(upstream: &impl Fn(&Call) -> Reply, call: &Call, size: usize) -> Reply {
    let mut whole = call.clone();
    let start = whole.params.remove("NextToken").map_or(0, |token| token.parse().unwrap());
    match &*call.action {
        "ListResourceRecordSets" => {
            whole.query = format!("maxitems={size}&{}", call.query);
            return upstream(&whole);
        }
        "ListHostedZones" => {}
        "DescribeAddresses" => return upstream(call),
        _ if call.service == "route53" => return upstream(call),
        _ => {}
    }
    let start = call.params.get("marker").map_or(start, |marker| marker.parse().unwrap());
    whole.query.clear();
    upstream(&whole).edit(|text| {
        let (end, mut more) = (start + size, false);
        let page = xml::retain(text, |index, _| {
            more |= index >= end;
            (start..end).contains(&index)
        });
        match (more, &*call.service) {
            (false, _) => page,
            (true, "ec2") => xml::append(&page, &format!("<nextToken>{end}</nextToken>")),
            (true, _) => xml::append(&page, &format!("<NextMarker>{end}</NextMarker>"))
                .replace("<IsTruncated>false", "<IsTruncated>true"),
        }
    })
}

fn respond(reply: Reply) -> Response<Bytes> {
    let mut response = Response::builder().status(reply.status).body(reply.body).unwrap();
    *response.headers_mut() = reply.headers;
    response
}
