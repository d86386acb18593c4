//! Finding, starting and stopping the programs that tests use.

use std::collections::HashMap;
use std::fs;
use std::net::{TcpStream, UdpSocket};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::NamedTempFile;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The folder of a tool that `scripts/tool` knows, installed if need be.
pub fn tool(name: &str) -> PathBuf {
    let output = Command::new(root().join("scripts/tool"))
        .arg(name)
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    assert!(output.status.success(), "cannot install {name}");
    String::from_utf8(output.stdout).unwrap().trim().into()
}

/// One of the workspace's programs, built from the source as it is now.
///
/// `cargo test` does not build another package's program, and would leave an old one in place.
pub fn binary(name: &str) -> PathBuf {
    static PROGRAMS: OnceLock<HashMap<String, PathBuf>> = OnceLock::new();
    PROGRAMS.get_or_init(build_programs)[name].clone()
}

fn build_programs() -> HashMap<String, PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(root()).args([
        "build",
        "--locked",
        "--message-format=json-render-diagnostics",
    ]);
    // Cargo sets these for the test. Some build scripts watch them, and would run again.
    let is_ours = |key: &str| {
        key == "OUT_DIR" || key.starts_with("CARGO_PKG_") || key.starts_with("CARGO_MANIFEST_")
    };
    for (key, _) in std::env::vars_os().filter(|(key, _)| key.to_str().is_some_and(is_ours)) {
        cargo.env_remove(key);
    }
    let output = cargo.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let program = |message: Value| {
        Some((message["target"]["name"].as_str()?.into(), message["executable"].as_str()?.into()))
    };
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    messages.map(Result::unwrap).filter_map(program).collect()
}

/// A command that sees none of the developer's credentials, and can find no cloud by default.
pub fn command(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command.env_clear().stdin(Stdio::null());
    command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
    command.env("HOME", "/nonexistent");
    command.env("AWS_EC2_METADATA_DISABLED", "true").env("CHECKPOINT_DISABLE", "1");
    command
}

/// A loopback port for a server that is about to start. No other test is given it.
///
/// Binding port 0 and letting go is not enough. A program that another thread starts at that
/// moment holds the socket briefly, and passes for the server. The system may also give the port
/// to somebody else. So ports come from below the system's own range. Each is claimed by
/// binding the UDP port of the same number, which keeps out every other test run on the machine.
pub fn free_port() -> u16 {
    const PORTS: std::ops::Range<u16> = 20_000..30_000;
    static CLAIMS: Mutex<Vec<UdpSocket>> = Mutex::new(Vec::new());
    // Each run starts elsewhere, clear of what the last one is still closing.
    let start = std::process::id() as usize % PORTS.len();
    for port in PORTS.cycle().skip(start).take(PORTS.len()) {
        let address = ("127.0.0.1", port);
        if let Ok(claim) = UdpSocket::bind(address)
            && TcpStream::connect(address).is_err()
        {
            CLAIMS.lock().unwrap().push(claim);
            return port;
        }
    }
    panic!("every port in {PORTS:?} is taken");
}

/// A server process, ended when this is dropped.
pub struct Server {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Server {
    /// Starts `command` and waits until it listens on the loopback `port`.
    pub fn start(command: &mut Command, port: u16) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        let mut server = Self { child: command.spawn().unwrap(), stdout, stderr };
        let deadline = Instant::now() + Duration::from_secs(180);
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            let running = server.child.try_wait().unwrap().is_none();
            assert!(running && Instant::now() < deadline, "no server on {port}:\n{}", server.log());
            std::thread::sleep(Duration::from_millis(20));
        }
        server
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Everything that it has printed.
    pub fn log(&self) -> String {
        text_of(&self.stdout) + &self.errors()
    }

    /// What it has printed on standard error.
    pub fn errors(&self) -> String {
        text_of(&self.stderr)
    }
}

fn text_of(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file.path()).unwrap()).into_owned()
}

impl Drop for Server {
    fn drop(&mut self) {
        // An error means that it has already ended.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
