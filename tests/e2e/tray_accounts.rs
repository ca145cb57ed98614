//! Signing the desktop client in and out, and where its token is kept.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use mail_parser::MessageParser;
use secret_service::{EncryptionType, SecretService};
use serde_json::{Value, json};

use crate::commands::{fails, succeeds};
use crate::support::{Browser, Panel, Process, Profile, Screen, Setup, World, eventually};
use crate::tray::Desk;

on_both_profiles!(a_fleet_signs_in_by_email_opens_the_inbox_and_signs_out);

fn account(screen: &Screen) -> Value {
    serde_json::from_slice(&std::fs::read(screen.account_file("account.json")).unwrap()).unwrap()
}

async fn devices(world: &World, user: &str) -> Vec<Value> {
    world.api.list(&format!("/v1/users/{user}/devices"), 10).await
}

async fn start_keyring(screen: &Screen) -> Process {
    let mut command = screen.inside(Command::new("sh"));
    std::fs::write(screen.path("password"), "password").unwrap();
    command.args(["-c", "exec gnome-keyring-daemon --foreground --unlock --components=secrets < ~/password"]);
    let keyring = Process::start(command, screen.path("keyring.log"));
    screen.service("org.freedesktop.secrets").await;
    keyring
}

#[tokio::test(flavor = "multi_thread")]
async fn the_token_is_in_the_keyring_or_else_in_a_private_file() {
    let desk = Desk::embedded().await;
    let screen = &desk.screen;
    assert_ne!(account(screen)["credentials"]["token"], "");
    for path in [screen.path("data"), screen.account_file("account.json")] {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }

    let keyring = start_keyring(screen).await;
    let said = succeeds(&mut screen.client(&["login", &desk.world.login_link("alice").await]));
    assert!(said.contains("The token is in the keyring"), "{said}");
    assert_eq!(account(screen)["credentials"]["token"], "");
    let left = devices(&desk.world, "alice").await;
    assert_eq!(
        left.iter().map(|it| &it["id"]).collect::<Vec<_>>(),
        [&account(screen)["credentials"]["device"]]
    );

    // At login the tray may well start first.
    drop(keyring);
    let _tray = screen.start_tray();
    screen.status_has("cannot get the token from the keyring").await;
    let _keyring = start_keyring(screen).await;
    screen.status_has("Connected").await;

    succeeds(&mut screen.client(&["logout"]));
    screen.status_has("Signed out").await;
    assert!(devices(&desk.world, "alice").await.is_empty());
    let secrets =
        SecretService::connect_with_existing(EncryptionType::Plain, screen.bus.clone()).await.unwrap();
    assert!(secrets.get_default_collection().await.unwrap().get_all_items().await.unwrap().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn one_tray_serves_several_accounts_and_a_revoked_one_is_told_so() {
    let desk = Desk::embedded().await;
    let (Desk { screen, world, .. }, panel) = (&desk, Panel::start(&desk.screen).await);
    let _running = desk.start().await;
    world.api.add_user("bob").await;
    let said = succeeds(&mut screen.client(&["login", &world.login_link("bob").await, "--name", "work"]));
    assert!(said.contains("The running tray has added it"), "{said}");
    desk.publish("For Bob", json!({"to": "bob"})).await;
    assert_eq!(screen.toasts_up_to("For Bob").await[0].app, "Noroshi (work)");
    fails(&mut screen.client(&["logout"]), "pass --account");

    let device = devices(world, "bob").await[0]["id"].as_str().unwrap().to_owned();
    world.api.delete(&format!("/v1/users/bob/devices/{device}")).await.expect(204);
    let told = screen.toasts_up_to("Signed out of Noroshi").await;
    assert!(told[1].body.starts_with("work: this device was revoked"), "{told:?}");
    panel.shows("Signed out").await;
    screen.displays(1).await;
    desk.publish("For Alice", json!({})).await;
    assert_eq!(screen.titles_up_to("For Alice").await, ["For Bob", "Signed out of Noroshi", "For Alice"]);

    panel.click("Sign out > work").await;
    panel.shows("Connected, 1 unread").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn listening_as_idle_lets_the_email_go() {
    let desk = Desk::embedded().await;
    let listener =
        Process::start(desk.screen.client(&["listen", "--json", "--idle"]), desk.screen.path("listen.log"));
    listener.prints("connected").await;
    let id = desk
        .publish("Logged", json!({"data": {"n": 1}, "fallback": [{"channel": "email", "after": "2s"}]}))
        .await;
    listener.prints(r#""data":{"n":1}"#).await;
    desk.world.api.ends(&id, "email", "sent").await;
}

async fn a_fleet_signs_in_by_email_opens_the_inbox_and_signs_out(setup: Setup) {
    let (world, screen) = tokio::join!(setup.start(), Screen::start());
    world.api.add_user("alice").await;
    let (panel, _dunst, _tray) =
        (Panel::start(&screen).await, screen.start_dunst().await, screen.start_tray());
    panel.shows("Signed out").await;
    fails(&mut screen.client(&["login"]), "give a login link");
    screen.configure(&format!("server = '{}'\napp = 'test'", world.api.url));
    fails(&mut screen.client(&["login", "--email", "alice@example.com"]), "the server answered");

    world.api.send("PATCH", "/v1/app", json!({"email_login": true})).await.expect(200);
    let mut login = screen.client(&["login"]);
    let mut login =
        login.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut keyboard = login.stdin.take().unwrap();
    writeln!(keyboard, "alice@example.com").unwrap();
    let mail = eventually("the code", async || world.mail.received().pop()).await;
    let text = MessageParser::new().parse(&mail.body).unwrap().body_text(0).unwrap().into_owned();
    let code = text.split_whitespace().find(|word| word.parse::<u32>().is_ok() && word.len() == 8).unwrap();
    let mistyped = (code.parse::<u32>().unwrap() + 1) % 100_000_000;
    writeln!(keyboard, "{mistyped:08}\n{} {}", &code[..4], &code[4..]).unwrap();
    let output = login.wait_with_output().unwrap();
    assert!(
        output.status.success() && String::from_utf8_lossy(&output.stderr).contains("refused"),
        "{output:?}"
    );

    world.api.publish(json!({"to": "alice", "title": "Welcome aboard", "body": "x"})).await;
    panel.shows("● Welcome aboard").await;
    panel.click("Open inbox").await;
    let browser = Browser::start().await;
    let inbox = browser.open(&screen.opened(1).await[0]).await;
    inbox.expect("document.body.innerText.includes('Welcome aboard')", true).await;

    panel.click("Sign out > alice@").await;
    panel.shows("Signed out").await;
    eventually("the revocation", async || devices(&world, "alice").await.is_empty().then_some(())).await;
    fails(&mut screen.client(&["listen"]), "not signed in");
    assert_eq!(screen.titles_up_to("Welcome aboard").await, ["Welcome aboard"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn signing_out_without_a_server_forgets_the_token_and_says_what_is_left() {
    let (mut world, screen) = tokio::join!(Setup::new(Profile::Embedded).await.start(), Screen::start());
    world.api.add_user("alice").await;
    succeeds(&mut screen.client(&["login", &world.login_link("alice").await]));
    let file = screen.account_file("account.json");
    world.node("api").process.kill();
    fails(&mut screen.client(&["logout"]), "the server still lists the device");
    assert!(!file.exists());
}
