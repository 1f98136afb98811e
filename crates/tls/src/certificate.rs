//! What a certificate says, whoever signed it.

use std::net::IpAddr;

use jiff::Timestamp;
use x509_parser::extensions::{GeneralName, ParsedExtension};
use x509_parser::time::ASN1Time;
use x509_parser::x509::{AttributeTypeAndValue, X509Name};

use crate::{Error, Pem};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Certificate {
    /// In decimal.
    pub serial: String,
    /// Such as `CN=a,O=b`.
    pub subject: String,
    pub common_name: String,
    pub issuer_name: String,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
    pub dns_names: Vec<String>,
    pub ip_addresses: Vec<IpAddr>,
    pub is_authority: bool,
    /// The zones to which an authority is confined, if any.
    pub permitted_domains: Vec<String>,
    pub(crate) public_key: Vec<u8>,
}

impl Certificate {
    /// The first one there.
    pub fn read(source: &Pem) -> Result<Self, Error> {
        let first = source.certificates()?.first().and_then(|der| Self::parse(der));
        first.ok_or_else(|| source.unusable("its certificate is damaged"))
    }

    pub(crate) fn parse(der: &[u8]) -> Option<Self> {
        let (_, x509) = x509_parser::parse_x509_certificate(der).ok()?;
        let mut certificate = Self {
            serial: x509.serial.to_string(),
            subject: spell(x509.subject()),
            common_name: common_name(x509.subject()),
            issuer_name: common_name(x509.issuer()),
            not_before: time(x509.validity().not_before),
            not_after: time(x509.validity().not_after),
            is_authority: x509.is_ca(),
            public_key: x509.public_key().subject_public_key.data.to_vec(),
            ..Self::default()
        };
        for extension in x509.extensions() {
            match extension.parsed_extension() {
                ParsedExtension::SubjectAlternativeName(names) => {
                    certificate.dns_names.extend(names.general_names.iter().filter_map(dns_name));
                    certificate.ip_addresses.extend(names.general_names.iter().filter_map(ip_address));
                }
                ParsedExtension::NameConstraints(zones) => {
                    let permitted = zones.permitted_subtrees.iter().flatten();
                    certificate.permitted_domains.extend(permitted.filter_map(|zone| dns_name(&zone.base)));
                }
                _ => {}
            }
        }
        Some(certificate)
    }

    /// A wildcard stands for one label.
    pub(crate) fn is_for(&self, name: &str) -> bool {
        let parent = name.split_once('.').map_or("", |(_, parent)| parent);
        self.dns_names.iter().any(|own| match own.strip_prefix("*.") {
            Some(zone) => zone.eq_ignore_ascii_case(parent),
            None => own.eq_ignore_ascii_case(name),
        })
    }

    /// Why it does not hold at this time, to follow "the certificate".
    pub(crate) fn lapse(&self, now: Timestamp) -> Option<String> {
        if now > self.not_after {
            return Some(format!("expired at {}", self.not_after));
        }
        (now < self.not_before).then(|| format!("is not valid before {}", self.not_before))
    }
}

/// A year past 9999 is never.
fn time(time: ASN1Time) -> Timestamp {
    Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX)
}

fn dns_name(name: &GeneralName) -> Option<String> {
    if let GeneralName::DNSName(name) = name { Some((*name).to_owned()) } else { None }
}

fn ip_address(name: &GeneralName) -> Option<IpAddr> {
    let GeneralName::IPAddress(bytes) = *name else { return None };
    <[u8; 4]>::try_from(bytes).map(IpAddr::from).or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()
}

fn text(part: &AttributeTypeAndValue) -> String {
    String::from_utf8_lossy(part.as_slice()).into_owned()
}

fn common_name(name: &X509Name) -> String {
    name.iter_common_name().next().map(text).unwrap_or_default()
}

/// The most specific part first.
fn spell(name: &X509Name) -> String {
    let part = |part: &AttributeTypeAndValue| {
        let id = part.attr_type().to_id_string();
        let label = match id.as_str() {
            "2.5.4.3" => "CN",
            "2.5.4.6" => "C",
            "2.5.4.7" => "L",
            "2.5.4.8" => "ST",
            "2.5.4.9" => "STREET",
            "2.5.4.10" => "O",
            "2.5.4.11" => "OU",
            "2.5.4.17" => "POSTALCODE",
            other => other,
        };
        format!("{label}={}", text(part))
    };
    let mut parts: Vec<_> = name.iter_attributes().map(part).collect();
    parts.reverse();
    parts.join(",")
}
