//! Redis may lose anything. These need Redis, so they have no embedded form.

use std::time::Duration;

use serde_json::json;

use crate::email::crowd;
use crate::support::{Profile, Redis, Setup, World, under_load, until};

async fn start() -> World {
    Setup::new(Profile::Cluster).await.start().await
}

fn on_desktop_and_by_email() -> serde_json::Value {
    json!({"to": "alice", "body": "x", "channels": ["desktop", "email"]})
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn flushing_it_under_load_loses_nothing() {
    under_load(&mut start().await, 6, async |world| {
        for _ in 0..3 {
            world.cluster().redis.run::<()>(&["FLUSHALL"]);
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn publishes_go_on_while_it_is_away_and_arrive_once_it_is_back_empty() {
    let mut world = start().await;
    let mut desktop = world.device("alice").await.quic().await;
    world.cluster().redis.process.kill();
    world.node("gateway").process.prints("cannot reach Redis").await;
    world.api.get("/readyz").await.expect(200);
    let id = world.api.publish(on_desktop_and_by_email()).await;
    world.api.ends(&id, "email", "sent").await;
    // With no resends left, only the gateway's own catching up can bring it.
    let exhausted = "UPDATE recipients SET resends = 99";
    world.setup.sql(exhausted, exhausted).await;
    world.cluster().redis.process.start_again();
    assert_eq!(desktop.notification().await.id, id);
    assert_eq!(world.mail.count(), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_primary_that_became_a_replica_is_left_for_the_new_one() {
    let mut world = start().await;
    let mut desktop = world.device("alice").await.websocket().await;
    let promoted = Redis::start(world.setup.dir()).await;
    world.cluster().redis_link.point_at(promoted.port);
    world.cluster().redis.run::<()>(&["REPLICAOF", "127.0.0.1", &promoted.port.to_string()]);
    let id = world.api.publish(on_desktop_and_by_email()).await;
    assert_eq!(desktop.notification().await.id, id);
    world.api.ends(&id, "email", "sent").await;
    until("every stream to exist again", || promoted.run::<Vec<String>>(&["KEYS", "*:urgent"]).len() >= 5)
        .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn idle_readers_keep_their_connections() {
    let mut world = start().await;
    let mut desktop = world.device("alice").await.websocket().await;
    let blocked_readers = |world: &mut World| {
        let clients: String = world.cluster().redis.run(&["CLIENT", "LIST"]);
        let reading = clients.lines().filter(|client| client.contains("cmd=xreadgroup"));
        reading.map(|client| client.split(' ').next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let mut before = Vec::new();
    until("all readers to block", || {
        before = blocked_readers(&mut world);
        before.len() >= 17
    })
    .await;
    // Longer than a blocking read and its timeout together.
    tokio::time::sleep(Duration::from_secs(5)).await;
    until("the same readers", || blocked_readers(&mut world) == before).await;
    assert_eq!(world.api.publish(on_desktop_and_by_email()).await, desktop.notification().await.id);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn streams_stay_small_and_a_dead_node_leaves_nothing_behind() {
    let mut world = start().await;
    world.mail.stall(true);
    world.api.publish(json!({"to": crowd(3000), "body": "x", "channels": ["desktop", "email"]})).await;
    until("the send to start", || world.mail.waiting() > 0).await;
    world.node("gateway").process.kill();
    let redis = &world.cluster().redis;
    let keys = |pattern| redis.run::<Vec<String>>(&["KEYS", pattern]);
    until("empty streams", || {
        keys("*:normal").iter().all(|stream| redis.run::<usize>(&["XLEN", stream]) == 0)
    })
    .await;
    until("the dead gateway's keys to lapse", || {
        keys("*:present:*").len() == 1 && keys("*:gateway:*").len() == 1
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_eviction_policy_is_pointed_out() {
    let mut world = start().await;
    world.cluster().redis.run::<()>(&["CONFIG", "SET", "maxmemory-policy", "allkeys-lru"]);
    world.crash("api").await;
    assert!(world.node("api").process.output().contains("maxmemory-policy is allkeys-lru"));
}
