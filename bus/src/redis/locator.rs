//! Finding the server that takes our writes: the one named, the primary that Sentinel names, or the
//! owner of our slot in a Cluster. All of an installation's keys share one hash tag, and so one slot.

use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, Client, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, Value,
    from_redis_value,
};

use crate::{Error, Result};

/// For each of those who may know, so that a dead one leaves time for the next.
const ASK_WITHIN: Duration = Duration::from_millis(500);

pub(super) struct Locator {
    /// With the first seed's address, which is the server's only if there is nobody to ask.
    server: ConnectionInfo,
    seeds: Vec<ConnectionInfo>,
    question: Option<Question>,
}

enum Question {
    PrimaryNamed(String),
    OwnerOf(String),
}

impl Locator {
    pub(super) fn new(url: &str, key: &str) -> Result<Self> {
        let parse = |url: &str| {
            Ok::<_, Error>(
                url.into_connection_info()?.set_tcp_settings(TcpSettings::default().set_nodelay(true)),
            )
        };
        let Some(((scheme, mode), rest)) = url
            .split_once("://")
            .and_then(|(scheme, rest)| Some((scheme.split_once('+').filter(|it| it.1 != "unix")?, rest)))
        else {
            return Ok(Self { server: parse(url)?, seeds: Vec::new(), question: None });
        };
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (login, rest) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (name, database) = path.split_once('/').unwrap_or((path, ""));
        let (question, seed_login) = match (mode, query.strip_prefix("sentinel_password=")) {
            ("cluster", _) if path.is_empty() && query.is_empty() => (Question::OwnerOf(key.into()), login.into()),
            ("sentinel", password) if !name.is_empty() && (password.is_some() || query.is_empty()) => {
                (Question::PrimaryNamed(name.into()), password.map(|password| format!(":{password}@")).unwrap_or_default())
            }
            _ => return Err(Error("expected redis+cluster://HOST:PORT,… or redis+sentinel://HOST:PORT,…/NAME[/DB][?sentinel_password=…]".into())),
        };
        Ok(Self {
            server: parse(&format!(
                "{scheme}://{login}{}/{database}",
                hosts.split(',').next().unwrap_or_default()
            ))?,
            seeds: hosts
                .split(',')
                .map(|host| parse(&format!("{scheme}://{seed_login}{host}")))
                .collect::<Result<_>>()?,
            question: Some(question),
        })
    }

    /// Each connection asks again, so an error is all that it takes to follow a failover.
    pub(super) async fn connect(&self, config: &AsyncConnectionConfig) -> Result<MultiplexedConnection> {
        let open = async |info: ConnectionInfo| {
            Ok::<_, Error>(Client::open(info)?.get_multiplexed_async_connection_with_config(config).await?)
        };
        let Some(question) = &self.question else { return open(self.server.clone()).await };
        let mut result = Err(Error("no address was given".into()));
        for seed in &self.seeds {
            let ask = async { question.ask(&mut open(seed.clone()).await?).await };
            result = match tokio::time::timeout(ASK_WITHIN, ask)
                .await
                .unwrap_or_else(|_| Err(Error(format!("{} did not answer", seed.addr()))))
            {
                Ok((host, port)) => {
                    open(self.server.clone().set_addr(moved(seed.addr().clone(), host, port))).await
                }
                Err(error) => Err(error),
            };
            if result.is_ok() {
                break;
            }
        }
        result
    }
}

impl Question {
    async fn ask(&self, seed: &mut MultiplexedConnection) -> Result<(String, u16)> {
        match self {
            Self::PrimaryNamed(name) => {
                let primary: Option<_> =
                    redis::cmd("SENTINEL").arg(("GET-MASTER-ADDR-BY-NAME", name)).query_async(seed).await?;
                primary.ok_or_else(|| Error(format!("Sentinel knows no primary named {name}")))
            }
            Self::OwnerOf(key) => {
                let (slot, ranges): (i64, Vec<Vec<Value>>) = redis::pipe()
                    .cmd("CLUSTER")
                    .arg(("KEYSLOT", key))
                    .cmd("CLUSTER")
                    .arg("SLOTS")
                    .query_async(seed)
                    .await?;
                let owner = ranges.into_iter().find_map(|range| match &range[..] {
                    [Value::Int(first), Value::Int(last), Value::Array(owner), ..]
                        if (first..=last).contains(&&slot) =>
                    {
                        from_redis_value(Value::Array(owner.get(..2)?.into())).ok()
                    }
                    _ => None,
                });
                owner.ok_or_else(|| Error("no node of the Cluster serves our slot".into()))
            }
        }
    }
}

/// A node that does not know its own name gives an empty one.
fn moved(mut address: ConnectionAddr, new_host: String, new_port: u16) -> ConnectionAddr {
    if let ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } = &mut address {
        (*host, *port) = (if new_host.is_empty() { std::mem::take(host) } else { new_host }, new_port);
    }
    address
}
