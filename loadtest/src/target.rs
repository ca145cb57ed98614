//! The server under test.

use std::path::PathBuf;
use std::time::Duration;

use noroshi_desktop::Preference;

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Server")]
pub struct Target {
    #[arg(long, env = "NOROSHI_URL", default_value = "http://127.0.0.1:8080")]
    pub url: String,
    /// An admin key, best of an app made for the test
    #[arg(long, env = "NOROSHI_KEY")]
    pub key: String,
    #[arg(long, env = "NOROSHI_SECRET", hide_env_values = true)]
    pub secret: String,
    /// Also trust this certificate authority (PEM)
    #[arg(long, value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
    #[arg(long, value_enum, default_value = "websocket")]
    pub transport: Preference,
    /// Measure this process and its children, on Linux; repeat it for the databases
    #[arg(long = "pid", value_name = "PID")]
    pub pids: Vec<u32>,
    /// How long to go on waiting when nothing arrives, before the rest counts as lost
    #[arg(long, default_value = "60s", value_parser = humantime::parse_duration)]
    pub patience: Duration,
}
