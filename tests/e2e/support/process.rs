//! Child processes, which end with the test.

use std::fs::File;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use super::{eventually, until};

/// One of the workspace's programs, with none of the caller's settings.
pub(crate) fn program(name: &str) -> Command {
    let path = Path::new(env!("CARGO_BIN_EXE_noroshi")).with_file_name(name);
    assert!(path.exists(), "{name} is not built; run scripts/test");
    let mut command = Command::new(path);
    command.env_clear();
    command
}

/// Below the range that outgoing connections use, so that it stays free across a restart.
pub(crate) fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    loop {
        let port =
            20_000 + ((std::process::id() * 97 + TAKEN.fetch_add(1, Ordering::Relaxed)) % 12_000) as u16;
        // A trial bind would be held for a moment by any child that another test is just starting.
        if TcpStream::connect(("127.0.0.1", port)).is_err() {
            return port;
        }
    }
}

pub(crate) struct Process {
    command: Command,
    child: Child,
    log: PathBuf,
}

impl Process {
    pub(crate) fn start(mut command: Command, log: PathBuf) -> Self {
        let file = File::options().create(true).append(true).open(&log).unwrap();
        command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file);
        let child =
            command.spawn().unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
        Self { command, child, log }
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn output(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    pub(crate) async fn prints(&self, text: &str) {
        until(text, || self.output().contains(text)).await;
    }

    /// `kill -9`.
    pub(crate) fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    pub(crate) async fn terminate(&mut self) -> ExitStatus {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -TERM {}", self.child.id())])
                .status()
                .unwrap()
                .success()
        );
        self.exit().await
    }

    pub(crate) async fn exit(&mut self) -> ExitStatus {
        eventually("the process to end", async || self.child.try_wait().unwrap()).await
    }

    pub(crate) fn assert_running(&mut self) {
        assert_eq!(self.child.try_wait().unwrap(), None, "{}", self.output());
    }

    pub(crate) fn start_again(&mut self) {
        self.child = self.command.spawn().unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!(
                "--- {}\n{}",
                self.log.display(),
                std::fs::read_to_string(&self.log).unwrap_or_default()
            );
        }
    }
}

/// Runs another project's program to its end, with no proxy or settings. Gives whether it succeeded, and all that it printed.
pub(crate) async fn run(program: &str, arguments: &[&str]) -> (bool, String) {
    let mut command = tokio::process::Command::new(program);
    command.args(arguments).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    let output = super::soon(command.stdin(Stdio::null()).kill_on_drop(true).output()).await;
    let output =
        output.unwrap_or_else(|error| panic!("cannot run {program}; scripts/test installs it: {error}"));
    (output.status.success(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
}
