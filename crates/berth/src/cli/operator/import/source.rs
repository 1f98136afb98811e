//! The Nomad cluster. It is only ever read, and gets none of the target's credentials.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use reqwest::StatusCode;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tls::{Outbound, Pem};

use crate::cli::api::{self, Answer, Api};

const PAGE_LENGTH: &str = "100";
const TOKEN_VARIABLE: &str = "BERTH_FROM_TOKEN";

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {
    /// The address of a Nomad agent
    #[arg(long, value_name = "URL")]
    from: String,
    /// A token for Nomad, best a management token [env: BERTH_FROM_TOKEN]
    #[arg(long, value_name = "TOKEN")]
    from_token: Option<String>,
    /// Nomad's region [default: that of the agent]
    #[arg(long, value_name = "NAME")]
    from_region: Option<String>,
    /// Take only this namespace; repeatable [default: all]
    #[arg(long = "from-namespace", value_name = "NAME")]
    pub namespaces: Vec<String>,
    /// The authority that signed Nomad's certificate
    #[arg(long, value_name = "FILE")]
    from_ca_cert: Option<PathBuf>,
    /// A folder of such authorities
    #[arg(long, value_name = "FOLDER")]
    from_ca_path: Option<PathBuf>,
    /// The certificate to show to Nomad
    #[arg(long, value_name = "FILE", requires = "from_client_key")]
    from_client_cert: Option<PathBuf>,
    /// Its key
    #[arg(long, value_name = "FILE", requires = "from_client_cert")]
    from_client_key: Option<PathBuf>,
    /// The name that Nomad's certificate must have
    #[arg(long, value_name = "NAME")]
    from_tls_server_name: Option<String>,
    /// Accept any certificate from Nomad
    #[arg(long)]
    from_tls_skip_verify: bool,
}

pub struct Source(Api);

/// Nomad answered, but not with what was asked for.
#[derive(Debug, thiserror::Error)]
pub enum Denied {
    #[error("Nomad denies this to the token; -from-token or {TOKEN_VARIABLE} gives another")]
    Forbidden,
    /// There is no such object, or no such feature.
    #[error("Nomad says: {0}")]
    Absent(String),
    #[error("Nomad says: {0}")]
    Other(String),
}

#[derive(Debug, thiserror::Error)]
#[error("cannot read from Nomad (-from): {0}")]
pub struct Lost(String);

pub type Query<'a> = &'a [(&'static str, &'a str)];

impl Flags {
    pub fn open(&self) -> Result<Source> {
        let path = |path: &Option<PathBuf>| path.clone().map(Pem::Path);
        let tls = Outbound {
            authorities: [&self.from_ca_cert, &self.from_ca_path].into_iter().filter_map(path).collect(),
            identity: path(&self.from_client_cert).zip(path(&self.from_client_key)),
            server_name: self.from_tls_server_name.clone(),
            skip_verify: self.from_tls_skip_verify,
        };
        let token = self.from_token.clone().or_else(|| std::env::var(TOKEN_VARIABLE).ok()).filter(|it| !it.is_empty());
        Ok(Source(Api::new(self.from.clone(), None, self.from_region.clone(), token, tls).context("-from")?))
    }
}

impl Source {
    pub async fn read<T: DeserializeOwned>(
        &self,
        namespace: Option<&str>,
        path: &[&str],
        query: Query<'_>,
    ) -> Result<T> {
        Ok(self.ask(namespace, path, query).await?.value)
    }

    /// Every page of it.
    pub async fn list(&self, namespace: Option<&str>, path: &[&str], query: Query<'_>) -> Result<Vec<Value>> {
        let (mut all, mut seen, mut next) = (Vec::new(), BTreeSet::new(), None::<String>);
        loop {
            let paging = [("per_page", PAGE_LENGTH)].into_iter().chain(next.as_deref().map(|at| ("next_token", at)));
            let query: Vec<_> = query.iter().copied().chain(paging).collect();
            let page: Answer<Option<Vec<Value>>> = self.ask(namespace, path, &query).await?;
            all.extend(page.value.unwrap_or_default());
            match page.next_token {
                None => return Ok(all),
                Some(token) if seen.insert(token.clone()) => next = Some(token),
                Some(_) => return Err(Lost(format!("the pages of /v1/{} go in a circle", path.join("/"))).into()),
            }
        }
    }

    async fn ask<T: DeserializeOwned>(
        &self,
        namespace: Option<&str>,
        path: &[&str],
        query: Query<'_>,
    ) -> Result<Answer<T>> {
        let request = self.0.get(path).maybe("namespace", namespace);
        let request = query.iter().fold(request, |request, (name, value)| request.with(name, value));
        request.answer().await.map_err(|error| match error.downcast() {
            Ok(api::Error::Refused { status, text }) => anyhow::Error::new(match status {
                StatusCode::FORBIDDEN => Denied::Forbidden,
                StatusCode::NOT_FOUND | StatusCode::NOT_IMPLEMENTED => Denied::Absent(text),
                _ if text.contains("ACL support disabled") => Denied::Absent(text),
                _ => Denied::Other(text),
            }),
            // Their own words give advice on the target's flags.
            Ok(api::Error::Unreachable { address, cause } | api::Error::Tls { address, cause }) => {
                Lost(format!("{address}: {cause}")).into()
            }
            // An empty body, as 1.6 answers when asked for host volumes.
            Err(error)
                if error.downcast_ref::<serde_json::Error>().is_some_and(|it| it.is_eof() && it.column() == 0) =>
            {
                Denied::Absent("nothing".into()).into()
            }
            Err(error) => Lost(crate::console::with_causes(&error)).into(),
        })
    }
}

/// `None` if Nomad has no such thing, or no such feature.
pub fn if_any<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if matches!(error.downcast_ref(), Some(Denied::Absent(_))) => Ok(None),
        result => result.map(Some),
    }
}
