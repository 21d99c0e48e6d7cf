//! What a small query costs through a warm `Session`, from its text to its batches.

use criterion::{Criterion, criterion_group, criterion_main};
use querna::Session;

const QUERIES: [(&str, &str); 4] = [
    ("constant", "SELECT 1"),
    ("filter", "SELECT id, name FROM items WHERE id = 42"),
    ("group-by", "SELECT kind, sum(id) FROM items WHERE id > 5 GROUP BY kind"),
    ("join and sort", "SELECT name, label FROM items JOIN kinds USING (kind) WHERE id > 5 ORDER BY name LIMIT 10"),
];

fn small_queries(criterion: &mut Criterion) {
    let session = Session::new();
    let tables =
        "CREATE TABLE items AS SELECT range AS id, range % 3 AS kind, 'item ' || range AS name FROM range(100);
        CREATE TABLE kinds AS SELECT range AS kind, 'kind ' || range AS label FROM range(3)";
    session.sql(tables).unwrap();
    for (name, sql) in QUERIES {
        criterion.bench_function(name, |bencher| bencher.iter(|| session.sql(sql).unwrap().collect().unwrap()));
    }
}

criterion_group!(benches, small_queries);
criterion_main!(benches);
