//! Opt-outs, quiet hours and their history. Each opt-out is its own row, so that changes made at the
//! same time all hold. Those for email and SMS are filed under the address too, and follow it.

use noroshi_core::channel::{Channel, Queue};
use noroshi_core::consent::{ConsentChange, Preferences, Source, Switch, address_key};
use noroshi_core::id::{AppId, UserKey};
use noroshi_core::input::Checked;
use noroshi_core::link::Unsubscribe;
use noroshi_core::quiet::QuietHours;
use noroshi_core::to_json;
use noroshi_core::user::{Change, Profile};

use crate::commit::Tx;
use crate::feed::version_of;
use crate::sql::{Db, Json, args};
use crate::{Result, Store, deliveries, users};

/// For each user.
const CHANGES_KEPT: usize = 1000;

#[derive(Debug, Clone)]
pub enum Owner {
    Id(String),
    Key(UserKey),
}

/// A user, and what their opt-outs are filed under.
struct Subject {
    app: AppId,
    key: UserKey,
    id: String,
    addresses: Vec<(Channel, String)>,
    quiet_hours: Option<QuietHours>,
    version: i64,
}

impl Store {
    /// `None` if there is no such user.
    pub async fn preferences(&self, app: AppId, owner: Owner) -> Result<Option<Preferences>> {
        self.0.queries.run(move |db| Subject::find(db, app, &owner)?.map(|it| it.read(db)).transpose()).await
    }

    pub async fn profile(&self, user: UserKey) -> Result<Option<Profile>> {
        self.0.queries.run(move |db| Ok(users::profiles(db, [user])?.remove(&user))).await
    }

    /// `None` if there is no such user.
    pub async fn set_preferences(
        &self,
        app: AppId,
        owner: Owner,
        switches: Vec<Switch>,
        quiet_hours: Change<QuietHours>,
        source: Source,
    ) -> Result<Option<Checked<Preferences>>> {
        self.write_for(app, move |tx| {
            let Some(subject) = Subject::find(tx.db, app, &owner)? else { return Ok(None) };
            if let Err(fault) = subject.read(tx.db)?.check_room_for(&switches) {
                return Ok(Some(Err(fault)));
            }
            if let Some(hours) = quiet_hours {
                set_quiet_hours(tx, subject.key, hours)?;
            }
            subject.set(tx, &switches, source)?;
            Subject::find(tx.db, app, &owner)?.map(|it| it.read(tx.db).map(Ok)).transpose()
        })
        .await
    }

    /// It holds for the address that the mail went to, whoever has that now.
    pub async fn unsubscribe(
        &self,
        Unsubscribe(app, user, address, category, delivery): Unsubscribe,
    ) -> Result<()> {
        self.write_for(app, move |tx| {
            let (now, switch) =
                (tx.now, Switch { category: category.clone(), channel: Channel::Email, on: false });
            Subject::find(tx.db, app, &Owner::Key(user))?
                .map(|it| it.set(tx, std::slice::from_ref(&switch), Source::Unsubscribe))
                .transpose()?;
            write_switch(tx, app, &address, &switch)?;
            deliveries::change(tx, [delivery], |it| {
                it.engagement.unsubscribed_at = it.engagement.unsubscribed_at.or(Some(now))
            })
        })
        .await
    }

    /// Newest first, each with its place in the list. It outlives the user.
    pub async fn consent_history(
        &self,
        app: AppId,
        user: String,
        before: i64,
        limit: usize,
    ) -> Result<Vec<(i64, ConsentChange)>> {
        let sql =
            "SELECT id, created_at, channel, nullif(category, ''), turned_on = 1, source FROM consent_changes
                   WHERE app_id = $1 AND user_id = $2 AND id < $3 ORDER BY id DESC LIMIT $4";
        self.0
            .queries
            .run(move |db| {
                db.query(sql, &args![app, &user, before, limit], |row| {
                    Ok((
                        row.take()?,
                        ConsentChange {
                            at: row.take()?,
                            channel: row.take()?,
                            category: row.maybe()?,
                            on: row.take()?,
                            source: row.take()?,
                        },
                    ))
                })
            })
            .await
    }
}

impl Subject {
    fn find(db: &mut Db, app: AppId, owner: &Owner) -> Result<Option<Self>> {
        let key = match owner {
            Owner::Id(id) => users::key_of(db, app, id)?,
            Owner::Key(key) => Some(*key),
        };
        let sql = concat!(
            "SELECT user_key, id, email, phone, quiet, ",
            version_of!("u.user_key", "'preferences'"),
            ", ",
            version_of!("u.user_key", "'user'"),
            " FROM users u WHERE user_key = $1"
        );
        db.first(sql, &args![key], |row| {
            let (key, id, addresses): (_, _, [Option<String>; 2]) =
                (row.take()?, row.take()?, [row.maybe()?, row.maybe()?]);
            let addresses = [Channel::Email, Channel::Sms]
                .into_iter()
                .zip(addresses)
                .filter_map(|(channel, address)| Some((channel, address_key(&address?))));
            let quiet_hours = row.maybe()?.map(|Json(hours)| hours);
            // Opt-outs outlive a user, so for one who is made again the profile's version stands in.
            Ok(Self {
                app,
                key,
                id,
                addresses: addresses.collect(),
                quiet_hours,
                version: row.take::<i64>()?.max(row.take()?),
            })
        })
    }

    fn read(&self, db: &mut Db) -> Result<Preferences> {
        let sql = "SELECT category, channel FROM {v(app, name),} opt_outs WHERE app_id = v.app AND user_id = v.name";
        let names = self.addresses.iter().map(|(_, key)| key).chain([&self.id]);
        let opt_outs = db
            .query_each(sql, names.map(|name| args![self.app, name]), |row| Ok((row.take()?, row.take()?)))?;
        Ok(Preferences {
            quiet_hours: self.quiet_hours.map(Some),
            version: Some(self.version),
            ..Preferences::from_opt_outs(opt_outs)
        })
    }

    fn set(&self, tx: &mut Tx, switches: &[Switch], source: Source) -> Result<()> {
        for switch @ Switch { category, channel, on } in switches {
            let mut changed = write_switch(tx, self.app, &self.id, switch)?;
            for (_, address) in self.addresses.iter().filter(|(theirs, _)| theirs == channel) {
                changed |= write_switch(tx, self.app, address, switch)?;
            }
            if changed {
                tx.db.execute(
                    "INSERT INTO consent_changes (app_id, user_id, id, channel, category, turned_on, source, created_at) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
                    &args![self.app, &self.id, tx.mint(), *channel, category, *on, source, tx.now],
                )?;
            }
        }
        let trim = "DELETE FROM consent_changes WHERE app_id = $1 AND user_id = $2
                        AND id <= (SELECT id FROM consent_changes WHERE app_id = $1 AND user_id = $2 ORDER BY id DESC LIMIT 1 OFFSET $3)";
        tx.db.execute(trim, &args![self.app, &self.id, CHANGES_KEPT]).map(drop)
    }
}

/// Says whether that changed anything.
fn write_switch(
    tx: &mut Tx,
    app: AppId,
    name: &str,
    Switch { category, channel, on }: &Switch,
) -> Result<bool> {
    let changed = match on {
        true => tx.db.execute("DELETE FROM opt_outs WHERE app_id = $1 AND user_id = $2 AND channel = $3 AND category = $4", &args![app, name, *channel, category]),
        false => tx.db.execute(
            "INSERT INTO opt_outs (app_id, user_id, channel, category, created_at) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
            &args![app, name, *channel, category, tx.now],
        ),
    };
    Ok(changed? > 0)
}

/// What the old hours were holding back is looked at again.
fn set_quiet_hours(tx: &mut Tx, user: UserKey, hours: Option<QuietHours>) -> Result<()> {
    tx.db.execute(
        "UPDATE users SET quiet = $2 WHERE user_key = $1",
        &args![user, hours.map(|hours| to_json(&hours)).as_ref()],
    )?;
    tx.db.execute("UPDATE digests SET due_at = $2 WHERE user_key = $1 AND held = 1", &args![user, tx.now])?;
    let held = "UPDATE recipients SET due_at = $2, start_at = $2 WHERE user_key = $1 AND inbox <> 1 AND inbox = 0 AND turns = '' AND start_at > $2 AND ended IS NULL";
    tx.db.execute(held, &args![user, tx.now]).map(drop)
}

/// The positions of those whose address has turned the channel or the category off.
pub(crate) fn addresses_off<'a>(
    db: &mut Db,
    wanted: impl Iterator<Item = (usize, Queue, &'a str, Option<&'a str>)>,
) -> Result<Vec<usize>> {
    let wanted: Vec<_> = wanted
        .map(|(position, queue, address, category)| (position, queue, address_key(address), category))
        .collect();
    db.query_each(
        "SELECT v.position FROM {v(position, app, name, channel, category),} opt_outs o
         WHERE o.app_id = v.app AND o.user_id = v.name AND o.channel = v.channel AND (o.category = '' OR o.category = v.category)",
        wanted.iter().map(|(position, queue, key, category)| args![*position, queue.app, key, queue.stream.outlet.channel(), *category]),
        |row| row.take(),
    )
}

/// The same for addresses that came without a user: it finds the opt-outs of whoever has them now.
pub(crate) fn owners_off<'a>(
    db: &mut Db,
    wanted: impl Iterator<Item = (usize, Queue, &'a str, Option<&'a str>)>,
) -> Result<Vec<usize>> {
    macro_rules! owners {
        ($users:literal, $match:literal) => {
            concat!(
                "SELECT v.position FROM {v(position, app, address, channel, category),} ", $users, " u WHERE u.app_id = v.app AND ", $match,
                " AND EXISTS (SELECT 1 FROM opt_outs o WHERE o.app_id = u.app_id AND o.user_id = u.id AND o.channel = v.channel
                              AND (o.category = '' OR o.category = v.category))"
            )
        };
    }
    let wanted: Vec<_> = wanted
        .map(|(position, queue, address, category)| (position, queue, address.to_ascii_lowercase(), category))
        .collect();
    let on = |channel| {
        let those = wanted.iter().filter(move |(_, queue, ..)| queue.stream.outlet.channel() == channel);
        those.map(move |(position, queue, address, category)| {
            args![*position, queue.app, address, channel, *category]
        })
    };
    let by_email = owners!("users_with_email", r#"lower(u.email {COLLATE "C"}) = v.address"#);
    let by_phone = owners!("users", "u.phone = v.address");
    Ok([
        db.query_each(by_email, on(Channel::Email), |row| row.take())?,
        db.query_each(by_phone, on(Channel::Sms), |row| row.take())?,
    ]
    .concat())
}
