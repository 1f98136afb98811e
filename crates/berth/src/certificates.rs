//! `berth tls`: makes and shows certificates, with Nomad's flags and file names. It needs no agent.

use std::fs::{self, File};
use std::io::Write;
use std::net::{IpAddr, Ipv4Addr};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, Subcommand, value_parser};
use jiff::Timestamp;
use tls::issue::{self, Issued, Signatory, Subject};
use tls::{Certificate, Pem, Role};

use crate::cli::layout::clean;

const DOMAIN: &str = "nomad";
const MAX_DAYS: i64 = 36_500;
const DAY: Duration = Duration::from_hours(24);

#[derive(Subcommand)]
pub enum Command {
    /// Create or inspect a certificate authority
    #[command(subcommand)]
    Ca(Action<NewAuthority>),
    /// Create or inspect a certificate
    #[command(subcommand)]
    Cert(Action<NewCertificate>),
}

#[derive(Subcommand)]
pub enum Action<T: Args> {
    /// Write a new one and its key to the current folder
    Create(T),
    /// Show what one says
    Info {
        /// The certificate, in PEM
        file: PathBuf,
    },
}

#[derive(Args)]
pub struct NewAuthority {
    /// How long it is valid
    #[arg(long, default_value_t = 1825, value_parser = value_parser!(u32).range(1..=MAX_DAYS))]
    days: u32,
    /// Let it sign only names within nomad, localhost, -domain and -additional-domain
    #[arg(long)]
    name_constraint: bool,
    /// A zone for -name-constraint, and the start of the files' names
    #[arg(long, default_value = DOMAIN)]
    domain: String,
    /// A further zone for -name-constraint; repeatable
    #[arg(long, value_name = "DOMAIN", requires = "name_constraint")]
    additional_domain: Vec<String>,
    /// Its name [default: Nomad Agent CA and its serial number]
    #[arg(long, value_name = "NAME")]
    common_name: Option<String>,
    /// The country in its subject
    #[arg(long)]
    country: Option<String>,
    /// The province in its subject
    #[arg(long)]
    province: Option<String>,
    /// The locality in its subject
    #[arg(long)]
    locality: Option<String>,
    /// The street address in its subject
    #[arg(long)]
    street_address: Option<String>,
    /// The postal code in its subject
    #[arg(long)]
    postal_code: Option<String>,
    /// The organization in its subject
    #[arg(long)]
    organization: Option<String>,
    /// The organizational unit in its subject
    #[arg(long)]
    organizational_unit: Option<String>,
}

#[derive(Args)]
pub struct NewCertificate {
    /// For a server, also one that runs tasks
    #[arg(long)]
    server: bool,
    /// For a client
    #[arg(long)]
    client: bool,
    /// For the command line and other users of the HTTP API
    #[arg(long)]
    cli: bool,
    /// The agents' region
    #[arg(long, alias = "cluster-region", default_value = "global")]
    region: String,
    /// The last part of its name; agents accept only the default
    #[arg(long, default_value = DOMAIN)]
    domain: String,
    /// A name beside localhost; repeatable
    #[arg(long, value_name = "NAME")]
    additional_dnsname: Vec<String>,
    /// An address beside 127.0.0.1; repeatable
    #[arg(long, value_name = "IP")]
    additional_ipaddress: Vec<IpAddr>,
    /// How long it is valid
    #[arg(long, default_value_t = 365, value_parser = value_parser!(u32).range(1..=MAX_DAYS))]
    days: u32,
    /// The authority's certificate [default: DOMAIN-agent-ca.pem]
    #[arg(long, value_name = "FILE")]
    ca: Option<String>,
    /// The authority's key [default: DOMAIN-agent-ca-key.pem]
    #[arg(long, value_name = "FILE")]
    key: Option<String>,
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Ca(Action::Create(new)) => new.create(),
            Self::Cert(Action::Create(new)) => new.create(),
            Self::Ca(Action::Info { file }) => show(file, |it| vec![("Permitted DNS Domains", it.permitted_domains)]),
            Self::Cert(Action::Info { file }) => show(file, |it| {
                let addresses = it.ip_addresses.iter().map(IpAddr::to_string).collect();
                vec![("DNS Names", it.dns_names), ("IP Addresses", addresses)]
            }),
        }
    }
}

impl NewAuthority {
    fn create(self) -> Result<()> {
        ensure!(self.name_constraint || self.domain == DOMAIN, "-domain needs -name-constraint");
        let zones = [self.domain.clone(), "localhost".into(), DOMAIN.into()].into_iter().chain(self.additional_domain);
        let zones = distinct(zones.filter(|_| self.name_constraint));
        let subject = Subject {
            common_name: self.common_name.filter(|name| !name.is_empty()),
            country: self.country.unwrap_or_default(),
            province: self.province.unwrap_or_default(),
            locality: self.locality.unwrap_or_default(),
            street_address: self.street_address.unwrap_or_default(),
            postal_code: self.postal_code.unwrap_or_default(),
            organization: self.organization.unwrap_or_default(),
            organizational_unit: self.organizational_unit.unwrap_or_default(),
        };
        let issued = issue::authority(subject, &zones, Timestamp::now(), self.days * DAY)?;
        let [certificate, key] = save(&format!("{}-agent-ca", self.domain), &issued)?;
        outln!("==> CA certificate saved to: {certificate}\n==> CA certificate key saved to: {key}");
        Ok(())
    }
}

impl NewCertificate {
    fn create(self) -> Result<()> {
        let (role, title) = match (self.server, self.client, self.cli) {
            (true, false, false) => (Role::Server, "Server"),
            (false, true, false) => (Role::Client, "Client"),
            (false, false, true) => (Role::Cli, "CLI"),
            _ => bail!("provide either -server, -client, or -cli"),
        };
        let (region, domain) = (self.region, self.domain);
        let ca = self.ca.unwrap_or_else(|| format!("{domain}-agent-ca.pem"));
        let ca_key = self.key.unwrap_or_else(|| format!("{domain}-agent-ca-key.pem"));
        let signatory = Signatory::read(&Pem::Path((&ca).into()), &Pem::Path((&ca_key).into()), Timestamp::now())?;
        let names = [format!("{}.{region}.{domain}", role.as_str()), "localhost".to_owned()];
        let names = distinct(names.into_iter().chain(self.additional_dnsname));
        let loopback = (role != Role::Cli).then_some(IpAddr::from(Ipv4Addr::LOCALHOST));
        let addresses = distinct(self.additional_ipaddress.into_iter().chain(loopback));
        let issued = signatory.sign(&names, &addresses, Timestamp::now(), self.days * DAY)?;
        let [certificate, key] = save(&format!("{region}-{}-{domain}", role.as_str()), &issued)?;
        if role == Role::Server {
            errln!("==> WARNING: Whoever has this key can join as a server, and read every secret of the cluster.");
        }
        outln!("==> Using CA file {ca} and CA key {ca_key}");
        outln!("==> {title} Certificate saved to {certificate}\n==> {title} Certificate key saved to {key}");
        Ok(())
    }
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

/// Writes both files or neither, and gives their names.
fn save(stem: &str, issued: &Issued) -> Result<[String; 2]> {
    let (certificate, key) = (format!("{stem}.pem"), format!("{stem}-key.pem"));
    write_new(&certificate, &issued.certificate, 0o644)?;
    write_new(&key, &issued.key, 0o600).inspect_err(|_| _ = fs::remove_file(&certificate))?;
    Ok([certificate, key])
}

fn write_new(path: &str, text: &str, mode: u32) -> Result<()> {
    ensure!(fs::symlink_metadata(path).is_err(), "{path} already exists, and is not overwritten");
    let file = File::options().write(true).create_new(true).mode(mode).open(path);
    let fill = |mut file: File| {
        file.write_all(text.as_bytes()).and_then(|()| file.sync_all()).inspect_err(|_| _ = fs::remove_file(path))
    };
    file.and_then(fill).with_context(|| format!("cannot write {path}"))
}

type LabelledLists = Vec<(&'static str, Vec<String>)>;

fn show(file: PathBuf, lists: fn(Certificate) -> LabelledLists) -> Result<()> {
    let certificate = Certificate::read(&Pem::Path(file))?;
    let mut rows = vec![
        ("Serial Number", certificate.serial.clone()),
        ("Issuer CN", certificate.issuer_name.clone()),
        ("Common Name", certificate.subject.clone()),
        ("Expiry Date", certificate.not_after.strftime("%F %T +0000 UTC").to_string()),
    ];
    rows.extend(lists(certificate).into_iter().map(|(label, items)| (label, format!("[{}]", items.join(" ")))));
    let width = rows.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
    rows.iter().for_each(|(label, value)| outln!("{label:width$}  {}", clean(value)));
    Ok(())
}
