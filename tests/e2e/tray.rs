//! The tray app's toasts, icon and menu, on a real X server, session bus and dunst.

use std::process::Command;

use serde_json::{Value, json};

use crate::commands::{fails, succeeds};
use crate::support::{
    Button, Panel, Process, Profile, Proxy, Screen, ScreenSaver, Setup, World, delivery, eventually, until,
};

on_both_profiles!(a_new_user_clicks_a_toast_is_mailed_while_cut_off_and_catches_up);

/// Alice, signed in on a desktop whose only way to the gateway is `link`.
pub(crate) struct Desk {
    pub(crate) screen: Screen,
    pub(crate) link: Proxy,
    pub(crate) world: World,
}

impl Desk {
    pub(crate) async fn new(setup: Setup) -> Self {
        let (link, screen) = (Proxy::start(0).await, Screen::start().await);
        let mut world = setup.with(&format!("gateway.url = '{}'", link.url())).start().await;
        link.point_at(world.node("gateway").port);
        link.limit_udp(0, 0);
        world.api.add_user("alice").await;
        succeeds(&mut screen.client(&["login", &world.login_link("alice").await]));
        Self { screen, link, world }
    }

    pub(crate) async fn embedded() -> Self {
        Self::new(Setup::new(Profile::Embedded).await).await
    }

    /// dunst, and the tray once it is connected.
    pub(crate) async fn start(&self) -> (Process, Process) {
        let running = (self.screen.start_dunst().await, self.screen.start_tray());
        self.screen.status_has("Connected").await;
        running
    }

    /// To Alice, with no email unless `more` asks for one.
    pub(crate) async fn publish(&self, title: &str, more: Value) -> String {
        let mut notification = json!({"to": "alice", "title": title, "body": "x", "channels": ["desktop"]});
        notification.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
        self.world.api.publish(notification).await
    }

    async fn counts(&self, id: &str, what: &str) -> Value {
        self.world.api.status_when(id, |status| status["counts"][what] == 1).await
    }
}

fn with_links() -> Value {
    json!({
        "url": "https://ci.example.com/412",
        "actions": [
            {"id": "retry", "label": "Run again"},
            {"id": "logs", "label": "Open logs", "url": "https://ci.example.com/412/log?a=$(id)&b=1"},
        ],
    })
}

fn email_after(wait: &str) -> Value {
    json!({"fallback": [{"channel": "email", "after": wait}]})
}

async fn a_new_user_clicks_a_toast_is_mailed_while_cut_off_and_catches_up(setup: Setup) {
    let desk = Desk::new(setup).await;
    let (Desk { screen, link, world }, _running) = (&desk, desk.start().await);
    let first = desk.publish("Build 412 failed", with_links()).await;
    screen.click(Button::Action).await;
    assert_eq!(delivery(&desk.counts(&first, "clicked").await, "desktop")["action"], "logs");
    assert_eq!(screen.opened(1).await, ["https://ci.example.com/412/log?a=$(id)&b=1"]);

    link.set_down(true);
    screen.status_has("Reconnecting").await;
    let missed = desk.publish("Disk full", email_after("1s")).await;
    world.api.ends(&missed, "email", "sent").await;
    link.set_down(false);
    world.api.status_when(&missed, |status| delivery(status, "desktop")["status"] == "delivered").await;

    let last = desk.publish("All clear", email_after("1h")).await;
    assert_eq!(screen.titles_up_to("All clear").await, ["Build 412 failed", "Disk full", "All clear"]);
    world.api.ends(&last, "email", "skipped confirmed_elsewhere").await;
    assert_eq!(world.mailed(), ["alice@example.com"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_click_opens_a_dismissal_does_not_and_a_timeout_reports_nothing() {
    let desk = Desk::embedded().await;
    let (screen, _running) = (&desk.screen, desk.start().await);
    let brief =
        desk.publish("Brief", json!({"priority": "low", "body": "stock <min> & falling\nreorder"})).await;
    assert_eq!(screen.toasts_up_to("Brief").await[0].body, "stock &lt;min&gt; &amp; falling\nreorder");
    desk.world.api.ends(&brief, "desktop", "delivered").await;
    screen.displays(0).await;

    let dismissed = desk.publish("Dismissed", with_links()).await;
    screen.click(Button::Close).await;
    let opened = desk.publish("Opened", with_links()).await;
    screen.click(Button::Body).await;
    desk.counts(&opened, "opened").await;
    assert_eq!(screen.opened(1).await, ["https://ci.example.com/412"]);
    for (id, last) in [(brief, "delivered"), (dismissed, "dismissed"), (opened, "opened")] {
        let timeline = delivery(&desk.world.api.status(&id).await, "desktop")["timeline"].clone();
        assert_eq!(timeline.as_array().unwrap().last().unwrap()["event"], last, "{timeline}");
    }
    screen.status_has("Connected, 2 unread").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_toast_is_replaced_by_its_key_and_withdrawn_when_recalled_or_read_elsewhere() {
    let desk = Desk::embedded().await;
    let (screen, _running) = (&desk.screen, desk.start().await);
    desk.publish("Building", json!({"collapse_key": "main"})).await;
    screen.displays(1).await;
    let built = desk.publish("Built", json!({"collapse_key": "main"})).await;
    assert_ne!(screen.toasts_up_to("Built").await[1].replaces, 0);
    let other = desk.publish("Other", json!({})).await;
    screen.displays(2).await;
    desk.world.api.cancel(&built).await;
    screen.displays(1).await;
    succeeds(&mut screen.client(&["read", &other]));
    screen.displays(0).await;
    screen.status_has("Connected\n").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn time_away_gives_a_few_toasts_or_one_summary_and_never_a_repeat() {
    let desk = Desk::embedded().await;
    let (Desk { screen, world, .. }, _dunst) = (&desk, desk.screen.start_dunst().await);
    let (mut expected, mut last) = (Vec::new(), String::new());
    for (count, titles) in [(3, &["0", "1", "2"][..]), (300, &["300 unread notifications"])] {
        let one = |number: usize| json!({"to": "alice", "title": number.to_string(), "body": "x", "channels": ["desktop"]});
        last = world.api.publish_all((0..count).map(one)).await.pop().unwrap();
        let mut tray = screen.start_tray();
        world.api.ends(&last, "desktop", "delivered").await;
        expected.extend(titles.iter().copied());
        assert_eq!(screen.titles_up_to(titles[titles.len() - 1]).await, expected);
        assert!(tray.terminate().await.success());
        screen.displays(0).await;
    }
    let mut tray = screen.start_tray();
    screen.status_has("Connected, 303 unread").await;
    fails(&mut screen.client(&[]), "already running");
    tray.kill();

    std::fs::write(screen.account_file("inbox.jsonl"), b"\xff\x00 not JSON\n").unwrap();
    let _tray = screen.start_tray();
    expected.push("100 unread notifications");
    assert_eq!(screen.titles_up_to("100 unread notifications").await, expected);
    assert!(screen.account_file("inbox.damaged").exists());
    screen.click(Button::Action).await;
    desk.counts(&last, "opened").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn twenty_in_a_row_each_get_a_toast() {
    let desk = Desk::embedded().await;
    let _running = desk.start().await;
    let titles: Vec<_> = (1..=20).map(|number| number.to_string()).collect();
    for title in &titles {
        desk.publish(title, json!({})).await;
        desk.screen.toasts_up_to(title).await;
    }
    assert_eq!(desk.screen.titles_up_to("20").await, titles);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_desktop_that_is_not_ready_is_waited_for() {
    let desk = Desk::embedded().await;
    let (Desk { screen, world, .. }, _tray) = (&desk, desk.screen.start_tray());
    screen.status_has("Connected").await;
    let early = desk.publish("Early", email_after("2s")).await;
    screen.status_has("Waiting for the notification service").await;
    world.api.ends(&early, "email", "sent").await;
    assert_ne!(delivery(&world.api.status(&early).await, "desktop")["status"], "delivered");

    let (panel, dunst) = (Panel::start(screen).await, screen.start_dunst().await);
    world.api.status_when(&early, |status| delivery(status, "desktop")["status"] == "delivered").await;
    panel.shows("● Early").await;
    assert_eq!(panel.registrations(), 1);

    // A new service numbers its toasts from the start again.
    drop(dunst);
    let later = desk.publish("Later", json!({})).await;
    panel.shows("Waiting for the notification service").await;
    let _dunst = screen.start_dunst().await;
    screen.click(Button::Body).await;
    desk.counts(&later, "opened").await;
    assert_eq!(screen.titles_up_to("Later").await, ["Early", "Later"]);
    assert_eq!(world.api.status(&early).await["counts"]["opened"], 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_locked_screen_does_not_swallow_the_email() {
    let desk = Desk::embedded().await;
    let (Desk { screen, world, .. }, _running) = (&desk, desk.start().await);
    let saver = ScreenSaver::lock(screen).await;
    let mailed = desk.publish("Mailed", email_after("2s")).await;
    let in_time = desk.publish("In time", email_after("1h")).await;
    world.api.ends(&mailed, "email", "sent").await;
    screen.status_has("2 unread").await;
    screen.displays(0).await;

    saver.unlock(screen).await;
    world.api.ends(&in_time, "email", "skipped confirmed_elsewhere").await;
    assert_eq!(screen.titles_up_to("In time").await, ["Mailed", "In time"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sensitive_one_outlasts_a_crash_without_touching_the_disk() {
    let desk = Desk::embedded().await;
    let (Desk { screen, world, .. }, (_dunst, mut tray)) = (&desk, desk.start().await);
    let saver = ScreenSaver::lock(screen).await;
    let code = desk.publish("Your code", json!({"body": "hush", "sensitive": true})).await;
    screen.status_has("1 unread").await;
    tray.kill();
    saver.unlock(screen).await;

    let _tray = screen.start_tray();
    assert_eq!(screen.toasts_up_to("Your code").await[0].body, "hush");
    let holding = "notifications WHERE content LIKE '%hush%'";
    eventually("the erasure", async || (world.setup.count(holding).await == 0).then_some(())).await;
    assert!(!std::fs::read_to_string(screen.account_file("inbox.jsonl")).unwrap().contains("hush"));
    screen.click(Button::Body).await;
    desk.counts(&code, "opened").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_empty_chair_gets_the_toast_and_the_email() {
    let desk = Desk::embedded().await;
    desk.screen.configure("away_after = '2s'");
    let (Desk { screen, world, .. }, _running) = (&desk, desk.start().await);
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    let mailed = desk.publish("Mailed", email_after("2s")).await;
    let in_time = desk.publish("In time", email_after("1h")).await;
    screen.displays(2).await;
    world.api.ends(&mailed, "email", "sent").await;

    let back = async || {
        assert!(screen.xdotool(&["key", "shift"]));
        (delivery(&world.api.status(&in_time).await, "email")["reason"] == "confirmed_elsewhere")
            .then_some(())
    };
    eventually("the return to be noticed", back).await;
    assert_eq!(screen.titles_up_to("In time").await, ["Mailed", "In time"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pause_outlasts_a_restart_and_lets_the_email_go() {
    let desk = Desk::embedded().await;
    let (Desk { screen, world, .. }, panel) = (&desk, Panel::start(&desk.screen).await);
    let (_dunst, mut tray) = desk.start().await;
    panel.click("Pause until tomorrow").await;
    panel.shows("Paused until").await;
    panel.click("Quit").await;
    assert!(tray.exit().await.success());

    let _tray = screen.start_tray();
    screen.status_has("connected over").await;
    let held = desk.publish("Held", email_after("2s")).await;
    world.api.ends(&held, "email", "sent").await;
    panel.shows("● Held").await;
    screen.displays(0).await;
    panel.click("Resume").await;
    screen.displays(1).await;

    succeeds(&mut screen.client(&["pause", "2s"]));
    desk.publish("After", json!({})).await;
    assert_eq!(screen.titles_up_to("After").await, ["Held", "After"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_menu_works_offline_and_its_events_are_sent_after_a_restart() {
    let desk = Desk::embedded().await;
    let (Desk { screen, link, world }, panel) = (&desk, Panel::start(&desk.screen).await);
    let (_dunst, mut tray) = desk.start().await;
    let (clicked, other) =
        (desk.publish("my_job", with_links()).await, desk.publish("Other", json!({})).await);
    panel.shows("Connected, 2 unread").await;
    link.set_down(true);
    panel.shows("Reconnecting, 2 unread").await;
    panel.click("● my__job > Run again").await;
    panel.shows("○ my__job").await;
    panel.click("Mark all read").await;
    panel.shows("○ Other").await;
    screen.displays(0).await;
    tray.kill();
    assert_eq!(world.api.status(&clicked).await["counts"]["clicked"], 0);

    link.set_down(false);
    let _tray = screen.start_tray();
    assert_eq!(delivery(&desk.counts(&clicked, "clicked").await, "desktop")["action"], "retry");
    desk.counts(&other, "opened").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn start_at_login_writes_an_entry_that_starts_the_same_tray() {
    let desk = Desk::embedded().await;
    let (screen, panel) = (&desk.screen, Panel::start(&desk.screen).await);
    let ((_dunst, mut tray), entry) =
        (desk.start().await, screen.path(".config/autostart/noroshi-desktop.desktop"));
    panel.click("Start at login").await;
    until("the entry", || entry.exists()).await;
    succeeds(&mut screen.client(&["quit"]));
    assert!(tray.exit().await.success());

    let text = std::fs::read_to_string(&entry).unwrap();
    let mut login = screen.inside(Command::new("sh"));
    login.args(["-c", &format!("exec {}", text.split_once("Exec=").unwrap().1)]);
    let _tray = Process::start(login, screen.path("again.log"));
    screen.status_has("Connected").await;
    panel.click("Start at login").await;
    until("the entry to go", || !entry.exists()).await;
}
