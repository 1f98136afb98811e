//! The allocator and the ledger, as a node's 12,001 dynamic ports fill up.

use std::net::Ipv4Addr;

use berth_ports::*;
use divan::Bencher;
use rand::SeedableRng;
use rand::rngs::StdRng;

const HELD: [u32; 3] = [0, 6_000, 11_998];

fn main() {
    divan::main();
}

struct Site {
    offer: PortOffer,
    ledger: Ledger<u32>,
    requests: [PortRequest; 3],
    rng: StdRng,
}

impl Site {
    fn holding(ports: u32) -> Self {
        let address = HostAddress { ip: Ipv4Addr::new(10, 0, 0, 1).into(), interface: "eth0".into() };
        let network = HostNetwork { name: DEFAULT_NETWORK.into(), addresses: vec![address], ..HostNetwork::default() };
        let offer = PortOffer { networks: vec![network], dynamic: (20000..=32000).into(), ..PortOffer::default() };
        let requests = ["a", "b", "c"].map(|label| PortRequest::new(label, PortNumber::Dynamic));
        let mut site = Self { offer, ledger: Ledger::default(), requests, rng: StdRng::seed_from_u64(0) };
        for holder in 0..ports {
            let grants = site.ask(1);
            site.ledger.claim(holder, &grants);
        }
        site
    }

    fn ask(&mut self, ports: usize) -> Vec<PortGrant> {
        let Self { offer, ledger, requests, rng } = self;
        assign(offer, ledger, &requests[..ports], &Options::default(), rng).unwrap_or_default()
    }
}

#[divan::bench(args = HELD)]
fn assign_three(bencher: Bencher, held: u32) {
    let mut site = Site::holding(held);
    bencher.bench_local(|| site.ask(3));
}

#[divan::bench(args = HELD)]
fn claim_and_release_three(bencher: Bencher, held: u32) {
    let mut site = Site::holding(held);
    let grants = site.ask(3);
    bencher.bench_local(|| {
        site.ledger.claim(held, &grants);
        site.ledger.release(&held, &grants);
    });
}
