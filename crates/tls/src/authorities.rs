//! The authorities of `ca_file`, and whether they vouch for a certificate.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::{DigitallySignedStruct, RootCertStore, SignatureScheme};

use crate::{Certificate, Error, Pem, provider};

#[derive(Debug)]
pub(crate) struct Authorities {
    pub certificates: Vec<Certificate>,
    pub of_callers: Arc<dyn ClientCertVerifier>,
    roots: Arc<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Authorities {
    pub fn read(source: &Pem) -> Result<Self, Error> {
        let (mut roots, mut certificates) = (RootCertStore::empty(), Vec::new());
        for der in source.certificates()? {
            certificates.push(Certificate::parse(&der).ok_or_else(|| source.unusable("a certificate is damaged"))?);
            roots.add(der).map_err(|error| source.unusable(error))?;
        }
        let roots = Arc::new(roots);
        let of_callers = WebPkiClientVerifier::builder_with_provider(roots.clone(), provider()).build();
        let of_callers = of_callers.map_err(|error| source.unusable(error))?;
        Ok(Self { certificates, of_callers, roots, algorithms: provider().signature_verification_algorithms })
    }

    pub fn check_caller(&self, chain: &[CertificateDer]) -> Result<(), rustls::Error> {
        let (leaf, rest) = chain.split_first().ok_or(rustls::Error::NoCertificatesPresented)?;
        self.of_callers.verify_client_cert(leaf, rest, UnixTime::now()).map(drop)
    }

    pub fn check_server(&self, chain: &[CertificateDer]) -> Result<(), rustls::Error> {
        let (leaf, rest) = chain.split_first().ok_or(rustls::Error::NoCertificatesPresented)?;
        self.vouch(leaf, rest, UnixTime::now())
    }

    fn vouch(&self, leaf: &CertificateDer, rest: &[CertificateDer], now: UnixTime) -> Result<(), rustls::Error> {
        let leaf = ParsedCertificate::try_from(leaf)?;
        rustls::client::verify_server_cert_signed_by_trust_anchor(&leaf, &self.roots, rest, now, self.algorithms.all)
    }
}

/// A server is known by its role and not by its address. That is checked after the handshake, before anything is sent.
impl ServerCertVerifier for Authorities {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        rest: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        self.vouch(leaf, rest, now).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, leaf, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, leaf, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
