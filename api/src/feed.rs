//! The feed of changes and events.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use noroshi_core::feed::{Cursor, Entry, Start, Types};
use noroshi_core::id::AppId;
use noroshi_core::input::Invalid;
use noroshi_core::time::Span;
use noroshi_store::FeedPage;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use utoipa::{IntoParams, ToSchema};

use crate::auth::CanRead;
use crate::page::{Paging, Parameters};
use crate::{Api, Reply};

const LONGEST_WAIT: Span = Span::seconds(60);
/// A change made in the database itself wakes nobody, so a waiting reader looks this often.
const LOOK_EVERY: Duration = Duration::from_millis(15);

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Wanted {
    /// The `next` of the page before, or `oldest` (the default), `now` or `snapshot`.
    #[param(value_type = Option<String>)]
    after: Option<Start>,
    /// With commas between, such as `user.*,delivery.failed`.
    types: Option<String>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<usize>,
    /// How long to wait for an entry if there is none, up to `60s`.
    wait: Option<Span>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Entries {
    items: Vec<Entry>,
    /// Where to go on from, now or later.
    next: Cursor,
    /// These are part of a snapshot.
    snapshot: bool,
}

/// A reader's wait for entries.
pub(crate) struct Poll<'a> {
    api: &'a Api,
    app: AppId,
    ends: Instant,
    /// How old a look at the feed may be. The first must see all that was written before the request.
    age: Duration,
}

impl<'a> Poll<'a> {
    pub(crate) fn new(api: &'a Api, app: AppId, wait: Option<Span>) -> Reply<Self> {
        match wait.unwrap_or(Span::ZERO) {
            wait if wait > LONGEST_WAIT => Err(Invalid::new("wait", "must be at most 60s").into()),
            wait => Ok(Self { api, app, ends: Instant::now() + wait.duration(), age: Duration::ZERO }),
        }
    }

    pub(crate) async fn head(&self) -> Reply<i64> {
        Ok(self.api.store.head(self.app, self.age).await?)
    }

    /// False once the wait is over.
    pub(crate) async fn pause(&mut self) -> bool {
        let goes_on = Instant::now() < self.ends && !self.api.settings.stopping.is_cancelled();
        if goes_on {
            self.age = LOOK_EVERY;
            tokio::time::sleep(LOOK_EVERY).await;
        }
        goes_on
    }
}

/// Read the feed
///
/// A page is empty only at the feed's end. A cursor past retention gets 410.
#[utoipa::path(get, path = "/v1/feed", tag = "feed", params(Wanted), responses((status = 200, description = "A page", body = Entries)))]
pub(crate) async fn read_feed(
    State(api): State<Api>,
    CanRead(app): CanRead,
    Parameters(Wanted { after, types, limit, wait }): Parameters<Wanted>,
) -> Reply<Json<Entries>> {
    let patterns = types.iter().flat_map(|types| types.split(',')).map(str::trim).filter(|it| !it.is_empty());
    let types = Types::try_from(Vec::from_iter(patterns.map(String::from)))
        .map_err(|problem| Invalid::new("types", problem))?;
    let (limit, mut poll) = (Paging::size(limit)?, Poll::new(&api, app, wait)?);
    let mut cursor = api.store.cursor_at(app, after.unwrap_or_default()).await?;
    loop {
        if cursor != Cursor::Live(poll.head().await?) {
            let snapshot = matches!(cursor, Cursor::Snapshot(..));
            let FeedPage { entries, next } =
                api.store.read_feed(app, cursor.clone(), None, types.clone(), limit).await??;
            if !entries.is_empty() {
                return Ok(Json(Entries { items: entries, next, snapshot }));
            }
            if std::mem::replace(&mut cursor, next) != cursor {
                continue;
            }
        }
        if !poll.pause().await {
            return Ok(Json(Entries { items: Vec::new(), next: cursor, snapshot: false }));
        }
    }
}
