//! Errors as RFC 9457 problem documents. Every failure gets its status and code here.

use std::num::NonZeroU32;

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use noroshi_core::input::Invalid;
use noroshi_store::Refusal;
use serde::Serialize;
use utoipa::ToSchema;

const UNKNOWN_USERS_NAMED: usize = 20;

#[derive(Debug, Clone, Serialize, ToSchema)]
pub(crate) struct Problem {
    r#type: &'static str,
    title: &'static str,
    status: u16,
    /// Stable, for programs.
    code: &'static str,
    /// For people.
    detail: String,
    /// The field at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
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
        match refusal {
            Refusal::UnknownUsers(ids) => {
                let named = ids[..ids.len().min(UNKNOWN_USERS_NAMED)].join(", ");
                let rest = ids
                    .len()
                    .checked_sub(UNKNOWN_USERS_NAMED + 1)
                    .map(|more| format!(" and {} more", more + 1));
                let detail = format!("unknown user: {named}{}", rest.unwrap_or_default());
                Self::new(StatusCode::UNPROCESSABLE_ENTITY, "unknown_user", detail).at("to")
            }
            Refusal::KeyReused => {
                let detail = "this idempotency key was used for a different request";
                Self::new(StatusCode::UNPROCESSABLE_ENTITY, "idempotency_key_reused", detail)
                    .at("idempotency_key")
            }
            Refusal::BacklogFull(outlet) => {
                let detail = format!("too many of this app's {outlet} messages are waiting for a provider");
                Self::try_later(StatusCode::TOO_MANY_REQUESTS, "backlog_full", detail, 10)
            }
        }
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
        response
    }
}
