//! The flags and variables that commands share, and the questions that `-yes` answers.

use std::io::{self, BufRead};

use anyhow::{Result, bail};
use clap::Args;

use super::trust::Trust;
use super::{Api, Cli, Style};
use crate::console;

const DEFAULT_ADDRESS: &str = "http://127.0.0.1:4646";

#[derive(Args)]
#[command(next_help_heading = crate::argv::GENERAL)]
pub struct General {
    /// The agent's address [env: BERTH_ADDR, NOMAD_ADDR] [default: http://127.0.0.1:4646]
    #[arg(long, global = true, value_name = "URL")]
    address: Option<String>,
    /// The namespace, or * for all [env: BERTH_NAMESPACE, NOMAD_NAMESPACE]
    #[arg(long, global = true, value_name = "NAMESPACE")]
    namespace: Option<String>,
    /// The region [env: BERTH_REGION, NOMAD_REGION]
    #[arg(long, global = true, value_name = "NAME")]
    region: Option<String>,
    /// A token to send with each request [env: BERTH_TOKEN, NOMAD_TOKEN]
    #[arg(long, global = true)]
    token: Option<String>,
    /// Show whole IDs and more detail
    #[arg(long, global = true)]
    verbose: bool,
    #[command(flatten)]
    trust: Trust,
}

impl General {
    pub fn open(self) -> Result<Cli> {
        let setting = |flag: Option<String>, name| setting(flag, name, |name| std::env::var(name).ok());
        let address = setting(self.address, "ADDR").unwrap_or_else(|| DEFAULT_ADDRESS.to_owned());
        let (namespace, region) = (setting(self.namespace, "NAMESPACE"), setting(self.region, "REGION"));
        let mut api = Api::new(address, namespace, region, setting(self.token, "TOKEN"), self.trust.resolve(setting)?)?;
        api.http_auth = setting(None, "HTTP_AUTH");
        Ok(Cli { api, style: Style::of_terminal(self.verbose) })
    }
}

/// A flag wins over `BERTH_NAME`, and that over `NOMAD_NAME`. An empty one counts as unset.
fn setting(flag: Option<String>, name: &str, env: impl Fn(&str) -> Option<String>) -> Option<String> {
    // A shell that reads a file saved with CRLF leaves the CR in each value.
    let variable = |prefix: &str| env(&format!("{prefix}_{name}")).map(|it| it.trim_end_matches('\r').to_owned());
    [flag, variable("BERTH"), variable("NOMAD")].into_iter().flatten().find(|it| !it.is_empty())
}

pub fn refuse(given: bool, flag: &str, why: &str) -> Result<()> {
    if given {
        bail!("{flag} is not supported: {why}");
    }
    Ok(())
}

pub fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(name, _)| !name.is_empty());
    pair.map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("write NAME=VALUE")
}

/// The answer is empty if there is nobody to ask.
pub fn ask(question: &str) -> Result<String> {
    console::write(format!("{question} ").as_bytes());
    let answer = io::stdin().lock().lines().next().transpose()?;
    if answer.is_none() {
        outln!();
    }
    Ok(answer.unwrap_or_default().trim().to_lowercase())
}

/// Fails unless the answer is yes, so that a script cannot take a refusal for success.
pub fn confirm(question: &str) -> Result<()> {
    match ask(&format!("{question} [y/N]"))?.as_str() {
        "y" | "yes" => Ok(()),
        _ => bail!("cancelled; -yes answers without asking"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_wins_over_berths_variable_and_that_over_nomads() {
        for (flag, berth, nomad, expected) in [
            (Some("f"), "b", "n", Some("f")),
            (None, "b", "n", Some("b")),
            (Some(""), "", "n", Some("n")),
            (None, "\r", "n\r", Some("n")),
            (None, "", "", None),
        ] {
            let env = |name: &str| Some(if name == "BERTH_ADDR" { berth } else { nomad }.to_owned());
            assert_eq!(setting(flag.map(Into::into), "ADDR", env).as_deref(), expected);
        }
    }
}
