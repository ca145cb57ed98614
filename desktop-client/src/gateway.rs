//! A server's address.

use noroshi_protocol::Credentials;
use url::{Host, Url};

use crate::SetupError;

#[derive(Debug, Clone)]
pub struct Gateway(Url);

impl Gateway {
    /// Refuses an address that would take a secret over a network in clear text.
    pub fn parse(base: &str) -> Result<Self, SetupError> {
        let url = Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let gateway = Self(url.ok_or_else(|| SetupError("expected an http or https URL".into()))?);
        if gateway.is_tls() || gateway.is_loopback() {
            return Ok(gateway);
        }
        Err(SetupError(format!(
            "{} is not https, so the token would cross the network in clear text",
            gateway.0.origin().ascii_serialization()
        )))
    }

    /// The account's gateways, in a random order so that clients spread over them.
    pub fn all_of(credentials: &Credentials) -> Result<Vec<Self>, SetupError> {
        let mut gateways =
            credentials.gateways.iter().map(|base| Self::parse(base)).collect::<Result<Vec<_>, _>>()?;
        fastrand::shuffle(&mut gateways);
        Some(gateways)
            .filter(|all| !all.is_empty())
            .ok_or_else(|| SetupError("the account names no gateway".into()))
    }

    pub fn is_tls(&self) -> bool {
        self.0.scheme() == "https"
    }

    pub fn is_loopback(&self) -> bool {
        match self.0.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        }
    }

    /// Without the brackets of an IPv6 address.
    pub fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default().trim_matches(['[', ']'])
    }

    pub fn port(&self) -> u16 {
        self.0.port_or_known_default().unwrap_or_default()
    }

    pub(crate) fn host_and_port(&self) -> String {
        format!("{}:{}", self.0.host_str().unwrap_or_default(), self.port())
    }

    /// Keeps any prefix that a proxy serves it under.
    pub fn url(&self, path: &str) -> String {
        format!("{self}{path}")
    }
}

impl std::fmt::Display for Gateway {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clear_text_is_only_for_loopback() {
        for base in
            ["http://127.0.0.1:8080", "http://localhost", "http://[::1]:1", "https://example.com/notify/"]
        {
            assert!(Gateway::parse(base).is_ok(), "{base}");
        }
        for base in [
            "http://example.com",
            "http://localhost.example.com",
            "http://127.0.0.1@example.com",
            "ftp://localhost",
        ] {
            assert!(Gateway::parse(base).is_err(), "{base}");
        }
    }
}
