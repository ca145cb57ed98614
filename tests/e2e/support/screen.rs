//! One person's desktop: an X server, a session bus and dunst, with `noroshi-desktop` on them.

use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};

use futures_util::StreamExt;
use tempfile::TempDir;
use tokio::task::JoinSet;
use zbus::zvariant::OwnedValue;
use zbus::{Connection, MatchRule, MessageStream};

use super::{Process, eventually, program, until};

/// It starts no service on demand, so a test has only those that it starts.
const BUS: &str = r#"<busconfig><type>session</type><listen>unix:runtime=yes</listen><policy context="default">
    <allow send_destination="*" eavesdrop="true"/><allow eavesdrop="true"/><allow own="*"/>
</policy></busconfig>"#;

/// dunst offers a toast's buttons in a menu, from which `grep` picks.
const DUNST: &str = "
[global]
    origin = top-left
    offset = 0x0
    markup = full
    stack_duplicates = false
    dmenu = grep -m1 -e logs -e Mark.all
    mouse_left_click = do_action
    mouse_middle_click = context
    mouse_right_click = close_current
[urgency_normal]
    timeout = 0
[urgency_low]
    timeout = 1
";

#[derive(Clone, Copy)]
pub(crate) enum Button {
    Body = 1,
    /// The one whose label has "logs" or "Mark all" in it.
    Action = 2,
    Close = 3,
}

/// As the notification service was given it.
#[derive(Debug, Clone)]
pub(crate) struct Toast {
    pub(crate) app: String,
    pub(crate) replaces: u32,
    pub(crate) title: String,
    pub(crate) body: String,
}

pub(crate) struct Screen {
    pub(crate) bus: Connection,
    address: String,
    display: String,
    toasts: Arc<Mutex<Vec<Toast>>>,
    _monitor: JoinSet<()>,
    _servers: [Process; 2],
    home: TempDir,
}

impl Screen {
    pub(crate) async fn start() -> Self {
        let home = tempfile::tempdir().unwrap();
        let file = |name: &str, content: &str| {
            std::fs::write(home.path().join(name), content).map(|()| home.path().join(name)).unwrap()
        };
        let browser = file("xdg-open", "#!/bin/sh\necho \"$1\" >> \"$HOME/opened\"\n");
        std::fs::set_permissions(browser, PermissionsExt::from_mode(0o755)).unwrap();
        file("dunstrc", DUNST);
        file("machine.toml", "");
        let (mut x11, mut dbus) = (Command::new("Xvfb"), Command::new("dbus-daemon"));
        x11.args(["-displayfd", "1", "-noreset", "-s", "0", "-screen", "0", "640x480x24"]);
        dbus.args(["--print-address", "--config-file"]).arg(file("bus.xml", BUS));
        dbus.env("XDG_RUNTIME_DIR", home.path());
        let servers =
            [(x11, "x11.log"), (dbus, "bus.log")].map(|(it, log)| Process::start(it, home.path().join(log)));
        let display = line_of(&servers[0], |line| line.parse::<u16>().is_ok()).await;
        let address = line_of(&servers[1], |line| line.starts_with("unix:")).await;
        let (toasts, mut monitor) = (Arc::default(), JoinSet::new());
        monitor.spawn(record_toasts(monitor_toasts(&address).await, Arc::clone(&toasts)));
        let bus = connect(&address).await;
        Self { bus, address, display, toasts, _monitor: monitor, _servers: servers, home }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// The machine-wide settings.
    pub(crate) fn configure(&self, settings: &str) {
        std::fs::write(self.path("machine.toml"), settings).unwrap();
    }

    /// With this desktop's session, whose bus stands in for the system's too.
    pub(crate) fn inside(&self, mut command: Command) -> Command {
        command
            .env_clear()
            .env("PATH", format!("{}:{}", self.home.path().display(), std::env::var("PATH").unwrap()))
            .env("DISPLAY", format!(":{}", self.display))
            .envs(["HOME", "XDG_RUNTIME_DIR"].map(|name| (name, self.home.path())))
            .envs(["DBUS_SESSION_BUS_ADDRESS", "DBUS_SYSTEM_BUS_ADDRESS"].map(|name| (name, &self.address)));
        command
    }

    pub(crate) fn client(&self, arguments: &[&str]) -> Command {
        let mut command = self.inside(program("noroshi-desktop"));
        command
            .args(arguments)
            .arg("--config")
            .arg(self.path("machine.toml"))
            .arg("--dir")
            .arg(self.path("data"));
        command
    }

    pub(crate) fn start_tray(&self) -> Process {
        Process::start(self.client(&[]), self.path("tray.log"))
    }

    /// Waits for `noroshi-desktop status` to say it.
    pub(crate) async fn status_has(&self, text: &str) {
        until(text, || {
            String::from_utf8_lossy(&self.client(&["status"]).output().unwrap().stdout).contains(text)
        })
        .await;
    }

    pub(crate) async fn start_dunst(&self) -> Process {
        let mut command = self.inside(Command::new("dunst"));
        command.arg("-config").arg(self.path("dunstrc"));
        let dunst = Process::start(command, self.path("dunst.log"));
        self.service("org.freedesktop.Notifications").await;
        dunst
    }

    pub(crate) async fn service(&self, name: &str) {
        let bus = zbus::fdo::DBusProxy::new(&self.bus).await.unwrap();
        eventually(name, async || bus.get_name_owner(name.try_into().unwrap()).await.ok()).await;
    }

    /// Every toast so far, once there is one with this title.
    pub(crate) async fn toasts_up_to(&self, title: &str) -> Vec<Toast> {
        let toasts = || self.toasts.lock().unwrap().clone();
        eventually(title, async || Some(toasts()).filter(|all| all.iter().any(|it| it.title == title))).await
    }

    pub(crate) async fn titles_up_to(&self, title: &str) -> Vec<String> {
        self.toasts_up_to(title).await.into_iter().map(|toast| toast.title).collect()
    }

    /// Waits for dunst to have this many on the screen.
    pub(crate) async fn displays(&self, count: u32) {
        let (service, path) = (Some("org.freedesktop.Notifications"), "/org/freedesktop/Notifications");
        let (properties, property) =
            (Some("org.freedesktop.DBus.Properties"), ("org.dunstproject.cmd0", "displayedLength"));
        eventually(&format!("{count} toasts on the screen"), async || {
            let reply = self.bus.call_method(service, path, properties, "Get", &property).await.unwrap();
            (reply.body().deserialize::<OwnedValue>().unwrap().try_into() == Ok(count)).then_some(())
        })
        .await;
    }

    /// With the mouse, on the only toast.
    pub(crate) async fn click(&self, button: Button) {
        self.displays(1).await;
        until("dunst's window", || self.xdotool(&["search", "--onlyvisible", "--class", "Dunst"])).await;
        assert!(self.xdotool(&["mousemove", "100", "15", "click", &(button as u8).to_string()]));
        self.displays(0).await;
    }

    pub(crate) fn xdotool(&self, arguments: &[&str]) -> bool {
        self.inside(Command::new("xdotool")).args(arguments).output().unwrap().status.success()
    }

    /// The links that the browser was given, once there are this many.
    pub(crate) async fn opened(&self, count: usize) -> Vec<String> {
        eventually("the browser", async || {
            let links = std::fs::read_to_string(self.path("opened")).ok()?;
            Some(links.lines().map(String::from).collect::<Vec<_>>()).filter(|links| links.len() >= count)
        })
        .await
    }

    /// The first account's.
    pub(crate) fn account_file(&self, name: &str) -> PathBuf {
        self.path("data/accounts").read_dir().unwrap().next().unwrap().unwrap().path().join(name)
    }
}

async fn line_of(process: &Process, wanted: impl Fn(&str) -> bool) -> String {
    eventually("an address", async || {
        let output = process.output();
        let mut whole_lines = output.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
        whole_lines.find(|line| wanted(line)).map(String::from)
    })
    .await
}

async fn connect(address: &str) -> Connection {
    zbus::connection::Builder::address(address).unwrap().build().await.unwrap()
}

async fn monitor_toasts(address: &str) -> MessageStream {
    let bus = connect(address).await;
    let rule = MatchRule::builder().member("Notify").unwrap().build();
    zbus::fdo::MonitoringProxy::new(&bus).await.unwrap().become_monitor(&[rule], 0).await.unwrap();
    bus.into()
}

async fn record_toasts(mut calls: MessageStream, toasts: Arc<Mutex<Vec<Toast>>>) {
    type Call = (String, u32, String, String, String, Vec<String>, HashMap<String, OwnedValue>, i32);
    while let Some(Ok(call)) = calls.next().await {
        if let Ok((app, replaces, _, title, body, ..)) = call.body().deserialize::<Call>() {
            toasts.lock().unwrap().push(Toast { app, replaces, title, body });
        }
    }
}
