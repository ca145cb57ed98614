//! `noroshi send`: one publish over HTTP.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use noroshi_core::channel::{Channel, Priority};
use serde_json::{Value, json};

use crate::config::Config;

#[derive(clap::Args)]
pub(crate) struct Send {
    /// The text, or - to read it from standard input
    body: String,
    /// A user id; repeat it for several
    #[arg(long, value_name = "USER", required_unless_present_any = ["email", "phone"])]
    to: Vec<String>,
    /// Send to this address, or with --to, create or update the user
    #[arg(long)]
    email: Option<String>,
    /// Like --email, for a phone number
    #[arg(long)]
    phone: Option<String>,
    #[arg(long)]
    title: Option<String>,
    /// Opened when the notification is clicked
    #[arg(long, value_name = "URL")]
    link: Option<String>,
    /// low, normal, high or critical
    #[arg(long)]
    priority: Option<Priority>,
    #[arg(long)]
    category: Option<String>,
    /// Use only these, with no fallback: desktop, push, sms, email
    #[arg(long, value_delimiter = ',')]
    channels: Option<Vec<Channel>>,
    /// The server [default: the one last started on the data folder]
    #[arg(long, env = "NOROSHI_URL")]
    url: Option<String>,
    /// An app key [default: the first app's]
    #[arg(long, env = "NOROSHI_KEY", requires = "secret")]
    key: Option<String>,
    #[arg(long, env = "NOROSHI_SECRET", hide_env_values = true, requires = "key")]
    secret: Option<String>,
}

impl Send {
    pub(crate) async fn run(self, config: &Config) -> Result<()> {
        let (url, key, secret) = self.server(config)?;
        let body = if self.body == "-" {
            std::io::read_to_string(std::io::stdin()).context("standard input")?
        } else {
            self.body.clone()
        };
        let publish = json!({
            "to": self.recipients()?, "title": self.title, "body": body, "url": self.link,
            "priority": self.priority, "category": self.category, "channels": self.channels,
        });
        let mut client = reqwest::Client::builder().timeout(Duration::from_secs(30));
        if url.starts_with("http://") {
            // Loading the trust store takes longer than all the rest, and a proxy would see the secret.
            client = client.tls_certs_only([]).no_proxy();
        }
        let request = client.build()?.post(format!("{}/v1/notifications", url.trim_end_matches('/')));
        let request = request.basic_auth(key, Some(secret)).json(&publish);
        let response = request.send().await.with_context(|| format!("cannot reach the server at {url}"))?;
        let status = response.status();
        let reply: Value = response
            .json()
            .await
            .with_context(|| format!("{url} answered {status}, and not as Noroshi does"))?;
        match (reply["id"].as_str(), reply["detail"].as_str()) {
            (Some(id), _) => println!("{id}"),
            (_, Some(detail)) if reply["code"] == "unknown_user" => {
                bail!("{detail}; add --email ADDRESS to create the user")
            }
            (_, detail) => bail!("{}", detail.unwrap_or(status.as_str())),
        }
        Ok(())
    }

    fn recipients(&self) -> Result<Value> {
        let mut profile = json!({ "id": self.to.first(), "email": self.email, "phone": self.phone });
        if self.email.is_none() && self.phone.is_none() {
            return Ok(json!(self.to));
        }
        ensure!(self.to.len() <= 1, "--email and --phone go with one --to at most");
        // A null would clear the user's other address.
        profile.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        Ok(profile)
    }

    fn server(&self, config: &Config) -> Result<(String, String, String)> {
        let last = config.data_dir().ok().and_then(|dir| dir.last_server());
        let url = self
            .url
            .clone()
            .or(last.as_ref().map(|last| last.url.clone()))
            .unwrap_or_else(|| format!("http://{}", config.listen));
        if let Some((key, secret)) = self.key.clone().zip(self.secret.clone()) {
            return Ok((url, key, secret));
        }
        let last = last.context(
            "no server has started on this data folder; pass its --data-dir, or --url, --key and --secret",
        )?;
        let pair = std::fs::read_to_string(&last.key_file)
            .with_context(|| format!("cannot read {}", last.key_file.display()))?;
        let (key, secret) = pair
            .trim()
            .split_once(':')
            .with_context(|| format!("{} is not KEY:SECRET", last.key_file.display()))?;
        Ok((url, key.into(), secret.into()))
    }
}
