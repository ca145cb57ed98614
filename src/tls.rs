//! The server's certificates.

use anyhow::{Context, Result};
use noroshi_core::credential::Hash;
use noroshi_store::Store;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::config::Tls;

pub(crate) fn configured(Tls { cert, key }: &Tls) -> Result<ServerConfig> {
    let chain = CertificateDer::pem_file_iter(cert).and_then(Iterator::collect);
    let chain = chain.with_context(|| format!("tls.cert: cannot read {}", cert.display()))?;
    let key = PrivateKeyDer::from_pem_file(key)
        .with_context(|| format!("tls.key: cannot read {}", key.display()))?;
    serving(chain, key).context("tls: the certificate and key cannot be used")
}

/// The certificate that all nodes share for QUIC where none is configured, and its pin.
pub(crate) async fn generated(store: &Store) -> Result<(ServerConfig, String)> {
    let pem =
        store.quic_identity(noroshi_gateway::generate_identity().map_err(anyhow::Error::from_boxed)?).await?;
    let (cert, key) =
        (CertificateDer::from_pem_slice(pem.as_bytes())?, PrivateKeyDer::from_pem_slice(pem.as_bytes())?);
    let pin = Hash::of(&cert).to_hex();
    Ok((serving(vec![cert], key)?, pin))
}

fn serving(
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
) -> Result<ServerConfig, rustls::Error> {
    ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
}
