//! Categories. A transaction reads those that it needs, so a change holds at once on every node.

use std::collections::BTreeSet;

use noroshi_core::category::{Category, Limits, MAX_CATEGORIES, WHOLE_APP};
use noroshi_core::id::AppId;
use noroshi_core::to_json;

use crate::log::Head;
use crate::sql::{Db, Json, args};
use crate::{Result, Store};

impl Store {
    /// False if the app has as many as it may.
    pub async fn put_category(&self, app: AppId, name: String, category: Category) -> Result<bool> {
        self.write(move |tx| {
            let others = "SELECT count(*) FROM categories WHERE app_id = $1 AND name <> $2 AND name <> ''";
            if name != WHOLE_APP && tx.db.scalar::<usize>(others, &args![app, &name])? >= MAX_CATEGORIES {
                return Ok(false);
            }
            let sql = "INSERT INTO categories (app_id, name, settings) VALUES ($1, $2, $3) ON CONFLICT (app_id, name) DO UPDATE SET settings = $3";
            tx.db.execute(sql, &args![app, &name, &to_json(&category)]).map(|_| true)
        })
        .await
    }

    pub async fn category(&self, app: AppId, name: String) -> Result<Option<Category>> {
        self.0
            .queries
            .run(move |db| Ok(Categories::load(db, [(app, Some(&*name))])?.get(app, Some(&name)).cloned()))
            .await
    }

    /// By name.
    pub async fn categories(
        &self,
        app: AppId,
        after: String,
        limit: usize,
    ) -> Result<Vec<(String, Category)>> {
        let sql =
            "SELECT name, settings FROM categories WHERE app_id = $1 AND name > $2 ORDER BY name LIMIT $3";
        self.0
            .queries
            .run(move |db| {
                db.query(sql, &args![app, &after, limit], |row| Ok((row.take()?, row.take::<Json<_>>()?.0)))
            })
            .await
    }

    pub async fn delete_category(&self, app: AppId, name: String) -> Result<bool> {
        self.write(move |tx| {
            Ok(tx.db.execute("DELETE FROM categories WHERE app_id = $1 AND name = $2", &args![app, &name])?
                > 0)
        })
        .await
    }
}

/// Sorted.
pub(crate) struct Categories(Vec<((AppId, String), Category)>);

impl Categories {
    /// With each app's own settings.
    pub(crate) fn load<'a>(
        db: &mut Db,
        wanted: impl IntoIterator<Item = (AppId, Option<&'a str>)>,
    ) -> Result<Self> {
        let mut names = BTreeSet::new();
        wanted.into_iter().for_each(|(app, name)| names.extend([(app, None), (app, name)]));
        let mut found: Vec<((AppId, String), Category)> = db.query_each(
            "SELECT app_id, name, settings FROM {v(app, wanted),} categories WHERE app_id = v.app AND name = v.wanted",
            names.into_iter().map(|(app, name)| args![app, name.unwrap_or(WHOLE_APP)]),
            |row| Ok(((row.take()?, row.take()?), row.take::<Json<_>>()?.0)),
        )?;
        found.sort_by(|(a, _), (b, _)| a.cmp(b));
        Ok(Self(found))
    }

    pub(crate) fn get(&self, app: AppId, name: Option<&str>) -> Option<&Category> {
        let wanted = (app, name?);
        self.0
            .binary_search_by(|((app, name), _)| (*app, &**name).cmp(&wanted))
            .ok()
            .map(|index| &self.0[index].1)
    }

    pub(crate) fn limits<'a>(&'a self, &Head { series, plan, .. }: &Head<'a>) -> Limits<'a> {
        Limits::new(
            plan,
            self.get(series.app, Some(WHOLE_APP)),
            series.category.zip(self.get(series.app, series.category)),
        )
    }
}
