//! The configuration itself: whether an agent would start with it, its certificates, and what it leaves open.

use std::path::Path;

use config::{Config, Inputs};
use hcl::{Diagnostic, Diagnostics};
use nix::errno::Errno;
use nix::unistd::{AccessFlags, access};

use super::Viewer;
use super::finding::{Check, Finding, Status};
use crate::agent;

const CONFIG: Check = Check("config");
const SECURITY: Check = Check("security");
const TLS: Check = Check("tls");

/// Where the package keeps the configuration.
const PACKAGED: &str = "/etc/berth.d";

pub fn inputs(args: agent::Args) -> Inputs {
    // A development agent makes a folder like this one. Here it is only looked for.
    let temporary = std::env::temp_dir().join("berth-dev");
    let dev = args.is_dev().then(|| temporary.clone());
    match args.inputs(dev) {
        given if given.dev.is_some() || !given.paths.is_empty() || !given.flags.is_empty() => given,
        _ if Path::new(PACKAGED).exists() => Inputs { paths: vec![PACKAGED.into()], ..Inputs::default() },
        _ => Inputs { dev: Some(temporary), ..Inputs::default() },
    }
}

/// Without a configuration that an agent would take, there is nothing to hold the host against.
pub fn examine(inputs: &Inputs, viewer: Viewer) -> (Option<Config>, Vec<Finding>) {
    let host = match agent::machine::read() {
        Ok(host) => host,
        Err(error) => {
            let message = format!("cannot read this machine's name and addresses: {error}");
            return (None, vec![CONFIG.fail(message, "let the agent open netlink sockets")]);
        }
    };
    let loaded = config::load(inputs).and_then(|settings| Ok((settings.resolve(&host)?, settings.warnings)));
    let (config, warnings) = match loaded {
        Ok(loaded) => loaded,
        Err(mistakes) => return (None, judge_mistakes(&mistakes)),
    };
    let mut findings = vec![CONFIG.ok(describe(&config))];
    findings.extend(warnings.iter().map(|warning| CONFIG.note(warning.summary())));
    let secure = "turn on ACLs and TLS, or set bind_addr to 127.0.0.1";
    findings.extend(agent::exposures(&config).iter().map(|exposure| SECURITY.warn(exposure, secure)));
    if config.agent.tls.http || config.agent.tls.rpc {
        findings.extend(judge_certificates(observe_certificates(&config), viewer));
    }
    (Some(config), findings)
}

fn describe(Config { agent, server, client }: &Config) -> String {
    let role = match (server, client) {
        (Some(_), Some(_)) => "a server and a client",
        (Some(_), None) => "a server",
        (None, _) => "a client",
    };
    let files = agent.files.iter().map(|file| file.display().to_string());
    let sources = Vec::from_iter(agent.dev.then(|| "-dev".to_owned()).into_iter().chain(files));
    format!("{role}, from {}", if sources.is_empty() { "flags".to_owned() } else { sources.join(", ") })
}

fn judge_mistakes(mistakes: &Diagnostics) -> Vec<Finding> {
    let judge = |mistake: &Diagnostic| {
        let fix = mistake.help.as_deref().unwrap_or("an agent does not start until this is mended");
        CONFIG.fail(Diagnostic { help: None, ..mistake.clone() }.summary(), fix)
    };
    let rest = CONFIG.found(Status::Skipped, "the host is checked once the configuration is good");
    mistakes.iter().map(judge).chain([rest]).collect()
}

struct Certificates {
    is_key_hidden: bool,
    concerns: Result<Vec<String>, String>,
}

fn observe_certificates(Config { agent, server, .. }: &Config) -> Certificates {
    let is_hidden = |path: &Path| access(path, AccessFlags::R_OK) == Err(Errno::EACCES);
    let policy = tls::Policy::load(agent, server.is_some()).map_err(|error| error.to_string());
    Certificates {
        is_key_hidden: agent.tls.key_file.as_deref().is_some_and(is_hidden),
        concerns: policy.map(|policy| policy.concerns(jiff::Timestamp::now())),
    }
}

fn judge_certificates(Certificates { is_key_hidden, concerns }: Certificates, viewer: Viewer) -> Vec<Finding> {
    const RENEW: &str = "make a certificate with `berth tls cert create`, and reload the agent";
    match concerns {
        Err(_) if is_key_hidden && viewer == Viewer::Bystander => vec![TLS.needs_root("read the agent's key")],
        Err(error) => vec![TLS.fail(error, "check ca_file, cert_file and key_file in the tls block")],
        Ok(concerns) if concerns.is_empty() => vec![TLS.ok("the certificate is valid, and fits its key and its role")],
        Ok(concerns) => concerns.iter().map(|concern| TLS.warn(concern, RENEW)).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::super::finding::check;
    use super::*;

    #[test]
    fn a_key_that_only_the_agent_may_read_is_no_failure() {
        let hidden = || Certificates { is_key_hidden: true, concerns: Err("cannot use key.pem".into()) };
        check(judge_certificates(hidden(), Viewer::Bystander), &[(Status::Skipped, "only root")]);
        check(judge_certificates(hidden(), Viewer::User), &[(Status::Fail, "key.pem")]);
    }
}
