//! Links the binary at a fixed address.
//!
//! Each task has a supervisor, which is this binary started again. A position-independent one would relocate over a
//! MiB of pointers in every such process, and so hold that much memory of its own.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // Other targets link statically, in ways that this flag would break.
    if std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|environment| environment == "gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
