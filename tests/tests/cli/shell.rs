//! A folder and an environment to run `netmend` in.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use netmend_core::text::shell_word;
use netmend_tests::process;
use serde_json::Value;
use tempfile::TempDir;

pub struct Shell {
    folder: TempDir,
    pub env: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Shell {
    /// Its PATH is its own `bin`, so the developer's `az` cannot be found.
    pub fn new(env: impl IntoIterator<Item = (&'static str, String)>) -> Self {
        Self { folder: TempDir::new().unwrap(), env: env.into_iter().collect() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn edit(&self, name: &str, from: &str, to: &str) {
        let text = self.read(name);
        assert!(text.contains(from), "no {from} in {text}");
        self.write(name, text.replace(from, to));
    }

    /// Every file in or under `name`.
    pub fn files(&self, name: &str) -> Vec<PathBuf> {
        let path = self.path(name);
        match std::fs::read_dir(&path) {
            Ok(entries) => {
                entries.flat_map(|e| self.files(e.unwrap().path().to_str().unwrap())).collect()
            }
            Err(_) => path.is_file().then_some(path).into_iter().collect(),
        }
    }

    pub fn program(&self, program: impl Into<PathBuf>) -> Command {
        let mut command = process::command(program.into());
        command.current_dir(&self.folder).envs(self.env.clone());
        command
    }

    /// `line` is split as a shell would.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(process::binary("netmend"));
        command.env("PATH", self.path("bin")).env("XDG_STATE_HOME", self.path("state"));
        command.args(shlex::split(line).unwrap());
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        self.command(line).output().unwrap().into()
    }

    pub fn ok(&self, line: &str) -> Ran {
        self.run(line).exits(0)
    }

    pub fn json(&self, line: &str) -> Value {
        self.ok(&format!("{line} --output json")).json()
    }

    /// Runs it on a pseudo-terminal. If it asks, `answer` is called and its result typed.
    pub fn on_terminal(&self, line: &str, answer: impl FnOnce() -> &'static str) -> Ran {
        let netmend = shell_word(process::binary("netmend").to_str().unwrap());
        self.in_terminal(&format!("{netmend} {line}"), answer)
    }

    /// The same for any shell script.
    pub fn in_terminal(&self, script: &str, answer: impl FnOnce() -> &'static str) -> Ran {
        let mut command = self.program(process::tool("util-linux").join("bin/script"));
        command
            .args(["-qec", script, "/dev/null"])
            .envs([("TERM", "xterm"), ("SHELL", "/bin/bash")]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut keys, mut screen) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        let (mut seen, mut byte) = (Vec::new(), [0]);
        while screen.read(&mut byte).unwrap() == 1 {
            seen.extend(byte);
            if seen.ends_with(b"Type yes to go on: ") {
                writeln!(keys, "{}", answer()).unwrap();
                break;
            }
        }
        screen.read_to_end(&mut seen).unwrap();
        Output { status: child.wait().unwrap(), stdout: seen, stderr: Vec::new() }.into()
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let [out, err] = [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
        Self { status: output.status.code().unwrap(), out, err }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "\n{}\n{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.out.contains(text), "no {text:?} in\n{}\n{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn omits(self, text: &str) -> Self {
        assert!(!self.out.contains(text), "{text:?} is in\n{}", self.out);
        self
    }

    /// On standard error.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.err.contains(text), "no {text:?} in\n{}", self.err);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// The report's finding about a resource.
#[track_caller]
pub fn finding<'a>(report: &'a Value, id: &str) -> &'a Value {
    let mut findings = report["findings"].as_array().unwrap().iter();
    let found = findings.find(|f| f["resource"].as_str().unwrap().eq_ignore_ascii_case(id));
    found.unwrap_or_else(|| panic!("nothing about {id} in {report:#}"))
}
