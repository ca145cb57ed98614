//! A relay client's connection. Replies are gathered until it waits for them, so that commands can be pipelined.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::either::Either;

use crate::Socket;

const MAX_COMMAND: u64 = 4096;
const WRITE_LIMIT: Duration = Duration::from_secs(30);

pub(super) struct Line {
    socket: BufReader<Socket>,
    replies: String,
}

impl Line {
    pub(super) fn new(stream: TcpStream) -> Self {
        Self::over(Either::Left(stream))
    }

    fn over(socket: Socket) -> Self {
        Self { socket: BufReader::with_capacity(32 * 1024, socket), replies: String::new() }
    }

    pub(super) fn has_tls(&self) -> bool {
        matches!(self.socket.get_ref(), Either::Right(_))
    }

    /// Whatever was sent ahead in the clear is dropped, since anyone could have added it.
    pub(super) async fn start_tls(mut self, tls: &TlsAcceptor) -> io::Result<Self> {
        self.flush().await?;
        let Either::Left(stream) = self.socket.into_inner() else {
            return Err(io::ErrorKind::InvalidInput.into());
        };
        crate::listener::handshake(stream, tls).await.map(Self::over)
    }

    /// Its lines are separated by `\n`.
    pub(super) fn say(&mut self, code: u16, text: &str) {
        let mut lines = text.split('\n').peekable();
        while let Some(line) = lines.next() {
            let line = line.replace(|c: char| !c.is_ascii() || c.is_control(), "?");
            self.replies += &format!("{code}{}{line}\r\n", if lines.peek().is_some() { '-' } else { ' ' });
        }
    }

    pub(super) async fn flush(&mut self) -> io::Result<()> {
        if !self.replies.is_empty() {
            let write = async {
                self.socket.write_all(self.replies.as_bytes()).await?;
                self.socket.flush().await
            };
            timeout(WRITE_LIMIT, write).await??;
            self.replies.clear();
        }
        Ok(())
    }

    /// What has arrived, which is never nothing.
    pub(super) async fn arrived(&mut self) -> io::Result<&[u8]> {
        if self.socket.buffer().is_empty() || self.replies.len() as u64 > MAX_COMMAND {
            self.flush().await?;
        }
        Some(self.socket.fill_buf().await?)
            .filter(|bytes| !bytes.is_empty())
            .ok_or(io::ErrorKind::UnexpectedEof.into())
    }

    pub(super) fn consume(&mut self, bytes: usize) {
        self.socket.consume(bytes);
    }

    /// With its line ending.
    pub(super) async fn command(&mut self) -> io::Result<Vec<u8>> {
        if !self.arrived().await?.contains(&b'\n') {
            self.flush().await?;
        }
        let mut line = Vec::new();
        (&mut self.socket).take(MAX_COMMAND).read_until(b'\n', &mut line).await?;
        if !line.ends_with(b"\n") {
            self.say(500, "5.5.2 the line is too long");
            return self.flush().await.and(Err(io::ErrorKind::InvalidData.into()));
        }
        Ok(line)
    }

    pub(super) async fn close(mut self) -> io::Result<()> {
        self.flush().await?;
        timeout(WRITE_LIMIT, self.socket.shutdown()).await?
    }
}
