//! Giving notifications their recipients, each with the first legs of the route already taken.

use noroshi_core::channel::{Outlet, Queue};
use noroshi_core::delivery::Reason;
use noroshi_core::id::UserKey;
use noroshi_core::input::Checked;
use noroshi_core::progress::{Progress, Reach, Situation};
use noroshi_core::standing::Standing;

use crate::Result;
use crate::cancel::{self, Replacement};
use crate::categories::Categories;
use crate::commit::Tx;
use crate::log::{self, Head};
use crate::mover::Mover;
use crate::recipients::turns_text;
use crate::sql::args;

pub(crate) struct Intake<'a> {
    pub(crate) head: Head<'a>,
    pub(crate) collapse_key: Option<&'a str>,
    pub(crate) newcomers: Vec<Newcomer<'a>>,
}

pub(crate) struct Newcomer<'a> {
    pub(crate) user: UserKey,
    pub(crate) reach: &'a Reach,
    /// What the template gave for their inbox, if there is one.
    pub(crate) own: Option<&'a Checked<String>>,
}

pub(crate) fn enrol(tx: &mut Tx, categories: &Categories, intakes: &[Intake]) -> Result<()> {
    let mut mover = Mover::new(
        tx,
        categories,
        intakes.iter().flat_map(|it| it.newcomers.iter().map(|new| (it.head, new.user))),
    )?;
    let (mut rows, mut replacements) = (Vec::with_capacity(intakes.len()), Vec::new());
    for Intake { head, collapse_key, newcomers } in intakes {
        // The clock may have been corrected since the draft was made; "now" must not become "later".
        let (now, mut shown) = (tx.now.max(head.created_at), Vec::new());
        for &Newcomer { user, reach, own } in newcomers {
            let (content, fault) =
                (own.and_then(|own| own.as_deref().ok()), own.and_then(|own| own.as_ref().err()));
            let mut standing = Standing::default();
            if fault.is_some() {
                standing.progress.withdraw(Reason::TemplateError, now);
            }
            let situation = Situation {
                now,
                reach: Some(reach),
                prospects: Default::default(),
                excused_until: None,
                limits: Default::default(),
            };
            shown.extend(
                mover.advance(head, user, &mut standing.progress, situation).then_some((user, content)),
            );
            tx.journal.recipient(head.series, user, head.plan, None, &standing);
            let collapse_key = collapse_key.filter(|_| user.is_user() && fault.is_none());
            replacements.extend(collapse_key.map(|key| Replacement {
                user,
                key,
                by: head.series.id,
                started: !standing.progress.turns.is_empty(),
            }));
            rows.push((
                head,
                user,
                turns_text(&standing.progress),
                standing.progress,
                collapse_key,
                content,
                fault.map(ToString::to_string),
            ));
        }
        log::show(tx, head, shown);
    }
    tx.db.execute_each(
        "INSERT INTO recipients {VALUES notification_id, user_key, queue, turns, inbox, resends, start_at, due_at, ended, ended_at, collapse_key, content, fault}",
        rows.iter().map(|(head, user, turns, progress, collapse_key, content, fault)| {
            let (&Progress { inbox, resends, start, due, .. }, (reason, ended_at)) = (progress, progress.ended.unzip());
            let queue = Queue::new(head.series.app, Outlet::Desktop, head.plan.lane());
            args![head.series.id, *user, queue, turns, inbox, resends, start, due, reason, ended_at, *collapse_key, *content, fault.as_ref()]
        }),
    )?;
    mover.save(tx)?;
    cancel::replace(tx, replacements)
}
