//! The API with ACLs on.

mod gate;
mod nodes;
mod objects;
mod sight;

use rpc::Forwarded;
use state::AclCommand;

use super::*;

const MANAGER: &str = "11111111-2222-3333-4444-555555555555";
const NOBODY: &str = "";

async fn open_as(api: &Api, secret: &str, line: &str, body: &Value) -> Response {
    let (method, path) = line.split_once(' ').unwrap();
    let uri =
        format!("{}{}", if path.starts_with('/') { "" } else { "/v1/" }, path.replace(' ', "+").replace('"', "%22"));
    // As if forwarded, so that a WebSocket needs no handshake.
    let request = Request::builder().method(method).uri(uri).extension(Forwarded::FromAgent);
    let body = if body.is_null() { String::new() } else { body.to_string() };
    let request = request.header("x-nomad-token", secret).body(Body::from(body)).unwrap();
    tokio::time::timeout(PATIENCE, api.router().oneshot(request)).await.unwrap().unwrap()
}

async fn finish(response: Response) -> Answer {
    let (head, body) = response.into_parts();
    let bytes = tokio::time::timeout(PATIENCE, axum::body::to_bytes(body, usize::MAX)).await.unwrap().unwrap();
    Answer { status: head.status.as_u16(), headers: head.headers, text: String::from_utf8(bytes.into()).unwrap() }
}

impl Agent {
    /// Bootstrapped with [`MANAGER`], and with the namespace `other`.
    async fn guarded() -> Self {
        let agent = Self::with(|config| config.agent.acl.enabled = true).await;
        agent.by(NOBODY, "PUT acl/bootstrap", json!({"BootstrapSecret": MANAGER})).await.json();
        agent.manage("PUT namespace/other", Value::Null).await;
        agent
    }

    async fn by(&self, secret: &str, line: &str, body: Value) -> Answer {
        finish(open_as(&self.api, secret, line, &body).await).await
    }

    async fn status(&self, secret: &str, line: &str, body: Value) -> u16 {
        open_as(&self.api, secret, line, &body).await.status().as_u16()
    }

    async fn manage(&self, line: &str, body: Value) -> Value {
        self.by(MANAGER, line, body).await.json()
    }

    async fn set_policy(&self, name: &str, rules: &str) {
        self.manage(&format!("PUT acl/policy/{name}"), json!({"Name": name, "Rules": rules})).await;
    }

    /// The secret of a new token, whose one policy has the token's secret as its name.
    async fn token(&self, rules: &str) -> String {
        self.token_until(rules, None).await
    }

    async fn token_until(&self, rules: &str, expires: Option<Timestamp>) -> String {
        let secret = TokenSecret::random();
        self.set_policy(&secret.0, rules).await;
        let terms = TokenTerms { kind: TokenKind::Client, policies: vec![secret.0.clone()], ..Default::default() };
        let token = AclToken { expires, ..AclToken::new(secret.clone(), terms, Server::now()) };
        self.server.write(AclCommand::CreateToken(token).into()).await.unwrap();
        secret.0
    }

    async fn revoke(&self, secret: &str) {
        let token = self.by(secret, "GET acl/token/self", Value::Null).await.json();
        self.manage(&format!("DELETE acl/token/{}", text(&token["AccessorID"])), Value::Null).await;
    }

    /// Registers a job, and gives its evaluation once the scheduler is done with it.
    async fn run_in(&self, namespace: &str, job: Value) -> Value {
        let written = self.manage(&format!("PUT jobs?namespace={namespace}"), json!({"Job": job})).await;
        let path = format!("GET evaluation/{}?index={}", text(&written["EvalID"]), written["Index"]);
        self.manage(&path, Value::Null).await
    }
}

fn in_default(capability: &str) -> String {
    format!("namespace \"default\" {{ capabilities = [{capability:?}] }}")
}
