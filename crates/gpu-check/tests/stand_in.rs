//! Runs `gpu-check` itself, small and under the stand-in driver. That includes `sql-tests/` with the backend forced.
#![cfg(target_os = "linux")]

use std::process::Command;

/// Whether it passed, and what it printed.
fn gpu_check(arguments: &[&str]) -> (bool, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gpu-check"));
    command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../..")).args(["--stand-in", "--rows", "2000"]);
    let output = command.args(arguments).output().unwrap();
    (output.status.success(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

/// The races fail if an operator of TPC-H or H2O runs on the CPU, or an answer differs.
#[test]
fn every_part_passes() {
    let (has_passed, report) = gpu_check(&["--limit", "3600"]);
    assert!(has_passed, "{report}");
    for sign in ["checks pass", "files pass", "retrieve_all", "baseline", "ns a row", "of 22 ratios", "of 20 ratios"] {
        assert!(report.contains(sign), "no `{sign}` in:\n{report}");
    }
}

#[test]
fn a_part_that_passes_its_limit_is_stopped_and_the_next_is_run() {
    let folder = tempfile::tempdir().unwrap();
    let (has_passed, report) = gpu_check(&["kernels", "sql", "--limit", "0", "--out", folder.path().to_str().unwrap()]);
    assert!(!has_passed && report.contains("kernels, sql failed"), "{report}");
    for name in ["kernels.txt", "sql.txt"] {
        assert!(std::fs::read_to_string(folder.path().join(name)).unwrap().contains("stopped at its limit"));
    }
}

/// The stand-in runs no PTX, but the arguments of a launch are checked against it.
#[test]
fn kernels_come_from_the_folder_that_is_named() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("group.ptx"), ".entry accumulate(.param .u32 only)").unwrap();
    let (has_passed, report) = gpu_check(&["rates", "--limit", "3600", "--kernels", folder.path().to_str().unwrap()]);
    assert!(!has_passed && report.contains("accumulate does not take arguments"), "{report}");
}

/// The stand-in is loaded only in the child process above, so this sees the machine as it is.
#[test]
fn forcing_the_backend_says_so_if_the_driver_is_missing() {
    let outcome = querna::Session::new().sql("SET backend = 'cuda'; SELECT 1").and_then(|query| query.collect());
    let says_missing = outcome.is_err_and(|error| error.to_string().contains("the CUDA driver is missing"));
    assert_eq!(says_missing, !querna_cuda::Device::has_driver());
}
