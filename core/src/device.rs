//! A user's laptops, phones and browsers.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::channel::Outlet;
use crate::id::{AppId, DeviceId, UserKey};
use crate::input::{self, Checked};
use crate::push::{Environment, PushAddress, PushSettings, Subscription};
use crate::time::{Moment, Span};

pub const MAX_DEVICES: usize = 100;
/// Long enough to send the link to someone who reads it the next day.
pub const LOGIN_LINK_LIFE: Span = Span::days(1);
/// An inbox link is opened as soon as it is made.
pub const INBOX_LINK_LIFE: Span = Span::minutes(5);
/// How many browsers one device's inbox links keep signed in, and how many such links may lie unused.
pub const MAX_CHILDREN: usize = 10;

named_enum! {
    pub enum Platform {
        Desktop = "desktop",
        Ios = "ios",
        Android = "android",
        /// A browser.
        Web = "web",
    }
}

impl Platform {
    pub fn outlet(self) -> Outlet {
        match self {
            Self::Desktop => Outlet::Desktop,
            Self::Ios => Outlet::Ios,
            Self::Android => Outlet::Android,
            Self::Web => Outlet::Web,
        }
    }
}

#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewDevice {
    pub platform: Platform,
    /// The APNs or FCM token, for phones.
    pub push_token: Option<String>,
    /// Which APNs an iOS token is for. The default is the provider's.
    pub environment: Option<Environment>,
    /// For a browser: its `PushSubscription`, as `toJSON()` gives it.
    pub subscription: Option<Subscription>,
    /// Your own id for this copy of the app. Registering it again replaces its token.
    pub installation: Option<String>,
    /// A label for people to tell devices apart.
    pub name: Option<String>,
}

/// A device that passed every check.
#[derive(Debug, Clone)]
pub struct Enrolment {
    pub platform: Platform,
    pub push: Option<PushAddress>,
    pub installation: Option<String>,
    pub name: Option<String>,
}

impl NewDevice {
    pub fn normalised(self, private_endpoints: bool) -> Checked<Enrolment> {
        let Self { platform, push_token, environment, subscription, installation, name } = self;
        name.iter().try_for_each(|name| input::name("name", name))?;
        installation.iter().try_for_each(|id| input::name("installation", id))?;
        let push = PushSettings { push_token, environment, subscription }
            .into_address(platform, private_endpoints)?;
        Ok(Enrolment { platform, push, installation, name })
    }
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Device {
    pub id: DeviceId,
    pub platform: Platform,
    pub name: Option<String>,
    /// For a browser, its endpoint.
    pub push_token: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub environment: Option<Environment>,
    pub installation: Option<String>,
    /// The device whose inbox link signed this browser in. They are revoked together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<DeviceId>,
    pub connected: bool,
    /// When it last connected or disconnected.
    pub last_seen_at: Option<Moment>,
    pub created_at: Moment,
    /// That of the feed's latest entry about it.
    pub version: i64,
}

/// Whom a device token speaks for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Bearer {
    pub app: AppId,
    pub user: UserKey,
    pub device: DeviceId,
    pub platform: Platform,
}
