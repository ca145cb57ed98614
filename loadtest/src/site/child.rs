//! A process that the run started, and that ends with it.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;

const START_WITHIN: Duration = Duration::from_secs(60);

pub(crate) struct Child {
    running: Mutex<(Command, std::process::Child)>,
    /// What ends it at once.
    last_signal: &'static str,
    log: PathBuf,
}

impl Child {
    pub(crate) fn start(mut command: Command, log: PathBuf, last_signal: &'static str) -> Result<Self> {
        let file = File::options().create(true).append(true).open(&log)?;
        command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
        let child =
            command.spawn().with_context(|| format!("cannot run {}", command.get_program().display()))?;
        Ok(Self { running: Mutex::new((command, child)), last_signal, log })
    }

    pub(crate) fn pid(&self) -> u32 {
        self.running.lock().1.id()
    }

    pub(crate) fn has_ended(&self) -> bool {
        !matches!(self.running.lock().1.try_wait(), Ok(None))
    }

    /// Until it has been waited for, its id cannot be another process's.
    pub(crate) fn signal(&self, name: &str) {
        if !self.has_ended() {
            let _ = Command::new("sh").args(["-c", &format!("kill -{name} {}", self.pid())]).status();
        }
    }

    /// Without a signal, it gets no chance to finish anything.
    pub(crate) async fn stop(&self, signal: Option<&str>) {
        self.signal(signal.unwrap_or(self.last_signal));
        while !self.has_ended() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    pub(crate) fn start_again(&self) -> Result<()> {
        let (command, child) = &mut *self.running.lock();
        *child = command.spawn()?;
        Ok(())
    }

    pub(crate) async fn wait_until(&self, mut is_ready: impl AsyncFnMut() -> bool) -> Result<()> {
        let started = Instant::now();
        while !is_ready().await {
            if self.has_ended() || started.elapsed() > START_WITHIN {
                bail!(
                    "{} did not start:\n{}",
                    self.running.lock().0.get_program().display(),
                    self.last_words()
                );
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    }

    pub(crate) fn output(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap_or_default()
    }

    pub(crate) fn last_words(&self) -> String {
        let output = self.output();
        output[output.ceil_char_boundary(output.len().saturating_sub(2000))..].into()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.signal("CONT");
        self.signal(self.last_signal);
        let _ = self.running.get_mut().1.wait();
    }
}
