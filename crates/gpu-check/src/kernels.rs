//! Runs the checks of each kernel, plainly and under NVIDIA's sanitizer.

use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;
use std::thread;

use querna_cuda::Device;
use querna_cuda_testkit::{CHECKS, Outcome, Trial};

/// The largest gives every multiprocessor work. The CPU's models are what limit it.
const SIZES: [usize; 3] = [1_000, 9_973, 300_007];

/// Runs every check at once on its own thread, which also tries a device under several threads.
pub fn check(device: &Device, most_rows: usize) -> Outcome {
    let sizes: Vec<_> = SIZES.into_iter().filter(|&rows| rows <= most_rows).collect();
    let outcomes = thread::scope(|scope| {
        let start = |check: &'static querna_cuda_testkit::KernelCheck| {
            scope.spawn(|| sizes.iter().try_for_each(|&rows| check(&mut Trial::new(device, rows, rows as u64))))
        };
        let running: Vec<_> = CHECKS.iter().map(|(_, check)| start(check)).collect();
        running
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|_| Err("it panicked".into())))
            .collect::<Vec<_>>()
    });
    let mut failures = 0;
    for ((name, _), outcome) in CHECKS.iter().zip(outcomes) {
        if let Err(error) = outcome {
            println!("{name}: {error}");
            failures += 1;
        }
    }
    println!("{} of {} checks pass, on {sizes:?} rows", CHECKS.len() - failures, CHECKS.len());
    match (failures, device.allocated()) {
        (0, 0) => Ok(()),
        (0, bytes) => Err(format!("{bytes} bytes of device memory leaked").into()),
        _ => Err("some kernels disagree with the CPU".into()),
    }
}

pub fn sanitize(is_stand_in: bool, kernels: Option<&Path>) -> Outcome {
    if is_stand_in {
        println!("skipped: the stand-in checks its own accesses");
        return Ok(());
    }
    for tool in ["memcheck", "racecheck", "synccheck"] {
        let mut command = Command::new("compute-sanitizer");
        command.args(["--tool", tool, "--error-exitcode", "1", "--print-limit", "5"]);
        command.arg(std::env::current_exe()?).args(["--only", "kernels", "--rows", "1000"]);
        command.args(kernels.into_iter().flat_map(|folder| [Path::new("--kernels"), folder]));
        let output = match command.output() {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                println!("skipped: compute-sanitizer is not installed");
                return Ok(());
            }
            output => output?,
        };
        let report = String::from_utf8_lossy(&output.stdout);
        if !output.status.success() {
            return Err(format!("{tool} says:\n{report}{}", String::from_utf8_lossy(&output.stderr)).into());
        }
        println!("{tool}: {}", report.lines().last().unwrap_or_default().trim_start_matches(['=', ' ']));
    }
    Ok(())
}
