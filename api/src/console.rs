//! What the console needs beyond the API: it calls that too, as an operator and not with a key.

mod apps;
mod audit;
mod operators;
mod session;
mod visit;

use axum::Json;
use axum::extract::State;
use axum::routing::get;
use noroshi_core::vitals::Vitals;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub(crate) use self::audit::Actions;
pub(crate) use self::session::{Passwords, entrances};
pub(crate) use self::visit::{Visit, attend, is_from_console};
use crate::{Api, Reply};

/// For those who are signed in. Their document is not published; the audit log takes its words from it.
pub(crate) fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new()
        .routes(routes!(session::sign_out))
        .routes(routes!(session::change_password))
        .routes(routes!(apps::list_apps, apps::create_app))
        .routes(routes!(operators::list_operators, operators::add_operator))
        .routes(routes!(operators::change_operator, operators::remove_operator))
        .routes(routes!(operators::link_for_operator))
        .routes(routes!(audit::list_audit))
        .route("/console/api/vitals", get(vitals))
}

async fn vitals(State(api): State<Api>, _: Visit) -> Reply<Json<Vitals>> {
    Ok(Json(api.store.vitals().await?))
}
