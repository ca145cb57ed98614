//! Sends from a user's own device.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use noroshi_core::input;
use noroshi_core::publish::To;
use noroshi_store::{ClientRefusal, ClientSend};
use serde::Deserialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::auth::Me;
use crate::publish::Published;
use crate::request::JsonBody;
use crate::{Api, Problem, Reply};

const MAX_DATA: usize = 8 * 1024;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct DeviceSend {
    template: String,
    /// A user id or a topic. The default is this user.
    to: Option<To>,
    #[schema(value_type = Option<Object>)]
    data: Option<Box<RawValue>>,
}

/// Send a template that the app has opened to its clients
///
/// The template sees this user as `sender`.
#[utoipa::path(
    post, path = "/v1/me/notifications", tag = "me", request_body = DeviceSend, security(("device_token" = [])),
    responses((status = 202, description = "Stored", body = Published)),
)]
pub(crate) async fn send_from_device(
    State(api): State<Api>,
    Me(me): Me,
    JsonBody(DeviceSend { template, to, data }): JsonBody<DeviceSend>,
) -> Reply<(StatusCode, Json<Published>)> {
    input::name("template", &template)?;
    data.iter().try_for_each(|data| input::text("data", data.get(), MAX_DATA))?;
    if let Some(To::Topic { topic }) = &to {
        input::name("to.topic", topic)?;
    }
    let forbidden = |field, detail| Problem::forbidden(detail).at(field);
    let id = api.store.send_from_device(me, ClientSend { template, to, data }).await?.map_err(|refusal| {
        match refusal {
            ClientRefusal::TemplateNotOpen => {
                forbidden("template", "no template of that name may be sent from a device")
            }
            ClientRefusal::RecipientNotAllowed => {
                forbidden("to", "this template may not be sent there from a device")
            }
            ClientRefusal::TooMany(wait) => Problem::rate_limited(
                "this user has sent this template too often",
                wait.duration().as_millis().div_ceil(1000) as u32,
            ),
            ClientRefusal::Refused(refusal) => refusal.into(),
        }
    })?;
    Ok((StatusCode::ACCEPTED, Json(Published { id })))
}
