//! A device's address at its push service.

use aws_lc_rs::agreement::{ECDH_P256, ParsedPublicKey, UnparsedPublicKey};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::Deserialize;
use url::{Host, Url};
use utoipa::ToSchema;

use crate::address;
use crate::device::Platform;
use crate::input::{self, Checked, Invalid};

const MAX_TOKEN: usize = 2048;

named_enum! {
    /// Development builds of an iOS app get sandbox tokens.
    pub enum Environment {
        Production = "production",
        Sandbox = "sandbox",
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct PushAddress {
    /// For a browser, its endpoint.
    pub token: String,
    pub environment: Option<Environment>,
    /// A browser's public key and secret, as [`browser_keys`] reads them.
    pub keys: Option<String>,
}

/// A device's new address.
#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PushSettings {
    pub push_token: Option<String>,
    pub environment: Option<Environment>,
    pub subscription: Option<Subscription>,
}

/// Browsers write it and may add fields, so unknown ones pass.
#[derive(Debug, Clone, Deserialize, ToSchema)]
pub struct Subscription {
    endpoint: String,
    keys: SubscriptionKeys,
}

#[derive(Debug, Clone, Deserialize, ToSchema)]
struct SubscriptionKeys {
    p256dh: String,
    auth: String,
}

impl PushSettings {
    pub fn into_address(self, platform: Platform, private_endpoints: bool) -> Checked<Option<PushAddress>> {
        let Self { push_token, environment, subscription } = self;
        let refuse = |field, problem| Err(Invalid::new(field, problem));
        match (platform, push_token, subscription) {
            (Platform::Desktop | Platform::Web, Some(_), _) => refuse("push_token", "is only for phones"),
            (Platform::Desktop | Platform::Ios | Platform::Android, _, Some(_)) => {
                refuse("subscription", "is only for the web platform")
            }
            _ if environment.is_some() && platform != Platform::Ios => {
                refuse("environment", "is only for iOS")
            }
            (Platform::Ios | Platform::Android, None, _) => refuse("push_token", "is required for a phone"),
            (_, Some(token), _) => {
                Ok(Some(PushAddress { token: phone_token(platform, token)?, environment, keys: None }))
            }
            (_, None, subscription) => subscription
                .map(|it| it.into_address(private_endpoints))
                .transpose()
                .map_err(|fault| fault.within("subscription")),
        }
    }
}

fn phone_token(platform: Platform, mut token: String) -> Checked<String> {
    input::text("push_token", &token, MAX_TOKEN)?;
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Invalid::new("push_token", "must be the token as the platform gave it, without spaces"));
    }
    // APNs tokens are hex, and one token must not have two owners by its letter case.
    if platform == Platform::Ios && token.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        token.make_ascii_lowercase();
    }
    Ok(token)
}

impl Subscription {
    fn into_address(self, private_endpoints: bool) -> Checked<PushAddress> {
        let endpoint = check_endpoint(&self.endpoint, private_endpoints)?;
        // Some libraries hand the keys over in ordinary base64.
        let url_safe = |key: &str| key.trim_end_matches('=').replace('+', "-").replace('/', "_");
        let keys = format!("{} {}", url_safe(&self.keys.p256dh), url_safe(&self.keys.auth));
        browser_keys(&keys)?;
        Ok(PushAddress { token: endpoint.into(), environment: None, keys: Some(keys) })
    }
}

/// Checks what can be seen in the URL. Whoever dials it must also check what its name resolves to.
pub fn check_endpoint(endpoint: &str, allow_private: bool) -> Checked<Url> {
    let refuse = |problem| Invalid::new("endpoint", problem);
    let url = Url::parse(endpoint)
        .ok()
        .filter(|url| url.scheme() == "https" || allow_private && url.scheme() == "http");
    let url = url
        .filter(|url| url.username().is_empty() && url.password().is_none())
        .ok_or_else(|| refuse("must be an https URL"))?;
    input::text("endpoint", url.as_str(), MAX_TOKEN)?;
    let public = match url.host() {
        Some(Host::Ipv4(ip)) => address::is_public(ip.into()),
        Some(Host::Ipv6(ip)) => address::is_public(ip.into()),
        Some(Host::Domain(_)) | None => true,
    };
    if public || allow_private { Ok(url) } else { Err(refuse("points at a private address")) }
}

/// The browser's public key as an uncompressed point, and its secret.
pub fn browser_keys(stored: &str) -> Checked<(Vec<u8>, Vec<u8>)> {
    let (public, secret) = stored.split_once(' ').unwrap_or_default();
    let decode =
        |text, length| BASE64_URL_SAFE_NO_PAD.decode(text).ok().filter(|bytes| bytes.len() == length);
    let on_curve =
        |point: &Vec<u8>| ParsedPublicKey::try_from(UnparsedPublicKey::new(&ECDH_P256, point)).is_ok();
    Ok((
        decode(public, 65)
            .filter(on_curve)
            .ok_or_else(|| Invalid::new("keys.p256dh", "is not a P-256 public key in base64url"))?,
        decode(secret, 16).ok_or_else(|| Invalid::new("keys.auth", "is not 16 bytes in base64url"))?,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_is_public_https_however_its_address_is_written() {
        assert!(check_endpoint("https://push.example.net/a", false).is_ok());
        for endpoint in [
            "http://push.example.net/a",
            "https://user:secret@push.example.net/",
            "https://127.0.0.1/",
            "https://0x7f.1/",
            "https://2130706433/",
            "https://[::1]/",
            "https://[::ffff:10.0.0.1]/",
            "https://[fd00::1]/",
            "https://100.64.0.1/",
        ] {
            assert!(check_endpoint(endpoint, false).is_err(), "{endpoint}");
        }
        assert!(check_endpoint("http://127.0.0.1:9000/a", true).is_ok());
    }
}
