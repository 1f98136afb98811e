//! TLS towards a server that a user has named.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jiff::Timestamp;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::SingleCertAndKey;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use crate::unverified::AnyCertificate;
use crate::{Certificate, Error, Pem, provider};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Whom to trust, and as whom to appear.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Outbound {
    /// The host's authorities, if there are none.
    pub authorities: Vec<Pem>,
    /// A certificate and its key.
    pub identity: Option<(Pem, Pem)>,
    /// The name that the server's certificate must have, in place of the address.
    pub server_name: Option<String>,
    pub skip_verify: bool,
}

impl Outbound {
    /// Reads the files now.
    pub fn config(&self) -> Result<ClientConfig, Error> {
        let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
        let builder = builder.dangerous().with_custom_certificate_verifier(self.verifier()?);
        let Some((certificate, key)) = &self.identity else { return Ok(builder.with_no_client_auth()) };
        Ok(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(certificate.with_key(key)?))))
    }

    /// For HTTP and HTTPS. It follows no redirect and uses no proxy, so a token goes only where it was meant to.
    pub fn http(&self) -> Result<reqwest::ClientBuilder, Error> {
        Ok(reqwest::Client::builder()
            .tls_backend_preconfigured(self.config()?)
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .user_agent(concat!("berth/", env!("CARGO_PKG_VERSION"))))
    }

    fn verifier(&self) -> Result<Arc<dyn ServerCertVerifier>, Error> {
        if self.skip_verify {
            return Ok(Arc::new(AnyCertificate(provider())));
        }
        let (mut roots, mut pinned) = (RootCertStore::empty(), Vec::new());
        for source in &self.authorities {
            for certificate in source.certificates()? {
                roots.add(certificate.clone()).map_err(|error| source.unusable(error))?;
                pinned.push(certificate);
            }
        }
        let own = WebPkiServerVerifier::builder_with_provider(roots.into(), provider()).build().ok();
        let name = |name: &String| name.clone().try_into().map_err(|_| Error::ServerName(name.clone()));
        Ok(Arc::new(Trust { own, pinned, name: self.server_name.as_ref().map(name).transpose()? }))
    }
}

#[derive(Debug)]
struct Trust {
    own: Option<Arc<WebPkiServerVerifier>>,
    /// A server may show one of the authorities' own certificates, as one does that has signed its own.
    pinned: Vec<CertificateDer<'static>>,
    name: Option<ServerName<'static>>,
}

impl Trust {
    /// The host's authorities are read at the first handshake, so plain HTTP never pays for them.
    fn verifier(&self) -> Result<&dyn ServerCertVerifier, rustls::Error> {
        static HOST: OnceLock<rustls_platform_verifier::Verifier> = OnceLock::new();
        match (&self.own, HOST.get()) {
            (Some(own), _) => Ok(&**own),
            (None, Some(host)) => Ok(host),
            (None, None) => {
                let host = rustls_platform_verifier::Verifier::new(provider())?;
                Ok(HOST.get_or_init(|| host))
            }
        }
    }
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        address: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let name = self.name.as_ref().unwrap_or(address);
        let is_current = |it: Certificate| it.lapse(Timestamp::now()).is_none();
        if self.pinned.iter().any(|it| **it == **leaf) && Certificate::parse(leaf).is_some_and(is_current) {
            rustls::client::verify_server_name(&ParsedCertificate::try_from(leaf)?, name)?;
            return Ok(ServerCertVerified::assertion());
        }
        self.verifier()?.verify_server_cert(leaf, chain, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verifier()?.verify_tls12_signature(message, leaf, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verifier()?.verify_tls13_signature(message, leaf, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        provider().signature_verification_algorithms.supported_schemes()
    }
}
