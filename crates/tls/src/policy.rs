//! The `tls` block with its files read: how each port is served, and who counts as what.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use rustls::client::Resumption;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::sign::SingleCertAndKey;
use rustls::{ClientConfig, ServerConfig, SupportedCipherSuite};

use crate::authorities::Authorities;
use crate::explain::{describe, describe_flaw};
use crate::role::Naming;
use crate::{Certificate, Error, Pem, Role, provider};

/// A certificate that lives less than three times this long is near its end in its last third.
const NOTICE: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Port {
    Http,
    Rpc,
}

/// The other end of a connection.
pub(crate) struct Peer {
    pub port: Port,
    pub is_dialled: bool,
    /// `None` in plain text, and empty if it showed no certificate.
    pub chain: Option<Vec<CertificateDer<'static>>>,
}

/// The default is plain text throughout.
#[derive(Default)]
pub struct Policy {
    settings: config::Tls,
    naming: Naming,
    is_server: bool,
    own: Option<(Certificate, Vec<CertificateDer<'static>>)>,
    authorities: Option<Arc<Authorities>>,
    http: Option<Arc<ServerConfig>>,
    rpc: Option<Arc<ServerConfig>>,
    pub(crate) dialling: Option<Arc<ClientConfig>>,
}

impl Policy {
    pub fn load(agent: &config::Agent, is_server: bool) -> Result<Self, Error> {
        let settings = &agent.tls;
        if !settings.http && !settings.rpc {
            return Ok(Self::default());
        }
        let file = |key, path: &Option<PathBuf>| path.clone().map(Pem::Path).ok_or(Error::Unset(key));
        let certificate = file("cert_file", &settings.cert_file)?;
        let identity = certificate.with_key(&file("key_file", &settings.key_file)?)?;
        let own = Some((Certificate::read(&certificate)?, identity.cert.clone()));
        let identity = Arc::new(SingleCertAndKey::from(identity));
        let authorities = match settings.rpc || settings.verify_https_client {
            true => Some(Arc::new(Authorities::read(&file("ca_file", &settings.ca_file)?)?)),
            false => None,
        };
        let provider = restricted_provider(settings);
        let serving = |verifies: bool| -> Result<_, Error> {
            let verifier = authorities.as_ref().filter(|_| verifies).map(|it| it.of_callers.clone());
            let mut config = ServerConfig::builder_with_provider(provider.clone())
                .with_safe_default_protocol_versions()?
                .with_client_cert_verifier(verifier.unwrap_or_else(WebPkiClientVerifier::no_client_auth))
                .with_cert_resolver(identity.clone());
            // A resumed session would not show its certificate again.
            (config.session_storage, config.send_tls13_tickets) = (Arc::new(NoServerSessionStorage {}), 0);
            Ok(Arc::new(config))
        };
        let dialling = |authorities: Arc<Authorities>| -> Result<_, Error> {
            let mut config = ClientConfig::builder_with_provider(provider.clone())
                .with_safe_default_protocol_versions()?
                .dangerous()
                .with_custom_certificate_verifier(authorities)
                .with_client_cert_resolver(identity.clone());
            config.resumption = Resumption::disabled();
            Ok(Arc::new(config))
        };
        Ok(Self {
            http: settings.http.then(|| serving(settings.verify_https_client)).transpose()?,
            rpc: settings.rpc.then(|| serving(true)).transpose()?,
            dialling: authorities.clone().filter(|_| settings.rpc).map(dialling).transpose()?,
            naming: Naming { region: agent.region.clone(), is_strict: settings.verify_server_hostname },
            settings: settings.clone(),
            is_server,
            own,
            authorities,
        })
    }

    pub(crate) fn serving(&self, port: Port) -> Option<Arc<ServerConfig>> {
        if port == Port::Http { self.http.clone() } else { self.rpc.clone() }
    }

    pub(crate) fn allows_plain_text(&self, port: Port) -> bool {
        if port == Port::Http { !self.settings.http } else { !self.settings.rpc || self.settings.rpc_upgrade_mode }
    }

    /// Whether its names fit the role. Where plain text is allowed, nothing tells a server from a stranger.
    pub(crate) fn check_role(&self, peer: &Peer, needed: Role) -> Result<(), String> {
        let Some(chain) = peer.chain.as_ref().filter(|_| peer.port == Port::Rpc && self.settings.rpc) else {
            let is_allowed = peer.chain.is_some() || self.allows_plain_text(peer.port);
            return if is_allowed { Ok(()) } else { Err("plain text is no longer allowed".to_owned()) };
        };
        let leaf = chain.first().and_then(|der| Certificate::parse(der)).unwrap_or_default();
        self.naming.check(&leaf, needed).map_err(|flaw| format!("the certificate {flaw}"))
    }

    /// Whether a handshake with it would succeed now.
    pub(crate) fn check_chain(&self, peer: &Peer) -> Result<(), String> {
        let verifies = match peer.port {
            Port::Http => self.settings.http && self.settings.verify_https_client,
            Port::Rpc => self.settings.rpc,
        };
        let (Some(chain), Some(authorities), true) = (&peer.chain, &self.authorities, verifies) else { return Ok(()) };
        let verdict = if peer.is_dialled { authorities.check_server(chain) } else { authorities.check_caller(chain) };
        verdict.map_err(|error| describe(&error))
    }

    /// Whether a change from the other leaves every chain as good as it was.
    pub(crate) fn trusts_as(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|it| it.authorities.as_ref().map(|it| &it.certificates));
        ours == theirs && self.settings == other.settings
    }

    /// Why no other agent would accept this one's certificate, whatever its authorities.
    pub fn check_own(&self, now: Timestamp) -> Result<(), Error> {
        let (Some((own, _)), Some(path)) = (&self.own, &self.settings.cert_file) else { return Ok(()) };
        let role = if self.is_server { Role::Server } else { Role::Client };
        let flaw = own.lapse(now).or_else(|| self.naming.check(own, role).err().filter(|_| self.settings.rpc));
        flaw.map_or(Ok(()), |flaw| Err(Pem::Path(path.clone()).unusable(format!("the certificate {flaw}"))))
    }

    /// What an operator should see to.
    pub fn concerns(&self, now: Timestamp) -> Vec<String> {
        let Some((own, chain)) = &self.own else { return Vec::new() };
        let mut concerns: Vec<_> = self.check_own(now).err().iter().map(Error::to_string).collect();
        if let Some(authorities) = self.authorities.as_ref().filter(|_| self.settings.rpc && concerns.is_empty()) {
            let as_server = || if self.is_server { authorities.check_server(chain) } else { Ok(()) };
            if let Err(rustls::Error::InvalidCertificate(flaw)) = authorities.check_caller(chain).and(as_server()) {
                let flaw = describe_flaw(&flaw);
                concerns.push(format!("agents with this ca_file will refuse this one: its certificate {flaw}"));
            }
        }
        let authorities = self.authorities.iter().flat_map(|it| &it.certificates).map(|it| ("ca_file", it));
        for (key, it) in [("cert_file", own)].into_iter().chain(authorities) {
            let notice = NOTICE.min(it.not_after.duration_since(it.not_before) / 3);
            if (SignedDuration::ZERO..notice).contains(&it.not_after.duration_since(now)) {
                let (subject, end) = (&it.subject, it.not_after);
                concerns
                    .push(format!("the certificate {subject:?} in tls.{key} expires at {end}: renew it and reload"));
            }
        }
        concerns
    }
}

/// As in Nomad, the list of suites has no say over TLS 1.3. Without any for TLS 1.2, that version is not spoken.
fn restricted_provider(settings: &config::Tls) -> Arc<CryptoProvider> {
    let is_allowed = |suite: &SupportedCipherSuite| {
        let is_listed = settings.cipher_suites.iter().any(|name| Some(name.as_str()) == suite.suite().as_str());
        let allows_tls12 = settings.min_version.as_deref() != Some("tls13");
        suite.tls13().is_some() || (allows_tls12 && (is_listed || settings.cipher_suites.is_empty()))
    };
    let mut provider = Arc::unwrap_or_clone(provider());
    provider.cipher_suites.retain(is_allowed);
    Arc::new(provider)
}
