//! The `noroshi-desktop` command.

mod account;
mod config;
mod control;
mod doctor;
mod folder;
mod listen;
mod os;
mod read;
mod sign_in;
mod text;
mod tray;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};

use self::config::Config;
use self::folder::Folder;
use self::tray::Choice;

/// Receives Noroshi notifications on this computer. With no command, it runs in the tray.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Where accounts and what was shown are kept [default: ~/.local/share/noroshi-desktop]
    #[arg(long, global = true, env = "NOROSHI_DESKTOP_DIR")]
    dir: Option<PathBuf>,
    /// Read this in place of the machine-wide settings
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Sign in with a login link, or with a code sent by email
    Login(sign_in::Login),
    /// Revoke this device and forget the account
    Logout(Which),
    /// Print notifications as they arrive, for scripts and machines without a desktop
    Listen(listen::Listen),
    /// Mark a notification as read on all of your devices
    Read(read::Read),
    /// Show the accounts, and the state of the running tray
    Status,
    /// Hold toasts back. The fallback, such as email, carries on meanwhile
    Pause {
        #[arg(value_parser = humantime::parse_duration, default_value = "1h")]
        duration: Duration,
    },
    /// End a pause
    Resume,
    /// Stop the running tray
    Quit,
    /// Try each step from here to a toast, and say which fails
    Doctor(Which),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(clap::Args)]
struct Which {
    /// One of several accounts, as `status` names it
    #[arg(long, value_name = "NAME")]
    account: Option<String>,
}

fn main() -> ExitCode {
    // A tray with a dead task would look connected and show nothing.
    std::panic::set_hook(Box::new(|panic| {
        text::log(format_args!("{panic}"));
        std::process::abort()
    }));
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            text::log(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn run(cli: Cli) -> Result<()> {
    let folder = Folder::open(cli.dir)?;
    let config = Config::load(cli.config.as_deref(), &folder)?;
    match cli.command {
        Some(command) => block_on(command.run(&folder, &config)),
        None => {
            let _lock = folder.lock()?;
            os::beside_event_loop(move || block_on(tray::run(folder, config)))
        }
    }
}

fn block_on(work: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    // A name lookup that hangs must not keep the program from ending.
    runtime.shutdown_background();
    result
}

impl Command {
    async fn run(self, folder: &Folder, config: &Config) -> Result<()> {
        let choice = match self {
            Self::Login(login) => return login.run(folder, config).await,
            Self::Logout(which) => return sign_in::log_out(folder, config, &which).await,
            Self::Listen(listen) => return listen.run(folder, config).await,
            Self::Read(read) => return read.run(folder, config).await,
            Self::Doctor(which) => return doctor::run(folder, config, &which).await,
            Self::Status => return print_status(folder).await,
            Self::Completions { shell } => {
                clap_complete::generate(
                    shell,
                    &mut Cli::command(),
                    "noroshi-desktop",
                    &mut std::io::stdout(),
                );
                return Ok(());
            }
            Self::Pause { duration } => Choice::PauseFor(duration),
            Self::Resume => Choice::Resume,
            Self::Quit => Choice::Quit,
        };
        control::ask(folder, &choice).await.context("the tray is not running").map(drop)
    }
}

async fn print_status(folder: &Folder) -> Result<()> {
    let status = control::ask(folder, &Choice::Refresh).await.unwrap_or_else(|_| {
        let names = folder.accounts().into_iter().map(|account| format!("{}\n", account.name));
        format!("The tray is not running\n{}", names.collect::<String>())
    });
    print!("{status}");
    Ok(())
}
