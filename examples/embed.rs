//! A program that embeds querna: its own Arrow data joins files on disk, through SQL and through dataframes.
//!
//! From the repository's root: `cargo run --example embed`

use std::error::Error;
use std::sync::Arc;

use querna::arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringArray};
use querna::arrow::datatypes::Int64Type;
use querna::{JoinType, Parameters, Session, col, lit, sum};

fn main() -> Result<(), Box<dyn Error>> {
    let session = Session::new();

    // The program's own data becomes a table, with no copy.
    let shop: ArrayRef = Arc::new(StringArray::from(vec!["north", "south", "harbour", "airport"]));
    let target: ArrayRef = Arc::new(Int64Array::from(vec![900, 950, 1000, 850]));
    session.register("targets", [RecordBatch::try_from_iter([("shop", shop), ("target", target)])?])?;

    // SQL reads files in place. Parameters are bound as values.
    let sql = "
        SELECT shop, sum(quantity) - target AS surplus
        FROM 'examples/data/orders.parquet' JOIN targets USING (shop)
        WHERE quarter(day) = ?
        GROUP BY shop, target
        ORDER BY surplus DESC";
    for batch in session.sql_with(sql, Parameters::new().with(2))?.stream()? {
        let batch = batch?;
        let (shops, surpluses) = (batch["shop"].as_string_view(), batch["surplus"].as_primitive::<Int64Type>());
        for (shop, surplus) in shops.iter().zip(surpluses) {
            println!("{}: {:+} items against its target", shop.unwrap_or("unknown"), surplus.unwrap_or(0));
        }
    }

    // Dataframes build the same plans.
    let products = session.read("examples/data/products.csv")?;
    let best = session
        .read("examples/data/orders.parquet")?
        .filter(col("shop").eq(lit("harbour")))
        .join(&products, ["product_id"], ["product_id"], JoinType::Inner)
        .group_by(["product"])
        .agg([sum("quantity").alias("items")])
        .sort([col("items").desc()])
        .limit(3);
    println!("{best}");
    Ok(())
}
