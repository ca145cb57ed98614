//! The `[mail]` table: what holds for all email providers.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};

use noroshi_core::cause::Causes;
use noroshi_core::input::{Checked, Invalid};
use noroshi_core::pace::{Limits, Rate};
use serde::Deserialize;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct MailSettings {
    /// By preset or domain.
    rates: BTreeMap<String, Rate>,
    pub(crate) causes: Causes,
    pub(crate) bounce_alert: f64,
    pub(crate) complaint_alert: f64,
    /// With fewer mails than this, a domain's rates mean little.
    pub(crate) alert_after: i64,
    pub(crate) sending_ips: Vec<IpAddr>,
    pub(crate) dkim_selectors: Vec<String>,
    pub(crate) ip_blocklists: Vec<String>,
    pub(crate) domain_blocklists: Vec<String>,
    pub(crate) dns_server: Option<SocketAddr>,
}

impl Default for MailSettings {
    fn default() -> Self {
        Self {
            rates: BTreeMap::new(),
            causes: Causes::default(),
            bounce_alert: 0.05,
            // Gmail's and Yahoo's limit for bulk senders.
            complaint_alert: 0.003,
            alert_after: 100,
            sending_ips: Vec::new(),
            dkim_selectors: Vec::new(),
            ip_blocklists: Vec::new(),
            domain_blocklists: Vec::new(),
            dns_server: None,
        }
    }
}

impl MailSettings {
    pub(crate) fn check(&self) -> Checked<Limits> {
        for (field, share) in [("bounce_alert", self.bounce_alert), ("complaint_alert", self.complaint_alert)]
        {
            if !(0.0..=1.0).contains(&share) {
                return Err(Invalid::new(field, "must be a share from 0 to 1, such as 0.05 for 5%"));
            }
        }
        Limits::for_mail(&self.rates).map_err(|fault| fault.within("rates"))
    }
}
