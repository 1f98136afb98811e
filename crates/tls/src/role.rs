//! What a certificate's names let its holder do.

use crate::Certificate;

/// Each may do what those before it may.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// The HTTP API and nothing else.
    Cli,
    Client,
    Server,
}

impl Role {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Cli => "cli",
            Self::Client => "client",
            Self::Server => "server",
        }
    }

    fn name_in(self, region: &str) -> String {
        format!("{}.{region}.nomad", self.as_str())
    }

    /// In whichever region.
    fn is_named_by(self, certificate: &Certificate) -> bool {
        let start = format!("{}.", self.as_str());
        let mut names = certificate.dns_names.iter().map(|name| name.to_ascii_lowercase());
        names.any(|name| name.starts_with(&start) && name.ends_with(".nomad"))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Naming {
    pub region: String,
    /// `verify_server_hostname`. Without it any name will do, though one that states a role is still held to it.
    pub is_strict: bool,
}

impl Naming {
    fn role(&self, certificate: &Certificate) -> Role {
        if !self.is_strict {
            let mut roles = [Role::Server, Role::Client, Role::Cli].into_iter();
            return roles.find(|role| role.is_named_by(certificate)).unwrap_or(Role::Server);
        }
        let client = Role::Client.name_in(&self.region);
        if certificate.is_for(&Role::Server.name_in(&self.region)) {
            Role::Server
        } else if certificate.is_for(&client) || certificate.common_name.eq_ignore_ascii_case(&client) {
            Role::Client
        } else {
            Role::Cli
        }
    }

    /// The error follows "the certificate".
    pub fn check(&self, certificate: &Certificate, needed: Role) -> Result<(), String> {
        if self.role(certificate) >= needed {
            return Ok(());
        }
        let names = match certificate.dns_names.join(", ") {
            names if names.is_empty() => "no name".to_owned(),
            names => names.escape_debug().to_string(),
        };
        Err(format!("is for {names}, and a {} needs {}", needed.as_str(), needed.name_in(&self.region)))
    }
}

#[cfg(test)]
mod tests {
    use super::Role::*;
    use super::*;

    #[test]
    fn names_decide_the_role() {
        for (names, strict, lax) in [
            ("localhost server.eu.nomad", Server, Server),
            ("SERVER.eu.nomad", Server, Server),
            ("*.eu.nomad", Server, Server),
            ("client.eu.nomad server.eu.nomad", Server, Server),
            ("client.eu.nomad", Client, Client),
            ("cli.eu.nomad", Cli, Cli),
            ("server.us.nomad", Cli, Server),
            ("client.us.nomad", Cli, Client),
            ("*.nomad server.eu.nomad.example", Cli, Server),
            ("", Cli, Server),
        ] {
            let dns_names = names.split_whitespace().map(Into::into).collect();
            let certificate = Certificate { dns_names, ..Certificate::default() };
            let roles = [true, false].map(|is_strict| Naming { region: "eu".into(), is_strict }.role(&certificate));
            assert_eq!(roles, [strict, lax], "{names}");
        }
    }
}
