//! Toasts through `org.freedesktop.Notifications`.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use futures_util::StreamExt;
use tokio_util::task::AbortOnDropHandle;
use zbus::proxy::CacheProperties;
use zbus::zvariant::Value;
use zbus::{Connection, Message};

use crate::tray::toast::{Response, Toast, ToastId, Urgency};
use crate::tray::{Choice, Input, Inputs};

const CLOSED_BY_PERSON: u32 = 2;
/// The service chooses how long a toast stays.
const USUAL_TIME: i32 = -1;
const UNTIL_ANSWERED: i32 = 0;

#[zbus::proxy(interface = "org.freedesktop.Notifications", assume_defaults = true, gen_blocking = false)]
trait Notifications {
    #[expect(clippy::too_many_arguments, reason = "the specification's signature")]
    fn notify(
        &self,
        app: &str,
        replaces: u32,
        icon: &str,
        summary: &str,
        body: &str,
        actions: Vec<String>,
        hints: HashMap<&str, Value<'_>>,
        timeout: i32,
    ) -> zbus::Result<u32>;

    #[zbus(no_autostart, no_reply)]
    fn close_notification(&self, id: u32) -> zbus::Result<()>;

    fn get_capabilities(&self) -> zbus::Result<Vec<String>>;

    fn get_server_information(&self) -> zbus::Result<(String, String, String, String)>;
}

pub(crate) struct Toasts {
    service: NotificationsProxy<'static>,
    logo: String,
    _listener: AbortOnDropHandle<()>,
}

impl Toasts {
    /// Needs the session bus, but not yet the service.
    pub(crate) async fn connect(logo: PathBuf, inputs: Inputs) -> Result<Self> {
        let bus =
            super::session_bus().await.context("no desktop here; `noroshi-desktop listen` needs none")?;
        let service = proxy(&bus).await?;
        // One stream for both signals, so that a click comes before the closing that follows it.
        let mut signals = service.inner().receive_all_signals().await?;
        let mut owners = service.inner().receive_owner_changed().await?;
        let listener = tokio::spawn(async move {
            loop {
                let input = tokio::select! {
                    Some(signal) = signals.next() => response(&signal),
                    Some(_) = owners.next() => Some(Input::ToastsReset),
                    // The bus has gone, and the desktop session with it.
                    else => return drop(inputs.send(Input::Chose(Choice::Quit)).await),
                };
                if let Some(input) = input {
                    let _ = inputs.send(input).await;
                }
            }
        });
        Ok(Self { service, logo: logo.display().to_string(), _listener: AbortOnDropHandle::new(listener) })
    }

    pub(crate) async fn show(&mut self, toast: &Toast, replacing: Option<ToastId>) -> Result<ToastId> {
        // Asked each time, since another service may have taken over.
        let has_markup = self.service.get_capabilities().await?.iter().any(|it| it == "body-markup");
        let body =
            if has_markup { html_escape::encode_text(&toast.body) } else { toast.body.as_str().into() };
        let buttons =
            toast.buttons.iter().enumerate().map(|(index, label)| [index.to_string(), label.clone()]);
        let actions = [["default".into(), "Open".into()]].into_iter().chain(buttons).flatten().collect();
        let urgency: u8 = match toast.urgency {
            Urgency::Low => 0,
            Urgency::Normal => 1,
            Urgency::Critical => 2,
        };
        let time = if toast.stays { UNTIL_ANSWERED } else { USUAL_TIME };
        let hints = [("urgency", urgency.into()), ("desktop-entry", "noroshi-desktop".into())].into();
        let app = toast.account.as_ref().map_or("Noroshi".into(), |name| format!("Noroshi ({name})"));
        let replaces = replacing.unwrap_or_default();
        Ok(self.service.notify(&app, replaces, &self.logo, &toast.title, &body, actions, hints, time).await?)
    }

    pub(crate) async fn withdraw(&mut self, id: ToastId) {
        // It may be gone already.
        let _ = self.service.close_notification(id).await;
    }
}

pub(super) async fn describe_service(bus: &Connection) -> Result<String> {
    let (name, _, version, _) = proxy(bus).await?.get_server_information().await?;
    Ok(format!("{name} {version}"))
}

async fn proxy(bus: &Connection) -> zbus::Result<NotificationsProxy<'static>> {
    NotificationsProxy::builder(bus).cache_properties(CacheProperties::No).build().await
}

fn response(signal: &Message) -> Option<Input> {
    match signal.header().member()?.as_str() {
        "ActionInvoked" => {
            let (id, key): (u32, String) = signal.body().deserialize().ok()?;
            Some(Input::Toast(id, Response::Clicked(key.parse().ok())))
        }
        "NotificationClosed" => {
            let (id, reason): (u32, u32) = signal.body().deserialize().ok()?;
            Some(Input::Toast(
                id,
                if reason == CLOSED_BY_PERSON { Response::Dismissed } else { Response::Gone },
            ))
        }
        _ => None,
    }
}
