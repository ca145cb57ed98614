//! Long work that runs in the background.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::id::JobId;
use crate::input::{Checked, Invalid};
use crate::publish::{Draft, Publish};
use crate::time::Moment;
use crate::{export, import};

/// For one app, uploads included.
pub const MAX_UNFINISHED: usize = 100;

named_enum! {
    pub enum JobKind {
        Import = "import",
        Export = "export",
    }
}

named_enum! {
    pub enum JobStatus {
        /// Its file has not all arrived, and nobody has been told of it.
        Uploading = "uploading",
        Queued = "queued",
        Running = "running",
        Done = "done",
        Failed = "failed",
        Canceled = "canceled",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Task {
    Import(import::Options, import::Layout),
    Export(export::Request),
}

/// How far a job has got. It is stored with the work of each step.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Headway {
    /// In an import's file, or the end of an export's.
    pub place: import::Place,
    /// In the list that an export reads.
    pub cursor: String,
    pub rows: u64,
    pub rejected: u64,
}

#[derive(Debug, Clone)]
pub struct Job {
    pub id: JobId,
    pub status: JobStatus,
    pub task: Task,
    /// Of an import's file.
    pub bytes: usize,
    pub headway: Headway,
    pub times: Times,
    pub error: Option<String>,
}

#[derive(Debug, Clone, Copy, Serialize, ToSchema)]
pub struct Times {
    pub created_at: Moment,
    pub started_at: Option<Moment>,
    pub ended_at: Option<Moment>,
}

/// Tells whoever started some work that it has ended.
pub struct Notice {
    pub title: String,
    pub body: String,
    pub data: serde_json::Value,
}

impl Task {
    pub fn kind(&self) -> JobKind {
        match self {
            Self::Import(..) => JobKind::Import,
            Self::Export(_) => JobKind::Export,
        }
    }

    pub fn notify(&self) -> Option<&str> {
        match self {
            Self::Import(options, _) => options.notify.as_deref(),
            Self::Export(request) => request.notify.as_deref(),
        }
    }
}

impl Job {
    pub fn notice(&self) -> Notice {
        let (kind, Headway { rows, rejected, .. }) = (self.task.kind(), &self.headway);
        let counts = match kind {
            JobKind::Import => format!("{rows} rows imported, {rejected} rejected."),
            JobKind::Export => format!("{rows} rows written."),
        };
        Notice {
            title: format!(
                "Your {kind} {}",
                if self.status == JobStatus::Done { "is done" } else { "has failed" }
            ),
            body: [counts]
                .into_iter()
                .chain(self.error.clone())
                .chain([format!("/v1/{kind}s/{}", self.id)])
                .collect::<Vec<_>>()
                .join("\n"),
            data: serde_json::json!({kind.as_str(): self.id, "status": self.status}),
        }
    }
}

impl Notice {
    /// `to` is a user's id, or else an email address.
    pub fn draft(&self, to: &str, is_user: bool, now: Moment) -> Checked<Draft> {
        let to = if is_user { to.into() } else { serde_json::json!({ "email": to }) };
        let publish =
            serde_json::json!({"to": to, "title": self.title, "body": self.body, "data": self.data});
        let publish: Publish = serde_json::from_str(&publish.to_string())
            .map_err(|error| Invalid::new("notify", error.to_string()))?;
        publish.into_draft(now)
    }
}
