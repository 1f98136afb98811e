//! Logging in, and staying so.

use std::time::Duration;

use model::{Concealed, Labels};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::client::Exchange;
use crate::{Client, Error, Term, now};

const DEFAULT_AUTH_PATH: &str = "jwt-nomad";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Token {
    pub value: Concealed<String>,
    /// Empty for the root namespace.
    pub namespace: String,
    pub term: Term,
}

/// What a token can do.
#[derive(Clone, Copy)]
pub struct Session<'a> {
    pub client: &'a Client,
    pub token: &'a Token,
}

#[derive(Deserialize)]
pub(crate) struct Auth {
    pub client_token: String,
    #[serde(default)]
    pub accessor: String,
    pub policies: Option<Vec<String>>,
    pub metadata: Option<Labels>,
    pub lease_duration: u64,
    pub renewable: bool,
}

#[derive(Deserialize)]
struct Authenticated {
    auth: Auth,
}

impl Client {
    /// An empty `namespace` or `role` stands for the agent's.
    pub async fn login(&self, namespace: &str, role: &str, jwt: &str) -> Result<Token, Error> {
        let namespace = if namespace.is_empty() { &self.settings.namespace } else { namespace };
        let role = if role.is_empty() { &self.settings.role } else { role };
        let mount = self.settings.auth_path.as_deref().unwrap_or(DEFAULT_AUTH_PATH);
        let (path, body) = (format!("auth/{}/login", mount), Some(json!({"jwt": jwt, "role": role})));
        let (exchange, asked) = (Exchange { path: &path, namespace, body, secrets: &[jwt], ..<_>::default() }, now());
        let Authenticated { auth } = self.send(exchange).await?;
        let term = Term::begin(Duration::from_secs(auth.lease_duration), auth.renewable, asked, rand::random());
        Ok(Token { value: Concealed(auth.client_token), namespace: namespace.to_owned(), term })
    }
}

impl<'a> Session<'a> {
    pub(crate) fn at(self, path: &'a str) -> Exchange<'a> {
        Exchange { path, namespace: &self.token.namespace, token: &self.token.value.0, ..Exchange::default() }
    }

    /// `None` if it is time for a fresh login. Fails only in an outage.
    pub async fn renew(self) -> Result<Option<Term>, Error> {
        self.renew_token(&self.token.value.0, self.token.term).await
    }

    pub(crate) async fn renew_token(self, token: &str, term: Term) -> Result<Option<Term>, Error> {
        let exchange = Exchange { token, body: Some(json!({})), ..self.at("auth/token/renew-self") };
        extend(term, async { self.client.send(exchange).await.map(|Authenticated { auth }| auth.lease_duration) }).await
    }
}

/// `renewal` gives the seconds that Vault grants.
pub(crate) async fn extend(
    term: Term,
    renewal: impl Future<Output = Result<u64, Error>>,
) -> Result<Option<Term>, Error> {
    let asked = now();
    if !term.is_renewable || term.end <= asked {
        return Ok(None);
    }
    match renewal.await {
        Ok(seconds) => Ok(term.extend(Duration::from_secs(seconds), asked)),
        Err(error) if error.is_outage() => Err(error),
        Err(_) => Ok(None),
    }
}
