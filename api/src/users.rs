//! Users.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use noroshi_core::address;
use noroshi_core::input::{self, Checked, Invalid};
use noroshi_core::user::{Profile, User};
use noroshi_store::UserFilter;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::auth::{CanAdminister, CanRead};
use crate::page::{Filtered, Page, Paging};
use crate::request::{JsonBody, Names};
use crate::{Api, Problem, Reply};

pub(crate) fn missing() -> Problem {
    Problem::not_found("user")
}

fn checked(id: &str, profile: Profile) -> Reply<Profile> {
    if profile.id.as_ref().is_some_and(|given| given != id) {
        return Err(Invalid::new("id", "differs from the id in the path").into());
    }
    Ok(profile.normalised()?)
}

/// At most one of them.
#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Wanted {
    /// The start of their id.
    prefix: Option<String>,
    email: Option<String>,
    phone: Option<String>,
}

impl Wanted {
    fn checked(self) -> Checked<UserFilter> {
        match (self.prefix, self.email, self.phone) {
            (None, Some(email), None) => address::email("email", &email).map(UserFilter::Email),
            (None, None, Some(phone)) => address::phone("phone", &phone).map(UserFilter::Phone),
            (prefix, None, None) => {
                let prefix = prefix.unwrap_or_default();
                input::text("prefix", &prefix, input::MAX_NAME).map(|()| UserFilter::Prefix(prefix))
            }
            _ => Err(Invalid::new("prefix", "give only one of prefix, email and phone")),
        }
    }
}

/// List users by id
#[utoipa::path(get, path = "/v1/users", tag = "users", params(Wanted, Paging), responses((status = 200, description = "A page", body = Page<User>)))]
pub(crate) async fn list_users(
    State(api): State<Api>,
    CanRead(app): CanRead,
    Filtered(wanted, paging): Filtered<Wanted>,
) -> Reply<Json<Page<User>>> {
    let users =
        api.store.users(app, wanted.checked()?, paging.after(String::new())?, paging.to_fetch()).await?;
    Ok(Json(paging.page(users.into_iter().map(|user| (user.id.clone(), user)))))
}

/// Create or replace a user
///
/// Fields that are left out are cleared. Preferences and devices are untouched.
#[utoipa::path(
    put, path = "/v1/users/{id}", tag = "users", params(("id" = String, Path)), request_body = Profile,
    responses((status = 200, description = "The user", body = User)),
)]
pub(crate) async fn put_user(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Names([id]): Names<1>,
    JsonBody(profile): JsonBody<Profile>,
) -> Reply<Json<User>> {
    let profile = checked(&id, profile)?.replacing_all();
    api.store.put_user(app, id, profile).await?.map(Json).ok_or_else(missing)
}

/// Get a user
#[utoipa::path(
    get, path = "/v1/users/{id}", tag = "users", params(("id" = String, Path)),
    responses((status = 200, description = "The user", body = User)),
)]
pub(crate) async fn get_user(
    State(api): State<Api>,
    CanRead(app): CanRead,
    Names([id]): Names<1>,
) -> Reply<Json<User>> {
    api.store.user(app, id).await?.map(Json).ok_or_else(missing)
}

/// Change some of a user's fields
#[utoipa::path(
    patch, path = "/v1/users/{id}", tag = "users", params(("id" = String, Path)), request_body = Profile,
    responses((status = 200, description = "The user", body = User)),
)]
pub(crate) async fn patch_user(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Names([id]): Names<1>,
    JsonBody(profile): JsonBody<Profile>,
) -> Reply<Json<User>> {
    let profile = checked(&id, profile)?;
    api.store.patch_user(app, id, profile).await?.map(Json).ok_or_else(missing)
}

/// Delete a user and erase their personal data
///
/// Their opt-outs are kept, and apply if the id is used again.
#[utoipa::path(delete, path = "/v1/users/{id}", tag = "users", params(("id" = String, Path)), responses((status = 204, description = "Deleted")))]
pub(crate) async fn delete_user(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Names([id]): Names<1>,
) -> Reply<StatusCode> {
    api.store.delete_user(app, id).await?.then_some(StatusCode::NO_CONTENT).ok_or_else(missing)
}
