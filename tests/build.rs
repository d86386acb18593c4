//! Tests of recorded cloud traffic run when `NETMEND_RECORDINGS` names it, and are ignored otherwise.

fn main() {
    println!("cargo::rerun-if-env-changed=NETMEND_RECORDINGS");
    println!("cargo::rustc-check-cfg=cfg(recordings)");
    if std::env::var_os("NETMEND_RECORDINGS").is_some_and(|folder| !folder.is_empty()) {
        println!("cargo::rustc-cfg=recordings");
    }
}
