//! Links the binary so that it takes little memory.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-changed=hot-code.txt");
    // Other targets link statically, in ways that these flags would break.
    if setting("CARGO_CFG_TARGET_ENV") != "gnu" {
        return Ok(());
    }
    // Each task has a supervisor, which is this binary started again. A position-independent one would relocate over a
    // MiB of pointers in every such process, and so hold that much memory of its own.
    println!("cargo::rustc-link-arg-bins=-no-pie");
    if setting("PROFILE") == "release" && has_default_linker() {
        let script = Path::new(&setting("OUT_DIR")).join("hot-code.ld");
        fs::write(&script, hot_code_first())?;
        println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    }
    Ok(())
}

fn setting(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// Some linkers, such as mold and gold, cannot read the script.
fn has_default_linker() -> bool {
    setting("RUSTC_LINKER").is_empty() && !setting("CARGO_ENCODED_RUSTFLAGS").contains("link")
}

/// The kernel maps code 64 KiB at a time, so scattered functions would bring in most of the binary. The list comes from
/// `bench/hot_code.py`. One that is out of date costs only memory.
fn hot_code_first() -> String {
    let sections = |prefix| format!("*(.text.{prefix}* .text.unlikely.{prefix}*)\n");
    let all: String = include_str!("hot-code.txt").lines().map(sections).collect();
    format!("SECTIONS {{ .text.hot : {{\n{all}}} }} INSERT BEFORE .text;\n")
}
