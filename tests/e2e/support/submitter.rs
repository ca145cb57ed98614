//! A bare SMTP client, which can say what a real one would not.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::{Api, soon};

pub(crate) struct Submitter(BufReader<TcpStream>);

impl Submitter {
    pub(crate) async fn connect(port: u16) -> Self {
        let mut client = Self(BufReader::new(TcpStream::connect(("127.0.0.1", port)).await.unwrap()));
        client.hears("220").await;
        client.says("EHLO test", "250").await;
        client
    }

    pub(crate) async fn signed_in(port: u16, api: &Api) -> Self {
        let mut client = Self::connect(port).await;
        client.signs_in(&api.key, &api.secret, "235").await;
        client
    }

    pub(crate) async fn signs_in(&mut self, key: &str, secret: &str, expected: &str) {
        self.says(&format!("AUTH PLAIN {}", BASE64_STANDARD.encode(format!("\0{key}\0{secret}"))), expected)
            .await;
    }

    pub(crate) async fn says(&mut self, line: &str, expected: &str) -> String {
        self.0.write_all(format!("{line}\r\n").as_bytes()).await.unwrap();
        self.hears(expected).await
    }

    /// Pipelined. The mail must be dot-stuffed and end with CRLF. Gives the last word of the answer.
    pub(crate) async fn submits(&mut self, to: &[&str], mail: &[u8], expected: &str) -> String {
        let recipients: String = to.iter().map(|user| format!("RCPT TO:<{user}@example.com>\r\n")).collect();
        self.says(&format!("MAIL FROM:<app@example.com>\r\n{recipients}DATA"), "250").await;
        for _ in to {
            self.hears("250").await;
        }
        self.hears("354").await;
        self.0.write_all(mail).await.unwrap();
        self.says(".", expected).await.split_whitespace().last().unwrap().into()
    }

    pub(crate) async fn hears(&mut self, expected: &str) -> String {
        let mut reply = String::new();
        while reply.lines().last().is_none_or(|line| line.get(3..4) == Some("-")) {
            assert!(
                soon(self.0.read_line(&mut reply)).await.unwrap() > 0,
                "the relay hung up after {reply:?}"
            );
        }
        assert!(reply.starts_with(expected), "{reply}");
        reply
    }
}
