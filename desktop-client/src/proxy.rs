//! Forward proxies: which one a server is behind, and a tunnel through it.

use std::sync::Arc;

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::{Gateway, LinkError, SetupError};

const MAX_REPLY_HEAD: usize = 16 * 1024;

#[derive(Clone)]
pub struct Proxies(Arc<Matcher>);

impl Proxies {
    /// From `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY`, or else the settings of Windows or macOS.
    pub fn system() -> Self {
        Self(Matcher::from_system().into())
    }

    /// `except` is a list in the form of `NO_PROXY`. An empty `url` means no proxy.
    pub fn fixed(url: &str, except: &str) -> Result<Self, SetupError> {
        let matcher = Matcher::builder().all(url).no(except).build_strict();
        // The URL may hold a password, so it is not repeated.
        matcher.map(|it| Self(it.into())).map_err(|_| SetupError("expected http://HOST:PORT".into()))
    }

    /// Never one for loopback, which is the only place that clear text may go.
    pub(crate) fn for_gateway(&self, gateway: &Gateway) -> Result<Option<Proxy>, SetupError> {
        let address = gateway.url("/").parse().ok().filter(|_| !gateway.is_loopback());
        match address.and_then(|address| self.0.intercept(&address)) {
            Some(proxy) if proxy.uri().scheme_str() != Some("http") => {
                Err(SetupError(format!("the proxy {} is not an http:// proxy", proxy.uri())))
            }
            proxy => Ok(proxy.map(Proxy)),
        }
    }
}

pub(crate) struct Proxy(Intercept);

impl Proxy {
    pub(crate) fn address(&self) -> (&str, u16) {
        let uri = self.0.uri();
        (uri.host().unwrap_or_default().trim_matches(['[', ']']), uri.port_u16().unwrap_or(80))
    }

    pub(crate) fn for_requests(&self) -> reqwest::Result<reqwest::Proxy> {
        let proxy = reqwest::Proxy::all(self.0.uri().to_string())?;
        Ok(self.0.basic_auth().cloned().into_iter().fold(proxy, reqwest::Proxy::custom_http_auth))
    }

    /// Turns a connection to the proxy into one to the gateway.
    pub(crate) async fn tunnel(&self, tcp: &mut TcpStream, gateway: &Gateway) -> Result<(), LinkError> {
        let target = gateway.host_and_port();
        let password = self.0.basic_auth().and_then(|value| value.to_str().ok());
        let password = password.map(|value| format!("Proxy-Authorization: {value}\r\n")).unwrap_or_default();
        let request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{password}\r\n");
        tcp.write_all(request.as_bytes()).await.map_err(LinkError::broken)?;
        // TLS has the client speak first, so nothing of the gateway's can follow the head.
        let mut head = Vec::new();
        while head.len() < MAX_REPLY_HEAD && tcp.read_buf(&mut head).await.map_err(LinkError::broken)? > 0 {
            let mut headers = [httparse::EMPTY_HEADER; 64];
            let mut reply = httparse::Response::new(&mut headers);
            if reply.parse(&head).map_err(LinkError::broken)?.is_complete() {
                return match (reply.code.unwrap_or_default(), reply.reason.unwrap_or_default()) {
                    (200..300, _) => Ok(()),
                    (code, reason) => Err(LinkError::Broken(format!("the proxy answered {code} {reason}"))),
                };
            }
        }
        Err(LinkError::broken("the proxy gave no answer"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy_for(proxies: &Proxies, base: &str) -> Option<u16> {
        proxies.for_gateway(&Gateway::parse(base).unwrap()).unwrap().map(|proxy| proxy.address().1)
    }

    #[test]
    fn exceptions_and_loopback_go_direct() {
        let proxies = Proxies::fixed("proxy.example:3128", ".corp.example, 10.0.0.0/8").unwrap();
        assert_eq!(proxy_for(&proxies, "https://notify.example"), Some(3128));
        for base in ["https://notify.corp.example", "https://10.1.2.3", "http://localhost:8080"] {
            assert_eq!(proxy_for(&proxies, base), None, "{base}");
        }
        assert_eq!(proxy_for(&Proxies::fixed("", "").unwrap(), "https://notify.example"), None);
    }

    #[test]
    fn another_kind_of_proxy_is_refused_without_its_password() {
        let proxies = Proxies::fixed("socks5://me:secret@proxy.example:1080", "").unwrap();
        let error = proxies.for_gateway(&Gateway::parse("https://notify.example").unwrap()).err().unwrap();
        assert_eq!(error.to_string(), "the proxy socks5://proxy.example:1080/ is not an http:// proxy");
    }
}
