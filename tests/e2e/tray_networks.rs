//! The desktop client behind proxies and through sleep, and what its doctor says.

use std::process::Command;
use std::time::Duration;

use serde_json::json;

use crate::commands::{fails, succeeds};
use crate::support::{
    Certificates, ForwardProxy, Logind, Process, Profile, Proxy, Screen, Setup, World, free_port, until,
};
use crate::tray::Desk;

/// The report of a doctor that fails.
fn diagnosis(mut doctor: Command) -> String {
    let output = doctor.output().unwrap();
    assert!(!output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn assert_has(report: &str, lines: &[&str]) {
    assert!(lines.iter().all(|line| report.contains(line)), "expected {lines:?} in:\n{report}");
}

async fn receives_after(silence: Duration, screen: &Screen, world: &World) {
    let listener = Process::start(screen.client(&["listen"]), screen.path("listen.log"));
    listener.prints("over WebSocket").await;
    tokio::time::sleep(silence).await;
    let id = world.api.publish(json!({"to": "alice", "body": "x"})).await;
    listener.prints(&id).await;
    world.api.ends(&id, "desktop", "delivered").await;
    assert!(!listener.output().contains("offline"));
}

#[tokio::test(flavor = "multi_thread")]
async fn waking_replaces_a_dead_connection_without_waiting_for_the_heartbeat() {
    let desk = Desk::new(Setup::new(Profile::Embedded).await.with("gateway.heartbeat = '5m'")).await;
    let logind = Logind::start(&desk.screen).await;
    let (_dunst, tray) = desk.start().await;
    desk.link.silence();
    desk.publish("While asleep", json!({})).await;
    logind.wake().await;
    assert_eq!(desk.screen.titles_up_to("While asleep").await, ["While asleep"]);
    assert_has(&tray.output(), &["reconnecting: the connection did not outlast sleep"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_forward_proxy_and_a_private_authority_are_honoured() {
    let (link, proxy) = (Proxy::start(0).await, ForwardProxy::start().await);
    let setup = Setup::new(Profile::Embedded).await.with_https();
    let mut world = setup.with(&format!("public_url = 'https://notify.test:{}'", link.port)).start().await;
    link.point_at(world.node("gateway").port);
    world.api.add_user("alice").await;
    let (screen, ca, login_link) =
        (Screen::start().await, world.setup.dir().join("ca.pem"), world.login_link("alice").await);
    let through = |password: &str, arguments: &[&str]| {
        let mut command = screen.client(arguments);
        command.env("HTTPS_PROXY", proxy.url(password));
        command
    };
    fails(&mut through("secret", &["login", &login_link]), "certificate");
    // As one of the system's authorities.
    succeeds(through("secret", &["login", &login_link]).env("SSL_CERT_FILE", &ca));

    let report = diagnosis(through("hunter2", &["doctor"]));
    assert_has(&report, &["ok    TCP", "FAIL  proxy tunnel: the proxy answered 407"]);
    assert!(!report.contains("hunter2"), "{report}");
    assert_has(&diagnosis(through("secret", &["doctor"])), &["ok    proxy tunnel", "FAIL  TLS"]);

    screen.configure(&format!("proxy = '{}'\nca_file = {ca:?}", proxy.url("secret")));
    assert_has(&succeeds(&mut screen.client(&["doctor"])), &["ok    sign-in: as alice", "ok    inbox"]);
    receives_after(Duration::ZERO, &screen, &world).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_manuals_nginx_settings_carry_an_idle_connection() {
    let (port, screen) = (free_port(), Screen::start().await);
    let setup = Setup::new(Profile::Embedded).await.with(&format!("public_url = 'https://127.0.0.1:{port}'"));
    // The heartbeat and nginx's read timeout, both at a sixth of their defaults.
    let mut world = setup.with("gateway.heartbeat = '4s'").start().await;
    world.api.add_user("alice").await;
    let manual = include_str!("../../docs/configuration.md");
    let location = manual.split("```").find_map(|block| block.strip_prefix("nginx\n")).unwrap();
    let location = location.replace("8080", &world.node("gateway").port.to_string());
    let certificates = Certificates::new(world.setup.dir());

    let nginx = start_nginx(&screen, port, &certificates, &location).await;
    let ca = certificates.ca.to_str().unwrap();
    succeeds(&mut screen.client(&["login", &world.login_link("alice").await, "--ca-file", ca]));
    receives_after(Duration::from_secs(12), &screen, &world).await;

    drop(nginx);
    screen.configure("transport = 'websocket'");
    assert_has(&diagnosis(screen.client(&["doctor"])), &["ok    name lookup", "FAIL  TCP"]);
    let without_upgrade = location.replace("proxy_set_header", "# ");
    let _nginx = start_nginx(&screen, port, &certificates, &without_upgrade).await;
    assert_has(
        &diagnosis(screen.client(&["doctor"])),
        &["ok    TLS", "FAIL  WebSocket upgrade", "ok    inbox"],
    );
}

/// As one process that writes only in the screen's folder, so that any user can run it.
async fn start_nginx(screen: &Screen, port: u16, certificates: &Certificates, location: &str) -> Process {
    let Certificates { cert, key, .. } = certificates;
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|it| format!("{it}_temp_path {it};"))
        .concat();
    let settings = format!(
        "daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
        http {{ access_log off; proxy_read_timeout 10s; {temporary}
            server {{ listen 127.0.0.1:{port} ssl; ssl_certificate {cert:?}; ssl_certificate_key {key:?}; {location} }}
        }}"
    );
    std::fs::write(screen.path("nginx.conf"), settings).unwrap();
    let mut command = Command::new("nginx");
    command.args(["-c", "nginx.conf", "-p"]).arg(screen.path(""));
    let nginx = Process::start(command, screen.path("nginx.log"));
    until("nginx", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()).await;
    nginx
}

#[tokio::test(flavor = "multi_thread")]
async fn the_doctor_only_warns_of_what_notifications_can_do_without() {
    let desk = Desk::embedded().await;
    let _dunst = desk.screen.start_dunst().await;
    let report = succeeds(&mut desk.screen.client(&["doctor"]));
    let findings =
        ["warn  QUIC handshake", "ok    notification service: dunst", "warn  tray host", "ok    idle time"];
    assert_has(&report, &findings);
}
