//! The credentials that the simulators take, and the settings that give them to a server.

use std::path::Path;

use anyhow::{Context, Result};
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair as RsaKeyPair, KeySize};
use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use super::Kind;

pub(super) const ACCOUNT: &str = "AC00000000000000000000000000000001";
pub(super) const SECRET: &str = "simulated-secret";
pub(super) const WEBHOOK_SECRET: &str = "simulated-webhook-secret";
pub(super) const PROJECT: &str = "simulated";
pub(super) const TOPIC: &str = "com.example.app";
pub(super) const TEAM: &str = "TEAM000001";
pub(super) const KEY_ID: &str = "KEY0000001";
pub(super) const SERVICE_ACCOUNT: &str = "noroshi@simulated.invalid";

#[derive(Debug, Clone, Copy, Default, clap::Args)]
pub struct Ports {
    /// The port of all the HTTP providers
    #[arg(long = "port", default_value_t = 9000)]
    pub http: u16,
    #[arg(long = "smtp-port", default_value_t = 2525)]
    pub smtp: u16,
}

impl Ports {
    pub fn url(self) -> String {
        format!("http://127.0.0.1:{}", self.http)
    }
}

/// One key of each type serves wherever that type is needed.
pub struct Accounts {
    pub(super) p256: EcdsaKeyPair,
    pub(super) rsa: RsaKeyPair,
    pub p256_pem: String,
    pub rsa_pem: String,
}

impl Accounts {
    /// Makes the keys that the folder lacks, so that settings stay good across restarts.
    pub fn kept_in(dir: &Path) -> Result<Self> {
        std::fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
        let key = |name, generate: &dyn Fn() -> Result<Vec<u8>>| {
            let path = dir.join(name);
            if !path.exists() {
                std::fs::write(&path, generate()?)?;
            }
            anyhow::Ok(std::fs::read(path)?)
        };
        let p256 = key("p256.der", &|| {
            Ok(EcdsaKeyPair::generate(&ECDSA_P256_SHA256_ASN1_SIGNING)?.to_pkcs8v1()?.as_ref().into())
        })?;
        let rsa = key("rsa.der", &|| Ok(RsaKeyPair::generate(KeySize::Rsa2048)?.as_der()?.as_ref().into()))?;
        let pem = |der| {
            format!(
                "-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n",
                BASE64_STANDARD.encode(der)
            )
        };
        Ok(Self {
            p256: EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, &p256)?,
            rsa: RsaKeyPair::from_pkcs8(&rsa)?,
            p256_pem: pem(p256),
            rsa_pem: pem(rsa),
        })
    }

    /// The public key as a DKIM record holds it.
    pub fn rsa_public_key(&self) -> Result<String> {
        Ok(BASE64_STANDARD.encode(self.rsa.public_key().as_der()?.as_ref()))
    }

    pub fn settings(&self, kind: Kind, ports: Ports) -> String {
        let (url, key, mailbox) = (ports.url(), &self.p256_pem, "Example <notify@example.com>");
        let settings = match kind {
            Kind::Apns => {
                json!({"url": url, "team_id": TEAM, "key_id": KEY_ID, "key": key, "topic": TOPIC, "server_error_wait": "1s"})
            }
            Kind::Fcm => {
                let account = json!({"project_id": PROJECT, "client_email": SERVICE_ACCOUNT, "private_key": self.rsa_pem, "token_uri": format!("{url}/token")});
                json!({"url": url, "service_account": account.to_string()})
            }
            Kind::WebPush => json!({"key": key, "subject": "mailto:ops@example.com", "allow_private": true}),
            Kind::Twilio => {
                json!({"url": url, "account_sid": ACCOUNT, "auth_token": SECRET, "from": "+15005550006"})
            }
            Kind::Vonage => {
                json!({"url": url, "api_key": ACCOUNT, "api_secret": SECRET, "from": "Example", "signature_secret": WEBHOOK_SECRET, "signature_method": "sha256"})
            }
            Kind::Smtp => json!({"url": format!("smtp://127.0.0.1:{}", ports.smtp), "from": mailbox}),
            Kind::SendGrid => {
                let public_key = self
                    .p256
                    .public_key()
                    .as_der()
                    .map(|der| BASE64_STANDARD.encode(der.as_ref()))
                    .unwrap_or_default();
                json!({"url": url, "api_key": SECRET, "from": mailbox, "webhook_key": public_key})
            }
            Kind::Mailchimp => {
                json!({"url": url, "api_key": SECRET, "from": mailbox, "webhook_key": WEBHOOK_SECRET})
            }
        };
        // JSON's strings and booleans are TOML's too.
        let lines =
            settings.as_object().into_iter().flatten().map(|(name, value)| format!("{name} = {value}\n"));
        format!("[[providers]]\nname = \"{kind}\"\nkind = \"{kind}\"\n{}", lines.collect::<String>())
    }
}
