//! Sends from a user's own device, of the templates that the app allows.

use noroshi_core::cap::Cap;
use noroshi_core::channel::Channel;
use noroshi_core::content::Sender;
use noroshi_core::device::Bearer;
use noroshi_core::id::NotificationId;
use noroshi_core::publish::{Publish, To};
use noroshi_core::template::Addressable;
use noroshi_core::time::Span;
use serde_json::json;
use serde_json::value::RawValue;

use crate::caps::Usages;
use crate::commit::Tx;
use crate::sql::args;
use crate::{Error, Refusal, Result, Store, accept, templates, users};

const USUAL_RATE: Cap = Cap { limit: 10, per: Span::minutes(1), channels: None };

pub struct ClientSend {
    pub template: String,
    /// A user id or a topic. The default is the sender.
    pub to: Option<To>,
    pub data: Option<Box<RawValue>>,
}

pub enum ClientRefusal {
    /// Also for a template that does not exist.
    TemplateNotOpen,
    RecipientNotAllowed,
    /// For this long.
    TooMany(Span),
    Refused(Refusal),
}

impl Store {
    pub async fn send_from_device(
        &self,
        me: Bearer,
        send: ClientSend,
    ) -> Result<Result<NotificationId, ClientRefusal>> {
        self.write_for(me.app, move |tx| send_within(tx, me, &send)).await
    }
}

fn send_within(
    tx: &mut Tx,
    me: Bearer,
    ClientSend { template, to, data }: &ClientSend,
) -> Result<Result<NotificationId, ClientRefusal>> {
    let current = templates::current(tx.db, tx.node, [(me.app, &**template)])?;
    let Some(rule) =
        current.get(me.app, template).ok().and_then(|(stencil, _)| stencil.template.source.clients.as_ref())
    else {
        return Ok(Err(ClientRefusal::TemplateNotOpen));
    };
    let profile = users::profiles(tx.db, [me.user])?.remove(&me.user).unwrap_or_default();
    let sender = Sender { id: profile.id.unwrap_or_default(), name: profile.name.flatten() };
    let is_member =
        "SELECT EXISTS (SELECT 1 FROM topic_members WHERE app_id = $1 AND topic = $2 AND user_key = $3)";
    let own = To::Id(sender.id.clone());
    let allowed = match to.as_ref().unwrap_or(&own) {
        To::Id(id) => {
            rule.to.contains(&Addressable::Users) || *id == sender.id && rule.to.contains(&Addressable::Own)
        }
        To::Topic { topic } => {
            rule.to.contains(&Addressable::Topics)
                && tx.db.scalar(is_member, &args![me.app, topic, me.user])?
        }
        To::Profile(_) | To::List(_) | To::Imported { .. } | To::Everyone { .. } => false,
    };
    if !allowed {
        return Ok(Err(ClientRefusal::RecipientNotAllowed));
    }
    // Failed sends count too, so that user ids cannot be guessed at speed. No category has this name.
    let (scope, mut usages) = (format!("\u{1f}{template}"), Usages::lock(tx, [me.user].into())?);
    let rate = Cap { channels: None, ..rule.rate.clone().unwrap_or(USUAL_RATE) };
    if let Some(Err(until)) =
        usages.of(me.user).map(|usage| usage.admit([(&*scope, &rate)].into_iter(), Channel::Desktop, tx.now))
    {
        return Ok(Err(ClientRefusal::TooMany(until - tx.now)));
    }
    usages.save(tx)?;
    let publish = json!({"to": to.as_ref().unwrap_or(&own), "template": template, "category": rule.category});
    let publish: Publish = serde_json::from_value(publish).map_err(Error::unreadable)?;
    let answer = match (Publish { data: data.clone(), sender: Some(sender), ..publish }).into_draft(tx.now) {
        Ok(draft) => accept::within(tx, [(me.app, draft)])?.remove(0),
        Err(fault) => Err(Refusal::Invalid(fault)),
    };
    Ok(answer.map_err(ClientRefusal::Refused))
}
