//! Reads certificates and keys.

use std::fmt::{self, Display};
use std::fs;
use std::path::PathBuf;

use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use crate::explain::describe;
use crate::{Error, provider};

/// The bundle of all public authorities is a twentieth of this.
const MAX_BYTES: usize = 4 << 20;

/// Where PEM text is.
#[derive(Clone, PartialEq, Eq)]
pub enum Pem {
    /// A file; for certificates also a folder of files.
    Path(PathBuf),
    Inline {
        /// What errors call it.
        name: String,
        bytes: Vec<u8>,
    },
}

impl Pem {
    /// At least one.
    pub fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, Error> {
        let mut found = Vec::new();
        for part in self.parts()? {
            for certificate in CertificateDer::pem_slice_iter(part.text()?.as_bytes()) {
                found.push(certificate.map_err(|error| part.unusable(error))?);
            }
        }
        if found.is_empty() { Err(self.unusable("it holds no PEM certificate")) } else { Ok(found) }
    }

    pub fn key(&self) -> Result<PrivateKeyDer<'static>, Error> {
        // The parser's other messages may quote the key.
        PrivateKeyDer::from_pem_slice(self.text()?.as_bytes()).map_err(|error| match error {
            pem::Error::NoItemsFound => self.unusable("it holds no unencrypted PEM private key"),
            _ => self.unusable("its PEM text is damaged"),
        })
    }

    /// These certificates, with the key of the first.
    pub(crate) fn with_key(&self, key: &Self) -> Result<CertifiedKey, Error> {
        CertifiedKey::from_der(self.certificates()?, key.key()?, &provider()).map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => {
                key.unusable(format_args!("the key does not match the certificate that comes first in {self:?}"))
            }
            rustls::Error::InvalidCertificate(_) => self.unusable(describe(&error)),
            _ => key.unusable("the key is not RSA of 2048 to 4096 bits, ECDSA P-256 or P-384, or Ed25519"),
        })
    }

    pub(crate) fn unusable(&self, cause: impl Display) -> Error {
        Error::Unusable { place: format!("{self:?}"), cause: cause.to_string() }
    }

    fn parts(&self) -> Result<Vec<Self>, Error> {
        let Self::Path(folder) = self else { return Ok(vec![self.clone()]) };
        if !folder.is_dir() {
            return Ok(vec![self.clone()]);
        }
        let entries = fs::read_dir(folder).map_err(|error| self.unusable(error))?;
        Ok(entries.flatten().map(|entry| entry.path()).filter(|path| path.is_file()).map(Self::Path).collect())
    }

    fn text(&self) -> Result<String, Error> {
        let bytes = match self {
            Self::Inline { bytes, .. } => disk::read_from(bytes.as_slice(), MAX_BYTES),
            Self::Path(path) => disk::read(path, MAX_BYTES),
        };
        text::decode(&bytes.map_err(|error| self.unusable(error))?).map_err(|error| self.unusable(error))
    }
}

/// Names it, and never shows what may be a key.
impl fmt::Debug for Pem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Path(path) => Display::fmt(&path.display(), out),
            Self::Inline { name, .. } => out.write_str(name),
        }
    }
}
