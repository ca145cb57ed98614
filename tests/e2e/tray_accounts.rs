//! Signing the desktop client in and out, and where its token is kept.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::commands::{fails, succeeds};
use crate::support::{Panel, Process, Screen, World};
use crate::tray::Desk;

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

    // At login the tray may well start first.
    drop(keyring);
    let _tray = screen.start_tray();
    screen.status_has("cannot get the token from the keyring").await;
    let _keyring = start_keyring(screen).await;
    screen.status_has("Connected").await;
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
