//! Operators, their one-time links and their sessions.

use noroshi_core::credential::Secret;
use noroshi_core::operator::{LINK_LIFE, Operator, Role, SESSION_LIFE};

use crate::commit::Tx;
use crate::sql::{Db, Row, args};
use crate::{Result, Store};

/// What is asked of an operator who opens a link.
#[derive(Clone)]
pub struct Joining {
    pub code: Secret,
    /// Used only for the first operator, whose link names nobody.
    pub name: String,
    pub password_hash: String,
}

macro_rules! select_operators {
    ($rest:literal) => {
        concat!("SELECT name, role, password_hash IS NOT NULL, created_at FROM operators ", $rest)
    };
}

impl Store {
    pub async fn operators(&self) -> Result<Vec<Operator>> {
        self.0.queries.run(|db| db.query(select_operators!("ORDER BY name"), &[], read_operator)).await
    }

    /// `None` once someone can sign in.
    pub async fn link_for_first_operator(&self) -> Result<Option<Secret>> {
        self.write(|tx| (!anyone_has_joined(tx.db)?).then(|| issue(tx, None, true)).transpose()).await
    }

    /// Gives their link, or `None` if the name is taken.
    pub async fn add_operator(&self, name: String, role: Role) -> Result<Option<Secret>> {
        self.write(move |tx| insert(tx, &name, role)?.then(|| issue(tx, Some(&name), true)).transpose()).await
    }

    /// A link for a new password, in place of any earlier one. `None` if there is no such operator.
    pub async fn link_for_operator(&self, name: String) -> Result<Option<Secret>> {
        self.write(move |tx| {
            tx.db
                .execute("DELETE FROM operator_tokens WHERE operator = $1 AND is_link = 1", &args![&name])?;
            find(tx.db, &name)?.map(|_| issue(tx, Some(&name), true)).transpose()
        })
        .await
    }

    /// False if there is no such operator.
    pub async fn set_role(&self, name: String, role: Role) -> Result<bool> {
        self.write(move |tx| {
            let sql = "UPDATE operators SET role = $2 WHERE name = $1";
            Ok(tx.db.execute(sql, &args![&name, role])? > 0)
        })
        .await
    }

    pub async fn remove_operator(&self, name: String) -> Result<bool> {
        self.write(move |tx| {
            tx.db.execute("DELETE FROM operator_tokens WHERE operator = $1", &args![&name])?;
            Ok(tx.db.execute("DELETE FROM operators WHERE name = $1", &args![&name])? > 0)
        })
        .await
    }

    /// Whom a link that still works is for. It stays unused.
    pub async fn invited(&self, code: &Secret) -> Result<Option<Option<String>>> {
        let (hash, now) = (code.hash(), self.now());
        let sql = "SELECT operator FROM operator_tokens WHERE hash = $1 AND is_link = 1 AND expires_at > $2";
        self.0.queries.run(move |db| db.first(sql, &args![&hash, now], |row| row.maybe())).await
    }

    /// Spends the link, sets the password, and starts the operator's only session.
    pub async fn join(
        &self,
        Joining { code, name, password_hash }: Joining,
    ) -> Result<Option<(Operator, Secret)>> {
        self.write(move |tx| {

            let sql = "DELETE FROM operator_tokens WHERE hash = $1 AND is_link = 1 AND expires_at > $2 RETURNING operator";
            let name = match tx.db.first(sql, &args![&code.hash(), tx.now], |row| row.maybe::<String>())? {
                Some(Some(invited)) => invited,
                Some(None) if !anyone_has_joined(tx.db)? => {
                    tx.db.execute("DELETE FROM operators WHERE name = $1", &args![&name])?;
                    insert(tx, &name, Role::Admin).map(|_| name.clone())?
                }
                _ => return Ok(None),
            };
            // Each node has printed a first link, and only one of them may be used.
tx.db.execute("DELETE FROM operator_tokens WHERE operator = $1 OR operator IS NULL", &args![&name])?;
            tx.db.execute("UPDATE operators SET password_hash = $2 WHERE name = $1", &args![&name, &password_hash])?;
            find(tx.db, &name)?.map(|operator| Ok((operator, issue(tx, Some(&name), false)?))).transpose()
        })
        .await
    }

    pub async fn password_hash(&self, name: String) -> Result<Option<String>> {
        let sql = "SELECT password_hash FROM operators WHERE name = $1 AND password_hash IS NOT NULL";
        self.0.queries.run(move |db| db.first(sql, &args![&name], |row| row.take())).await
    }

    /// `None` if the password has changed since that hash was read.
    pub async fn start_session(
        &self,
        name: String,
        password_hash: String,
    ) -> Result<Option<(Operator, Secret)>> {
        self.write(move |tx| {
            let sql = select_operators!("WHERE name = $1 AND password_hash = $2 {FOR UPDATE}");
            let operator = tx.db.first(sql, &args![&name, &password_hash], read_operator)?;
            operator.map(|operator| Ok((operator, issue(tx, Some(&name), false)?))).transpose()
        })
        .await
    }

    pub async fn session(&self, token: &Secret) -> Result<Option<Operator>> {
        let (hash, now) = (token.hash(), self.now());
        let sql = select_operators!(
            "JOIN operator_tokens ON operator = name WHERE hash = $1 AND is_link = 0 AND expires_at > $2"
        );
        self.0.queries.run(move |db| db.first(sql, &args![&hash, now], read_operator)).await
    }

    pub async fn end_session(&self, token: &Secret) -> Result<()> {
        let hash = token.hash();
        self.write(move |tx| {
            tx.db.execute("DELETE FROM operator_tokens WHERE hash = $1", &args![&hash]).map(drop)
        })
        .await
    }

    /// Ends the operator's links, and all sessions but that one.
    pub async fn set_password(&self, name: String, password_hash: String, session: &Secret) -> Result<()> {
        let kept = session.hash();
        self.write(move |tx| {
            tx.db.execute(
                "UPDATE operators SET password_hash = $2 WHERE name = $1",
                &args![&name, &password_hash],
            )?;
            tx.db
                .execute(
                    "DELETE FROM operator_tokens WHERE operator = $1 AND hash <> $2",
                    &args![&name, &kept],
                )
                .map(drop)
        })
        .await
    }
}

fn anyone_has_joined(db: &mut Db) -> Result<bool> {
    db.scalar("SELECT EXISTS (SELECT 1 FROM operators WHERE password_hash IS NOT NULL)", &[])
}

fn find(db: &mut Db, name: &str) -> Result<Option<Operator>> {
    db.first(select_operators!("WHERE name = $1"), &args![name], read_operator)
}

fn read_operator(row: &mut Row) -> Result<Operator> {
    Ok(Operator { name: row.take()?, role: row.take()?, joined: row.take()?, created_at: row.take()? })
}

fn insert(tx: &mut Tx, name: &str, role: Role) -> Result<bool> {
    let sql = "INSERT INTO operators (name, role, created_at) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
    Ok(tx.db.execute(sql, &args![name, role, tx.now])? > 0)
}

fn issue(tx: &mut Tx, operator: Option<&str>, is_link: bool) -> Result<Secret> {
    let (token, life) = (Secret::for_operator(), if is_link { LINK_LIFE } else { SESSION_LIFE });
    let sql = "INSERT INTO operator_tokens (hash, operator, is_link, expires_at) VALUES ($1, $2, $3, $4)";
    tx.db.execute(sql, &args![&token.hash(), operator, is_link, tx.now + life]).map(|_| token)
}
