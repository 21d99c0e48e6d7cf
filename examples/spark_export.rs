//! Exports a CSV file as a table that Spark joins with no shuffle.
//!
//! From the repository's root: `cargo run --example spark_export -- /tmp/invoices`

use std::path::PathBuf;

use querna::{Options, Session};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: spark_export FOLDER")?);

    let session = Session::new();
    let invoices = session.read(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/data/invoices.csv"))?;
    let layout = Options::new()
        .with("format", "parquet")
        .with("bucket_by", ["customer"])
        .with("buckets", 4)
        .with("sort_by", ["customer"]);
    let rows = invoices.write_with(&folder, layout)?;
    for warning in session.take_warnings() {
        eprintln!("warning: {warning}");
    }

    println!("Wrote {rows} rows. Register them in Spark, with the folder's address for ${{location}}:\n");
    print!("{}", std::fs::read_to_string(folder.join("_spark_table.sql"))?);
    Ok(())
}
