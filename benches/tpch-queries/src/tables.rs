//! Generates the tables as CSV.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufWriter, Result, Write};
use std::path::Path;

use tpchgen::csv::*;
use tpchgen::distribution::Distributions;
use tpchgen::generators::*;
use tpchgen::text::TextPool;

/// The names of the tables.
pub const TABLES: [&str; 8] = ["region", "nation", "part", "supplier", "partsupp", "customer", "orders", "lineitem"];

/// Writes each table as files named `TABLE-PART.csv`, with a thread for each of up to 99 parts.
///
/// Comments are cut from a megabyte of text, in place of the specification's 300.
pub fn write_tables(folder: &Path, scale: f64, parts: i32) -> Result<()> {
    let words = Distributions::static_default();
    let text = &TextPool::new(1 << 20, words);
    let write_part = |part: i32| {
        let path = |name: &str| folder.join(format!("{name}-{part:02}.csv"));
        macro_rules! table {
            ($name:literal, $csv:ident, $generator:ident $(, $argument:expr)*) => {
                let generator = $generator::new_with_distributions_and_text_pool($($argument,)* words, text);
                write(&path($name), $csv::header(), generator.iter().map($csv::new))?;
            };
        }
        if part == 1 {
            table!("region", RegionCsv, RegionGenerator);
            table!("nation", NationCsv, NationGenerator);
        }
        table!("part", PartCsv, PartGenerator, scale, part, parts);
        table!("supplier", SupplierCsv, SupplierGenerator, scale, part, parts);
        table!("customer", CustomerCsv, CustomerGenerator, scale, part, parts);
        table!("orders", OrderCsv, OrderGenerator, scale, part, parts);
        table!("lineitem", LineItemCsv, LineItemGenerator, scale, part, parts);
        let generator = PartSuppGenerator::new_with_text_pool(scale, part, parts, text);
        write(&path("partsupp"), PartSuppCsv::header(), generator.iter().map(PartSuppCsv::new))
    };
    std::thread::scope(|scope| {
        let writers: Vec<_> = (1..=parts).map(|part| scope.spawn(move || write_part(part))).collect();
        writers
            .into_iter()
            .try_for_each(|writer| writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

fn write(path: &Path, header: &str, mut rows: impl Iterator<Item = impl Display>) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    writeln!(file, "{header}")?;
    rows.try_for_each(|row| writeln!(file, "{row}"))?;
    file.flush()
}
