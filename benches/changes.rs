//! What a change of one row costs in a small table and in a large one, from its text to the new version.

use std::time::{Duration, Instant};

use querna::Session;

const TABLE_ROWS: [usize; 2] = [100_000, 20_000_000];

/// `{old}` is the key of a row of the table, and `{new}` a key that it lacks.
const CHANGES: [(&str, &str); 6] = [
    ("update a number", "UPDATE items SET stock = stock + 1 WHERE id = {old}"),
    ("update a category", "UPDATE items SET kind = 'kind 3' WHERE id = {old}"),
    ("update a text", "UPDATE items SET name = 'the new name of {old}' WHERE id = {old}"),
    ("insert", "INSERT INTO items VALUES ({new}, 0, 1.5, 'kind 1', 'the name of item {new}')"),
    ("delete", "DELETE FROM items WHERE id = {old}"),
    ("look up", "FROM items WHERE id = {old}"),
];

const RUNS: usize = 2000;

fn main() -> querna::Result<()> {
    for rows in TABLE_ROWS {
        let session = Session::new();
        session.sql(&format!(
            "CREATE TABLE items AS SELECT range AS id, range % 100 AS stock, range / 7 AS price,
                'kind ' || range % 50 AS kind, 'the name of item ' || range AS name FROM range({rows})"
        ))?;
        for (name, template) in CHANGES {
            let once = |run: usize| {
                let (old, new) = (run * 7919 * 1009 % rows, rows + run);
                let sql = template.replace("{old}", &old.to_string()).replace("{new}", &new.to_string());
                let began = Instant::now();
                session.sql(&sql)?.collect().map(|_| began.elapsed())
            };
            let mut times: Vec<Duration> = (0..RUNS).map(once).collect::<querna::Result<_>>()?;
            times.sort();
            let (median, mean) = (times[RUNS / 2], times.iter().sum::<Duration>() / RUNS as u32);
            println!("{rows} rows, {name}: median {median:.0?}, mean {mean:.0?}");
        }
    }
    Ok(())
}
