//! `noroshi import`: uploads a CSV file, and follows its import to the end.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::{Body, Method};
use serde::Serialize;
use serde_json::Value;
use tokio::io::AsyncRead;
use tokio_util::io::ReaderStream;

use crate::config::Config;
use crate::remote::{Server, ServerFlags, TRANSFER_DEADLINE};

const REJECTIONS_SHOWN: usize = 10;

#[derive(clap::Args, Serialize)]
#[command(after_help = "Exits with 1 if any row was rejected. The other rows are imported all the same.")]
pub(crate) struct Import {
    /// A CSV file, or - for standard input
    #[serde(skip)]
    file: PathBuf,
    /// Make the rows this recipient list, in place of merging them into the users
    #[arg(long, value_name = "NAME")]
    list: Option<String>,
    /// Also make the users members of this topic
    #[arg(long, value_name = "NAME", conflicts_with = "list")]
    topic: Option<String>,
    /// The country of phone numbers that have no +, such as JP
    #[arg(long)]
    region: Option<String>,
    /// The file's charset, if it is not UTF-8, such as shift_jis or windows-1252
    #[arg(long)]
    encoding: Option<String>,
    /// What columns hold, such as Customer:id,Tarif:data.plan,Notes:skip
    #[arg(long, value_name = "HEADER:FIELD,…")]
    columns: Option<String>,
    /// A user id or an email address to tell when it has ended
    #[arg(long, value_name = "WHOM")]
    notify: Option<String>,
    /// Write the rejected rows here, to mend and import again
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    errors: Option<PathBuf>,
    /// Print the import's id once the file is stored, and stop
    #[arg(long, conflicts_with = "errors")]
    #[serde(skip)]
    no_wait: bool,
    #[command(flatten)]
    #[serde(skip)]
    server: ServerFlags,
}

impl Import {
    pub(crate) async fn run(self, config: &Config) -> Result<()> {
        let server = self.server.connect(config)?;
        let bar = ProgressBar::no_length()
            .with_style(ProgressStyle::with_template("{prefix:9} {bar:40} {percent:>3}%  {msg}")?);
        let queued = self.upload(&server, &bar).await.inspect_err(|_| bar.finish_and_clear())?;
        let id = queued["id"].as_str().context("the reply has no id")?;
        if self.no_wait {
            bar.finish_and_clear();
            println!("{id}");
            return Ok(());
        }
        let columns = queued["columns"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|it| format!("{} → {}", text(&it["header"]), text(&it["field"])));
        bar.suspend(|| println!("Columns: {}", columns.collect::<Vec<_>>().join(", ")));
        let (path, counts) = (format!("/v1/imports/{id}"), |job: &Value| {
            format!("{} imported, {} rejected", job["imported"], job["rejected"])
        });
        bar.set_length(1000);
        let done = server.follow(&path, |job| {
            bar.set_prefix(if job["status"] == "queued" { "Waiting" } else { "Importing" });
            bar.set_position((job["progress"].as_f64().unwrap_or(0.0) * 1000.0) as u64);
            bar.set_message(counts(job));
        });
        let done = done.await;
        bar.finish_and_clear();
        let done = done?;
        println!("{}", counts(&done));
        self.report_rejections(&server, &path).await?;
        ensure!(
            done["rejected"] == 0,
            "some rows were rejected; {}",
            match &self.errors {
                Some(file) => format!("they are in {}", file.display()),
                None => format!("all are at {path}/errors.csv, or pass --errors FILE"),
            }
        );
        Ok(())
    }

    async fn upload(&self, server: &Server, bar: &ProgressBar) -> Result<Value> {
        let mut source: Box<dyn AsyncRead + Send + Unpin> = Box::new(tokio::io::stdin());
        if self.file.as_os_str() != "-" {
            let file = tokio::fs::File::open(&self.file)
                .await
                .with_context(|| format!("cannot read {}", self.file.display()))?;
            let about = file.metadata().await?;
            ensure!(!about.is_dir(), "{} is a folder", self.file.display());
            bar.set_length(about.len());
            source = Box::new(file);
        }
        bar.set_prefix("Uploading");
        let body = Body::wrap_stream(ReaderStream::with_capacity(bar.wrap_async_read(source), 256 * 1024));
        server
            .send(
                server.request(Method::POST, "/v1/imports").query(self).body(body).timeout(TRANSFER_DEADLINE),
            )
            .await
    }

    async fn report_rejections(&self, server: &Server, path: &str) -> Result<()> {
        let first = server
            .send(server.request(Method::GET, &format!("{path}/errors?limit={REJECTIONS_SHOWN}")))
            .await?;
        for it in first["items"].as_array().into_iter().flatten() {
            println!("  line {}: {}", it["line"], text(&it["reason"]));
        }
        let Some(name) = &self.errors else { return Ok(()) };
        let mut file = File::create(name).with_context(|| format!("cannot write {}", name.display()))?;
        server.download(&format!("{path}/errors.csv"), &mut file).await
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
