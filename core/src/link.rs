//! The signed links in mail. Each holds all that it needs, so it outlives the message's record.

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use parking_lot::RwLock;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use crate::id::{AppId, DeliveryId, UserKey};

const TAG_BYTES: usize = 16;

pub struct Links {
    public_url: RwLock<String>,
    key: hmac::Key,
}

/// What a link may be used for. The path is part of what is signed.
pub trait Purpose: Serialize + DeserializeOwned {
    const PATH: &str;
}

/// Turns a category's mail off: the app, the user, the address's consent key, the category, the mail.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Unsubscribe(pub AppId, pub UserKey, pub String, pub String, pub DeliveryId);

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct PreferencePage(pub AppId, pub UserKey);

#[derive(Debug, Serialize, Deserialize)]
pub struct Pixel(pub DeliveryId);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Redirect(pub DeliveryId, pub String);

impl Purpose for Unsubscribe {
    const PATH: &str = "/unsubscribe/";
}

impl Purpose for PreferencePage {
    const PATH: &str = "/preferences/";
}

impl Purpose for Pixel {
    const PATH: &str = "/open/";
}

impl Purpose for Redirect {
    const PATH: &str = "/link/";
}

impl Links {
    pub fn new(public_url: &str, secret: &str) -> Self {
        Self {
            public_url: RwLock::new(public_url.into()),
            key: hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()),
        }
    }

    pub fn move_to(&self, public_url: String) {
        *self.public_url.write() = public_url;
    }

    pub fn url<P: Purpose>(&self, link: &P) -> String {
        let json = crate::to_json(link);
        let token = BASE64_URL_SAFE_NO_PAD
            .encode([&self.tag::<P>(json.as_bytes()).as_ref()[..TAG_BYTES], json.as_bytes()].concat());
        format!("{}{}{token}", self.public_url.read(), P::PATH)
    }

    pub fn read<P: Purpose>(&self, token: &str) -> Option<P> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(token).ok()?;
        let (tag, json) = bytes.split_at_checked(TAG_BYTES)?;
        bool::from(self.tag::<P>(json).as_ref()[..TAG_BYTES].ct_eq(tag))
            .then(|| serde_json::from_slice(json).ok())?
    }

    /// Following such a link is no sign of interest, so it is not tracked.
    pub fn is_about_consent(&self, url: &str) -> bool {
        url.strip_prefix(&*self.public_url.read())
            .is_some_and(|path| path.starts_with(Unsubscribe::PATH) || path.starts_with(PreferencePage::PATH))
    }

    fn tag<P: Purpose>(&self, json: &[u8]) -> hmac::Tag {
        hmac::sign(&self.key, &[P::PATH.as_bytes(), json].concat())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn only_the_link_that_was_signed_is_read(target in ".{0,40}", place: prop::sample::Index, other in "[A-Za-z0-9_-]") {
            let (links, link) = (Links::new("", "secret"), Redirect(DeliveryId(7), target));
            let token = links.url(&link)[Redirect::PATH.len()..].to_owned();
            let (mut changed, place) = (token.clone(), place.index(token.len()));
            changed.replace_range(place..=place, &other);
            prop_assert_eq!(links.read::<Redirect>(&changed).is_some(), changed == token);
            prop_assert_eq!(Links::new("", "other").read::<Redirect>(&token), None);
            prop_assert_eq!(links.read(&token), Some(link));
        }
    }
}
