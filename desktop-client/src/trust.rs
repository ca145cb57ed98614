//! Which certificates to accept: the system's authorities, an extra one, and for QUIC a pin.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use aws_lc_rs::digest::{SHA256, digest};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use rustls_platform_verifier::Verifier;

use crate::SetupError;

#[derive(Debug, Clone)]
pub struct Trust(Arc<Authorities>);

#[derive(Debug)]
struct Authorities {
    provider: Arc<CryptoProvider>,
    extra: Vec<CertificateDer<'static>>,
    /// Loaded when first needed: it is slow and large, and a pin or loopback does without it.
    system: OnceLock<Result<Verifier, Error>>,
}

impl Trust {
    pub fn new(ca_file: Option<&Path>) -> Result<Self, SetupError> {
        let read = |path: &Path| match CertificateDer::pem_file_iter(path)
            .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        {
            Ok(certificates) if certificates.is_empty() => {
                Err(SetupError(format!("{} holds no PEM certificate", path.display())))
            }
            result => result.map_err(|error| SetupError(format!("cannot read {}: {error}", path.display()))),
        };
        let extra = ca_file.map(read).transpose()?.unwrap_or_default();
        Ok(Self(Arc::new(Authorities {
            provider: Arc::new(crypto::aws_lc_rs::default_provider()),
            extra,
            system: OnceLock::new(),
        })))
    }

    /// `pin` is the hex SHA-256 of one more certificate to accept, under any name.
    pub fn client_config(&self, pin: Option<&str>) -> ClientConfig {
        ClientConfig::builder_with_provider(self.0.provider.clone())
            .with_safe_default_protocol_versions()
            .expect("the provider supports the default versions")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Check {
                authorities: self.0.clone(),
                pin: pin.map(String::from),
            }))
            .with_no_client_auth()
    }
}

#[derive(Debug)]
struct Check {
    authorities: Arc<Authorities>,
    pin: Option<String>,
}

impl ServerCertVerifier for Check {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.pin.as_ref().is_some_and(|pin| *pin == hex::encode(digest(&SHA256, leaf))) {
            return Ok(ServerCertVerified::assertion());
        }
        let Authorities { provider, extra, system } = &*self.authorities;
        let system = system.get_or_init(|| Verifier::new_with_extra_roots(extra.clone(), provider.clone()));
        system.as_ref().map_err(Error::clone)?.verify_server_cert(leaf, chain, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(
            message,
            leaf,
            signature,
            &self.authorities.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(
            message,
            leaf,
            signature,
            &self.authorities.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.authorities.provider.signature_verification_algorithms.supported_schemes()
    }
}
