//! The `netmend` binary, used as an operator would, against moto and the ARM test server.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

/// Makes a test for each cloud out of each function that takes a [`site::Site`].
macro_rules! on_both_clouds {
    ($(fn $name:ident($site:ident) $body:block)*) => {$(
        mod $name {
            use super::*;

            fn check($site: &Site) $body

            #[test]
            fn aws() {
                check(&Site::aws());
            }

            #[test]
            fn azure() {
                check(&Site::azure());
            }
        }
    )*};
}

mod apply;
mod audit;
mod bad_input;
mod deployed;
mod doctor;
mod event_files;
mod explain;
mod faults;
mod first_run;
mod fix;
mod flows;
mod guides;
mod in_chromium;
mod measured;
mod offline;
mod one_screen;
mod operate;
mod organization;
mod paths;
mod plan;
mod proof;
mod rules;
mod shell;
mod site;
mod status;
mod teardown;
mod upgrade;
