//! The limit on open files. An agent raises its soft limit itself, so the hard one counts.

use nix::sys::resource::{Resource, getrlimit};

use super::finding::{Check, Finding};
use super::unit::Unit;

const CHECK: Check = Check("open-files");

/// Below this, a few hundred tasks or nodes use them up.
const SCANT: u64 = 8192;
/// What the package's unit sets.
const AMPLE: u64 = 1 << 18;
const CONNECTIONS_PER_NODE: usize = 3;
const LARGE_FLEET: usize = 10_000;

pub struct Limit<'a> {
    files: nix::Result<u64>,
    /// Where it is set. Without a unit, the agent is taken to start from a shell like this one.
    unit: Option<&'a Unit>,
}

pub fn observe(unit: Option<&Unit>) -> Limit<'_> {
    match unit.and_then(|unit| unit.open_files) {
        Some(files) => Limit { files: Ok(files), unit },
        None => Limit { files: getrlimit(Resource::RLIMIT_NOFILE).map(|(_, hard)| hard), unit: None },
    }
}

pub fn judge(&Limit { files, unit }: &Limit, is_server: bool) -> Finding {
    let files = match files {
        Ok(files) => files.min(AMPLE),
        Err(error) => return CHECK.unreadable("the limit", error),
    };
    let nodes = rpc::Room::of(files).rpc / CONNECTIONS_PER_NODE;
    let room = if is_server { format!(", enough for {nodes} nodes") } else { String::new() };
    let message = format!("{} allows {files} open files{room}", unit.map_or("this shell", |unit| unit.name));
    let finding = match files {
        ..SCANT => CHECK.warn(message, "raise the limit, and restart the agent"),
        _ if is_server && nodes < LARGE_FLEET => CHECK.note(message).fix("for more, raise the limit"),
        _ => return CHECK.ok(message),
    };
    match unit {
        Some(unit) => unit.amend(finding, "LimitNOFILE", &AMPLE.to_string()),
        None => {
            finding.fix(format!("start the agent after `ulimit -n {AMPLE}`, or in a unit with LimitNOFILE={AMPLE}"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::finding::{Status, check};
    use super::*;

    #[test]
    fn a_server_needs_more_than_a_client() {
        let unit = Unit::default();
        for (files, unit, is_server, status, part) in [
            (4096, None, false, Status::Warn, "ulimit -n 262144"),
            (4096, Some(&unit), true, Status::Warn, "LimitNOFILE=262144\\n"),
            (30_000, None, false, Status::Ok, "30000"),
            (30_000, None, true, Status::Note, "5000 nodes"),
            (u64::MAX, None, true, Status::Ok, "43690 nodes"),
        ] {
            check([judge(&Limit { files: Ok(files), unit }, is_server)], &[(status, part)]);
        }
    }
}
