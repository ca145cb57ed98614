//! Sign-in by a code sent by email, for desktops that nobody hands a login link.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use noroshi_core::device::{Enrolment, Platform};
use noroshi_core::email_login::{Claimant, Code, Wait};
use noroshi_core::id::AppId;
use noroshi_core::input;
use noroshi_protocol::Credentials;
use noroshi_store::{Registration, Verified};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::login::WayIn;
use crate::request::JsonBody;
use crate::{Api, Problem, Reply, devices};

/// Storing a mail takes a little longer than storing none, so both replies wait for this.
const REPLY_TIME: Duration = Duration::from_millis(250);

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CodeRequest {
    /// The app's name.
    app: String,
    email: String,
}

/// Empty, because it may not tell whether a mail went out.
#[derive(Serialize, ToSchema)]
pub(crate) struct CodeRequested {}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CodeAnswer {
    app: String,
    email: String,
    /// The eight digits from the mail.
    code: String,
    /// A label for the new device.
    name: Option<String>,
}

/// Ask for a sign-in code by email
///
/// The reply is the same whether or not the address belongs to a user.
#[utoipa::path(
    post, path = "/v1/login/email", tag = "me", request_body = CodeRequest, security(()),
    responses((status = 202, description = "If one user has the address, a code is on its way", body = CodeRequested)),
)]
pub(crate) async fn request_code(
    State(api): State<Api>,
    JsonBody(request): JsonBody<CodeRequest>,
) -> Reply<(StatusCode, Json<CodeRequested>)> {
    let who = Claimant::new(&request.email)?;
    let app = willing_app(&api, &request.app).await?;
    let (issued, ()) =
        tokio::join!(api.store.mail_login_code(app, request.app, who), tokio::time::sleep(REPLY_TIME));
    issued??;
    Ok((StatusCode::ACCEPTED, Json(CodeRequested {})))
}

/// Trade an emailed code for a new desktop's token
///
/// Gives the same as `/v1/login`.
#[utoipa::path(
    post, path = "/v1/login/email/verify", tag = "me", request_body = CodeAnswer, security(()),
    responses((status = 200, description = "What the client needs to connect", body = Object)),
)]
pub(crate) async fn verify_code(
    State(api): State<Api>,
    JsonBody(CodeAnswer { app, email, code, name }): JsonBody<CodeAnswer>,
) -> Reply<Json<Credentials>> {
    let (who, code) = (Claimant::new(&email)?, Code::parse(&code)?);
    name.iter().try_for_each(|name| input::name("name", name))?;
    let device = Enrolment { platform: Platform::Desktop, push: None, installation: None, name };
    let (app, way_in) = (willing_app(&api, &app).await?, WayIn::find(&api).await?);
    match api.store.verify_login_code(app, who, code, device).await?? {
        Verified::Right(user, Registration::Done(device)) => {
            Ok(way_in.credentials(user, device.id, &device.token))
        }
        Verified::Right(_, Registration::TooManyDevices) => Err(devices::too_many()),
        Verified::Right(_, Registration::UnknownUser) | Verified::Wrong => {
            Err(Problem::not_signed_in("the code is wrong, has expired or was tried too often"))
        }
    }
}

async fn willing_app(api: &Api, name: &str) -> Reply<AppId> {
    input::name("app", name)?;
    api.store
        .app_with_email_login(name.into())
        .await?
        .ok_or_else(|| Problem::forbidden("no app of that name allows sign-in by email").at("app"))
}

impl From<Wait> for Problem {
    fn from(Wait(span): Wait) -> Self {
        let seconds = span.duration().as_millis().div_ceil(1000) as u32;
        let detail =
            format!("there were too many sign-in attempts; try again in {} min", seconds.div_ceil(60));
        Self::try_later(StatusCode::TOO_MANY_REQUESTS, "too_many_attempts", detail, seconds)
    }
}
