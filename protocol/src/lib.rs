//! What a gateway and its clients say to each other.
//!
//! Every frame is one JSON object with a `type`. Both sides ignore unknown types and fields, so
//! either can be upgraded first.

mod client;
mod close;
mod login;
mod server;

use std::borrow::Cow;

use serde::Deserialize;

pub use client::{Ack, ClientFrame, Event, EventKind, Hello};
pub use close::Close;
pub use login::{Credentials, LOGIN_LINK_PATH, LOGIN_PATH, Login};
pub use server::{Action, Notification, Recorded, ServerFrame, Synced, Update, UpdateState, Welcome};

/// The WebSocket endpoint.
pub const CONNECT_PATH: &str = "/v1/connect";
/// The QUIC application protocol.
pub const ALPN: &[u8] = b"noroshi/1";
/// The largest frame that a client may send, in bytes.
pub const MAX_CLIENT_FRAME: usize = 64 * 1024;
/// The largest frame that a gateway sends, in bytes.
pub const MAX_SERVER_FRAME: usize = 256 * 1024;
/// The most ids in one `ack`, `hello` or `synced`.
pub const MAX_IDS: usize = 1000;

/// Reads only the `type`. Serde's tagged enums buffer the whole object first, which is slow and
/// cannot carry raw JSON.
fn frame_type(text: &str) -> serde_json::Result<Cow<'_, str>> {
    #[derive(Deserialize)]
    struct Tagged<'a> {
        #[serde(borrow)]
        r#type: Cow<'a, str>,
    }
    serde_json::from_str::<Tagged>(text).map(|tagged| tagged.r#type)
}

fn encode(frame: &impl serde::Serialize) -> String {
    serde_json::to_string(frame).expect("frames hold only strings, numbers and lists")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_types_and_fields_are_ignored() {
        assert_eq!(ClientFrame::decode(r#"{"type":"wave","ids":7}"#).unwrap(), None);
        assert_eq!(ClientFrame::decode(r#"{"type":"event","id":"a","event":"waved"}"#).unwrap(), None);
        assert!(ServerFrame::decode(r#"{"type":"wave"}"#).unwrap().is_none());
        assert_eq!(
            ClientFrame::decode(r#"{"extra":[1],"ids":["a"],"type":"ack"}"#).unwrap(),
            Some(ClientFrame::Ack(Ack { ids: vec!["a".into()], idle: false }))
        );
    }

    #[test]
    fn a_known_type_with_the_wrong_shape_is_an_error() {
        for text in [r#"{"type":"ack","ids":"a"}"#, r#"{"type":"hello"}"#, "{}", "[]", "hello"] {
            assert!(ClientFrame::decode(text).is_err(), "{text}");
        }
    }

    #[test]
    fn data_passes_through_without_rounding() {
        let text =
            r#"{"type":"notification","id":"a","body":"b","data":{"n":123456789012345678901234567890}}"#;
        let frame = ServerFrame::decode(text).unwrap().unwrap();
        assert!(frame.encode().contains("123456789012345678901234567890"));
    }

    #[test]
    fn only_refused_credentials_stop_a_client() {
        let permanent: Vec<_> = Close::ALL.into_iter().filter(|close| close.is_permanent()).collect();
        assert_eq!(permanent, [Close::BadToken, Close::Revoked]);
        assert!(Close::ALL.into_iter().all(|close| Close::from_code(close.code()) == Some(close)));
    }
}
