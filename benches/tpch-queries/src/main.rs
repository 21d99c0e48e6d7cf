//! Prints the 22 TPC-H queries with the specification's validation parameters, in the form that `race.py` reads.

fn main() {
    tpch_queries::queries().for_each(|(name, sql)| println!("-- name: {name}\n{sql};\n"));
}
