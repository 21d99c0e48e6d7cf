//! The parser through its public interface. What statements mean is tested in `sql-tests/`.

mod errors;
mod lexing;
mod mutations;
mod precedence;

use querna_parser::{Context, Result, parse_statement};

/// One or more of each statement and clause. DuckDB 2.0 parses all but the last two.
const STATEMENTS: &str = include_str!("statements.sql");

fn parse(sql: &str) -> Result<()> {
    parse_statement(sql, Context::default()).map(drop)
}

#[test]
fn the_whole_dialect_parses() {
    for sql in STATEMENTS.lines() {
        parse(sql).unwrap_or_else(|error| panic!("{sql}: {error}"));
    }
}
