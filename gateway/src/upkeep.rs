//! The gateway's background work: taking parcels off the bus, and making up for what it loses.

use std::sync::Arc;
use std::time::Duration;

use noroshi_bus::Reader;
use noroshi_core::outage::HEARTBEAT;
use noroshi_core::parcel::Parcel;

use crate::Shared;

/// 4,000 connections a second, which leaves the database room for new sign-ins.
const RESYNC_STEP: (usize, Duration) = (100, Duration::from_millis(25));

pub(crate) fn start(gateway: &Arc<Shared>, parcels: Reader) {
    let until_stopped = |work| gateway.stopping.clone().run_until_cancelled_owned(work);
    let work: [futures_util::future::BoxFuture<()>; 3] = [
        Box::pin(deliver(gateway.clone(), parcels)),
        Box::pin(resync(gateway.clone())),
        Box::pin(close_revoked(gateway.clone())),
    ];
    for work in work {
        tokio::spawn(until_stopped(work));
    }
}

async fn deliver(gateway: Arc<Shared>, mut parcels: Reader) {
    loop {
        match parcels.parcels().await {
            Ok(parcels) => parcels.iter().for_each(|parcel| gateway.registry.deliver(parcel)),
            Err(_) => gateway.presence.doubt(),
        }
    }
}

/// After Redis lost our presence, or other nodes may have taken us for dead, every connection is
/// put on record again and catches up.
async fn resync(gateway: Arc<Shared>) {
    let mut healthy_since = None;
    loop {
        let restored = tokio::time::timeout(HEARTBEAT.duration(), gateway.presence.restored()).await.is_ok();
        let recovered = gateway
            .store
            .healthy_since()
            .is_some_and(|now| healthy_since.replace(now).is_some_and(|before| before != now));
        if restored || recovered {
            for mailboxes in gateway.registry.all().chunks(RESYNC_STEP.0) {
                mailboxes.iter().for_each(|mailbox| mailbox.resync());
                tokio::time::sleep(RESYNC_STEP.1).await;
            }
        }
    }
}

/// For a revocation whose parcel was lost.
async fn close_revoked(gateway: Arc<Shared>) {
    loop {
        tokio::time::sleep(HEARTBEAT.duration()).await;
        for (user, device) in gateway.store.revoked_here().await.unwrap_or_default() {
            gateway.registry.deliver(&Parcel::revoke(user, device));
        }
    }
}
