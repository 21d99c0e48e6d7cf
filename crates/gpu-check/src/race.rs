//! Runs a query under each backend, and compares the times and the answers.

use std::fmt::Debug;
use std::time::Instant;

use arrow::array::RecordBatch;
use arrow::util::display::array_value_to_string;
use querna::Session;
use querna_cuda_testkit::Outcome;

use crate::targets::verdict;

/// The third run counts, by which `auto` has had its race.
const RUNS: usize = 3;
/// The most that `auto` may take, as a multiple of the faster backend's time.
const AUTO_MARGIN: f64 = 1.1;

/// What is compared of two results.
pub trait Answer: Debug + Sized {
    fn of(result: Vec<RecordBatch>) -> Outcome<Self>;

    fn agrees_with(&self, expected: &Self) -> bool;
}

/// Equal but for the order in which floats were added.
pub fn is_close(found: f64, expected: f64) -> bool {
    (found - expected).abs() <= 1e-9 * expected.abs()
}

/// A table of queries, which goes on after one has failed.
pub struct Race {
    pub session: Session,
    target_speedup: f64,
    speedups: Vec<f64>,
    failed: Vec<String>,
}

impl Race {
    pub fn new(target_speedup: f64) -> Outcome<Self> {
        let threads = std::thread::available_parallelism()?;
        println!(
            "the CPU has {threads} threads; targets: {target_speedup} times as fast, and auto within {AUTO_MARGIN}"
        );
        println!(
            "{:<40}{:>10}{:>10}{:>10}{:>8}{:>8}{:>8}",
            "", "cpu ms", "cuda ms", "auto ms", "ratio", "cuda", "auto"
        );
        Ok(Self { session: Session::new(), target_speedup, speedups: Vec::new(), failed: Vec::new() })
    }

    pub fn run<A: Answer>(&mut self, name: &str, sql: &str) {
        if let Err(error) = self.compare::<A>(name, sql) {
            println!("{name}: {error}");
            self.failed.push(name.to_owned());
        }
    }

    fn compare<A: Answer>(&mut self, name: &str, sql: &str) -> Outcome {
        let (cpu, expected) = self.time::<A>("cpu", sql)?;
        self.require_device(sql)?;
        let ((cuda, forced), (auto, chosen)) = (self.time::<A>("cuda", sql)?, self.time::<A>("auto", sql)?);
        let (ratio, is_auto_close) = (cpu / cuda, auto <= AUTO_MARGIN * cpu.min(cuda));
        let verdicts = [ratio >= self.target_speedup, is_auto_close].map(verdict);
        println!("{name:<40}{cpu:>10.1}{cuda:>10.1}{auto:>10.1}{ratio:>8.1}{:>8}{:>8}", verdicts[0], verdicts[1]);
        self.speedups.push(ratio);
        match [("cuda", forced), ("auto", chosen)].iter().find(|(_, found)| !found.agrees_with(&expected)) {
            Some((backend, found)) => Err(format!("{backend} gives {found:?}, but the CPU {expected:?}").into()),
            None => Ok(()),
        }
    }

    /// Runs it under `cuda`, and fails if the CPU had any part in that.
    fn require_device(&self, sql: &str) -> Outcome {
        self.session.set("backend", "cuda")?;
        let report = self.session.sql(&format!("EXPLAIN ANALYZE {sql}"))?.collect()?;
        let plan = cells(&report)?.concat().join("\n");
        if !plan.contains("[cuda") || plan.contains("[cpu") || plan.contains("ran again") {
            return Err(format!("it did not run wholly on the device:\n{plan}").into());
        }
        Ok(())
    }

    /// The milliseconds of the last run, and its answer.
    fn time<A: Answer>(&self, backend: &str, sql: &str) -> Outcome<(f64, A)> {
        self.session.set("backend", backend)?;
        // Under `cuda`, the run that was explained has done the warming up.
        let earlier_runs = if backend == "cuda" { 0 } else { RUNS - 1 };
        (0..earlier_runs).try_for_each(|_| self.session.sql(sql)?.collect().map(drop))?;
        let started = Instant::now();
        let result = self.session.sql(sql)?.collect()?;
        Ok((started.elapsed().as_secs_f64() * 1e3, A::of(result)?))
    }

    pub fn finish(self) -> Outcome {
        let mean = (self.speedups.iter().map(|ratio| ratio.ln()).sum::<f64>() / self.speedups.len() as f64).exp();
        println!(
            "geometric mean of {} ratios: {mean:.1}, {}",
            self.speedups.len(),
            verdict(mean >= self.target_speedup)
        );
        if self.failed.is_empty() { Ok(()) } else { Err(format!("{} failed", self.failed.join("; ")).into()) }
    }
}

/// Each row's values as text.
pub fn cells(batches: &[RecordBatch]) -> Outcome<Vec<Vec<String>>> {
    let rows = batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |row| (batch, row)));
    rows.map(|(batch, row)| batch.columns().iter().map(|array| Ok(array_value_to_string(array, row)?)).collect())
        .collect()
}
