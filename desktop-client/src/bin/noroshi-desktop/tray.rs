//! The tray app. One task owns it: it takes an [`Input`], acts, and then brings the toasts, the icon
//! and the menu in line with the accounts' inboxes.

mod choice;
pub(crate) mod icon;
mod pause;
mod presenter;
mod session;
pub(crate) mod toast;
pub(crate) mod view;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

pub(crate) use self::choice::Choice;
use self::pause::Pause;
pub(crate) use self::presenter::Audience;
use self::session::Session;
use self::toast::{Response, Toast, ToastId};
use self::view::View;
use crate::config::Config;
use crate::folder::Folder;
use crate::os::{self, Attendance, Autostart, Panel, Toasts};
use crate::{control, text};

const RETRY_TOAST_AFTER: Duration = Duration::from_secs(5);
/// For a sign-out that is under way at the end.
const ERRAND_GRACE: Duration = Duration::from_secs(3);

pub(crate) type Inputs = mpsc::Sender<Input>;

pub(crate) enum Input {
    Chose(Choice),
    /// By a command, which waits for the status.
    Asked(Choice, oneshot::Sender<String>),
    Toast(ToastId, Response),
    /// The notification service came or went, and its toasts with it.
    #[cfg(target_os = "linux")]
    ToastsReset,
    WakeOrNewNetwork,
}

struct Tray {
    folder: Folder,
    config: Config,
    sessions: Vec<Session>,
    /// A session's inbox or state has changed, or the person may be back.
    changed: Arc<Notify>,
    pause: Pause,
    toasts: Toasts,
    /// Why the last toast failed.
    toast_trouble: Option<String>,
    attendance: Attendance,
    autostart: Autostart,
    /// Slow work that a choice began. Its failure is shown as a toast.
    errands: JoinSet<Result<()>>,
    quitting: bool,
}

pub(crate) async fn run(folder: Folder, config: Config) -> Result<()> {
    let (inputs, mut received) = mpsc::channel(64);
    let mut tray = Tray {
        toasts: Toasts::connect(icon::write_logo(&folder)?, inputs.clone()).await?,
        attendance: Attendance::connect().await,
        autostart: Autostart::new(arguments(&folder, &config))?,
        pause: Pause::load(&folder),
        sessions: Vec::new(),
        changed: Arc::default(),
        toast_trouble: None,
        errands: JoinSet::new(),
        quitting: false,
        folder,
        config,
    };
    tray.reload().await;
    if tray.sessions.is_empty() {
        text::log("not signed in; run `noroshi-desktop login`");
    }
    let mut view = tray.view();
    let panel = Panel::show(view.clone(), inputs.clone())?;
    let _watchers = watch(&tray, &inputs);
    while !tray.quitting {
        let look_again = tray.next_look();
        let mut asker = None;
        tokio::select! {
            Some(input) = received.recv() => asker = tray.on_input(input).await,
            Some(Ok(result)) = tray.errands.join_next() => tray.show_failure(result).await,
            () = tray.changed.notified() => {}
            () = sleep(look_again.unwrap_or_default()), if look_again.is_some() => {}
        }
        tray.present().await;
        let latest = tray.view();
        if latest != view {
            panel.update(latest.clone());
            view = latest;
        }
        if let Some(asker) = asker {
            let _ = asker.send(view.status.join("\n") + "\n");
        }
    }
    tray.stop().await;
    Ok(())
}

/// What would start this same tray.
fn arguments(folder: &Folder, config: &Config) -> Vec<String> {
    let flags = [("--dir", Some(folder.path())), ("--config", config.file.as_deref())];
    flags
        .iter()
        .filter_map(|(flag, path)| Some([flag.to_string(), (*path)?.display().to_string()]))
        .flatten()
        .collect()
}

fn watch(tray: &Tray, inputs: &Inputs) -> JoinSet<()> {
    let mut watchers = JoinSet::new();
    watchers.spawn(tray.attendance.clone().watch(tray.config.away_after, tray.changed.clone()));
    let commands = control::serve(tray.folder.clone(), inputs.clone());
    watchers.spawn(async {
        if let Err(error) = commands.await {
            text::log(format_args!(
                "commands such as `login` and `status` cannot reach this tray: {error:#}"
            ));
        }
    });
    let (on_change, on_stop) = (inputs.clone(), inputs.clone());
    watchers.spawn(os::on_wake_or_new_network(move || drop(on_change.try_send(Input::WakeOrNewNetwork))));
    watchers.spawn(async move {
        os::told_to_stop().await;
        let _ = on_stop.send(Input::Chose(Choice::Quit)).await;
    });
    watchers
}

impl Tray {
    async fn on_input(&mut self, input: Input) -> Option<oneshot::Sender<String>> {
        let (choice, asker) = match input {
            Input::Chose(choice) => (Some(choice), None),
            Input::Asked(choice, asker) => (Some(choice), Some(asker)),
            Input::Toast(id, response) => {
                if let Response::Clicked(_) = response {
                    // Some services leave a toast on the screen after a click.
                    self.toasts.withdraw(id).await;
                }

                (self.sessions.iter_mut().find_map(|session| session.on_response(id, response)), None)
            }
            #[cfg(target_os = "linux")]
            Input::ToastsReset => {
                self.sessions.iter_mut().for_each(|session| drop(session.presenter.take_toasts()));
                (None, None)
            }
            Input::WakeOrNewNetwork => {
                self.sessions.iter().for_each(Session::recheck);
                (None, None)
            }
        };
        let result = self.choose(choice?).await;
        self.show_failure(result).await;
        asker
    }

    /// Starts and stops sessions to match the folder.
    async fn reload(&mut self) {
        let mut earlier = std::mem::take(&mut self.sessions);
        let accounts = self.folder.accounts();
        let is_current =
            |session: &Session| accounts.iter().any(|it| it.device() == session.account.device());
        // First, since a new sign-in may take over the inbox of one that it replaces.
        for session in earlier.extract_if(.., |session| !is_current(session)) {
            session.stop(&mut self.toasts).await;
        }
        for account in accounts {
            self.sessions.push(match earlier.iter().position(|it| it.account.device() == account.device()) {
                Some(index) => earlier.remove(index),
                None => Session::start(account, self.config.clone(), self.changed.clone()),
            });
        }
    }

    async fn present(&mut self) {
        let audience = if self.pause.until().is_some() {
            Audience::Shut
        } else if self.sessions.iter().any(Session::has_unseen) {
            self.attendance.sense().await.audience(self.config.away_after)
        } else {
            Audience::Present
        };
        let (several, mut trouble) = (self.sessions.len() > 1, None);
        for session in &mut self.sessions {
            if let Err(error) = session.present(&mut self.toasts, audience, several).await {
                trouble = Some(format!("{error:#}"));
            }
        }
        if let Some(new) = trouble.as_ref().filter(|_| trouble != self.toast_trouble) {
            text::log(format_args!("cannot show notifications yet: {new}"));
        }
        self.toast_trouble = trouble;
    }

    /// `None` while there is nothing to wait for, so that an idle tray never wakes.
    fn next_look(&self) -> Option<Duration> {
        let retry = self.toast_trouble.as_ref().map(|_| RETRY_TOAST_AFTER);
        let awaited = self.sessions.iter().any(Session::has_unseen).then_some(Attendance::LOOK_AGAIN_AFTER);
        self.pause.remaining().or(retry).or(awaited)
    }

    fn view(&self) -> View {
        let accounts: Vec<_> = self.sessions.iter().map(Session::glance).collect();
        View::of(&accounts, self.pause.until(), self.toast_trouble.is_some(), self.autostart.is_on())
    }

    async fn show_failure(&mut self, result: Result<()>) {
        if let Err(error) = result {
            let message = format!("{error:#}");
            text::log(&message);
            // The log has it, should this fail too.
            let _ = self.toasts.show(&Toast::notice("Noroshi", &message), None).await;
        }
    }

    async fn stop(mut self) {
        for session in self.sessions {
            session.stop(&mut self.toasts).await;
        }
        let _ = timeout(ERRAND_GRACE, self.errands.join_all()).await;
    }
}
