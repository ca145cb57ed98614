//! Imports, exports and the feed, as their users call them.

use serde_json::Value;

use super::{Api, Reply, eventually};

/// Users `u0`, `u1`… with an address and a code.
pub(crate) fn rows(count: usize) -> String {
    let rows = (0..count).map(|number| format!("u{number},u{number}@example.com,c{number}\n"));
    std::iter::once("id,email,code\n".into()).chain(rows).collect()
}

impl Api {
    pub(crate) async fn upload(&self, query: &str, file: impl Into<reqwest::Body>) -> Reply {
        Reply::to(self.request("POST", &format!("/v1/imports?{query}")).body(file)).await
    }

    /// Gives the job's path.
    pub(crate) async fn start_import(&self, query: &str, file: impl Into<reqwest::Body>) -> String {
        format!("/v1/imports/{}", self.upload(query, file).await.expect(202)["id"].as_str().unwrap())
    }

    pub(crate) async fn import(&self, query: &str, file: impl Into<reqwest::Body>) -> Value {
        self.done(&self.start_import(query, file).await).await
    }

    pub(crate) async fn done(&self, job: &str) -> Value {
        let ended = self.when(job, |it| it["ended_at"].is_string()).await;
        assert_eq!(ended["status"], "done", "{ended}");
        ended
    }

    pub(crate) async fn when(&self, path: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(path, async || Some(self.get(path).await.body).filter(&holds)).await
    }

    pub(crate) async fn download(&self, path: &str) -> String {
        let bytes = self
            .request("GET", path)
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap()
            .bytes()
            .await
            .unwrap();
        String::from_utf8(bytes.into()).unwrap()
    }

    pub(crate) async fn export(&self, request: Value) -> String {
        let job = format!(
            "/v1/exports/{}",
            self.send("POST", "/v1/exports", request).await.expect(202)["id"].as_str().unwrap()
        );
        self.done(&job).await;
        self.download(&format!("{job}/file")).await
    }

    /// Everything past the cursor, which it moves.
    pub(crate) async fn feed(&self, query: &str, cursor: &mut String) -> Vec<Value> {
        let mut all = Vec::new();
        loop {
            let page = self.get(&format!("/v1/feed?after={cursor}&{query}")).await.expect(200);
            *cursor = page["next"].as_str().unwrap().into();
            match page["items"].as_array().unwrap().as_slice() {
                [] => return all,
                items => all.extend_from_slice(items),
            }
        }
    }
}
