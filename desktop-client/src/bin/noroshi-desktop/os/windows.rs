//! Windows: toasts under our own application id, and the lock screen.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ::windows::Data::Xml::Dom::XmlDocument;
use ::windows::Foundation::TypedEventHandler;
use ::windows::UI::Notifications::{
    NotificationSetting, ToastActivatedEventArgs, ToastDismissalReason, ToastDismissedEventArgs,
    ToastNotification, ToastNotificationManager,
};
use ::windows::core::{HSTRING, IInspectable, Interface};
use anyhow::{Result, ensure};
use html_escape::encode_double_quoted_attribute as escape;

use crate::tray::toast::{Response, Toast, ToastId, Urgency};
use crate::tray::{Input, Inputs};

const APP_ID: &str = "Noroshi.Desktop";
const GROUP: &str = "inbox";
/// Windows refuses a toast with more.
const MAX_BUTTONS: usize = 5;
/// More than the notification centre keeps for one program.
const MAX_LIVE: usize = 100;

pub(crate) struct Toasts {
    /// A toast that is dropped no longer reports clicks.
    live: BTreeMap<ToastId, ToastNotification>,
    last_id: ToastId,
    inputs: Inputs,
}

impl Toasts {
    /// Registers the application id for this user, which needs no installer and no shortcut.
    pub(crate) async fn connect(logo: PathBuf, inputs: Inputs) -> Result<Self> {
        let key =
            windows_registry::CURRENT_USER.create(format!(r"Software\Classes\AppUserModelId\{APP_ID}"))?;
        key.set_string("DisplayName", "Noroshi")?;
        key.set_string("IconUri", logo.to_string_lossy())?;
        Ok(Self { live: BTreeMap::new(), last_id: 0, inputs })
    }

    pub(crate) async fn show(&mut self, toast: &Toast, replacing: Option<ToastId>) -> Result<ToastId> {
        describe_toasts().await?;
        self.last_id += 1;
        let id = replacing.unwrap_or(self.last_id);
        let document = XmlDocument::new()?;
        document.LoadXml(&xml(toast).into())?;
        let native = ToastNotification::CreateToastNotification(&document)?;
        native.SetTag(&id.to_string().into())?;
        native.SetGroup(&GROUP.into())?;
        let (on_click, on_dismiss) = (self.inputs.clone(), self.inputs.clone());
        native.Activated(&TypedEventHandler::<ToastNotification, IInspectable>::new(move |_, details| {
            let button =
                details.ok()?.cast::<ToastActivatedEventArgs>()?.Arguments()?.to_string().parse().ok();
            let _ = on_click.try_send(Input::Toast(id, Response::Clicked(button)));
            Ok(())
        }))?;
        native.Dismissed(&TypedEventHandler::<ToastNotification, ToastDismissedEventArgs>::new(
            move |_, details| {
                if details.ok()?.Reason()? == ToastDismissalReason::UserCanceled {
                    let _ = on_dismiss.try_send(Input::Toast(id, Response::Dismissed));
                }
                Ok(())
            },
        ))?;
        ToastNotificationManager::CreateToastNotifierWithId(&APP_ID.into())?.Show(&native)?;
        self.live.insert(id, native);
        if self.live.len() > MAX_LIVE {
            self.live.pop_first();
        }
        Ok(id)
    }

    pub(crate) async fn withdraw(&mut self, id: ToastId) {
        self.live.remove(&id);
        let [tag, group, app] = [&*id.to_string(), GROUP, APP_ID].map(HSTRING::from);
        // It may be gone already.
        let _ = ToastNotificationManager::History()
            .and_then(|all| all.RemoveGroupedTagWithId(&tag, &group, &app));
    }
}

fn xml(toast: &Toast) -> String {
    let scenario = if toast.stays { r#" scenario="reminder""# } else { "" };
    let audio = if toast.urgency == Urgency::Low { r#"<audio silent="true"/>"# } else { "" };
    let account = toast
        .account
        .as_ref()
        .map(|name| format!(r#"<text placement="attribution">{}</text>"#, escape(name)));
    let button = |(index, label)| format!(r#"<action content="{}" arguments="{index}"/>"#, escape(label));
    let buttons: String = toast.buttons.iter().take(MAX_BUTTONS).enumerate().map(button).collect();
    let texts = format!(
        "<text>{}</text><text>{}</text>{}",
        escape(&toast.title),
        escape(&toast.body),
        account.unwrap_or_default()
    );
    let visual = format!(r#"<visual><binding template="ToastGeneric">{texts}</binding></visual>"#);
    // XML has no way to write these two, and a toast that never loads would hold up the rest.
    format!("<toast{scenario}>{visual}<actions>{buttons}</actions>{audio}</toast>")
        .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

pub(super) async fn describe_toasts() -> Result<String> {
    // There is no setting to read before a program's first toast.
    let setting = ToastNotificationManager::CreateToastNotifierWithId(&APP_ID.into())?.Setting();
    ensure!(
        setting.ok().is_none_or(|it| it == NotificationSetting::Enabled),
        "they are turned off in Settings"
    );
    Ok(String::new())
}

/// The lock screen is a desktop that a user's program may not open.
pub(super) fn is_locked() -> bool {
    winsafe::HDESK::OpenInputDesktop(None, false, winsafe::co::DESKTOP_RIGHTS::SWITCHDESKTOP).is_err()
}
