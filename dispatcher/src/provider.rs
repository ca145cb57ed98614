//! The configured providers.

use std::collections::HashMap;
use std::sync::Arc;

use noroshi_core::account::Account;
use noroshi_core::attempt::{Class, Extent, Outcome};
use noroshi_core::channel::{Channel, Outlet};
use noroshi_core::id::AppId;
use noroshi_core::input::{self, Checked, Invalid};
use noroshi_core::pace::{Limits, Pacer, Rate};
use noroshi_core::push::Environment;
use noroshi_core::rejections::{Rejections, Verdict};
use noroshi_core::time::Moment;
use noroshi_core::{address, receipt};
use noroshi_store::{Call, DeadToken};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::MailSettings;
use crate::adapter::Adapter;
use crate::adapters::{Kind, Surroundings};
use crate::admission::{Admission, Conditions};
use crate::meter::Meter;

const MAX_CONCURRENCY: usize = 10_000;

/// One `[[providers]]` table.
#[derive(Deserialize)]
pub struct ProviderConfig {
    name: String,
    kind: Kind,
    /// Only these apps may use it.
    apps: Option<Vec<String>>,
    concurrency: Option<usize>,
    rate: Option<Rate>,
    /// Whether to pace mail by the recipient's domain.
    pace: Option<bool>,
    /// The settings of its kind.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

pub(crate) struct Provider {
    pub(crate) account: Arc<Account>,
    pub(crate) kind: Kind,
    pub(crate) adapter: Box<dyn Adapter>,
    pub(crate) admission: Admission,
    pub(crate) meter: Meter,

    pacer: Option<Mutex<Pacer>>,
    rejections: Mutex<HashMap<TokenGroup, Rejections<DeadToken>>>,
}

/// Push tokens that one wrong setting would spoil together.
type TokenGroup = (AppId, Option<Environment>);

pub struct Providers(Vec<Arc<Provider>>);

impl Providers {
    pub fn new(configs: Vec<ProviderConfig>, public_url: &str, mail: &MailSettings) -> Checked<Self> {
        let limits = mail.check().map_err(|fault| fault.within("mail"))?;
        let mut providers: Vec<Arc<Provider>> = Vec::new();
        for (index, config) in configs.into_iter().enumerate() {
            let around = Surroundings {
                receipt_url: receipt::url(public_url, &config.name),
                causes: Arc::new(mail.causes.clone()),
            };
            let provider = match providers.iter().any(|other| other.account.name == config.name) {
                true => Err(Invalid::new("name", "is used by an earlier provider")),
                false => Provider::new(config, around, &limits),
            };
            providers.push(Arc::new(provider.map_err(|fault| fault.within(&format!("providers[{index}]")))?));
        }
        Ok(Self(providers))
    }

    pub fn accounts(&self) -> Vec<Arc<Account>> {
        self.all().map(|provider| provider.account.clone()).collect()
    }

    pub fn channels_without(&self) -> Vec<Channel> {
        let served = |channel| self.all().any(|provider| provider.kind.outlet().channel() == channel);
        Channel::ALL
            .iter()
            .copied()
            .filter(|&channel| channel != Channel::Desktop && !served(channel))
            .collect()
    }

    /// In the order of the configuration.
    pub(crate) fn all(&self) -> impl Iterator<Item = &Arc<Provider>> {
        self.0.iter()
    }

    pub(crate) fn of(&self, outlet: Outlet) -> impl Iterator<Item = &Arc<Provider>> {
        self.all().filter(move |provider| provider.kind.outlet() == outlet)
    }
}

impl Provider {
    fn new(config: ProviderConfig, around: Surroundings, mail_limits: &Limits) -> Checked<Self> {
        let ProviderConfig { name, kind, apps, concurrency, rate, pace, rest } = config;
        input::name("name", &name)?;
        let mut account = Account {
            name,
            channel: kind.outlet().channel(),
            apps,
            receiver: None,
            receipt_url: around.receipt_url.clone(),
            web_push: None,
        };
        let adapter = kind.adapter(rest, around)?;
        adapter.describe(&mut account);
        let (usual_concurrency, usual_rate) = kind.usual_limits();
        let concurrency = concurrency.unwrap_or(usual_concurrency);
        if !(1..=MAX_CONCURRENCY).contains(&concurrency) {
            return Err(Invalid::new("concurrency", format!("must be from 1 to {MAX_CONCURRENCY}")));
        }
        // Mail services behind an API do their own pacing.
        let limits = match kind.outlet() {
            Outlet::Email => pace.unwrap_or(kind == Kind::Smtp).then(|| mail_limits.clone()),
            _ if pace.is_some() => return Err(Invalid::new("pace", "is only for email")),
            Outlet::Web => Some(Limits::default()),
            _ => None,
        };
        Ok(Self {
            meter: Meter::new(&account.name),

            account: Arc::new(account),
            kind,
            adapter,
            admission: Admission::new(concurrency, rate.or(usual_rate.and_then(|rate| rate.try_into().ok()))),
            pacer: limits.map(|limits| Mutex::new(Pacer::new(limits))),
            rejections: Mutex::default(),
        })
    }

    /// A later time, if the call's destination is getting all that it should.
    pub(crate) fn postpone(&self, call: &Call, Conditions { now, senders }: Conditions) -> Option<Moment> {
        self.pacer.as_ref()?.lock().postpone(
            self.destination(call),
            call.ticket.queue,
            senders,
            now,
            fastrand::f64(),
        )
    }

    /// Learns what an outcome says about the call's destination and push token.
    pub(crate) fn learn(&self, call: &Call, outcome: &Outcome, now: Moment) {
        if let Some(pacer) = self.pacer.as_ref().filter(|_| outcome.extent == Extent::Destination) {
            pacer.lock().slow_down(self.destination(call), now);
        }
        let Some(device) = call.device else { return };
        let (mut rejections, to) = (self.rejections.lock(), &call.message.to);
        let rejections = rejections.entry((call.ticket.queue.app, to.environment)).or_default();
        match outcome.class {
            Class::Accepted => rejections.accepted(now),
            Class::DeadAddress => {
                let since = outcome.dead_since.map_or(call.claimed_at, |since| since.min(call.claimed_at));
                rejections.rejected(
                    DeadToken { device, token: to.address.clone(), since },
                    outcome.dead_since.is_some(),
                    now,
                );
            }
            _ => {}
        }
    }

    pub(crate) fn judge_rejections(&self, now: Moment) -> Vec<Verdict<DeadToken>> {
        self.rejections.lock().values_mut().filter_map(|rejections| rejections.judge(now)).collect()
    }

    /// A mail domain, or a push service's host.
    fn destination<'a>(&self, call: &'a Call) -> &'a str {
        let to = &call.message.to.address;
        if self.kind == Kind::WebPush {
            to.split('/').nth(2).unwrap_or_default()
        } else {
            address::domain(to)
        }
    }
}
