//! The people who sign in to the console.

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use serde::Serialize;
use unicode_normalization::UnicodeNormalization;
use utoipa::ToSchema;

use crate::credential::{Scope, Secret};
use crate::input::{self, Checked, Invalid};
use crate::time::{Moment, Span};

pub const SESSION_LIFE: Span = Span::minutes(12 * 60);
pub const LINK_LIFE: Span = Span::days(1);
const MIN_PASSWORD_CHARS: usize = 10;
const MAX_PASSWORD: usize = 1024;

named_enum! {
    pub enum Role {
        Admin = "admin",
        /// May look, and change nothing but their own password.
        Viewer = "viewer",
    }
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Operator {
    pub name: String,
    pub role: Role,
    /// They have used a link to set a password.
    pub joined: bool,
    pub created_at: Moment,
}

/// Something that an operator asked for.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct AuditEntry {
    pub at: Moment,
    pub operator: String,
    pub app: Option<String>,
    pub action: String,
    pub request: String,
    /// `null` if the answer was never recorded.
    pub status: Option<u32>,
    pub address: String,
}

impl Role {
    /// In every app.
    pub fn scope(self) -> Scope {
        match self {
            Self::Admin => Scope::Admin,
            Self::Viewer => Scope::Read,
        }
    }
}

/// In the one form that is stored and compared.
pub fn name(given: &str) -> Checked<String> {
    let name = given.trim().nfc().collect::<String>().to_lowercase();
    input::name("name", &name).map(|()| name)
}

/// The code is in the fragment, which browsers send to no server or proxy.
pub fn link(public_url: &str, code: &Secret) -> String {
    format!("{}/console#/join/{}", public_url.trim_end_matches('/'), code.expose())
}

/// Slow by design: call it on a thread that may block.
pub fn hash_password(field: &str, password: &Secret) -> Checked<String> {
    input::text(field, password.expose(), MAX_PASSWORD)?;
    if password.expose().chars().count() < MIN_PASSWORD_CHARS {
        return Err(Invalid::new(field, format!("must have at least {MIN_PASSWORD_CHARS} characters")));
    }
    let hash: Result<PasswordHash, _> = Argon2::default().hash_password(normal(password).as_bytes());
    hash.map(|hash| hash.to_string()).map_err(|error| Invalid::new(field, error.to_string()))
}

/// It takes as long without a hash, so that the time does not tell which names exist.
pub fn is_password(password: &Secret, hash: Option<&str>) -> bool {
    match hash.and_then(|hash| PasswordHash::new(hash).ok()) {
        Some(hash) => Argon2::default().verify_password(normal(password).as_bytes(), &hash).is_ok(),
        None => {
            let _ = hash_password("", &Secret::for_app_key());
            false
        }
    }
}

/// Keyboards differ in how they compose an accent.
fn normal(password: &Secret) -> String {
    password.expose().nfc().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_password_matches_however_it_is_composed() {
        let secret = |text: &str| Secret::from(text.to_owned());
        let hash = hash_password("password", &secret("caf\u{e9} au lait")).unwrap();
        assert!(is_password(&secret("cafe\u{301} au lait"), Some(&hash)));
        assert!(!is_password(&secret("cafe au lait"), Some(&hash)));
        assert!(!is_password(&secret("caf\u{e9} au lait"), None));
        assert_eq!(hash_password("new", &secret("short")).unwrap_err().field, "new");
    }
}
