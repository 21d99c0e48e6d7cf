//! The command line.

use std::path::PathBuf;

use crate::output::OutputFormat;

/// Runs SQL over Parquet, CSV, JSON, Arrow, HDF5, NetCDF and Zarr.
///
/// With no -c or -f, statements come from standard input.
#[derive(Debug, clap::Parser)]
#[command(name = "query", version)]
pub struct Arguments {
    /// Files to query. Each becomes a view named after its stem.
    #[arg(value_name = "FILE")]
    pub files: Vec<String>,
    /// Statements to run. May be given several times.
    #[arg(short = 'c', value_name = "SQL", allow_hyphen_values = true)]
    pub commands: Vec<String>,
    /// A file of statements to run, before those of -c.
    #[arg(short = 'f', value_name = "SCRIPT")]
    pub script: Option<PathBuf>,
    /// A value for $NAME in statements, as text. May be given several times.
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = name_and_value)]
    pub parameters: Vec<(String, String)>,
    /// Print results without the names of their columns.
    #[arg(long, alias = "noheader")]
    pub no_header: bool,
    /// How to print results.
    #[arg(long, value_enum, default_value_t)]
    pub format: OutputFormat,
    /// How many threads work on a query [default: one for each core].
    #[arg(long, value_name = "N")]
    threads: Option<String>,
    /// The memory that queries may hold, such as 2GB.
    #[arg(long, value_name = "SIZE")]
    memory_limit: Option<String>,
    /// Where operators run.
    #[arg(long, value_parser = ["auto", "cpu", "cuda"])]
    backend: Option<String>,
    /// Print each statement's time to standard error.
    #[arg(long)]
    pub timer: bool,
    /// Stop at the first error on standard input too, as -c and -f do.
    #[arg(long)]
    pub bail: bool,
}

fn name_and_value(argument: &str) -> Result<(String, String), &'static str> {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    let (name, value) = argument.split_once('=').filter(|(name, _)| is_name(name)).ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl Arguments {
    /// The flags that are settings of the session.
    pub fn settings(&self) -> impl Iterator<Item = (&str, &str)> {
        let flags = [("threads", &self.threads), ("memory_limit", &self.memory_limit), ("backend", &self.backend)];
        flags.into_iter().filter_map(|(name, value)| Some((name, value.as_deref()?)))
    }
}
