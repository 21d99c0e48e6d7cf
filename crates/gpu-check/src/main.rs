//! Checks and measures the CUDA backend on this machine's GPU. `docs/cuda.md` describes its output.

mod h2o;
mod kernels;
mod race;
mod rates;
mod sources;
mod sql;
mod supervise;
mod targets;
mod timing;
mod tpch;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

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
    /// The scale of TPC-H. By default it is 10, and shrinks with --rows.
    #[arg(long)]
    scale: Option<f64>,
    /// Run only the SQL files whose paths hold one of these words.
    #[arg(long, value_delimiter = ',', value_name = "WORDS")]
    sql_files: Vec<String>,
    /// Also write each part's report to a file in this folder, as it goes.
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
    /// The seconds that each part may take, in place of its own limit.
    #[arg(long, value_name = "SECONDS")]
    limit: Option<u32>,
    /// Use the .ptx and .cu files of this folder in place of the built-in kernels. A .cu file needs NVRTC.
    #[arg(long, value_name = "FOLDER")]
    kernels: Option<PathBuf>,
    /// Use the stand-in driver and no GPU. Give it a few thousand rows; its times mean nothing.
    #[arg(long)]
    stand_in: bool,
    /// Run this one part, in this process and with no limit.
    #[arg(long, hide = true)]
    only: Option<Part>,
}

/// The most telling come first.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Part {
    /// Each kernel against the CPU.
    Kernels,
    /// The set and the sums, beside their targets and plain baselines.
    Targets,
    /// TPC-H under each backend.
    Tpch,
    /// H2O's group-bys and joins under each backend.
    #[value(alias = "queries")]
    H2o,
    /// The files of sql-tests/, with the backend forced.
    Sql,
    /// The time that copies and operators take for each row.
    Rates,
    /// The kernels under compute-sanitizer, if it is installed.
    Sanitizer,
}

impl Part {
    /// The first four add up to ten minutes, and so do the rest.
    fn limit(self) -> Duration {
        Duration::from_secs(match self {
            Self::Kernels | Self::Targets => 90,
            Self::Rates => 120,
            Self::Tpch | Self::H2o => 210,
            Self::Sql | Self::Sanitizer => 240,
        })
    }
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    match arguments.only.map_or_else(|| run_all(&arguments), |part| run(part, &arguments)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("gpu-check: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run_all(arguments: &Arguments) -> Outcome {
    let (started, scratch) = (Instant::now(), tempfile::tempdir()?);
    let folder = arguments.out.as_deref().unwrap_or(scratch.path());
    std::fs::create_dir_all(folder).map_err(|error| format!("cannot make {}: {error}", folder.display()))?;
    let is_wanted = |part: &&Part| arguments.parts.is_empty() || arguments.parts.contains(part);
    let mut failed = Vec::new();
    for part in Part::value_variants().iter().filter(is_wanted) {
        let name = format!("{part:?}").to_lowercase();
        let limit = arguments.limit.map_or(part.limit(), |seconds| Duration::from_secs(seconds.into()));
        if !supervise::run(&name, limit, folder, scratch.path())? {
            failed.push(name);
        }
    }
    println!("\nfinished in {:.0?}", started.elapsed());
    if failed.is_empty() { Ok(()) } else { Err(format!("{} failed", failed.join(", ")).into()) }
}

fn run(part: Part, arguments: &Arguments) -> Outcome {
    let stand_in = arguments.stand_in.then(StandIn::take);
    if let Some(folder) = &arguments.kernels {
        // SAFETY: Whoever names a folder answers for its kernels, and the worst that they can do is end this part.
        unsafe { Device::replace_kernels(sources::load(folder)?)? };
    }
    let started = Instant::now();
    let device = Device::open()?;
    println!("{}, {} GiB free, started in {:.0?}", device.name(), device.available_memory()? >> 30, started.elapsed());

    let rows = arguments.rows as usize;
    match part {
        Part::Kernels => kernels::check(&device, rows),
        Part::Targets => targets::measure(&device, rows),
        Part::Tpch => tpch::measure(arguments.scale.unwrap_or((rows as f64 / 1e7).max(tpch::LEAST_SCALE))),
        Part::H2o => h2o::measure(rows),
        Part::Sql => sql::check(&arguments.sql_files, stand_in.as_ref()),
        Part::Rates => rates::measure(&device, rows),
        Part::Sanitizer => kernels::sanitize(arguments.stand_in, arguments.kernels.as_deref()),
    }
}
