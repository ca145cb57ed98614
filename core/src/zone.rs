//! Time zones, from the bundled list, so that every node knows the same ones.

use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::tz::{TimeZone, TimeZoneDatabase};

use crate::input::{self, Checked, Invalid};
use crate::time::Moment;

/// For a user who has none.
pub const DEFAULT: &str = "UTC";

pub(crate) static ALL: LazyLock<Vec<(String, TimeZone)>> = LazyLock::new(|| {
    TimeZoneDatabase::bundled().available().map(|name| (name.to_string(), get(Some(name.as_str())))).collect()
});

/// The name in its stored form.
pub fn checked(field: &str, name: &str) -> Checked<String> {
    input::name(field, name)?;
    let zone = TimeZoneDatabase::bundled().get(name).ok();
    zone.and_then(|zone| zone.iana_name().map(String::from))
        .ok_or_else(|| Invalid::new(field, format!("`{name}` is not an IANA zone such as Asia/Tokyo")))
}

pub(crate) fn get(name: Option<&str>) -> TimeZone {
    name.and_then(|name| TimeZoneDatabase::bundled().get(name).ok()).unwrap_or(TimeZone::UTC)
}

pub(crate) fn instant(time: Moment) -> Timestamp {
    Timestamp::from_millisecond(time.0).unwrap_or(Timestamp::MAX)
}
