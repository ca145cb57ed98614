//! Lists, which are paged by cursor.

use std::str::FromStr;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use noroshi_core::input::{self, Invalid};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{Problem, Reply};

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1000;

#[derive(Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Paging {
    /// The `next` of the page before.
    after: Option<String>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Page<T> {
    pub(crate) items: Vec<T>,
    /// `null` on the last page.
    pub(crate) next: Option<String>,
}

/// A list's own parameters, beside those for paging.
pub(crate) struct Filtered<F>(pub(crate) F, pub(crate) Paging);

impl<S: Sync> FromRequestParts<S> for Paging {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        parameters::<Self>(parts, |_| true)?.checked()
    }
}

impl<S: Sync, F: DeserializeOwned> FromRequestParts<S> for Filtered<F> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        let is_paging = |name: &str| name == "after" || name == "limit";
        Ok(Self(
            parameters(parts, |name| !is_paging(name))?,
            parameters::<Paging>(parts, is_paging)?.checked()?,
        ))
    }
}

/// The query of a call that is not paged.
pub(crate) struct Parameters<T>(pub(crate) T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Parameters<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        parameters(parts, |_| true).map(Self)
    }
}

fn parameters<T: DeserializeOwned>(parts: &Parts, wanted: impl Fn(&str) -> bool) -> Reply<T> {
    let pairs = parts.uri.query().unwrap_or_default().split('&');
    let query =
        pairs.filter(|pair| wanted(pair.split('=').next().unwrap_or_default())).collect::<Vec<_>>().join("&");
    serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(form_urlencoded::parse(
        query.as_bytes(),
    )))
    .map_err(|error| {
        Problem::new(StatusCode::BAD_REQUEST, "bad_query", error.to_string()).at(error.path().to_string())
    })
}

impl Paging {
    fn checked(self) -> Reply<Self> {
        Self::size(self.limit).map(|_| self)
    }

    pub(crate) fn size(limit: Option<usize>) -> Reply<usize> {
        let size = Some(limit.unwrap_or(DEFAULT_LIMIT)).filter(|limit| (1..=MAX_LIMIT).contains(limit));
        size.ok_or_else(|| Invalid::new("limit", format!("must be from 1 to {MAX_LIMIT}")).into())
    }

    pub(crate) fn after<C: FromStr>(&self, start: C) -> Reply<C> {
        let Some(cursor) = self.after.as_deref().filter(|cursor| !cursor.is_empty()) else {
            return Ok(start);
        };
        input::name("after", cursor)?;
        Ok(cursor.parse().map_err(|_| Invalid::new("after", "is not a cursor from this list"))?)
    }

    /// One more than a page, to learn whether another follows.
    pub(crate) fn to_fetch(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_LIMIT) + 1
    }

    pub(crate) fn page<C: ToString, T>(&self, fetched: impl IntoIterator<Item = (C, T)>) -> Page<T> {
        let (cursors, mut items): (Vec<_>, Vec<_>) = fetched.into_iter().unzip();
        let limit = self.to_fetch() - 1;
        let next = (items.len() > limit).then(|| cursors[limit - 1].to_string());
        items.truncate(limit);
        Page { items, next }
    }
}
