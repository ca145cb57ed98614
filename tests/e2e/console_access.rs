//! Who may do what in the console, and what its pages make of hostile text, in Chromium.

use serde_json::json;

use crate::support::{Browser, Console, PASSWORD, Reply, Setup, World, eventually};

on_both_profiles!(operators_keys_and_a_viewers_limits, every_page_keeps_text_as_text_and_fits_a_phone);

const MARKUP: &str = "<img src=x onerror=top.ran=1>";
/// As a part of a path.
const ESCAPED: &str = "%3Cimg%20src%3Dx%20onerror%3Dtop.ran%3D1%3E";

async fn operators_keys_and_a_viewers_limits(setup: Setup) {
    let (browser, world) = (Browser::start().await, setup.start().await);
    let (api, console) = (&world.api, Console::start(&browser, &world).await);
    api.add_user("alice").await;
    api.put("/v1/templates/hello", json!({"body": "Hello {{ user.name }}"})).await;
    console.visit("apps").await;
    console.answer("New key", &[("name", "reports"), ("scope", "read")], "Create").await;
    let pair = console.take_secret().await;
    let (key, secret) = pair.split_once(':').unwrap();
    let reader = api.with_key(&json!({"key": key, "secret": secret}));
    reader.get("/v1/users/alice").await.expect(200);
    reader.delete("/v1/users/alice").await.expect(403);
    console.answer("Revoke reports", &[], "Revoke").await;
    eventually("the revocation", async || (reader.get("/v1/users").await.status == 401).then_some(())).await;
    console.answer("Change the settings", &[("limit", "20"), ("per", "1h")], "Save").await;
    assert_eq!(api.get("/v1/app").await.expect(200)["cap"]["limit"], 20);
    console.answer("New app", &[("name", "shop")], "Create").await;
    console.take_secret().await;
    console.choose("Switch to shop").await;
    console.says(".lead", "shop").await;
    console.visit("users").await;
    console.says(".empty", "No users yet").await;
    console.visit("apps").await;
    console.choose("Switch to test").await;
    console.says(".facts", "20 per 1h").await;

    console.visit("operators").await;
    console.answer("Invite an operator", &[("name", "temp")], "Make a link").await;
    console.take_secret().await;
    console.answer("Change role of temp", &[("role", "admin")], "Save").await;
    console.says("tbody", "tempAdminInvited").await;
    console.answer("Remove temp", &[], "Remove").await;
    console.answer("Invite an operator", &[("name", "auditor")], "Make a link").await;
    console.take_secret().await;
    console.answer("New link for auditor", &[], "Make a link").await;
    let link = console.take_secret().await;
    console.shows("tbody strong", &["auditor", "root"]).await;
    console.visit("audit").await;
    console.says("tbody", &format!("Revoke a keyDELETE /v1/keys/{key}")).await;
    console.choose("Account").await;
    console.choose("Change password").await;
    console
        .fill(&[("current", "a guess"), ("new", "another long one"), ("repeated", "another long one")])
        .await;
    console.choose("Change").await;
    console.shows_count("[name=current][aria-invalid]", 1).await;
    console.fill(&[("current", PASSWORD)]).await;
    console.submit("Change").await;
    console.choose("Account").await;
    console.choose("Sign out").await;
    console.is_at("Sign in to Noroshi").await;
    console.go(&world.first_link()).await;
    console.says(".notice", "That link has been used").await;

    console.go(&link).await;
    console.is_at("Welcome to Noroshi").await;
    console.expect("location.hash", "#/").await;
    console.fill(&[("password", PASSWORD), ("repeated", PASSWORD)]).await;
    console.choose("Set the password").await;
    console.is_at("Overview").await;
    console.shows(".mode", &["Read-only"]).await;
    for place in ["compose", "upload", "webhooks", "operators", "audit", "start"] {
        console.shows_count(&format!("a[href='#/{place}']"), 0).await;
        console.visit(place).await;
        console.is_at("Only for admins").await;
    }
    for place in ["users/alice?tab=preferences", "users/alice?tab=devices", "categories", "schedules", "apps"]
    {
        console.visit(place).await;
        console.shows_count("main :is(.failure, button, input:enabled)", 0).await;
    }
    console.visit("templates/hello").await;
    console.shows(".banner .text", &["Hello Alice"]).await;
    console.shows("main button", &["Versions"]).await;

    // When the session ends under a page, signing in leads back to it.
    console.call("Network.clearBrowserCookies", json!({})).await;
    console.choose("Users").await;
    console.says(".notice", "Your session has ended").await;
    console.fill(&[("name", "root"), ("password", PASSWORD)]).await;
    console.choose("Sign in").await;
    console.shows_count("[role=alert]", 1).await;
    console.fill(&[("password", "another long one")]).await;
    console.choose("Sign in").await;
    console.is_at("Users").await;
    console.says(".page-head", "New user").await;
    browser.assert_no_errors().await;
}

/// Puts markup wherever text can go, and gives the pages that then show it.
async fn plant_markup(world: &World) -> Vec<String> {
    let api = &world.api;
    let named = |things: &str| format!("/v1/{things}/{ESCAPED}");
    api.add_device(ESCAPED, json!({"platform": "desktop", "name": MARKUP})).await;
    api.put(&named("users"), json!({"name": MARKUP, "email": "eve@example.com", "data": {"note": MARKUP}}))
        .await;
    api.subscribe(ESCAPED, &[ESCAPED]).await;
    api.put(&named("templates"), json!({"title": MARKUP, "body": MARKUP})).await;
    api.put(&named("categories"), json!({ "title": MARKUP })).await;
    api.put(&named("webhooks"), json!({"url": "http://127.0.0.1:1/", "paused": true})).await;
    api.put("/v1/suppressions/x@example.com", json!({ "detail": MARKUP })).await;
    api.send("POST", "/v1/keys", json!({"scope": "read", "name": MARKUP})).await.expect(201);
    let say = json!({"to": {"topic": MARKUP}, "title": MARKUP, "body": MARKUP, "category": MARKUP});
    api.put(&named("schedules"), json!({"cron": "0 9 1 1 *", "timezone": "UTC", "notification": say})).await;
    let id = api.publish(say).await;
    api.status_when(&id, |status| status["broadcast"]["status"] == "done").await;
    let file = format!("email,{MARKUP}\neve@example.com,{MARKUP}\n{MARKUP},x\n");
    let import = api.request("POST", &format!("/v1/imports?list={ESCAPED}")).body(file);
    let import = Reply::to(import).await.expect(202)["id"].take();
    eventually("the list", async || (api.get(&named("lists")).await.status == 200).then_some(())).await;

    let lists =
        "users topics templates categories schedules webhooks suppressions apps broadcasts deliveries files";
    let mut places: Vec<_> = lists.split(' ').map(String::from).collect();
    places.extend(["users", "topics", "templates", "webhooks", "lists"].map(|it| format!("{it}/{ESCAPED}")));
    places.extend(["devices", "preferences"].map(|tab| format!("users/{ESCAPED}?tab={tab}")));
    places.extend([
        format!("notifications/{id}"),
        format!("imports/{}", import.as_str().unwrap()),
        format!("compose?list={ESCAPED}&template={ESCAPED}"),
        format!("search?q={ESCAPED}x"),
    ]);
    places
}

async fn every_page_keeps_text_as_text_and_fits_a_phone(setup: Setup) {
    let (browser, world) =
        (Browser::start().await, setup.with("webhooks.allow_private = true").start().await);
    let (places, console) = (plant_markup(&world).await, Console::start(&browser, &world).await);
    console.resize(360).await;
    for place in &places {
        console.visit(place).await;
        console.says("main", MARKUP).await;
        let faults = console.eval("[...document.querySelectorAll('img[src=x], .failure')].length").await;
        let overflow = console.eval("document.documentElement.scrollWidth > innerWidth").await;
        assert_eq!((faults, overflow), (json!(0), json!(false)), "{place}");
        let tree = console.call("Accessibility.getFullAXTree", json!({})).await;
        let mut controls = tree["nodes"].as_array().unwrap().iter().filter(|node| {
            ["button", "link", "switch", "textbox", "combobox", "radio"]
                .iter()
                .any(|it| node["role"]["value"] == *it)
        });
        assert_eq!(controls.find(|node| node["name"]["value"] == ""), None, "{place}");
    }
    assert_eq!(console.eval("'ran' in window").await, false);
    console.choose("Menu").await;
    console.choose("Overview").await;
    console.is_at("Overview").await;

    let background = "getComputedStyle(document.body).backgroundColor";
    let light = console.eval(background).await;
    console.choose("Account").await;
    console.choose("Dark").await;
    console.reload().await;
    console.is_at("Overview").await;
    assert_ne!(console.eval(background).await, light);

    console.call("Network.clearBrowserCookies", json!({})).await;
    console.go(&format!("{}/docs", world.api.url)).await;
    let document = world.api.get("/openapi.json").await.expect(200);
    let operations = document["paths"].as_object().unwrap().values().map(|it| it.as_object().unwrap().len());
    console.shows_count(".operation", operations.sum()).await;
    console.search("post devices add").await;
    console.shows(".operation > summary > code", &["/v1/users/{id}/devices"]).await;
    console.click(".operation > summary").await;
    console.says(".members", "push_token").await;
    let command = console.text(".copyable pre").await;
    assert!(command.contains(&format!("{}/v1/users/ID/devices", world.api.url)), "{command}");
    world.api.add_device(ESCAPED, command.split('\'').nth(1).unwrap().parse().unwrap()).await;
    browser.assert_no_errors().await;
}
