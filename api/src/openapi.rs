//! The OpenAPI document, made from the handlers and their types.

use axum::Router;
use axum::http::header;
use axum::routing::get;
use bytes::Bytes;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Ref, ResponseBuilder};

use crate::{Api, Problem};

#[derive(OpenApi)]
#[openapi(
    info(
        title = "Noroshi",
        description = "Say who and what. Unless an operation says otherwise, GET needs a key with the `read` scope and the rest need `admin`."
    ),
    components(schemas(Problem)),
    security(("app_key" = [])),
)]
struct Outline;

pub(crate) fn outline() -> utoipa::openapi::OpenApi {
    let mut document = Outline::openapi();
    let components = document.components.get_or_insert_default();
    components.add_security_scheme("app_key", SecurityScheme::Http(Http::new(HttpAuthScheme::Basic)));
    components.add_security_scheme("device_token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    document
}

pub(crate) fn router(mut document: utoipa::openapi::OpenApi) -> Router<Api> {
    let problem = Content::new(Some(Ref::from_schema_name("Problem")));
    let failure = ResponseBuilder::new()
        .description("A problem document")
        .content("application/problem+json", problem)
        .build();
    for path in document.paths.paths.values_mut() {
        for operation in [&mut path.get, &mut path.put, &mut path.post, &mut path.patch, &mut path.delete]
            .into_iter()
            .flatten()
        {
            operation.responses.responses.insert("default".into(), failure.clone().into());
        }
    }
    let json = Bytes::from(noroshi_core::to_json(&document));
    Router::new().route("/openapi.json", get(([(header::CONTENT_TYPE, "application/json")], json)))
}
