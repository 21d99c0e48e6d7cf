//! Checks and measures the CUDA backend on this machine's GPU. `docs/cuda.md` describes its output.

mod kernels;
mod queries;
mod rates;
mod sql;
mod targets;
mod timing;

use std::process::ExitCode;
use std::time::Instant;

use clap::{Parser, ValueEnum};
use querna_cuda::Device;
use querna_cuda_testkit::{Outcome, StandIn};

#[derive(Parser)]
#[command(about)]
struct Arguments {
    /// The parts to run. All of them if none is named.
    parts: Vec<Part>,
    /// The rows to measure with. The sums take ten times as many.
    #[arg(long, default_value_t = 100_000_000, value_parser = clap::value_parser!(u32).range(1_000..=200_000_000))]
    rows: u32,
    /// Run only the SQL files whose paths hold one of these words.
    #[arg(long, value_delimiter = ',', value_name = "WORDS")]
    sql_files: Vec<String>,
    /// Use the stand-in driver and no GPU. Give it a few thousand rows; its times mean nothing.
    #[arg(long)]
    stand_in: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Part {
    /// Each kernel against the CPU.
    Kernels,
    /// The same under compute-sanitizer, if it is installed.
    Sanitizer,
    /// The files of sql-tests/, with the backend forced.
    Sql,
    /// The set and the sums, beside their targets.
    Targets,
    /// The time that copies and operators take for each row.
    Rates,
    /// Joins and group-bys in SQL, against the CPU backend.
    Queries,
}

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("gpu-check: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &Arguments) -> Outcome {
    let stand_in = arguments.stand_in.then(StandIn::take);
    let started = Instant::now();
    let device = Device::open()?;
    println!("{}, {} GiB, started in {:.0?}", device.name(), device.memory() >> 30, started.elapsed());

    let rows = arguments.rows as usize;
    let mut failed = Vec::new();
    for part in
        Part::value_variants().iter().filter(|part| arguments.parts.is_empty() || arguments.parts.contains(part))
    {
        println!("\n== {part:?}");
        let outcome = match part {
            Part::Kernels => kernels::check(&device, rows),
            Part::Sanitizer => kernels::sanitize(arguments.stand_in),
            Part::Targets => targets::measure(&device, rows),
            Part::Sql => sql::check(&arguments.sql_files, stand_in.as_ref()),
            Part::Queries => queries::measure(rows),
            Part::Rates => rates::measure(&device, rows),
        };
        if let Err(error) = outcome.and_then(|()| Ok(device.release_unused_memory()?)) {
            println!("FAILED: {error}");
            failed.push(part);
        }
    }
    println!("\nfinished in {:.0?}", started.elapsed());
    if failed.is_empty() { Ok(()) } else { Err(format!("{failed:?} failed").into()) }
}
