//! Private keys from the settings, and the JSON Web Tokens that are signed with them.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, RSA_PKCS1_SHA256, RsaKeyPair};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use noroshi_core::credential::Secret;
use noroshi_core::input::{Checked, Invalid};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

pub(crate) fn from_pem(field: &str, pem: &Secret) -> Checked<PrivateKeyDer<'static>> {
    PrivateKeyDer::from_pem_slice(pem.expose().as_bytes()).map_err(|_| {
        Invalid::new(field, r#"is not a private key in PEM; to read it from a file, write { file = "…" }"#)
    })
}

pub(crate) fn p256(field: &str, pem: &Secret) -> Checked<EcdsaKeyPair> {
    EcdsaKeyPair::from_private_key_der(&ECDSA_P256_SHA256_FIXED_SIGNING, from_pem(field, pem)?.secret_der())
        .map_err(|_| Invalid::new(field, "is not a P-256 key"))
}

pub(crate) fn es256(key: &EcdsaKeyPair, key_id: Option<&str>, claims: &Value) -> String {
    let header =
        key_id.map_or(json!({"typ": "JWT", "alg": "ES256"}), |id| json!({"alg": "ES256", "kid": id}));
    token(&header, claims, |input| {
        key.sign(&SystemRandom::new(), input).expect("a parsed key signs").as_ref().into()
    })
}

pub(crate) fn rs256(key: &RsaKeyPair, claims: &Value) -> String {
    token(&json!({"typ": "JWT", "alg": "RS256"}), claims, |input| {
        let mut signature = vec![0; key.public_modulus_len()];
        key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), input, &mut signature).expect("a parsed key signs");
        signature
    })
}

fn token(header: &Value, claims: &Value, sign: impl Fn(&[u8]) -> Vec<u8>) -> String {
    let input = [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    format!("{input}.{}", BASE64_URL_SAFE_NO_PAD.encode(sign(input.as_bytes())))
}

/// For a setting that goes into a header or a path.
pub(crate) fn one_word(field: &str, value: &str) -> Checked {
    if value.is_empty() || !value.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Invalid::new(field, "must be as the provider shows it: not empty, and without spaces"));
    }
    Ok(())
}
