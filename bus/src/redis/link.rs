//! A connection that is replaced after any error.
//!
//! Not only after a broken socket: a primary that became a replica answers READONLY on a healthy
//! one, and only a new connection finds the new one.

use std::sync::Arc;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, FromRedisValue, Pipeline};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::locator::Locator;
use crate::{Error, Result};

/// For commands that do not block. The library's default of 500 ms trips on a busy machine.
pub(super) const PROMPT: Duration = Duration::from_secs(2);
pub(super) const RETRY_PAUSE: Duration = Duration::from_millis(200);

pub(super) struct Link {
    locator: Arc<Locator>,
    config: AsyncConnectionConfig,
    state: Mutex<State>,
}

enum State {
    Up(MultiplexedConnection),
    Down,
    /// Callers get this answer until then, instead of each waiting for a connect of their own.
    Refused {
        until: Instant,
        why: String,
    },
}

impl Link {
    pub(super) fn new(locator: Arc<Locator>, reply_within: Duration) -> Self {
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(PROMPT))
            .set_response_timeout(Some(reply_within));
        Self { locator, config, state: Mutex::new(State::Down) }
    }

    pub(super) async fn query<T: FromRedisValue>(&self, commands: &Pipeline) -> Result<T> {
        let result = commands.query_async(&mut self.connection().await?).await;
        if result.is_err() {
            let mut state = self.state.lock().await;
            if matches!(*state, State::Up(_)) {
                *state = State::Down;
            }
        }
        Ok(result?)
    }

    async fn connection(&self) -> Result<MultiplexedConnection> {
        let mut state = self.state.lock().await;
        match &*state {
            State::Up(connection) => return Ok(connection.clone()),
            State::Refused { until, why } if Instant::now() < *until => return Err(Error(why.clone())),
            State::Down | State::Refused { .. } => {}
        }
        let connected = self.locator.connect(&self.config).await;
        *state = match &connected {
            Ok(connection) => State::Up(connection.clone()),
            Err(error) => State::Refused { until: Instant::now() + RETRY_PAUSE, why: error.0.clone() },
        };
        connected
    }
}
