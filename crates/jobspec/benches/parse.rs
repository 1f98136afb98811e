//! Reading the job that `job init` writes.

use berth_jobspec::Inputs;
use hcl::Source;

const EXAMPLE: &str = include_str!("../../berth/src/cli/job/example.nomad.hcl");

fn main() {
    divan::main();
}

#[divan::bench]
fn parse() {
    assert!(berth_jobspec::parse(&Source::new("example", EXAMPLE), &Inputs::default()).is_ok());
}

#[divan::bench]
fn parse_and_validate() {
    assert!(berth_jobspec::check(&Source::new("example", EXAMPLE), &Inputs::default()).is_ok());
}
