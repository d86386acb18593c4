//! A second opinion on the ARM test server, which was written alongside the client that it tests.

use netmend_tests::azure::{Arm, SUBSCRIPTION, TOKEN};
use netmend_tests::process;

#[test]
fn microsofts_own_client_can_page_write_poll_and_read_errors() {
    for location_polling in [false, true] {
        let arm = Arm::start();
        arm.set(|settings| settings.location_polling = location_polling);
        let spokes = [1, 2, 3].map(|number| arm.spoke(number));
        let [attached, deleted, _] =
            spokes.each_ref().map(|spoke| arm.table(&spoke.group, "spare"));
        let output = process::command(process::tool("azure-sdk").join("bin/python"))
            .arg(process::root().join("tests/tests/azure/microsoft_client.py"))
            .args([arm.url(), TOKEN, SUBSCRIPTION, "spare"])
            .output()
            .unwrap();
        assert_eq!(
            String::from_utf8_lossy(&output.stdout),
            "spoke-1 spoke-2 spoke-3\nSucceeded\nInUseRouteTableCannotBeDeleted\n",
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        assert_eq!(arm.table_of(&spokes[0].gateway_subnet), Some(attached));
        assert!(!arm.exists(&deleted));
    }
}
