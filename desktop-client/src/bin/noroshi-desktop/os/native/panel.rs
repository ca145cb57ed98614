//! The icon and its menu, which must live on the main thread, in its event loop.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow};
use tray_icon::menu::{CheckMenuItem, IsMenuItem, Menu, MenuEvent, MenuItem, PredefinedMenuItem, Submenu};
use tray_icon::{TrayIcon, TrayIconBuilder};
use winit::application::ApplicationHandler;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, EventLoop, EventLoopProxy};
use winit::window::WindowId;

use crate::text;
use crate::tray::view::{Entry, View};
use crate::tray::{Input, Inputs};

const ICON_SIZE: u16 = if cfg!(windows) { 32 } else { 44 };

static MAIN_THREAD: OnceLock<EventLoopProxy<Order>> = OnceLock::new();

enum Order {
    Draw(View),
    Exit,
}

/// Runs `work` on another thread, and the event loop on this one until it is done.
pub(crate) fn beside_event_loop(work: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
    let mut builder = EventLoop::with_user_event();
    #[cfg(target_os = "macos")]
    {
        use winit::platform::macos::{ActivationPolicy, EventLoopBuilderExtMacOS};
        builder.with_activation_policy(ActivationPolicy::Accessory);
    }
    // Started at login, the program would otherwise keep a console window open.
    #[cfg(windows)]
    let _ = winsafe::FreeConsole();
    let event_loop = builder.build()?;
    let proxy = MAIN_THREAD.get_or_init(|| event_loop.create_proxy());
    let worker = std::thread::spawn(move || {
        let result = work();
        let _ = proxy.send_event(Order::Exit);
        result
    });
    event_loop.run_app(&mut Shown(None))?;
    worker.join().map_err(|_| anyhow!("the tray failed"))?
}

pub(crate) struct Panel(&'static EventLoopProxy<Order>);

impl Panel {
    pub(crate) fn show(view: View, inputs: Inputs) -> Result<Self> {
        // An item's id is its choice, so a click on a menu that has been replaced still means the same.
        MenuEvent::set_event_handler(Some(Arc::new(move |event: MenuEvent| {
            if let Ok(choice) = serde_json::from_str(event.id.as_ref()) {
                let _ = inputs.try_send(Input::Chose(choice));
            }
        })));
        let panel = Self(MAIN_THREAD.get().context("there is no event loop")?);
        panel.update(view);
        Ok(panel)
    }

    pub(crate) fn update(&self, view: View) {
        let _ = self.0.send_event(Order::Draw(view));
    }
}

struct Shown(Option<TrayIcon>);

impl ApplicationHandler<Order> for Shown {
    fn user_event(&mut self, event_loop: &ActiveEventLoop, order: Order) {
        match order {
            Order::Draw(view) => {
                self.draw(&view)
                    .unwrap_or_else(|error| text::log(format_args!("cannot show the icon: {error:#}")));
            }
            Order::Exit => event_loop.exit(),
        }
    }

    fn resumed(&mut self, _: &ActiveEventLoop) {}

    fn window_event(&mut self, _: &ActiveEventLoop, _: WindowId, _: WindowEvent) {}
}

impl Shown {
    fn draw(&mut self, view: &View) -> Result<()> {
        let tray = match &mut self.0 {
            Some(tray) => tray,
            none => none.insert(TrayIconBuilder::new().build()?),
        };
        let menu = Menu::new();
        for entry in &view.menu {
            menu.append(&*menu_item(entry)?)?;
        }
        tray.set_menu(Some(Box::new(menu)));
        let size = ICON_SIZE.into();
        tray.set_icon(Some(tray_icon::Icon::from_rgba(view.icon.rgba(ICON_SIZE), size, size)?))?;
        Ok(tray.set_tooltip(Some(format!("Noroshi: {}", view.status[0])))?)
    }
}

fn menu_item(entry: &Entry) -> Result<Box<dyn IsMenuItem>> {
    // A single ampersand would mark an access key.
    let literal = |label: &str| label.replace('&', "&&");
    Ok(match entry {
        Entry::Item(label, choice) => Box::new(MenuItem::with_id(
            serde_json::to_string(choice)?,
            literal(label),
            choice.is_some(),
            None,
        )),
        Entry::Check(label, checked, choice) => Box::new(CheckMenuItem::with_id(
            serde_json::to_string(choice)?,
            literal(label),
            true,
            *checked,
            None,
        )),
        Entry::Submenu(label, entries) => {
            let submenu = Submenu::new(literal(label), true);
            for entry in entries {
                submenu.append(&*menu_item(entry)?)?;
            }
            Box::new(submenu)
        }
        Entry::Separator => Box::new(PredefinedMenuItem::separator()),
    })
}
