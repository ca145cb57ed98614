//! Templates and their versions. A version never changes, so each node compiles it once.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use noroshi_core::id::AppId;
use noroshi_core::template::{Compiled, Stencil, Template};
use noroshi_core::time::Moment;
use noroshi_core::to_json;
use parking_lot::Mutex;

use crate::sql::{Db, Json, Row, args};
use crate::{Error, Node, Refusal, Result, Store};

/// Bytes of source that are kept compiled.
const CACHED_BYTES: usize = 16 * 1024 * 1024;

macro_rules! select_versions {
    ($rest:literal) => {
        concat!("SELECT w.name, w.version, w.created_at, w.source FROM template_versions w ", $rest)
    };
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Versions {
    pub(crate) template: i64,
    pub(crate) layout: Option<i64>,
}

pub struct TemplateVersion {
    pub name: String,
    pub version: u32,
    pub created_at: Moment,
    pub template: Template,
}

#[derive(Default)]
pub(crate) struct Cache(Mutex<(HashMap<i64, Arc<Compiled>>, usize)>);

/// The templates that a transaction's publishes name, as they are now.
pub(crate) struct Current<'a>(HashMap<(AppId, &'a str), Found>);

type Found = Result<(Stencil, Versions), Refusal>;

impl<'a> Current<'a> {
    pub(crate) fn get(&self, app: AppId, name: &'a str) -> Result<(&Stencil, Versions), Refusal> {
        let found = self.0.get(&(app, name)).ok_or_else(|| Refusal::UnknownTemplate(name.into()))?;
        found.as_ref().map(|(stencil, versions)| (stencil, *versions)).map_err(Refusal::clone)
    }
}

impl Store {
    /// One that is the same as the current version makes no new one.
    pub async fn put_template(
        &self,
        app: AppId,
        name: String,
        template: Template,
    ) -> Result<Option<TemplateVersion>> {
        self.write(move |tx| {
            if let Some(same) = find(tx.db, app, &name)?.filter(|it| it.template == template) {
                return Ok(Some(same));
            }
            let id = tx.mint();
            tx.db.execute(
                "INSERT INTO template_versions (id, app_id, name, version, created_at, source)
                 SELECT $1, $2, $3, coalesce(max(version), 0) + 1, $4, $5 FROM template_versions WHERE app_id = $2 AND name = $3",
                &args![id, app, &name, tx.now, &to_json(&template)],
            )?;
            let sql = "INSERT INTO templates (app_id, name, version_id) VALUES ($1, $2, $3) ON CONFLICT (app_id, name) DO UPDATE SET version_id = $3";
            tx.db.execute(sql, &args![app, &name, id])?;
            find(tx.db, app, &name)
        })
        .await
    }

    pub async fn template(&self, app: AppId, name: String) -> Result<Option<TemplateVersion>> {
        self.0.queries.run(move |db| find(db, app, &name)).await
    }

    /// By name.
    pub async fn templates(&self, app: AppId, after: String, limit: usize) -> Result<Vec<TemplateVersion>> {
        let sql = select_versions!(
            "JOIN templates t ON t.version_id = w.id WHERE t.app_id = $1 AND t.name > $2 ORDER BY t.name LIMIT $3"
        );
        self.0.queries.run(move |db| db.query(sql, &args![app, &after, limit], read)).await
    }

    /// Newest first.
    pub async fn template_versions(
        &self,
        app: AppId,
        name: String,
        before: u32,
        limit: usize,
    ) -> Result<Vec<TemplateVersion>> {
        let sql = select_versions!(
            "WHERE app_id = $1 AND name = $2 AND version < $3 ORDER BY version DESC LIMIT $4"
        );
        self.0.queries.run(move |db| db.query(sql, &args![app, &name, before, limit], read)).await
    }

    /// Its versions stay, for the messages that are on their way.
    pub async fn delete_template(&self, app: AppId, name: String) -> Result<bool> {
        self.write(move |tx| {
            Ok(tx.db.execute("DELETE FROM templates WHERE app_id = $1 AND name = $2", &args![app, &name])?
                > 0)
        })
        .await
    }

    pub async fn stencil(&self, app: AppId, name: String) -> Result<Result<Stencil, Refusal>> {
        let node = self.0.node.clone();
        self.0
            .queries
            .run(move |db| {
                Ok(current(db, &node, [(app, &*name)])?.get(app, &name).map(|(stencil, _)| stencil.clone()))
            })
            .await
    }
}

pub(crate) fn current<'a>(
    db: &mut Db,
    node: &Node,
    names: impl IntoIterator<Item = (AppId, &'a str)>,
) -> Result<Current<'a>> {
    let version_of = |db: &mut Db, app: AppId, name: &str| {
        db.first(
            "SELECT version_id FROM templates WHERE app_id = $1 AND name = $2",
            &args![app, name],
            |row| row.take(),
        )
    };
    let mut all = HashMap::new();
    for (app, name) in BTreeSet::from_iter(names) {
        let Some(template) = version_of(db, app, name)? else { continue };
        let layout = compiled(db, node, template)?.source.layout.clone();
        let found = match layout.as_deref().map(|name| version_of(db, app, name)).transpose()? {
            Some(None) => Err(Refusal::UnknownTemplate(layout.unwrap_or_default())),
            layout => {
                let versions = Versions { template, layout: layout.flatten() };
                Ok((stencil(db, node, versions)?, versions))
            }
        };
        all.insert((app, name), found);
    }
    Ok(Current(all))
}

pub(crate) fn stencil(db: &mut Db, node: &Node, Versions { template, layout }: Versions) -> Result<Stencil> {
    Ok(Stencil {
        template: compiled(db, node, template)?,
        layout: layout.map(|id| compiled(db, node, id)).transpose()?,
    })
}

fn compiled(db: &mut Db, node: &Node, id: i64) -> Result<Arc<Compiled>> {
    if let Some(compiled) = node.templates.0.lock().0.get(&id) {
        return Ok(compiled.clone());
    }
    let source: String = db.scalar("SELECT source FROM template_versions WHERE id = $1", &args![id])?;
    let template: Template = serde_json::from_str(&source).map_err(Error::unreadable)?;
    let compiled = Arc::new(template.compile().map_err(Error::unreadable)?);
    let mut cache = node.templates.0.lock();
    if cache.1 > CACHED_BYTES {
        *cache = Default::default();
    }
    cache.1 += source.len().max(16 * 1024);
    cache.0.insert(id, compiled.clone());
    Ok(compiled)
}

fn find(db: &mut Db, app: AppId, name: &str) -> Result<Option<TemplateVersion>> {
    db.first(
        select_versions!("JOIN templates t ON t.version_id = w.id WHERE t.app_id = $1 AND t.name = $2"),
        &args![app, name],
        read,
    )
}

fn read(row: &mut Row) -> Result<TemplateVersion> {
    Ok(TemplateVersion {
        name: row.take()?,
        version: row.take()?,
        created_at: row.take()?,
        template: row.take::<Json<_>>()?.0,
    })
}
