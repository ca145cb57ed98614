//! The web inbox in light and dark, wide and narrow, by keyboard and to a screen reader.

use serde_json::json;

use crate::support::{Browser, Setup, Tab, World};
use crate::web_inbox::{HEADING, alices_inbox, link_for, say};
use crate::web_inbox_push::WEB_PUSH;

on_both_profiles!(every_screen_fits_has_contrast_and_names_its_controls, it_works_by_keyboard);

/// The visible texts whose contrast with what is behind them is under WCAG's 4.5 to 1.
const FAINT_TEXTS: &str = "{
    const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
    const linear = (value) => value <= 10 ? value / 3294 : ((value / 255 + 0.055) / 1.055) ** 2.4;
    const light = (colour) => [0.2126, 0.7152, 0.0722].reduce((sum, weight, at) => sum + weight * linear(channels(colour)[at]), 0.05);
    const behind = (it) => (colour => channels(colour)[3] === 0 ? behind(it.parentElement) : colour)(getComputedStyle(it).backgroundColor);
    [...document.body.querySelectorAll('*')]
        .filter(it => it.checkVisibility() && [...it.childNodes].some(node => node instanceof Text && node.data.trim()))
        .filter(it => Math.abs(Math.log(light(getComputedStyle(it).color) / light(behind(it)))) < Math.log(4.5))
        .map(it => it.textContent)
}";

pub(crate) async fn inspect(tab: &Tab<'_>, screen: &str) {
    for (scheme, width, height) in
        [("light", 1100, 900), ("dark", 1100, 900), ("light", 320, 800), ("dark", 390, 844)]
    {
        let phone = width < 500;
        tab.call(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        )
        .await;
        tab.call("Emulation.setTouchEmulationEnabled", json!({ "enabled": phone })).await;
        let size = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": phone});
        tab.call("Emulation.setDeviceMetricsOverride", size).await;
        tab.expect(&format!("document.documentElement.scrollWidth <= {width}"), true).await;
        tab.screenshot(&format!("{screen}-{scheme}-{width}")).await;
        assert_eq!(tab.eval(FAINT_TEXTS).await, json!([]), "{screen} in {scheme}");
    }
    let tree = tab.call("Accessibility.getFullAXTree", json!({})).await;
    let is_control =
        |role: &serde_json::Value| ["button", "link", "switch", "heading"].iter().any(|it| role == it);
    let names: Vec<_> = tree["nodes"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|node| is_control(&node["role"]["value"]))
        .map(|node| &node["name"]["value"])
        .collect();
    assert!(
        !names.is_empty() && names.iter().all(|name| name.as_str().is_some_and(|name| !name.is_empty())),
        "{names:?}"
    );
}

async fn fill(world: &World) {
    let log =
        format!("https://ci.example.com/{}\n{}", "long".repeat(40), "test store::commit ... ok\n".repeat(9));
    say(world, &log, json!({"title": "Nightly build log", "category": "ci"})).await;
    say(
        world,
        "Invoice 88 is ready.",
        json!({"url": "https://billing.example.com/88", "category": "billing"}),
    )
    .await;
    let answers = json!([{"id": "yes", "label": "Approve"}, {"id": "no", "label": "Decline"}]);
    say(
        world,
        "Kenji asks to deploy version 2.14 to production.",
        json!({"title": "Approval needed", "priority": "high", "actions": answers}),
    )
    .await;
    let alarm = json!({
        "title": "The disk on db-2 is full", "priority": "critical", "category": "ops", "url": "https://ops.example.com/db-2",
        "actions": [{"id": "runbook", "label": "Open runbook", "url": "https://ops.example.com/runbook"}],
    });
    say(world, "Writes have been failing for 3 minutes. The replica is healthy.", alarm).await;
}

async fn every_screen_fits_has_contrast_and_names_its_controls(setup: Setup) {
    let (browser, world) = (Browser::start().await, setup.with_relay(WEB_PUSH).start().await);
    world.api.send("PUT", "/v1/users/alice", json!({"name": "Alice Tanaka-Featherstone"})).await.expect(200);
    let tab = browser.open(&format!("{}/inbox#stale", world.api.url)).await;
    tab.shows(HEADING, &["This link no longer works"]).await;
    inspect(&tab, "expired").await;

    // The link survives a server that is out of reach at first.
    tab.call("Network.enable", json!({})).await;
    tab.call("Network.setBlockedURLs", json!({"urls": ["*/v1/*"]})).await;
    tab.go(&link_for(&world, "alice").await).await;
    tab.shows(HEADING, &["Your inbox cannot be opened"]).await;
    inspect(&tab, "unreachable").await;
    tab.call("Network.setBlockedURLs", json!({"urls": []})).await;
    tab.click("#try-again").await;
    tab.shows("#link, #empty h2", &["Live", "All quiet"]).await;
    inspect(&tab, "empty").await;

    fill(&world).await;
    tab.shows_count(".unread", 4).await;
    tab.click(".item:nth-child(3) .mark").await;
    tab.eval("scrollTo(0, 0)").await;
    inspect(&tab, "inbox").await;
    tab.click("#sign-out").await;
    tab.shows(HEADING, &["You are signed out"]).await;
    inspect(&tab, "signed-out").await;
    browser.assert_no_errors().await;
}

async fn it_works_by_keyboard(setup: Setup) {
    let (browser, world) = (Browser::start().await, setup.start().await);
    world.api.add_user("alice").await;
    let older = say(&world, "older", json!({})).await;
    let newer = say(&world, "newer", json!({})).await;
    let tab = alices_inbox(&world, &browser).await;
    tab.press("Tab").await;
    tab.shows(":focus", &["Mark all read"]).await;
    tab.press("Tab").await;
    // An arrival above must not move the focus.
    say(&world, "newest", json!({})).await;
    tab.shows_count(".unread", 3).await;
    tab.expect("document.activeElement.ariaLabel", "Mark read: newer").await;
    tab.press("Enter").await;
    world.api.status_when(&newer, |status| status["counts"]["opened"] == 1).await;
    tab.expect("document.activeElement.dataset.id", &*newer).await;
    world.api.cancel(&newer).await;
    tab.expect("document.activeElement.dataset.id", older).await;
}
