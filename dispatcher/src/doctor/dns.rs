//! What receiving mail servers will find when they look us up.

use std::net::IpAddr;

use futures_util::future::join_all;
use mail_auth::hickory_resolver::config::{NameServerConfig, ResolverConfig};
use mail_auth::hickory_resolver::net::NetError;
use mail_auth::hickory_resolver::proto::rr::{RData, RecordType};
use mail_auth::spf::verify::SpfParameters;
use mail_auth::{AuthenticatedMessage, DkimResult, IprevResult, MessageAuthenticator, SpfResult};

use super::{Finding, Level};
use crate::MailSettings;
use crate::mail::Sender;

pub(super) struct Dns<'a> {
    resolver: MessageAuthenticator,
    settings: &'a MailSettings,
}

/// `Err` if the DNS gave no answer either way.
type Verdict = Result<(Level, String), NetError>;

impl<'a> Dns<'a> {
    pub(super) fn new(settings: &'a MailSettings) -> Result<Self, NetError> {
        let Some(address) = settings.dns_server else {
            return Ok(Self { resolver: MessageAuthenticator::new_system_conf()?, settings });
        };
        let mut server = NameServerConfig::udp_and_tcp(address.ip());
        server.connections.iter_mut().for_each(|connection| connection.port = address.port());
        Ok(Self {
            resolver: MessageAuthenticator::new(
                ResolverConfig::from_name_servers(vec![server]),
                Default::default(),
            )?,
            settings,
        })
    }

    pub(super) async fn examine_domain(&self, domain: &str, senders: &[&Sender]) -> Vec<Finding> {
        let (spf, dmarc, own_keys, other_keys, listings) = tokio::join!(
            self.spf(domain),
            self.dmarc(domain),
            join_all(senders.iter().filter(|sender| sender.signs()).map(|sender| self.own_key(sender))),
            join_all(
                self.settings.dkim_selectors.iter().map(|selector| self.published_key(selector, domain))
            ),
            join_all(self.settings.domain_blocklists.iter().map(|zone| self.listing(domain, domain, zone))),
        );
        let mut keys: Vec<_> = own_keys.into_iter().chain(other_keys).collect();
        if keys.is_empty() {
            keys.push(Ok((
                Level::Warning,
                "was not checked; set a provider's dkim, or mail.dkim_selectors if the provider signs".into(),
            )));
        }
        let checks =
            [("SPF", spf), ("DMARC", dmarc)].into_iter().chain(keys.into_iter().map(|key| ("DKIM", key)));
        checks
            .map(|(what, verdict)| finding(format!("{what} of {domain}"), verdict))
            .chain(listings)
            .collect()
    }

    pub(super) async fn examine_address(&self, address: IpAddr) -> Vec<Finding> {
        let labels: Vec<_> = match address {
            IpAddr::V4(v4) => v4.octets().iter().rev().map(u8::to_string).collect(),
            IpAddr::V6(v6) => format!("{:032x}", v6.to_bits()).chars().rev().map(String::from).collect(),
        };
        let (name, key) = (address.to_string(), labels.join("."));
        let (reverse, mut findings) = tokio::join!(
            self.resolver.verify_iprev(address),
            join_all(self.settings.ip_blocklists.iter().map(|zone| self.listing(&name, &key, zone))),
        );
        let subject = format!("reverse DNS of {address}");
        findings.push(match reverse.result() {
            IprevResult::Pass => Level::Ok.of(subject, "names a host that has this address"),
            IprevResult::TempError(error) => {
                Level::Failed.of(subject, format!("could not be looked up: {error}"))
            }
            _ => Level::Failed.of(subject, "names no host that has this address"),
        });
        findings
    }

    async fn spf(&self, domain: &str) -> Verdict {
        let record = match &self.texts(domain, "v=spf1").await?[..] {
            [] => return Ok((Level::Failed, "has no record".into())),
            [record] => record.clone(),
            _ => return Ok((Level::Failed, "has several records, so receivers use none".into())),
        };
        for &address in &self.settings.sending_ips {
            let sender = format!("postmaster@{domain}");
            let result = self
                .resolver
                .verify_spf(SpfParameters::verify_mail_from(address, domain, domain, &sender))
                .await
                .result();
            if result != SpfResult::Pass {
                return Ok((Level::Failed, format!("gives {result:?} for {address}: {record}")));
            }
        }
        Ok((Level::Ok, record))
    }

    /// A parent domain's policy covers those below it.
    async fn dmarc(&self, domain: &str) -> Verdict {
        for name in std::iter::successors(Some(domain), |name| name.split_once('.').map(|(_, parent)| parent))
            .filter(|name| name.contains('.'))
        {
            match &self.texts(&format!("_dmarc.{name}"), "v=dmarc1").await?[..] {
                [] => {}
                [record] if matches!(tag(record, "p"), "none" | "quarantine" | "reject") => {
                    return Ok((Level::Ok, record.clone()));
                }
                _ => {
                    return Ok((
                        Level::Failed,
                        format!("needs exactly one record with a valid p= at _dmarc.{name}"),
                    ));
                }
            }
        }
        Ok((Level::Failed, "has no record".into()))
    }

    /// Signs a mail and verifies it as a receiver would.
    async fn own_key(&self, sender: &Sender) -> Verdict {
        let signed =
            sender.sign(format!("From: {}\r\n\r\ncheck\r\n", sender.from.email).into()).unwrap_or_default();
        let result = match AuthenticatedMessage::parse(&signed) {
            Some(mail) => {
                self.resolver.verify_dkim(&mail).await.first().map(|output| output.result().clone())
            }
            None => None,
        };
        Ok(match result.unwrap_or(DkimResult::None) {
            DkimResult::Pass => (Level::Ok, "our signature matches the published key".into()),
            other => {
                (Level::Failed, format!("our signature cannot be verified with the published key: {other}"))
            }
        })
    }

    async fn published_key(&self, selector: &str, domain: &str) -> Verdict {
        Ok(
            match self
                .texts(&format!("{selector}._domainkey.{domain}"), "")
                .await?
                .iter()
                .any(|record| !tag(record, "p").is_empty())
            {
                true => (Level::Ok, format!("the selector {selector} has a key")),
                false => (Level::Failed, format!("the selector {selector} has no key")),
            },
        )
    }

    async fn listing(&self, name: &str, key: &str, zone: &str) -> Finding {
        let verdict = self.records(&format!("{key}.{zone}"), RecordType::A).await.map(|records| {
            match records.iter().find_map(RData::ip_addr) {
                None => (Level::Ok, "is not listed".into()),
                // RFC 5782 lists with 127.0.0.2 and up. Spamhaus turns public resolvers away with 127.255.255.x.
                Some(IpAddr::V4(code)) if matches!(code.octets(), [127, 0..=254, _, 2..=255]) => {
                    (Level::Failed, format!("is listed ({code})"))
                }
                Some(code) => (
                    Level::Warning,
                    format!("is unknown: the list refused the query ({code}); set mail.dns_server"),
                ),
            }
        });
        finding(format!("{name} at {zone}"), verdict)
    }

    async fn texts(&self, name: &str, prefix: &str) -> Result<Vec<String>, NetError> {
        let records = self.records(name, RecordType::TXT).await?;
        let texts = records
            .iter()
            .filter(|record| matches!(record, RData::TXT(_)))
            .map(|record| noroshi_core::text::detail(&record.to_string()));
        Ok(texts.filter(|text| text.to_lowercase().starts_with(prefix)).collect())
    }

    async fn records(&self, name: &str, kind: RecordType) -> Result<Vec<RData>, NetError> {
        match self.resolver.resolver().lookup(format!("{name}."), kind).await {
            Ok(found) => Ok(found.answers().iter().map(|record| record.data.clone()).collect()),
            Err(error) if error.is_no_records_found() => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }
}

fn tag<'a>(record: &'a str, name: &str) -> &'a str {
    record
        .split(';')
        .filter_map(|pair| pair.split_once('='))
        .find(|(key, _)| key.trim() == name)
        .map_or("", |(_, value)| value.trim())
}

fn finding(subject: String, verdict: Verdict) -> Finding {
    let (level, detail) =
        verdict.unwrap_or_else(|error| (Level::Failed, format!("could not be looked up: {error}")));
    level.of(subject, detail)
}
