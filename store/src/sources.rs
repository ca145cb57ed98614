//! Other databases whose change events keep the users current.

use std::collections::{BTreeMap, HashMap};

use noroshi_core::credential::Secret;
use noroshi_core::debezium::{Mapping, Position, UserChange};
use noroshi_core::id::{AppId, SourceId};
use noroshi_core::time::Moment;
use noroshi_core::to_json;
use noroshi_core::user::Profile;
use noroshi_core::webhook::new_secret;

use crate::commit::Tx;
use crate::sql::{Json, Row, args};
use crate::{Result, Store, retention, users};

pub struct Source {
    pub id: SourceId,
    pub app: AppId,
    pub name: String,
    pub mapping: Mapping,
    pub secret: Secret,
    pub applied: i64,
    pub ignored: i64,
    pub last_event_at: Option<Moment>,
    pub last_problem: Option<String>,
}

pub struct Applied {
    pub applied: usize,
    pub ignored: usize,
    pub problems: Vec<String>,
}

macro_rules! sources {
    ($before:literal, $after:literal) => {
        concat!(
            $before,
            " id, app_id, name, mapping, secret, applied, ignored, last_event_at, last_problem ",
            $after
        )
    };
}

impl Store {
    pub async fn put_source(&self, app: AppId, name: String, mapping: Mapping) -> Result<Option<Source>> {
        self.write(move |tx| {
            let sql = sources!(
                "INSERT INTO sources (id, app_id, name, mapping, secret) VALUES ($1, $2, $3, $4, $5)
                 ON CONFLICT (app_id, name) DO UPDATE SET mapping = $4, last_problem = NULL RETURNING",
                ""
            );
            tx.db.first(sql, &args![tx.mint(), app, &name, &to_json(&mapping), new_secret().expose()], read)
        })
        .await
    }

    pub async fn source(&self, app: AppId, name: String) -> Result<Option<Source>> {
        self.0
            .queries
            .run(move |db| {
                db.first(
                    sources!("SELECT", "FROM sources WHERE app_id = $1 AND name = $2"),
                    &args![app, &name],
                    read,
                )
            })
            .await
    }

    pub async fn source_by_id(&self, id: SourceId) -> Result<Option<Source>> {
        self.0
            .queries
            .run(move |db| db.first(sources!("SELECT", "FROM sources WHERE id = $1"), &args![id], read))
            .await
    }

    /// By name.
    pub async fn sources(&self, app: AppId, after: String, limit: usize) -> Result<Vec<Source>> {
        let sql = sources!("SELECT", "FROM sources WHERE app_id = $1 AND name > $2 ORDER BY name LIMIT $3");
        self.0.queries.run(move |db| db.query(sql, &args![app, &after, limit], read)).await
    }

    pub async fn delete_source(&self, app: AppId, name: String) -> Result<bool> {
        self.write(move |tx| {
            retention::leave_over(
                tx,
                "DELETE FROM sources WHERE app_id = $1 AND name = $2 RETURNING id",
                app,
                &name,
            )
        })
        .await
    }

    pub async fn note_source_problem(&self, source: &Source, problem: String) -> Result<()> {
        let id = source.id;
        self.write_for(source.app, move |tx| {
            tx.db
                .execute("UPDATE sources SET last_problem = $2 WHERE id = $1", &args![id, &problem])
                .map(drop)
        })
        .await
    }

    /// Applies those that are newer than the last for their user. `ignored` counts the events that gave none.
    pub async fn apply_changes(
        &self,
        source: &Source,
        changes: Vec<UserChange>,
        ignored: usize,
    ) -> Result<Applied> {
        let (id, app) = (source.id, source.app);
        self.write_for(app, move |tx| {
            // The lock keeps two nodes from applying one user's events in the wrong order.
            tx.db.execute("UPDATE sources SET last_event_at = $2 WHERE id = $1", &args![id, tx.now])?;
            let fresh = take_fresh(tx, id, &changes)?;
            let mut problems = Vec::new();
            for run in fresh.chunk_by(|a, b| a.profile.is_some() && b.profile.is_some()) {
                let profiles: Vec<_> = run.iter().filter_map(|it| Some((&*it.id, it.profile.as_ref()?))).collect();
                if profiles.is_empty() && !users::delete(tx, app, &run[0].id)? && run[0].id == "0" {
                    problems.push("a delete named the user 0; if the id is not the primary key, set REPLICA IDENTITY FULL on the table".into());
                }
                let refused = users::merge_in(tx, app, &profiles)?;
                for &(place, _) in &refused {
                    users::merge_in(tx, app, &[(profiles[place].0, &Profile { data: None, ..profiles[place].1.clone() })])?;
                }
                let faults = run.iter().flat_map(|it| it.faults.iter().map(move |fault| (it, fault)));
                problems.extend(faults.chain(refused.iter().map(|(place, fault)| (&run[*place], fault))).map(|(it, fault)| format!("the user {}: {fault}", it.id)));
            }
            let ignored = ignored + changes.len() - fresh.len();
            let sql = "UPDATE sources SET applied = applied + $2, ignored = ignored + $3, last_problem = coalesce($4, last_problem) WHERE id = $1";
            tx.db.execute(sql, &args![id, fresh.len(), ignored, problems.last()])?;
            Ok(Applied { applied: fresh.len(), ignored, problems })
        })
        .await
    }
}

/// A deleted user's position stays, so that an old event cannot bring them back.
fn take_fresh<'a>(tx: &mut Tx, source: SourceId, changes: &'a [UserChange]) -> Result<Vec<&'a UserChange>> {
    let stored: HashMap<String, Json<Position>> = HashMap::from_iter(tx.db.query_each(
        "SELECT user_id, position FROM {v(source, who),} source_rows WHERE source_id = v.source AND user_id = v.who",
        changes.iter().map(|it| args![source, &it.id]),
        |row| Ok((row.take()?, row.take()?)),
    )?);
    let (mut latest, mut fresh) = (BTreeMap::new(), Vec::new());
    for it in changes {
        if latest
            .get(&it.id)
            .copied()
            .or(stored.get(&it.id).map(|Json(last)| last))
            .is_none_or(|last| it.position.follows(last))
        {
            latest.insert(&it.id, &it.position);
            fresh.push(it);
        }
    }
    let latest: Vec<_> = latest.into_iter().map(|(user, position)| (user, to_json(position))).collect();
    tx.db.execute_each(
        "INSERT INTO source_rows {VALUES source_id, user_id, position} ON CONFLICT (source_id, user_id) DO UPDATE SET position = excluded.position",
        latest.iter().map(|(user, position)| args![source, *user, position]),
    )?;
    Ok(fresh)
}

fn read(row: &mut Row) -> Result<Source> {
    Ok(Source {
        id: row.take()?,
        app: row.take()?,
        name: row.take()?,
        mapping: row.take::<Json<_>>()?.0,
        secret: row.take::<String>()?.into(),
        applied: row.take()?,
        ignored: row.take()?,
        last_event_at: row.maybe()?,
        last_problem: row.maybe()?,
    })
}
