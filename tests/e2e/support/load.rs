//! Runs of the load tester.

use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use super::{World, eventually, program};

/// It finds the databases' programs by the `PATH`.
pub(crate) fn loadtest(arguments: &str) -> Command {
    let mut command = program("noroshi-loadtest");
    command.args(arguments.split(' ')).envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command
}

/// The exit code and the report.
pub(crate) async fn report_of(command: Command) -> (i32, Value) {
    let output =
        tokio::process::Command::from(command).arg("--json").kill_on_drop(true).output().await.unwrap();
    let mut report: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    report["samples"].take();
    (output.status.code().unwrap(), report)
}

pub(crate) fn aimed_at(world: &World, arguments: &str) -> Command {
    let mut command = loadtest(arguments);
    command
        .args(["--url", &world.api.url])
        .envs([("NOROSHI_KEY", &world.api.key), ("NOROSHI_SECRET", &world.api.secret)]);
    command
}

pub(crate) fn load(
    world: &World,
    seconds: u64,
    patience: &str,
) -> impl Future<Output = (i32, Value)> + use<> {
    let shape = "--users 50 --rate 200 --publishers 16 --size 64 --retry";
    report_of(aimed_at(world, &format!("throughput {shape} --duration {seconds}s --patience {patience}")))
}

/// Runs `faults` once the load is flowing, and checks the ledger.
pub(crate) async fn under_load(world: &mut World, seconds: u64, faults: impl AsyncFnOnce(&mut World)) {
    let ((code, report), ()) = tokio::join!(load(world, seconds, "60s"), async {
        eventually("the load", async || (world.setup.count("notifications").await > 0).then_some(())).await;
        tokio::time::sleep(Duration::from_secs(1)).await;
        faults(world).await;
    });
    assert!(code == 0 && report["ledger"]["accepted"] == report["ledger"]["published"], "{report}");
}
