//! Groups of alerts from Alertmanager and Grafana.

use std::process::Command;

use noroshi_loadtest::simulators::Fault;
use noroshi_protocol::{ServerFrame, UpdateState};
use serde_json::{Value, json};

use crate::support::{Process, Reply, Setup, delivery, eventually, free_port};

on_both_profiles!(
    alertmanager_fires_and_resolves_by_mail,
    a_repeat_replaces_and_resolved_cancels_what_has_not_gone_out,
    a_flap_does_not_lose_the_resolution
);

async fn alertmanager_fires_and_resolves_by_mail(setup: Setup) {
    let world = setup.start().await;
    world.api.add_user("alice").await;
    let (dir, address) = (world.setup.dir(), format!("127.0.0.1:{}", free_port()));
    let hook = json!({
        "url": format!("{}/v1/hooks/alertmanager?to=alice", world.api.url),
        "http_config": {"basic_auth": {"username": world.api.key, "password": world.api.secret}},
    });
    let config = json!({
        "route": {"receiver": "noroshi", "group_by": ["alertname"], "group_wait": "1s", "group_interval": "1s"},
        "receivers": [{"name": "noroshi", "webhook_configs": [hook]}],
    });
    std::fs::write(dir.join("alertmanager.yml"), config.to_string()).unwrap();
    let mut command = Command::new("prometheus-alertmanager");
    command.current_dir(dir).args([
        "--config.file=alertmanager.yml",
        "--storage.path=alerts",
        "--cluster.listen-address=",
        "--web.listen-address",
        &address,
    ]);
    let _alertmanager = Process::start(command, dir.join("alertmanager.log"));
    let report = async |ends_at: Option<String>| {
        let alert = |host| json!({"labels": {"alertname": "DiskFull", "instance": host}, "annotations": {"summary": "<b>95%</b>"}, "endsAt": ends_at});
        let request = || {
            world
                .api
                .client
                .post(format!("http://{address}/api/v2/alerts"))
                .json(&[alert("db1"), alert("db2")])
        };
        eventually("Alertmanager", async || request().send().await.ok()).await.error_for_status().unwrap();
    };

    report(None).await;
    let fired = world.letters("alice", 1).await.remove(0);
    assert_eq!(fired.subject, "[FIRING:2] DiskFull");
    assert!(fired.text.contains("<b>95%</b> (instance=db2)") && !fired.html.contains("<b>"), "{fired:?}");
    report(Some(jiff::Timestamp::now().to_string())).await;
    assert_eq!(world.letters("alice", 2).await[1].subject, "[RESOLVED] DiskFull");
}

fn group(key: &str, status: &str) -> Value {
    let alert = json!({"status": status, "labels": {"severity": "error"}, "annotations": {"summary": "Slow"}, "values": {"A": 2.5}, "silenceURL": "https://grafana.example.com/silence", "panelURL": ""});
    json!({"status": status, "groupKey": key, "orgId": 1, "title": format!("Latency is {status}"), "alerts": [alert]})
}

async fn a_repeat_replaces_and_resolved_cancels_what_has_not_gone_out(setup: Setup) {
    let world = setup.start().await;
    let (api, mut desktop) = (&world.api, world.device("alice").await.websocket().await);
    api.send("PUT", "/v1/topics/ops/members/alice", json!(null)).await.expect(204);
    for whom in ["to=alice", "topic=ops"] {
        let hook = format!("/v1/hooks/grafana?{whom}");
        let post = async |status| api.send("POST", &hook, group("g", status)).await.expect(202)["id"].take();
        let (first, shown) = (post("firing").await, desktop.notification().await);
        assert_eq!(
            (shown.title.as_deref(), &*shown.actions[0].label),
            (Some("Latency is firing"), "Silence")
        );
        let (repeat, again) = (post("firing").await, desktop.notification().await);
        assert!(again.collapse_key.is_some() && again.collapse_key == shown.collapse_key);
        api.ends(first.as_str().unwrap(), "email", "canceled replaced").await;
        assert_eq!(post("resolved").await, Value::Null);
        api.ends(repeat.as_str().unwrap(), "email", "canceled canceled").await;
        assert_eq!(desktop.update().await.state, UpdateState::Recalled);

        let seen = post("firing").await;
        let id = desktop.notification().await.id;
        desktop.ack(&[&id]).await;
        api.ends(seen.as_str().unwrap(), "desktop", "delivered").await;
        let resolved = post("resolved").await;
        let status = api.status(resolved.as_str().unwrap()).await;
        assert_eq!((&status["channels"], &status["fallback"]), (&json!(["desktop"]), &json!([])));
        // The recall of the alert and its resolution travel in different lanes.
        let frames = [desktop.next().await.unwrap(), desktop.next().await.unwrap()];
        assert!(
            frames.iter().any(|frame| matches!(frame, ServerFrame::Notification(it) if it.id == resolved))
        );
        desktop.ack(&[&resolved.as_str().unwrap().into()]).await;
    }
    assert_eq!(world.mail.count(), 0);

    for (query, body, code, field) in [
        ("", group("g", "firing"), "invalid_field", "to"),
        ("to=nobody", group("g", "firing"), "unknown_user", "to"),
        ("to=alice", json!({"status": "firing", "alerts": []}), "invalid_field", "groupKey"),
        ("to=alice", group("g", "unwell"), "invalid_field", "alerts[0].status"),
    ] {
        assert_eq!(
            api.send("POST", &format!("/v1/hooks/grafana?{query}"), body).await.expect_problem(422, code)["field"],
            field
        );
    }
    Reply::to(api.request("POST", "/v1/hooks/alertmanager?to=alice").body("alert!"))
        .await
        .expect_problem(400, "bad_json");
}

async fn a_flap_does_not_lose_the_resolution(setup: Setup) {
    let world = setup
        .with("retry.first_delay = '1h'\nretry.max_delay = '1h'")
        .with_relay("pace = false")
        .start()
        .await;
    world.api.add_user("alice").await;
    let post = async |status| {
        world.api.send("POST", "/v1/hooks/grafana?to=alice", group("g", status)).await.expect(202)["id"]
            .take()
    };
    world.api.ends(post("firing").await.as_str().unwrap(), "email", "sent").await;
    world.mail.fail_for("alice@example.com", Fault::Refuse(452, "4.2.2 the mailbox is full".into()));
    for status in ["resolved", "firing"] {
        let is_put_off = |it: &Value| delivery(it, "email")["provider"] == "relay";
        world.api.status_when(post(status).await.as_str().unwrap(), is_put_off).await;
    }
    world.mail.forgive();
    world.api.ends(post("resolved").await.as_str().unwrap(), "email", "sent").await;
    assert_eq!(post("resolved").await, Value::Null);
    assert_eq!(world.letters("alice", 2).await[1].subject, "Latency is resolved");
}
