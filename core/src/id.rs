//! Identifiers. Those that nodes mint are 63 bits: milliseconds, a counter and the node's slot.

use std::fmt;
use std::str::FromStr;
use std::sync::atomic::{AtomicI64, Ordering};

use crate::time::Moment;

macro_rules! integer_id {
    ($($(#[$meta:meta])* $name:ident;)+) => {$(
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $(#[$meta])*
        pub struct $name(pub i64);
    )+};
}

integer_id! {
    #[derive(serde::Serialize, serde::Deserialize)]
    AppId;
    /// A user's row. Never reused, so a new user cannot inherit a deleted one's inbox.
    #[derive(serde::Serialize, serde::Deserialize)]
    UserKey;
    /// One run of one server process.
    NodeId;
    ConnectionId;
    /// One import's worth of a recipient list.
    ListId;
    #[derive(utoipa::ToSchema)]
    #[schema(value_type = String, example = "job_03af1c2d40000c01")]
    JobId;
    #[derive(utoipa::ToSchema)]
    #[schema(value_type = String, example = "src_03af1c2d40001001")]
    SourceId;
    #[derive(utoipa::ToSchema)]
#[schema(value_type = String, example = "dlv_03af1c2d40000801")]
    DeliveryId;
    #[derive(utoipa::ToSchema)]
    #[schema(value_type = String, example = "ntf_03af1c2d40000001")]
    NotificationId;
    #[derive(utoipa::ToSchema)]
    #[schema(value_type = String, example = "dev_03af1c2d40000401")]
    DeviceId;
}

impl UserKey {
    /// The recipient of a publish to a bare address.
    pub const NOBODY: Self = Self(0);

    /// Not so for a bare address or a list's row, which have no inbox, devices or caps.
    pub fn is_user(self) -> bool {
        (1..FIRST_ROW).contains(&self.0)
    }

    /// For a list's row, its line in the file.
    pub fn line(self) -> Option<u32> {
        (self.0 >= FIRST_ROW).then_some((self.0 % LINES) as u32)
    }
}

/// Lists' rows are recipients too. Their keys lie above all users', in one range for each list.
const FIRST_ROW: i64 = 1 << 52;
const LINES: i64 = 1 << 31;

impl ListId {
    pub fn of(row: UserKey) -> Self {
        Self((row.0 - FIRST_ROW) / LINES)
    }

    pub fn row(self, line: u32) -> UserKey {
        UserKey(FIRST_ROW + self.0 * LINES + i64::from(line).min(LINES - 1))
    }

    /// Its rows' keys lie strictly between these.
    pub fn bounds(self) -> (UserKey, UserKey) {
        (self.row(0), Self(self.0 + 1).row(0))
    }
}

macro_rules! public_id {
    ($name:ident, $prefix:literal) => {
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, concat!($prefix, "{:016x}"), self.0)
            }
        }

        impl FromStr for $name {
            type Err = &'static str;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.strip_prefix($prefix)
                    .filter(|digits| digits.len() == 16)
                    .and_then(|digits| i64::from_str_radix(digits, 16).ok())
                    .map(Self)
                    .ok_or(concat!("expected an id that starts with ", $prefix))
            }
        }

        string_form!($name);
    };
}

public_id!(NotificationId, "ntf_");
public_id!(DeviceId, "dev_");
public_id!(DeliveryId, "dlv_");
public_id!(JobId, "job_");
public_id!(SourceId, "src_");

const EPOCH: i64 = 1_767_225_600_000;
const COUNTER_BITS: u32 = 12;
const SLOT_BITS: u32 = 10;
/// How many nodes can mint at once.
pub const SLOTS: i64 = 1 << SLOT_BITS;

impl NotificationId {
    pub fn minted_at(self) -> Moment {
        Moment((self.0 >> (COUNTER_BITS + SLOT_BITS)) + EPOCH)
    }

    /// Below every id from that time on.
    pub fn first_at(time: Moment) -> Self {
        Self((time.0 - EPOCH).max(0).saturating_mul(1 << (COUNTER_BITS + SLOT_BITS)))
    }
}

/// Mints ids that only grow, even when the clock steps back.
pub struct Mint {
    slot: i64,
    last: AtomicI64,
}

impl Mint {
    pub fn new(node: NodeId) -> Self {
        Self { slot: node.0 % SLOTS, last: AtomicI64::new(0) }
    }

    pub fn next(&self, now: Moment) -> i64 {
        self.last.fetch_max((now.0 - EPOCH) << COUNTER_BITS, Ordering::Relaxed);
        (self.last.fetch_add(1, Ordering::Relaxed) + 1) << SLOT_BITS | self.slot
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn ids_grow_and_differ_between_nodes_whatever_the_clock_does(
            offsets in prop::collection::vec(0..5_i64, 1..200),
        ) {
            let (here, there) = (Mint::new(NodeId(1)), Mint::new(NodeId(2)));
            let mut last = 0;
            for offset in offsets {
                let now = Moment(EPOCH + 1000 + offset);
                let id = here.next(now);
                prop_assert!(id > last);
                prop_assert_ne!(id % SLOTS, there.next(now) % SLOTS);
                prop_assert_eq!(NotificationId(id).to_string().parse(), Ok(NotificationId(id)));
                last = id;
            }
        }
    }
}
