//! Opens, clicks, the search for deliveries, and stats.

use noroshi_loadtest::simulators::Kind;
use noroshi_protocol::EventKind;
use serde_json::{Value, json};

use crate::support::{Reply, Setup, delivery, in_seconds, json_of, push_token};

on_both_profiles!(
    machines_are_not_counted_as_readers,
    deliveries_and_stats_are_found_by_each_filter,
    two_people_get_one_template_each_in_their_own_way,
);

async fn machines_are_not_counted_as_readers(setup: Setup) {
    let world = setup.start().await;
    let (api, device) = (&world.api, world.device("a").await);
    let category = json!({"channels": ["desktop", "email"], "track_opens": true, "track_clicks": true});
    api.put("/v1/categories/c", category).await;
    // It leads back to this server, so that following it stays on this machine.
    let target = format!("{}/healthz?a=1&b=2", api.url);
    let id = api.publish(json!({"to": "a", "body": "x", "url": target, "category": "c"})).await;
    let letter = world.letters("a", 1).await.remove(0);
    api.ends(&id, "email", "sent").await;
    let (pixel, link) = (letter.link("/open/"), letter.link("/link/"));
    let fetch =
        async |url: &str, agent: &str| api.client.get(url).header("user-agent", agent).send().await.unwrap();
    let counted = async |field: &str, count: u32| {
        delivery(&api.status_when(&id, |it| delivery(it, "email")[field] == count).await, "email").clone()
    };
    let is_read =
        async || device.call(&world, "GET", "/v1/me/inbox").await.expect(200)["items"][0]["read"] == true;
    assert_eq!(fetch(pixel, "Mozilla/5.0").await.headers()["content-type"], "image/gif");
    assert_eq!(fetch(link, "Barracuda Sentinel").await.url().as_str(), target);
    counted("automatic_opens", 1).await;
    let mail = counted("automatic_clicks", 1).await;
    assert!(mail["opened_at"].is_null() && mail["clicked_at"].is_null());
    assert_eq!(fetch(&link.replace("/link/", "/link/A"), "").await.status(), 404);
    assert_eq!(fetch(&pixel.replace("/open/", "/link/"), "").await.status(), 404);

    // Whatever comes sooner after the mail is taken for a scanner.
    tokio::time::sleep(std::time::Duration::from_secs(10)).await;
    let person = "Mozilla/5.0 Firefox/140.0";
    fetch(pixel, person).await;
    assert!(counted("opens", 2).await["opened_at"].is_string() && !is_read().await);
    fetch(link, person).await;
    assert!(counted("clicks", 2).await["clicked_at"].is_string() && is_read().await);
    api.assert_stats_match_the_log().await;
    let total = api.get("/v1/stats?channel=email").await.expect(200)["total"].take();
    assert_eq!([&total["open_rate"], &total["click_rate"]], [1.0, 1.0]);
}

async fn deliveries_and_stats_are_found_by_each_filter(setup: Setup) {
    let world = setup.start().await;
    let (api, mut desktop) = (&world.api, world.device("a").await.websocket().await);
    api.add_user("b").await;
    api.set_email("b", false).await;
    api.put("/v1/templates/t", json!({"body": "x"})).await;
    let billing = api
        .publish(json!({"to": ["a", "b"], "template": "t", "category": "billing", "channels": ["email"]}))
        .await;
    let chat =
        api.publish(json!({"to": "a", "body": "x", "category": "chat", "channels": ["desktop"]})).await;
    desktop.notification().await;
    desktop.report(&chat, EventKind::Clicked, None).await;
    api.counts(&billing, "sent", 1).await;

    let (soon, lately) = (in_seconds(60), in_seconds(-600));
    for (query, count) in [
        ("user=a", 2),
        ("user=b&status=skipped", 1),
        ("user=nobody", 0),
        ("channel=email", 2),
        ("category=chat", 1),
        ("status=failed", 0),
        (&format!("since={soon}"), 0),
        (&format!("since={lately}&until={soon}"), 3),
    ] {
        assert_eq!(api.list(&format!("/v1/deliveries?{query}"), 1).await.len(), count, "{query}");
    }
    let why = api.list("/v1/deliveries?user=b", 10).await.remove(0);
    assert_eq!([&why["notification"], &why["timeline"][0]["detail"]], [&billing, "opted_out"]);

    let stats = api.get("/v1/stats?group_by=channel,category,template").await.expect(200);
    let row =
        |it: &Value| json!([it["channel"], it["category"], it["template"], it["accepted"], it["click_rate"]]);
    let rows = Vec::from_iter(stats["items"].as_array().unwrap().iter().map(row));
    assert_eq!(rows, [json!(["desktop", "chat", null, 1, 1.0]), json!(["email", "billing", "t", 2, 0.0])]);
    for query in ["group_by=hour&template=t", "group_by=day&category=billing&since=2020-01-01T00:00:00Z"] {
        assert_eq!(api.get(&format!("/v1/stats?{query}")).await.expect(200)["items"][0]["accepted"], 2);
    }
    api.get("/v1/stats?group_by=colour").await.expect(422);
    let other = world.create_app("other");
    assert!(other.list("/v1/deliveries", 10).await.is_empty());
    assert_eq!(other.assert_stats_match_the_log().await["accepted"], 0);
}

async fn two_people_get_one_template_each_in_their_own_way(setup: Setup) {
    let world = setup.with_providers(&[Kind::Apns, Kind::Twilio]).start().await;
    let api = &world.api;
    let shipped = json!({
        "title": "Shipped", "body": "Order {{ data.n }} is on its way",
        "variants": [{"locale": "ja", "title": "発送", "body": "注文 {{ data.n }} を発送しました"}],
    });
    api.put("/v1/templates/shipped", shipped).await;
    let channels = json!(["desktop", "push", "sms", "email"]);
    api.put("/v1/categories/orders", json!({"channels": channels, "unsubscribe": true})).await;
    let mut people = Vec::new();
    for (number, (id, locale)) in [("en", "en-GB"), ("ja", "ja-JP")].into_iter().enumerate() {
        let phone = api.add_device(id, json!({"platform": "ios", "push_token": push_token(number)})).await;
        people.push((world.device(id).await.websocket().await, phone["token"].as_str().unwrap().to_owned()));
        let profile = json!({"locale": locale, "phone": format!("+81901234567{number}")});
        api.send("PATCH", &format!("/v1/users/{id}"), profile).await.expect(200);
    }
    let order =
        |to: &str, n: u32| json!({"to": to, "template": "shipped", "category": "orders", "data": {"n": n}});
    let mut gets = async |person: usize, user: &str, words: &str| {
        let (desktop, token) = &mut people[person];
        let shown = desktop.notification().await;
        assert_eq!(shown.body, words);
        desktop.ack(&[&shown.id]).await;
        let letter = world.letters(user, 1).await.remove(0);
        assert!(letter.text.starts_with(words), "{letter:?}");
        let all_out = || [Kind::Apns, Kind::Twilio].iter().all(|&kind| world.script(kind).count() > person);
        crate::support::until("the push and the text", all_out).await;
        let push = json_of(&world.last(Kind::Apns));
        assert_eq!(push["aps"]["alert"]["body"], words);
        assert!(crate::sms::form(&world, Kind::Twilio)["Body"].contains(words));
        let opened = json!({"id": push["noroshi"]["id"], "event": "opened"});
        Reply::to(api.anonymous("POST", "/v1/me/events").bearer_auth(token).json(&opened)).await.expect(204);
        letter
    };
    api.publish(order("en", 1)).await;
    gets(0, "en", "Order 1 is on its way").await;

    api.put(
        "/v1/categories/orders",
        json!({"channels": channels, "unsubscribe": true, "digest": {"window": "2s"}}),
    )
    .await;
    api.keep_quiet_in_tokyo("ja", 3600).await;
    let ids = api.publish_all([order("ja", 2), order("ja", 3)].into_iter()).await;
    let mut later = order("ja", 4);
    (later["send_at"], later["channels"]) = (in_seconds(86_400).into(), json!(["email"]));
    let later = api.publish(later).await;
    assert_eq!(api.status(&ids[0]).await["counts"]["scheduled"], 4);
    api.keep_quiet_in_tokyo("ja", 2).await;
    let letter = gets(1, "ja", "発送\n注文 2 を発送しました\n\n発送\n注文 3 を発送しました").await;
    assert!(letter.text.contains("配信停止"), "{letter:?}");

    api.unsubscribe(&letter).await;
    for sql in [
        "UPDATE notifications SET start_at = created_at",
        "UPDATE recipients SET due_at = 1 WHERE turns = ''",
    ] {
        world.setup.sql(sql, sql).await;
    }
    api.ends(&later, "email", "skipped opted_out").await;
    let total = api.assert_stats_match_the_log().await;
    assert_eq!([&total["sent"], &total["opened"], &total["unsubscribed"]], [8, 2, 1]);
}
