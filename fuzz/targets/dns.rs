//! No datagram makes the DNS server panic, or gets a reply past the size that UDP allows.

#![no_main]

use std::sync::{Arc, LazyLock};

use discovery::dns::{Authority, Request, Transport, Verdict, Zone};
use model::{DirectoryEntry, DirectoryService};

static AUTHORITY: LazyLock<Authority> = LazyLock::new(|| Authority::new("berth", true));

static ZONE: LazyLock<Zone> = LazyLock::new(|| {
    let services = [("a", "192.0.2.1"), ("a", "fd00::1"), ("b.c", "a.service.berth"), ("d", "d.service.berth")];
    let services = services.map(|(name, address)| DirectoryService {
        name: name.into(),
        address: address.into(),
        tags: vec!["t.u".into()],
        ..DirectoryService::default()
    });
    let mut zone = Zone::default();
    let entry = DirectoryEntry { namespace: "default".into(), services: services.into() };
    zone.apply(vec![(1.into(), Some(Arc::new(entry)))]);
    zone
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some(request) = Request::read(bytes, Transport::Udp, false)
        && let Verdict::Reply(reply) = AUTHORITY.answer(Some(&ZONE), &request, bytes.len())
    {
        assert!((12..=1232).contains(&request.encode(&reply).len()));
    }
});
