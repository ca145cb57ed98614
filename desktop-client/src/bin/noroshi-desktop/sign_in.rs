//! `noroshi-desktop login` and `logout`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use noroshi_desktop::{Api, EmailLogin, Gateway, LoginError, LoginLink};
use noroshi_protocol::Credentials;

use crate::account::Account;
use crate::config::Config;
use crate::folder::Folder;
use crate::tray::Choice;
use crate::{Which, control, text};

/// For slips of the finger. The server has its own limit.
const CODE_TRIES: usize = 3;

#[derive(clap::Args)]
pub(crate) struct Login {
    /// A device's login link. Without one, a code is sent by email
    #[arg(conflicts_with_all = ["email", "server", "app"])]
    link: Option<String>,
    /// Send the code here [default: ask]
    #[arg(long, value_name = "ADDRESS")]
    email: Option<String>,
    /// Where to sign in by email [default: from the settings]
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// The app to sign in to by email [default: from the settings]
    #[arg(long, value_name = "NAME")]
    app: Option<String>,
    /// What to call the account. One of the same name is replaced [default: USER@SERVER]
    #[arg(long)]
    name: Option<String>,
    /// Also trust this certificate authority (PEM)
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

impl Login {
    pub(crate) async fn run(self, folder: &Folder, config: &Config) -> Result<()> {
        let ca_file = self.ca_file.as_ref().map(std::path::absolute).transpose()?;
        let link = self.link.as_deref().map(LoginLink::parse).transpose()?;
        let server = match (&link, self.server.as_ref().or(config.server.as_ref())) {
            (Some(link), _) => link.server.clone(),
            (None, server) => Gateway::parse(server.context(
                "give a login link, or to sign in by email, pass --server and --app or put them in the settings",
            )?)?,
        };
        let api = Api::new(&server, &config.trust(ca_file.as_deref())?, &config.proxies()?)?;
        let credentials = match &link {
            Some(link) => api.redeem(link).await?,
            None => self.by_email(&api, config).await?,
        };
        let server = server.to_string();
        let usual_name =
            || format!("{}@{}", credentials.user, server.split_once("://").unwrap_or_default().1);
        let name = text::printable(&self.name.unwrap_or_else(usual_name));
        keep(Account { folder: folder.for_account(&name), name, server, ca_file, credentials }, config)
            .await?;
        match control::ask(folder, &Choice::Reload).await {
            Ok(_) => println!("The running tray has added it."),
            Err(_) => println!("Now run: noroshi-desktop"),
        }
        Ok(())
    }

    async fn by_email(&self, api: &Api, config: &Config) -> Result<Credentials> {
        let app =
            self.app.clone().or(config.app.clone()).context("pass --app or put `app` in the settings")?;
        let who = EmailLogin { app, email: self.email.clone().map_or_else(|| ask("Email address"), Ok)? };
        api.mail_code(&who).await?;
        eprintln!("If the server knows {}, a code is on its way there.", who.email);
        let device_name = text::one_line(&gethostname::gethostname().to_string_lossy(), 60);
        let verify = async || {
            let code = ask("Code")?.replace([' ', '-'], "");
            anyhow::Ok(api.verify_code(&who, &code, &device_name).await)
        };
        for _ in 1..CODE_TRIES {
            match verify().await? {
                Err(refusal @ LoginError::Refused(_)) => text::log(refusal),
                result => return Ok(result?),
            }
        }
        Ok(verify().await??)
    }
}

async fn keep(mut account: Account, config: &Config) -> Result<()> {
    let replaced = Account::load(account.folder.clone()).ok().flatten();
    // The same person keeps their inbox, since they have seen what is in it.
    if let Some(other) = replaced.as_ref().filter(|it| it.credentials.user != account.credentials.user) {
        other.remove_files()?;
    }
    if config.keyring
        && let Err(error) = account.move_token_to_keyring().await
    {
        text::log(format_args!("not using the keyring: {error}"));
    }
    account.save()?;
    println!("Signed in as {}. The token is in {}.", account.name, account.token_place());
    if let Some(replaced) = replaced.filter(|it| it.device() != account.device()) {
        println!("It replaces the earlier sign-in of that name. To keep two, give one a --name.");
        replaced.revoke(config).await.unwrap_or_else(|error| text::log(format_args!("{error:#}")));
    }
    Ok(())
}

pub(crate) async fn log_out(folder: &Folder, config: &Config, which: &Which) -> Result<()> {
    let account = folder.only(which)?;
    account.remove_files()?;
    // First, or a running tray would announce the revocation as news.
    let _ = control::ask(folder, &Choice::Reload).await;
    println!("Signed out of {} on this computer.", account.name);
    account.revoke(config).await
}

fn ask(question: &str) -> Result<String> {
    write!(io::stderr(), "{question}: ")?;
    let mut answer = String::new();
    ensure!(io::stdin().read_line(&mut answer)? > 0, "the input ended before an answer");
    Ok(answer.trim().into())
}
