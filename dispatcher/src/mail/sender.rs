//! Whom a provider's mail is from, and the DKIM signature that vouches for it.

use lettre::message::Mailbox;
use mail_auth::common::crypto::{DkimKey, Ed25519Key, RsaKey, Sha256};
use mail_auth::common::headers::HeaderWriter;
use mail_auth::dkim::{DkimSigner, Done};
use noroshi_core::credential::Secret;
use noroshi_core::input::{Checked, Invalid};
use serde::Deserialize;

use crate::keys;

/// Those that a mail lacks are signed as absent, so that nobody can add them on the way.
const SIGNED: [&str; 11] = [
    "From",
    "To",
    "Cc",
    "Reply-To",
    "Subject",
    "Date",
    "Message-ID",
    "MIME-Version",
    "Content-Type",
    "List-Unsubscribe",
    "List-Unsubscribe-Post",
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Dkim {
    selector: String,
    key: Secret,
    domain: Option<String>,
}

pub(crate) struct Sender {
    pub(crate) from: Mailbox,
    signer: Option<DkimSigner<DkimKey, Done>>,
}

impl Sender {
    pub(crate) fn new(from: &str) -> Checked<Self> {
        Ok(Self { from: super::mailbox("from", from)?, signer: None })
    }

    pub(crate) fn signing_with(self, dkim: Option<&Dkim>) -> Checked<Self> {
        let Some(Dkim { selector, key, domain }) = dkim else { return Ok(self) };
        let domain = domain.as_deref().unwrap_or(self.from.email.domain());
        keys::one_word("selector", selector)?;
        keys::one_word("domain", domain)?;
        let der = keys::from_pem("key", key)?;
        let key = (Ed25519Key::from_pkcs8_maybe_unchecked_der(der.secret_der()).map(DkimKey::Ed25519))
            .or_else(|_| RsaKey::<Sha256>::from_key_der(der).map(DkimKey::Rsa))
            .map_err(|_| {
                Invalid::new("key", "is neither an RSA key of at least 2048 bits nor an Ed25519 key")
            })?;
        Ok(Self {
            signer: Some(DkimSigner::from_key(key).domain(domain).selector(selector).headers(SIGNED)),
            ..self
        })
    }

    pub(crate) fn signs(&self) -> bool {
        self.signer.is_some()
    }

    pub(crate) fn sign(&self, mail: Vec<u8>) -> mail_auth::Result<Vec<u8>> {
        let Some(signer) = &self.signer else { return Ok(mail) };
        // Some verifiers, dkimpy for one, fail a signature that has a fold just before its last semicolon.
        let header = signer.sign(&mail)?.to_header().replace("\r\n\t;\r\n", ";\r\n");
        Ok([header.into_bytes(), mail].concat())
    }
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::signature::Ed25519KeyPair;
    use base64::Engine;

    use super::*;

    #[test]
    fn the_signature_ends_without_a_fold_wherever_its_lines_break() {
        let der = base64::prelude::BASE64_STANDARD
            .encode(Ed25519KeyPair::generate().unwrap().to_pkcs8v1().unwrap());
        let key = Secret::from(format!("-----BEGIN PRIVATE KEY-----\n{der}\n-----END PRIVATE KEY-----"));
        for length in 1..80 {
            let dkim = Dkim { selector: "s".repeat(length), key: key.clone(), domain: None };
            let sender = Sender::new("a@example.com").unwrap().signing_with(Some(&dkim)).unwrap();
            assert!(
                String::from_utf8(sender.sign(b"From: a\r\n\r\n".into()).unwrap())
                    .unwrap()
                    .contains("=;\r\nFrom: a")
            );
        }
    }
}
