//! Runs `gpu-check` itself, small and under the stand-in driver. That includes `sql-tests/` with the backend forced.
#![cfg(target_os = "linux")]

use std::process::Command;

#[test]
fn every_part_passes() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gpu-check"));
    command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../..")).args(["--stand-in", "--rows", "2000"]);
    let output = command.output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{report}{}", String::from_utf8_lossy(&output.stderr));
    for sign in ["checks pass", "files pass", "retrieve_all", "ns a row", "join q5"] {
        assert!(report.contains(sign), "no `{sign}` in:\n{report}");
    }
}
