//! TLS for `https` and `grpc` checks.

use std::io;
use std::sync::Arc;

use model::{Check, CheckKind};
use rustls::ClientConfig;
use rustls::client::Resumption;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::ProbeError;

#[derive(Debug)]
pub struct Tls {
    config: Arc<ClientConfig>,
    name: ServerName<'static>,
}

impl Tls {
    pub fn new(check: &Check, host: &str) -> Result<Self, ProbeError> {
        let (field, name) = match check.tls_server_name.as_str() {
            "" => ("address", host),
            name => ("tls_server_name", name),
        };
        let name = name.to_owned().try_into().map_err(|_| ProbeError::Invalid { field, value: name.into() })?;
        let trust = ::tls::Outbound { skip_verify: check.tls_skip_verify, ..<_>::default() };
        let mut config = trust.config().map_err(|error| ProbeError::Tls(error.to_string()))?;
        // A resumed session would hide a certificate that has expired since.
        config.resumption = Resumption::disabled();
        if check.kind == CheckKind::Grpc {
            config.alpn_protocols = vec![b"h2".to_vec()];
        }
        Ok(Self { config: Arc::new(config), name })
    }

    pub async fn connect(&self, stream: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        TlsConnector::from(self.config.clone()).connect(self.name.clone(), stream).await
    }
}
