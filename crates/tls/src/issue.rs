//! Makes authorities and certificates. Every new key is ECDSA P-256.

use std::net::IpAddr;
use std::time::Duration;

use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, GeneralSubtree, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, NameConstraints, PublicKeyData, SanType, SerialNumber, SignatureAlgorithm,
};
use rustls::SignatureScheme;
use rustls::pki_types::DnsName;
use rustls::sign::Signer;

use crate::{Certificate, Error, Pem, provider};

/// So that a machine whose clock is a little behind accepts a new certificate.
const BACKDATE: Duration = Duration::from_mins(1);
const MAX_LIFETIME: Duration = Duration::from_hours(24 * 365 * 200);

/// Both as PEM text.
pub struct Issued {
    pub certificate: String,
    pub key: String,
}

/// The parts of an authority's name. Empty ones are left out.
#[derive(Debug, Default)]
pub struct Subject {
    /// With the serial number, so that it is unique, unless one is given.
    pub common_name: Option<String>,
    pub country: String,
    pub province: String,
    pub locality: String,
    pub street_address: String,
    pub postal_code: String,
    pub organization: String,
    pub organizational_unit: String,
}

/// It can sign names only within `domains`, if there are any.
pub fn authority(subject: Subject, domains: &[String], now: Timestamp, lifetime: Duration) -> Result<Issued, Error> {
    let (mut params, serial) = blank(now, lifetime)?;
    let parts = [
        (DnType::CountryName, subject.country),
        (DnType::StateOrProvinceName, subject.province),
        (DnType::LocalityName, subject.locality),
        (DnType::from_oid(&[2, 5, 4, 9]), subject.street_address),
        (DnType::from_oid(&[2, 5, 4, 17]), subject.postal_code),
        (DnType::OrganizationName, subject.organization),
        (DnType::OrganizationalUnitName, subject.organizational_unit),
        (DnType::CommonName, subject.common_name.unwrap_or_else(|| format!("Nomad Agent CA {serial}"))),
    ];
    for (kind, text) in parts.into_iter().filter(|(_, text)| !text.is_empty()) {
        params.distinguished_name.push(kind, text);
    }
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature, KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    domains.iter().try_for_each(|domain| check_name(domain, "."))?;
    let permitted_subtrees = domains.iter().cloned().map(GeneralSubtree::DnsName).collect();
    params.name_constraints =
        (!domains.is_empty()).then_some(NameConstraints { permitted_subtrees, excluded_subtrees: Vec::new() });
    let key = KeyPair::generate()?;
    Ok(Issued { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem() })
}

/// An authority with its key, of any kind that an agent can use.
pub struct Signatory {
    certificate: Certificate,
    issuer: Issuer<'static, Key>,
}

impl Signatory {
    pub fn read(source: &Pem, key: &Pem, now: Timestamp) -> Result<Self, Error> {
        let (certificate, identity) = (Certificate::read(source)?, source.with_key(key)?);
        let flaw = certificate.lapse(now).or((!certificate.is_authority).then(|| "is no authority's".to_owned()));
        if let Some(flaw) = flaw {
            return Err(source.unusable(format!("the certificate {flaw}")));
        }
        let schemes = [
            (SignatureScheme::ECDSA_NISTP256_SHA256, &rcgen::PKCS_ECDSA_P256_SHA256),
            (SignatureScheme::ECDSA_NISTP384_SHA384, &rcgen::PKCS_ECDSA_P384_SHA384),
            (SignatureScheme::ED25519, &rcgen::PKCS_ED25519),
            (SignatureScheme::RSA_PKCS1_SHA256, &rcgen::PKCS_RSA_SHA256),
        ];
        let chosen = schemes.into_iter().find_map(|(scheme, it)| Some((identity.key.choose_scheme(&[scheme])?, it)));
        let (signer, algorithm) = chosen.ok_or_else(|| key.unusable("it cannot sign certificates"))?;
        let key = Key { signer, algorithm, public: certificate.public_key.clone() };
        Ok(Self { issuer: Issuer::from_ca_cert_der(identity.end_entity_cert()?, key)?, certificate })
    }

    /// The first name is the common name too.
    pub fn sign(&self, names: &[String], ips: &[IpAddr], now: Timestamp, lifetime: Duration) -> Result<Issued, Error> {
        let (mut params, _) = blank(now, lifetime)?;
        for name in names {
            check_name(name, "*.")?;
            self.check_zone(name)?;
            params.subject_alt_names.push(SanType::DnsName(name.as_str().try_into()?));
        }
        params.subject_alt_names.extend(ips.iter().copied().map(SanType::IpAddress));
        params.distinguished_name.push(DnType::CommonName, names.first().map_or("", String::as_str));
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        let key = KeyPair::generate()?;
        Ok(Issued { certificate: params.signed_by(&key, &self.issuer)?.pem(), key: key.serialize_pem() })
    }

    /// Nobody would accept a certificate with a name outside the authority's zones.
    fn check_zone(&self, name: &str) -> Result<(), Error> {
        let (zones, dotted) = (&self.certificate.permitted_domains, format!(".{}", name.to_ascii_lowercase()));
        let holds =
            |zone: &String| dotted.ends_with(&format!(".{}", zone.trim_start_matches('.').to_ascii_lowercase()));
        if zones.is_empty() || zones.iter().any(holds) {
            return Ok(());
        }
        Err(Error::OutsideZones { name: name.to_owned(), zones: zones.join(", ") })
    }
}

fn check_name(name: &str, prefix: &str) -> Result<(), Error> {
    let rest = name.strip_prefix(prefix).unwrap_or(name);
    DnsName::try_from(rest).map(drop).map_err(|_| Error::ServerName(name.to_owned()))
}

/// With its serial number.
fn blank(now: Timestamp, lifetime: Duration) -> Result<(CertificateParams, u128), Error> {
    let mut random = [0; 16];
    provider().secure_random.fill(&mut random).map_err(rustls::Error::from)?;
    let serial = u128::from_be_bytes(random) >> 1;
    let now = rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(now.as_second().unsigned_abs());
    let mut params = CertificateParams::default();
    (params.not_before, params.not_after) = (now - BACKDATE, now + lifetime.min(MAX_LIFETIME));
    params.serial_number = Some(SerialNumber::from_slice(&serial.to_be_bytes()));
    params.distinguished_name = DistinguishedName::new();
    params.use_authority_key_identifier_extension = true;
    Ok((params, serial))
}

/// rcgen itself reads only PKCS #8, and Nomad's and cfssl's authorities are in older forms.
struct Key {
    signer: Box<dyn Signer>,
    algorithm: &'static SignatureAlgorithm,
    public: Vec<u8>,
}

impl PublicKeyData for Key {
    fn der_bytes(&self) -> &[u8] {
        &self.public
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        self.algorithm
    }
}

impl rcgen::SigningKey for Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
        self.signer.sign(message).map_err(|_| rcgen::Error::RemoteKeyError)
    }
}
