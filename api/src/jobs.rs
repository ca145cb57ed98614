//! What imports and exports share.

use noroshi_core::id::AppId;
use noroshi_core::job::{Job, JobKind};

use crate::request::Names;
use crate::{Api, Problem, Reply};

pub(crate) async fn find(api: &Api, app: AppId, kind: JobKind, Names([id]): &Names<1>) -> Reply<Job> {
    let missing = || Problem::not_found(kind.as_str());
    api.store.job(app, kind, id.parse().map_err(|_| missing())?).await?.ok_or_else(missing)
}

pub(crate) async fn cancel(api: &Api, app: AppId, kind: JobKind, path: &Names<1>) -> Reply<Job> {
    api.store.cancel_job(app, find(api, app, kind, path).await?.id).await?;
    find(api, app, kind, path).await
}
