//! Encrypts a push for one browser, as one record of `aes128gcm` (RFC 8291).

use aws_lc_rs::aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::agreement::{ECDH_P256, PrivateKey, UnparsedPublicKey, agree};
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::hkdf::{HKDF_SHA256, Salt};
use noroshi_core::credential::random;

const RECORD_SIZE: u32 = 4096;
/// What is left of 4,096 bytes after the header, the delimiter and the tag.
pub(super) const MAX_PLAINTEXT: usize = 3993;

pub(super) fn seal(
    plaintext: &[u8],
    browser_key: &[u8],
    browser_secret: &[u8],
) -> Result<Vec<u8>, Unspecified> {
    let (own, salt) = (PrivateKey::generate(&ECDH_P256)?, random::<16>());
    let own_key = own.compute_public_key()?;
    let material = agree(&own, UnparsedPublicKey::new(&ECDH_P256, browser_key), Unspecified, |shared| {
        derive(browser_secret, shared, &[b"WebPush: info\0", browser_key, own_key.as_ref()])
    })?;
    let key = derive(&salt, &material, &[b"Content-Encoding: aes128gcm\0"])?;
    let nonce = derive(&salt, &material, &[b"Content-Encoding: nonce\0"])?;
    let mut record = [plaintext, &[2]].concat();
    LessSafeKey::new(UnboundKey::new(&AES_128_GCM, &key[..16])?).seal_in_place_append_tag(
        Nonce::try_assume_unique_for_key(&nonce[..12])?,
        Aad::empty(),
        &mut record,
    )?;
    Ok([&salt[..], &RECORD_SIZE.to_be_bytes(), &[65], own_key.as_ref(), &record].concat())
}

/// A shorter output of HKDF is the beginning of this one.
fn derive(salt: &[u8], secret: &[u8], info: &[&[u8]]) -> Result<[u8; 32], Unspecified> {
    let mut output = [0; 32];
    Salt::new(HKDF_SHA256, salt).extract(secret).expand(info, HKDF_SHA256)?.fill(&mut output)?;
    Ok(output)
}
