#![no_main]

use netmend_core::policy::Policy;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(error) = Policy::parse(bytes) {
        assert!(!error.to_string().contains(char::is_control));
    }
});
