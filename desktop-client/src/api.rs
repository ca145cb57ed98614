//! The HTTP calls that a device makes: signing in and out, and asking for a link to the web inbox.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use noroshi_protocol::{Credentials, LOGIN_LINK_PATH, LOGIN_PATH, Login};
use reqwest::{RequestBuilder, Response, StatusCode};
use serde::Deserialize;
use serde_json::json;

use crate::{Gateway, Proxies, SetupError, Trust};

const DEADLINE: Duration = Duration::from_secs(20);

#[derive(Debug, thiserror::Error)]
pub enum LoginError {
    #[error(transparent)]
    Link(#[from] SetupError),
    #[error("cannot reach the server")]
    Network(#[from] reqwest::Error),
    /// The code or token is not valid.
    #[error("the server refused: {0}")]
    Refused(String),
    #[error("the server answered: {0}")]
    Failed(String),
}

/// Uses the link up.
pub async fn log_in(link: &str, trust: &Trust) -> Result<Credentials, LoginError> {
    let link = LoginLink::parse(link)?;
    Api::new(&link.server, trust, &Proxies::system())?.redeem(&link).await
}

pub struct LoginLink {
    pub server: Gateway,
    code: String,
}

impl LoginLink {
    /// Passes over the quotes and brackets that come along when a link is copied from JSON or mail.
    pub fn parse(link: &str) -> Result<Self, SetupError> {
        let (base, code) = link
            .trim_matches(|c: char| c.is_whitespace() || "\"'<>,".contains(c))
            .rsplit_once(LOGIN_LINK_PATH)
            .ok_or_else(|| SetupError("that is not a Noroshi login link".into()))?;
        Ok(Self { server: Gateway::parse(base)?, code: code.into() })
    }
}

/// Who signs in with a mailed code.
#[derive(serde::Serialize)]
pub struct EmailLogin {
    pub app: String,
    pub email: String,
}

pub struct Api {
    server: Gateway,
    http: reqwest::Client,
}

impl Api {
    pub fn new(server: &Gateway, trust: &Trust, proxies: &Proxies) -> Result<Self, LoginError> {
        let loopback = [(Ipv4Addr::LOCALHOST, 0).into(), (Ipv6Addr::LOCALHOST, 0).into()];
        let mut http = reqwest::Client::builder()
            .tls_backend_preconfigured(trust.client_config(None))
            .redirect(reqwest::redirect::Policy::none())
            .resolve_to_addrs("localhost", &loopback)
            .timeout(DEADLINE)
            .no_proxy();
        if let Some(proxy) = proxies.for_gateway(server)? {
            http = http.proxy(proxy.for_requests()?);
        }
        Ok(Self { server: server.clone(), http: http.build()? })
    }

    /// Uses the link up.
    pub async fn redeem(&self, link: &LoginLink) -> Result<Credentials, LoginError> {
        Ok(call(self.post(LOGIN_PATH).json(&Login { code: link.code.clone() })).await?.json().await?)
    }

    /// Succeeds whether or not the server knows the address.
    pub async fn mail_code(&self, who: &EmailLogin) -> Result<(), LoginError> {
        call(self.post("/v1/login/email").json(who)).await.map(drop)
    }

    pub async fn verify_code(
        &self,
        who: &EmailLogin,
        code: &str,
        device_name: &str,
    ) -> Result<Credentials, LoginError> {
        let body = json!({"app": who.app, "email": who.email, "code": code, "name": device_name});
        Ok(call(self.post("/v1/login/email/verify").json(&body)).await?.json().await?)
    }

    /// A link that works once, for a short while.
    pub async fn inbox_link(&self, token: &str) -> Result<String, LoginError> {
        #[derive(Deserialize)]
        struct InboxLink {
            url: String,
        }
        Ok(call(self.post("/v1/me/inbox-link").bearer_auth(token)).await?.json::<InboxLink>().await?.url)
    }

    /// Asks the server whether it still takes the token.
    pub async fn check(&self, token: &str) -> Result<(), LoginError> {
        call(self.http.get(self.server.url("/v1/me/inbox?limit=1")).bearer_auth(token)).await.map(drop)
    }

    /// Revokes the device. One that is revoked already counts as done.
    pub async fn log_out(&self, token: &str) -> Result<(), LoginError> {
        match call(self.http.delete(self.server.url("/v1/me")).bearer_auth(token)).await {
            Ok(_) | Err(LoginError::Refused(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn post(&self, path: &str) -> RequestBuilder {
        self.http.post(self.server.url(path))
    }
}

async fn call(request: RequestBuilder) -> Result<Response, LoginError> {
    let response = request.send().await?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let wait = response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
    let problem: serde_json::Value = response.json().await.unwrap_or_default();
    Err(match (problem["detail"].as_str(), wait.map(Duration::from_secs)) {
        // Without a problem document, it is something in front of the server that answers.
        (None, _) => LoginError::Failed(status.to_string()),
        (Some(detail), _) if status == StatusCode::UNAUTHORIZED => LoginError::Refused(detail.into()),
        (Some(detail), None) => LoginError::Failed(detail.into()),
        (Some(detail), Some(wait)) => {
            LoginError::Failed(format!("{detail}; try again in {}", humantime::format_duration(wait)))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_may_come_with_the_punctuation_around_it() {
        for text in ["https://example.com/n/login/c0de", " \"https://example.com/n/login/c0de\",\n"] {
            let link = LoginLink::parse(text).unwrap();
            assert_eq!((&*link.server.to_string(), &*link.code), ("https://example.com/n", "c0de"));
        }
        assert!(LoginLink::parse("https://example.com/c0de").is_err());
    }
}
