//! Secrets: making them, and keeping only their hashes.
//!
//! Each has 192 random bits, so a fast hash is as safe as a slow one.

use std::fmt;

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use crate::id::DeviceId;

named_enum! {
    /// What an app key may do.
    pub enum Scope {
        /// Publish and cancel.
        Publish = "publish",
        /// Look at users and notifications.
        Read = "read",
        /// Everything, including changes to users, devices and keys.
        Admin = "admin",
    }
}

impl Scope {
    pub fn allows(self, needed: Self) -> bool {
        self == Self::Admin || self == needed
    }
}

/// Text that stays out of logs.
#[derive(Clone, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    pub fn for_app_key() -> Self {
        Self(format!("sec_{}", BASE64_URL_SAFE_NO_PAD.encode(random::<24>())))
    }

    /// An operator's session or link.
    pub fn for_operator() -> Self {
        Self(hex::encode(random::<24>()))
    }

    /// A device's token or login code. It names the device, so checking it is one keyed read.
    pub fn for_device(device: DeviceId) -> Self {
        Self(format!("{device}_{}", hex::encode(random::<24>())))
    }

    /// The device that a token or login code claims to be for.
    pub fn device(&self) -> Option<DeviceId> {
        self.0.rsplit_once('_')?.0.parse().ok()
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    pub fn hash(&self) -> Hash {
        Hash::of(self.0.as_bytes())
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[secret]")
    }
}

/// A SHA-256 digest.
#[derive(Debug, Clone, Copy)]
pub struct Hash([u8; 32]);

impl Hash {
    pub fn of(bytes: &[u8]) -> Self {
        let mut hash = [0; 32];
        hash.copy_from_slice(digest(&SHA256, bytes).as_ref());
        Self(hash)
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn to_hex(self) -> String {
        hex::encode(self.0)
    }

    /// Compares in constant time.
    pub fn matches(&self, stored: &[u8]) -> bool {
        self.0.as_slice().ct_eq(stored).into()
    }
}

/// A name that is unique but not secret.
pub fn random_name(prefix: &str) -> String {
    format!("{prefix}{}", hex::encode(random::<8>()))
}

pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system has a random number source");
    bytes
}
