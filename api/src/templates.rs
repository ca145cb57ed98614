//! An app's templates, their versions, and previews.

use std::cell::Cell;
use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::request::Parts;
use noroshi_core::channel::Channel;
use noroshi_core::content::Content;
use noroshi_core::credential::Scope;
use noroshi_core::id::AppId;
use noroshi_core::input::{self, Invalid};
use noroshi_core::template::{Facts, Rendered, Stencil, Template};
use noroshi_core::time::Moment;
use noroshi_core::user::Profile;
use noroshi_store::{Refusal, TemplateVersion};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::auth::{CanAdminister, CanRead, calling_key};
use crate::page::{Page, Paging};
use crate::request::{JsonBody, Names};
use crate::{Api, Problem, Reply};

#[derive(Serialize, ToSchema)]
pub(crate) struct SavedTemplate {
    name: String,
    version: u32,
    created_at: Moment,
    #[serde(flatten)]
    template: Template,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Preview {
    /// One that is not saved, in place of the named one. This needs the `admin` scope.
    template: Option<Template>,
    /// Laid over the user of that `id`, if there is one. Nothing is stored.
    #[serde(default)]
    user: Profile,
    #[schema(value_type = Option<Object>)]
    data: Option<Box<RawValue>>,
    /// A row of a list, as `/v1/lists/{name}/rows` gives it.
    row: Option<Profile>,
    /// The default is all of them.
    channel: Option<Channel>,
}

impl From<TemplateVersion> for SavedTemplate {
    fn from(TemplateVersion { name, version, created_at, template }: TemplateVersion) -> Self {
        Self { name, version, created_at, template }
    }
}

async fn checked(api: &Api, app: AppId, template: Template) -> Reply<Stencil> {
    let mut stencil = Stencil { template: template.compile()?.into(), layout: None };
    if let Some(name) = stencil.template.source.layout.clone() {
        let layout = api
            .store
            .stencil(app, name)
            .await?
            .map_err(|refusal| Problem::from(refusal).at("layout"))?
            .template;
        if !layout.source.html.as_ref().is_some_and(|html| html.contains("content")) {
            return Err(Invalid::new("layout", "must have html that shows {{ content }}").into());
        }
        stencil.layout = Some(layout);
    }
    Ok(stencil)
}

fn missing() -> Problem {
    Problem::not_found("template")
}

/// List templates by name
#[utoipa::path(
    get, path = "/v1/templates", tag = "templates", params(Paging),
    responses((status = 200, description = "A page", body = Page<SavedTemplate>)),
)]
pub(crate) async fn list_templates(
    State(api): State<Api>,
    CanRead(app): CanRead,
    paging: Paging,
) -> Reply<Json<Page<SavedTemplate>>> {
    let all = api.store.templates(app, paging.after(String::new())?, paging.to_fetch()).await?;
    Ok(Json(paging.page(all.into_iter().map(|it| (it.name.clone(), it.into())))))
}

/// Save a new version of a template
///
/// Notifications that were accepted already keep their version.
#[utoipa::path(
    put, path = "/v1/templates/{name}", tag = "templates", params(("name" = String, Path)), request_body = Template,
    responses((status = 200, description = "The template", body = SavedTemplate)),
)]
pub(crate) async fn put_template(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Names([name]): Names<1>,
    JsonBody(template): JsonBody<Template>,
) -> Reply<Json<SavedTemplate>> {
    let template = checked(&api, app, template).await?.template.source.clone();
    api.store.put_template(app, name, template).await?.map(|it| Json(it.into())).ok_or_else(missing)
}

/// Get a template's current version
#[utoipa::path(
    get, path = "/v1/templates/{name}", tag = "templates", params(("name" = String, Path)),
    responses((status = 200, description = "The template", body = SavedTemplate)),
)]
pub(crate) async fn get_template(
    State(api): State<Api>,
    CanRead(app): CanRead,
    Names([name]): Names<1>,
) -> Reply<Json<SavedTemplate>> {
    api.store.template(app, name).await?.map(|it| Json(it.into())).ok_or_else(missing)
}

/// Delete a template
///
/// Notifications that were accepted already still go out.
#[utoipa::path(
    delete, path = "/v1/templates/{name}", tag = "templates", params(("name" = String, Path)),
    responses((status = 204, description = "Deleted")),
)]
pub(crate) async fn delete_template(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Names([name]): Names<1>,
) -> Reply<StatusCode> {
    api.store.delete_template(app, name).await?.then_some(StatusCode::NO_CONTENT).ok_or_else(missing)
}

/// List a template's versions, newest first
#[utoipa::path(
    get, path = "/v1/templates/{name}/versions", tag = "templates", params(("name" = String, Path), Paging),
    responses((status = 200, description = "A page", body = Page<SavedTemplate>)),
)]
pub(crate) async fn list_template_versions(
    State(api): State<Api>,
    CanRead(app): CanRead,
    Names([name]): Names<1>,
    paging: Paging,
) -> Reply<Json<Page<SavedTemplate>>> {
    let all = api.store.template_versions(app, name, paging.after(u32::MAX)?, paging.to_fetch()).await?;
    Ok(Json(paging.page(all.into_iter().map(|it| (it.version, it.into())))))
}

/// Render a template without sending it
///
/// Needs the `read` scope.
#[utoipa::path(
    post, path = "/v1/templates/{name}/preview", tag = "templates", params(("name" = String, Path)), request_body = Preview,
    responses((status = 200, description = "What each channel would get", body = BTreeMap<Channel, Rendered>)),
)]
pub(crate) async fn preview_template(
    State(api): State<Api>,
    CanRead(app): CanRead,
    Names([name]): Names<1>,
    parts: Parts,
    JsonBody(Preview { template, user, data, row, channel }): JsonBody<Preview>,
) -> Reply<Json<BTreeMap<Channel, Rendered>>> {
    let stencil = match template {
        Some(unsaved) => checked(&api, calling_key(&parts, &api, Scope::Admin).await?.app, unsaved).await?,
        None => api.store.stencil(app, name.clone()).await?.map_err(|refusal| {
            if refusal == Refusal::UnknownTemplate(name) { missing() } else { refusal.into() }
        })?,
    };
    let mut user = user.normalised().map_err(|fault| fault.within("user"))?;
    if let Some(id) = user.id.clone() {
        user = api.store.user(app, id).await?.map(Profile::from).unwrap_or_default().patched(&user);
    }
    let (content, fuel) = (
        Content { data: data.map(|data| input::data("data", data)).transpose()?, ..Content::default() },
        Cell::new(0),
    );
    let (scope, channels) = (
        Facts::new(&content).for_row(row.as_ref()).scope(&user, &fuel),
        Channel::ALL.iter().copied().filter(|&it| channel.is_none_or(|wanted| it == wanted)),
    );
    channels.map(|channel| Ok((channel, stencil.render(channel, &scope)?))).collect::<Reply<_>>().map(Json)
}
