//! Moves recipients along their routes under their app's limits, and stores the work that follows.

use noroshi_core::cap::Usage;
use noroshi_core::id::UserKey;
use noroshi_core::progress::{Progress, Situation, Turn};
use noroshi_core::time::Span;

use crate::Result;
use crate::caps::Usages;
use crate::categories::Categories;
use crate::commit::Tx;
use crate::digests::Gathering;
use crate::log::{Head, NewDeliveries};

pub(crate) struct Mover<'a> {
    categories: &'a Categories,
    usages: Usages,
    deliveries: NewDeliveries,
    gathering: Gathering<'a>,
}

impl<'a> Mover<'a> {
    /// Takes everyone who is about to be moved.
    pub(crate) fn new(
        tx: &mut Tx,
        categories: &'a Categories,
        all: impl Iterator<Item = (Head<'a>, UserKey)>,
    ) -> Result<Self> {
        let capped =
            all.filter(|(head, user)| user.is_user() && categories.limits(head).caps().next().is_some());
        let usages = Usages::lock(tx, capped.map(|(_, user)| user).collect())?;
        Ok(Self { categories, usages, deliveries: NewDeliveries::default(), gathering: Gathering::default() })
    }

    /// Says whether to show it on the user's desktops. Only users have caps and digests.
    pub(crate) fn advance(
        &mut self,
        head: &Head<'a>,
        user: UserKey,
        progress: &mut Progress,
        situation: Situation<'_>,
    ) -> bool {
        let limits = if user.is_user() { self.categories.limits(head) } else { Default::default() };
        let effects = progress.advance(
            head.plan,
            Situation { limits, ..situation },
            self.usages.of(user).unwrap_or(&mut Usage::default()),
        );
        self.deliveries.add(head, user, effects.deliveries);
        for leg in effects.gathered {
            let (channel, zone) = (
                head.plan.route.legs()[leg].channel,
                situation.reach.and_then(|reach| reach.zone.as_deref()),
            );
            // A fallback's digest leaves time for an earlier channel's to be seen.
            let step = &head.plan.route.legs()[leg];
            let follows = step.unless.is_some() && progress.turns[..leg].contains(&Turn::Gathered);
            let lag = if follows { step.after } else { Span::ZERO };
            limits.digest_for(channel).into_iter().for_each(|rule| {
                self.gathering.add(head, user, leg, rule, || rule.closes_at(zone, situation.now - lag) + lag)
            });
        }
        effects.show
    }

    pub(crate) fn save(self, tx: &mut Tx) -> Result<()> {
        self.usages.save(tx)?;
        self.deliveries.save(tx)?;
        self.gathering.save(tx)
    }
}
