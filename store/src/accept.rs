//! Accepting publishes: each is stored whole, with its first legs already taken, or not at all.

use std::collections::HashSet;

use noroshi_core::channel::{Lane, Outlet, Queue};
use noroshi_core::id::{AppId, NotificationId, UserKey};
use noroshi_core::progress::{Progress, Prospects, Reach, Situation};
use noroshi_core::publish::{Audience, Draft, Idempotency, MAX_RECIPIENTS};
use noroshi_core::sensitive;

use crate::cancel::{self, Replacement};
use crate::commit::{Job, Rank, Share, Tx};
use crate::idempotency::Keys;
use crate::log::{self, NewDeliveries};
use crate::sql::args;
use crate::{Result, Store, reach, users};

#[derive(Debug, Clone, PartialEq)]
pub enum Refusal {
    UnknownUsers(Vec<String>),
    /// The idempotency key belongs to a different request.
    KeyReused,
    /// Too much of this app's work is waiting for that outlet's providers.
    BacklogFull(Outlet),
}

/// An answer for each draft, unless the request was refused as a whole.
pub type Accepted = Result<Vec<Result<NotificationId, Refusal>>, Refusal>;

impl Store {
    /// `key` covers the request as a whole; each draft has a key of its own besides.
    pub async fn accept(&self, app: AppId, drafts: Vec<Draft>, key: Option<Idempotency>) -> Result<Accepted> {
        let size = |draft: &Draft| draft.content.len() + draft.extras.as_ref().map_or(0, String::len);
        let weight = drafts.iter().map(|draft| draft.audience.recipients() + size(draft) / 4096).sum();
        let can_wait = drafts.iter().any(|draft| draft.plan.priority.lane() != Lane::Urgent);
        self.commit(Accept { share: Share { can_wait, app }, weight, drafts, key }).await
    }
}

/// Accepts one draft as part of another transition.
pub(crate) fn within(tx: &mut Tx, app: AppId, draft: Draft) -> Result<Result<NotificationId, Refusal>> {
    let job = Accept { share: Share { can_wait: false, app }, weight: 1, drafts: vec![draft], key: None };
    Ok(Accept::run(tx, &[job])?.remove(0).and_then(|mut answers| answers.remove(0)))
}

struct Accept {
    share: Share,
    weight: usize,
    drafts: Vec<Draft>,
    key: Option<Idempotency>,
}

/// A draft that will be stored, and where its users are in the lookup.
struct Admitted<'a> {
    id: NotificationId,
    app: AppId,
    draft: &'a Draft,
    users: std::ops::Range<usize>,
}

impl Job for Accept {
    type Output = Accepted;

    const RANK: Rank = Rank::Accepts;
    const BATCH: usize = 1024;
    const LIMIT: usize = 2 * MAX_RECIPIENTS;

    fn run(tx: &mut Tx, jobs: &[Self]) -> Result<Vec<Accepted>> {
        let drafts = || jobs.iter().flat_map(|job| job.drafts.iter().map(|draft| (job.share.app, draft)));
        let addressees = || {
            drafts().flat_map(|(app, draft)| {
                draft.audience.users().iter().map(move |user| (app, &*user.id, draft.category.as_deref()))
            })
        };
        let request_keys = jobs.iter().filter_map(|job| Some((job.share.app, job.key.as_ref()?)));
        let mut keys = Keys::load(
            tx,
            request_keys.chain(drafts().filter_map(|(app, draft)| Some((app, draft.idempotency.as_ref()?)))),
        )?;
        let mut found = reach::by_id(tx.db, addressees())?;

        let (answers, admitted) = admit(tx, jobs, &mut keys, &found);
        let profiles: Vec<_> = admitted
            .iter()
            .flat_map(|it| {
                it.draft
                    .audience
                    .users()
                    .iter()
                    .filter_map(|user| Some((it.app, &*user.id, user.profile.as_deref()?)))
            })
            .collect();
        if !profiles.is_empty() {
            users::upsert(tx, profiles)?;
            found = reach::by_id(tx.db, addressees())?;
        }
        keys.save(tx)?;
        insert_notifications(tx, &admitted)?;
        insert_recipients(tx, &admitted, &found)?;
        Ok(answers)
    }

    fn share(&self) -> Share {
        self.share
    }

    fn weight(&self) -> usize {
        self.weight
    }
}

/// Decides each draft's answer, in order, as if it had a transaction to itself.
fn admit<'a>(
    tx: &Tx,
    jobs: &'a [Accept],
    keys: &mut Keys<'a>,
    found: &reach::Found,
) -> (Vec<Accepted>, Vec<Admitted<'a>>) {
    let full = tx.node.full_queues.read();
    let (mut admitted, mut created, mut position) = (Vec::new(), HashSet::new(), 0);
    let mut answers = Vec::with_capacity(jobs.len());
    for job in jobs {
        let app = job.share.app;
        let request = job.key.as_ref().map(|key| (key, keys.answer(app, key)));
        let mut items = Vec::with_capacity(job.drafts.len());
        for draft in &job.drafts {
            let addressees = draft.audience.users();
            let users = position..position + addressees.len();
            position = users.end;
            if matches!(request, Some((_, Some(Err(_))))) {
                continue;
            }
            let unknown: Vec<_> = (addressees.iter().zip(&found[users.clone()]))
                .filter(|(user, found)| {
                    found.is_none() && user.profile.is_none() && !created.contains(&(app, &user.id))
                })
                .map(|(user, _)| user.id.clone())
                .collect();
            let blocked = |outlet: &Outlet| {
                full.contains(&Queue::new(app, *outlet, draft.plan.priority.lane()))
                    && draft.plan.route.uses(outlet.channel())
            };
            items.push(
                if let Some(answer) = draft.idempotency.as_ref().and_then(|key| keys.answer(app, key)) {
                    answer
                } else if !unknown.is_empty() {
                    Err(Refusal::UnknownUsers(unknown))
                } else if let Some(outlet) = Outlet::external().find(blocked) {
                    Err(Refusal::BacklogFull(outlet))
                } else {
                    let id = NotificationId(tx.mint());
                    draft.idempotency.iter().for_each(|key| keys.remember(app, key, id));
                    created.extend(
                        addressees.iter().filter(|user| user.profile.is_some()).map(|user| (app, &user.id)),
                    );
                    admitted.push(Admitted { id, app, draft, users });
                    Ok(id)
                },
            );
        }
        answers.push(match request {
            Some((_, Some(Err(refusal)))) => Err(refusal),
            Some((key, None)) => {
                keys.remember(app, key, NotificationId(0));
                Ok(items)
            }
            _ => Ok(items),
        });
    }
    (answers, admitted)
}

fn insert_notifications(tx: &mut Tx, admitted: &[Admitted]) -> Result<()> {
    let routes: Vec<_> = admitted.iter().map(|it| it.draft.plan.route.to_string()).collect();
    tx.db.execute_each(
        "INSERT INTO notifications {VALUES id, app_id, created_at, start_at, expires_at, priority, silent, route, category, bare_email, bare_phone, content, extras, sensitive, erase_at}",
        admitted.iter().zip(&routes).map(|(&Admitted { id, app, draft, .. }, route)| {
            let (email, phone) = match &draft.audience {
                Audience::Bare(address) => (address.email.as_ref(), address.phone.as_ref()),
                Audience::Users(_) => (None, None),
            };
            let Draft { plan, created_at, category, content, extras, .. } = draft;
            let erase_at = draft.sensitive.then(|| sensitive::next_look(plan.start, *created_at));
            args![id, app, *created_at, plan.start, plan.expires, plan.priority, plan.silent, route, category.as_ref(), email, phone, content, extras.as_ref(), draft.sensitive, erase_at]
        }),
    )
}

fn insert_recipients(tx: &mut Tx, admitted: &[Admitted], found: &reach::Found) -> Result<()> {
    let mut recipients = Vec::with_capacity(found.len());
    let mut deliveries = NewDeliveries::default();
    let mut replacements = Vec::new();
    for it @ &Admitted { id, app, draft, .. } in admitted {
        let bare: Option<(UserKey, Reach)> = match &draft.audience {
            Audience::Bare(address) => Some((UserKey::NOBODY, log::bare_reach(address))),
            Audience::Users(_) => None,
        };
        // The clock may have been corrected since the draft was made; "now" must not become "later".
        let now = tx.now.max(draft.created_at).min(draft.plan.start);
        let mut shown_to = Vec::new();
        for &(user, ref reach) in found[it.users.clone()].iter().flatten().chain(&bare) {
            let mut progress = Progress::default();
            let situation =
                Situation { now, reach: Some(reach), prospects: Prospects::default(), excused_until: None };
            let effects = progress.advance(&draft.plan, situation);
            shown_to.extend(effects.show.then_some(user));
            deliveries.add(app, draft.plan.priority.lane(), id, user, effects.deliveries);
            let collapse_key = draft.collapse_key.as_deref().filter(|_| user != UserKey::NOBODY);
            replacements.extend(collapse_key.map(|key| Replacement {
                user,
                key,
                by: id,
                started: now >= draft.plan.start,
            }));
            recipients.push((it, user, log::turns_text(&progress), progress, collapse_key));
        }
        log::show(tx, shown_to, id, draft.created_at, &draft.plan, &draft.content);
    }
    tx.db.execute_each(
        "INSERT INTO recipients {VALUES notification_id, user_key, queue, turns, inbox, resends, outlives_ack, due_at, collapse_key}",
        recipients.iter().map(|(it, user, turns, progress, collapse_key)| {
            let (plan, &Progress { inbox, resends, due, .. }) = (&it.draft.plan, progress);
            let queue = Queue::new(it.app, Outlet::Desktop, plan.priority.lane());
            args![it.id, *user, queue, turns, inbox, resends, progress.outlives_ack(plan), due, *collapse_key]
        }),
    )?;
    deliveries.save(tx)?;
    cancel::replace(tx, replacements)
}
