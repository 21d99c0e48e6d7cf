//! Runs the files of `sql-tests/` with the CUDA backend forced.

use querna::Session;
use querna_cuda_testkit::{DriverCall, Outcome, StandIn};
use querna_sql_runner::run_file;
use sqllogictest::harness::glob;

/// The files whose point is lost unless kernels run.
const MUST_LAUNCH: [&str; 2] = ["joins.slt", "grouping.slt"];

/// Runs the files whose paths hold one of `words`, or all if there is none.
pub fn check(words: &[String], stand_in: Option<&StandIn>) -> Outcome {
    // While one session lives the device stays started, so no later launch is that of a self-check.
    let session = Session::new();
    session.sql("SET backend = 'cuda'; SELECT 1")?.collect()?;
    let launches = || stand_in.map(|stand_in| stand_in.counts().of(DriverCall::Launch));

    let (mut passed, mut failed) = (0, 0);
    for path in glob("sql-tests/**/*.slt")? {
        let path = path?;
        if !words.is_empty() && !words.iter().any(|word| path.to_string_lossy().contains(word)) {
            continue;
        }
        let before = launches();
        let problem = match run_file(&path, "cuda", "SET backend = 'cuda'") {
            Err(failure) => failure.message().unwrap_or("failed").to_owned(),
            Ok(())
                if before.is_some() && before == launches() && MUST_LAUNCH.iter().any(|name| path.ends_with(name)) =>
            {
                "launched no kernel".to_owned()
            }
            Ok(()) => {
                passed += 1;
                continue;
            }
        };
        println!("{}: {problem}", path.display());
        failed += 1;
    }
    println!("{passed} of {} files pass", passed + failed);
    match (passed, failed) {
        (0, 0) => Err("no SQL test was found: run this from the repository's root".into()),
        (_, 0) => Ok(()),
        _ => Err("some SQL tests fail on the device".into()),
    }
}
