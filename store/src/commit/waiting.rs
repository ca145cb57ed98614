//! Jobs that wait for a transaction, by kind and by share.

use std::any::{Any, TypeId};
use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeInclusive;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::{Job, LINGER, Rank, Share, Tx};
use crate::{Error, Result};

type Reply<J> = Option<oneshot::Sender<Result<<J as Job>::Output>>>;

#[derive(Default)]
pub(super) struct Waiting {
    kinds: BTreeMap<(Rank, TypeId), Box<dyn AnyKind>>,
    /// Set while the only reports that wait may linger.
    pub(super) linger_until: Option<Instant>,
}

impl Waiting {
    /// Says whether the writer must hear of it.
    pub(super) fn push<J: Job>(&mut self, job: J, reply: Reply<J>) -> Result<bool> {
        let kind = self.kind::<J>();
        if kind.shares.get(&job.share()).is_some_and(|line| line.weight >= J::LIMIT) {
            return Err(Error::ShareFull);
        }
        if job.share().can_wait && kind.weight >= J::LIMIT * 3 || kind.weight >= J::LIMIT * 4 {
            return Err(Error::Overloaded);
        }
        let (is_first, may_linger) = (kind.weight == 0, job.may_linger() && kind.weight < J::BATCH);
        kind.line_for(&job).push_back((job, reply));
        if J::RANK == Rank::Reports {
            let starts = may_linger
                && is_first
                && self.weight_of(Rank::Reports..=Rank::Reports) == self.kind::<J>().weight;
            self.linger_until =
                self.linger_until.filter(|_| may_linger).or_else(|| starts.then(|| Instant::now() + LINGER));
        }
        Ok(is_first || !may_linger)
    }

    /// The next transaction's worth of each kind. Lingering reports let only accepts go ahead, since all else may depend on them.
    pub(super) fn take(&mut self, now: Instant) -> Vec<Box<dyn Group>> {
        let all_else =
            self.weight_of(Rank::Connections..=Rank::Other) - self.weight_of(Rank::Accepts..=Rank::Accepts);
        self.linger_until.take_if(|&mut until| until <= now || all_else > 0);
        let ready = self
            .kinds
            .iter_mut()
            .filter(|((rank, _), _)| *rank != Rank::Reports || self.linger_until.is_none());
        ready.filter_map(|(_, kind)| kind.take()).collect()
    }

    fn weight_of(&self, ranks: RangeInclusive<Rank>) -> usize {
        self.kinds.iter().filter(|((rank, _), _)| ranks.contains(rank)).map(|(_, kind)| kind.weight()).sum()
    }

    fn kind<J: Job>(&mut self) -> &mut Kind<J> {
        let empty =
            || Box::new(Kind::<J> { shares: BTreeMap::new(), turns: Default::default(), weight: 0 }) as _;
        let kind: &mut dyn Any =
            self.kinds.entry((J::RANK, TypeId::of::<J>())).or_insert_with(empty).as_mut();
        kind.downcast_mut().expect("kinds are filed under their own type")
    }
}

trait AnyKind: Any + Send {
    fn take(&mut self) -> Option<Box<dyn Group>>;
    fn weight(&self) -> usize;
}

struct Kind<J: Job> {
    shares: BTreeMap<Share, Line<J>>,
    /// The shares with work, in the order of their next turn: the urgent ones, then the others.
    turns: [VecDeque<Share>; 2],
    weight: usize,
}

struct Line<J: Job> {
    jobs: VecDeque<(J, Reply<J>)>,
    weight: usize,
}

impl<J: Job> Kind<J> {
    /// Counts the job in, and gives the line to put it on.
    fn line_for(&mut self, job: &J) -> &mut VecDeque<(J, Reply<J>)> {
        let share = job.share();
        let line = self.shares.entry(share).or_insert_with(|| {
            self.turns[usize::from(share.can_wait)].push_back(share);
            Line { jobs: VecDeque::new(), weight: 0 }
        });
        line.weight += job.weight();
        self.weight += job.weight();
        &mut line.jobs
    }

    fn next(&mut self, class: usize) -> Option<(J, Reply<J>)> {
        let share = self.turns[class].pop_front()?;
        let line = self.shares.get_mut(&share)?;
        let (job, reply) = line.jobs.pop_front()?;
        line.weight -= job.weight();
        self.weight -= job.weight();
        if line.jobs.is_empty() {
            self.shares.remove(&share);
        } else {
            self.turns[class].push_back(share);
        }
        Some((job, reply))
    }
}

impl<J: Job> AnyKind for Kind<J> {
    fn weight(&self) -> usize {
        self.weight
    }

    fn take(&mut self) -> Option<Box<dyn Group>> {
        let mut batch = Batch::<J> { jobs: Vec::new(), replies: Vec::new(), outputs: Vec::new() };
        let mut weight = 0;
        for class in 0..self.turns.len() {
            // At least one of each class, so that a flood of urgent work cannot stop the rest.
            while let Some((job, reply)) = self.next(class) {
                weight += job.weight();
                batch.jobs.push(job);
                batch.replies.push(reply);
                if weight >= J::BATCH {
                    break;
                }
            }
        }
        (!batch.jobs.is_empty()).then(|| Box::new(batch) as _)
    }
}

/// Jobs of one kind in one transaction.
pub(super) trait Group: Send {
    fn run(&mut self, tx: &mut Tx) -> Result<()>;
    /// Splits off the later half, unless there is only one job.
    fn halve(&mut self) -> Option<Box<dyn Group>>;
    fn finish(self: Box<Self>, result: &Result<()>, waiting: &Mutex<Waiting>);
}

struct Batch<J: Job> {
    jobs: Vec<J>,
    replies: Vec<Reply<J>>,
    outputs: Vec<J::Output>,
}

impl<J: Job> Group for Batch<J> {
    fn run(&mut self, tx: &mut Tx) -> Result<()> {
        self.outputs = J::run(tx, &self.jobs)?;
        Ok(())
    }

    fn halve(&mut self) -> Option<Box<dyn Group>> {
        let middle = Some(self.jobs.len() / 2).filter(|&middle| middle > 0)?;
        let (jobs, replies) = (self.jobs.split_off(middle), self.replies.split_off(middle));
        Some(Box::new(Self { jobs, replies, outputs: Vec::new() }))
    }

    fn finish(self: Box<Self>, result: &Result<()>, waiting: &Mutex<Waiting>) {
        match result {
            Ok(()) => {
                for (reply, output) in self.replies.into_iter().zip(self.outputs) {
                    let _ = reply.map(|reply| reply.send(Ok(output)));
                }
            }
            Err(Error::Unavailable(_) | Error::Conflict(_)) if J::PERSISTS => {
                let mut waiting = waiting.lock();
                waiting.linger_until = None;
                for (job, reply) in self.jobs.into_iter().zip(self.replies).rev() {
                    waiting.kind::<J>().line_for(&job).push_front((job, reply));
                }
            }
            Err(error) => {
                for reply in self.replies.into_iter().flatten() {
                    let _ = reply.send(Err(error.clone()));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use noroshi_core::id::AppId;

    use super::*;

    struct Probe(Share);

    impl Job for Probe {
        type Output = ();

        const RANK: Rank = Rank::Other;
        const BATCH: usize = 4;
        const LIMIT: usize = 3;

        fn run(_: &mut Tx, jobs: &[Self]) -> Result<Vec<()>> {
            Ok(vec![(); jobs.len()])
        }

        fn share(&self) -> Share {
            self.0
        }
    }

    fn push(waiting: &mut Waiting, app: i64, can_wait: bool) -> Result<bool> {
        waiting.push(Probe(Share { can_wait, app: AppId(app) }), None)
    }

    #[test]
    fn a_greedy_app_is_refused_and_others_take_turns_with_it() {
        let mut waiting = Waiting::default();
        for _ in 0..3 {
            push(&mut waiting, 1, true).unwrap();
        }
        assert!(matches!(push(&mut waiting, 1, true), Err(Error::ShareFull)));
        push(&mut waiting, 2, true).unwrap();
        let order: Vec<_> =
            std::iter::from_fn(|| waiting.kind::<Probe>().next(1)).map(|(job, _)| job.0.app.0).collect();
        assert_eq!(order, [1, 2, 1, 1]);
    }

    #[test]
    fn an_ack_lingers_only_until_its_time_or_other_work() {
        struct Ack;
        impl Job for Ack {
            type Output = ();
            const RANK: Rank = Rank::Reports;
            const BATCH: usize = 4;
            const LIMIT: usize = 9;
            fn run(_: &mut Tx, _: &[Self]) -> Result<Vec<()>> {
                Ok(Vec::new())
            }
            fn may_linger(&self) -> bool {
                true
            }
        }
        let (mut waiting, start) = (Waiting::default(), Instant::now());
        assert!(waiting.push(Ack, None).unwrap() && !waiting.push(Ack, None).unwrap());
        assert_eq!((waiting.take(start).len(), waiting.take(Instant::now() + LINGER).len()), (0, 1));
        waiting.push(Ack, None).unwrap();
        push(&mut waiting, 1, true).unwrap();
        assert_eq!(waiting.take(start).len(), 2);
    }

    #[test]
    fn room_is_kept_for_urgent_work() {
        let mut waiting = Waiting::default();
        for app in 0..9 {
            push(&mut waiting, app, true).unwrap();
        }
        assert!(matches!(push(&mut waiting, 9, true), Err(Error::Overloaded)));
        push(&mut waiting, 9, false).unwrap();
        waiting.take(Instant::now());
        assert_eq!((waiting.kind::<Probe>().turns[0].len(), waiting.kind::<Probe>().weight), (0, 6));
    }
}
