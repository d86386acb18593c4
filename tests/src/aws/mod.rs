//! AWS on loopback: moto behind a recording proxy, and the Lambda emulator.
//!
//! Everything here blocks, and may be called with or without an async runtime.

mod call;
mod cbor;
mod clusters;
pub mod events;
mod lambda;
mod load;
mod moto;
mod occupants;
mod permissions;
mod proxy;
mod setup;
mod strict;
pub mod xml;

use std::sync::LazyLock;

pub use call::{Call, Reply};
pub use clusters::{Cluster, Dead, TOOLS, Tool};
pub use lambda::Lambda;
pub use load::Ids;
pub use moto::{Moto, Place};
pub use permissions::Granted;
pub use proxy::{Proxy, adapter_at};
pub use setup::Tags;
use tokio::runtime::Runtime;

/// The credentials' account. The Lambda emulator puts this one in every function's ARN.
pub const ACCOUNT: &str = "012345678912";
pub const REGION: &str = "eu-west-3";

/// Dummy secrets, which no log may show.
pub const SECRET_KEY: &str = "dummy-secret-access-key";
pub const SESSION_TOKEN: &str = "dummy-session-token";

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Runs a future on a thread of its own, since the caller may be inside another runtime.
pub fn block_on<T: Send>(future: impl Future<Output = T> + Send) -> T {
    std::thread::scope(|scope| scope.spawn(|| RUNTIME.block_on(future)).join().unwrap())
}

fn http() -> &'static reqwest::Client {
    static CLIENT: LazyLock<reqwest::Client> = LazyLock::new(|| {
        let builder = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        builder
            .redirect(reqwest::redirect::Policy::none())
            .pool_max_idle_per_host(0)
            .build()
            .unwrap()
    });
    &CLIENT
}
