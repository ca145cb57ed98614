use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::error::Error as _;
use std::time::{Duration, Instant};

use bytes::BytesMut;
use futures_util::TryStreamExt;
use rustls_platform_verifier::ConfigVerifierExt;
use tokio::runtime::Runtime;
use tokio_postgres::config::SslMode;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Config, NoTls, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::value::Source;
use super::{OnRow, Row, Value, dialect};
use crate::{Error, Result};

/// For a server that has stopped answering. It gives up on a slow statement sooner by itself.
const DEADLINE: Duration = Duration::from_secs(12);
const CONNECT_DEADLINE: Duration = Duration::from_secs(5);
/// A plan made for an empty table must not outlive it.
const PLAN_LIFE: Duration = Duration::from_secs(2);

/// Every query is a keyed lookup, so the planner's other choices can only be mistakes. The short
/// lock wait breaks a deadlock between nodes quickly; the transaction is then tried again.
const SETTINGS: &str = "
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET enable_hashjoin = off;
    SET enable_mergejoin = off;
    SET enable_material = off;
    SET jit = off;
    SET max_parallel_workers_per_gather = 0;
    SET plan_cache_mode = force_generic_plan;
    SET default_transaction_isolation = 'read committed';
    SET lock_timeout = '400ms';
    SET statement_timeout = '10s';
    SET idle_in_transaction_session_timeout = '5s';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
";

pub(crate) struct Postgres {
    client: Client,
    statements: HashMap<&'static str, (Statement, bool)>,
    planned_at: Instant,
    driver: Driver,
}

/// Runs the connection on the calling thread, which saves two thread switches a statement.
struct Driver {
    runtime: Runtime,
    deadline: Duration,
}

impl Driver {
    fn wait<T, E: Into<Error>>(&mut self, work: impl Future<Output = Result<T, E>>) -> Result<T> {
        let deadline = self.deadline;
        let Ok(result) = self.runtime.block_on(async { tokio::time::timeout(deadline, work).await }) else {
            // Whatever is sent next would wait behind the lost reply.
            self.deadline = Duration::ZERO;
            return Err(Error::Unavailable(format!("no answer in {} s", deadline.as_secs())));
        };
        result.map_err(Into::into)
    }
}

impl Postgres {
    pub(super) fn connect(url: &str) -> Result<Self> {
        let mut config: Config = url.parse().map_err(|error| Error::Fault(describe(&error)))?;
        if config.get_application_name().is_none() {
            config.application_name("noroshi");
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Error::Unavailable(error.to_string()))?;
        let mut driver = Driver { runtime, deadline: CONNECT_DEADLINE };
        let client = driver.wait(async {
            if config.get_ssl_mode() != SslMode::Require {
                let (client, connection) = config.connect(NoTls).await?;
                tokio::spawn(connection);
                return Ok::<_, Error>(client);
            }
            let tls = rustls::ClientConfig::with_platform_verifier()
                .map_err(|error| Error::Fault(error.to_string()))?;
            let (client, connection) = config.connect(MakeRustlsConnect::new(tls)).await?;
            tokio::spawn(connection);
            Ok(client)
        })?;
        driver.deadline = DEADLINE;
        driver.wait(client.batch_execute(SETTINGS))?;
        Ok(Self { client, statements: HashMap::new(), planned_at: Instant::now(), driver })
    }

    pub(super) fn begin(&mut self) -> Result<()> {
        self.script("BEGIN")
    }

    pub(super) fn lock_schema(&mut self) -> Result<()> {
        self.driver.deadline = Duration::MAX;
        self.script(
            "SET LOCAL lock_timeout = 0; SET LOCAL statement_timeout = 0;
             SELECT pg_advisory_xact_lock(hashtext('noroshi schema'))",
        )
    }

    pub(super) fn script(&mut self, sql: &str) -> Result<()> {
        self.driver.wait(self.client.batch_execute(sql))?;
        if sql == "COMMIT" {
            self.driver.deadline = DEADLINE;
        }
        Ok(())
    }

    pub(super) fn run(
        &mut self,
        sql: &'static str,
        args: &[Value],
        width: usize,
        on_row: OnRow,
    ) -> Result<usize> {
        if self.planned_at.elapsed() > PLAN_LIFE {
            self.planned_at = Instant::now();
            self.script("DISCARD PLANS")?;
        }
        let (statement, bulk) = match self.statements.entry(sql) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let dialect::ForPostgres { sql, bulk } = dialect::for_postgres(sql);
                let types: Vec<_> = args[..width].iter().map(|arg| arg.postgres_type(bulk)).collect();
                new.insert((self.driver.wait(self.client.prepare_typed(&sql, &types))?, bulk))
            }
        };
        let column = |first: usize| args[first..].iter().step_by(width).copied().collect::<Vec<_>>();
        self.driver.wait(async {
            let rows = match bulk {
                true => self.client.query_raw(statement, (0..width).map(column)).await?,
                false => self.client.query_raw(statement, args.iter().copied()).await?,
            };
            let mut rows = std::pin::pin!(rows);
            while let Some(row) = rows.try_next().await? {
                on_row(&mut Row::new(Source::Postgres(&row)))?;
            }
            Ok::<_, Error>(rows.rows_affected().unwrap_or(0) as usize)
        })
    }
}

impl Value<'_> {
    fn postgres_type(self, array: bool) -> Type {
        let (one, many) = match self {
            Self::Integer(_) => (Type::INT8, Type::INT8_ARRAY),
            Self::Text(_) => (Type::TEXT, Type::TEXT_ARRAY),
            Self::Bytes(_) => (Type::BYTEA, Type::BYTEA_ARRAY),
        };
        if array { many } else { one }
    }
}

impl ToSql for Value<'_> {
    fn to_sql(
        &self,
        kind: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        match self {
            Self::Integer(value) => value.to_sql(kind, out),
            Self::Text(value) => value.to_sql(kind, out),
            Self::Bytes(value) => value.to_sql(kind, out),
        }
    }

    // The statement's types were taken from these values.
    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

/// Leaves out the server's DETAIL line, which quotes users' data.
fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let text = describe(&error);
        match error.code().map(|state| state.code()) {
            // Duplicate key, serialisation failure, deadlock, lock wait.
            Some("23505" | "40001" | "40P01" | "55P03") => Self::Conflict(text),
            // Data, constraint, syntax and size errors belong to one statement.
            Some(code) if matches!(&code[..2], "21" | "22" | "23" | "42" | "54" | "P0") => Self::Fault(text),
            _ => Self::Unavailable(text),
        }
    }
}
