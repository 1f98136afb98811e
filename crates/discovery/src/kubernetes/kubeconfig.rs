//! Reads a kubeconfig: which API server, whom to trust, and as whom to appear.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use tls::{Outbound, Pem};
use url::Url;
use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::{Yaml, YamlLoader};

const MAX_FILE_BYTES: usize = 8 << 20;
const MAX_DEPTH: usize = 32;

/// To go on without one of these would be to act as someone else, or to take another way than the one asked for.
const UNSUPPORTED: [&str; 8] =
    ["exec", "auth-provider", "username", "password", "as", "as-uid", "as-groups", "proxy-url"];

#[derive(Debug)]
pub struct Access {
    pub server: Url,
    pub tls: Outbound,
    pub authorization: Option<HeaderValue>,
}

#[derive(Debug, thiserror::Error)]
#[error("kubeconfig {}: {problem}", path.display())]
pub struct KubeconfigError {
    pub(super) path: PathBuf,
    pub(super) problem: Problem,
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: String },
    #[error("it is not valid YAML: {0}")]
    Syntax(String),
    #[error("it has no current-context; set one, or set kubernetes.context")]
    NoContext,
    #[error("it has no {kind} {name:?}")]
    Missing { kind: &'static str, name: String },
    #[error("Berth does not support `{0}`; give it direct access with a token, a tokenFile or a client certificate")]
    Unsupported(&'static str),
    #[error("`{key}` {rule}")]
    Invalid { key: String, rule: &'static str },
    #[error(transparent)]
    Tls(#[from] tls::Error),
    #[error(transparent)]
    Http(#[from] reqwest::Error),
}

fn invalid(key: &str, rule: &'static str) -> Problem {
    Problem::Invalid { key: key.into(), rule }
}

pub fn load(path: &Path, context: Option<&str>) -> Result<Access, Problem> {
    parse(&read(path)?, path.parent().unwrap_or(path), context)
}

/// Paths in it are relative to `folder`.
pub fn parse(text: &str, folder: &Path, context: Option<&str>) -> Result<Access, Problem> {
    let file = document(text)?;
    let context = named(&file, "context", context.or(field(&file, "current-context")).ok_or(Problem::NoContext)?)?;
    let cluster = named(&file, "cluster", field(context, "cluster").unwrap_or_default())?;
    let user = field(context, "user").map_or(Ok(&Yaml::Null), |name| named(&file, "user", name))?;
    let is_set = |value: &Yaml| !matches!(value, Yaml::BadValue | Yaml::Null) && value.as_str() != Some("");
    if let Some(key) = UNSUPPORTED.into_iter().find(|key| is_set(&user[*key]) || is_set(&cluster[*key])) {
        return Err(Problem::Unsupported(key));
    }
    let identity = match (pem(user, "client-certificate", folder)?, pem(user, "client-key", folder)?) {
        (Some(_), None) | (None, Some(_)) => return Err(invalid("client-certificate", "and `client-key` go together")),
        (certificate, key) => certificate.zip(key),
    };
    let tls = Outbound {
        authorities: pem(cluster, "certificate-authority", folder)?.into_iter().collect(),
        identity,
        server_name: field(cluster, "tls-server-name").map(str::to_owned),
        skip_verify: cluster["insecure-skip-tls-verify"].as_bool() == Some(true),
    };
    Ok(Access { server: server(cluster)?, tls, authorization: authorization(user, folder)? })
}

fn read(path: &Path) -> Result<String, Problem> {
    let unreadable = |cause: String| Problem::Unreadable { path: path.into(), cause };
    let bytes = disk::read(path, MAX_FILE_BYTES).map_err(|error| unreadable(error.to_string()))?;
    text::decode(&bytes).map_err(|error| unreadable(error.to_string()))
}

/// The loader recurses and copies what an alias names, so both are bounded before it runs.
fn document(text: &str) -> Result<Yaml, Problem> {
    let syntax = |error: yaml_rust2::ScanError| Problem::Syntax(error.to_string());
    let (mut parser, mut depth, mut anchored) = (Parser::new_from_str(text), 0_usize, Vec::new());
    let mut aliases = 0_usize;
    loop {
        match parser.next_token().map_err(syntax)?.0 {
            Event::StreamEnd => break,
            Event::MappingStart(anchor, _) | Event::SequenceStart(anchor, _) => {
                depth += 1;
                anchored.extend((anchor > 0).then_some(depth));
            }
            Event::MappingEnd | Event::SequenceEnd => {
                anchored.pop_if(|start| *start == depth);
                depth = depth.saturating_sub(1);
            }
            Event::Alias(_) if !anchored.is_empty() => return Err(Problem::Syntax("an anchor holds an alias".into())),
            Event::Alias(_) => aliases += 1,
            _ => {}
        }
        if depth > MAX_DEPTH || aliases.saturating_mul(text.len()) > MAX_FILE_BYTES {
            return Err(Problem::Syntax("it nests too deeply, or has too many aliases".into()));
        }
    }
    Ok(YamlLoader::load_from_str(text).map_err(syntax)?.into_iter().next().unwrap_or(Yaml::Null))
}

fn field<'a>(block: &'a Yaml, key: &str) -> Option<&'a str> {
    block[key].as_str().filter(|text| !text.is_empty())
}

fn named<'a>(file: &'a Yaml, kind: &'static str, name: &str) -> Result<&'a Yaml, Problem> {
    let mut entries = file[format!("{kind}s").as_str()].as_vec().into_iter().flatten();
    let entry = entries.find(|entry| field(entry, "name") == Some(name));
    entry.map(|entry| &entry[kind]).ok_or_else(|| Problem::Missing { kind, name: name.into() })
}

fn server(cluster: &Yaml) -> Result<Url, Problem> {
    let url = field(cluster, "server").and_then(|text| Url::parse(text).ok());
    let is_plain = |url: &Url| matches!(url.scheme(), "http" | "https") && !url.authority().contains('@');
    url.filter(is_plain).ok_or_else(|| invalid("server", "must be an https:// or http:// URL with no user in it"))
}

fn pem(block: &Yaml, key: &str, folder: &Path) -> Result<Option<Pem>, Problem> {
    let name = format!("{key}-data");
    let Some(data) = field(block, &name) else { return Ok(field(block, key).map(|path| Pem::Path(folder.join(path)))) };
    let bytes = BASE64_STANDARD.decode(data.split_whitespace().collect::<String>());
    Ok(Some(Pem::Inline { bytes: bytes.map_err(|_| invalid(&name, "is not base64"))?, name }))
}

/// The file wins, as it does for kubectl.
fn authorization(user: &Yaml, folder: &Path) -> Result<Option<HeaderValue>, Problem> {
    let token = match (field(user, "tokenFile"), &user["token"]) {
        (Some(path), _) => read(&folder.join(path))?,
        (None, Yaml::String(token)) if !token.is_empty() => token.clone(),
        (None, Yaml::String(_) | Yaml::Null | Yaml::BadValue) => return Ok(None),
        (None, _) => return Err(invalid("token", "must be text; put it in quotes")),
    };
    let header = HeaderValue::try_from(format!("Bearer {}", token.trim()));
    let mut header = header.map_err(|_| invalid("token", "must be one line"))?;
    header.set_sensitive(true);
    Ok(Some(header))
}
