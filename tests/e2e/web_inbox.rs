//! The web inbox in Chromium.

use noroshi_protocol::{EventKind, UpdateState};
use serde_json::{Value, json};

use crate::support::{Browser, Setup, Tab, World, delivery};

on_both_profiles!(
    it_is_live_and_in_step_with_the_other_devices,
    text_stays_text_and_only_web_links_open,
    a_hidden_tab_does_not_swallow_the_email,
    older_pages_load_and_the_count_covers_them,
    under_a_prefix_it_outlasts_an_outage,
    it_outlasts_every_gateway_that_it_knew,
    a_browser_holds_one_sign_in_until_it_ends,
);

pub(crate) const HEADING: &str = "h1";
const BODIES: &str = ".item .body";
const UNREAD: &str = ".unread .body";

pub(crate) async fn link_for(world: &World, user: &str) -> String {
    let link = world.api.send("POST", &format!("/v1/users/{user}/inbox-link"), json!({})).await.expect(200);
    link["url"].as_str().unwrap().into()
}

pub(crate) async fn alices_inbox<'a>(world: &World, browser: &'a Browser) -> Tab<'a> {
    let tab = browser.open(&link_for(world, "alice").await).await;
    tab.shows("#link", &["Live"]).await;
    tab
}

/// To desktops only, with any further fields.
pub(crate) async fn say(world: &World, body: &str, mut more: Value) -> String {
    (more["to"], more["body"], more["channels"]) = ("alice".into(), body.into(), json!(["desktop"]));
    world.api.publish(more).await
}

fn row(id: &str, part: &str) -> String {
    format!("[data-id={id}] {part}")
}

async fn it_is_live_and_in_step_with_the_other_devices(setup: Setup) {
    let (browser, world) = (Browser::start().await, setup.start().await);
    let mut laptop = world.device("alice").await.quic().await;
    let tab = alices_inbox(&world, &browser).await;
    tab.shows("#empty h2", &["All quiet"]).await;
    tab.expect("location.hash", "").await;

    let first = say(&world, "first", json!({})).await;
    tab.shows("#announcer", &["New: first"]).await;
    world.api.ends(&first, "desktop", "delivered").await;
    let second = say(&world, "second", json!({"actions": [{"id": "approve", "label": "Approve"}]})).await;
    tab.shows(UNREAD, &["second", "first"]).await;
    tab.expect("document.title", "(2) Inbox · Noroshi").await;

    assert_eq!([laptop.notification().await.id, laptop.notification().await.id], [&*first, &*second]);
    laptop.report(&first, EventKind::Opened, None).await;
    tab.shows(UNREAD, &["second"]).await;
    tab.click(&row(&second, ".actions button")).await;
    let update = laptop.update().await;
    assert_eq!((&update.id, update.state), (&second, UpdateState::Read));
    assert_eq!(delivery(&world.api.status(&second).await, "desktop")["action"], "approve");
    tab.expect("document.title", "Inbox · Noroshi").await;

    say(&world, "building", json!({"collapse_key": "build"})).await;
    tab.shows(UNREAD, &["building"]).await;
    say(&world, "built", json!({"collapse_key": "build"})).await;
    world.api.cancel(&first).await;
    tab.shows(BODIES, &["built", "second"]).await;
    tab.reload().await;
    tab.shows(BODIES, &["built", "second"]).await;
    tab.shows(UNREAD, &["built"]).await;
    browser.assert_no_errors().await;
}

async fn text_stays_text_and_only_web_links_open(setup: Setup) {
    let (browser, world) = (Browser::start().await, setup.start().await);
    let markup = "<img src=x onerror=alert(1)><b>bold</b> &amp;";
    world.api.send("PUT", "/v1/users/alice", json!({ "name": markup })).await.expect(200);
    let actions = json!([{"id": "a", "label": markup, "url": "https://edited.example/"}]);
    let url = format!("{}/healthz", world.api.url);
    let id =
        say(&world, markup, json!({"title": markup, "category": markup, "url": url, "actions": actions}))
            .await;
    let edit = "UPDATE notifications SET content = replace(content, 'https://edited.example/', 'javascript:alert(1)')";
    world.setup.sql(edit, edit).await;

    let tab = alices_inbox(&world, &browser).await;
    tab.shows("#user, .title, .body, .category, .actions button", &[markup; 5]).await;
    tab.expect("[...document.querySelectorAll('a, b, .item img')].map(it => it.href)", json!([url])).await;
    tab.click(".title a").await;
    browser.find("/healthz").await.expect("[opener, document.referrer]", json!([null, ""])).await;
    world.api.status_when(&id, |status| status["counts"]["opened"] == 1).await;
    browser.assert_no_errors().await;

    let inline = "document.head.append(Object.assign(document.createElement('script'), {text: 'window.ran = 1'})), 'ran' in window";
    assert_eq!(tab.eval(inline).await, false);
}

async fn a_hidden_tab_does_not_swallow_the_email(setup: Setup) {
    let (browser, world) = (Browser::start().await, setup.start().await);
    world.api.add_user("alice").await;
    let tab = alices_inbox(&world, &browser).await;
    browser.tab().await;
    tab.expect("document.hidden", true).await;

    let secret = say(&world, "code", json!({"sensitive": true})).await;
    let missed = say(&world, "missed", json!({"fallback": [{"channel": "email", "after": "3s"}]})).await;
    let seen = say(&world, "seen", json!({"fallback": [{"channel": "email", "after": "1h"}]})).await;
    world.api.ends(&seen, "desktop", "delivered").await;
    world.api.ends(&missed, "email", "sent").await;
    assert_eq!(delivery(&world.api.status(&seen).await, "email")["status"], "scheduled");
    assert_eq!(delivery(&world.api.status(&secret).await, "desktop")["status"], "queued");

    tab.call("Page.bringToFront", json!({})).await;
    world.api.ends(&seen, "email", "skipped confirmed_elsewhere").await;
    world.api.ends(&secret, "desktop", "delivered").await;
    tab.shows(BODIES, &["seen", "missed", "code"]).await;
    browser.assert_no_errors().await;
}

async fn older_pages_load_and_the_count_covers_them(setup: Setup) {
    let (browser, world) = (Browser::start().await, setup.start().await);
    world.api.add_user("alice").await;
    let publish = async |numbers: std::ops::Range<usize>| {
        world
            .api
            .publish_all(
                numbers.map(|it| json!({"to": "alice", "body": it.to_string(), "channels": ["desktop"]})),
            )
            .await
    };
    let ids = publish(0..120).await;
    let tab = alices_inbox(&world, &browser).await;
    tab.shows("#count", &["120 unread"]).await;
    tab.shows_count(BODIES, 50).await;
    for shown in [100, 120] {
        tab.click("#older").await;
        tab.shows_count(BODIES, shown).await;
    }
    tab.expect("document.activeElement.dataset.id", &*ids[19]).await;
    tab.shows_count("#older", 0).await;

    // A flood pushes the oldest back behind the button, and leaves no gap.
    publish(120..520).await;
    tab.shows("#count", &["520 unread"]).await;
    tab.click("#older").await;
    tab.expect("document.querySelector('#older').ariaBusy", Value::Null).await;
    let unbroken =
        "[...document.querySelectorAll('.item .body')].every((it, index) => it.textContent == 519 - index)";
    assert_eq!(tab.eval(unbroken).await, true);

    tab.click("#read-all").await;
    tab.shows("#count", &["Nothing unread"]).await;
    assert_eq!(world.api.status(&ids[0]).await["counts"]["opened"], 1);
    browser.assert_no_errors().await;
}

async fn under_a_prefix_it_outlasts_an_outage(setup: Setup) {
    let (browser, (world, network)) = (Browser::start().await, setup.start_behind_prefix().await);
    world.api.add_user("alice").await;
    let recalled = say(&world, "recalled", json!({})).await;
    let clicked = say(&world, "clicked", json!({"actions": [{"id": "yes", "label": "Yes"}]})).await;
    let tab = browser.open(&link_for(&world, "alice").await.replace("/inbox#", "/inbox/#")).await;
    world.api.ends(&clicked, "desktop", "delivered").await;

    network.set_down(true);
    tab.shows("#link, #reconnect", &["Offline", "Try now"]).await;
    tab.click("#sign-out").await;
    tab.shows("#notice-text", &["You are still signed in. The server cannot be reached."]).await;
    tab.screenshot("offline").await;
    world.api.cancel(&recalled).await;
    say(&world, "meanwhile", json!({})).await;
    network.set_down(false);
    tab.shows(BODIES, &["meanwhile", "clicked"]).await;
    tab.shows("#link, #reconnect", &["Live"]).await;

    // A click made offline outlives its page.
    network.set_down(true);
    tab.shows("#link", &["Offline"]).await;
    tab.click(&row(&clicked, ".actions button")).await;
    tab.shows(UNREAD, &["meanwhile"]).await;
    let address = tab.eval("location.href").await;
    tab.go("about:blank").await;
    network.set_down(false);
    tab.go(address.as_str().unwrap()).await;
    world.api.status_when(&clicked, |status| delivery(status, "desktop")["action"] == "yes").await;
    tab.shows(UNREAD, &["meanwhile"]).await;
    browser.assert_no_errors().await;
}

async fn it_outlasts_every_gateway_that_it_knew(setup: Setup) {
    let (browser, mut world) = (Browser::start().await, setup.start().await);
    world.api.add_user("alice").await;
    let tab = alices_inbox(&world, &browser).await;
    // As if it had been open for an hour.
    tab.eval("performance.now = () => 3600e3, true").await;
    if world.setup.cluster.is_some() {
        let known = world.gateway_urls().len();
        world.another("gateway").await;
        world.nodes.iter_mut().rev().skip(1).take(known).for_each(|node| node.process.kill());
    } else {
        world.crash("gateway").await;
    }
    let id = say(&world, "later", json!({})).await;
    world.api.ends(&id, "desktop", "delivered").await;
    tab.shows("#link, .body", &["Live", "later"]).await;
}

async fn a_browser_holds_one_sign_in_until_it_ends(setup: Setup) {
    let (browser, world) = (Browser::start().await, setup.start().await);
    let (laptop, _) = (world.device("alice").await, world.api.add_user("bob").await);
    let browsers_of = async |user: &str| {
        let devices = world.api.list(&format!("/v1/users/{user}/devices"), 100).await;
        devices.iter().filter(|device| device["platform"] == "web").count()
    };
    let from_laptop = async || {
        laptop.call(&world, "POST", "/v1/me/inbox-link").await.expect(200)["url"].as_str().unwrap().to_owned()
    };

    let first = browser.open(&format!("{}/inbox", world.api.url)).await;
    first.shows(HEADING, &["You are signed out"]).await;
    let used = from_laptop().await;
    first.go(&used).await;
    first.shows("#user, #link", &["alice", "Live"]).await;
    let second = browser.open(&from_laptop().await).await;
    second.shows("#user, #link", &["alice", "Live"]).await;
    assert_eq!(browsers_of("alice").await, 1);
    second.go(&used).await;
    second
        .shows(
            "#user, #notice-text",
            &["alice", "That link no longer works. This browser was signed in already, and still is."],
        )
        .await;

    second.go(&link_for(&world, "bob").await).await;
    for tab in [&second, &first] {
        tab.shows("#user, #link", &["bob", "Live"]).await;
    }
    assert_eq!([browsers_of("alice").await, browsers_of("bob").await], [0, 1]);
    second.click("#sign-out").await;
    for tab in [&second, &first] {
        tab.shows(HEADING, &["You are signed out"]).await;
    }
    assert_eq!(browsers_of("bob").await, 0);
    second.go(&used).await;
    second.shows(HEADING, &["This link no longer works"]).await;

    say(&world, "private", json!({})).await;
    second.go(&from_laptop().await).await;
    second.shows(BODIES, &["private"]).await;
    laptop.call(&world, "DELETE", "/v1/me").await.expect(204);
    second.shows(HEADING, &["You are signed out"]).await;
    second.expect("document.body.textContent.includes('private')", false).await;
    browser.assert_no_errors().await;
}
