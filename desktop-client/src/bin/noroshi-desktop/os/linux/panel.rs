//! The icon and its menu, as a StatusNotifierItem.

use std::time::Duration;

use anyhow::Result;
use ksni::menu::{CheckmarkItem, StandardItem, SubMenu};
use ksni::{MenuItem, TrayMethods};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::text;
use crate::tray::view::{Entry, View};
use crate::tray::{Choice, Input, Inputs};

const SIZES: [u16; 5] = [16, 22, 24, 32, 64];
/// After a host refused the icon. One that is only absent is waited for without a timer.
const RETRY_AFTER: Duration = Duration::from_secs(10);

/// A task of its own draws, so that a panel which hangs cannot hold up a toast.
pub(crate) struct Panel {
    view: watch::Sender<View>,
    _task: AbortOnDropHandle<()>,
}

impl Panel {
    pub(crate) fn show(view: View, inputs: Inputs) -> Result<Self> {
        let (view, views) = watch::channel(view);
        Ok(Self { view, _task: AbortOnDropHandle::new(tokio::spawn(keep_shown(views, inputs))) })
    }

    pub(crate) fn update(&self, view: View) {
        self.view.send_replace(view);
    }
}

async fn keep_shown(mut views: watch::Receiver<View>, inputs: Inputs) {
    let handle = loop {
        let view = views.borrow_and_update().clone();
        let item = Item { pixmaps: pixmaps(&view), view, inputs: inputs.clone() };
        match item.assume_sni_available(true).spawn().await {
            Ok(handle) => break handle,
            Err(error) => text::log(format_args!("cannot show the icon yet: {error}")),
        }
        tokio::time::sleep(RETRY_AFTER).await;
    };
    while views.changed().await.is_ok() {
        let view = views.borrow_and_update().clone();
        let replace = |item: &mut Item| {
            if item.view.icon != view.icon {
                item.pixmaps = pixmaps(&view);
            }
            item.view = view;
        };
        handle.update(replace).await;
    }
}

struct Item {
    view: View,
    pixmaps: Vec<ksni::Icon>,
    inputs: Inputs,
}

impl ksni::Tray for Item {
    const MENU_ON_ACTIVATE: bool = true;

    fn id(&self) -> String {
        "noroshi-desktop".into()
    }

    fn title(&self) -> String {
        "Noroshi".into()
    }

    fn category(&self) -> ksni::Category {
        ksni::Category::Communications
    }

    fn icon_pixmap(&self) -> Vec<ksni::Icon> {
        self.pixmaps.clone()
    }

    /// Hosts read markup here, so it holds only our own words.
    fn tool_tip(&self) -> ksni::ToolTip {
        ksni::ToolTip { title: self.title(), description: self.view.status[0].clone(), ..Default::default() }
    }

    fn menu(&self) -> Vec<MenuItem<Self>> {
        self.view.menu.iter().map(menu_item).collect()
    }
}

fn pixmaps(view: &View) -> Vec<ksni::Icon> {
    let pixmap = |size: u16| {
        let mut argb = view.icon.rgba(size);
        argb.chunks_exact_mut(4).for_each(|pixel| pixel.rotate_right(1));
        ksni::Icon { width: size.into(), height: size.into(), data: argb }
    };
    SIZES.map(pixmap).into()
}

fn menu_item(entry: &Entry) -> MenuItem<Item> {
    // A single underscore would mark an access key.
    let literal = |label: &str| label.replace('_', "__");
    let choose = |choice: Option<Choice>| -> Box<dyn Fn(&mut Item) + Send> {
        Box::new(move |item| drop(choice.clone().map(|choice| item.inputs.try_send(Input::Chose(choice)))))
    };
    match entry {
        Entry::Item(label, choice) => StandardItem {
            label: literal(label),
            enabled: choice.is_some(),
            activate: choose(choice.clone()),
            ..Default::default()
        }
        .into(),
        Entry::Check(label, checked, choice) => CheckmarkItem {
            label: literal(label),
            checked: *checked,
            activate: choose(Some(choice.clone())),
            ..Default::default()
        }
        .into(),
        Entry::Submenu(label, entries) => SubMenu {
            label: literal(label),
            submenu: entries.iter().map(menu_item).collect(),
            ..Default::default()
        }
        .into(),
        Entry::Separator => MenuItem::Separator,
    }
}
