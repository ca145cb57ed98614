//! A service account's access token. One caller renews it, and the others share the result.

use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::signature::RsaKeyPair;
use noroshi_core::attempt::{Class, Outcome};
use noroshi_core::credential::Secret;
use noroshi_core::input::{self, Checked, Invalid};
use rustls::pki_types::PrivateKeyDer;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::adapter::{Early, now};
use crate::gate::Gate;
use crate::http::{self, Http, Options, Style};
use crate::keys;

const FIELD: &str = "service_account";
const SCOPE: &str = "https://www.googleapis.com/auth/firebase.messaging";
const RENEW_EARLY: Duration = Duration::from_secs(300);
/// How long a failure answers for the callers that were waiting.
const FAILURE_LIFE: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
struct ServiceAccount {
    project_id: String,
    client_email: String,
    private_key: Secret,
    token_uri: String,
}

pub(super) struct OAuth {
    http: Http,
    token_uri: String,
    email: String,
    key: RsaKeyPair,
    /// With when it lapses.
    cached: Mutex<Option<(Early<Arc<str>>, Instant)>>,
}

impl OAuth {
    /// Also gives the account's project.
    pub(super) fn new(json: &Secret, options: &Options) -> Checked<(Self, String)> {
        let ServiceAccount { project_id, client_email, private_key, token_uri } = serde_json::from_str(
            json.expose(),
        )
        .map_err(|_| {
            let wanted =
                "is not a service account's JSON, with project_id, client_email, private_key and token_uri";
            Invalid::new(FIELD, format!(r#"{wanted}; to read it from a file, write {{ file = "…" }}"#))
        })?;
        let key = match keys::from_pem("private_key", &private_key).map_err(|fault| fault.within(FIELD))? {
            PrivateKeyDer::Pkcs1(der) => RsaKeyPair::from_der(der.secret_pkcs1_der()),
            der => RsaKeyPair::from_pkcs8(der.secret_der()),
        };
        let key = key.map_err(|_| Invalid::new("private_key", "is not an RSA key").within(FIELD))?;
        input::link("token_uri", &token_uri).map_err(|fault| fault.within(FIELD))?;
        let http = Http::new(&Options { url: None, ..options.clone() }, &token_uri, Style::Negotiated)?;
        Ok((Self { http, token_uri, email: client_email, key, cached: Mutex::default() }, project_id))
    }

    /// Gives another than the one that was `refused`.
    pub(super) async fn token(&self, refused: Option<&str>) -> Early<Arc<str>> {
        let mut cached = self.cached.lock().await;
        cached.take_if(|(token, lapses)| {
            Instant::now() >= *lapses || token.as_deref().is_ok_and(|token| Some(token) == refused)
        });
        if let Some((token, _)) = &*cached {
            return token.clone();
        }
        let (token, life) = Box::pin(self.fetch())
            .await
            .map_or_else(|outcome| (Err(outcome), FAILURE_LIFE), |(token, life)| (Ok(token), life));
        cached.insert((token, Instant::now() + life)).0.clone()
    }

    async fn fetch(&self) -> Early<(Arc<str>, Duration)> {
        let issued = now().0 / 1000;
        let claims = json!({"iss": self.email, "aud": self.token_uri, "scope": SCOPE, "iat": issued, "exp": issued + 3600});
        let grant = http::form(&[
            ("grant_type", Some("urn:ietf:params:oauth:grant-type:jwt-bearer")),
            ("assertion", Some(&keys::rs256(&self.key, &claims))),
        ]);
        let fail =
            |class, detail: &str| Outcome::new(class, format_args!("getting an access token: {detail}"));
        let reply = self.http.call(&Gate::OPEN, grant, |client| client.post(&self.token_uri)).await;
        let reply = reply.map_err(|outcome| fail(Class::Retry, &outcome.detail))?;
        let body = reply.json();
        if let Some(token) = body["access_token"].as_str() {
            let life = Duration::from_secs(body["expires_in"].as_u64().unwrap_or(3600).min(86_400));
            return Ok((token.into(), life - RENEW_EARLY.min(life / 2)));
        }
        let class = if reply.status.is_server_error() || reply.status == 429 {
            Class::Retry
        } else {
            Class::BadCredentials
        };
        Err(fail(class, &reply.detail(&[&body["error"], &body["error_description"]])).into())
    }
}
