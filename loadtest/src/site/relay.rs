//! A link that can be cut, silenced or pointed elsewhere.

use anyhow::Result;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Line {
    Up,
    /// Connections are closed.
    Cut,
    /// They stay open, and nothing passes.
    Silent,
}

pub(crate) struct Relay {
    pub(super) port: u16,
    state: watch::Sender<(Line, u16)>,
    _task: JoinSet<()>,
}

impl Relay {
    pub(super) async fn start(target: u16) -> Result<Self> {
        let (listener, state, mut task) =
            (TcpListener::bind("127.0.0.1:0").await?, watch::Sender::new((Line::Up, target)), JoinSet::new());
        let (port, watching) = (listener.local_addr()?.port(), state.subscribe());
        task.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(pass(client, watching.clone()));
            }
        });
        Ok(Self { port, state, _task: task })
    }

    pub(crate) fn set(&self, line: Line) {
        self.state.send_modify(|state| state.0 = line);
    }

    /// For new connections.
    pub(super) fn point_at(&self, target: u16) {
        self.state.send_modify(|state| state.1 = target);
    }
}

async fn pass(mut client: TcpStream, mut state: watch::Receiver<(Line, u16)>) -> Result<()> {
    let target = state.borrow().1;
    let mut server = TcpStream::connect(("127.0.0.1", target)).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let mut copy = std::pin::pin!(tokio::io::copy_bidirectional(&mut client, &mut server));
    loop {
        let line = state.borrow_and_update().0;
        if line == Line::Cut {
            return Ok(());
        }
        tokio::select! {
            _ = &mut copy, if line == Line::Up => return Ok(()),
            changed = state.changed() => changed?,
        }
    }
}
