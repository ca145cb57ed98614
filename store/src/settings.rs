//! Values that all nodes share.

use noroshi_core::credential::{Secret, random_name};

use crate::sql::args;
use crate::{Result, Store};

impl Store {
    /// Names this database, so that two installations can share a Redis.
    pub async fn installation(&self) -> Result<String> {
        self.settle_on("installation", random_name("")).await
    }

    /// The certificate and key that QUIC uses where none is configured, as PEM.
    pub async fn quic_identity(&self, candidate: String) -> Result<String> {
        self.settle_on("quic_identity", candidate).await
    }

    /// What a gateway proves with that a QUIC connection was its own before a restart.
    pub async fn quic_reset_secret(&self) -> Result<String> {
        self.settle_on("quic_reset_secret", Secret::for_app_key().expose().into()).await
    }

    /// Signs the links in mail.
    pub async fn link_secret(&self) -> Result<String> {
        self.settle_on("link_secret", Secret::for_app_key().expose().into()).await
    }

    /// Tells the other nodes where the API answers.
    pub async fn set_api_url(&self, url: String) -> Result<()> {
        self.write(move |tx| {
            let sql = "INSERT INTO settings (name, value) VALUES ('api_url', $1) ON CONFLICT (name) DO UPDATE SET value = $1";
            tx.db.execute(sql, &args![&url]).map(drop)
        })
        .await
    }

    /// Of the API node that started last.
    pub async fn api_url(&self) -> Result<Option<String>> {
        self.0
            .queries
            .run(|db| {
                db.first("SELECT value FROM settings WHERE name = $1", &args!["api_url"], |row| row.take())
            })
            .await
    }

    /// The first node's candidate wins.
    async fn settle_on(&self, name: &'static str, candidate: String) -> Result<String> {
        self.write(move |tx| {
            tx.db.execute(
                "INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT DO NOTHING",
                &args![name, &candidate],
            )?;
            tx.db.scalar("SELECT value FROM settings WHERE name = $1", &args![name])
        })
        .await
    }
}
