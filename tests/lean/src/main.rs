//! With none of its features querna runs SQL on local tables, and what needs a feature names it.
//!
//! Cargo unites the features of all that it builds at once, so run this alone: `cargo run -p querna-lean`.

use querna::{ErrorKind, Session};

fn main() {
    let run = |sql| Session::new().sql(sql).and_then(|result| result.collect());
    assert_eq!(run("FROM 'examples/data/orders.parquet' LIMIT 3").unwrap()[0].num_rows(), 3);

    for (sql, feature) in [
        ("FROM 'examples/data/climate.nc'", "arrays"),
        ("FROM read_zarr('grid')", "arrays"),
        ("FROM attributes('examples/data/climate.nc')", "arrays"),
        ("COPY (SELECT 1 AS x, 2 AS v) TO 'grid.zarr' (DIMS (x))", "arrays"),
        ("FROM 's3://bucket/t.parquet'", "remote"),
        ("FROM 'http://127.0.0.1/t.csv'", "remote"),
        ("SET backend = 'cuda'; SELECT 1", "cuda"),
    ] {
        let error = run(sql).expect_err(sql);
        assert_eq!(error.kind(), ErrorKind::Unsupported, "{sql}: {error}");
        assert!(error.to_string().contains(&format!("feature \"{feature}\"")), "{sql}: {error}");
    }
}
