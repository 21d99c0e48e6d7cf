//! Fill that comes as a few chosen cells gives what all of its cells give.

use querna::Session;

use crate::grammar::Grammar;
use crate::rows;

const TERMS: [&str; 9] = ["y", "x", "v", "y // 13", "x % 3", "x * v", "x * y * v", "y + x", "abs(x - 20)"];
const SUMS: [&str; 6] =
    ["x + y", "x - y * 2", "x * y / 16", "sqrt(pow(x - 9, 2) + pow(y - x, 2))", "v * x - y", "y / x"];

fn pick<'a>(random: &mut Grammar, choices: &[&'a str]) -> &'a str {
    choices[random.below(choices.len())]
}

fn condition(random: &mut Grammar, depth: usize) -> String {
    let sign = pick(random, &["<", "<=", "=", "<>", ">", ">="]);
    match random.below(3 + depth) {
        0 => format!("{} {sign} {}", pick(random, &TERMS), random.below(9)),
        1 | 2 => format!("{} {sign} {}", pick(random, &SUMS), random.below(50)),
        _ => {
            let connective = pick(random, &["AND", "OR", "OR NOT"]);
            format!("({}) {connective} ({})", condition(random, depth - 1), condition(random, depth - 1))
        }
    }
}

fn call(random: &mut Grammar) -> String {
    let term = pick(random, &TERMS);
    let calls = ["sum(#)", "count(#)", "min(#)", "median(#)", "count(DISTINCT #)", "count(*)", "arg_max(# + 1, #)"];
    let filter = if random.below(4) == 0 { format!(" FILTER ({})", condition(random, 0)) } else { String::new() };
    // Adding zero hides which of two zeros a tie has given.
    format!("{}{filter} + 0", pick(random, &calls).replace('#', term))
}

fn query(random: &mut Grammar) -> String {
    let filter = if random.below(3) == 0 { "true".into() } else { condition(random, 1) };
    let key = if random.below(3) == 0 { condition(random, 0) } else { pick(random, &TERMS).into() };
    let calls = format!("{}, {}", call(random), call(random));
    let direction = pick(random, &["", "DESC", "NULLS FIRST"]);
    match random.below(5) {
        0 | 1 => format!("SELECT {calls} FROM g WHERE {filter}"),
        2 => format!("SELECT {key} AS k, {calls} FROM g WHERE {filter} GROUP BY k"),
        3 => format!("FROM g WHERE {filter} ORDER BY {key} {direction}, x DESC, y, v LIMIT {}", 1 + random.below(6)),
        _ => format!("SELECT range, range IN (SELECT {} FROM g WHERE {filter}) FROM range(9)", pick(random, &TERMS)),
    }
}

#[test]
fn chosen_cells_stand_for_all() {
    let (folder, mut shortened) = (tempfile::tempdir().unwrap(), 0);
    for (seed, fill) in [(1, ", FILL_VALUE 0"), (2, ", FILL_VALUE 3"), (3, "")] {
        let (session, mut random) = (Session::new(), Grammar::new(seed));
        let path = folder.path().join(format!("{seed}.zarr")).display().to_string();
        let value = fill.rsplit(' ').next().filter(|value| !value.is_empty()).unwrap_or("NULL");
        let stored = "CASE WHEN y BETWEEN 9 AND 12 AND x > 44 OR y = 40 AND x = 2 THEN (x * y) % 7 ELSE # END::DOUBLE";
        let cells = format!("SELECT y, x, {} AS v FROM range(45) a(y), range(-4, 47) b(x)", stored.replace('#', value));
        rows(&session, &format!("COPY ({cells}) TO '{path}' (DIMS (y, x), CHUNKS (4, 7){fill})"));
        rows(&session, &format!("CREATE VIEW g AS FROM '{path}'"));
        rows(&session, &format!("CREATE TABLE cells AS {cells}"));
        for _ in 0..80 {
            let sql = query(&mut random);
            session.set("batch_rows", 4096).unwrap();
            let expected = rows(&session, &format!("WITH g AS (FROM cells) {sql}"));
            session.set("batch_rows", 32).unwrap();
            assert_eq!(rows(&session, &sql), expected, "fill {value}: {sql}");
            shortened += usize::from(rows(&session, &format!("EXPLAIN {sql}")).concat().contains("of fill become"));
        }
    }
    assert!(shortened > 80, "only {shortened} queries had their fill shortened");
}

#[test]
fn explain_says_where_fill_is_expanded() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../querna-arrays/tests/data/sparse.h5");
    let plan = |values: &str| rows(&Session::new(), &format!("EXPLAIN SELECT {values} FROM '{path}'")).concat();
    assert!(plan("list(v)").contains("fill is expanded into 999999960000 rows"), "{}", plan("list(v)"));
    assert!(plan("median(v)").contains("999999960000 cells of fill become about 1 rows"), "{}", plan("median(v)"));
}
