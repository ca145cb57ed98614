//! The webhooks of Alertmanager and Grafana.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use noroshi_core::channel::Priority;
use noroshi_core::id::NotificationId;
use noroshi_core::input::Invalid;
use noroshi_core::publish::{Publish, To};
use noroshi_core::senders::alerts::{AlertGroup, AlertState};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::auth::Uncharged;
use crate::page::Parameters;
use crate::publish::{MAX_BATCH_BODY, note};
use crate::request::{check_in_turn, parse, read_body};
use crate::{Api, Reply};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Whom {
    /// A user id. Give this or `topic`.
    to: Option<String>,
    topic: Option<String>,
    category: Option<String>,
    /// In place of what the `severity` label says.
    priority: Option<Priority>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Alerted {
    /// `null` for a resolved group that nobody had heard of.
    id: Option<NotificationId>,
}

/// Take a group of alerts from Alertmanager
///
/// Needs the `publish` scope.
#[utoipa::path(
    post, path = "/v1/hooks/alertmanager", tag = "senders", params(Whom), request_body = AlertGroup,
    responses((status = 202, description = "Stored", body = Alerted)),
)]
pub(crate) async fn take_alertmanager_alerts(
    State(api): State<Api>,
    Uncharged(grant): Uncharged,
    Parameters(whom): Parameters<Whom>,
    body: Body,
) -> Reply<(StatusCode, Json<Alerted>)> {
    api.limiter.charge(&api.store, &grant, 1).await?;
    let to = match (whom.to, whom.topic) {
        (Some(user), None) => To::Id(user),
        (None, Some(topic)) => To::Topic { topic },
        _ => return Err(Invalid::new("to", "the URL must end in ?to=USER or ?topic=TOPIC").into()),
    };
    let (body, now) = (read_body(body, MAX_BATCH_BODY).await?, api.store.now());
    let category = whom.category.or(grant.settings.category.clone());
    let checked = check_in_turn(body.len(), move || {
        let group: AlertGroup = parse(&body)?;
        let (state, publish) = (group.status, group.into_publish(to));
        Ok((
            state,
            Publish { category, priority: whom.priority.or(publish.priority), ..publish }.into_draft(now)?,
        ))
    });
    let id = match checked.await? {
        (AlertState::Firing, draft) => Some(api.store.fire_alerts(grant.app, draft).await??),
        (AlertState::Resolved, draft) => api.store.resolve_alerts(grant.app, draft).await??,
    };
    note(&id);
    Ok((StatusCode::ACCEPTED, Json(Alerted { id })))
}

/// Take a group of alerts from Grafana
///
/// Needs the `publish` scope.
#[utoipa::path(
    post, path = "/v1/hooks/grafana", tag = "senders", params(Whom), request_body = AlertGroup,
    responses((status = 202, description = "Stored", body = Alerted)),
)]
pub(crate) async fn take_grafana_alerts(
    api: State<Api>,
    key: Uncharged,
    whom: Parameters<Whom>,
    body: Body,
) -> Reply<(StatusCode, Json<Alerted>)> {
    take_alertmanager_alerts(api, key, whom, body).await
}
