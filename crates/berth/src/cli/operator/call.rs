//! `operator api`: any request, and its answer as it comes.

use std::io::{self, IsTerminal, Read};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Url};
use tls::Pem;

use crate::cli::layout::{clean, shell_word};
use crate::cli::{Api, Cli, Exit, show};
use crate::console;

const MAX_BODY_BYTES: usize = 256 << 20;

#[derive(clap::Args)]
pub struct Call {
    /// The method [default: GET, or POST with a body on standard input]
    #[arg(short = 'X', value_parser = |text: &str| text.to_uppercase().parse::<Method>())]
    method: Option<Method>,
    /// A header, which wins over the token's; repeatable
    #[arg(short = 'H', value_name = "'NAME: VALUE'", value_parser = header)]
    headers: Vec<(HeaderName, HeaderValue)>,
    /// Add this filter to the query
    #[arg(long, value_name = "EXPRESSION")]
    filter: Option<String>,
    /// Print a curl command that does the same, and send nothing
    #[arg(long)]
    dryrun: bool,
    /// A path such as /v1/jobs, or a whole URL
    path: String,
}

fn header(text: &str) -> Result<(HeaderName, HeaderValue)> {
    let (name, value) = text.split_once(':').context("write 'NAME: VALUE'")?;
    Ok((name.trim().parse()?, value.trim().parse()?))
}

impl Call {
    /// As in Nomad, any answer is a success.
    pub async fn run(self, cli: &Cli) -> Exit {
        let (api, url) = self.locate(&cli.api)?;
        let body = if self.method == Some(Method::GET) { Vec::new() } else { read_body()? };
        let method = self.method.clone().unwrap_or(if body.is_empty() { Method::GET } else { Method::POST });
        if self.dryrun {
            return show(self.curl(&api, &method, &url, !body.is_empty()));
        }
        if cli.style.verbose {
            errln!("> {method} {}", url.path());
        }
        let request = api.prepare(method, url)?.headers(HeaderMap::from_iter(self.headers));
        let response = api.send(if body.is_empty() { request } else { request.body(body) }).await?;
        if cli.style.verbose {
            errln!("< {}", response.status());
            for (name, value) in response.headers() {
                errln!("< {name}: {}", clean(&String::from_utf8_lossy(value.as_bytes())));
            }
        } else if !response.status().is_success() {
            console::warn(format!("the answer is {}{}", response.status(), api.advice(&response).unwrap_or_default()));
        }
        api.print(response).await.map(|()| ExitCode::SUCCESS)
    }

    fn locate(&self, api: &Api) -> Result<(Api, Url)> {
        let base = api.url(&[""; 0])?;
        let is_path = self.path.starts_with('/') || self.path.starts_with("v1/");
        let whole = match self.path.starts_with("http://") || self.path.starts_with("https://") {
            true => self.path.clone(),
            false if is_path => {
                format!("{}/{}", base.as_str().trim_end_matches('/'), self.path.trim_start_matches('/'))
            }
            false => {
                // A slip such as `jobs` must not send the token to a host of that name.
                ensure!(self.path.contains("/v1/"), "{:?} is neither a path such as /v1/jobs nor a URL", self.path);
                format!("{}://{}", base.scheme(), self.path)
            }
        };
        let mut url = Url::parse(&whole).with_context(|| format!("{:?} is not a URL", self.path))?;
        for (name, value) in [("filter", &self.filter), ("namespace", &api.namespace), ("region", &api.region)] {
            if let Some(value) = value.as_ref().filter(|_| url.query_pairs().all(|(given, _)| given != name)) {
                url.query_pairs_mut().append_pair(name, value);
            }
        }
        Ok((if is_path { api.clone() } else { api.at(url.origin().ascii_serialization())? }, url))
    }

    /// A secret that came from a variable is named, and not shown.
    fn curl(&self, api: &Api, method: &Method, url: &Url, has_body: bool) -> String {
        let secret = |before: &str, value: &String, name: &str| {
            let mut variables = ["BERTH", "NOMAD"].into_iter().map(|start| format!("{start}_{name}"));
            match variables.find(|variable| std::env::var(variable).as_ref() == Ok(value)) {
                Some(variable) => format!("\"{before}${{{variable}}}\""),
                None => shell_word(&format!("{before}{value}")),
            }
        };
        let file = |flag: &str, pem: &Pem| match pem {
            Pem::Path(path) if url.scheme() == "https" => Some(format!(
                "{} {}",
                if path.is_dir() { "--capath" } else { flag },
                shell_word(&path.to_string_lossy())
            )),
            _ => None,
        };
        let mut parts = vec!["curl".to_owned(), format!("-X {method}")];
        parts.extend(api.socket().map(|path| format!("--unix-socket {}", shell_word(path))));
        parts.extend(api.trust.skip_verify.then(|| "--insecure".to_owned()));
        parts.extend(api.trust.authorities.iter().filter_map(|pem| file("--cacert", pem)));
        parts.extend(
            api.trust.identity.iter().flat_map(|(cert, key)| [file("--cert", cert), file("--key", key)]).flatten(),
        );
        parts.extend(api.http_auth.iter().map(|auth| format!("-u {}", secret("", auth, "HTTP_AUTH"))));
        let token = api.token.iter().filter(|_| self.headers.iter().all(|(name, _)| name != "x-nomad-token"));
        parts.extend(token.map(|token| format!("-H {}", secret("X-Nomad-Token: ", token, "TOKEN"))));
        for (name, value) in &self.headers {
            parts.push(format!("-H {}", shell_word(&format!("{name}: {}", String::from_utf8_lossy(value.as_bytes())))));
        }
        parts.extend(has_body.then(|| "--data-binary @-".to_owned()));
        parts.push(shell_word(url.as_str()));
        parts.join(" \\\n  ")
    }
}

fn read_body() -> Result<Vec<u8>> {
    let mut body = Vec::new();
    if !io::stdin().is_terminal() {
        io::stdin().take(MAX_BODY_BYTES as u64 + 1).read_to_end(&mut body).context("cannot read the body")?;
    }
    ensure!(body.len() <= MAX_BODY_BYTES, "the body is larger than {} MiB", MAX_BODY_BYTES >> 20);
    Ok(body)
}
