//! Fetches of a mail's pixel and links.

use std::collections::BTreeMap;

use noroshi_core::engagement::Fetch;
use noroshi_core::id::DeliveryId;
use noroshi_core::report::ReportKind;

use crate::commit::{Job, Rank, Tx};
use crate::{Result, Store, deliveries, recipients};

impl Store {
    /// The reader does not wait for the write.
    pub fn count_fetch(&self, delivery: DeliveryId, fetch: Fetch) -> Result<()> {
        self.commit_later(Fetched(delivery, fetch))
    }
}

struct Fetched(DeliveryId, Fetch);

impl Job for Fetched {
    type Output = ();
    const RANK: Rank = Rank::Results;
    const BATCH: usize = 1024;
    const LIMIT: usize = 50_000;

    fn run(tx: &mut Tx, jobs: &[Self]) -> Result<Vec<()>> {
        let (mut fetches, mut read, now) = (BTreeMap::<_, Vec<_>>::new(), Vec::new(), tx.now);
        jobs.iter().for_each(|&Self(delivery, fetch)| fetches.entry(delivery).or_default().push(fetch));
        deliveries::change(tx, fetches.keys().copied(), |it| {
            for &fetch in &fetches[&it.id] {
                read.extend(
                    it.engagement.count(fetch, it.called_at.unwrap_or(now), now).then_some(it.recipient),
                );
            }
        })?;
        for &(id, user) in &read {
            crate::reports::tell_read(tx, id, user, None);
        }
        recipients::change(tx, read, |_, plan, standing| {
            standing.hear(plan, &ReportKind::Clicked(None), false, now)
        })?;
        Ok(vec![(); jobs.len()])
    }
}
