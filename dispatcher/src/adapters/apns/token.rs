//! One provider token per key. Apple refuses one that is over an hour old, and also a new one that
//! comes within 20 minutes of the last.

use std::sync::Arc;

use aws_lc_rs::signature::EcdsaKeyPair;
use noroshi_core::time::{Moment, Span};
use parking_lot::Mutex;
use serde_json::json;

use crate::keys;

const RENEW_AT: Span = Span::minutes(45);
const LEAST_AGE: Span = Span::minutes(20);

#[derive(Clone)]
pub(super) struct Tokens(Arc<Issuer>);

struct Issuer {
    team_id: String,
    key_id: String,
    key: EcdsaKeyPair,
    issued: Mutex<Option<(Arc<str>, Moment)>>,
}

impl Tokens {
    pub(super) fn new(team_id: &str, key_id: &str, key: EcdsaKeyPair) -> Self {
        Self(Arc::new(Issuer {
            team_id: team_id.into(),
            key_id: key_id.into(),
            key,
            issued: Mutex::default(),
        }))
    }

    pub(super) fn current(&self, now: Moment) -> Arc<str> {
        let Issuer { team_id, key_id, key, issued } = &*self.0;
        let mut issued = issued.lock();
        // One from far in the future was signed before the clock was put right.
        issued.take_if(|(_, at)| (now - *at).0.abs() >= RENEW_AT.0);
        let sign =
            || (keys::es256(key, Some(key_id), &json!({"iss": team_id, "iat": now.0 / 1000})).into(), now);
        issued.get_or_insert_with(sign).0.clone()
    }

    /// For a token that Apple calls expired. Says whether there is another to try.
    pub(super) fn replace(&self, refused: &str, now: Moment) -> bool {
        let mut issued = self.0.issued.lock();
        issued.take_if(|(token, at)| **token == *refused && now - *at >= LEAST_AGE);
        issued.as_ref().is_none_or(|(token, _)| **token != *refused)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use aws_lc_rs::signature::ECDSA_P256_SHA256_FIXED_SIGNING;

    use super::*;

    fn tokens() -> Tokens {
        Tokens::new("team", "key", EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap())
    }

    #[test]
    fn two_hundred_senders_share_one_token_that_changes_every_45_minutes() {
        let (tokens, mut seen, mut renewals) = (tokens(), HashSet::new(), Vec::new());
        for minute in (0..=180).step_by(15) {
            let current = || tokens.current(Moment(0) + Span::minutes(minute));
            let used: Vec<_> = std::thread::scope(|scope| {
                Vec::from_iter((0..200).map(|_| scope.spawn(current)))
                    .into_iter()
                    .map(|it| it.join().unwrap())
                    .collect()
            });
            renewals.extend(used.into_iter().filter(|token| seen.insert(token.clone())).map(|_| minute));
        }
        assert_eq!(renewals, [0, 45, 90, 135, 180]);
    }

    #[test]
    fn a_refused_token_is_replaced_once_and_never_early() {
        let (tokens, at) = (tokens(), |minute| Moment(0) + Span::minutes(minute));
        let first = tokens.current(at(0));
        assert_eq!([19, 20].map(|minute| tokens.replace(&first, at(minute))), [false, true]);
        let second = tokens.current(at(20));
        assert!(second != first && tokens.replace(&first, at(41)));
        assert_eq!(tokens.current(at(41)), second);
    }
}
