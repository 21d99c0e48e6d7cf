//! Races the backends on the questions of the H2O db-benchmark, with the tables in memory.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{Float64Type, Int64Type};
use querna::Session;
use querna_cuda_testkit::Outcome;

use crate::race::{Answer, Race, is_close};

const TARGET_SPEEDUP: f64 = 10.0;

const GROUP_BYS: &[(&str, &str)] = &[
    ("q1: 100 text keys", "SELECT id1, sum(v1) AS v1 FROM x GROUP BY id1"),
    ("q2: two text keys", "SELECT id1, id2, sum(v1) AS v1 FROM x GROUP BY id1, id2"),
    ("q3: many text keys", "SELECT id3, sum(v1) AS v1, avg(v3) AS v3 FROM x GROUP BY id3"),
    ("q4: 100 keys, three means", "SELECT id4, avg(v1) AS v1, avg(v2) AS v2, avg(v3) AS v3 FROM x GROUP BY id4"),
    ("q5: many keys, three sums", "SELECT id6, sum(v1) AS v1, sum(v2) AS v2, sum(v3) AS v3 FROM x GROUP BY id6"),
    ("q6: median, deviation", "SELECT id4, id5, median(v3) AS m, stddev(v3) AS sd FROM x GROUP BY id4, id5"),
    ("q7: many text keys, range", "SELECT id3, max(v1) - min(v2) AS spread FROM x GROUP BY id3"),
    (
        "q8: top two of each",
        "SELECT id6, v3 FROM (
            SELECT id6, v3, row_number() OVER (PARTITION BY id6 ORDER BY v3 DESC) AS place FROM x WHERE v3 IS NOT NULL)
        WHERE place <= 2",
    ),
    ("q9: correlation", "SELECT id2, id4, pow(corr(v1, v2), 2) AS r2 FROM x GROUP BY id2, id4"),
    (
        "q10: a group for each row",
        "SELECT id1, id2, id3, id4, id5, id6, sum(v3) AS v3, count(*) AS n
        FROM x GROUP BY id1, id2, id3, id4, id5, id6",
    ),
];

/// Each is timed twice: summed up on the device, and with all its rows brought back over the link.
const JOINS: &[(&str, &str)] = &[
    ("q1: small", "x JOIN small AS y ON x.id1 = y.id1"),
    ("q2: medium", "x JOIN medium AS y ON x.id2 = y.id2"),
    ("q3: medium, left", "x LEFT JOIN medium AS y ON x.id2 = y.id2"),
    ("q4: medium, on text", "x JOIN medium AS y ON x.id5 = y.id5"),
    ("q5: big", "x JOIN big AS y ON x.id3 = y.id3"),
];

pub fn measure(rows: usize) -> Outcome {
    println!("{rows} rows");
    let mut race = Race::new(TARGET_SPEEDUP)?;
    let session = race.session.clone();

    let many = rows / 100;
    session.sql(&format!(
        "CREATE TABLE x AS SELECT {} AS id1, {} AS id2, {} AS id3, {} AS id4, {} AS id5, {} AS id6,
            {} AS v1, {} AS v2, {} AS v3 FROM range({rows})",
        label(&draw(1, 100), 3),
        label(&draw(2, 100), 3),
        label(&draw(3, many), 10),
        draw(4, 100),
        draw(5, 100),
        draw(6, many),
        draw(7, 5),
        draw(8, 15),
        amount(9),
    ))?;
    for (name, sql) in GROUP_BYS {
        race.run::<Digest>(&format!("group-by {name}"), sql);
    }

    session.set("backend", "cpu")?;
    // As in the benchmark, nine keys in ten have a partner.
    let [small, medium] = [(rows / 1_000_000).max(10), (rows / 1_000).max(10)];
    let [id1, id2, id3] = [draw(1, small), draw(2, medium), shuffled(rows, 0)];
    let (id5, v1) = (label(&id2, 0), amount(3));
    session.sql(&format!(
        "CREATE OR REPLACE TABLE x AS SELECT {id1} AS id1, {id2} AS id2, {id3} AS id3, {id5} AS id5, {v1} AS v1
        FROM range({rows})"
    ))?;
    for (table, key, len) in [("small", "id1", small), ("medium", "id2", medium), ("big", "id3", rows)] {
        let (id, v2) = (shuffled(len, len / 10), amount(4));
        let text = if table == "medium" { format!(", {} AS id5", label(&id, 0)) } else { String::new() };
        session.sql(&format!("CREATE TABLE {table} AS SELECT {id} AS {key}{text}, {v2} AS v2 FROM range({len})"))?;
    }
    for (name, join) in JOINS {
        let sql = format!("SELECT count(*) AS n, sum(v1) AS v1, sum(v2) AS v2 FROM {join}");
        race.run::<Digest>(&format!("join {name}, summed"), &sql);
    }
    for (name, join) in JOINS {
        race.run::<Digest>(&format!("join {name}, returned"), &format!("SELECT x.*, v2 FROM {join}"));
    }
    race.finish()
}

/// A random integer from 1 to `high`.
fn draw(seed: u32, high: usize) -> String {
    format!("(murmur3(range, {seed}) % {high} + 1)::INTEGER")
}

fn amount(seed: u32) -> String {
    format!("(murmur3(range, {seed}) % 100000000) / 1e6")
}

/// Each of the `len` integers after `skipped` once, since the factor is a prime larger than any table.
fn shuffled(len: usize, skipped: usize) -> String {
    format!(
        "(range * {} % {len} + {skipped} + 1)::INTEGER",
        if skipped == 0 { 2_654_435_761u32 } else { 2_246_822_519 }
    )
}

fn label(number: &str, width: usize) -> String {
    if width == 0 {
        format!("'id' || {number}::VARCHAR")
    } else {
        format!("'id' || lpad({number}::VARCHAR, {width}, '0')")
    }
}

#[derive(Debug)]
struct Digest((i64, f64));

impl Answer for Digest {
    fn of(result: Vec<RecordBatch>) -> Outcome<Self> {
        digest(result).map(Self)
    }

    fn agrees_with(&self, Self((rows, sum)): &Self) -> bool {
        self.0.0 == *rows && is_close(self.0.1, *sum)
    }
}

/// The number of rows, and a sum that depends on every value and its row, but not on their order.
fn digest(result: Vec<RecordBatch>) -> Outcome<(i64, f64)> {
    let schema = result.first().ok_or("a query gave no rows")?.schema();
    let (floats, exact): (Vec<_>, Vec<_>) = schema.fields().iter().partition(|field| field.data_type().is_floating());
    let exact: Vec<_> = exact.iter().map(|field| field.name().as_str()).collect();
    let floats = floats.iter().zip(1..).map(|(field, weight)| {
        format!(" + {weight} * CASE WHEN isnan({0}) THEN 5 ELSE coalesce({0}, 7) END", field.name())
    });
    let term = format!("(spark_hash({}) % 1000 + 1000) * (1e0{})", exact.join(", "), floats.collect::<String>());

    let session = Session::new();
    session.register("result", result)?;
    let row = session.sql(&format!("SELECT count(*), sum({term}) FROM result"))?.collect()?.remove(0);
    Ok((row.column(0).as_primitive::<Int64Type>().value(0), row.column(1).as_primitive::<Float64Type>().value(0)))
}
