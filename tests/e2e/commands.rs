//! The programs, as a person at a shell uses them.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Process, Profile, Setup, program};

on_both_profiles!(
    a_first_start_prints_a_curl_line_that_works,
    a_desktop_signs_in_listens_and_marks_as_read,
    a_newer_schema_is_refused,
);

#[track_caller]
pub(crate) fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub(crate) fn fails(command: &mut Command, cause: &str) -> String {
    let output = command.output().unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && error.contains(cause), "expected `{cause}`, got: {error}");
    error
}

async fn a_first_start_prints_a_curl_line_that_works(setup: Setup) {
    let mut world = setup.without_relay().start().await;
    world
        .node("dispatcher")
        .process
        .prints("no provider, whose messages are skipped: push, sms, email")
        .await;
    let output = world.node("api").process.output();
    let curl = output.lines().find(|line| line.contains("curl -u")).unwrap();
    assert!(
        succeeds(Command::new("sh").args(["-c", curl]).env("no_proxy", "*")).starts_with(r#"{"id":"ntf_"#)
    );

    let noroshi = |arguments: &[&str]| world.setup.noroshi(arguments);
    assert!(succeeds(&mut noroshi(&["send", "--to", "alice", "Build finished"])).starts_with("ntf_"));
    fails(&mut noroshi(&["send", "--to", "alcie", "x"]), "unknown user: alcie");
    fails(&mut noroshi(&["app", "create", "test"]), "exists");
    assert_eq!(succeeds(&mut noroshi(&["app", "list"])), "default\ntest\n");
    let key: Value = serde_json::from_str(&succeeds(&mut noroshi(&[
        "app", "key", "default", "--scope", "read", "--json",
    ])))
    .unwrap();
    world.api.with_key(&key).get("/v1/users/alice").await.expect(200);

    for file in world.setup.dir().join("data").read_dir().unwrap().flatten() {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0, "{file:?}");
        let text = String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).into_owned();
        assert!(!text.contains(&world.api.secret), "{file:?} holds a secret");
    }
}

async fn a_desktop_signs_in_listens_and_marks_as_read(setup: Setup) {
    let world = setup.start().await;
    world.api.add_user("alice").await;
    let desktop = |name: &str, arguments: &[&str]| {
        let mut command = program("noroshi-desktop");
        command.args(arguments).arg("--dir").arg(world.setup.dir().join(name));
        command.envs(
            ["SESSION", "SYSTEM"].map(|bus| (format!("DBUS_{bus}_BUS_ADDRESS"), "unix:path=/dev/null")),
        );
        command
    };
    fails(&mut desktop("laptop", &["listen"]), "not signed in");
    fails(&mut desktop("laptop", &[]), "`noroshi-desktop listen` needs none");
    fails(&mut desktop("laptop", &["login", "http://example.com/login/code"]), "clear text");
    for name in ["laptop", "tower"] {
        assert!(
            succeeds(&mut desktop(name, &["login", &world.login_link("alice").await]))
                .contains("Signed in as alice")
        );
    }
    let laptop = Process::start(
        desktop("laptop", &["listen", "--transport", "websocket"]),
        world.setup.dir().join("laptop.log"),
    );
    let tower = Process::start(
        desktop("tower", &["listen", "--json", "--transport", "quic"]),
        world.setup.dir().join("tower.log"),
    );
    let id = world.api.publish(json!({"to": "alice", "title": "Build 412", "body": "3 tests failed"})).await;
    laptop.prints(&format!("{id} Build 412\n  3 tests failed\n")).await;
    tower.prints(r#""body":"3 tests failed""#).await;
    fails(&mut desktop("laptop", &["listen"]), "already running");

    succeeds(&mut desktop("laptop", &["read", &id]));
    tower.prints(&format!(r#"{{"type":"update","id":"{id}","state":"read","account":"alice@"#)).await;
    assert_eq!(world.api.status(&id).await["counts"]["opened"], 1);
}

async fn a_newer_schema_is_refused(setup: Setup) {
    succeeds(&mut setup.noroshi(&["app", "list"]));
    let from_the_future = "INSERT INTO schema_versions VALUES (999)";
    setup.sql(from_the_future, from_the_future).await;
    fails(&mut setup.noroshi(&["serve", "--listen", "127.0.0.1:0"]), "schema version 999");
}

#[tokio::test]
async fn a_second_server_on_one_data_folder_is_refused() {
    let world = Setup::new(Profile::Embedded).await.start().await;
    fails(&mut world.setup.noroshi(&["serve", "--listen", "127.0.0.1:0"]), "already running");
}

#[tokio::test]
async fn settings_that_cannot_work_are_refused_by_name() {
    let setup = Setup::new(Profile::Embedded).await;
    let serve = |flags: &[&str]| setup.noroshi(&[&["serve", "--listen", "127.0.0.1:0"], flags].concat());
    fails(&mut serve(&["--database", "postgres://127.0.0.1:1/x"]), "--redis");
    fails(&mut serve(&["--roles", "api"]), "roles");
    fails(serve(&[]).env("NOROSHI_ROLES", "api,gateway"), "roles");
    fails(serve(&[]).env("NOROSHI_LISTN", "x"), "listn");
    fails(serve(&[]).env("NOROSHI_GATEWAY_HEARTBEAT", "soon"), "gateway.heartbeat");
    let relay = "[[providers]]\nname = 'a'\nkind = 'smtp'\nurl = 'smtp://127.0.0.1:1'";
    let file = setup.dir().join("bad.toml");
    for (settings, cause) in [
        ("public_uri = 'x'".into(), "public_uri"),
        ("\npassword = 'hunter2".into(), "line 2"),
        (relay.to_owned(), "providers[0].from: is required"),
        (format!("{relay}\nfrom = 'a@example.com'\npasword = 'hunter2'"), "providers[0].pasword"),
        (format!("{relay}\npassword = {{ env = 'UNSET' }}"), "UNSET is not set"),
    ] {
        std::fs::write(&file, settings).unwrap();
        assert!(!fails(serve(&[]).arg("--config").arg(&file), cause).contains("hunter2"));
    }
}
