//! The web inbox's files, which are part of the program.

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderName, Uri, header};
use axum::response::{IntoResponse, Redirect};
use axum::routing::get;

use crate::Api;
use crate::login::WayIn;

macro_rules! files {
    ($($kind:literal: $($name:literal),+;)+) => {
        [$($((concat!("/inbox/", $name), $kind, include_str!(concat!("../web/public/inbox/", $name))),)+)+]
    };
}

const PAGE: &str = include_str!("../web/public/inbox/index.html");
const FILES: &[(&str, &str, &str)] = &files! {
    "text/javascript; charset=utf-8": "connection.js", "inbox.js", "list.js", "main.js", "page.js", "push.js",
        "reports.js", "screen.js", "server.js", "session.js", "worker.js";
    "text/css; charset=utf-8": "style.css";
    "image/svg+xml": "icon.svg";
};

/// It ends with `connect-src`, so that gateways can follow.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; base-uri 'none'; \
                      form-action 'none'; frame-ancestors 'none'; connect-src 'self'";

pub(crate) fn router() -> Router<Api> {
    // The redirect is relative, to keep a proxy's prefix.
    let router =
        Router::new().route("/inbox", get(page)).route("/inbox/", get(Redirect::temporary("../inbox")));
    FILES.iter().fold(router, |router, &(path, kind, text)| {
        router.route(path, get((headers(kind, POLICY.into()), text)))
    })
}

/// It is served without the database too, and then says itself what is wrong.
async fn page(State(api): State<Api>) -> impl IntoResponse {
    let gateways = WayIn::find(&api).await.map(|way_in| way_in.gateways).unwrap_or_default();
    let sockets = gateways.iter().filter_map(|url| socket_source(url));
    (
        headers(
            "text/html; charset=utf-8",
            sockets.fold(POLICY.into(), |policy, it| format!("{policy} {it}")),
        ),
        PAGE,
    )
}

fn headers(kind: &str, policy: String) -> [(HeaderName, String); 5] {
    [
        (header::CONTENT_TYPE, kind.into()),
        (header::CONTENT_SECURITY_POLICY, policy),
        // The files are small, and must be of one version after an upgrade.
        (header::CACHE_CONTROL, "no-cache".into()),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
        (header::REFERRER_POLICY, "no-referrer".into()),
    ]
}

/// What a policy must say to allow a WebSocket to that gateway.
fn socket_source(gateway: &str) -> Option<String> {
    let url: Uri = gateway.parse().ok()?;
    let scheme = if url.scheme_str()? == "https" { "wss" } else { "ws" };
    // A policy has no way to write other hosts, such as an IPv6 address.
    let host = url.host().filter(|host| host.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c)));
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    Some(format!("{scheme}://{}{port}", host.unwrap_or("*")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gateway_is_allowed_by_its_origin() {
        for (gateway, source) in [
            ("https://gw-1.example.com/prefix;x", "wss://gw-1.example.com"),
            ("http://127.0.0.1:8080", "ws://127.0.0.1:8080"),
            ("http://[::1]:8080", "ws://*:8080"),
        ] {
            assert_eq!(socket_source(gateway).as_deref(), Some(source));
        }
    }
}
