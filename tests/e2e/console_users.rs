//! Looking after users and failures from the console, in Chromium.

use noroshi_loadtest::simulators::Fault;
use serde_json::json;

use crate::support::{Browser, Console, Endpoint, Setup, until};

on_both_profiles!(a_user_is_found_explained_and_managed, failures_are_seen_and_replayed);

async fn a_user_is_found_explained_and_managed(setup: Setup) {
    let (browser, world) = (Browser::start().await, setup.start().await);
    let (api, console) = (&world.api, Console::start(&browser, &world).await);
    for number in 10..40 {
        api.add_user(&format!("u{number}")).await;
    }
    console.visit("users").await;
    console.shows_count("tbody tr", 25).await;
    console.choose("Next").await;
    console.shows("tbody a", &["u35", "u36", "u37", "u38", "u39"]).await;
    console.choose("New user").await;
    console.fill(&[("id", "u10")]).await;
    console.choose("Save").await;
    console.blames("id", "already in use").await;
    console.fill(&[("id", "alice"), ("email", "alice")]).await;
    console.choose("Save").await;
    console.blames("email", "not an email address").await;
    console.fill(&[("email", "alice@example.com")]).await;
    console.submit("Save").await;
    console.is_at("alice").await;
    console.answer("Edit", &[("name", "Alice")], "Save").await;
    console.shows(".lead", &["Alice"]).await;

    console.choose("Devices").await;
    console.answer("Add a device", &[("name", "Laptop")], "Add").await;
    assert!(console.take_secret().await.starts_with("noroshi-desktop login http"));
    assert_eq!(api.list("/v1/users/alice/devices", 9).await[0]["name"], "Laptop");
    console.answer("Revoke Laptop", &[], "Revoke").await;
    console.says(".empty", "No devices").await;
    console.choose("Preferences").await;
    console.click("[aria-label='Email for everything']").await;
    console.says("tbody", "Email turned off").await;
    console.answer("Change quiet hours", &[("start", "22:00"), ("end", "07:00")], "Save").await;
    assert_eq!(api.preferences("alice").await["quiet_hours"], json!({"start": "22:00", "end": "07:00"}));
    console.answer("Change quiet hours", &[("start", ""), ("end", "")], "Save").await;

    console.choose("Send").await;
    console.fill(&[("title", "Invoice"), ("body", "It is due")]).await;
    console.shows(".banner strong", &["Invoice"]).await;
    console.choose("Send").await;
    console.is_at("Invoice").await;
    console.says("[data-channel=email] .timeline", "he person has opted out").await;
    let id = console.text(".lead").await;
    console.search("alice@example.com").await;
    console.is_at("alice").await;
    console.says(".activity-head", "Invoice").await;
    console.says(".activity summary", "EmailSkippedThe person has opted out").await;
    console.search("u3").await;
    console.shows_count("tbody tr", 10).await;
    console.search(&id).await;
    console.answer("Recall", &[], "Recall").await;
    console.says("[data-channel=desktop] .timeline", "he sender took it back").await;
    console.visit("deliveries").await;
    console.fill(&[("status", "canceled")]).await;
    console.shows("tbody .channel", &["Desktop"]).await;
    console.answer("Export", &[], "Export").await;
    console.says("tbody", "Deliveries as CSVDone1").await;

    console.visit("topics").await;
    console.answer("New topic", &[("topic", "ops"), ("user", "alice")], "Add").await;
    console.answer("Add a member", &[("user", "u10")], "Add").await;
    console.answer("Remove alice", &[], "Remove").await;
    console.shows("tbody a", &["u10"]).await;
    console.visit("suppressions").await;
    console.answer("Suppress an address", &[("address", "alice@example.com")], "Suppress").await;
    console.visit("users/alice").await;
    console.choose("See why it is suppressed.").await;
    console.answer("Lift alice@example.com", &[], "Lift").await;
    assert!(api.list("/v1/suppressions", 9).await.is_empty());
    console.visit("users/alice").await;
    console.answer("Delete", &[], "Delete").await;
    console.is_at("Users").await;
    api.get("/v1/users/alice").await.expect(404);
    browser.assert_no_errors().await;
}

async fn failures_are_seen_and_replayed(setup: Setup) {
    let setup =
        setup.with("retry.attempts = 1").with("webhooks = { allow_private = true, retries = ['50ms'] }");
    let (browser, world, endpoint) = (Browser::start().await, setup.start().await, Endpoint::start().await);
    let (api, console) = (&world.api, Console::start(&browser, &world).await);
    let _laptop = world.device("alice").await.websocket().await;
    endpoint.answer(500);
    console.visit("webhooks").await;
    console.choose("New webhook").await;
    console.fill(&[("name", "crm"), ("url", &endpoint.url)]).await;
    console.choose("Only some events").await;
    console.choose("delivery.failed").await;
    console.submit("Save").await;
    let secret = console.take_secret().await;

    world.mail.fail_all(Some(Fault::Refuse(451, "4.3.0 not now".into())));
    let to = json!([{"id": "bob", "email": "bob@example.com"}, "alice"]);
    let id = api.publish(json!({"to": to, "body": "x", "channels": ["email"]})).await;
    api.counts(&id, "failed", 2).await;
    world.mail.fail_all(None);
    console.visit("dead-letters").await;
    console.shows_count("tbody tr", 2).await;
    console.click("tbody [aria-label^=Timeline]").await;
    console.shows(".event", &["relay could not take it yet", "Failed: every attempt failed"]).await;
    console.says(".quote", "not now").await;
    console.submit("Close").await;
    console.click("tbody [aria-label^=Replay]").await;
    console.shows_count("tbody tr", 1).await;
    api.counts(&id, "sent", 1).await;
    console.answer("Replay all", &[], "Replay").await;
    console.says(".empty", "No dead letters").await;
    api.counts(&id, "sent", 2).await;

    console.visit("overview").await;
    console.shows(".funnel strong", &["2", "0", "0", "0"]).await;
    console.shows_count(".plot rect.email", 1).await;
    console.shows(".gauge .figure", &["0", "1"]).await;
    console.says("tbody", "relayEmailStruggling450%").await;
    console.screenshot("console-overview").await;

    console.visit("webhooks/crm").await;
    console.shows("tbody .badge", &["Failed", "Failed"]).await;
    console.click("tbody [aria-label^=Attempts]").await;
    console.says("dialog", "HTTP 500").await;
    console.submit("Close").await;
    endpoint.answer(204);
    console.click("tbody [aria-label^=Replay]").await;
    console.shows("tbody .badge", &["Delivered", "Failed"]).await;
    console.choose("Replay failed").await;
    until("both entries", || endpoint.taken().len() == 2).await;
    console.answer("Rotate secret", &[], "Rotate").await;
    let rotated = console.take_secret().await;
    assert!(rotated != secret && rotated.starts_with("whsec_"));
    console.choose("Edit").await;
    console.choose("Paused").await;
    console.submit("Save").await;
    let webhook = api.get("/v1/webhooks/crm").await.expect(200);
    assert_eq!((&webhook["paused"], &webhook["types"]), (&json!(true), &json!(["delivery.failed"])));
    console.answer("Delete", &[], "Delete").await;
    console.says(".empty", "No webhooks yet").await;
    browser.assert_no_errors().await;
}
