//! Turns what a notification's recipients share into one person's message, just before it is sent.

use std::cell::Cell;
use std::sync::Arc;

use crate::channel::{Channel, Queue};
use crate::consent::address_key;
use crate::id::UserKey;
use crate::input::Checked;
use crate::link::{Links, Pixel, PreferencePage, Unsubscribe};
use crate::message::{MailLinks, Message};
use crate::progress::Marks;
use crate::template::{Facts, Stencil};
use crate::user::Profile;

#[derive(Clone)]
pub struct Personal {
    pub user: UserKey,
    pub marks: Marks,
    /// With the user as they are now.
    pub template: Option<Box<(Stencil, Profile)>>,
    pub row: Option<Box<Profile>>,
}

impl Personal {
    pub fn apply(&self, message: &mut Message, queue: Queue, links: &Arc<Links>) -> Checked<()> {
        let (channel, marks) = (queue.stream.outlet.channel(), self.marks);
        let category = message.content().category.clone().filter(|_| !marks.required);
        let unsubscribe = |category| {
            links.url(&Unsubscribe(
                queue.app,
                self.user,
                address_key(&message.to.address),
                category,
                message.id,
            ))
        };
        let wanted = channel == Channel::Email && (marks.unsubscribe || self.template.is_some());
        // A template may show the link even if its category adds none. Without a category, it is for all mail.
        let unsubscribe = wanted.then(|| unsubscribe(category.unwrap_or_default()));
        if let Some((stencil, user)) = self.template.as_deref() {
            let page = self
                .user
                .is_user()
                .then(|| links.url(&PreferencePage(queue.app, self.user)))
                .or(unsubscribe.clone());
            let urls = [("unsubscribe_url", unsubscribe.clone().or(page.clone())), ("preferences_url", page)];
            let fuel = Cell::new(0);
            let scope =
                Facts::new(message.content()).for_row(self.row.as_deref()).scope(user, &fuel).with(urls);
            message.says = Arc::new(stencil.render(channel, &scope)?.into_message(&message.says));
        }
        if channel == Channel::Email {
            message.links = MailLinks {
                unsubscribe: unsubscribe.filter(|_| marks.unsubscribe),
                pixel: marks.track_opens.then(|| links.url(&Pixel(message.id))),
                redirects: marks.track_clicks.then(|| links.clone()),
            };
        }
        Ok(())
    }
}
