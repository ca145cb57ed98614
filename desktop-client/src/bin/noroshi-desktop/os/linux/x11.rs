//! What an X server knows of the person's input.

use std::time::Duration;

use x11rb::connection::Connection;
use x11rb::protocol::screensaver::{ConnectionExt as _, State};
use x11rb::protocol::sync::{ConnectionExt as _, CreateAlarmAux, Int64, TESTTYPE, VALUETYPE};
use x11rb::rust_connection::RustConnection;

/// Whether the screen is blanked, and the milliseconds since the last input. It blocks.
pub(super) fn idleness() -> Option<(bool, u64)> {
    let (x11, screen) = connect()?;
    let info = x11.screensaver_query_info(x11.setup().roots.get(screen)?.root).ok()?.reply().ok()?;
    Some((State::from(info.state) == State::ON, info.ms_since_user_input.into()))
}

/// Blocks for as long as the server runs, and reacts to the first input after each absence.
pub(super) fn on_return(away_after: Duration, react: impl Fn()) -> Option<()> {
    let (x11, _) = connect()?;
    x11.sync_initialize(3, 1).ok()?.reply().ok()?;
    let counters = x11.sync_list_system_counters().ok()?.reply().ok()?.counters;
    let alarm = CreateAlarmAux::new()
        .counter(counters.iter().find(|it| it.name == b"IDLETIME")?.counter)
        .value_type(VALUETYPE::ABSOLUTE)
        .value(Int64 { hi: 0, lo: away_after.as_millis().try_into().ok()? })
        .test_type(TESTTYPE::NEGATIVE_TRANSITION)
        .delta(Int64::default());
    x11.sync_create_alarm(x11.generate_id().ok()?, &alarm).ok()?.check().ok()?;
    loop {
        x11.wait_for_event().ok()?;
        react();
    }
}

fn connect() -> Option<(RustConnection, usize)> {
    // Under Wayland, X sees only the input to its own windows.
    std::env::var_os("WAYLAND_DISPLAY").is_none().then(|| x11rb::connect(None).ok())?
}
