//! macOS: toasts through the notification centre, which takes them only from an app bundle.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use mac_usernotifications::{Action, InterruptionLevel, Notification, NotificationResponse};
use tokio_util::task::AbortOnDropHandle;

use crate::tray::toast::{Response, Toast, ToastId, Urgency};
use crate::tray::{Input, Inputs};

const OPEN: &str = "open";

pub(crate) struct Toasts {
    /// Each waits for a toast's response.
    live: HashMap<ToastId, AbortOnDropHandle<()>>,
    last_id: ToastId,
    inputs: Inputs,
}

impl Toasts {
    /// A toast shows the icon of its bundle, so the logo is not used.
    pub(crate) async fn connect(_logo: PathBuf, inputs: Inputs) -> Result<Self> {
        check_bundle()?;
        // Asks the person the first time. Until they agree, toasts fail and are tried again.
        tokio::spawn(mac_usernotifications::request_auth());
        Ok(Self { live: HashMap::new(), last_id: 0, inputs })
    }

    pub(crate) async fn show(&mut self, toast: &Toast, replacing: Option<ToastId>) -> Result<ToastId> {
        describe_toasts().await?;
        self.last_id += 1;
        let id = replacing.unwrap_or(self.last_id);
        let level = match toast.urgency {
            Urgency::Low => InterruptionLevel::Passive,
            Urgency::Normal => InterruptionLevel::Active,
            Urgency::Critical => InterruptionLevel::TimeSensitive,
        };
        let mut native = Notification::new()
            .id(&identifier(id))
            .title(&toast.title)
            .maybe_subtitle(toast.account.as_ref())
            .message(&toast.body)
            .interruption_level(level)
            // Without any button, the library would poll for as long as the toast is kept.
            .action(Action::button(OPEN, "Open"));
        for (index, label) in toast.buttons.iter().enumerate() {
            // The library registers one set of buttons per list of ids, so the id carries the label.
            native = native.action(Action::button(format!("{index} {label}"), label));
        }
        let (handle, inputs) = (native.send().await?, self.inputs.clone());
        let wait = tokio::spawn(async move {
            let response = handle.response().await.map_or(Response::Gone, |it| meaning(&it));
            let _ = inputs.send(Input::Toast(id, response)).await;
        });
        self.live.retain(|_, wait| !wait.is_finished());
        self.live.insert(id, AbortOnDropHandle::new(wait));
        Ok(id)
    }

    pub(crate) async fn withdraw(&mut self, id: ToastId) {
        self.live.remove(&id);
        mac_usernotifications::close_delivered(&identifier(id)).await;
    }
}

/// Apart from those that an earlier run left in the notification centre.
fn identifier(id: ToastId) -> String {
    format!("{}-{id}", std::process::id())
}

fn meaning(response: &NotificationResponse) -> Response {
    let button = response.action_identifier.split_once(' ').and_then(|(index, _)| index.parse().ok());
    if button.is_some() || response.is_default_action() || response.action_identifier == OPEN {
        Response::Clicked(button)
    } else if response.is_dismiss_action() {
        Response::Dismissed
    } else {
        Response::Gone
    }
}

fn check_bundle() -> Result<()> {
    mac_usernotifications::check_bundle().context("toasts need Noroshi.app; see docs/desktop.md")
}

pub(super) async fn describe_toasts() -> Result<String> {
    use mac_usernotifications::AuthorizationStatus::{Denied, NotDetermined};
    check_bundle()?;
    let status = mac_usernotifications::get_notification_settings().await?.authorization_status;
    ensure!(!matches!(status, Denied | NotDetermined), "they are not allowed in System Settings");
    Ok(String::new())
}

/// The session's dictionary has this key only while the screen is locked.
pub(super) fn is_locked() -> bool {
    let root = std::process::Command::new("/usr/sbin/ioreg").args(["-n", "Root", "-d1"]).output();
    root.is_ok_and(|it| String::from_utf8_lossy(&it.stdout).contains(r#""CGSSessionScreenIsLocked"=Yes"#))
}
