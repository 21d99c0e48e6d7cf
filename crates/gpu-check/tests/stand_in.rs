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

/// The stand-in is loaded only in the child process above, so this sees the machine as it is.
#[test]
fn forcing_the_backend_says_so_if_the_driver_is_missing() {
    let outcome = querna::Session::new().sql("SET backend = 'cuda'; SELECT 1").and_then(|query| query.collect());
    let says_missing = outcome.is_err_and(|error| error.to_string().contains("the CUDA driver is missing"));
    assert_eq!(says_missing, !querna_cuda::Device::has_driver());
}
