//! Words a failed handshake so that an operator knows what to change, and at which end.

use std::{error, io};

use jiff::Timestamp;
use rustls::pki_types::UnixTime;
use rustls::{AlertDescription as Alert, CertificateError, Error, InvalidMessage};

/// `None` if TLS is not among the causes.
pub fn explain(error: &(dyn error::Error + 'static)) -> Option<String> {
    find(error).map(describe)
}

pub(crate) fn find<'e>(error: &'e (dyn error::Error + 'static)) -> Option<&'e Error> {
    // The source of an I/O error skips the error that it wraps.
    match error.downcast_ref::<io::Error>() {
        Some(wrapper) => find(wrapper.get_ref()?),
        None => error.downcast_ref().or_else(|| find(error.source()?)),
    }
}

pub(crate) fn is_plain_text(error: &Error) -> bool {
    matches!(error, Error::InvalidMessage(InvalidMessage::InvalidContentType))
}

pub(crate) fn describe(error: &Error) -> String {
    match error {
        Error::InvalidCertificate(flaw) => format!("its certificate {}", describe_flaw(flaw)),
        Error::NoCertificatesPresented => "it showed no certificate of this cluster's authority".to_owned(),
        Error::AlertReceived(alert) => describe_alert(*alert),
        Error::PeerIncompatible(why) => format!("it has no TLS version or cipher suite in common with us ({why:?})"),
        _ if is_plain_text(error) => "it answered in plain text, so TLS is off at its end".to_owned(),
        _ => error.to_string(),
    }
}

/// To follow "the certificate".
pub(crate) fn describe_flaw(flaw: &CertificateError) -> String {
    use CertificateError::*;
    match flaw {
        ExpiredContext { not_after, .. } => format!("expired at {}", time(*not_after)),
        NotValidYetContext { not_before, .. } => format!("is not valid before {}", time(*not_before)),
        UnknownIssuer => "is signed by an unknown authority".to_owned(),
        BadSignature => "is signed by an unknown authority that has the name of a trusted one".to_owned(),
        NotValidForNameContext { expected, presented } => {
            let names: Vec<_> = presented.iter().map(|name| bare(name)).collect();
            let names = if names.is_empty() { "no name".to_owned() } else { names.join(", ") };
            format!("is for {names}, not for {}", expected.to_str())
        }
        InvalidPurposeContext { required, .. } => format!("does not allow {required} in its extended key usage"),
        _ => match flaw.to_string() {
            cause if cause.contains("UnsupportedCertVersion") => "is of X.509 version 1, which has no names".to_owned(),
            cause if cause.contains("CaUsedAsEndEntity") => "is an authority's own".to_owned(),
            cause if cause.contains("NameConstraint") => "has a name that its authority may not sign".to_owned(),
            cause => format!("cannot be used: {cause}"),
        },
    }
}

fn describe_alert(alert: Alert) -> String {
    let refusal = match alert {
        Alert::UnknownCA | Alert::DecryptError => "does not trust the authority that signed our certificate",
        Alert::CertificateExpired => "finds our certificate expired, or not valid yet",
        Alert::CertificateRequired => "requires a client certificate",
        Alert::BadCertificate | Alert::UnsupportedCertificate | Alert::CertificateUnknown => {
            "refused our certificate, perhaps for its authority, its names or its key usage"
        }
        Alert::ProtocolVersion | Alert::HandshakeFailure => "has no TLS version or cipher suite in common with us",
        other => return format!("it ended the TLS handshake with {other:?}"),
    };
    format!("it {refusal}")
}

fn time(time: UnixTime) -> Timestamp {
    time.as_secs().try_into().ok().and_then(|second| Timestamp::from_second(second).ok()).unwrap_or(Timestamp::MAX)
}

/// `a` of `DnsName("a")`.
fn bare(name: &str) -> &str {
    name.split_once('(').map_or(name, |(_, inner)| inner.trim_matches(['"', ')']))
}
