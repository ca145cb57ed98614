//! Publishing as to ntfy and to Gotify.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use crate::support::{Api, Reply, Setup, World, free_port, run};

on_both_profiles!(ntfy_clients_reach_a_topic, gotify_clients_reach_whom_their_token_names);

async fn token_of(world: &World, key: Value) -> String {
    world.api.send("POST", "/v1/keys", key).await.expect(201)["token"].as_str().unwrap().into()
}

async fn apprise(url: &str) -> bool {
    run("apprise", &["--title", "狼煙", "--body", "from apprise", url]).await.0
}

async fn ntfy_clients_reach_a_topic(setup: Setup) {
    let host = format!("127.0.0.1:{}", free_port());
    let world = setup.with(&format!("ntfy.listen = '{host}'")).start().await;
    let mut desktop = world.device("alice").await.websocket().await;
    world.api.send("PUT", "/v1/topics/ops/members/alice", json!(null)).await.expect(204);
    let ntfy = Api { url: format!("http://{host}"), ..world.api.clone() };

    assert!(
        apprise(&format!(
            "ntfy://{}:{}@{host}/ops?mode=private&priority=high&click=https://example.com/",
            ntfy.key, ntfy.secret
        ))
        .await
    );
    let shown = desktop.notification().await;
    assert_eq!(
        (shown.title.as_deref(), &*shown.body, shown.url.as_deref()),
        (Some("狼煙"), "from apprise", Some("https://example.com/"))
    );
    assert_eq!(world.api.status(&shown.id).await["priority"], "high");
    desktop.ack(&[&shown.id]).await;

    let token = token_of(&world, json!({"scope": "publish", "category": "alerts"})).await;
    let auth = BASE64_URL_SAFE_NO_PAD.encode(format!("Bearer {token}"));
    for request in [
        ntfy.anonymous("POST", "/ops")
            .bearer_auth(&token)
            .header("Priority", "u=3, i")
            .header("Content-Type", "application/x-www-form-urlencoded")
            .body("a=b c"),
        ntfy.anonymous("PUT", "/ops/disk").basic_auth("", Some(&token)).header("X-Message", "a=b c"),
        ntfy.anonymous("GET", &format!("/ops/trigger?m=a%3Db+c&auth={auth}")),
    ] {
        let (reply, shown) = (Reply::to(request).await.expect(200), desktop.notification().await);
        assert_eq!(
            [&reply["event"], &reply["topic"], &reply["message"], &reply["notification"]],
            ["message", "ops", "a=b c", &shown.id]
        );
        assert_eq!(
            (reply["id"].as_str().unwrap().len(), &*shown.body, shown.category.as_deref()),
            (12, "a=b c", Some("alerts"))
        );
        assert_eq!(shown.collapse_key.is_some(), reply["sequence_id"] == "disk");
        desktop.ack(&[&shown.id]).await;
    }
    let reader = token_of(&world, json!({"scope": "read"})).await;
    for (request, code) in [
        (ntfy.anonymous("POST", "/ops"), 40101),
        (ntfy.anonymous("POST", "/ops").bearer_auth(reader), 40301),
        (ntfy.request("POST", "/ops?p=loud"), 40007),
        (ntfy.request("POST", "/o.p.s"), 40009),
        (ntfy.request("POST", "/").body("{"), 40017),
        (ntfy.request("PUT", "/ops").body(vec![0xff]), 40014),
        (ntfy.request("POST", "/ops").body(vec![b'x'; 2_000_000]), 41303),
        (ntfy.request("GET", "/ops/json"), 40401),
    ] {
        let error = Reply::to(request).await.expect(code / 100);
        assert!(
            error["code"] == code && error["http"] == code / 100 && error["error"].is_string(),
            "{error}"
        );
    }
}

async fn gotify_clients_reach_whom_their_token_names(setup: Setup) {
    let world = setup.with("log = 'debug'").start().await;
    let (api, mut desktop) = (&world.api, world.device("alice").await.websocket().await);
    let token = token_of(&world, json!({"scope": "publish", "to": "alice", "name": "Backups"})).await;
    let host = api.url.trim_start_matches("http://");

    assert!(
        !apprise(&format!("gotify://{host}/wrong")).await
            && apprise(&format!("gotify://{host}/{token}?priority=emergency")).await
    );
    let shown = desktop.notification().await;
    assert_eq!(
        (shown.title.as_deref(), &api.status(&shown.id).await["priority"]),
        (Some("狼煙"), &json!("critical"))
    );

    let url = format!("{}/message?token={token}", api.url);
    for form in ["--form", "--data-urlencode"] {
        let reply: Value = serde_json::from_str(
            &run("curl", &["-fsS", &url, form, "message=a & b", form, "priority=8"]).await.1,
        )
        .unwrap();
        assert!(reply["id"].is_u64() && reply["appid"].is_u64() && reply["date"].is_string());
        assert_eq!(
            (&reply["title"], &reply["priority"], &*desktop.notification().await.body),
            (&json!("Backups"), &json!(8), "a & b")
        );
    }
    let message = json!({"message": "x", "unknown": 1, "extras": {"client::notification": {"click": {"url": "https://example.com/"}}}});
    assert_eq!(
        Reply::to(api.client.post(&url).json(&message)).await.expect(200)["extras"],
        message["extras"]
    );
    assert_eq!(desktop.notification().await.url.unwrap(), "https://example.com/");

    for (request, status) in [
        (api.client.post(&url).body("title=x"), 400),
        (api.anonymous("POST", "/message"), 401),
        (api.request("POST", "/message").body("message=x"), 403),
    ] {
        let error = Reply::to(request).await.expect(status);
        assert!(
            error["errorCode"] == status
                && error["error"].is_string()
                && error["errorDescription"].is_string(),
            "{error}"
        );
    }
    let to_another = api
        .anonymous("POST", "/v1/notifications")
        .bearer_auth(&token)
        .json(&json!({"to": {"email": "x@example.com"}, "body": "x"}));
    Reply::to(to_another).await.expect_problem(403, "forbidden");
    assert!(!world.nodes[0].process.output().contains(&token));
}
