//! Browser push. No push service is called: the subscription is a stand-in, the server is in sandbox
//! mode, and DevTools hands what it captured to the real service worker.

use serde_json::{Value, json};

use crate::support::{Browser, Setup, Tab, World, delivery, eventually};
use crate::web_inbox::{HEADING, link_for};

on_both_profiles!(the_worker_shows_and_reports_until_push_is_turned_off, a_refused_permission_is_explained);

/// The private key is 32 bytes of 1.
pub(crate) const WEB_PUSH: &str =
    "[[providers]]\nname = 'browsers'\nkind = 'webpush'\nsubject = 'mailto:ops@example.com'
allow_private = true\nkey = 'AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQE'";

/// The server's own public key is as good a curve point as any for the browser's.
const STAND_IN: &str = "
    const subscription = () => localStorage.key64 ? {
        endpoint: location.origin + '/never-called',
        toJSON() { return {endpoint: this.endpoint, keys: {p256dh: localStorage.key64, auth: 'A'.repeat(22)}}; },
        unsubscribe: async () => delete localStorage.key64,
    } : null;
    PushManager.prototype.getSubscription = async () => subscription();
    PushManager.prototype.subscribe = async (options) => (localStorage.key64 = options.applicationServerKey, subscription());";

const IS_ON: &str = "document.querySelector('#push').ariaChecked";
const SHOWN: &str = "registration.getNotifications().then(all => all.map(it => [it.title, it.body]))";
const WORKERS: &str = "navigator.serviceWorker.getRegistrations().then(all => all.length)";

async fn start<'a>(setup: Setup, browser: &'a Browser, permission: &str) -> (World, Tab<'a>) {
    let world = setup.with("sandbox = true").with_relay(WEB_PUSH).start().await;
    world.api.add_user("alice").await;
    browser
        .call(
            "Browser.setPermission",
            json!({"permission": {"name": "notifications"}, "setting": permission}),
        )
        .await;
    let tab = browser.tab().await;
    tab.call("Page.addScriptToEvaluateOnNewDocument", json!({ "source": STAND_IN })).await;
    tab.call("ServiceWorker.enable", json!({})).await;
    tab.go(&link_for(&world, "alice").await).await;
    tab.shows("#link", &["Live"]).await;
    (world, tab)
}

async fn endpoint(world: &World) -> Value {
    world.api.list("/v1/users/alice/devices", 10).await[0]["push_token"].take()
}

async fn push(world: &World, browser: &Browser, tab: &Tab<'_>, mut publish: Value) -> String {
    (publish["to"], publish["channels"]) = ("alice".into(), json!(["push"]));
    let id = world.api.publish(publish).await;
    world.api.ends(&id, "push", "captured").await;
    let payload = world.api.list("/v1/captured", 10).await[0]["message"].to_string();
    let registration = eventually("the registration", async || {
        let updates = browser.events("ServiceWorker.workerRegistrationUpdated").await;
        updates.iter().find_map(|update| update["registrations"][0].get("registrationId").cloned())
    });
    let message = json!({"origin": world.api.url, "registrationId": registration.await, "data": payload});
    tab.call("ServiceWorker.deliverPushMessage", message).await;
    id
}

async fn the_worker_shows_and_reports_until_push_is_turned_off(setup: Setup) {
    let browser = Browser::start().await;
    let (world, tab) = start(setup, &browser, "granted").await;
    assert_eq!((tab.eval(WORKERS).await, endpoint(&world).await), (json!(0), Value::Null));
    tab.click("#push").await;
    tab.expect(IS_ON, "true").await;
    assert_eq!(endpoint(&world).await, format!("{}/never-called", world.api.url));
    assert_eq!(
        tab.eval("localStorage.key64").await,
        world.api.get("/v1/app").await.expect(200)["web_push_key"]
    );

    let publish = json!({
        "title": "Deploy", "body": "Ready", "actions": [{"id": "go", "label": "Go"}],
        "fallback": [{"channel": "email", "after": "1h", "unless": "read"}],
    });
    let id = push(&world, &browser, &tab, publish).await;
    // The worker tells the page only after it has shown and acknowledged the push.
    tab.shows(".unread .body", &["Ready"]).await;
    assert_eq!(world.setup.count("recipients WHERE confirmed_at IS NOT NULL").await, 1);
    let worker = browser.find("/inbox/worker.js").await;
    worker.expect(SHOWN, json!([["Deploy", "Ready"]])).await;
    // A headless browser has no notification to click, and only a real event may be waited for.
    let click = "registration.getNotifications().then(([notification]) => dispatchEvent(Object.assign(
        new NotificationEvent('notificationclick', {notification, action: notification.actions[0].action}), {waitUntil() {}})))";
    worker.eval(click).await;
    let status = world.api.status_when(&id, |status| status["counts"]["clicked"] == 1).await;
    assert_eq!(delivery(&status, "email")["reason"], "confirmed_elsewhere");
    assert_eq!(world.setup.count("recipients WHERE action = 'go'").await, 1);
    tab.shows(".unread .body", &[]).await;

    push(&world, &browser, &tab, json!({"body": "Untitled"})).await;
    tab.shows(".unread .body", &["Untitled"]).await;
    worker.expect(SHOWN, json!([["Untitled", ""]])).await;
    tab.click(".mark").await;
    worker.expect(SHOWN, json!([])).await;

    tab.reload().await;
    tab.expect(IS_ON, "true").await;
    tab.click("#push").await;
    tab.expect(IS_ON, "false").await;
    assert_eq!((tab.eval(WORKERS).await, endpoint(&world).await), (json!(0), Value::Null));

    tab.click("#push").await;
    tab.expect(IS_ON, "true").await;
    tab.click("#sign-out").await;
    tab.shows(HEADING, &["You are signed out"]).await;
    assert_eq!((tab.eval(WORKERS).await, tab.eval("localStorage.length").await), (json!(0), json!(0)));
    browser.assert_no_errors().await;
}

async fn a_refused_permission_is_explained(setup: Setup) {
    let browser = Browser::start().await;
    let (world, tab) = start(setup, &browser, "denied").await;
    tab.click("#push").await;
    let advice =
        "Push was not changed. Allow notifications for this site in the browser's settings, then try again.";
    tab.shows("#notice-text", &[advice]).await;
    assert_eq!((tab.eval(IS_ON).await, endpoint(&world).await), (json!("false"), Value::Null));
}
