//! A provider's answer, and what it means when the provider's own codes do not say.

use std::time::UNIX_EPOCH;

use noroshi_core::attempt::{Class, Outcome};
use noroshi_core::time::{Moment, Span};
use reqwest::header::HeaderMap;
use reqwest::{Response, StatusCode};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use crate::adapter::now;

const MAX_BODY: usize = 64 * 1024;
const LONGEST_WAIT: Span = Span::days(1);

pub(crate) struct Reply {
    pub(crate) status: StatusCode,
    headers: HeaderMap,
    pub(crate) body: Vec<u8>,
}

impl Reply {
    /// The status stands even if the body is cut short.
    pub(super) async fn read(mut response: Response, deadline: Instant) -> Self {
        let mut body = Vec::new();
        while body.len() < MAX_BODY
            && let Ok(Ok(Some(chunk))) = timeout_at(deadline, response.chunk()).await
        {
            body.extend_from_slice(&chunk);
        }
        Self { status: response.status(), headers: std::mem::take(response.headers_mut()), body }
    }

    /// `null` if the body is not JSON.
    pub(crate) fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub(crate) fn retry_after(&self) -> Option<Span> {
        let value = self.header("retry-after")?;
        let seconds =
            value.parse::<u32>().ok().map(|seconds| Span::seconds(seconds.into()).min(LONGEST_WAIT));
        seconds.or_else(|| {
            Some(Self::until(
                httpdate::parse_http_date(value).ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs(),
            ))
        })
    }

    /// The wait until a time in seconds since 1970.
    pub(crate) fn until(time: u64) -> Span {
        (Moment(time.min(1 << 40) as i64 * 1000) - now()).clamp(Span::ZERO, LONGEST_WAIT)
    }

    /// The status, and those of the provider's words that are there.
    pub(crate) fn detail(&self, words: &[&Value]) -> String {
        let given = words.iter().filter(|word| !word.is_null());
        let words: Vec<_> =
            given.map(|word| word.as_str().map_or_else(|| word.to_string(), String::from)).collect();
        if words.is_empty() {
            self.status.to_string()
        } else {
            format!("{} {}", self.status.as_u16(), words.join(": "))
        }
    }

    /// It never condemns an address.
    pub(crate) fn by_status(&self, detail: &str) -> Outcome {
        let (class, least) = match self.status.as_u16() {
            200..300 => return Outcome::accepted(None),
            429 => (Class::Wait, Span::seconds(1)),
            408 | 500.. => (Class::Retry, Span::ZERO),
            // A redirect or an unknown path means that the base URL is wrong.
            300..=399 | 401..=405 | 407 => (Class::BadCredentials, Span::ZERO),
            _ => (Class::BadMessage, Span::ZERO),
        };
        Outcome::new(class, detail).after(self.retry_after().unwrap_or(least))
    }
}

#[cfg(test)]
impl Reply {
    pub(crate) fn of(status: u16, body: &str) -> Self {
        Self { status: status.try_into().unwrap(), headers: HeaderMap::new(), body: body.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_and_bounded() {
        let wait = |value: &str| {
            let mut reply = Reply::of(429, "");
            reply.headers.insert("retry-after", value.parse().unwrap());
            reply.by_status("").wait
        };
        assert_eq!(["7", "4000000000", "soon"].map(wait), [Span::seconds(7), LONGEST_WAIT, Span::seconds(1)]);
        assert_eq!(
            ["Sun, 06 Nov 1994 08:49:37 GMT", "Fri, 31 Dec 9999 23:59:59 GMT"].map(wait),
            [Span::ZERO, LONGEST_WAIT]
        );
    }
}
