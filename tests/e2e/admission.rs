//! Limits on connections and on failed sign-ins, and restarts that clients hardly notice.

use std::time::Duration;

use noroshi_desktop::Preference;
use serde_json::json;

use crate::support::{Profile, Reply, Setup, World, eventually, under_load};

on_both_profiles!(a_rolling_restart_loses_nothing);

async fn start(settings: &str) -> World {
    Setup::new(Profile::Embedded).await.with(settings).start().await
}

async fn a_rolling_restart_loses_nothing(setup: Setup) {
    under_load(&mut setup.start().await, 10, async |world| {
        for node in 0..world.nodes.len() {
            assert!(world.nodes[node].process.terminate().await.success());
            world.nodes[node].process.start_again();
            world.ready().await;
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    })
    .await;
}

async fn handshake(world: &World, from: &str) -> reqwest::Response {
    let headers = [
        ("connection", "upgrade"),
        ("upgrade", "websocket"),
        ("sec-websocket-version", "13"),
        ("sec-websocket-key", "AAAAAAAAAAAAAAAAAAAAAA=="),
        ("sec-websocket-protocol", "noroshi.v1"),
        ("x-forwarded-for", from),
    ];
    let request =
        headers.into_iter().fold(world.api.anonymous("GET", "/v1/connect"), |request, (name, value)| {
            request.header(name, value)
        });
    request.send().await.unwrap()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_full_gateway_refuses_until_a_seat_is_free() {
    let world = start("gateway.max_connections = 2").await;
    let (first, _second) = (world.device("a").await.websocket().await, world.device("b").await.quic().await);
    let third = world.device("c").await;
    assert_eq!(handshake(&world, "192.0.2.1").await.status(), 503);
    assert!(third.dial(Preference::Quic, &[]).await.is_err());
    drop(first);
    eventually("a seat", async || third.dial(Preference::WebSocket, &[]).await.ok()).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn connections_count_by_the_address_that_a_trusted_proxy_gives() {
    let world =
        start("gateway = { max_per_address = 1, hello_timeout = '60s' }\ntrusted_proxies = ['127.0.0.0/8']")
            .await;
    let mut held = Vec::new();
    // The last has made up an address, and the proxy has added the real one.
    for (from, status) in
        [("192.0.2.1", 101), ("192.0.2.2", 101), ("192.0.2.1", 429), ("192.0.2.3, 192.0.2.2", 429)]
    {
        held.push(handshake(&world, from).await);
        assert_eq!(held[held.len() - 1].status(), status, "{from}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn failed_sign_ins_are_limited_and_lock_nobody_out() {
    let world = start("limits.failed_sign_ins = 3\ntrusted_proxies = ['127.0.0.1']").await;
    let stranger = world.api.with_key(&json!({"key": world.api.key, "secret": "wrong"}));
    let call = async |api: &crate::support::Api, from: &str| {
        Reply::to(api.request("GET", "/v1/users").header("x-forwarded-for", from)).await.status
    };
    let mut statuses = Vec::new();
    for _ in 0..6 {
        statuses.push(call(&stranger, "192.0.2.1").await);
    }
    assert!(statuses[..3] == [401; 3] && statuses[5] == 429, "{statuses:?}");
    assert_eq!([call(&stranger, "192.0.2.2").await, call(&world.api, "192.0.2.1").await], [401, 200]);
}
