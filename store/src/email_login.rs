//! Sign-in by emailed code. The code, its counters and its mail are one transaction.

use noroshi_core::device::Enrolment;
use noroshi_core::email_login::{Claimant, Code, NEW_ADDRESSES_PER_MINUTE, Tally, Wait};
use noroshi_core::id::{AppId, UserKey};
use noroshi_core::time::Span;

use crate::commit::Tx;
use crate::sql::args;
use crate::{Error, Registration, Result, Store, accept, devices};

pub enum Verified {
    /// With the user's id.
    Right(String, Registration),
    Wrong,
}

struct Owner {
    key: UserKey,
    id: String,
    /// As it is stored, in case the mail host minds the letter case.
    email: String,
}

impl Store {
    pub async fn set_email_login(&self, app: AppId, on: bool) -> Result<()> {
        self.write(move |tx| {
            tx.db.execute("UPDATE apps SET email_login = $2 WHERE id = $1", &args![app, on]).map(drop)
        })
        .await
    }

    /// The app of that name, if it allows sign-in by email.
    pub async fn app_with_email_login(&self, name: String) -> Result<Option<AppId>> {
        let sql = "SELECT id FROM apps WHERE name = $1 AND email_login = 1";
        self.0.queries.run(move |db| db.first(sql, &args![&name], |row| row.take())).await
    }

    /// The answer is the same whether or not a mail goes out.
    pub async fn mail_login_code(
        &self,
        app: AppId,
        app_name: String,
        who: Claimant,
    ) -> Result<Result<(), Wait>> {
        self.write(move |tx| {
            let (code, earlier) = (Code::random(), load(tx, app, &who)?);
            if earlier.is_none()
                && let Err(wait) = admit_new_address(tx, app, &who)?
            {
                return Ok(Err(wait));
            }
            let mut tally = earlier.map_or_else(|| Tally::new(tx.now), |(tally, _)| tally);
            if let Err(wait) = tally.issue(&who, &code, tx.now) {
                return Ok(Err(wait));
            }
            let owner = sole_owner(tx, app, &who)?;
            save(tx, app, &who, &tally, owner.as_ref().map(|owner| owner.key))?;
            if let Some(owner) = owner {
                let mail = code.mail(&app_name, &owner.email, tx.now).map_err(Error::unreadable)?;
                if let Err(refusal) = accept::within(tx, [(app, mail)])?.remove(0) {
                    tracing::warn!(app = app_name, ?refusal, "a sign-in code was not mailed");
                }
            }
            Ok(Ok(()))
        })
        .await
    }

    /// Registers the device if the code is right, and the address is still that of the same user.
    pub async fn verify_login_code(
        &self,
        app: AppId,
        who: Claimant,
        code: Code,
        device: Enrolment,
    ) -> Result<Result<Verified, Wait>> {
        self.write(move |tx| {
            let Some((mut tally, mailed_to)) = load(tx, app, &who)? else { return Ok(Ok(Verified::Wrong)) };
            let right = match tally.guess(&who, &code, tx.now) {
                Ok(right) => right,
                Err(wait) => return Ok(Err(wait)),
            };
            save(tx, app, &who, &tally, mailed_to)?;
            let owner = if right { sole_owner(tx, app, &who)? } else { None };
            Ok(Ok(match owner.filter(|owner| Some(owner.key) == mailed_to) {
                Some(owner) => Verified::Right(owner.id, devices::register(tx, app, owner.key, &device)?),
                None => Verified::Wrong,
            }))
        })
        .await
    }
}

/// An address that several users share says nothing about which of them is asking.
fn sole_owner(tx: &mut Tx, app: AppId, who: &Claimant) -> Result<Option<Owner>> {
    let mut owners = tx.db.query(
        r#"SELECT user_key, id, email FROM users_with_email WHERE app_id = $1 AND lower(email {COLLATE "C"}) = $2 LIMIT 2"#,
        &args![app, who.address()],
        |row| Ok(Owner { key: row.take()?, id: row.take()?, email: row.take()? }),
    )?;
    Ok(owners.pop().filter(|_| owners.is_empty()))
}

/// If another node has just added the address, this conflicts, and the next try finds it.
fn admit_new_address(tx: &mut Tx, app: AppId, who: &Claimant) -> Result<Result<(), Wait>> {
    const MINUTE: i64 = Span::minutes(1).0;
    let counted = tx.db.execute(
        "UPDATE apps SET login_addresses = CASE WHEN login_minute < $2 THEN 1 ELSE login_addresses + 1 END,
                         login_minute = CASE WHEN login_minute < $2 THEN $2 ELSE login_minute END
         WHERE id = $1 AND (login_minute < $2 OR login_addresses < $3)",
        &args![app, tx.now.0 / MINUTE, NEW_ADDRESSES_PER_MINUTE],
    )?;
    if counted == 0 {
        return Ok(Err(Wait(Span(MINUTE - tx.now.0 % MINUTE))));
    }
    tx.db.execute(
        "INSERT INTO email_logins (app_id, address_hash, code_hash, issued_at, tries_left, since, codes, misses)
         VALUES ($1, $2, $3, $4, 0, $4, 0, 0)",
        &args![app, &who.hash(), &Vec::new(), tx.now],
    )?;
    Ok(Ok(()))
}

/// With the user whom the code was mailed to.
fn load(tx: &mut Tx, app: AppId, who: &Claimant) -> Result<Option<(Tally, Option<UserKey>)>> {
    let sql = "SELECT code_hash, issued_at, tries_left, since, codes, misses, user_key FROM email_logins
               WHERE app_id = $1 AND address_hash = $2 {FOR UPDATE}";
    tx.db.first(sql, &args![app, &who.hash()], |row| {
        let (code_hash, issued_at, tries_left) = (row.take()?, row.take()?, row.take()?);
        let (since, codes, misses) = (row.take()?, row.take()?, row.take()?);
        Ok((Tally { code_hash, issued_at, tries_left, since, codes, misses }, row.maybe()?))
    })
}

fn save(tx: &mut Tx, app: AppId, who: &Claimant, tally: &Tally, mailed_to: Option<UserKey>) -> Result<()> {
    let sql = "UPDATE email_logins SET user_key = $3, code_hash = $4, issued_at = $5, tries_left = $6, since = $7, codes = $8, misses = $9
               WHERE app_id = $1 AND address_hash = $2";
    let &Tally { ref code_hash, issued_at, tries_left, since, codes, misses } = tally;
    let address = who.hash();
    tx.db
        .execute(
            sql,
            &args![app, &address, mailed_to, code_hash, issued_at, tries_left, since, codes, misses],
        )
        .map(drop)
}
