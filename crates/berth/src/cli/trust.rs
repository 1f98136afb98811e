//! The flags and variables for reaching an agent over TLS.

use anyhow::{Result, bail};
use clap::Args;
use tls::{Outbound, Pem};

#[derive(Args)]
pub struct Trust {
    /// The authority of the agent's certificate [env: BERTH_CACERT, NOMAD_CACERT]
    #[arg(long, global = true, value_name = "FILE")]
    ca_cert: Option<String>,
    /// A folder of authorities, used without -ca-cert [env: BERTH_CAPATH, NOMAD_CAPATH]
    #[arg(long, global = true, value_name = "FOLDER")]
    ca_path: Option<String>,
    /// The certificate to show to the agent [env: BERTH_CLIENT_CERT, NOMAD_CLIENT_CERT]
    #[arg(long, global = true, value_name = "FILE")]
    client_cert: Option<String>,
    /// The key of -client-cert [env: BERTH_CLIENT_KEY, NOMAD_CLIENT_KEY]
    #[arg(long, global = true, value_name = "FILE")]
    client_key: Option<String>,
    /// The name to expect in the agent's certificate [env: BERTH_TLS_SERVER_NAME, NOMAD_TLS_SERVER_NAME]
    #[arg(long, global = true, value_name = "NAME")]
    tls_server_name: Option<String>,
    /// Accept any certificate of the agent [env: BERTH_SKIP_VERIFY, NOMAD_SKIP_VERIFY]
    #[arg(long, global = true)]
    tls_skip_verify: bool,
}

impl Trust {
    /// `setting` gives a flag's value, or else that of the variable with this name.
    pub fn resolve(self, setting: impl Fn(Option<String>, &'static str) -> Option<String>) -> Result<Outbound> {
        let file = |path: String| Pem::Path(path.into());
        let authority = setting(self.ca_cert.or(self.ca_path), "CACERT").or_else(|| setting(None, "CAPATH"));
        let identity = match (setting(self.client_cert, "CLIENT_CERT"), setting(self.client_key, "CLIENT_KEY")) {
            (Some(certificate), Some(key)) => Some((file(certificate), file(key))),
            (None, None) => None,
            _ => bail!("-client-cert and -client-key go together, as do NOMAD_CLIENT_CERT and NOMAD_CLIENT_KEY"),
        };
        let skip = setting(self.tls_skip_verify.then(|| "true".to_owned()), "SKIP_VERIFY");
        let skip_verify = match skip.map(|text| text.to_ascii_lowercase()).as_deref() {
            Some("1" | "t" | "true") => true,
            Some("0" | "f" | "false") | None => false,
            Some(other) => bail!("NOMAD_SKIP_VERIFY is {other:?}, and must be true or false"),
        };
        let server_name = setting(self.tls_server_name, "TLS_SERVER_NAME");
        Ok(Outbound { authorities: authority.map(file).into_iter().collect(), identity, server_name, skip_verify })
    }
}

/// The flag that would help against a failed handshake.
pub fn advice(cause: &str) -> &'static str {
    let remedies = [
        ("unknown authority", "; name its authority with -ca-cert or NOMAD_CACERT"),
        (
            "requires a client",
            "; give one with -client-cert and -client-key, or NOMAD_CLIENT_CERT and NOMAD_CLIENT_KEY",
        ),
        ("not for", "; give one of its names with -tls-server-name or NOMAD_TLS_SERVER_NAME"),
        ("plain text", "; use an http:// address"),
    ];
    remedies.into_iter().find(|(sign, _)| cause.contains(sign)).map_or("", |(_, remedy)| remedy)
}
