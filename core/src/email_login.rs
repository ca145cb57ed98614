//! Signing in with a code sent by email.
//!
//! Anyone may ask, so the rules never depend on whether an address belongs to a user: a stranger's
//! address gets a code and counters like any other, and only the mail is left out.

use serde_json::json;

use crate::address;
use crate::credential::{Hash, Secret, random};
use crate::input::{Checked, Invalid};
use crate::publish::{Draft, Publish};
use crate::time::{Moment, Span};

const DIGITS: usize = 8;
const CODE_LIFE: Span = Span::minutes(10);
const TRIES_PER_CODE: u32 = 5;
/// What the two limits below are counted over.
pub const DAY: Span = Span::days(1);
const CODES_PER_DAY: u32 = 10;
/// A year of guessing at one address then succeeds once in about 14,000 times.
const MISSES_PER_DAY: u32 = 20;
/// After this many in a day, codes are [`CODE_GAP`] apart.
const PROMPT_CODES: u32 = 3;
const CODE_GAP: Span = Span::minutes(1);
/// For each app. This is what bounds the table of counters.
pub const NEW_ADDRESSES_PER_MINUTE: u32 = 300;

/// An address as someone typed it, with ASCII letters in lower case.
#[derive(Clone)]
pub struct Claimant(String);

impl Claimant {
    pub fn new(email: &str) -> Checked<Self> {
        address::email("email", email).map(|email| Self(email.to_ascii_lowercase()))
    }

    pub fn address(&self) -> &str {
        &self.0
    }

    pub fn hash(&self) -> Hash {
        Hash::of(self.0.as_bytes())
    }

    fn hash_of(&self, code: &Code) -> Hash {
        Hash::of(format!("{} {}", code.0.expose(), self.0).as_bytes())
    }
}

#[derive(Debug, Clone)]
pub struct Code(Secret);

impl Code {
    pub fn random() -> Self {
        let number = u128::from_le_bytes(random()) % 10_u128.pow(DIGITS as u32);
        Self(format!("{number:0DIGITS$}").into())
    }

    /// People group digits as they copy them, and that must not cost a try.
    pub fn parse(typed: &str) -> Checked<Self> {
        let digits: String = typed.chars().filter(|&c| !c.is_whitespace() && c != '-').collect();
        if digits.len() != DIGITS || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(Invalid::new("code", format!("must be the {DIGITS} digits from the email")));
        }
        Ok(Self(digits.into()))
    }

    /// It goes to the bare address, which no opt-out covers. The code stays out of the subject,
    /// which lock screens and mail logs show.
    pub fn mail(&self, app: &str, to: &str, now: Moment) -> Checked<Draft> {
        let body = format!(
            "Your sign-in code is {}\n\n\
             Type it into the program that asked for it, to get notifications from {app} on that computer. \
             It works once, within {} minutes.\n\n\
             If you did not ask for a code, ignore this email. Do not pass the code on to anyone.",
            self.0.expose(),
            CODE_LIFE.0 / Span::minutes(1).0,
        );
        let publish = json!({
            "to": {"email": to}, "title": format!("Your sign-in code for {app}"), "body": body,
            "priority": "high", "ttl": CODE_LIFE, "sensitive": true,
        });
        serde_json::from_value::<Publish>(publish)
            .map_err(|error| Invalid::new("email", error.to_string()))?
            .into_draft(now)
    }
}

/// One address's latest code, and what it has used up of its day.
#[derive(Debug, Clone)]
pub struct Tally {
    pub code_hash: Vec<u8>,
    pub issued_at: Moment,
    pub tries_left: u32,
    pub since: Moment,
    pub codes: u32,
    pub misses: u32,
}

/// A limit was reached, and holds for this long.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Wait(pub Span);

impl Tally {
    pub fn new(now: Moment) -> Self {
        Self { code_hash: Vec::new(), issued_at: now, tries_left: 0, since: now, codes: 0, misses: 0 }
    }

    /// Puts `code` in place of the one before.
    pub fn issue(&mut self, who: &Claimant, code: &Code, now: Moment) -> Result<(), Wait> {
        self.check_day(now)?;
        if self.codes >= CODES_PER_DAY {
            return Err(Wait(self.since + DAY - now));
        }
        if self.codes >= PROMPT_CODES && now - self.issued_at < CODE_GAP {
            return Err(Wait(self.issued_at + CODE_GAP - now));
        }
        self.codes += 1;
        self.code_hash = who.hash_of(code).as_bytes().into();
        (self.issued_at, self.tries_left) = (now, TRIES_PER_CODE);
        Ok(())
    }

    /// Whether it is right, which spends the code. That resets no count, since others can see those.
    pub fn guess(&mut self, who: &Claimant, code: &Code, now: Moment) -> Result<bool, Wait> {
        self.check_day(now)?;
        let live = self.tries_left > 0 && now - self.issued_at < CODE_LIFE;
        let right = who.hash_of(code).matches(&self.code_hash) && live;
        self.tries_left = if right { 0 } else { self.tries_left.saturating_sub(1) };
        self.misses += u32::from(!right);
        Ok(right)
    }

    fn check_day(&mut self, now: Moment) -> Result<(), Wait> {
        if now - self.since >= DAY {
            (self.since, self.codes, self.misses) = (now, 0, 0);
        }
        if self.misses >= MISSES_PER_DAY { Err(Wait(self.since + DAY - now)) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Moment = Moment(0);

    fn issued() -> (Tally, Claimant, Code, Code) {
        let (who, code) = (Claimant::new("Alice@example.com").unwrap(), Code::parse("0123-4567").unwrap());
        let mut tally = Tally::new(START);
        tally.issue(&who, &code, START).unwrap();
        (tally, who, code, Code::parse("7654 3210").unwrap())
    }

    #[test]
    fn a_code_works_once_within_its_life_and_its_tries() {
        for (misses, age, works) in [(4, CODE_LIFE.0 - 1, true), (5, 0, false), (0, CODE_LIFE.0, false)] {
            let (mut tally, who, code, wrong) = issued();
            (0..misses).for_each(|_| assert_eq!(tally.guess(&who, &wrong, START), Ok(false)));
            assert_eq!(tally.guess(&who, &code, Moment(age)), Ok(works));
            assert_eq!(tally.guess(&who, &code, Moment(age)), Ok(false));
        }
    }

    #[test]
    fn new_codes_bring_no_new_guesses_until_the_day_is_over() {
        let (mut tally, who, code, wrong) = issued();
        let (mut now, mut guesses) = (START, 0);
        while tally.issue(&who, &code, now).is_ok() {
            guesses += (0..TRIES_PER_CODE).filter(|_| tally.guess(&who, &wrong, now).is_ok()).count();
            now = now + CODE_GAP;
        }
        assert_eq!(guesses, MISSES_PER_DAY as usize);
        assert_eq!(tally.guess(&who, &code, now), Err(Wait(START + DAY - now)));
        assert_eq!(tally.issue(&who, &code, START + DAY), Ok(()));
        assert_eq!(tally.guess(&who, &code, START + DAY), Ok(true));
    }

    #[test]
    fn codes_come_at_once_then_a_minute_apart_then_not_at_all() {
        let (mut tally, who, code, _) = issued();
        let answers = [(); 3].map(|()| tally.issue(&who, &code, START));
        assert_eq!(answers, [Ok(()), Ok(()), Err(Wait(CODE_GAP))]);
        let later =
            (1..600).filter(|&minute| tally.issue(&who, &code, START + Span::minutes(minute)).is_ok());
        assert_eq!(later.count() as u32, CODES_PER_DAY - PROMPT_CODES);
    }

    #[test]
    fn only_eight_digits_are_a_code() {
        assert!((0..200).all(|_| Code::parse(Code::random().0.expose()).is_ok()));
        for typed in ["", "1234567", "123456789", "1234567x", "１２３４５６７８"] {
            assert_eq!(Code::parse(typed).unwrap_err().field, "code");
        }
    }
}
