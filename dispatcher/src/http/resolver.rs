//! Looks up names that users gave us. The check is here, since a name can change between a check
//! and the dial.

use noroshi_core::address::is_public;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};

pub(super) struct PublicOnly;

#[derive(Debug, thiserror::Error)]
#[error("the endpoint's name points at a private address")]
pub(super) struct PrivateAddress;

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let public: Vec<_> =
                tokio::net::lookup_host((name.as_str(), 0)).await?.filter(|it| is_public(it.ip())).collect();
            if public.is_empty() {
                Err(PrivateAddress.into())
            } else {
                Ok(Box::new(public.into_iter()) as Addrs)
            }
        })
    }
}
