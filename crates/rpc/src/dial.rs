//! The one way out: every connection to another agent is made here.

use std::sync::Arc;
use std::time::Duration;

use crate::error::within;
use crate::handshake::{self, Purpose, Stream};
use crate::{Circle, Error};

/// For one server: the name's lookup, the connection and the handshake.
const DIAL_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Default)]
pub struct Dialer {
    /// What a server shows to other servers.
    pub circle: Arc<Circle>,
    pub transport: tls::Transport,
}

impl Dialer {
    pub(crate) async fn connect(&self, address: &str, purpose: Purpose) -> Result<Box<dyn Stream>, Error> {
        within(DIAL_TIMEOUT, async {
            let mut stream = self.transport.dial(address).await.map_err(Error::Io)?;
            handshake::greet(&mut stream, purpose).await?;
            if let Purpose::Server(_) = purpose {
                self.circle.enter(&mut stream).await?;
            }
            Ok(Box::new(stream) as Box<dyn Stream>)
        })
        .await
    }
}
