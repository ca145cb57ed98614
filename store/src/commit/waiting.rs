//! Jobs that wait for a transaction, by kind and by share.

use std::any::{Any, TypeId};
use std::collections::{BTreeMap, VecDeque};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{Job, Rank, Share, Tx};
use crate::{Error, Result};

type Reply<J> = Option<oneshot::Sender<Result<<J as Job>::Output>>>;

#[derive(Default)]
pub(super) struct Waiting(BTreeMap<(Rank, TypeId), Box<dyn AnyKind>>);

impl Waiting {
    pub(super) fn push<J: Job>(&mut self, job: J, reply: Reply<J>) -> Result<()> {
        let kind = self.kind::<J>();
        if kind.shares.get(&job.share()).is_some_and(|line| line.weight >= J::LIMIT) {
            return Err(Error::ShareFull);
        }
        if job.share().can_wait && kind.weight >= J::LIMIT * 3 || kind.weight >= J::LIMIT * 4 {
            return Err(Error::Overloaded);
        }
        kind.line_for(&job).push_back((job, reply));
        Ok(())
    }

    /// The next transaction's worth of each kind.
    pub(super) fn take(&mut self) -> Vec<Box<dyn Group>> {
        self.0.values_mut().filter_map(|kind| kind.take()).collect()
    }

    fn kind<J: Job>(&mut self) -> &mut Kind<J> {
        let empty =
            || Box::new(Kind::<J> { shares: BTreeMap::new(), turns: Default::default(), weight: 0 }) as _;
        let kind: &mut dyn Any = self.0.entry((J::RANK, TypeId::of::<J>())).or_insert_with(empty).as_mut();
        kind.downcast_mut().expect("kinds are filed under their own type")
    }
}

trait AnyKind: Any + Send {
    fn take(&mut self) -> Option<Box<dyn Group>>;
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

    fn push(waiting: &mut Waiting, app: i64, can_wait: bool) -> Result<()> {
        waiting.push(Probe(Share { can_wait, app: AppId(app) }), None)
    }

    #[test]
    fn a_greedy_app_is_refused_and_others_take_turns_with_it() {
        let mut waiting = Waiting::default();
        (0..3).for_each(|_| push(&mut waiting, 1, true).unwrap());
        assert!(matches!(push(&mut waiting, 1, true), Err(Error::ShareFull)));
        push(&mut waiting, 2, true).unwrap();
        let order: Vec<_> =
            std::iter::from_fn(|| waiting.kind::<Probe>().next(1)).map(|(job, _)| job.0.app.0).collect();
        assert_eq!(order, [1, 2, 1, 1]);
    }

    #[test]
    fn room_is_kept_for_urgent_work() {
        let mut waiting = Waiting::default();
        (0..9).for_each(|app| push(&mut waiting, app, true).unwrap());
        assert!(matches!(push(&mut waiting, 9, true), Err(Error::Overloaded)));
        push(&mut waiting, 9, false).unwrap();
        waiting.take();
        assert_eq!((waiting.kind::<Probe>().turns[0].len(), waiting.kind::<Probe>().weight), (0, 6));
    }
}
