//! A tray host without a window. It reads and clicks the menu over D-Bus, as a panel does.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use zbus::Connection;
use zbus::zvariant::{OwnedValue, Value};

use super::{Screen, eventually};

const MENU: &str = "com.canonical.dbusmenu";

type Layout = (i32, HashMap<String, OwnedValue>, Vec<OwnedValue>);

pub(crate) struct Panel {
    bus: Connection,
    items: Arc<Mutex<Vec<String>>>,
}

struct Watcher(Arc<Mutex<Vec<String>>>);

#[zbus::interface(name = "org.kde.StatusNotifierWatcher")]
impl Watcher {
    fn register_status_notifier_item(&self, service: String) {
        self.0.lock().unwrap().push(service);
    }
}

impl Panel {
    pub(crate) async fn start(screen: &Screen) -> Self {
        let (bus, items) = (screen.bus.clone(), Arc::default());
        bus.object_server().at("/StatusNotifierWatcher", Watcher(Arc::clone(&items))).await.unwrap();
        bus.request_name("org.kde.StatusNotifierWatcher").await.unwrap();
        Self { bus, items }
    }

    pub(crate) fn registrations(&self) -> usize {
        self.items.lock().unwrap().len()
    }

    /// Waits for an entry whose path starts so, such as `Sign out > alice`, and gives its id.
    pub(crate) async fn shows(&self, path: &str) -> i32 {
        eventually(path, async || {
            let reply = self.call("GetLayout", &(0, -1, [""; 0].as_slice())).await?;
            let (_, root): (u32, Layout) = reply.body().deserialize().unwrap();
            entries(root.2, "").into_iter().find(|(label, _)| label.starts_with(path)).map(|(_, id)| id)
        })
        .await
    }

    /// A menu that changes meanwhile refuses the old id, so this looks again.
    pub(crate) async fn click(&self, path: &str) {
        eventually(path, async || {
            self.call("Event", &(self.shows(path).await, "clicked", Value::from(0), 0_u32)).await
        })
        .await;
    }

    /// On the newest item.
    async fn call(
        &self,
        method: &str,
        body: &(impl serde::Serialize + zbus::zvariant::DynamicType),
    ) -> Option<zbus::Message> {
        let item = self.items.lock().unwrap().last()?.clone();
        self.bus.call_method(Some(item), "/MenuBar", Some(MENU), method, body).await.ok()
    }
}

fn entries(children: Vec<OwnedValue>, parents: &str) -> Vec<(String, i32)> {
    let mut all = Vec::new();
    for child in children {
        let (id, mut properties, children): Layout = child.try_into().unwrap();
        let label: String = properties.remove("label").map(|it| it.try_into().unwrap()).unwrap_or_default();
        all.push((format!("{parents}{label}"), id));
        all.extend(entries(children, &format!("{parents}{label} > ")));
    }
    all
}
