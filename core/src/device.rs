//! A user's laptops and phones.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::channel::Outlet;
use crate::id::{AppId, DeviceId, UserKey};
use crate::input::{self, Checked, Invalid};
use crate::time::{Moment, Span};

pub const MAX_DEVICES: usize = 100;
/// Long enough to send the link to someone who reads it the next day.
pub const LOGIN_LINK_LIFE: Span = Span::days(1);
const MAX_PUSH_TOKEN: usize = 2048;

named_enum! {
    pub enum Platform {
        Desktop = "desktop",
        Ios = "ios",
        Android = "android",
    }
}

impl Platform {
    pub fn outlet(self) -> Outlet {
        match self {
            Self::Desktop => Outlet::Desktop,
            Self::Ios => Outlet::Ios,
            Self::Android => Outlet::Android,
        }
    }
}

#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewDevice {
    pub platform: Platform,
    /// The APNs or FCM token, for phones.
    pub push_token: Option<String>,
    /// A label for people to tell devices apart.
    pub name: Option<String>,
}

impl NewDevice {
    pub fn normalised(mut self) -> Checked<Self> {
        if let Some(name) = &self.name {
            input::name("name", name)?;
        }
        let refuse = |problem| Err(Invalid::new("push_token", problem));
        match (self.platform, &mut self.push_token) {
            (Platform::Desktop, None) => {}
            (Platform::Desktop, Some(_)) => return refuse("is only for phones"),
            (_, None) => return refuse("is required for a phone"),
            (platform, Some(token)) => {
                input::text("push_token", token, MAX_PUSH_TOKEN)?;
                if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
                    return refuse("must be the token as the platform gave it, without spaces");
                }
                // APNs tokens are hex, and one token must not have two owners by its letter case.
                if platform == Platform::Ios && token.bytes().all(|byte| byte.is_ascii_hexdigit()) {
                    token.make_ascii_lowercase();
                }
            }
        }
        Ok(self)
    }
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Device {
    pub id: DeviceId,
    pub platform: Platform,
    pub name: Option<String>,
    pub push_token: Option<String>,
    pub connected: bool,
    /// When it last connected or disconnected.
    pub last_seen_at: Option<Moment>,
    pub created_at: Moment,
}

/// Whom a device token speaks for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Bearer {
    pub app: AppId,
    pub user: UserKey,
    pub device: DeviceId,
    pub platform: Platform,
}
