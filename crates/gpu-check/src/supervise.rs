//! Runs a part in a process of its own, so that a fault or a hang costs no other part.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use querna_cuda_testkit::Outcome;

const POLL: Duration = Duration::from_millis(20);

/// Whether the part passed. It writes straight to its report in `folder`, which is shown as it grows.
///
/// Its temporary files go in `scratch`, since a part that is stopped cannot remove them.
pub fn run(part: &str, limit: Duration, folder: &Path, scratch: &Path) -> Outcome<bool> {
    let path = folder.join(format!("{part}.txt"));
    let mut report = File::create(&path).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    let (mut shown, started) = (File::open(&path)?, Instant::now());
    writeln!(report, "\n== {part}")?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["--only", part]).args(std::env::args_os().skip(1)).env("TMPDIR", scratch);
    let mut child = command.stdout(report.try_clone()?).stderr(report.try_clone()?).spawn()?;

    let problem = loop {
        io::copy(&mut shown, &mut io::stdout())?;
        if let Some(status) = child.try_wait()? {
            break (!status.success()).then(|| status.to_string());
        }
        if started.elapsed() >= limit {
            child.kill()?;
            child.wait()?;
            break Some(format!("stopped at its limit of {limit:?}"));
        }
        std::thread::sleep(POLL);
    };
    match &problem {
        Some(problem) => writeln!(report, "FAILED: {problem}")?,
        None => writeln!(report, "passed in {:.1?}", started.elapsed())?,
    }
    io::copy(&mut shown, &mut io::stdout())?;
    Ok(problem.is_none())
}
