//! Rate limits: for a provider as a whole, and for each mail domain or push service behind it.

mod bucket;
mod presets;

use std::collections::{BTreeMap, HashMap};

pub use self::bucket::{Bucket, Rate};
use self::presets::PRESETS;
use crate::channel::{Lane, Queue};
use crate::input::{Checked, Invalid};
use crate::time::{Moment, Span};

/// Where a destination with no limit starts once it pushes back, and where it is free again.
const FIRST_SLOW_RATE: f64 = 10.0;
const FREE_RATE: f64 = 1000.0;
const SLOWEST_RATE: f64 = 0.1;
/// The deferrals of calls that were in flight together count as one.
const SLOWS_AT_MOST_EVERY: Span = Span::seconds(2);
const DOUBLES_EVERY: Span = Span::seconds(30);
const MAX_DESTINATIONS: usize = 10_000;

/// Messages a second, by destination. The domains of one mail service share a limit.
#[derive(Debug, Clone, Default)]
pub struct Limits(HashMap<String, (String, Rate)>);

impl Limits {
    /// The presets, and the operator's own rates by preset or domain.
    pub fn for_mail(rates: &BTreeMap<String, Rate>) -> Checked<Self> {
        let mut limits = HashMap::new();
        for &(service, usual, domains) in PRESETS {
            let rate = rates.get(service).copied().unwrap_or(Rate(usual));
            limits.extend(domains.split(' ').map(|domain| (domain.into(), (service.into(), rate))));
        }
        for (name, &rate) in
            rates.iter().filter(|(name, _)| PRESETS.iter().all(|(service, ..)| service != name))
        {
            let domain = idna::domain_to_ascii_strict(name).ok().filter(|domain| domain.contains('.'));
            let domain = domain.ok_or_else(|| {
                let services: Vec<_> = PRESETS.iter().map(|(service, ..)| *service).collect();
                Invalid::new(name, format!("is neither a domain nor one of {}", services.join(", ")))
            })?;
            limits.insert(domain.clone(), (domain, rate));
        }
        Ok(Self(limits))
    }

    fn of<'a>(&'a self, domain: &'a str) -> (&'a str, Option<Rate>) {
        self.0.get(domain).map_or((domain, None), |(group, rate)| (group, Some(*rate)))
    }
}

/// Gives a message that is over its destination's limit a later time, so that it waits in the
/// database and holds up no other destination.
pub struct Pacer {
    limits: Limits,
    destinations: HashMap<String, Destination>,
}

#[derive(Default)]
struct Destination {
    bucket: Bucket,
    /// The rate that it was cut to, and when.
    slowed: Option<(f64, Moment)>,
    /// The last time given to each queue. Each has its own, so that no app waits behind another.
    booked: HashMap<Queue, f64>,
}

impl Destination {
    fn rate(&self, limit: Option<Rate>, now: Moment) -> Option<Rate> {
        let recovered =
            self.slowed.map(|(rate, since)| rate * ((now - since).0 as f64 / DOUBLES_EVERY.0 as f64).exp2());
        recovered.filter(|&rate| rate < limit.map_or(FREE_RATE, |limit| limit.0)).map(Rate).or(limit)
    }
}

impl Pacer {
    pub fn new(limits: Limits) -> Self {
        Self { limits, destinations: HashMap::new() }
    }

    /// `None` means to send it now. `senders` share the limits, and `jitter` is from 0 to 1.
    pub fn postpone(
        &mut self,
        domain: &str,
        queue: Queue,
        senders: usize,
        now: Moment,
        jitter: f64,
    ) -> Option<Moment> {
        let (group, limit) = self.limits.of(domain);
        if limit.is_some() && !self.destinations.contains_key(group) {
            self.destinations.insert(group.into(), Destination::default());
        }
        let destination = self.destinations.get_mut(group)?;
        let (rate, lane) = (destination.rate(limit, now)?.shared_by(senders), queue.stream.lane);
        if destination.bucket.take(1, rate, lane, now) == 1 {
            return None;
        }
        // A bounded wait, because the rate may have risen by then, or those ahead been canceled.
        let horizon = if lane == Lane::Urgent { 5e3 } else { 300e3 };
        let (last, earliest) = (
            destination.booked.entry(queue).or_default(),
            destination.bucket.ready_at(rate, lane).max(now + Span(50)),
        );
        let slot = (*last + rate.interval()).max(earliest.0 as f64);
        if slot > now.0 as f64 + horizon {
            return Some(now + Span((horizon * (1.0 + jitter)) as i64));
        }
        *last = slot;
        Some(Moment(slot.ceil() as i64))
    }

    /// Halves the rate for a destination that pushed back. It doubles again as time passes.
    pub fn slow_down(&mut self, domain: &str, now: Moment) {
        if self.destinations.len() >= MAX_DESTINATIONS {
            self.destinations.retain(|_, it| it.slowed.is_some_and(|(_, since)| now - since < DOUBLES_EVERY));
        }
        let (group, limit) = self.limits.of(domain);
        let destination = self.destinations.entry(group.into()).or_default();
        if destination.slowed.is_none_or(|(_, since)| now - since >= SLOWS_AT_MOST_EVERY) {
            let halved = destination.rate(limit, now).map_or(FIRST_SLOW_RATE, |rate| rate.0 / 2.0);
            destination.slowed = Some((halved.max(SLOWEST_RATE), now));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;
    use std::collections::BinaryHeap;

    use proptest::prelude::*;

    use super::*;
    use crate::channel::Outlet;
    use crate::id::AppId;

    const START: Moment = Moment(1_000_000);

    fn pacer(gmail: f64) -> Pacer {
        Pacer::new(Limits::for_mail(&[("gmail".into(), Rate(gmail))].into()).unwrap())
    }

    fn queue(app: i64, lane: Lane) -> Queue {
        Queue::new(AppId(app), Outlet::Email, lane)
    }

    /// Plays the timer. Gives the milliseconds until each was sent, and how many were looked at.
    fn drain(pacer: &mut Pacer, domain: &str, count: usize, start: Moment) -> (Vec<i64>, usize) {
        let (mut due, mut sent, mut looks) = (BinaryHeap::from(vec![Reverse(start); count]), Vec::new(), 0);
        while let Some(Reverse(now)) = due.pop() {
            looks += 1;
            match pacer.postpone(domain, queue(1, Lane::Normal), 1, now, (looks % 97) as f64 / 97.0) {
                Some(later) => due.push(Reverse(later)),
                None => sent.push((now - start).0),
            }
        }
        (sent, looks)
    }

    #[test]
    fn a_backlog_holds_up_neither_other_domains_nor_other_apps_nor_urgent_mail() {
        let mut pacer = pacer(10.0);
        let mut ask = |domain, queue| pacer.postpone(domain, queue, 1, START, 0.0);
        let last = (0..1000).map(|_| ask("gmail.com", queue(1, Lane::Normal))).last().flatten();
        assert!(last > Some(START + Span::seconds(90)));
        assert!(ask("googlemail.com", queue(1, Lane::Normal)) > last);
        assert!(ask("gmail.com", queue(2, Lane::Normal)).unwrap() < START + Span::seconds(1));
        assert_eq!(
            (ask("example.com", queue(1, Lane::Normal)), ask("gmail.com", queue(1, Lane::Urgent))),
            (None, None)
        );
    }

    #[test]
    fn a_domain_that_pushes_back_is_slowed_and_recovers() {
        let mut pacer = pacer(10.0);
        (0..20).for_each(|_| pacer.slow_down("example.com", START));
        let slow = *drain(&mut pacer, "example.com", 50, START).0.last().unwrap();
        assert!((4000..5500).contains(&slow), "{slow}");
        assert_eq!(drain(&mut pacer, "example.com", 5000, START + Span::minutes(4)).0.last(), Some(&0));
    }

    #[test]
    fn a_misspelt_preset_is_named() {
        assert_eq!(Limits::for_mail(&[("gmial".into(), Rate(1.0))].into()).unwrap_err().field, "gmial");
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, ..crate::seeded() })]
        #[test]
        fn a_backlog_drains_at_the_rate_and_is_put_off_about_once(rate in 5.0..200.0, count in 1..1000_usize) {
            let (sent, looks) = drain(&mut pacer(rate), "gmail.com", count, START);
            for (index, &at) in sent.iter().enumerate() {
                prop_assert!(index as f64 <= rate * (at as f64 / 1000.0 + 0.36));
            }
            prop_assert!(sent[count - 1] as f64 <= count as f64 / rate * 1000.0 + 100.0);
            prop_assert!(looks <= 2 * count + 5);
        }
    }
}
