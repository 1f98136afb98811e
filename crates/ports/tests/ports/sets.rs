//! Port sets: their notation and their algebra.

use std::collections::BTreeSet;

use berth_ports::PortSet;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::build::set;

#[test]
fn lists_are_sorted_and_merged() {
    for (text, shown, len) in [(" ", "", 0), ("90 - 91, 22,80-89, 85", "22,80-91", 13), ("1-65535,7", "1-65535", 65535)]
    {
        assert_eq!((set(text).to_string().as_str(), set(text).len()), (shown, len));
    }
}

#[test]
fn mistakes_are_named() {
    for (text, error) in [
        ("22,http", r#""http" is not a port or a range of ports; write them like "22, 80-90""#),
        ("-1", r#""-1" is not a port or a range of ports; write them like "22, 80-90""#),
        ("0", "port 0 is out of range; ports run from 1 to 65535"),
        ("1-65536", "port 65536 is out of range; ports run from 1 to 65535"),
        ("90-80", "the range 90-80 runs backwards; write 80-90"),
    ] {
        assert_eq!(text.parse::<PortSet>().unwrap_err().to_string(), error);
    }
}

#[test]
fn a_stored_set_is_put_in_order_when_read() {
    let stored = msgpack::encode(&[(9, 9), (5, 2), (1, 8)]).unwrap();
    assert_eq!(msgpack::decode::<PortSet>(&stored).unwrap(), set("1-9"));
    assert_eq!(msgpack::encode(&set("1-9")).unwrap(), [0x91, 0x92, 1, 9]);
}

#[test]
fn sets_agree_with_a_tree_at_both_ends_of_the_range() {
    let rng = &mut StdRng::seed_from_u64(0);
    for base in [0, u16::MAX - 15] {
        let (mut set, mut tree) = (PortSet::default(), BTreeSet::new());
        for _ in 0..1000 {
            let (before, earlier) = (set.clone(), tree.clone());
            let range = base + rng.random_range(0..16)..=base + rng.random_range(0..16);
            if rng.random() {
                set.insert(range.clone());
                tree.extend(range);
            } else {
                set.remove(range.clone());
                tree.retain(|port| !range.contains(port));
            }
            assert_eq!(set, tree.iter().copied().collect());
            assert!((base..=base + 15).all(|port| set.contains(port) == tree.contains(&port)));
            assert_eq!(set.union(&before), tree.union(&earlier).copied().collect());
            assert_eq!(set.difference(&before), tree.difference(&earlier).copied().collect());
            assert_eq!(set.intersection(&before), tree.intersection(&earlier).copied().collect());
        }
    }
}
