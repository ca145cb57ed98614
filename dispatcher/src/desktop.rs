//! The desktop channel: finds each user's gateways and passes the frame on, without the database.

use noroshi_bus::{Bus, Reader};

/// What is lost here comes again by a resend, or by replay when the gateway recovers.
pub(crate) async fn route(mut stream: Reader, bus: Bus) {
    loop {
        if let Err(error) = async { bus.route(&stream.parcels().await?).await }.await {
            tracing::debug!(%error, "desktop frames were left for the timer");
        }
    }
}
