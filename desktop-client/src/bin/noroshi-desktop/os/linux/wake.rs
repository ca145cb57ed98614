//! The end of sleep, without a timer that would wake an idle program.

use anyhow::Result;
use futures_util::StreamExt;
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create, timerfd_settime,
};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use zbus::connection::Builder;
use zbus::{MatchRule, MessageStream};

/// Either source is enough, so one that is missing is no error.
pub(crate) async fn on_wake(react: impl Fn()) {
    let _ = tokio::join!(by_logind(&react), by_clock(&react));
}

async fn by_logind(react: &impl Fn()) -> Result<()> {
    let rule = MatchRule::builder()
        .msg_type(zbus::message::Type::Signal)
        .sender("org.freedesktop.login1")?
        .interface("org.freedesktop.login1.Manager")?
        .member("PrepareForSleep")?
        .build();
    let mut signals =
        MessageStream::for_match_rule(rule, &super::connect(Builder::system()).await?, None).await?;
    while let Some(signal) = signals.next().await {
        let falling_asleep: bool = signal?.body().deserialize()?;
        if !falling_asleep {
            react();
        }
    }
    Ok(())
}

/// The kernel cancels this timer whenever the wall clock jumps, as it does on waking.
async fn by_clock(react: &impl Fn()) -> Result<()> {
    let timer = timerfd_create(TimerfdClockId::Realtime, TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC)?;
    let never =
        Itimerspec { it_interval: Timespec::default(), it_value: Timespec { tv_sec: 1 << 33, tv_nsec: 0 } };
    timerfd_settime(&timer, TimerfdTimerFlags::ABSTIME | TimerfdTimerFlags::CANCEL_ON_SET, &never)?;
    // It is read like a pipe, and tokio has no safe type for other descriptors.
    let mut timer = pipe::Receiver::from_owned_fd_unchecked(timer)?;
    loop {
        match timer.read_u64().await {
            Err(error) if error.raw_os_error() != Some(rustix::io::Errno::CANCELED.raw_os_error()) => {
                return Err(error.into());
            }
            _ => react(),
        }
    }
}
