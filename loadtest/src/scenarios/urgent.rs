//! Another app's urgent messages, timed while something large is under way.

use std::sync::Arc;

use anyhow::Result;

use crate::Report;
use crate::audience::{Audience, route_through};
use crate::fleet::Fleet;
use crate::publishers::{Pace, Shape, publish};
use crate::simulators::Kind;
use crate::site::Site;

/// The server needs this provider.
pub(super) const PROVIDER: Kind = Kind::Twilio;
const PER_SECOND: u32 = 50;

/// Its messages are texts, which take two transactions to leave, or go to desktops where texts are captured.
pub(super) struct Bystander {
    pub(super) audience: Audience,
    _fleet: Option<Fleet>,
}

impl Bystander {
    pub(super) async fn enrol(site: &Arc<Site>) -> Result<Self> {
        let (mut audience, mut fleet) = (Audience::enrol(site, "bystander", 10).await?, None);
        if site.own.is_some() {
            audience.reach_through(PROVIDER, |_| false).await?;
            audience.routes = vec![route_through(PROVIDER)];
        } else {
            fleet = Some(Fleet::connected(&audience).await?);
        }
        audience.routes[0] += r#","priority":"high""#;
        Ok(Self { audience, _fleet: fleet })
    }

    pub(super) async fn during<T>(
        &self,
        report: &mut Report,
        step: &str,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let pace = Pace::rate(PER_SECOND);
        let work = async {
            let _stop = pace.stop.clone().drop_guard();
            work.await
        };
        let ((), result) = tokio::try_join!(
            publish(&self.audience, Shape { retry: true, ..Shape::batches(64, 1) }, pace.clone()),
            work
        )?;
        self.audience.drain().await?;
        let latencies = self.audience.ledger.take_latencies();
        report.add(
            format!("{step}_urgent_p99_ms"),
            (!latencies.is_empty()).then(|| latencies.value_at_quantile(0.99) as f64 / 1e3),
        );
        Ok(result)
    }
}
