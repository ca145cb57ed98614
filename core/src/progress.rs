//! One recipient's way along a route: which legs have had their turn, and when to look again.
//!
//! A publish and the timer both call [`Progress::advance`], so there is one set of fallback rules.
//! Only acknowledgements stop a step. Presence can bring it forward, and an outage can put it off.

mod plan;
#[cfg(test)]
mod tests;

pub use self::plan::{Marks, Plan};
use crate::cap::Usage;
use crate::category::Limits;
use crate::channel::{Channel, Outlet, Priority};
use crate::delivery::Reason;
use crate::id::DeviceId;
use crate::quiet::QuietHours;
use crate::route::{Leg, Unless};
use crate::time::{Moment, Span};

/// Waits before each look at a notification that no desktop has acknowledged.
const RESEND_WAITS: [Span; 4] = [Span::seconds(5), Span::seconds(10), Span::seconds(20), Span::seconds(40)];

/// Where a notification stands in its recipient's inbox. The numbers are stored.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Inbox {
    /// Never shown there, or taken back.
    #[default]
    Absent = 0,
    /// No device has acknowledged it.
    Waiting = 1,
    Unread = 2,
    Read = 3,
    /// In the list and unread, but not for desktops to show.
    Listed = 4,
}

/// What became of a leg when its turn came. The letters are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Turn {
    Started = b's',
    OptedOut = b'o',
    NoAddress = b'a',
    Confirmed = b'c',
    Capped = b'f',
    /// It waits in a digest.
    Gathered = b'g',
    Digested = b'd',
    /// Its digest went without it.
    ReadMeanwhile = b'r',
}

impl Turn {
    pub const ALL: [Self; 8] = [
        Self::Started,
        Self::OptedOut,
        Self::NoAddress,
        Self::Confirmed,
        Self::Capped,
        Self::Gathered,
        Self::Digested,
        Self::ReadMeanwhile,
    ];
}

/// When the recipient first got the notification, by each standard that a step can ask for.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Evidence {
    pub sent_at: Option<Moment>,
    pub confirmed_at: Option<Moment>,
    pub read_at: Option<Moment>,
}

impl Evidence {
    pub fn meets(self, unless: Unless) -> Option<Moment> {
        let weakest_first = [self.sent_at, self.confirmed_at, self.read_at];
        weakest_first[unless as usize..].iter().flatten().min().copied()
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Progress {
    /// One for each leg so far.
    pub turns: Vec<Turn>,
    pub inbox: Inbox,
    pub resends: usize,
    /// In place of the plan's, once quiet hours have put it off.
    pub start: Option<Moment>,
    pub evidence: Evidence,
    /// Why and when the rest of the route was given up.
    pub ended: Option<(Reason, Moment)>,
    /// When to advance again. `None` means that nothing is left to do.
    pub due: Option<Moment>,
}

/// How a recipient can be reached right now.
#[derive(Debug, Clone, Default)]
pub struct Reach {
    /// A bare address or a list's row, which nobody can sign in as.
    pub no_inbox: bool,
    pub email: bool,
    pub phone: bool,
    pub push: Vec<(DeviceId, Outlet)>,
    /// The channels that are off for this notification's category.
    pub opted_out: Vec<Channel>,
    pub desktop: Seen,
    pub zone: Option<String>,
    pub quiet_hours: Option<QuietHours>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Seen {
    #[default]
    Never,
    Last(Moment),
    /// Connected, as far as anyone knows.
    Now,
}

/// What the deliveries already handed to providers may still lead to.
#[derive(Debug, Clone, Copy, Default)]
pub struct Prospects {
    pub may_be_sent: bool,
    pub may_be_confirmed: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Situation<'a> {
    pub now: Moment,
    /// `None` once the user is deleted.
    pub reach: Option<&'a Reach>,
    pub prospects: Prospects,
    /// Until when an outage of ours may be what keeps the desktop from answering.
    pub excused_until: Option<Moment>,
    pub limits: Limits<'a>,
}

/// What may keep a notification out of a digest as that closes.
#[derive(Debug, Clone, Copy, Default)]
pub struct Meanwhile {
    pub unread_only: bool,
    pub opted_out: bool,
    /// Of those that it went out in on other channels.
    pub other_digests: Evidence,
}

/// What the caller must now do.
#[derive(Debug, Default, PartialEq)]
pub struct Effects {
    /// Send the notification to the recipient's desktops.
    pub show: bool,
    pub deliveries: Vec<NewDelivery>,
    /// The legs to put into digests.
    pub gathered: Vec<usize>,
}

#[derive(Debug, PartialEq)]
pub struct NewDelivery {
    pub leg: usize,
    pub outlet: Outlet,
    pub device: Option<DeviceId>,
}

impl Reach {
    pub fn has(&self, channel: Channel) -> bool {
        match channel {
            // Also without a device: one that signs in before the expiry gets it by replay.
            Channel::Desktop => !self.no_inbox,
            Channel::Push => !self.push.is_empty(),
            Channel::Sms => self.phone,
            Channel::Email => self.email,
        }
    }
}

impl Progress {
    pub fn advance(&mut self, plan: &Plan, situation: Situation, usage: &mut Usage) -> Effects {
        let Situation { now, mut prospects, limits, .. } = situation;
        let mut effects = Effects::default();
        self.due = None;
        if self.ended.is_some() {
            return effects;
        }
        let Some(reach) = situation.reach else { return self.end(Reason::UserDeleted, now) };
        if now >= plan.expires {
            return self.end(Reason::TtlElapsed, now);
        }
        if now < plan.start {
            self.due = Some(plan.start);
            return effects;
        }
        let quiet_until = plan.quiet_until(reach.quiet_hours, reach.zone.as_deref(), now);
        if self.inbox == Inbox::Waiting {
            effects.show =
                reach.desktop == Seen::Now && self.resends < RESEND_WAITS.len() && quiet_until.is_none();
            // A desktop that connects later gets it by replay.
            self.resends = if effects.show { self.resends + 1 } else { RESEND_WAITS.len() };
        }
        if plan.marks.fans_out && reach.desktop != Seen::Now {
            // For a million absent people, a look each would cost as much as the broadcast.
            self.resends = RESEND_WAITS.len();
        }
        let mut next_turn = None;
        while let Some(leg) = plan.route.legs().get(self.turns.len()) {
            if leg.unless.is_some_and(|unless| self.evidence.meets(unless).is_some()) {
                self.turns.push(Turn::Confirmed);
                continue;
            }
            // What waits in a digest can be read in the inbox.
            prospects.may_be_confirmed |= self.turns.contains(&Turn::Gathered);
            let mut at = self.turn_time(leg, plan, reach.desktop, Situation { prospects, ..situation });
            // A digest minds the quiet hours when it closes.
            if let Some(until) = quiet_until.filter(|_| at <= now && limits.digest_for(leg.channel).is_none())
            {
                // Later steps keep their distance from this one.
                (self.start, at) = (Some(until - leg.after), until);
            }
            if at > now {
                next_turn = Some(at.min(plan.expires));
                break;
            }
            let turn = if reach.opted_out.contains(&leg.channel) && !plan.marks.required {
                Turn::OptedOut
            } else {
                self.take_turn(leg, reach, situation, usage, &mut effects)
            };
            // A push may be cut short, and what was held back must still be found.
            let worth_listing = matches!(
                (leg.channel, turn),
                (Channel::Push, Turn::Started) | (_, Turn::Capped | Turn::Gathered)
            );
            if worth_listing && self.inbox == Inbox::Absent && !plan.silent && !reach.no_inbox {
                self.inbox = Inbox::Listed;
            }
            self.turns.push(turn);
            prospects.may_be_sent |= !effects.deliveries.is_empty();
            prospects.may_be_confirmed |= effects.deliveries.iter().any(|new| new.outlet.can_confirm());
        }
        let next_look = (self.inbox == Inbox::Waiting).then(|| {
            RESEND_WAITS.get(self.resends).map_or(plan.expires, |&wait| plan.expires.min(now + wait))
        });
        self.due = next_turn.into_iter().chain(next_look).min();
        effects
    }

    /// Gives the rest of the route up, and takes the notification out of the inbox.
    pub fn withdraw(&mut self, reason: Reason, now: Moment) {
        (self.ended, self.inbox, self.due) = (self.ended.or(Some((reason, now))), Inbox::Absent, None);
    }

    /// For when the digest that holds a leg closes. Says whether the leg goes out in it.
    pub fn leave_digest(&mut self, plan: &Plan, leg: usize, since: Meanwhile, now: Moment) -> bool {
        if self.ended.is_none() && now >= plan.expires {
            self.due = None;
            self.end(Reason::TtlElapsed, now);
        }
        let unless = plan.route.legs()[leg].unless;
        let read = self.evidence.read_at.or(since.other_digests.read_at).is_some();
        self.turns[leg] = match unless.and_then(|unless| self.evidence.meets(unless)) {
            _ if self.ended.is_some() => return false,
            Some(_) => Turn::Confirmed,
            None if since.opted_out => Turn::OptedOut,
            None if since.unread_only && read
                || unless.is_some_and(|it| since.other_digests.meets(it).is_some()) =>
            {
                Turn::ReadMeanwhile
            }
            None => Turn::Digested,
        };
        self.turns[leg] == Turn::Digested
    }

    /// For when a provider's work has ended, which may stop later steps or bring them forward.
    pub fn wake(&mut self, now: Moment) {
        self.due = self.due.map(|_| now);
    }

    /// Whether an ack would leave legs to run.
    pub fn outlives_ack(&self, plan: &Plan) -> bool {
        let remaining = plan.route.legs().iter().skip(self.turns.len());
        remaining.into_iter().any(|leg| matches!(leg.unless, None | Some(Unless::Read)))
    }

    fn turn_time(&self, leg: &Leg, plan: &Plan, seen: Seen, situation: Situation) -> Moment {
        let Some(unless) = leg.unless else { return plan.start };
        let on_time = self.start.unwrap_or(plan.start) + leg.after;
        let on_desktop = matches!(self.inbox, Inbox::Waiting | Inbox::Unread);
        let prospects = situation.prospects;
        let worth_the_wait = match unless {
            Unless::Read => true,
            Unless::Delivered => prospects.may_be_confirmed,
            Unless::Sent => prospects.may_be_confirmed || prospects.may_be_sent,
        };
        let at = match seen {
            _ if worth_the_wait => on_time,
            Seen::Now if on_desktop => on_time,
            Seen::Last(last) if on_desktop => on_time.min(last + leg.after),
            _ => plan.start,
        };
        match situation.excused_until {
            Some(until) if on_desktop && plan.priority != Priority::Critical => at.max(until),
            _ => at,
        }
    }

    fn take_turn(
        &mut self,
        leg: &Leg,
        reach: &Reach,
        Situation { now, limits, .. }: Situation,
        usage: &mut Usage,
        effects: &mut Effects,
    ) -> Turn {
        let (index, channel) = (self.turns.len(), leg.channel);

        if !reach.has(channel) {
            return Turn::NoAddress;
        }
        if limits.digest_for(channel).is_some() {
            effects.gathered.push(index);
            return Turn::Gathered;
        }
        // A cap must not turn a toast into an email.
        let stands_in_for_capped = leg.unless.is_some()
            && self.turns.contains(&Turn::Capped)
            && !self.turns.contains(&Turn::Started);
        if stands_in_for_capped || usage.admit(limits.caps(), channel, now).is_err() {
            return Turn::Capped;
        }
        let mut deliver =
            |outlet, device| effects.deliveries.push(NewDelivery { leg: index, outlet, device });
        match channel {
            Channel::Desktop => (self.inbox, effects.show) = (Inbox::Waiting, true),
            Channel::Email => deliver(Outlet::Email, None),
            Channel::Sms => deliver(Outlet::Sms, None),
            Channel::Push => reach.push.iter().for_each(|&(device, outlet)| deliver(outlet, Some(device))),
        }
        Turn::Started
    }

    fn end(&mut self, reason: Reason, now: Moment) -> Effects {
        self.ended = Some((reason, now));
        if self.inbox == Inbox::Waiting {
            self.inbox = Inbox::Absent;
        }
        Effects::default()
    }
}
