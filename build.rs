//! Keeps the section that `cargo pgrx` reads the install script from.
//!
//! `cargo pgrx` would pass this flag to every crate, and so rebuild what plain `cargo` has built.
//! `scripts/lib.sh` turns that off, and here the flag reaches the shared library alone.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,--no-gc-sections");
    }
}
