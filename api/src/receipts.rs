//! Where providers report what became of their messages.

use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use noroshi_core::receipt::{self, Receiver, Refused};

use crate::request::{Names, read_body};
use crate::{Api, Problem, Reply};

/// Mail services send their events in batches.
const MAX_BODY: usize = 8 * 1024 * 1024;
const EMPTY_TWIML: &str = "<Response/>";

/// Take a provider's receipts and incoming texts
///
/// The body is the provider's own, and its signature stands in for a key. The reply comes once the
/// reports are on disk.
#[utoipa::path(
    method(get, post), path = "/v1/receipts/{provider}", tag = "providers", params(("provider" = String, Path)), security(()),
    responses((status = 200, description = "Recorded")),
)]
pub(crate) async fn take_receipts(
    State(api): State<Api>,
    Names([name]): Names<1>,
    request: Request,
) -> Reply<Response> {
    let (head, body) = request.into_parts();
    // Mailchimp tries a new webhook this way, before there is a key for it.
    if head.method == Method::HEAD {
        return Ok(StatusCode::OK.into_response());
    }
    let mut accounts = api.settings.accounts.iter().filter(|account| account.name == name);
    let found = accounts.find_map(|account| Some((account, account.receiver.as_ref()?)));
    let (account, receiver) = found.ok_or_else(|| Problem::not_found("provider that takes receipts"))?;
    let body = read_body(body, MAX_BODY).await?;
    let header = |name: &str| head.headers.get(name)?.to_str().ok();
    let reports = receiver
        .read(&receipt::Request { query: head.uri.query(), header: &header, body: &body }, api.store.now());
    let reports = reports.map_err(|refused| match refused {
        Refused::Forged => Problem::new(StatusCode::FORBIDDEN, "bad_signature", refused.to_string()),
        Refused::Malformed => Problem::new(StatusCode::BAD_REQUEST, "bad_body", refused.to_string()),
    })?;
    if !reports.is_empty() {
        api.store.take_reports(account.clone(), reports).await?;
    }
    Ok(match receiver {
        Receiver::Twilio { .. } => ([(header::CONTENT_TYPE, "text/xml")], EMPTY_TWIML).into_response(),
        _ => StatusCode::OK.into_response(),
    })
}
