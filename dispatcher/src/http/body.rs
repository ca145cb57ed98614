//! A request body that is handed over only once there is a connection to write it to. That is the
//! moment to check consent, and before it a failure cannot have delivered anything.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body::{Frame, SizeHint};
use noroshi_core::attempt::Outcome;
use parking_lot::Mutex;

use crate::adapter::Early;
use crate::gate::Gate;

#[derive(Default)]
pub(super) struct Departure(Arc<Mutex<State>>);

#[derive(Default)]
enum State {
    #[default]
    Waiting,
    Checking(BoxFuture<'static, Early<()>>),
    Left,
    Barred(Box<Outcome>),
    Abandoned,
}

struct Guarded {
    gate: Gate,
    payload: Bytes,
    state: Arc<Mutex<State>>,
}

impl Departure {
    pub(super) fn guard(&self, gate: &Gate, payload: Bytes) -> reqwest::Body {
        reqwest::Body::wrap(Guarded { gate: gate.clone(), payload, state: self.0.clone() })
    }

    /// If it has not, it now never will.
    pub(super) fn has_left(self) -> Early<bool> {
        match std::mem::replace(&mut *self.0.lock(), State::Abandoned) {
            State::Barred(outcome) => Err(outcome),
            state => Ok(matches!(state, State::Left)),
        }
    }
}

impl http_body::Body for Guarded {
    type Data = Bytes;
    type Error = &'static str;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        let Self { gate, payload, state } = self.get_mut();
        if payload.is_empty() {
            return Poll::Ready(None);
        }
        let mut state = state.lock();
        loop {
            *state = match &mut *state {
                State::Waiting if gate.is_stale() => {
                    let gate = gate.clone();
                    State::Checking(Box::pin(async move { gate.pass().await }))
                }
                State::Waiting => State::Left,
                State::Checking(check) => {
                    ready!(check.as_mut().poll(context)).map_or_else(State::Barred, |()| State::Left)
                }
                State::Left => return Poll::Ready(Some(Ok(Frame::data(std::mem::take(payload))))),
                State::Barred(_) | State::Abandoned => {
                    return Poll::Ready(Some(Err("the message was held back")));
                }
            };
        }
    }

    fn is_end_stream(&self) -> bool {
        self.payload.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.payload.len() as u64)
    }
}
