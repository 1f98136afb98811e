//! Warns of ports that others can reach and that lack a protection.

use std::net::SocketAddr;

use config::Config;

pub fn warn(config: &Config) {
    warnings(config).iter().for_each(|warning| tracing::warn!("{warning}"));
}

pub fn warnings(Config { agent, server, .. }: &Config) -> Vec<String> {
    const OPEN: &str = "without ACLs or TLS: whoever can reach it controls the cluster and its tasks";
    let (tls, has_acls) = (&agent.tls, agent.acl.enabled);
    let of_http = match (has_acls, tls.http) {
        (false, false) => Some(OPEN),
        (false, true) if tls.verify_https_client => {
            Some("with ACLs off: any certificate of the authority has full rights")
        }
        (false, true) => Some("with ACLs off and asks for no certificate: whoever can reach it controls the cluster"),
        (true, false) => Some("in plain text: tokens and secrets can be read on the way; set tls.http"),
        (true, true) => None,
    };
    let of_rpc = match (has_acls, tls.rpc) {
        (false, false) => Some(OPEN),
        (true, false) => Some("in plain text: whoever can reach it can join, whatever the ACLs say; set tls.rpc"),
        (_, true) => None,
    };
    let word = |name: &str, address: &SocketAddr, risk: Option<&str>| {
        Some(format!("{name} listens on {address} {}", risk.filter(|_| !address.ip().is_loopback())?))
    };
    let http = agent.bind.http.iter().filter_map(|address| word("http", address, of_http));
    http.chain(server.iter().filter_map(|_| word("rpc", &agent.bind.rpc, of_rpc))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_open_port_names_what_it_lacks() {
        for (ip, has_acls, has_tls, expected) in [
            ("127.0.0.1", false, false, &[][..]),
            ("10.0.0.1", false, false, &["4646 without ACLs or TLS", "4647 without ACLs or TLS"]),
            ("0.0.0.0", true, false, &["set tls.http", "set tls.rpc"]),
            ("10.0.0.1", false, true, &["4646 with ACLs off"]),
            ("10.0.0.1", true, true, &[]),
        ] {
            let mut agent = config::Agent::default();
            (agent.acl.enabled, agent.tls.http, agent.tls.rpc) = (has_acls, has_tls, has_tls);
            agent.bind.http.iter_mut().chain([&mut agent.bind.rpc]).for_each(|it| it.set_ip(ip.parse().unwrap()));
            let found = warnings(&Config { agent, server: Some(<_>::default()), client: None });
            let fits = found.len() == expected.len() && found.iter().zip(expected).all(|(it, part)| it.contains(part));
            assert!(fits, "{found:?}");
        }
    }
}
