//! The files of the web inbox, the console and the API reference, which are part of the program.

use std::borrow::Cow;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::{Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;

use crate::login::WayIn;
use crate::{Api, Problem, Reply};

#[derive(rust_embed::Embed)]
#[folder = "web/public"]
struct Files;

/// It ends with `connect-src`, so that gateways can follow.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; frame-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; connect-src 'self'";
/// The console shows mail in this page. It may be styled, and can neither run nor fetch anything.
const MAIL_FRAME: (&str, &str) = (
    "console/frame.html",
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'; \
     frame-ancestors 'self'; sandbox allow-same-origin",
);

pub(crate) fn router() -> Router<Api> {
    ["inbox", "console", "docs"]
        .into_iter()
        .fold(Router::new(), |router, site| {
            let part = async move |Path(name): Path<String>| file(&format!("{site}/{name}"), POLICY.into());
            router
                .route(&format!("/{site}"), get(move |State(api)| page(api, site)))
                // The redirects are relative, to keep a proxy's prefix.
                .route(&format!("/{site}/"), get(Redirect::temporary(&format!("../{site}"))))
                .route(&format!("/{site}/{{*name}}"), get(part))
        })
        .route("/", get(Redirect::temporary("console")))
}

/// It is served without the database too, and then says itself what is wrong.
async fn page(api: Api, site: &str) -> Reply<Response> {
    let gateways = WayIn::find(&api).await.map(|way_in| way_in.gateways).unwrap_or_default();
    let sockets = gateways.iter().filter_map(|url| socket_source(url));
    file(&format!("{site}/index.html"), sockets.fold(POLICY.into(), |policy, it| format!("{policy} {it}")))
}

fn file(path: &str, policy: String) -> Reply<Response> {
    let kind = match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "application/octet-stream",
    };
    let bytes: Cow<[u8]> = Files::get(path).ok_or_else(|| Problem::not_found("file"))?.data;
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_SECURITY_POLICY, if path == MAIL_FRAME.0 { MAIL_FRAME.1 } else { &policy }),
        // The files are small, and must be of one version after an upgrade.
        (header::CACHE_CONTROL, "no-cache"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
    ];
    Ok((headers, bytes).into_response())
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
