//! Threads that each own a connection and take work from one bounded queue.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use crate::sql::Db;
use crate::{Error, Location, Result};

const QUEUE_DEPTH: usize = 4096;

type Work = Box<dyn FnOnce(&mut Line) + Send>;

pub(crate) struct Pool(mpsc::Sender<Work>);

/// A connection that is made when first needed, and again after it fails.
pub(crate) struct Line {
    location: Location,
    db: Option<Db>,
}

impl Pool {
    pub(crate) fn new(name: &str, threads: usize, location: &Location) -> Self {
        let (sender, receiver) = mpsc::channel::<Work>(QUEUE_DEPTH);
        let receiver = Arc::new(Mutex::new(receiver));
        for _ in 0..threads {
            let (receiver, location) = (receiver.clone(), location.clone());
            let serve = move || {
                let mut line = Line { location, db: None };
                let next = || receiver.lock().blocking_recv();
                while let Some(work) = next() {
                    work(&mut line);
                }
            };
            std::thread::Builder::new()
                .name(format!("sql-{name}"))
                .stack_size(noroshi_core::template::STACK)
                .spawn(serve)
                .expect("threads can be started");
        }
        Self(sender)
    }

    /// Runs work that is safe to repeat.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl Fn(&mut Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.on_line(move |line| line.with(|| true, &work)).await?
    }

    pub(crate) async fn on_line<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Line) -> T + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        let work = move |line: &mut Line| {
            if !reply.is_closed() {
                let _ = reply.send(work(line));
            }
        };
        self.0.try_send(Box::new(work)).map_err(|_| Error::Overloaded)?;
        answer.await.map_err(|_| Error::Unavailable("the connection's thread ended".into()))
    }
}

impl Line {
    /// A connection that died while idle shows it only when used, so `work` gets a second try on
    /// a new one, if `may_repeat` agrees.
    pub(crate) fn with<T>(
        &mut self,
        may_repeat: impl Fn() -> bool,
        mut work: impl FnMut(&mut Db) -> Result<T>,
    ) -> Result<T> {
        loop {
            let reused = self.db.is_some();
            let mut db = self.db.take().map_or_else(|| Db::connect(&self.location), Ok)?;
            match work(&mut db) {
                Err(Error::Unavailable(_)) if reused && may_repeat() => {}
                lost @ Err(Error::Unavailable(_)) => return lost,
                result => {
                    self.db = Some(db);
                    return result;
                }
            }
        }
    }
}
