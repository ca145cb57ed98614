//! The HTTP API.

mod app;
mod auth;
mod broadcasts;
mod captured;
mod categories;
mod client_sends;
mod console;
mod dead_letters;
mod deliveries;
mod devices;
mod download;
mod email_login;
mod exports;
mod feed;
mod feed_groups;
mod health;
mod imports;
mod inbox_links;
mod jobs;
mod keys;
mod listener;
mod lists;
mod login;
mod mail_domains;
mod me;
mod notifications;
mod openapi;
mod page;
mod pages;
mod preferences;
mod problem;
mod publish;
mod rate_limit;
mod receipts;
mod request;
mod schedules;
mod senders;
mod sign_ins;
mod sources;
mod stats;
mod suppressions;
mod templates;
mod topics;
mod tracking;
mod upload;
mod users;
mod web;
mod webhooks;

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use noroshi_core::account::Account;
use noroshi_core::link::Links;
use noroshi_store::Store;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::auth::KeyCache;
pub use self::health::Readiness;
pub use self::listener::{Socket, serve};
use self::problem::Problem;
pub use self::senders::smtp::SmtpSettings;

pub struct Settings {
    /// Without a trailing slash.
    pub public_url: String,
    /// What clients may trust QUIC's generated certificate by.
    pub quic_pin: String,
    pub accounts: Vec<Arc<Account>>,
    pub links: Arc<Links>,
    pub webhooks: noroshi_core::webhook::Policy,
    /// From one address in a minute.
    pub failed_sign_ins: u32,
    /// No provider is called.
    pub sandbox: bool,
    /// Ends long polls.
    pub stopping: tokio_util::sync::CancellationToken,
}

struct Context {
    store: Store,
    keys: KeyCache,
    sign_ins: sign_ins::SignIns,
    limiter: rate_limit::Limiter,
    passwords: console::Passwords,
    actions: console::Actions,
    settings: Settings,
}

type Api = Arc<Context>;
type Reply<T> = Result<T, Problem>;

/// The `api` role.
pub struct Service {
    api: Api,
    router: Router,
}

impl Service {
    pub fn new(store: Store, settings: Settings) -> Self {
        let ((public, document), (for_operators, words)) =
            (routes().split_for_parts(), console::routes().split_for_parts());
        let api = Arc::new(Context {
            store,
            keys: KeyCache::default(),
            sign_ins: sign_ins::SignIns::new(settings.failed_sign_ins),
            limiter: Default::default(),
            passwords: Default::default(),
            actions: console::Actions::new([&document, &words]),
            settings,
        });
        let router = public
            .merge(for_operators)
            .route_layer(axum::middleware::from_fn_with_state(api.clone(), sign_ins::guard))
            .merge(console::entrances())
            .merge(senders::gotify::router(&api))
            .merge(pages::router())
            .merge(tracking::router())
            .merge(login::link_page())
            .merge(web::router())
            .merge(openapi::router(document))
            .with_state(api.clone());
        Self { api, router }
    }

    /// For the main listener.
    pub fn router(&self) -> Router {
        self.router.clone()
    }

    pub fn ntfy_router(&self) -> Router {
        senders::ntfy::router(&self.api)
    }

    /// With each listener comes whether it begins with TLS.
    pub fn relay_mail(
        &self,
        settings: SmtpSettings,
        listeners: Vec<(tokio::net::TcpListener, bool)>,
        tls: Option<rustls::ServerConfig>,
    ) -> impl Future<Output = ()> + use<> {
        senders::smtp::serve(self.api.clone(), settings, listeners, tls, self.api.settings.stopping.clone())
    }
}

/// Those that the OpenAPI document describes.
fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::with_openapi(openapi::outline())
        .routes(routes!(publish::publish))
        .routes(routes!(publish::publish_batch))
        .routes(routes!(notifications::get_notification, notifications::cancel_notification))
        .routes(routes!(notifications::list_notification_deliveries))
        .routes(routes!(broadcasts::list_broadcasts))
        .routes(routes!(broadcasts::change_broadcast))
        .routes(routes!(broadcasts::pause_broadcast))
        .routes(routes!(broadcasts::resume_broadcast))
        .routes(routes!(imports::start_import, imports::list_imports))
        .routes(routes!(imports::get_import, imports::cancel_import))
        .routes(routes!(imports::list_import_errors))
        .routes(routes!(imports::download_import_errors))
        .routes(routes!(lists::list_lists))
        .routes(routes!(lists::get_list, lists::delete_list))
        .routes(routes!(lists::list_list_rows))
        .routes(routes!(exports::start_export, exports::list_exports))
        .routes(routes!(exports::get_export, exports::cancel_export))
        .routes(routes!(exports::download_export))
        .routes(routes!(feed::read_feed))
        .routes(routes!(feed_groups::list_groups))
        .routes(routes!(feed_groups::put_group, feed_groups::get_group, feed_groups::delete_group))
        .routes(routes!(feed_groups::take_batch))
        .routes(routes!(feed_groups::acknowledge_batch))
        .routes(routes!(webhooks::list_webhooks))
        .routes(routes!(webhooks::put_webhook, webhooks::get_webhook, webhooks::delete_webhook))
        .routes(routes!(webhooks::rotate_webhook_secret))
        .routes(routes!(webhooks::list_webhook_messages))
        .routes(routes!(webhooks::replay_webhook))
        .routes(routes!(sources::list_sources))
        .routes(routes!(sources::put_source, sources::get_source, sources::delete_source))
        .routes(routes!(sources::take_change_events))
        .routes(routes!(users::list_users))
        .routes(routes!(users::put_user, users::get_user, users::patch_user, users::delete_user))
        .routes(routes!(preferences::get_preferences, preferences::patch_preferences))
        .routes(routes!(preferences::get_own_preferences, preferences::patch_own_preferences))
        .routes(routes!(preferences::list_consent_history))
        .routes(routes!(preferences::link_to_preferences))
        .routes(routes!(categories::list_categories))
        .routes(routes!(categories::put_category, categories::get_category, categories::delete_category))
        .routes(routes!(templates::list_templates))
        .routes(routes!(templates::put_template, templates::get_template, templates::delete_template))
        .routes(routes!(templates::list_template_versions))
        .routes(routes!(templates::preview_template))
        .routes(routes!(topics::list_topics))
        .routes(routes!(topics::list_members))
        .routes(routes!(topics::add_member, topics::remove_member))
        .routes(routes!(topics::list_users_topics))
        .routes(routes!(schedules::list_schedules))
        .routes(routes!(schedules::put_schedule, schedules::get_schedule, schedules::delete_schedule))
        .routes(routes!(deliveries::search_deliveries))
        .routes(routes!(stats::get_stats))
        .routes(routes!(client_sends::send_from_device))
        .routes(routes!(devices::register_device, devices::list_devices))
        .routes(routes!(devices::revoke_device))
        .routes(routes!(keys::create_key, keys::list_keys))
        .routes(routes!(keys::revoke_key))
        .routes(routes!(keys::create_sandbox_key))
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
        .routes(routes!(senders::alerts::take_alertmanager_alerts))
        .routes(routes!(senders::alerts::take_grafana_alerts))
        .routes(routes!(receipts::take_receipts))
        .routes(routes!(email_login::request_code))
        .routes(routes!(email_login::verify_code))
        .routes(routes!(login::log_in))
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
