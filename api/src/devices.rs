//! A user's devices.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use noroshi_core::credential::Secret;
use noroshi_core::device::{Device, MAX_DEVICES, NewDevice};
use noroshi_core::id::DeviceId;
use noroshi_store::{Registered, Registration};
use serde::Serialize;
use utoipa::ToSchema;

use crate::auth::{CanAdminister, CanRead};
use crate::page::{Page, Paging};
use crate::request::{JsonBody, Names};
use crate::{Api, Problem, Reply, login, users};

#[derive(Serialize, ToSchema)]
pub(crate) struct RegisteredDevice {
    id: DeviceId,
    /// Shown only here.
    token: Secret,
    /// For `noroshi-desktop login`. It works once, within a day.
    #[serde(skip_serializing_if = "Option::is_none")]
    login_link: Option<String>,
}

/// Add a device
///
/// A push token has one owner: registering it again moves it.
#[utoipa::path(
    post, path = "/v1/users/{id}/devices", tag = "devices", params(("id" = String, Path)), request_body = NewDevice,
    responses((status = 201, description = "The device", body = RegisteredDevice)),
)]
pub(crate) async fn register_device(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Names([user]): Names<1>,
    JsonBody(device): JsonBody<NewDevice>,
) -> Reply<(StatusCode, Json<RegisteredDevice>)> {
    let private_endpoints = crate::app::allows_private(&api, app, device.platform).await?;
    match api.store.register_device(app, user, device.normalised(private_endpoints)?).await? {
        Registration::Done(Registered { id, token, login_code }) => {
            let login_link = login_code.map(|code| login::link(&api, &code));
            Ok((StatusCode::CREATED, Json(RegisteredDevice { id, token, login_link })))
        }
        Registration::UnknownUser => Err(users::missing()),
        Registration::TooManyDevices => Err(too_many()),
    }
}

pub(crate) fn too_many() -> Problem {
    let detail = format!("a user may have {MAX_DEVICES} devices; revoke one first");
    Problem::new(StatusCode::CONFLICT, "too_many_devices", detail)
}

/// List a user's devices
#[utoipa::path(
    get, path = "/v1/users/{id}/devices", tag = "devices", params(("id" = String, Path), Paging),
    responses((status = 200, description = "A page", body = Page<Device>)),
)]
pub(crate) async fn list_devices(
    State(api): State<Api>,
    CanRead(app): CanRead,
    Names([user]): Names<1>,
    paging: Paging,
) -> Reply<Json<Page<Device>>> {
    let devices = api
        .store
        .devices(app, user, paging.after(DeviceId(0))?, paging.to_fetch())
        .await?
        .ok_or_else(users::missing)?;
    Ok(Json(paging.page(devices.into_iter().map(|device| (device.id, device)))))
}

/// Revoke a device and close its connections
#[utoipa::path(
    delete, path = "/v1/users/{id}/devices/{device}", tag = "devices", params(("id" = String, Path), ("device" = DeviceId, Path)),
    responses((status = 204, description = "Revoked")),
)]
pub(crate) async fn revoke_device(
    State(api): State<Api>,
    CanAdminister(app): CanAdminister,
    Names([user, device]): Names<2>,
) -> Reply<StatusCode> {
    let missing = || Problem::not_found("device");
    let device = device.parse().map_err(|_| missing())?;
    api.store.revoke_device(app, user, device).await?.then_some(StatusCode::NO_CONTENT).ok_or_else(missing)
}
