//! Large files, and the jobs and broadcasts that are made of them.

use std::fmt::Write;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use hyper::Method;
use serde_json::{Value, json};

use crate::audience::count;
use crate::http::Api;

const NAMES: [&str; 8] = ["haruto", "maria", "chen", "amara", "lukas", "sofia", "noah", "yuki"];
const CITIES: [&str; 6] = ["東京", "München", "São Paulo", "Lyon", "Austin", "大阪"];

/// An address and three merge fields, with an id before them if asked. The addresses are in no
/// order, as a real file's are, and each ends with its row's number.
pub(super) fn csv(rows: usize, with_ids: bool) -> Bytes {
    let (mut file, mut random) = (
        format!("{}email,company,city,code\n", if with_ids { "id," } else { "" }),
        fastrand::Rng::with_seed(1),
    );
    for row in 0..rows {
        let (name, city) = (NAMES[random.usize(..NAMES.len())], CITIES[random.usize(..CITIES.len())]);
        let id = if with_ids { format!("c{row},") } else { String::new() };
        let _ = writeln!(
            file,
            "{id}{name}{:x}.{row}@example.com,\"Works {}, Ltd\",{city},{row}",
            random.u32(..),
            random.u16(..)
        );
    }
    file.into()
}

pub(super) fn row_of(address: &str) -> Option<usize> {
    address.split('@').next()?.rsplit('.').next()?.parse().ok()
}

/// Gives the import's path.
pub(super) async fn upload(api: &mut Api, query: &str, file: Bytes) -> Result<String> {
    path_in("imports", api.expect(Method::POST, &format!("/v1/imports?{query}"), file).await?)
}

pub(super) async fn import(api: &mut Api, query: &str, file: Bytes, patience: Duration) -> Result<usize> {
    let path = upload(api, query, file).await?;
    count(&done(api, &path, patience).await?["imported"])
}

/// Gives the notification's path.
pub(super) async fn broadcast(api: &mut Api, publish: Value) -> Result<String> {
    path_in("notifications", api.send(Method::POST, "/v1/notifications", publish).await?)
}

pub(super) fn path_in(collection: &str, reply: Value) -> Result<String> {
    Ok(format!("/v1/{collection}/{}", reply["id"].as_str().context("the reply has no id")?))
}

/// Of a job or a broadcast.
pub(super) async fn done(api: &mut Api, path: &str, patience: Duration) -> Result<Value> {
    watch(api, path, patience, |it| it["status"] == "done" || it["broadcast"]["status"] == "done").await
}

/// It gives up once nothing has changed for `patience`.
pub(super) async fn watch(
    api: &mut Api,
    path: &str,
    patience: Duration,
    holds: impl Fn(&Value) -> bool,
) -> Result<Value> {
    let (mut last, mut changed_at) = (Value::Null, Instant::now());
    loop {
        let now = api.insist(Method::GET, path, json!(null), patience).await?;
        if holds(&now) {
            return Ok(now);
        }
        if now != last {
            (last, changed_at) = (now, Instant::now());
        }
        ensure!(
            changed_at.elapsed() < patience,
            "{path} has stopped at {} {} {}",
            last["status"],
            last["broadcast"],
            last["counts"]
        );
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
