//! A JSON server on a thread of its own, so that plain and async tests can both use it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use warp::Filter;
use warp::http::{HeaderMap, Method, Response};
use warp::path::FullPath;

/// One request.
#[derive(Clone, Debug)]
pub struct Call {
    pub method: String,
    /// Percent-decoded.
    pub path: String,
    pub query: BTreeMap<String, String>,
    pub headers: HeaderMap,
    pub body: Value,
}

impl Call {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    /// Whether it has this method, and a path that ends so in any case.
    pub fn is(&self, method: &str, path_end: &str) -> bool {
        self.method == method && self.path.to_lowercase().ends_with(&path_end.to_lowercase())
    }
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: String,
    pub delay: Duration,
}

impl Reply {
    /// `null` is no body.
    pub fn json(status: u16, body: &Value) -> Self {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        Self { status, body, ..Self::default() }
    }

    /// An error in ARM's usual envelope.
    pub fn error(status: u16, code: &str, message: &str) -> Self {
        Self::json(status, &json!({ "error": { "code": code, "message": message, "details": [] } }))
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}

/// Serves until dropped.
pub struct Loopback {
    url: String,
    _stop: oneshot::Sender<()>,
}

impl Loopback {
    pub fn start(answer: impl Fn(&Call) -> Reply + Send + Sync + 'static) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let answer = Arc::new(answer);
        let routes = warp::method()
            .and(warp::path::full())
            .and(warp::query())
            .and(warp::header::headers_cloned())
            .and(warp::body::bytes())
            .then(move |method: Method, path: FullPath, query, headers, body: Bytes| {
                respond(answer(&Call {
                    method: method.to_string(),
                    path: percent_decode_str(path.as_str()).decode_utf8_lossy().into(),
                    query,
                    headers,
                    body: serde_json::from_slice(&body).unwrap_or_default(),
                }))
            });
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || {
            runtime().block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).unwrap();
                tokio::select! {
                    () = warp::serve(routes).incoming(listener).run() => {}
                    _ = stopped => {}
                }
            });
        });
        Self { url, _stop: stop }
    }

    /// Without a final slash.
    pub fn url(&self) -> &str {
        &self.url
    }
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

async fn respond(reply: Reply) -> Response<String> {
    if !reply.delay.is_zero() {
        tokio::time::sleep(reply.delay).await;
    }
    let response = Response::builder().status(reply.status);
    let response = response.header("content-type", "application/json; charset=utf-8");
    let response = reply.headers.iter().fold(response, |to, (name, value)| to.header(name, value));
    response.body(reply.body).unwrap()
}
