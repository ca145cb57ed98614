//! The `noroshi-desktop` command.

mod account;
mod listen;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use noroshi_desktop::{Dialer, Gateway, Preference, Trust, log_in};
use noroshi_protocol::{ClientFrame, Event, EventKind, Hello, ServerFrame};

use self::account::{Account, Folder};

#[derive(Parser)]
#[command(version, about = "Receives Noroshi notifications on this computer")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Where the token and what was shown are kept [default: ~/.local/share/noroshi-desktop]
    #[arg(long, global = true, env = "NOROSHI_DESKTOP_DIR")]
    dir: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Sign in with a login link
    Login {
        link: String,
        /// Also trust this certificate authority (PEM)
        #[arg(long, value_name = "FILE")]
        ca_file: Option<PathBuf>,
    },
    /// Print notifications as they arrive
    Listen(listen::Listen),
    /// Mark a notification as read on all of your devices
    Read {
        id: String,
        /// Report a click on this button
        #[arg(long)]
        action: Option<String>,
    },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match run(Cli::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run(Cli { command, dir }: Cli) -> Result<()> {
    let folder = Folder::open(dir)?;
    match command {
        Command::Login { link, ca_file } => {
            let ca_file = ca_file.map(std::path::absolute).transpose()?;
            let _lock = folder.lock()?;
            let credentials = log_in(&link, &Trust::new(ca_file.as_deref())?).await?;
            let user = listen::printable(&credentials.user);
            folder.sign_in(&Account { credentials, ca_file })?;
            println!("Signed in as {user}. Now run: noroshi-desktop listen");
            Ok(())
        }
        Command::Listen(listen) => listen.run(&folder).await,
        Command::Read { id, action } => {
            let event = if action.is_some() { EventKind::Clicked } else { EventKind::Opened };
            report(&folder.account()?, Event { id, event, action }).await
        }
    }
}

async fn report(account: &Account, event: Event) -> Result<()> {
    let credentials = &account.credentials;
    let dialer = Dialer::new(&account.trust()?, credentials.quic_pin.as_deref(), Preference::WebSocket);
    let hello = Hello { token: credentials.token.clone(), known: Vec::new() };
    let gateways = Gateway::all_of(credentials)?;
    let dials = gateways.iter().map(|gateway| Box::pin(dialer.dial(gateway, hello.clone())));
    let (mut link, _) = futures_util::future::select_ok(dials).await?;
    link.send(&ClientFrame::Event(event)).await?;
    let recorded = async {
        while !matches!(link.receive().await?, ServerFrame::Recorded(_)) {}
        anyhow::Ok(())
    };
    let result = tokio::time::timeout(std::time::Duration::from_secs(5), recorded).await;
    link.close().await;
    result.map_err(|_| anyhow::anyhow!("the server did not confirm it; check the id"))?
}
