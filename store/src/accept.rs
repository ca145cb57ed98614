//! Accepting publishes: each is stored whole, with its first legs already taken, or not at all.

mod judge;

use noroshi_core::broadcast::Group;
use noroshi_core::channel::{Lane, Outlet};
use noroshi_core::id::{AppId, NotificationId, UserKey};
use noroshi_core::input::Invalid;
use noroshi_core::publish::{Audience, Draft, Idempotency, MAX_RECIPIENTS};
use noroshi_core::sensitive;

pub(crate) use self::judge::Admitted;
use self::judge::Judge;
use crate::categories::Categories;
use crate::commit::{Job, Rank, Share, Tx};
use crate::enrol::{Intake, Newcomer, enrol};
use crate::idempotency::Keys;
use crate::sql::args;
use crate::{Result, Store, broadcasts, log, reach, users};

#[derive(Debug, Clone, PartialEq)]
pub enum Refusal {
    UnknownUsers(Vec<String>),
    UnknownTemplate(String),
    UnknownList(String),
    /// Its template cannot be rendered.
    Invalid(Invalid),
    /// The idempotency key belongs to a different request.
    KeyReused,
    /// Too much of this app's work is waiting for that outlet's providers.
    BacklogFull(Outlet),
    /// It is a schedule's run, and nobody's turn.
    Nobody,
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        const NAMED: usize = 20;
        match self {
            Self::UnknownUsers(ids) if ids.len() > NAMED => {
                write!(f, "unknown user: {} and {} more", ids[..NAMED].join(", "), ids.len() - NAMED)
            }
            Self::UnknownUsers(ids) => write!(f, "unknown user: {}", ids.join(", ")),
            Self::UnknownTemplate(name) => write!(f, "unknown template: {name}"),
            Self::UnknownList(name) => write!(f, "unknown list: {name}"),
            Self::Invalid(fault) => fault.fmt(f),
            Self::KeyReused => f.write_str("this idempotency key was used for a different request"),
            Self::BacklogFull(outlet) => {
                write!(f, "too many of this app's {outlet} messages are waiting for a provider")
            }
            Self::Nobody => f.write_str("it has no recipient"),
        }
    }
}

pub(crate) type Answer = Result<NotificationId, Refusal>;
/// An answer for each draft, unless the request was refused as a whole.
pub type Accepted = Result<Vec<Answer>, Refusal>;

impl Store {
    /// `key` covers the request as a whole; each draft has a key of its own besides.
    pub async fn accept(&self, app: AppId, drafts: Vec<Draft>, key: Option<Idempotency>) -> Result<Accepted> {
        let size = |draft: &Draft| draft.content.len() + draft.extras.as_ref().map_or(0, String::len);
        // The drafts of a relayed mail share it.
        let mail = drafts
            .first()
            .and_then(|draft| draft.original.as_ref())
            .map_or(0, |mail| mail.bytes.len() / 16_384);
        let weight =
            mail + drafts.iter().map(|draft| draft.audience.recipients() + size(draft) / 4096).sum::<usize>();
        let can_wait = drafts.iter().any(|draft| draft.plan.lane() != Lane::Urgent);
        let fans_out = drafts.iter().any(|draft| draft.plan.marks.fans_out);
        let accepted = self.commit(Accept { share: Share { can_wait, app }, weight, drafts, key }).await;
        if fans_out {
            self.0.new_broadcast.notify_one();
        }
        accepted
    }

    /// Waits until this process has accepted one. Other processes' are found by looking.
    pub async fn new_broadcast(&self) {
        self.0.new_broadcast.notified().await
    }
}

/// Accepts drafts as part of another transition.
pub(crate) fn within(tx: &mut Tx, drafts: impl IntoIterator<Item = (AppId, Draft)>) -> Result<Vec<Answer>> {
    let job = |(app, draft)| Accept {
        share: Share { can_wait: false, app },
        weight: 1,
        drafts: vec![draft],
        key: None,
    };
    let answers = Accept::run(tx, &Vec::from_iter(drafts.into_iter().map(job)))?;
    Ok(answers.into_iter().map(|answers| answers?.remove(0)).collect())
}

/// Why the draft would be refused, if it would.
pub(crate) fn refusal(tx: &mut Tx, app: AppId, draft: &Draft) -> Result<Option<Refusal>> {
    let category = draft.category.as_deref();
    let (categories, found) = (
        Categories::load(tx.db, [(app, category)])?,
        reach::by_id(tx.db, draft.audience.users().iter().map(|user| (app, &*user.id, category)))?,
    );
    Ok(Judge::new(tx, std::iter::once((app, draft)), &categories, &found)?.admit(tx, app, draft).err())
}

struct Accept {
    share: Share,
    weight: usize,
    drafts: Vec<Draft>,
    key: Option<Idempotency>,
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
        let categories =
            Categories::load(tx.db, drafts().map(|(app, draft)| (app, draft.category.as_deref())))?;
        let mut found = reach::by_id(tx.db, addressees())?;
        let mut judge = Judge::new(tx, drafts(), &categories, &found)?;
        let answers = jobs
            .iter()
            .map(|job| judge.request(tx, job.share.app, &job.drafts, job.key.as_ref(), &mut keys))
            .collect::<Result<_>>()?;
        let admitted = judge.admitted;

        let profiles = admitted.iter().flat_map(|it| {
            it.draft
                .audience
                .users()
                .iter()
                .filter_map(|user| Some((it.app, &*user.id, user.profile.as_deref()?)))
        });
        let profiles: Vec<_> = profiles.collect();
        if !profiles.is_empty() {
            users::upsert(tx, profiles)?;
            found = reach::by_id(tx.db, addressees())?;
        }
        keys.save(tx)?;
        insert_notifications(tx, &admitted)?;
        crate::mails::insert(tx, &admitted)?;
        admitted.iter().for_each(|it| tx.journal.accepted(it.app, it.id));
        broadcasts::begin(tx, admitted.iter().filter(|it| it.plan.marks.fans_out))?;
        insert_recipients(tx, &categories, &admitted, &found)?;
        Ok(answers)
    }

    fn share(&self) -> Share {
        self.share
    }

    fn weight(&self) -> usize {
        self.weight
    }
}

fn insert_notifications(tx: &mut Tx, admitted: &[Admitted]) -> Result<()> {
    let routes: Vec<_> = admitted.iter().map(|it| it.plan.route.to_string()).collect();
    tx.db.execute_each(
        "INSERT INTO notifications {VALUES id, app_id, created_at, start_at, expires_at, priority, silent, marks, route, category,
             topic, template, template_id, layout_id, bare_email, bare_phone, content, extras, erase_at, list_id}",
        admitted.iter().zip(&routes).map(|(&Admitted { id, app, draft, ref plan, versions, list, .. }, route)| {
            let (email, phone, topic) = match &draft.audience {
                Audience::Bare(address) => (address.email.as_ref(), address.phone.as_ref(), None),
                Audience::Group(Group::Topic(topic)) => (None, None, Some(topic)),
                Audience::Users(_) | Audience::Group(_) => (None, None, None),
            };
            let Draft { created_at, category, content, extras, template, .. } = draft;
            let erase_at = plan.marks.sensitive.then(|| sensitive::next_look(plan.start, *created_at));
            let (name, template, layout) = (template.as_ref().map(|(name, _)| name), versions.map(|it| it.template), versions.and_then(|it| it.layout));
            args![id, app, *created_at, plan.start, plan.expires, plan.priority, plan.silent, plan.marks.bits(), route, category.as_ref(), topic, name, template, layout, email, phone, content, extras.as_ref(), erase_at, list]
        }),
    )
}

fn insert_recipients(
    tx: &mut Tx,
    categories: &Categories,
    admitted: &[Admitted],
    found: &reach::Found,
) -> Result<()> {
    let bare = |it: &Admitted| {
        if let Audience::Bare(address) = &it.draft.audience {
            Some((UserKey::NOBODY, log::bare_reach(address)))
        } else {
            None
        }
    };
    let bare: Vec<_> = admitted.iter().map(bare).collect();
    let intakes = admitted.iter().zip(&bare).map(|(it, bare)| {
        let newcomers = it.chosen.iter().filter_map(|(position, own)| {
            let (user, reach) = position.map_or(bare, |position| &found[position]).as_ref()?;
            Some(Newcomer { user: *user, reach, own: own.as_ref() })
        });
        Intake {
            head: it.head(),
            collapse_key: it.draft.collapse_key.as_deref(),
            newcomers: newcomers.collect(),
        }
    });
    enrol(tx, categories, &Vec::from_iter(intakes))
}
