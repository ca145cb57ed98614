//! An SMTP relay. A stall holds the greeting and each MAIL command; a refusal answers RCPT.

use std::io;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use super::{Fault, Received, Script};

const MAX_LINE: usize = 1000;
const MAX_MESSAGE: usize = 10 * 1024 * 1024;

#[derive(Clone, Default)]
pub struct Options {
    /// With it, mail is refused until the connection is encrypted.
    pub tls: Option<TlsAcceptor>,
    /// TLS from the first byte, instead of STARTTLS.
    pub implicit_tls: bool,
    pub login: Option<(String, String)>,
    /// Hangs up after this many messages.
    pub per_connection: Option<usize>,
}

pub async fn serve(listener: TcpListener, options: Options, script: Arc<Script>) {
    let mut connections = tokio::task::JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        connections.spawn(connection(stream, options.clone(), script.clone()));
    }
}

async fn connection(mut stream: TcpStream, options: Options, script: Arc<Script>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    script.wait_out_stall().await;
    let greeting = b"220 simulator ESMTP\r\n";
    if !options.implicit_tls {
        stream.write_all(greeting).await?;
        if !converse(&mut stream, &options, &script, options.tls.is_some()).await? {
            return Ok(());
        }
    }
    let Some(tls) = &options.tls else { return Ok(()) };
    let mut stream = tls.accept(stream).await?;
    if options.implicit_tls {
        stream.write_all(greeting).await?;
    }
    converse(&mut stream, &options, &script, false).await.map(drop)
}

/// Says whether the client asked for TLS.
async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    options: &Options,
    script: &Script,
    needs_tls: bool,
) -> io::Result<bool> {
    let mut stream = BufReader::new(stream);
    let expected_login = options
        .login
        .as_ref()
        .map(|(user, password)| BASE64_STANDARD.encode(format!("\0{user}\0{password}")));
    let (mut signed_in, mut taken, mut recipient) = (expected_login.is_none(), 0, None);
    let mut line = String::new();
    let mut hanging_up = false;
    while options.per_connection != Some(taken) && !hanging_up {
        line.clear();
        stream.read_line(&mut line).await?;
        let reply = match line.get(..4).unwrap_or("QUIT").to_ascii_uppercase().as_str() {
            "EHLO" if needs_tls => "250-simulator\r\n250 STARTTLS".into(),
            "EHLO" => format!("250-simulator\r\n250-SIZE {MAX_MESSAGE}\r\n250-8BITMIME\r\n250 AUTH PLAIN"),
            "STAR" if needs_tls => return stream.write_all(b"220 2.0.0 go ahead\r\n").await.map(|()| true),
            "QUIT" => break,
            _ if needs_tls => "530 5.7.0 use STARTTLS first".into(),
            "AUTH" => {
                signed_in =
                    expected_login.is_none() || line.split_whitespace().nth(2) == expected_login.as_deref();
                if signed_in { "235 2.7.0 welcome" } else { "535 5.7.8 bad credentials" }.into()
            }
            _ if !signed_in => "530 5.7.0 authenticate first".into(),
            "MAIL" | "RSET" | "NOOP" => {
                script.wait_out_stall().await;
                recipient = None;
                "250 2.0.0 ok".into()
            }
            "RCPT" => {
                let address = line.split(['<', '>']).nth(1).unwrap_or_default();
                match script.fault_for(address) {
                    Some(Fault::Refuse(code, text)) if text.is_empty() => {
                        format!("{code} {}.3.0 simulated", code / 100)
                    }
                    Some(Fault::Refuse(code, text)) => format!("{code} {text}"),
                    Some(Fault::Throttle(_)) => "451 4.7.0 rate limit exceeded".into(),
                    _ if recipient.is_some() => "452 4.5.3 one recipient at a time".into(),
                    fault => {
                        recipient = Some((address.to_owned(), fault));
                        "250 2.1.5 ok".into()
                    }
                }
            }
            "DATA" => match recipient.take() {
                None => "503 5.5.1 no recipient".into(),
                Some((to, fault)) => {
                    taken += 1;
                    hanging_up = fault == Some(Fault::HangUp);
                    take_message(&mut stream, script, to, fault).await?.into()
                }
            },
            _ => "500 5.5.2 unknown command".into(),
        };
        stream.write_all(format!("{reply}\r\n").as_bytes()).await?;
        stream.flush().await?;
    }
    Ok(false)
}

async fn take_message(
    stream: &mut BufReader<impl AsyncRead + AsyncWrite + Unpin>,
    script: &Script,
    to: String,
    fault: Option<Fault>,
) -> io::Result<&'static str> {
    stream.write_all(b"354 go ahead\r\n").await?;
    stream.flush().await?;
    let (mut body, mut line, mut well_formed) = (Vec::new(), Vec::new(), true);
    loop {
        line.clear();
        if stream.read_until(b'\n', &mut line).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if line == b".\r\n" {
            break;
        }
        well_formed &= line.len() <= MAX_LINE && line.ends_with(b"\r\n");
        body.extend(line.strip_prefix(b".").unwrap_or(&line));
    }
    if !well_formed {
        return Ok("554 5.6.0 a line is too long or lacks its CR");
    }
    if body.len() > MAX_MESSAGE {
        return Ok("552 5.3.4 too big");
    }
    script.take(Received { to, body, headers: Default::default(), arrived: std::time::Instant::now() }).await;
    if fault == Some(Fault::Swallow) {
        tokio::io::copy(stream, &mut tokio::io::sink()).await?;
    }
    Ok("250 2.0.0 queued")
}
