//! Cargo applies `[build-dependencies]` only to a package that has a build script.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
}
