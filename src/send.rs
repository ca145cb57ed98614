//! `noroshi send`: one publish over HTTP.

use anyhow::{Context, Result, ensure};
use noroshi_core::channel::{Channel, Priority};
use noroshi_core::rate_limit::RateLimit;
use serde_json::{Value, json};

use crate::config::Config;
use crate::remote::ServerFlags;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("many").conflicts_with_all(["to", "email", "phone"]))]
pub(crate) struct Send {
    /// The text, or - to read it from standard input
    #[arg(required_unless_present = "template", conflicts_with = "template")]
    body: Option<String>,
    /// Send this template instead
    #[arg(long, value_name = "NAME")]
    template: Option<String>,
    /// A JSON object, for the template and for devices
    #[arg(long, value_name = "JSON", value_parser = |json: &str| serde_json::from_str::<Value>(json))]
    data: Option<Value>,
    /// Send to this topic's members
    #[arg(long, group = "many")]
    topic: Option<String>,
    /// Send to this recipient list
    #[arg(long, value_name = "NAME", group = "many")]
    list: Option<String>,
    /// Send to all of the app's users
    #[arg(long, group = "many")]
    everyone: bool,
    /// For those three, how fast to go, such as 100/s
    #[arg(long, requires = "many")]
    rate: Option<RateLimit>,
    /// A user id; repeat it for several
    #[arg(long, value_name = "USER", required_unless_present_any = ["email", "phone", "many"])]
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
    #[command(flatten)]
    server: ServerFlags,
}

impl Send {
    pub(crate) async fn run(self, config: &Config) -> Result<()> {
        let server = self.server.connect(config)?;
        let body = if self.body.as_deref() == Some("-") {
            Some(std::io::read_to_string(std::io::stdin()).context("standard input")?)
        } else {
            self.body.clone()
        };
        let publish = json!({
            "to": self.recipients()?, "title": self.title, "body": body, "url": self.link,
            "priority": self.priority, "category": self.category, "channels": self.channels,
            "template": self.template, "data": self.data, "rate": self.rate,
        });
        let reply =
            server.send(server.request(reqwest::Method::POST, "/v1/notifications").json(&publish)).await?;
        println!("{}", reply["id"].as_str().context("the reply has no id")?);
        Ok(())
    }

    fn recipients(&self) -> Result<Value> {
        let mut profile = json!({ "id": self.to.first(), "email": self.email, "phone": self.phone });
        if self.email.is_none() && self.phone.is_none() {
            return Ok(match (&self.topic, &self.list) {
                (Some(topic), _) => json!({ "topic": topic }),
                (_, Some(list)) => json!({ "list": list }),
                _ if self.everyone => json!({ "everyone": true }),
                _ => json!(self.to),
            });
        }
        ensure!(self.to.len() <= 1, "--email and --phone go with one --to at most");
        // A null would clear the user's other address.
        profile.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        Ok(profile)
    }
}
