//! Decides whether rejected push tokens are dead, or our settings are wrong.
//!
//! A rejection is held for a moment, so that the first of a wave is judged with the rest of it.

use crate::time::{Moment, Span};

const HOLD: Span = Span::seconds(3);
/// A wave is at least this many rejections, and more than half of the answers.
const WAVE: usize = 10;
const CALM_AFTER: Span = Span::minutes(10);
/// How long an accepted push vouches for our settings.
const VOUCHES_FOR: Span = Span::days(1);
const MAX_HELD: usize = 20_000;

/// One app's answers from one push service. `T` names a token.
pub struct Rejections<T> {
    /// Each with whether the service said for certain that it is dead.
    held: Vec<(T, bool)>,
    since: Option<Moment>,
    rejected: usize,
    accepted: usize,
    in_a_row: usize,
    last_accepted: Option<Moment>,
    last_wave: Option<Moment>,
}

#[derive(Debug, PartialEq)]
pub enum Verdict<T> {
    Remove(Vec<T>),
    /// This many were rejected, and all are kept.
    Wave(usize),
}

impl<T> Default for Rejections<T> {
    fn default() -> Self {
        Self {
            held: Vec::new(),
            since: None,
            rejected: 0,
            accepted: 0,
            in_a_row: 0,
            last_accepted: None,
            last_wave: None,
        }
    }
}

impl<T> Rejections<T> {
    pub fn accepted(&mut self, now: Moment) {
        (self.in_a_row, self.last_accepted) = (0, Some(now));
        self.accepted += usize::from(self.since.is_some());
    }

    pub fn rejected(&mut self, token: T, certain: bool, now: Moment) {
        self.since.get_or_insert(now);
        (self.rejected, self.in_a_row) = (self.rejected + 1, self.in_a_row + 1);
        if self.held.len() < MAX_HELD {
            self.held.push((token, certain));
        }
    }

    pub fn judge(&mut self, now: Moment) -> Option<Verdict<T>> {
        self.since.take_if(|since| now - *since >= HOLD)?;
        let (held, rejected, accepted) = (
            std::mem::take(&mut self.held),
            std::mem::take(&mut self.rejected),
            std::mem::take(&mut self.accepted),
        );
        let within = |time: Option<Moment>, span| time.is_some_and(|time| now - time < span);
        if rejected > accepted && (rejected.max(self.in_a_row) >= WAVE || within(self.last_wave, CALM_AFTER))
        {
            self.last_wave = Some(now);
            return Some(Verdict::Wave(rejected));
        }
        let settings_work = within(self.last_accepted, VOUCHES_FOR);
        Some(Verdict::Remove(
            held.into_iter()
                .filter(|&(_, certain)| certain || settings_work)
                .map(|(token, _)| token)
                .collect(),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `a` is accepted, `d` dead for certain, and `?` rejected as a wrong topic would be.
    fn judge(answers: &str, rejections: &mut Rejections<usize>, second: i64) -> Verdict<usize> {
        let now = Moment(second * 1000);
        for (token, answer) in answers.chars().enumerate() {
            match answer {
                'a' => rejections.accepted(now),
                _ => rejections.rejected(token, answer == 'd', now),
            }
        }
        assert_eq!(rejections.judge(now + HOLD - Span(1)), None);
        rejections.judge(now + HOLD).unwrap()
    }

    #[test]
    fn a_doubtful_rejection_counts_only_when_other_pushes_get_through() {
        assert_eq!(judge("d?", &mut Rejections::default(), 0), Verdict::Remove(vec![0]));
        assert_eq!(judge("ad?", &mut Rejections::default(), 0), Verdict::Remove(vec![1, 2]));
    }

    #[test]
    fn a_wave_removes_nothing_even_straight_after_good_times() {
        let mut rejections = Rejections::default();
        assert_eq!(judge(&("a".repeat(1000) + &"d".repeat(30)), &mut rejections, 0), Verdict::Wave(30));
        assert_eq!(judge("add", &mut rejections, 60), Verdict::Wave(2));
        assert_eq!(judge("daa", &mut rejections, 70), Verdict::Remove(vec![0]));
    }

    #[test]
    fn many_dead_tokens_among_more_live_ones_are_removed() {
        assert!(
            matches!(judge(&"daa".repeat(50), &mut Rejections::default(), 0), Verdict::Remove(tokens) if tokens.len() == 50)
        );
    }

    #[test]
    fn a_slow_wave_is_noticed_too() {
        let mut rejections = Rejections::default();
        let verdicts: Vec<_> = (0..10).map(|minute| judge("?", &mut rejections, minute * 60)).collect();
        assert_eq!(verdicts[8..], [Verdict::Remove(vec![]), Verdict::Wave(1)]);
    }
}
