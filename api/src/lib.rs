//! The HTTP API.

mod app;
mod auth;
mod captured;
mod dead_letters;
mod devices;
mod email_login;
mod health;
mod inbox_links;
mod keys;
mod listener;
mod login;
mod mail_domains;
mod me;
mod notifications;
mod openapi;
mod page;
mod problem;
mod publish;
mod receipts;
mod request;
mod suppressions;
mod users;
mod web_inbox;

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use noroshi_core::account::Account;
use noroshi_store::Store;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::auth::KeyCache;
pub use self::health::Readiness;
pub use self::listener::{Socket, serve};
use self::problem::Problem;

pub struct Settings {
    /// Without a trailing slash.
    pub public_url: String,
    /// What clients may trust QUIC's generated certificate by.
    pub quic_pin: String,
    pub accounts: Vec<Arc<Account>>,
}

struct Context {
    store: Store,
    keys: KeyCache,
    settings: Settings,
}

type Api = Arc<Context>;
type Reply<T> = Result<T, Problem>;

/// The routes of the `api` role, and their OpenAPI document.
pub fn router(store: Store, settings: Settings) -> Router {
    let routes = OpenApiRouter::with_openapi(openapi::outline())
        .routes(routes!(publish::publish))
        .routes(routes!(publish::publish_batch))
        .routes(routes!(notifications::get_notification, notifications::cancel_notification))
        .routes(routes!(notifications::list_notification_deliveries))
        .routes(routes!(users::list_users))
        .routes(routes!(users::put_user, users::get_user, users::patch_user, users::delete_user))
        .routes(routes!(users::get_preferences, users::patch_preferences))
        .routes(routes!(devices::register_device, devices::list_devices))
        .routes(routes!(devices::revoke_device))
        .routes(routes!(keys::create_key, keys::list_keys))
        .routes(routes!(keys::revoke_key))
        .routes(routes!(me::get_me, me::sign_out))
        .routes(routes!(me::list_inbox))
        .routes(routes!(me::read_all))
        .routes(routes!(inbox_links::link_for_me))
        .routes(routes!(inbox_links::link_for_user))
        .routes(routes!(me::report))
        .routes(routes!(me::put_push))
        .routes(routes!(app::get_app, app::patch_app))
        .routes(routes!(dead_letters::list_dead_letters))
        .routes(routes!(dead_letters::replay_dead_letters))
        .routes(routes!(dead_letters::replay_dead_letter))
        .routes(routes!(suppressions::list_suppressions))
        .routes(routes!(
            suppressions::get_suppression,
            suppressions::put_suppression,
            suppressions::delete_suppression
        ))
        .routes(routes!(mail_domains::list_mail_domains))
        .routes(routes!(captured::list_captured))
        .routes(routes!(receipts::take_receipts))
        .routes(routes!(email_login::request_code))
        .routes(routes!(email_login::verify_code))
        .routes(routes!(login::log_in));
    let (router, document) = routes.split_for_parts();
    router
        .merge(login::link_page())
        .merge(web_inbox::router())
        .merge(openapi::router(document))
        .with_state(Arc::new(Context { store, keys: KeyCache::default(), settings }))
}

/// Adds what every node answers, whatever its roles.
pub fn with_basics(roles: Router, readiness: Readiness) -> Router {
    roles
        .merge(health::router(readiness))
        .method_not_allowed_fallback(async || {
            Problem::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "method_not_allowed",
                "this path does not take that method",
            )
        })
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, "not_found", "this node serves no such path"))
}
