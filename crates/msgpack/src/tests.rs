use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::*;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Unit;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Shape {
    Bare,
    Wrapped(Result<(), Unit>),
    Pair(i8, char),
    Named { small: f32, large: f64 },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Sample {
    unsigned: Vec<u64>,
    signed: Vec<i64>,
    shapes: BTreeMap<u16, Option<Shape>>,
    others: (bool, Duration, [IpAddr; 2], String),
    free: Value,
}

fn sample(length: usize) -> Sample {
    let shapes = [
        None,
        Some(Shape::Bare),
        Some(Shape::Wrapped(Ok(()))),
        Some(Shape::Wrapped(Err(Unit))),
        Some(Shape::Pair(-7, 'é')),
        Some(Shape::Named { small: 0.1, large: -1e300 }),
    ];
    let addresses = ["10.0.0.1", "::1"].map(|text| text.parse().unwrap());
    Sample {
        unsigned: (0..length).map(|shift| u64::MAX >> (shift % 64)).collect(),
        signed: (0..length).flat_map(|shift| [i64::MIN >> (shift % 64), i64::MAX >> (shift % 64)]).collect(),
        shapes: (0..).zip(shapes).collect(),
        others: (true, Duration::MAX, addresses, "x".repeat(length)),
        free: json!({"list": [null, false, -1, 1.5, "é"], "map": BTreeMap::from_iter((0..length).map(|n| (n, n)))}),
    }
}

#[test]
fn reads_what_is_written_in_every_width() {
    for length in [0, 15, 16, 31, 32, 255, 256, 65_535, 65_536] {
        let sample = sample(length);
        assert_eq!(decode::<Sample>(&encode(&sample).unwrap()).unwrap(), sample);
    }
}

#[test]
fn passes_over_unknown_fields() {
    #[derive(Deserialize)]
    struct Older {
        free: Value,
    }
    assert_eq!(decode::<Older>(&encode(&sample(20)).unwrap()).unwrap().free, sample(20).free);
}

#[test]
fn names_what_is_wrong() {
    let nested = |depth| [vec![0x91; depth], vec![0]].concat();
    assert!(decode::<Value>(&nested(MAX_DEPTH)).is_ok());
    for (error, expected) in [
        (decode::<Value>(&nested(100_000)).err(), "it is nested more than 128 deep"),
        (decode::<Vec<u64>>(&[0xdd, 0xff, 0xff, 0xff, 0xff, 1]).err(), "it is cut short"),
        (decode::<u8>(&[0xcd, 1, 0]).err(), "invalid value: integer `256`, expected u8"),
        (decode::<String>(&[1]).err(), "found an integer in place of text or bytes"),
        (decode::<(u8,)>(&[0x92, 1, 2]).err(), "found more items than the type has"),
        (decode::<Shape>(b"\xa4Pair").err(), "found a variant without its content"),
        (decode::<Value>(&[0xd4, 0, 0]).err(), "found an extension type"),
    ] {
        assert_eq!(error.unwrap().to_string(), expected);
    }
}

#[test]
fn takes_nothing_from_damaged_bytes_that_the_published_reader_would_read_otherwise() {
    let (whole, mut rng) = (encode(&sample(3)).unwrap(), StdRng::seed_from_u64(1));
    assert!((0..whole.len()).all(|end| decode::<Sample>(&whole[..end]).is_err()));
    let mut compared = 0;
    for _ in 0..5000 {
        let mut bytes = whole.clone();
        bytes[rng.random_range(0..whole.len())] = rng.random();
        if let (Ok(ours), Ok(theirs)) = (decode::<Sample>(&bytes), rmp_serde::from_slice::<Sample>(&bytes)) {
            // As text, since a damaged float may be no number.
            assert_eq!(format!("{ours:?}"), format!("{theirs:?}"));
            compared += 1;
        }
    }
    assert!(compared > 500, "{compared}");
}
