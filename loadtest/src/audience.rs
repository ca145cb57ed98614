//! The users whom a run publishes to, and its account of that.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use hyper::Method;
use serde_json::{Value, json};

use crate::http::Api;
use crate::ledger::{Ledger, MARK, Way, number_in};
use crate::simulators::{Kind, Received};
use crate::site::Site;

/// The name of the template and of the category.
pub(crate) const RULES: &str = "load-test";
const SET_UP_CONNECTIONS: usize = 64;

#[derive(Clone)]
pub(crate) struct Audience {
    pub(crate) site: Arc<Site>,
    pub(crate) api: Api,
    pub(crate) users: Arc<[String]>,
    pub(crate) ledger: Arc<Ledger>,
    /// Members of a publish's JSON, each with its comma. Messages take them in turn.
    pub(crate) routes: Vec<String>,
    /// What the app had captured before the run, if that is how its messages are counted.
    captured_before: Option<usize>,
}

impl Audience {
    /// The users have names that no other run has, and no addresses yet.
    pub(crate) async fn enrol(site: &Arc<Site>, app: &str, count: usize) -> Result<Self> {
        let run = fastrand::u32(..);
        let users = (0..count).map(|user| format!("load-{run:08x}-{user}")).collect();
        let this = Self {
            site: site.clone(),
            api: site.app(app).await?,
            users,
            ledger: Arc::default(),
            routes: vec![String::new()],
            captured_before: None,
        };
        if site.peer.is_some() {
            return Ok(this);
        }
        this.for_each(async |api, _, user| {
            api.send(Method::PUT, &format!("/v1/users/{user}"), json!({})).await.map(drop)
        })
        .await?;
        Ok(this)
    }

    /// Gives the results in the order of the users.
    pub(crate) async fn for_each<T>(
        &self,
        work: impl AsyncFn(&mut Api, usize, &str) -> Result<T>,
    ) -> Result<Vec<T>> {
        for_each_of(&self.api, self.users.len(), async |api, index| {
            work(api, index, &self.users[index]).await
        })
        .await
    }

    /// Gives each user an address at that provider, from ranges that are kept for examples.
    /// `stranger` gets what comes for any other.
    pub(crate) async fn reach_through(
        &mut self,
        kind: Kind,
        stranger: impl Fn(&Received) -> bool + Send + 'static,
    ) -> Result<()> {
        let simulators = self.site.own.as_ref().map(|own| &own.simulators);
        let addresses = self.for_each(async |api, index, user| {
            let (email, phone, token) = (format!("{user}@example.com"), format!("+1{}55501{:02}", 201 + index / 100, index % 100), format!("{index:064x}"));
            let (path, (body, address)) = match kind {
                Kind::Apns => ("/devices", (json!({"platform": "ios", "push_token": token}), token)),
                Kind::Fcm => ("/devices", (json!({"platform": "android", "push_token": token}), token)),
                Kind::WebPush => ("/devices", (json!({"platform": "web", "subscription": simulators.context("webpush needs a server of its own")?.subscription(&token)}), token)),
                Kind::Twilio | Kind::Vonage => ("", (json!({ "phone": phone }), phone)),
                Kind::Smtp | Kind::SendGrid | Kind::Mailchimp => ("", (json!({ "email": email }), email)),
            };
            api.send(if path.is_empty() { Method::PATCH } else { Method::POST }, &format!("/v1/users/{user}{path}"), body).await?;
            Ok((address, index))
        });
        let (users, ledger) = (HashMap::<_, _>::from_iter(addresses.await?), self.ledger.clone());
        match self.site.script(kind) {
            Some(script) => script.watch(move |message| {
                if users.contains_key(&message.to) || !stranger(message) {
                    ledger.delivered(
                        number_in(&message.body),
                        None,
                        users.get(&message.to).copied().unwrap_or(usize::MAX),
                        way_of(kind),
                        Instant::now(),
                    );
                }
            }),
            None => self.captured_before = Some(total(&mut self.api, "captured").await?),
        }
        Ok(())
    }

    /// Sets up what `--templated` publishes need. The cap is counted and never reached.
    pub(crate) async fn add_rules(&self, size: usize) -> Result<()> {
        // The mark and its number come from the publish, and the rest of the text from the template.
        let body = format!("{{{{ data.mark }}}}{}", "x".repeat(size.saturating_sub(MARK.len() + 6)));
        let template = json!({"title": "For {{ user.name }}", "body": body, "variants": [{"locale": "ja", "title": "{{ user.name }}さん"}]});
        for (kind, settings) in
            [("templates", template), ("categories", json!({"cap": {"limit": 100_000, "per": "1h"}}))]
        {
            self.api.clone().send(Method::PUT, &format!("/v1/{kind}/{RULES}"), settings).await?;
        }
        let prepare = self.for_each(async |api, index, user| {
            let profile = json!({"name": "Load Test", "locale": if index % 2 == 0 { "ja-JP" } else { "en" }, "timezone": "Asia/Tokyo"});
            api.send(Method::PATCH, &format!("/v1/users/{user}"), profile).await?;
            api.send(Method::PATCH, &format!("/v1/users/{user}/preferences"), json!({"categories": {RULES: {"sms": false}}})).await.map(drop)
        });
        prepare.await.map(drop)
    }

    /// Waits until all that was accepted has arrived, or nothing more does. Gives the time of the last delivery.
    pub(crate) async fn drain(&self) -> Result<Instant> {
        let (started, mut api) = (Instant::now(), self.api.clone());
        loop {
            if let Some(before) = self.captured_before {
                self.ledger.captured(total(&mut api, "captured").await? - before);
            }
            match self.ledger.is_drained(started, self.site.target.patience) {
                Some(last) => return Ok(last),
                None => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
    }

    /// A server of our own goes as a whole.
    pub(crate) async fn delete_users(&self) -> Result<()> {
        if self.site.target.url.is_some() {
            self.for_each(async |api, _, user| {
                api.call(Method::DELETE, &format!("/v1/users/{user}"), Default::default()).await.map(drop)
            })
            .await?;
        }
        Ok(())
    }
}

pub(crate) async fn for_each_of<T>(
    api: &Api,
    count: usize,
    work: impl AsyncFn(&mut Api, usize) -> Result<T>,
) -> Result<Vec<T>> {
    let share = count.div_ceil(SET_UP_CONNECTIONS).max(1);
    let shares = (0..count).step_by(share).map(async |first| {
        let (mut api, mut results) = (api.clone(), Vec::new());
        for index in first..count.min(first + share) {
            results.push(work(&mut api, index).await?);
        }
        anyhow::Ok(results)
    });
    Ok(try_join_all(shares).await?.into_iter().flatten().collect())
}

pub(crate) async fn total(api: &mut Api, metric: &str) -> Result<usize> {
    count(&api.get("/v1/stats").await?["total"][metric])
}

pub(crate) fn count(value: &Value) -> Result<usize> {
    Ok(value.as_u64().context("the server's answer lacks a count")? as usize)
}

fn way_of(provider: Kind) -> Way {
    match provider {
        Kind::Apns | Kind::Fcm | Kind::WebPush => Way::Push,
        Kind::Twilio | Kind::Vonage => Way::Sms,
        Kind::Smtp | Kind::SendGrid | Kind::Mailchimp => Way::Email,
    }
}

/// The member of a publish that sends it through that provider alone.
pub(crate) fn route_through(provider: Kind) -> String {
    format!(r#","channels":["{}"]"#, format!("{:?}", way_of(provider)).to_lowercase())
}
