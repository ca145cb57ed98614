//! Decides each draft's answer, in order, as if it had a transaction to itself.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::HashMap;

use noroshi_core::broadcast::Group;
use noroshi_core::channel::{Outlet, Queue};
use noroshi_core::content::Extras;
use noroshi_core::id::{AppId, ListId, NotificationId, UserKey};
use noroshi_core::import::Layout;
use noroshi_core::input::{Checked, Invalid};
use noroshi_core::progress::Plan;
use noroshi_core::publish::{Addressee, Audience, Draft, Idempotency, Zones};
use noroshi_core::template::{FUEL_PER_REQUEST, Facts, Stencil};
use noroshi_core::user::Profile;

use super::{Accepted, Answer, Refusal};
use crate::categories::Categories;
use crate::commit::Tx;
use crate::idempotency::Keys;
use crate::log::{Head, Notification, Series};
use crate::templates::{self, Versions};
use crate::{Result, jobs, lists, reach, users};

pub(super) struct Judge<'a, 'f> {
    pub(super) admitted: Vec<Admitted<'a>>,
    categories: &'f Categories,
    templates: templates::Current<'a>,
    /// For every addressee of every draft, in order, and where the next draft's begin.
    found: &'f reach::Found,
    position: usize,
    profiles: HashMap<UserKey, Profile>,
    lists: HashMap<(AppId, &'a str), Option<(ListId, Layout)>>,
    /// Of those that broadcasts are to tell when they end, the ones that cannot be reached.
    untellable: HashMap<(AppId, &'a str), Invalid>,
    /// What earlier drafts are about to make of users.
    changed: HashMap<(AppId, &'a str), Vec<&'a Profile>>,
    fuel: Cell<u64>,
}

/// A draft that will be stored.
pub(crate) struct Admitted<'a> {
    pub(crate) id: NotificationId,
    pub(crate) app: AppId,
    pub(crate) draft: &'a Draft,
    pub(crate) list: Option<ListId>,
    /// With what its category adds.
    pub(crate) plan: Cow<'a, Plan>,
    pub(super) versions: Option<Versions>,
    pub(super) chosen: Chosen,
}

/// Each recipient's place in the lookup, unless it is a bare address, and their own text.
type Chosen = Vec<(Option<usize>, Option<Checked<String>>)>;

impl Admitted<'_> {
    pub(super) fn head(&self) -> Head<'_> {
        let Draft { category, template, created_at, content, .. } = self.draft;
        let series = Series {
            id: self.id,
            app: self.app,
            category: category.as_deref(),
            template: template.as_ref().map(|(name, _)| &**name),
        };
        Head { series, created_at: *created_at, plan: &self.plan, content }
    }
}

impl<'a, 'f> Judge<'a, 'f> {
    pub(super) fn new(
        tx: &mut Tx,
        drafts: impl Iterator<Item = (AppId, &'a Draft)>,
        categories: &'f Categories,
        found: &'f reach::Found,
    ) -> Result<Self> {
        let (mut names, mut needed, mut position) = (Vec::new(), Vec::new(), 0);
        let (mut lists, mut untellable) = (HashMap::new(), HashMap::new());
        for (app, draft) in drafts {
            if let Audience::Group(Group::List(name)) = &draft.audience {
                lists.insert((app, &**name), lists::newest(tx.db, app, name)?);
            }
            if let Some(whom) = &draft.notify {
                untellable.extend(
                    jobs::notice::check(tx.db, app, whom)?.err().map(|fault| ((app, &**whom), fault)),
                );
            }
            let users = &found[position..][..draft.audience.users().len()];
            position += users.len();
            if let Some((name, _)) = &draft.template {
                names.push((app, &**name));
                needed.extend(users.iter().flatten().map(|&(user, _)| user));
            }
        }
        let (templates, profiles) =
            (templates::current(tx.db, tx.node, names)?, users::profiles(tx.db, needed)?);
        Ok(Self {
            admitted: Vec::new(),
            categories,
            templates,
            found,
            position: 0,
            profiles,
            lists,
            untellable,
            changed: HashMap::new(),
            fuel: Cell::new(0),
        })
    }

    pub(super) fn request(
        &mut self,
        tx: &mut Tx,
        app: AppId,
        drafts: &'a [Draft],
        key: Option<&'a Idempotency>,
        keys: &mut Keys<'a>,
    ) -> Result<Accepted> {
        match key.map(|key| (key, keys.answer(app, key))) {
            Some((_, Some(Err(refusal)))) => {
                self.position += drafts.iter().map(|draft| draft.audience.users().len()).sum::<usize>();
                return Ok(Err(refusal));
            }
            Some((key, None)) => keys.remember(app, key, NotificationId(0)),
            _ => {}
        }
        self.fuel.set(0);
        let mut answers = Vec::with_capacity(drafts.len());
        for draft in drafts {
            let earlier = draft.idempotency.as_ref().and_then(|key| keys.answer(app, key));
            let answer = match earlier {
                Some(answer) => answer,
                None if !self.has_anyone_in_turn(tx, app, draft)? => Err(Refusal::Nobody),
                None => self
                    .admit(tx, app, draft)
                    .inspect(|&id| draft.idempotency.iter().for_each(|key| keys.remember(app, key, id))),
            };
            self.position += draft.audience.users().len();
            answers.push(answer);
        }
        Ok(Ok(answers))
    }

    /// Saves most of the empty runs of a topic's schedule, without reading the topic.
    fn has_anyone_in_turn(&self, tx: &mut Tx, app: AppId, draft: &Draft) -> Result<bool> {
        match (&draft.audience, &draft.scheduled) {
            (Audience::Group(Group::Topic(_) | Group::Everyone), Some(Zones::Only(zones))) => {
                users::any_in_zones(tx.db, app, zones)
            }
            _ => Ok(true),
        }
    }

    pub(super) fn admit(&mut self, tx: &Tx, app: AppId, draft: &'a Draft) -> Answer {
        let mut plan = Cow::Borrowed(&draft.plan);
        if let Some(fault) = draft.notify.as_deref().and_then(|whom| self.untellable.get(&(app, whom))) {
            return Err(Refusal::Invalid(fault.clone()));
        }
        let list = match &draft.audience {
            Audience::Group(Group::List(name)) => {
                Some(self.lists[&(app, &**name)].as_ref().ok_or_else(|| Refusal::UnknownList(name.clone()))?)
            }
            _ => None,
        };
        if let Some(route) = list.and_then(|(_, layout)| layout.route()).filter(|_| draft.takes_route) {
            plan.to_mut().route = route;
        }
        self.categories
            .get(app, draft.category.as_deref())
            .into_iter()
            .for_each(|category| category.apply(plan.to_mut(), draft));
        let template = draft
            .template
            .as_ref()
            .map(|(name, facts)| {
                self.templates.get(app, name).map(|(stencil, versions)| (stencil, facts, versions))
            })
            .transpose()?;
        if let Some((stencil, facts, _)) = template.filter(|_| plan.marks.fans_out) {
            let facts = facts.for_row(list.map(|(_, layout)| layout.sample()).as_ref());
            stencil.check_for_many(&facts, &plan.route, &self.fuel).map_err(Refusal::Invalid)?;
        }
        let chosen = self.choose(app, draft, &plan, template.map(|(stencil, facts, _)| (stencil, facts)))?;
        // What a digest holds was accepted long ago.
        let blocked = |outlet: &Outlet| {
            !plan.marks.digest && tx.node.full_queues.read().contains(&Queue::new(app, *outlet, plan.lane()))
        };
        if let Some(outlet) =
            Outlet::external().filter(|outlet| plan.route.uses(outlet.channel())).find(blocked)
        {
            return Err(Refusal::BacklogFull(outlet));
        }
        for Addressee { id, profile } in draft.audience.users() {
            profile.iter().for_each(|profile| self.changed.entry((app, id)).or_default().push(profile));
        }
        let id = NotificationId(tx.mint());
        self.admitted.push(Admitted {
            id,
            app,
            draft,
            list: list.map(|&(id, _)| id),
            plan,
            versions: template.map(|(.., versions)| versions),
            chosen,
        });
        Ok(id)
    }

    fn choose(
        &self,
        app: AppId,
        draft: &Draft,
        plan: &Plan,
        template: Option<(&Stencil, &Facts)>,
    ) -> Result<Chosen, Refusal> {
        let render = |person: &Profile, has_push| {
            template.map(|(stencil, facts)| {
                stencil.for_recipient(facts, person, &plan.route, has_push, &self.fuel)
            })
        };
        let has_fuel = || match template.is_some() && self.fuel.get() > FUEL_PER_REQUEST {
            true => Err(Refusal::Invalid(Invalid::new(
                "template",
                "takes too many steps for this many recipients at once; send it to a topic",
            ))),
            false => Ok(()),
        };
        has_fuel()?;
        let users = match &draft.audience {
            Audience::Users(users) => users,
            Audience::Group(_) => return Ok(Vec::new()),
            Audience::Bare(_) => {
                let extras =
                    template.and_then(|_| Notification::parsed::<Extras>(draft.extras.as_deref()).ok());
                let own = render(&extras.and_then(|it| it.recipient).unwrap_or_default(), false);
                return Ok(vec![(None, own.transpose().map_err(Refusal::Invalid)?.map(Ok))]);
            }
        };
        let (mut chosen, mut unknown) = (Vec::with_capacity(users.len()), Vec::new());
        for (position, user) in (self.position..).zip(users) {
            let found = self.found[position].as_ref();
            let changes = self
                .changed
                .get(&(app, &*user.id))
                .into_iter()
                .flatten()
                .copied()
                .chain(user.profile.as_deref());
            if found.is_none() && changes.clone().next().is_none() {
                unknown.extend(draft.scheduled.is_none().then(|| user.id.clone()));
            } else if draft
                .scheduled
                .as_ref()
                .is_none_or(|zones| zones.include(found.and_then(|(_, reach)| reach.zone.as_deref())))
            {
                let own = template.and_then(|_| {
                    let stored = found
                        .and_then(|(key, _)| self.profiles.get(key))
                        .map_or_else(|| Cow::Owned(Profile::default()), Cow::Borrowed);
                    let person = changes.fold(stored, |person, change| Cow::Owned(person.patched(change)));
                    render(&person, found.is_some_and(|(_, reach)| !reach.push.is_empty()))
                });
                if let Some(Err(fault)) = own.as_ref().filter(|_| draft.scheduled.is_none()) {
                    return Err(Refusal::Invalid(Invalid {
                        problem: format!("{}, for the user {}", fault.problem, user.id),
                        ..fault.clone()
                    }));
                }
                has_fuel()?;
                chosen.push((Some(position), own));
            }
        }
        match (unknown.is_empty(), chosen.is_empty()) {
            (false, _) => Err(Refusal::UnknownUsers(unknown)),
            (_, true) => Err(Refusal::Nobody),
            _ => Ok(chosen),
        }
    }
}
