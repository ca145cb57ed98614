//! Categories, opt-outs and unsubscribing.

use noroshi_loadtest::simulators::Fault;
use serde_json::{Value, json};

use crate::support::{Browser, Reply, Setup, delivery, events, in_seconds};

on_both_profiles!(
    an_opt_out_stops_what_is_scheduled_gathered_retried_or_waiting_to_fall_back,
    only_a_deliberate_post_unsubscribes_and_it_follows_the_address,
    a_deleted_user_leaves_only_their_opt_out,
    people_change_their_preferences_in_a_browser,
);

fn news(to: impl Into<Value>) -> Value {
    json!({"to": to.into(), "body": "x", "category": "news"})
}

async fn an_opt_out_stops_what_is_scheduled_gathered_retried_or_waiting_to_fall_back(setup: Setup) {
    let world = setup.with("retry = { first_delay = '1s', max_delay = '1s', attempts = 90 }").start().await;
    let (api, device) = (&world.api, world.device("a").await);
    api.put("/v1/categories/daily", json!({"channels": ["email"], "digest": {"window": "1h"}})).await;
    api.put("/v1/categories/reset", json!({"channels": ["email"], "required": true})).await;
    world.mail.fail_all(Some(Fault::Refuse(451, "try later".into())));
    let retried = api.publish(json!({"to": "a", "body": "x", "channels": ["email"]})).await;
    api.status_when(&retried, |it| events(delivery(it, "email")).contains(&"deferred")).await;
    let fallback = json!([{"channel": "email", "after": "3s"}]);
    let waiting = [
        json!({"to": "a", "body": "x", "channels": ["email"], "send_at": in_seconds(3)}),
        json!({"to": "a", "body": "x", "category": "daily"}),
        json!({"to": "a", "body": "x", "channels": ["desktop"], "fallback": fallback}),
    ];
    let ids = api.publish_all(waiting.into_iter()).await;

    let own = api.anonymous("PATCH", "/v1/me/preferences").bearer_auth(&device.credentials.token);
    tokio::join!(api.set_email("a", false), Reply::to(own.json(&json!({"channels": {"push": false}}))));
    let channels = device.call(&world, "GET", "/v1/me/preferences").await.expect(200)["channels"].take();
    assert_eq!(channels, json!({"desktop": true, "push": false, "sms": true, "email": false}));
    world.setup.close_digests().await;
    for id in ids.iter().chain([&retried]) {
        api.ends(id, "email", "skipped opted_out").await;
    }
    world.mail.fail_all(None);
    api.publish(json!({"to": "a", "body": "Your code", "category": "reset"})).await;
    assert_eq!(world.letters("a", 1).await[0].text.trim(), "Your code");
    api.assert_stats_match_the_log().await;
}

async fn only_a_deliberate_post_unsubscribes_and_it_follows_the_address(setup: Setup) {
    let world = setup.start().await;
    let api = &world.api;
    api.add_user("a").await;
    api.put("/v1/categories/news", json!({"channels": ["email"], "unsubscribe": true})).await;
    let first = api.publish(news("a")).await;
    let letter = world.letters("a", 1).await.remove(0);
    let link = letter.unsubscribe.as_ref().unwrap();
    assert!(letter.text.contains(link) && letter.html.contains(link), "{letter:?}");
    let forged =
        api.client.post(format!("{}AAAA", &link[..link.len() - 4])).body("List-Unsubscribe=One-Click");
    for (request, status) in [
        (api.client.get(link), 200),
        (api.client.head(link), 200),
        (api.client.post(link), 400),
        (forged, 404),
    ] {
        assert_eq!(Reply::to(request).await.status, status);
    }
    api.ends(&api.publish(news("a")).await, "email", "sent").await;

    api.unsubscribe(&letter).await;
    api.unsubscribe(&letter).await;
    assert_eq!(events(delivery(&api.status(&first).await, "email")), ["queued", "sent", "unsubscribed"]);
    let history = api.list("/v1/users/a/preferences/history", 10).await;
    assert_eq!(history.len(), 1);
    assert_eq!([&history[0]["category"], &history[0]["source"]], ["news", "unsubscribe"]);
    api.add_user("a").await;
    for to in [json!("a"), json!({"id": "twin", "email": "A@example.com"}), json!({"email": "a@example.com"})]
    {
        api.ends(&api.publish(news(to)).await, "email", "skipped opted_out").await;
    }
    api.ends(&api.publish(json!({"to": "a", "body": "x", "channels": ["email"]})).await, "email", "sent")
        .await;
    assert_eq!(world.letters("a", 3).await[2].unsubscribe, None);

    let on_again = json!({"categories": {"news": {"channels": {"email": true}}}});
    api.send("PATCH", "/v1/users/a/preferences", on_again).await.expect(200);
    api.ends(&api.publish(news("a")).await, "email", "sent").await;
    assert_eq!(api.assert_stats_match_the_log().await["unsubscribed"], 1);
}

async fn a_deleted_user_leaves_only_their_opt_out(setup: Setup) {
    let world = setup.start().await;
    let api = &world.api;
    api.put("/v1/categories/daily", json!({"channels": ["email"], "digest": {"window": "1h"}})).await;
    let to = json!({"id": "a", "email": "a@example.com", "name": "Secret Name"});
    let sent = api.publish(json!({"to": to, "body": "Secret words", "channels": ["email"]})).await;
    api.ends(&sent, "email", "sent").await;
    let gathered = api.publish(json!({"to": "a", "body": "Secret too", "category": "daily"})).await;
    api.subscribe("all", &["a"]).await;
    api.send("PATCH", "/v1/users/a/preferences", json!({"categories": {"news": {"email": false}}}))
        .await
        .expect(200);
    api.delete("/v1/users/a").await.expect(204);

    for id in [&sent, &gathered] {
        api.status_when(id, |it| !it.to_string().contains("Secret") && !it.to_string().contains("a@example"))
            .await;
    }
    api.ends(&gathered, "email", "skipped user_deleted").await;
    assert!(api.list("/v1/topics/all/members", 10).await.is_empty());
    assert_eq!(world.setup.count("users WHERE email IS NOT NULL OR name IS NOT NULL").await, 0);
    let again = json!({"to": {"id": "b", "email": "a@example.com"}, "body": "x", "category": "news", "channels": ["email"]});
    api.ends(&api.publish(again).await, "email", "skipped opted_out").await;
    api.assert_stats_match_the_log().await;
}

async fn people_change_their_preferences_in_a_browser(setup: Setup) {
    let (world, browser) = tokio::join!(setup.start(), Browser::start());
    let (api, title) = (&world.api, "News & <b>offers</b>");
    api.put("/v1/users/a", json!({"email": "a@example.com", "timezone": "Asia/Tokyo"})).await;
    api.put("/v1/categories/news", json!({"title": title, "channels": ["email"], "unsubscribe": true})).await;
    api.put("/v1/categories/reset", json!({"required": true})).await;
    api.publish(news("a")).await;
    let tab = browser.open(world.letters("a", 1).await[0].link("/unsubscribe/")).await;
    tab.shows("strong", &[title]).await;
    crate::web_inbox_looks::inspect(&tab, "unsubscribe").await;
    tab.click("button").await;
    tab.click(".more a:not(form + p a)").await;
    tab.shows_count("tbody tr", 2).await;
    tab.expect("document.querySelector('[name=\"email:news\"]').checked", false).await;

    // The page is now out of date, and saving it must not undo this.
    api.send("PATCH", "/v1/users/a/preferences", json!({"channels": {"sms": false}})).await.expect(200);
    tab.click("[name=\"push:\"]").await;
    tab.eval("document.forms[0].start.value = '22:00'; document.forms[0].end.value = '07:30'").await;
    tab.click("button").await;
    tab.shows_count("[role=status]", 1).await;
    crate::web_inbox_looks::inspect(&tab, "preferences").await;
    let expected = json!({
        "channels": {"desktop": true, "push": false, "sms": false, "email": true},
        "categories": {"news": {"channels": {"email": false}}},
        "quiet_hours": {"start": "22:00", "end": "07:30"},

    });
    assert_eq!(api.preferences("a").await, expected);

    api.send("PATCH", "/v1/users/a", json!({"locale": "ja-JP"})).await.expect(200);
    let link = api.send("POST", "/v1/users/a/preferences-link", json!({})).await.expect(200);
    tab.go(link["url"].as_str().unwrap()).await;
    tab.expect("document.documentElement.lang", "ja").await;
    tab.screenshot("preferences-ja").await;
}
