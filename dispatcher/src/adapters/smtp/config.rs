//! An SMTP provider's settings. By default nothing leaves the machine without TLS.

use std::net::IpAddr;
use std::path::PathBuf;

use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Certificate, TlsParameters};
use lettre::transport::smtp::extension::ClientId;
use noroshi_core::credential::Secret;
use noroshi_core::input::{Checked, Invalid};
use noroshi_core::time::Span;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use url::Url;

use crate::mail::Dkim;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Config {
    url: Secret,
    pub(super) from: String,
    pub(super) dkim: Option<Dkim>,
    username: Option<String>,
    password: Option<Secret>,
    tls: Option<Tls>,
    ca_file: Option<PathBuf>,
    hello_name: Option<String>,
    timeout: Option<Span>,
    data_timeout: Option<Span>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Tls {
    None,
    Starttls,
    Implicit,
}

pub(super) enum Security {
    None,
    Starttls(TlsParameters),
    Implicit(TlsParameters),
}

pub(super) struct Relay {
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) security: Security,
    pub(super) credentials: Option<Credentials>,
    pub(super) hello: ClientId,
    /// For connecting, and for the envelope.
    pub(super) timeout: Span,
    /// For the message and its answer. Giving up here risks a duplicate, so it is generous.
    pub(super) data_timeout: Span,
}

impl Config {
    pub(super) fn into_relay(self) -> Checked<Relay> {
        let bad_url = || {
            Invalid::new("url", "must look like smtp://host:587 or smtps://host:465, with no path or query")
        };
        let url = Url::parse(self.url.expose())
            .ok()
            .filter(|url| url.query().is_none() && url.path().len() <= 1)
            .ok_or_else(bad_url)?;
        let host = url.host_str().ok_or_else(bad_url)?.trim_matches(['[', ']']).to_owned();
        let local = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
        let tls = match (url.scheme(), self.tls) {
            ("smtps", None | Some(Tls::Implicit)) => Tls::Implicit,
            ("smtps", Some(_)) => return Err(Invalid::new("tls", "contradicts the smtps URL")),
            ("smtp", Some(tls)) => tls,
            ("smtp", None) if url.port() == Some(465) => Tls::Implicit,
            ("smtp", None) if local && self.ca_file.is_none() => Tls::None,
            ("smtp", None) => Tls::Starttls,
            _ => return Err(bad_url()),
        };

        let in_url = |part: &str| {
            Some(percent_decode_str(part).decode_utf8_lossy().into_owned()).filter(|part| !part.is_empty())
        };
        let password = self
            .password
            .as_ref()
            .map(|password| password.expose().to_owned())
            .or(url.password().and_then(in_url));
        let credentials = match (self.username.clone().or(in_url(url.username())), password) {
            (Some(_), Some(_)) if tls == Tls::None && !local => {
                return Err(Invalid::new("tls", "is off, which would send the password in clear text"));
            }
            (Some(username), Some(password)) => Some(Credentials::new(username, password)),
            (Some(_), None) => return Err(Invalid::new("password", "is required with a username")),
            (None, Some(_)) => return Err(Invalid::new("username", "is required with a password")),
            (None, None) => None,
        };
        Ok(Relay {
            port: url.port().unwrap_or(match tls {
                Tls::None => 25,
                Tls::Starttls => 587,
                Tls::Implicit => 465,
            }),
            security: match tls {
                Tls::None => Security::None,
                Tls::Starttls => Security::Starttls(self.trust(&host)?),
                Tls::Implicit => Security::Implicit(self.trust(&host)?),
            },
            host,
            credentials,
            hello: self.hello_name.map_or_else(ClientId::default, ClientId::Domain),
            timeout: self.timeout.unwrap_or(Span::seconds(20)),
            data_timeout: self.data_timeout.unwrap_or(Span::minutes(5)),
        })
    }

    fn trust(&self, host: &str) -> Checked<TlsParameters> {
        let mut parameters = TlsParameters::builder(host.into());
        if let Some(path) = &self.ca_file {
            let refuse = |problem: &dyn std::fmt::Display| {
                Invalid::new("ca_file", format!("{}: {problem}", path.display()))
            };
            let pem = std::fs::read(path).map_err(|error| refuse(&error))?;
            parameters =
                parameters.add_root_certificate(Certificate::from_pem(&pem).map_err(|error| refuse(&error))?);
        }
        parameters.build().map_err(|error| Invalid::new("tls", error.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn relay(mut settings: serde_json::Value) -> Checked<Relay> {
        settings["from"] = json!("a@example.com");
        serde_json::from_value::<Config>(settings).unwrap().into_relay()
    }

    #[test]
    fn only_loopback_goes_without_tls_by_default() {
        let security =
            |url: &str| relay(json!({ "url": url })).map(|relay| (relay.security, relay.port)).unwrap();
        assert!(matches!(security("smtp://127.0.0.1:2525"), (Security::None, 2525)));
        assert!(matches!(security("smtp://[::1]"), (Security::None, 25)));
        assert!(matches!(security("smtp://mail.example.com"), (Security::Starttls(_), 587)));
        assert!(matches!(security("smtps://mail.example.com"), (Security::Implicit(_), 465)));
    }

    #[test]
    fn a_password_never_crosses_a_network_in_clear_text() {
        let fault = relay(json!({"url": "smtp://me:hunter2@mail.example.com", "tls": "none"})).err().unwrap();
        assert_eq!(fault.field, "tls");
        assert!(!fault.to_string().contains("hunter2"));
    }
}
