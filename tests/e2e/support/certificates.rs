//! A private authority, and its certificate for loopback and `notify.test`.

use std::path::{Path, PathBuf};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio_rustls::TlsAcceptor;

pub(crate) struct Certificates {
    pub(crate) ca: PathBuf,
    pub(crate) cert: PathBuf,
    pub(crate) key: PathBuf,
    pub(crate) acceptor: TlsAcceptor,
}

impl Certificates {
    pub(crate) fn new(dir: &Path) -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "Test authority");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let cert = CertificateParams::new(["localhost".into(), "127.0.0.1".into(), "notify.test".into()])
            .unwrap()
            .signed_by(&key, &authority)
            .unwrap();
        let write =
            |name: &str, pem: String| std::fs::write(dir.join(name), pem).map(|()| dir.join(name)).unwrap();
        let config =
            rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
                .with_safe_default_protocol_versions()
                .unwrap()
                .with_no_client_auth()
                .with_single_cert(vec![cert.der().clone()], key.serialize_der().try_into().unwrap());
        Self {
            ca: write("ca.pem", authority.pem()),
            cert: write("cert.pem", cert.pem()),
            key: write("key.pem", key.serialize_pem()),
            acceptor: std::sync::Arc::new(config.unwrap()).into(),
        }
    }
}
