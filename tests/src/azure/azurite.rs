//! Microsoft's Blob Storage emulator.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::process::{self, Server};

const ACCOUNT: &str = "netmend";
const KEY: &str = "a dummy key for the emulator";
const CONTAINER: &str = "ledger";

/// An emulator with one empty container.
pub struct Azurite {
    url: String,
    _server: Server,
}

impl Azurite {
    pub async fn start() -> Self {
        let port = process::free_port();
        let tool = process::tool("azurite");
        let mut command = process::command(tool.join("bin/node"));
        command
            .arg(tool.join("bin/azurite-blob"))
            .args(["--blobHost", "127.0.0.1", "--blobPort", &port.to_string()])
            .args(["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck"])
            .env("AZURITE_ACCOUNTS", format!("{ACCOUNT}:{}", BASE64_STANDARD.encode(KEY)));
        let server = Server::start(&mut command, port);
        let azurite = Self { url: format!("http://127.0.0.1:{port}"), _server: server };
        azurite.create_container().await;
        azurite
    }

    /// The variables that put a program's ledger here.
    pub fn env(&self) -> [(&'static str, String); 5] {
        [
            ("NETMEND_LEDGER", format!("az://{CONTAINER}/netmend")),
            ("AZURE_STORAGE_USE_EMULATOR", "true".into()),
            ("AZURITE_BLOB_STORAGE_URL", self.url.clone()),
            ("AZURE_STORAGE_ACCOUNT_NAME", ACCOUNT.into()),
            ("AZURE_STORAGE_ACCOUNT_KEY", BASE64_STANDARD.encode(KEY)),
        ]
    }

    /// `object_store` has no call for this, so it is signed here with the account's key.
    async fn create_container(&self) {
        let date = jiff::Timestamp::now().strftime("%a, %d %b %Y %T GMT").to_string();
        let (blank_headers, version) = ("\n".repeat(12), "2023-11-03");
        let signed = format!(
            "PUT{blank_headers}x-ms-date:{date}\nx-ms-version:{version}\n\
             /{ACCOUNT}/{ACCOUNT}/{CONTAINER}\nrestype:container"
        );
        let mac = Hmac::<Sha256>::new_from_slice(KEY.as_bytes()).unwrap().chain_update(signed);
        let signature = BASE64_STANDARD.encode(mac.finalize().into_bytes());
        let request = (reqwest::Client::builder().no_proxy().build().unwrap())
            .put(format!("{}/{ACCOUNT}/{CONTAINER}?restype=container", self.url))
            .header("x-ms-date", date)
            .header("x-ms-version", version)
            .header("authorization", format!("SharedKey {ACCOUNT}:{signature}"));
        request.send().await.unwrap().error_for_status().unwrap();
    }
}
