use proptest::prelude::*;

use super::*;
use crate::category::Category;
use crate::route::tests::any_route;

const START: Moment = Moment(1_000_000);
const DEFAULT: &str = "desktop push email:60000:delivered";

fn at(seconds: i64) -> Moment {
    START + Span::seconds(seconds)
}

struct Run {
    category: Category,
    usage: Usage,
    plan: Plan,
    reach: Reach,
    progress: Progress,
    prospects: Prospects,
    excused_until: Option<Moment>,
    shown: Vec<Moment>,
    sent: Vec<(Outlet, Moment)>,
}

impl Run {
    fn new(route: &str, desktop: Seen) -> Self {
        Self {
            category: Category::default(),
            usage: Usage::default(),
            plan: Plan {
                route: route.parse().unwrap(),
                priority: Priority::Normal,
                silent: false,
                marks: Marks::default(),
                start: START,
                expires: at(3600),
            },
            reach: Reach { email: true, phone: true, desktop, ..Default::default() },
            progress: Progress { due: Some(START), ..Default::default() },
            prospects: Prospects::default(),
            excused_until: None,
            shown: Vec::new(),
            sent: Vec::new(),
        }
    }

    /// Plays the timer.
    fn until(mut self, seconds: i64) -> Self {
        while let Some(now) = self.progress.due.filter(|&due| due <= at(seconds)) {
            let (prospects, excused_until) = (self.prospects, self.excused_until);
            let effects = self.progress.advance(
                &self.plan,
                Situation {
                    now,
                    reach: Some(&self.reach),
                    prospects,
                    excused_until,
                    limits: Limits::new(&self.plan, None, Some(("c", &self.category))),
                },
                &mut self.usage,
            );
            assert!(self.progress.due.is_none_or(|due| due > now), "the timer would spin");
            self.shown.extend(effects.show.then_some(now));
            for new in effects.deliveries {
                self.prospects.may_be_sent = true;
                self.prospects.may_be_confirmed |= new.outlet.can_confirm();
                self.sent.push((new.outlet, now));
            }
        }
        self
    }

    fn acked(mut self, seconds: i64) -> Self {
        self.progress.evidence.confirmed_at = Some(at(seconds));
        if self.progress.inbox == Inbox::Waiting {
            self.progress.inbox = Inbox::Unread;
        }
        self
    }
}

#[test]
fn a_silent_socket_gets_resends_and_then_the_email() {
    let run = Run::new(DEFAULT, Seen::Now).until(4000);
    assert_eq!(run.shown, [at(0), at(5), at(15), at(35), at(60)]);
    assert_eq!(run.sent, [(Outlet::Email, at(60))]);
    assert_eq!(run.progress.ended, Some((Reason::TtlElapsed, at(3600))));
}

#[test]
fn an_ack_in_time_stops_the_email() {
    let run = Run::new(DEFAULT, Seen::Now).until(59).acked(59).until(4000);
    assert_eq!((run.sent, run.progress.ended), (vec![], None));
}

#[test]
fn absence_shortens_the_wait() {
    let email_at = |seen| Run::new(DEFAULT, seen).until(4000).sent;
    assert_eq!(email_at(Seen::Never), [(Outlet::Email, at(0))]);
    assert_eq!(email_at(Seen::Last(at(-600))), [(Outlet::Email, at(0))]);
    assert_eq!(email_at(Seen::Last(at(-20))), [(Outlet::Email, at(40))]);
}

#[test]
fn a_phone_app_is_worth_the_wait() {
    let mut run = Run::new(DEFAULT, Seen::Never);
    run.reach.push = vec![(DeviceId(1), Outlet::Ios), (DeviceId(2), Outlet::Android)];
    assert_eq!(
        run.until(4000).sent,
        [(Outlet::Ios, at(0)), (Outlet::Android, at(0)), (Outlet::Email, at(60))]
    );
}

#[test]
fn a_step_that_waits_for_a_read_ignores_acks_and_absence() {
    let run = Run::new("desktop sms:600000:read", Seen::Never).until(0);
    assert!(run.progress.outlives_ack(&run.plan));
    assert_eq!(run.acked(1).until(4000).sent, [(Outlet::Sms, at(600))]);
}

#[test]
fn an_outage_puts_off_all_but_critical_steps() {
    for (priority, expected) in [(Priority::High, 90), (Priority::Critical, 60)] {
        let mut run = Run::new(DEFAULT, Seen::Now);
        (run.plan.priority, run.excused_until) = (priority, Some(at(90)));
        assert_eq!(run.until(4000).sent, [(Outlet::Email, at(expected))]);
    }
}

#[test]
fn quiet_hours_put_the_whole_route_off_unless_it_is_critical() {
    for (priority, shown, mailed) in [(Priority::High, 800, 860), (Priority::Critical, 0, 60)] {
        let mut run = Run::new(DEFAULT, Seen::Now);
        run.plan.priority = priority;
        run.reach.quiet_hours = serde_json::from_str(r#"{"start":"23:00","end":"00:30"}"#).unwrap();
        let run = run.until(4000);
        assert_eq!((run.shown[0], run.sent), (at(shown), vec![(Outlet::Email, at(mailed))]));
    }
}

#[test]
fn a_capped_notification_is_listed_and_does_not_fall_back() {
    let mut first = Run::new(DEFAULT, Seen::Now);
    first.category = serde_json::from_str(r#"{"cap":{"limit":1,"per":"1h"}}"#).unwrap();
    let Run { category, usage, .. } = first.until(0);
    let second = Run { category, usage, ..Run::new(DEFAULT, Seen::Now) }.until(4000);
    assert_eq!(
        (second.progress.turns, second.progress.inbox),
        (vec![Turn::Capped, Turn::NoAddress, Turn::Capped], Inbox::Listed)
    );
}

fn any_seen() -> impl Strategy<Value = Seen> {
    prop_oneof![Just(Seen::Never), Just(Seen::Now), (-400..0_i64).prop_map(|ago| Seen::Last(at(ago)))]
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn every_route_finishes_with_each_leg_tried_once_and_never_late(route in any_route(), seen in any_seen()) {
        let run = Run::new(&route.to_string(), seen).until(4000);
        prop_assert_eq!(run.progress.due, None);
        prop_assert_eq!(run.progress.turns.len(), route.legs().len());
        let mailed = route.legs().iter().filter(|leg| matches!(leg.channel, Channel::Email | Channel::Sms));
        prop_assert_eq!(mailed.clone().count(), run.sent.len());
        for (leg, (outlet, time)) in mailed.zip(run.sent) {
            prop_assert_eq!(leg.channel, outlet.channel());
            prop_assert!(time <= START + leg.after);
            prop_assert!(leg.unless != Some(Unless::Read) || time == START + leg.after);
        }
    }

    #[test]
    fn nothing_goes_to_a_channel_that_is_off(
        route in any_route(),
        seen in any_seen(),
        off in prop::sample::subsequence(Channel::ALL, 0..=4),
    ) {
        let mut run = Run::new(&route.to_string(), seen);
        run.reach.opted_out.clone_from(&off);
        run.reach.push = vec![(DeviceId(1), Outlet::Ios)];
        let run = run.until(4000);
        prop_assert!(run.sent.iter().all(|(outlet, _)| !off.contains(&outlet.channel())));
        prop_assert!(run.shown.is_empty() || !off.contains(&Channel::Desktop));
    }

    /// The store relies on this to finish a row with the ack's own update.
    #[test]
    fn an_ack_ends_the_work_unless_the_row_says_otherwise(route in any_route(), seen in any_seen(), ack in 0..300_i64) {
        let run = Run::new(&route.to_string(), seen).until(ack);
        if !run.progress.outlives_ack(&run.plan) {
            let before = (run.sent.len(), run.shown.len());
            let run = run.acked(ack).until(4000);
            prop_assert_eq!((run.sent.len(), run.shown.len()), before);
        }
    }
}
