//! The `noroshi` command: its arguments, its configuration, and the wiring of the roles.

mod app;
mod backup;
mod config;
mod data_dir;
mod dead_letters;
mod doctor;
mod export;
mod heartbeat;
mod import;
mod metrics;
mod net;
mod operator;
mod remote;
mod sampler;
mod send;
mod serve;
mod tls;
mod welcome;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    storage: config::StorageFlags,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server
    Serve(config::ServeFlags),
    /// Manage the apps that may publish
    #[command(subcommand)]
    App(app::Command),
    /// Manage who may sign in to the console
    #[command(subcommand)]
    Operator(operator::Command),
    /// Publish a notification through a running server
    Send(Box<send::Send>),
    /// Import users or a recipient list from a CSV file
    Import(Box<import::Import>),
    /// Write users or deliveries to standard output
    Export(Box<export::Export>),
    /// List and replay deliveries that ran out of attempts
    DeadLetters(Box<dead_letters::DeadLetters>),
    /// Copy the embedded database to a file, while the server runs
    Backup { file: PathBuf },
    /// Put a backup into an empty data folder, with sending paused
    Restore { file: PathBuf },
    /// Let a restored server send
    Resume {
        /// Drop what was on its way when the backup was made, since it may have been sent since
        #[arg(long)]
        expire_unsent: bool,
    },
    /// Copy a stopped embedded server's database into an empty PostgreSQL one
    MigrateTo {
        #[arg(value_name = "postgres://…")]
        url: String,
    },
    /// Check the storage, the providers' credentials and the sending domains
    Doctor {
        #[arg(long)]
        json: bool,
    },
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    noroshi_core::panics::end_the_process();
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(Cli { command, storage }: Cli) -> anyhow::Result<()> {
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let config =
        config::load(&storage, if let Command::Serve(flags) = &command { Some(flags) } else { None })?;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(noroshi_core::template::STACK)
        .build()?;
    let result = runtime.block_on(async {
        match command {
            Command::Serve(_) => serve::run(config).await,
            Command::App(command) => app::run(command, &config).await,
            Command::Operator(command) => operator::run(command, &config).await,
            Command::Send(send) => send.run(&config).await,
            Command::Import(import) => import.run(&config).await,
            Command::Export(export) => export.run(&config).await,
            Command::DeadLetters(command) => command.run(&config).await,
            Command::Backup { file } => backup::back_up(&config, &file).await,
            Command::Restore { file } => backup::restore(&config, &file).await,
            Command::Resume { expire_unsent } => backup::resume(&config, expire_unsent).await,
            Command::MigrateTo { url } => backup::migrate_to(&config, url).await,
            Command::Doctor { json } => doctor::run(config, json).await,
            Command::Completions { shell } => {
                clap_complete::generate(shell, &mut Cli::command(), "noroshi", &mut std::io::stdout());
                Ok(())
            }
        }
    });
    runtime.shutdown_background();
    result
}
