//! Templates: languages, escaping, versions and faults.

use noroshi_loadtest::simulators::Kind;
use serde_json::json;

use crate::support::{Setup, in_seconds};

on_both_profiles!(
    values_stay_text_in_every_field,
    a_queued_message_keeps_its_version,
    faults_are_named_and_nothing_is_sent,
    a_dry_run_tells_what_would_happen_and_stores_nothing,
    the_command_line_sends_a_template_to_a_topic,
);

async fn values_stay_text_in_every_field(setup: Setup) {
    let world = setup.with_providers(&[Kind::Twilio]).start().await;
    let api = &world.api;
    api.put("/v1/templates/frame", json!({"html": "<main><h1>{{ title }}</h1>{{ content }}</main>"})).await;
    let template = json!({
        "title": "Low: {{ data.what }}", "body": "{{ data.what }}", "html": "<p>{{ data.what }}</p>",
        "url": "https://example.com/?a={{ '<' | urlencode }}&q={{ data.what }}", "layout": "frame",
        "variants": [{"channel": "sms", "body": "SMS {{ user.name }}"}],
    });
    api.put("/v1/templates/stock", template).await;
    let to = json!({"id": "a", "name": "{{ 7 * 7 }}", "email": "a@example.com", "phone": crate::sms::PHONE});
    let data = json!({"what": "stock <min> & falling\nreorder"});
    let id =
        api.publish(json!({"to": to, "template": "stock", "data": data, "channels": ["email", "sms"]})).await;

    let letter = world.letters("a", 1).await.remove(0);
    assert_eq!(letter.subject, "Low: stock <min> & falling reorder");
    assert!(letter.text.starts_with("stock <min> & falling\nreorder"), "{letter:?}");
    assert!(letter.text.ends_with("?a=%3C&q=stock%20%3Cmin%3E%20%26%20falling%0Areorder"), "{letter:?}");
    assert!(letter.html.starts_with("<main><h1>Low: stock &lt;min&gt; &amp; falling"), "{letter:?}");
    assert!(letter.html.contains("<p>stock &lt;min&gt; &amp; falling<br>"), "{letter:?}");
    api.ends(&id, "sms", "sent").await;
    assert!(crate::sms::form(&world, Kind::Twilio)["Body"].contains("SMS {{ 7 * 7 }}"));

    let preview = json!({"user": {"id": "a"}, "data": data});
    let preview = api.send("POST", "/v1/templates/stock/preview", preview).await.expect(200);
    assert_eq!(preview["email"]["html"].as_str().unwrap(), letter.html.replace("\r\n", "\n").trim_end());
    assert_eq!(preview["sms"]["body"], "SMS {{ 7 * 7 }}");
}

async fn a_queued_message_keeps_its_version(setup: Setup) {
    let world = setup.start().await;
    let (api, device) = (&world.api, world.device("a").await);
    let save = async |body: &str| api.put("/v1/templates/t", json!({ "body": body })).await["version"].take();
    assert_eq!([save("one").await, save("one").await], [1, 1]);
    world.mail.stall(true);
    let later =
        json!({"to": "a", "template": "t", "channels": ["desktop", "email"], "send_at": in_seconds(2)});
    let old = api.publish(later).await;
    assert_eq!(save("two").await, 2);
    let new = api.publish(json!({"to": "a", "template": "t", "channels": ["email"]})).await;
    assert_eq!(api.list("/v1/templates/t/versions", 1).await.len(), 2);
    api.delete("/v1/templates/t").await.expect(204);
    world.mail.stall(false);

    let mut texts: Vec<_> =
        world.letters("a", 2).await.into_iter().map(|it| it.text.trim().to_owned()).collect();
    texts.sort();
    assert_eq!(texts, ["one", "two"]);
    assert_eq!(
        [&api.status(&old).await["template_version"], &api.status(&new).await["template_version"]],
        [1, 2]
    );
    assert_eq!(device.call(&world, "GET", "/v1/me/inbox").await.expect(200)["items"][0]["body"], "one");
    assert!(api.list("/v1/templates", 10).await.is_empty());
    api.send("POST", "/v1/notifications", json!({"to": "a", "template": "t"}))
        .await
        .expect_problem(422, "unknown_template");
    assert_eq!(save("three").await, 3);
    world.create_app("other").get("/v1/templates/t").await.expect_problem(404, "not_found");
}

async fn faults_are_named_and_nothing_is_sent(setup: Setup) {
    let world = setup.start().await;
    let api = &world.api;
    api.add_user("a").await;
    let refused =
        api.send("PUT", "/v1/templates/t", json!({"body": "fine\n  {{ data. }}"})).await.expect(422);
    assert!(refused["detail"].as_str().unwrap().contains("line 2, column"), "{refused}");
    for (body, cause) in [
        ("Hello {{ data.nmae }}", "data.nmae"),
        ("Hello {{ user.name }}", "user.name"),
        ("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", "steps"),
        ("{% for a in range(999) %}{{ data.name * 99 }}{% endfor %}", "bytes"),
    ] {
        api.put("/v1/templates/t", json!({ "body": body })).await;
        let publish = json!({"to": "a", "template": "t", "data": {"name": "Aki"}, "channels": ["email"]});
        let refused = api.send("POST", "/v1/notifications", publish).await.expect(422);
        assert!(refused["detail"].as_str().unwrap().contains(cause), "{refused}");
    }
    assert_eq!(world.setup.count("notifications").await, 0);

    api.put("/v1/templates/t", json!({"body": "Hello {{ user.name }}"})).await;
    api.put("/v1/users/b", json!({"email": "b@example.com", "name": "B"})).await;
    api.subscribe("all", &["a", "b"]).await;
    let id = api.publish(json!({"to": {"topic": "all"}, "template": "t", "channels": ["email"]})).await;
    let status = api.status_when(&id, |it| it["counts"]["sent"] == 1 && it["counts"]["failed"] == 1).await;
    let failed = &status["deliveries"][0];
    assert_eq!([&failed["user"], &failed["reason"]], ["a", "template_error"]);
    assert!(failed["timeline"].to_string().contains("user.name"), "{failed}");
    assert_eq!(world.mailed(), ["b@example.com"]);
    api.assert_stats_match_the_log().await;
}

async fn a_dry_run_tells_what_would_happen_and_stores_nothing(setup: Setup) {
    let world = setup.start().await;
    let api = &world.api;
    api.add_user("off").await;
    api.set_email("off", false).await;
    let to = json!(["off", {"id": "new", "email": "new@example.com"}]);
    let rehearsal =
        json!({"to": to, "body": "x", "channels": ["email"], "dry_run": true, "idempotency_key": "k"});
    let told = api.send("POST", "/v1/notifications", rehearsal).await.expect(200);
    assert!(told["id"].is_null());
    assert_eq!([&told["deliveries"][0]["reason"], &told["deliveries"][1]["status"]], ["opted_out", "queued"]);
    api.get("/v1/users/new").await.expect(404);
    assert_eq!(world.setup.count("notifications").await, 0);
    assert_eq!(api.get("/v1/stats").await.expect(200)["total"]["accepted"], 0);
    api.publish(json!({"to": "off", "body": "another", "idempotency_key": "k"})).await;
}

async fn the_command_line_sends_a_template_to_a_topic(setup: Setup) {
    let world = setup.start().await;
    let (api, mut desktop) = (&world.api, world.device("a").await.websocket().await);
    api.put("/v1/templates/t", json!({"body": "{{ data.n }} for {{ user.id }}"})).await;
    api.subscribe("ops", &["a"]).await;
    let mut send = crate::support::program("noroshi");
    send.args(["send", "--topic", "ops", "--template", "t", "--data", r#"{"n": 3}"#]);
    let output = send.args(["--url", &api.url, "--key", &api.key, "--secret", &api.secret]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(desktop.notification().await.body, "3 for a");
}
