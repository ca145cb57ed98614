//! A running server, for the commands that work through its HTTP API.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use reqwest::{Client, Method, RequestBuilder};
use serde_json::Value;

use crate::config::Config;

pub(crate) const TRANSFER_DEADLINE: Duration = Duration::from_secs(6 * 3600);
const RESTART_WITHIN: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub(crate) struct ServerFlags {
    /// The server [default: the one last started on the data folder]
    #[arg(long, global = true, env = "NOROSHI_URL")]
    url: Option<String>,
    /// An app key [default: the first app's]
    #[arg(long, global = true, env = "NOROSHI_KEY", requires = "secret")]
    key: Option<String>,
    #[arg(long, global = true, env = "NOROSHI_SECRET", hide_env_values = true, requires = "key")]
    secret: Option<String>,
}

pub(crate) struct Server {
    client: Client,
    url: String,
    key: String,
    secret: String,
}

impl ServerFlags {
    pub(crate) fn connect(&self, config: &Config) -> Result<Server> {
        let last = config.data_dir().ok().and_then(|dir| dir.last_server());
        let url = self
            .url
            .clone()
            .or(last.as_ref().map(|last| last.url.clone()))
            .unwrap_or_else(|| crate::net::local_url(config.listen, config.tls.is_some()));
        let (key, secret) = match self.key.clone().zip(self.secret.clone()) {
            Some(pair) => pair,
            None => {
                let last = last.context("no server has started on this data folder; pass its --data-dir, or --url, --key and --secret. With the package, use `sudo -u noroshi`")?;
                let file = last.key_file.display();
                let pair =
                    std::fs::read_to_string(&last.key_file).with_context(|| format!("cannot read {file}"))?;
                let (key, secret) =
                    pair.trim().split_once(':').with_context(|| format!("{file} is not KEY:SECRET"))?;
                (key.into(), secret.into())
            }
        };
        let mut client = Client::builder().connect_timeout(Duration::from_secs(10));
        if url.starts_with("http://") {
            // Loading the trust store takes longer than all the rest, and a proxy would see the secret.
            client = client.tls_certs_only([]).no_proxy();
        }
        Ok(Server { client: client.build()?, url: url.trim_end_matches('/').into(), key, secret })
    }
}

impl Server {
    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.client.request(method, format!("{}{path}", self.url));
        request.basic_auth(&self.key, Some(&self.secret)).timeout(Duration::from_secs(30))
    }

    /// Writes a file as it arrives, however long that takes.
    pub(crate) async fn download(&self, path: &str, out: &mut impl std::io::Write) -> Result<()> {
        let mut response =
            self.request(Method::GET, path).timeout(TRANSFER_DEADLINE).send().await?.error_for_status()?;
        while let Some(part) = response.chunk().await? {
            out.write_all(&part)?;
        }
        Ok(out.flush()?)
    }

    /// Waits until a job has ended well. It outlasts a restart of the server, as the job does.
    pub(crate) async fn follow(&self, path: &str, show: impl Fn(&Value)) -> Result<Value> {
        let mut answered_at = Instant::now();
        loop {
            match self.send(self.request(Method::GET, path)).await {
                Ok(job) if job["status"] == "done" => return Ok(job),
                Ok(job) if job["status"] == "canceled" => bail!("{path} was canceled"),
                Ok(job) if job["status"] == "failed" => {
                    bail!("{path} failed: {}", job["error"].as_str().unwrap_or_default())
                }
                Ok(job) => (answered_at, ()) = (Instant::now(), show(&job)),
                Err(error) if answered_at.elapsed() > RESTART_WITHIN => {
                    return Err(error.context(format!("{path} may still be running")));
                }
                Err(_) => {}
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    /// A problem document becomes an error.
    pub(crate) async fn send(&self, request: RequestBuilder) -> Result<Value> {
        let response =
            request.send().await.with_context(|| format!("cannot reach the server at {}", self.url))?;
        let status = response.status();
        let reply: Value = response
            .json()
            .await
            .with_context(|| format!("{} answered {status}, and not as Noroshi does", self.url))?;
        let detail = reply["detail"].as_str().unwrap_or(status.as_str());
        match reply["code"].as_str() {
            _ if status.is_success() => Ok(reply),
            Some("unknown_user") => bail!("{detail}; add --email ADDRESS to create the user"),
            _ => bail!("{detail}"),
        }
    }
}
