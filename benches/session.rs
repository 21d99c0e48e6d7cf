//! What a small query costs through a warm `Session`, from its text to its batches.

use std::time::{Duration, Instant};

use querna::Session;

const QUERIES: [(&str, &str); 4] = [
    ("constant", "SELECT 1"),
    ("filter", "SELECT id, name FROM items WHERE id = 42"),
    ("group-by", "SELECT kind, sum(id) FROM items WHERE id > 5 GROUP BY kind"),
    ("join and sort", "SELECT name, label FROM items JOIN kinds USING (kind) WHERE id > 5 ORDER BY name LIMIT 10"),
];

const RUNS: usize = 5000;

fn main() -> querna::Result<()> {
    let session = Session::new();
    session.sql(
        "CREATE TABLE items AS SELECT range AS id, range % 3 AS kind, 'item ' || range AS name FROM range(100);
        CREATE TABLE kinds AS SELECT range AS kind, 'kind ' || range AS label FROM range(3)",
    )?;
    for (name, sql) in QUERIES {
        let once = |_| {
            let began = Instant::now();
            session.sql(sql)?.collect().map(|_| began.elapsed())
        };
        let mut times: Vec<Duration> = (0..RUNS).map(once).collect::<querna::Result<_>>()?;
        times.sort();
        println!("{name}: {:.0?}, the median of {RUNS}", times[RUNS / 2]);
    }
    Ok(())
}
