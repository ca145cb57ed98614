//! The ways that providers sign their reports. Every comparison takes constant time.

use aws_lc_rs::hmac as lc;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1, ParsedPublicKey, UnparsedPublicKey};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use md5::{Digest, Md5};
use subtle::ConstantTimeEq;

named_enum! {
    /// The signature method of a Vonage account.
    #[derive(Default)]
    pub enum VonageMethod {
        #[default]
        Md5Hash = "md5hash",
        Md5 = "md5",
        Sha1 = "sha1",
        Sha256 = "sha256",
        Sha512 = "sha512",
    }
}

/// Twilio's and Mailchimp's: HMAC-SHA1 of the URL and the form's sorted fields.
pub fn of_url_and_form(key: &str, url: &str, form: &[(String, String)], signature: &str) -> bool {
    let mut fields: Vec<_> = form.iter().collect();
    fields.sort();
    fields.dedup();
    let signed = fields.into_iter().fold(url.to_owned(), |signed, (name, value)| signed + name + value);
    let key = lc::Key::new(lc::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key.as_bytes());
    BASE64_STANDARD.decode(signature).is_ok_and(|tag| lc::verify(&key, signed.as_bytes(), &tag).is_ok())
}

pub fn of_vonage(secret: &str, method: VonageMethod, fields: &[(String, String)], signature: &str) -> bool {
    let mut fields: Vec<_> = fields.iter().filter(|(name, _)| name != "sig").collect();
    fields.sort();
    let signed = fields.into_iter().fold(String::new(), |signed, (name, value)| {
        signed + "&" + name + "=" + &value.replace(['&', '='], "_")
    });
    let keyed = |algorithm| {
        lc::sign(&lc::Key::new(algorithm, secret.as_bytes()), signed.as_bytes()).as_ref().to_vec()
    };
    let expected = match method {
        VonageMethod::Md5Hash => Md5::digest(format!("{signed}{secret}")).to_vec(),
        VonageMethod::Md5 => {
            let mac = Hmac::<Md5>::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length");
            mac.chain_update(&signed).finalize().into_bytes().to_vec()
        }
        VonageMethod::Sha1 => keyed(lc::HMAC_SHA1_FOR_LEGACY_USE_ONLY),
        VonageMethod::Sha256 => keyed(lc::HMAC_SHA256),
        VonageMethod::Sha512 => keyed(lc::HMAC_SHA512),
    };
    hex::decode(signature).is_ok_and(|given| given.ct_eq(&expected).into())
}

/// Reads the verification key as SendGrid shows it.
pub fn sendgrid_key(base64: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD
        .decode(base64.trim())
        .ok()
        .filter(|key| ParsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, key).is_ok())
}

pub fn of_sendgrid(public_key: &[u8], timestamp: &str, body: &[u8], signature: &str) -> bool {
    let key = UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, public_key);
    BASE64_STANDARD
        .decode(signature)
        .is_ok_and(|signature| key.verify(&[timestamp.as_bytes(), body].concat(), &signature).is_ok())
}
