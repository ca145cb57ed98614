//! Errors as RFC 9457 problem documents. Every failure gets its status and code here.

use std::num::NonZeroU32;

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use noroshi_core::input::Invalid;
use noroshi_store::{Lost, Refusal, Unfit};
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Debug, Clone, Serialize, ToSchema)]
pub(crate) struct Problem {
    r#type: &'static str,
    pub(crate) title: &'static str,
    pub(crate) status: u16,
    /// Stable, for programs.
    pub(crate) code: &'static str,
    /// For people.
    pub(crate) detail: String,
    /// The field at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) field: Option<String>,
    #[serde(skip)]
    challenge: Option<&'static str>,
    /// In seconds.
    #[serde(skip)]
    retry_after: Option<NonZeroU32>,
}

impl Problem {
    pub(crate) fn new(status: StatusCode, code: &'static str, detail: impl Into<String>) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        Self {
            r#type: "about:blank",
            title,
            status: status.as_u16(),
            code,
            detail: detail.into(),
            field: None,
            challenge: None,
            retry_after: None,
        }
    }

    pub(crate) fn at(self, field: impl Into<String>) -> Self {
        Self { field: Some(field.into()), ..self }
    }

    /// The same whether the thing does not exist or belongs to another app.
    pub(crate) fn not_found(what: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", format!("there is no such {what}"))
    }

    pub(crate) fn forbidden(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, "forbidden", detail)
    }

    pub(crate) fn unauthorized(challenge: &'static str, detail: &str) -> Self {
        Self { challenge: Some(challenge), ..Self::new(StatusCode::UNAUTHORIZED, "unauthorized", detail) }
    }

    /// For a device's token or one of the codes that lead to one.
    pub(crate) fn not_signed_in(detail: &str) -> Self {
        Self::unauthorized("Bearer realm=\"noroshi\"", detail)
    }

    pub(crate) fn try_later(
        status: StatusCode,
        code: &'static str,
        detail: impl Into<String>,
        seconds: u32,
    ) -> Self {
        Self { retry_after: NonZeroU32::new(seconds.max(1)), ..Self::new(status, code, detail) }
    }

    pub(crate) fn rate_limited(detail: impl Into<String>, seconds: u32) -> Self {
        Self::try_later(StatusCode::TOO_MANY_REQUESTS, "rate_limited", detail, seconds)
    }

    pub(crate) fn unavailable(detail: &str) -> Self {
        Self::try_later(StatusCode::SERVICE_UNAVAILABLE, "unavailable", detail, 1)
    }
}

impl From<Invalid> for Problem {
    fn from(invalid: Invalid) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, "invalid_field", invalid.to_string()).at(invalid.field)
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let detail = refusal.to_string();
        let (code, field) = match refusal {
            Refusal::Invalid(fault) => return fault.into(),
            Refusal::BacklogFull(_) => {
                return Self::try_later(StatusCode::TOO_MANY_REQUESTS, "backlog_full", detail, 10);
            }
            Refusal::UnknownUsers(_) | Refusal::Nobody => ("unknown_user", "to"),
            Refusal::UnknownTemplate(_) => ("unknown_template", "template"),
            Refusal::UnknownList(_) => ("unknown_list", "to.list"),
            Refusal::KeyReused => ("idempotency_key_reused", "idempotency_key"),
        };
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, code, detail).at(field)
    }
}

impl From<Unfit> for Problem {
    fn from(unfit: Unfit) -> Self {
        let too_many = format!("this app has {} jobs that have not ended", noroshi_core::job::MAX_UNFINISHED);
        match unfit {
            Unfit::Invalid(fault) => fault.into(),
            Unfit::TooMany => Self::try_later(StatusCode::TOO_MANY_REQUESTS, "too_many_jobs", too_many, 10),
        }
    }
}

impl From<Lost> for Problem {
    fn from(lost: Lost) -> Self {
        let (code, cause) = match lost {
            Lost::Behind => ("cursor_expired", "entries after this cursor are past the feed's retention"),
            Lost::Ahead => (
                "cursor_unknown",
                "this feed has not come as far as the cursor, which is another app's or from before a restore",
            ),
        };
        let remedy = "begin again with `after=snapshot`, or save the group or webhook with a `start`; `oldest` gives what is still kept";
        Self::new(StatusCode::GONE, code, format!("{cause}; {remedy}"))
    }
}

impl From<noroshi_store::Error> for Problem {
    fn from(error: noroshi_store::Error) -> Self {
        use noroshi_store::Error::*;
        match error {
            ShareFull => {
                Self::try_later(StatusCode::TOO_MANY_REQUESTS, "too_many_requests", error.to_string(), 1)
            }
            Overloaded => {
                Self::try_later(StatusCode::SERVICE_UNAVAILABLE, "overloaded", error.to_string(), 1)
            }
            Unavailable(_) | Conflict(_) => {
                Self::unavailable("the database is unavailable; a write may or may not have been stored")
            }
            NewerSchema { .. } | Fault(_) => {
                tracing::error!(%error, "a request failed");
                Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", "the server's log has the cause")
            }
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response =
            (status, [(header::CONTENT_TYPE, "application/problem+json")], noroshi_core::to_json(&self))
                .into_response();
        if let Some(challenge) = self.challenge {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static(challenge));
        }
        if let Some(seconds) = self.retry_after {
            response.headers_mut().insert(header::RETRY_AFTER, seconds.get().into());
        }
        // For the layers that say it in another system's format.
        response.extensions_mut().insert(self);
        response
    }
}
