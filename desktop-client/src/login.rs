//! Signing in with a login link.

use std::time::Duration;

use noroshi_protocol::{Credentials, LOGIN_LINK_PATH, LOGIN_PATH, Login};

use crate::{Gateway, SetupError, Trust};

#[derive(Debug, thiserror::Error)]
pub enum LoginError {
    #[error(transparent)]
    Link(#[from] SetupError),
    #[error("cannot reach the server")]
    Network(#[from] reqwest::Error),
    #[error("the server refused: {0}")]
    Refused(String),
}

/// Uses the link up.
pub async fn log_in(link: &str, trust: &Trust) -> Result<Credentials, LoginError> {
    let (base, code) = link
        .trim()
        .rsplit_once(LOGIN_LINK_PATH)
        .ok_or_else(|| SetupError("that is not a Noroshi login link".into()))?;
    let server = Gateway::parse(base)?;
    let mut client = reqwest::Client::builder()
        .tls_backend_preconfigured(trust.client_config(None))
        .redirect(reqwest::redirect::Policy::none())
        .timeout(Duration::from_secs(30));
    if server.is_loopback() {
        client = client.no_proxy();
    }
    let response =
        client.build()?.post(server.url(LOGIN_PATH)).json(&Login { code: code.into() }).send().await?;
    let status = response.status();
    if status.is_success() {
        return Ok(response.json().await?);
    }
    let problem: serde_json::Value = response.json().await.unwrap_or_default();
    Err(LoginError::Refused(problem["detail"].as_str().map_or_else(|| status.to_string(), String::from)))
}
