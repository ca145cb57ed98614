//! A user's preference page.

use std::collections::HashMap;

use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use noroshi_core::category::MAX_CATEGORIES;
use noroshi_core::channel::Channel;
use noroshi_core::consent::{Preferences, Source};
use noroshi_core::input::{Checked, Invalid};
use noroshi_core::link::PreferencePage;
use noroshi_core::quiet::QuietHours;
use noroshi_store::Owner;
use serde_json::json;

use super::{bad_link, render};
use crate::request::{MAX_BODY, read_body};
use crate::{Api, Reply};

pub(super) async fn show(State(api): State<Api>, Path(token): Path<String>) -> Reply<Response> {
    page(&api, &token, StatusCode::OK, None).await
}

pub(super) async fn save(
    State(api): State<Api>,
    Path(token): Path<String>,
    request: Request,
) -> Reply<Response> {
    let Some(PreferencePage(app, user)) = api.settings.links.read(&token) else { return Ok(bad_link()) };
    let form =
        form_urlencoded::parse(&read_body(request.into_body(), MAX_BODY).await?).into_owned().collect();
    let Ok(patch) = changes(&form) else {
        return page(&api, &token, StatusCode::UNPROCESSABLE_ENTITY, Some("bad_hours")).await;
    };
    let _ = crate::preferences::change(&api, app, Owner::Key(user), patch, Source::Page).await?;
    page(&api, &token, StatusCode::OK, Some("saved")).await
}

/// Only what differs from the page as it was shown, so that an old tab undoes nothing.
fn changes(form: &HashMap<String, String>) -> Checked<Preferences> {
    let mut patch = Preferences::default();
    for (name, was) in form.iter().filter_map(|(name, was)| Some((name.strip_prefix("was:")?, was == "on"))) {
        let (channel, category) = name.split_once(':').unwrap_or_default();
        if let Some(channel) = channel.parse().ok().filter(|_| form.contains_key(name) != was) {
            let level = if category.is_empty() {
                &mut patch.channels
            } else {
                &mut patch.categories.entry(category.into()).or_default().channels
            };
            level.insert(channel, !was);
        }
    }
    let [start, end, before] =
        ["start", "end", "hours"].map(|name| form.get(name).map_or("", String::as_str));
    patch.quiet_hours = match (start.parse(), end.parse()) {
        _ if format!("{start}{end}") == before => None,
        _ if start.is_empty() && end.is_empty() => Some(None),
        (Ok(start), Ok(end)) if start != end => Some(Some(QuietHours { start, end })),
        _ => return Err(Invalid::new("quiet_hours", "needs two different times")),
    };
    Ok(patch)
}

async fn page(api: &Api, token: &str, status: StatusCode, notice: Option<&str>) -> Reply<Response> {
    let Some(PreferencePage(app, user)) = api.settings.links.read(token) else { return Ok(bad_link()) };
    let (profile, current) =
        (api.store.profile(user).await?, api.store.preferences(app, Owner::Key(user)).await?);
    let Some((profile, current)) = profile.zip(current) else { return Ok(bad_link()) };
    let mut categories = api.store.categories(app, String::new(), MAX_CATEGORIES).await?;
    // Those that were never declared are shown once they are off, so that they can be turned on again.
    let undeclared: Vec<_> = current
        .categories
        .keys()
        .filter(|name| categories.iter().all(|(known, _)| known != *name))
        .cloned()
        .collect();
    categories.extend(undeclared.into_iter().map(|name| (name, Default::default())));
    let rows = categories.iter().filter(|(_, it)| !it.required).map(|(name, it)| {
        let on = Channel::ALL.iter().map(|channel| (channel.to_string(), json!(current.categories.get(name).is_none_or(|off| !off.channels.contains_key(channel)))));
        json!({"name": name, "title": it.title.as_ref().unwrap_or(name), "on": serde_json::Map::from_iter(on)})
    });
    let all = json!({"name": "", "on": current.channels});
    let values = json!({
        "channels": Channel::ALL, "rows": Vec::from_iter([all].into_iter().chain(rows)), "notice": notice,
        "quiet": current.quiet_hours, "zone": profile.timezone.flatten().as_deref().unwrap_or(noroshi_core::zone::DEFAULT),
    });
    Ok(render(status, profile.locale.flatten().as_deref(), "preferences", values))
}
