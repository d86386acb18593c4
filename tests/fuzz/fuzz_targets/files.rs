//! What netmend stores: snapshots, saved plans and the ledger.

#![no_main]

use netmend_core::ledger::{Book, Holds, Sweeps};
use netmend_core::sealed::Sealed;
use netmend_core::snapshot::{SavedPlan, Snapshot};
use netmend_engine::ledger::{Entry, Order};

/// The fuzzer cannot guess a checksum, so the content is also tried without its envelope.
fn open<T: Sealed>(bytes: &[u8]) -> Option<T> {
    T::parse(bytes).ok().or_else(|| serde_json::from_slice(bytes).ok())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = (open::<SavedPlan>(bytes), open::<Book>(bytes), open::<Holds>(bytes));
    let _ = (open::<Sweeps>(bytes), open::<Entry>(bytes), open::<Order>(bytes));
    if let Some(snapshot) = open::<Snapshot>(bytes) {
        let _ = (snapshot.plan(&snapshot.policy), snapshot.audit(&snapshot.policy));
    }
});
