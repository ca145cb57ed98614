//! Webhooks, which are sent the feed's entries.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use noroshi_core::credential::Secret;
use noroshi_core::feed::{Cursor, EntryType, Start};
use noroshi_core::id::AppId;
use noroshi_core::input::Invalid;
use noroshi_core::time::Moment;
use noroshi_core::webhook::{Attempt, MessageStatus, Settings};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::auth::{CanAdminister, CanRead};
use crate::page::{Filtered, Page, Paging};
use crate::request::{JsonBody, Names};
use crate::{Api, Problem, Reply};

#[derive(Serialize, ToSchema)]
pub(crate) struct Webhook {
    name: String,
    url: String,
    types: Vec<String>,
    paused: bool,
    /// What its requests are signed with. It is given when the webhook is saved or the secret rotated.
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<Secret>,
    /// Everything up to here has been taken up.
    cursor: Cursor,
    /// Entries past that, whatever their types.
    behind: i64,
    failures_in_a_row: u32,
    /// Why it was turned off. Saving it turns it on again.
    disabled: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct WebhookMessage {
    /// The entry's.
    id: Cursor,
    r#type: EntryType,
    status: MessageStatus,
    next_attempt_at: Option<Moment>,
    attempts: Vec<Attempt>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Wanted {
    status: Option<MessageStatus>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct WebhookReplay {
    /// One message, whatever its status. The default is all that have failed.
    id: Option<Cursor>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct WebhookReplayed {
    replayed: usize,
}

fn describe(it: noroshi_store::Webhook, with_secret: bool) -> Webhook {
    let (Settings { url, types, paused, .. }, secret) = (it.settings, with_secret.then_some(it.secret));
    let (cursor, behind, failures_in_a_row) = (Cursor::Live(it.position), it.behind, it.failures_in_a_row);
    Webhook {
        name: it.name,
        url,
        types: types.into(),
        paused,
        secret,
        cursor,
        behind,
        failures_in_a_row,
        disabled: it.disabled,
    }
}

fn missing() -> Problem {
    Problem::not_found("webhook")
}

async fn find(api: &Api, app: AppId, Names([name]): Names<1>) -> Reply<noroshi_store::Webhook> {
    api.store.webhook(app, name).await?.ok_or_else(missing)
}

/// List the webhooks by name
///
/// Needs the `admin` scope, since a URL may hold a secret.
#[utoipa::path(get, path = "/v1/webhooks", tag = "webhooks", params(Paging), responses((status = 200, description = "A page", body = Page<Webhook>)))]
pub(crate) async fn list_webhooks(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    paging: Paging,
) -> Reply<Json<Page<Webhook>>> {
    let all = api.store.webhooks(app, paging.after(String::new())?, paging.to_fetch()).await?;
    Ok(Json(paging.page(all.into_iter().map(|it| (it.name.clone(), describe(it, false))))))
}

/// Create, change or move a webhook
#[utoipa::path(
    put, path = "/v1/webhooks/{name}", tag = "webhooks", params(("name" = String, Path)), request_body = Settings,
    responses((status = 200, description = "The webhook, with its secret", body = Webhook)),
)]
pub(crate) async fn put_webhook(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Names([name]): Names<1>,
    JsonBody(mut settings): JsonBody<Settings>,
) -> Reply<Json<Webhook>> {
    settings.url = api.settings.webhooks.check_url(&settings.url)?;
    if matches!(settings.start, Some(Start::Snapshot | Start::After(Cursor::Snapshot(..)))) {
        return Err(Invalid::new(
            "start",
            "cannot be a snapshot; read one from /v1/feed, and start at the cursor that it ends with",
        )
        .into());
    }
    let saved = api.store.put_webhook(app, name, settings).await??;
    Ok(Json(describe(saved.ok_or_else(|| Invalid::new("name", "would be this app's 101st webhook"))?, true)))
}

/// See where a webhook stands
///
/// Needs the `admin` scope.
#[utoipa::path(get, path = "/v1/webhooks/{name}", tag = "webhooks", params(("name" = String, Path)), responses((status = 200, description = "The webhook", body = Webhook)))]
pub(crate) async fn get_webhook(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    path: Names<1>,
) -> Reply<Json<Webhook>> {
    Ok(Json(describe(find(&api, app, path).await?, false)))
}

/// Delete a webhook
#[utoipa::path(delete, path = "/v1/webhooks/{name}", tag = "webhooks", params(("name" = String, Path)), responses((status = 204, description = "Deleted")))]
pub(crate) async fn delete_webhook(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Names([name]): Names<1>,
) -> Reply<StatusCode> {
    api.store.delete_webhook(app, name).await?.then_some(StatusCode::NO_CONTENT).ok_or_else(missing)
}

/// Make a new secret
///
/// For a day, requests are signed with the old one too.
#[utoipa::path(
    post, path = "/v1/webhooks/{name}/rotate", tag = "webhooks", params(("name" = String, Path)),
    responses((status = 200, description = "The webhook, with its new secret", body = Webhook)),
)]
pub(crate) async fn rotate_webhook_secret(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Names([name]): Names<1>,
) -> Reply<Json<Webhook>> {
    api.store.rotate_webhook_secret(app, name).await?.map(|it| Json(describe(it, true))).ok_or_else(missing)
}

/// List what was sent to a webhook, newest first, with each attempt
#[utoipa::path(
    get, path = "/v1/webhooks/{name}/messages", tag = "webhooks", params(("name" = String, Path), Wanted, Paging),
    responses((status = 200, description = "A page", body = Page<WebhookMessage>)),
)]
pub(crate) async fn list_webhook_messages(
    State(api): State<Api>,
    CanRead(app): CanRead,
    path: Names<1>,
    Filtered(Wanted { status }, paging): Filtered<Wanted>,
) -> Reply<Json<Page<WebhookMessage>>> {
    let all = api
        .store
        .webhook_messages(&find(&api, app, path).await?, status, paging.after(i64::MAX)?, paging.to_fetch())
        .await?;
    Ok(Json(paging.page(all.into_iter().map(|it| {
        (
            it.position,
            WebhookMessage {
                id: Cursor::Live(it.position),
                r#type: it.kind,
                status: it.status,
                next_attempt_at: it.due_at,
                attempts: it.attempts,
            },
        )
    }))))
}

/// Send messages again
#[utoipa::path(
    post, path = "/v1/webhooks/{name}/replay", tag = "webhooks", params(("name" = String, Path)), request_body = WebhookReplay,
    responses((status = 200, description = "How many were queued", body = WebhookReplayed)),
)]
pub(crate) async fn replay_webhook(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    path: Names<1>,
    JsonBody(WebhookReplay { id }): JsonBody<WebhookReplay>,
) -> Reply<Json<WebhookReplayed>> {
    let replayed =
        api.store.replay_webhook(&find(&api, app, path).await?, id.map(|id| id.position())).await?;
    Ok(Json(WebhookReplayed { replayed }))
}
