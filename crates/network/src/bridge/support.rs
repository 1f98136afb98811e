//! Whether this host can have a bridge. The kernel is tried in a namespace that is thrown away.

use std::fs;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::wiring::BRIDGE_MAC;
use super::{lease, rules};
use crate::links::Links;
use crate::{BridgeSettings, Namespace, Support, programs};

/// `CAP_NET_ADMIN` and `CAP_SYS_ADMIN`.
const CAPABILITIES: u64 = 1 << 12 | 1 << 21;

/// How long the kernel's refusal is believed. A module may be installed meanwhile.
const TRY_AGAIN_AFTER: Duration = Duration::from_mins(1);

/// Something that a network needs and the host does not have. It reads as a noun.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Lack {
    #[error("root (CAP_NET_ADMIN and CAP_SYS_ADMIN)")]
    Privileges,
    #[error("the program {0:?}")]
    Program(&'static str),
    #[error("kernel support for {feature} ({cause})")]
    Kernel { feature: KernelFeature, cause: String },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum KernelFeature {
    #[error("network namespaces")]
    Namespaces,
    #[error("bridges")]
    Bridges,
    #[error("veth links")]
    Veth,
    #[error("nftables with NAT")]
    Nat,
}

/// What is lacking for any namespace at all.
pub fn missing_privileges() -> Option<Lack> {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let held = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("CapEff:")?.trim(), 16).ok());
    (held.unwrap_or_default() & CAPABILITIES != CAPABILITIES).then_some(Lack::Privileges)
}

/// Remembers what the kernel lacked, and when.
#[derive(Default)]
pub struct Probe(Mutex<Option<(Instant, Vec<Lack>)>>);

impl Probe {
    pub fn support(&self, settings: &BridgeSettings) -> Support {
        match self.lacks().as_slice() {
            [] => Support::Served { own_address: false, addresses: Some(lease::capacity(settings)) },
            lacks => Support::Lacks(lacks.iter().map(Lack::to_string).collect()),
        }
    }

    pub fn lacks(&self) -> Vec<Lack> {
        let program = programs::find("nft").is_none().then_some(Lack::Program("nft"));
        let lacks: Vec<Lack> = missing_privileges().into_iter().chain(program).collect();
        if !lacks.is_empty() {
            return lacks;
        }
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        last.take_if(|(at, lacks)| !lacks.is_empty() && at.elapsed() > TRY_AGAIN_AFTER);
        last.get_or_insert_with(|| (Instant::now(), try_kernel())).1.clone()
    }
}

fn try_kernel() -> Vec<Lack> {
    let trials = Namespace::unnamed().and_then(|namespace| {
        namespace.enter(|| {
            let links = Links::open()?;
            Ok(vec![
                (KernelFeature::Bridges, links.add_bridge("trial", BRIDGE_MAC).err()),
                (KernelFeature::Veth, links.add_veth("veth", &namespace, BRIDGE_MAC).err()),
                (KernelFeature::Nat, programs::run("nft", &["-f", "-"], &rules::script("trial")).err()),
            ])
        })
    });
    let trials = trials.unwrap_or_else(|error| vec![(KernelFeature::Namespaces, Some(error))]);
    trials
        .into_iter()
        .filter_map(|(feature, error)| Some(Lack::Kernel { feature, cause: error?.to_string() }))
        .collect()
}
