//! A headless Chromium, driven over the DevTools protocol.

use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio::sync::{Mutex, Semaphore, SemaphorePermit};
use tokio_tungstenite::WebSocketStream;

use super::{PATIENCE, Process, eventually, soon};

const FLAGS: [&str; 10] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    // Whatever else it would fetch, it reaches only the test's own servers.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-port=0",
];

/// More browsers than this would starve the servers of the tests beside them.
static RUNNING: Semaphore = Semaphore::const_new(2);

pub(crate) struct Browser {
    devtools: Mutex<DevTools>,
    calls: AtomicU64,
    process: Process,
    _profile: TempDir,
    _permit: SemaphorePermit<'static>,
}

struct DevTools {
    socket: WebSocketStream<TcpStream>,
    events: Vec<Value>,
}

/// A tab or a service worker.
pub(crate) struct Tab<'a> {
    browser: &'a Browser,
    session: Value,
}

impl Browser {
    /// `CHROMIUM` names the program, if it is not `chromium`.
    pub(crate) async fn start() -> Self {
        let (permit, profile) = (RUNNING.acquire().await.unwrap(), tempfile::tempdir().unwrap());
        let mut command = Command::new(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()));
        command.args(FLAGS).arg(format!("--user-data-dir={}", profile.path().display()));
        command.env("TMPDIR", profile.path());
        // Chromium refuses to run as root with its sandbox.
        if profile.path().metadata().unwrap().uid() == 0 {
            command.arg("--no-sandbox");
        }
        let process = Process::start(command, profile.path().join("chromium.log"));
        let (port, path) = eventually("Chromium", async || {
            let address = std::fs::read_to_string(profile.path().join("DevToolsActivePort")).ok()?;
            address.split_once('\n').map(|(port, path)| (port.to_owned(), path.to_owned()))
        })
        .await;
        let stream = TcpStream::connect(format!("127.0.0.1:{port}")).await.unwrap();
        let (socket, _) =
            tokio_tungstenite::client_async(format!("ws://127.0.0.1:{port}{path}"), stream).await.unwrap();
        let devtools = Mutex::new(DevTools { socket, events: Vec::new() });
        Self { devtools, calls: AtomicU64::new(0), process, _profile: profile, _permit: permit }
    }

    /// A blank tab, in front of the others.
    pub(crate) async fn tab(&self) -> Tab<'_> {
        let target = self.call("Target.createTarget", json!({"url": "about:blank"})).await;
        let tab = self.attach(&target["targetId"]).await;
        for domain in ["Page", "Log"] {
            tab.call(&format!("{domain}.enable"), json!({})).await;
        }
        tab
    }

    pub(crate) async fn open(&self, url: &str) -> Tab<'_> {
        let tab = self.tab().await;
        tab.go(url).await;
        tab
    }

    /// Waits for the tab or worker whose address ends so.
    pub(crate) async fn find(&self, ending: &str) -> Tab<'_> {
        let target = eventually(ending, async || {
            let all = self.call("Target.getTargets", json!({})).await["targetInfos"].take();
            all.as_array()?.iter().find(|it| it["url"].as_str().unwrap().ends_with(ending)).cloned()
        });
        self.attach(&target.await["targetId"]).await
    }

    pub(crate) async fn call(&self, method: &str, params: Value) -> Value {
        self.exchange(json!({"method": method, "params": params})).await.unwrap()
    }

    /// The parameters of those that came before the last reply.
    pub(crate) async fn events(&self, method: &str) -> Vec<Value> {
        let devtools = self.devtools.lock().await;
        devtools.events.iter().filter(|it| it["method"] == method).map(|it| it["params"].clone()).collect()
    }

    /// Fails on any uncaught exception, and on anything that the content security policy stopped.
    pub(crate) async fn assert_no_errors(&self) {
        let mut errors = self.events("Log.entryAdded").await;
        errors.retain(|it| it["entry"]["source"] == "security");
        errors.extend(self.events("Runtime.exceptionThrown").await);
        assert!(errors.is_empty(), "{errors:#?}");
    }

    async fn attach(&self, target: &Value) -> Tab<'_> {
        let mut attached =
            self.call("Target.attachToTarget", json!({"targetId": target, "flatten": true})).await;
        let tab = Tab { browser: self, session: attached["sessionId"].take() };
        tab.call("Runtime.enable", json!({})).await;
        tab
    }

    async fn exchange(&self, mut request: Value) -> Result<Value, Value> {
        request["id"] = self.calls.fetch_add(1, Ordering::Relaxed).into();
        let mut devtools = self.devtools.lock().await;
        devtools.socket.send(request.to_string().into()).await.unwrap();
        loop {
            let text = soon(devtools.socket.next()).await.unwrap().unwrap().into_text().unwrap();
            let mut message: Value = serde_json::from_str(&text).unwrap();
            if message["id"] == request["id"] {
                return message.get_mut("result").map(Value::take).ok_or(message);
            }
            devtools.events.push(message);
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.process.kill();
        // Its other processes write to the profile as they follow it, and would leave files behind.
        std::thread::sleep(std::time::Duration::from_millis(500));
    }
}

impl Tab<'_> {
    pub(crate) async fn call(&self, method: &str, params: Value) -> Value {
        self.try_call(method, params).await.unwrap()
    }

    pub(crate) async fn go(&self, url: &str) {
        self.call("Page.navigate", json!({ "url": url })).await;
    }

    /// Returns once the old page is gone.
    pub(crate) async fn reload(&self) {
        self.eval("window.isOld = true").await;
        self.call("Page.reload", json!({})).await;
        self.expect("'isOld' in window", false).await;
    }

    pub(crate) async fn eval(&self, script: &str) -> Value {
        self.try_eval(script).await.unwrap()
    }

    /// Waits for the script to give that value, across any navigation.
    pub(crate) async fn expect(&self, script: &str, expected: impl Into<Value>) {
        let (expected, mut last) = (Ok(expected.into()), Err(Value::Null));
        let _ = tokio::time::timeout(PATIENCE, async {
            while last != expected {
                tokio::time::sleep(std::time::Duration::from_millis(25)).await;
                last = self.try_eval(script).await;
            }
        })
        .await;
        assert_eq!(last, expected, "{script}");
    }

    /// Waits for the visible elements that match to have these texts.
    pub(crate) async fn shows(&self, selector: &str, texts: &[&str]) {
        self.expect(&format!("{}.map(it => it.textContent)", visible(selector)), texts).await;
    }

    pub(crate) async fn shows_count(&self, selector: &str, count: usize) {
        self.expect(&format!("{}.length", visible(selector)), count).await;
    }

    /// With the mouse, so that whatever covers the element gets the click instead.
    pub(crate) async fn click(&self, selector: &str) {
        self.click_on(&format!("{}[0]", visible(selector))).await;
    }

    /// Waits for the script to give an element.
    pub(crate) async fn click_on(&self, element: &str) {
        self.expect(&format!("{element}.scrollIntoView({{block: 'center'}}), true"), true).await;
        let area = self.eval(&format!("{element}.getClientRects()[0].toJSON()")).await;
        let middle =
            |start: &str, size: &str| area[start].as_f64().unwrap() + area[size].as_f64().unwrap() / 2.0;
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({"type": kind, "x": middle("x", "width"), "y": middle("y", "height"), "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event).await;
        }
    }

    /// `Tab` or `Enter`.
    pub(crate) async fn press(&self, key: &str) {
        let (code, text) = if key == "Tab" { (9, "") } else { (13, "\r") };
        for kind in ["keyDown", "keyUp"] {
            let event = json!({"type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text});
            self.call("Input.dispatchKeyEvent", event).await;
        }
    }

    /// Saves a picture if `SCREENSHOTS` names a folder.
    pub(crate) async fn screenshot(&self, name: &str) {
        let Some(folder) = std::env::var_os("SCREENSHOTS") else { return };
        let picture = self.call("Page.captureScreenshot", json!({})).await;
        let png = BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap();
        std::fs::write(std::path::Path::new(&folder).join(format!("{name}.png")), png).unwrap();
    }

    async fn try_call(&self, method: &str, params: Value) -> Result<Value, Value> {
        self.browser.exchange(json!({"method": method, "params": params, "sessionId": self.session})).await
    }

    async fn try_eval(&self, script: &str) -> Result<Value, Value> {
        let params = json!({"expression": script, "returnByValue": true, "awaitPromise": true});
        let mut reply = self.try_call("Runtime.evaluate", params).await?;
        if reply.get("exceptionDetails").is_some() { Err(reply) } else { Ok(reply["result"]["value"].take()) }
    }
}

pub(super) fn visible(selector: &str) -> String {
    format!(
        "[...document.querySelectorAll({})].filter(it => it.checkVisibility({{visibilityProperty: true}}))",
        json!(selector)
    )
}
