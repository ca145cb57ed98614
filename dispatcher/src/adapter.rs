//! What the dispatcher needs from a provider's protocol.

use std::time::{SystemTime, UNIX_EPOCH};

use futures_util::future::BoxFuture;
use noroshi_core::account::Account;
use noroshi_core::attempt::{Class, Outcome};
use noroshi_core::message::Message;
use noroshi_core::time::{Moment, Span};

use crate::gate::Gate;
use crate::mail::Sender;

/// An outcome that ends a call before the provider's answer to the message.
pub(crate) type Early<T> = Result<T, Box<Outcome>>;

pub(crate) trait Adapter: Send + Sync {
    /// The longest that [`Self::send`] takes.
    fn deadline(&self) -> Span;

    /// Must pass the gate after any slow preparation, just before the message leaves.
    fn send<'a>(&'a self, message: &'a Message, gate: &'a Gate) -> BoxFuture<'a, Early<Outcome>>;

    /// Tries the credentials in a way that reaches nobody. `Accepted` means that they work.
    fn check(&self) -> BoxFuture<'_, Early<Outcome>>;

    /// Adds what the API must know, such as how to verify receipts.
    fn describe(&self, _account: &mut Account) {}

    /// Whom its mail is from.
    fn sender(&self) -> Option<&Sender> {
        None
    }
}

/// This machine's time, which is what providers compare tokens with.
pub(crate) fn now() -> Moment {
    Moment(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64)
}

pub(crate) fn bad_message(problem: impl std::fmt::Display) -> Outcome {
    Outcome::new(Class::BadMessage, problem)
}

pub(crate) fn too_large() -> Outcome {
    bad_message("the push does not fit even without its text")
}
