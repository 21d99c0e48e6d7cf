//! Operators on the tiles of a grid give what they give on plain rows.

mod exports;
mod grammar;
mod rules;
mod stores;

use querna::{Session, text};

use grammar::Grammar;

/// The rows of a query as text, in their order.
fn rows(session: &Session, sql: &str) -> Vec<String> {
    let batches = session.sql(sql).and_then(|frame| frame.collect()).unwrap_or_else(|error| panic!("{error}\n{sql}"));
    let mut rows = Vec::new();
    for batch in batches {
        let columns = text::columns(&batch).unwrap();
        let mut columns: Vec<_> = columns.iter().map(IntoIterator::into_iter).collect();
        let mut row = || columns.iter_mut().map(|cells| cells.next().flatten().unwrap_or("NULL")).collect::<Vec<_>>();
        rows.extend((0..batch.num_rows()).map(|_| row().join(" ")));
    }
    rows
}

/// The operators of a query's plan that run on tiles, other than projections and filters.
fn on_tiles(session: &Session, sql: &str) -> Vec<String> {
    let plan = rows(session, &format!("EXPLAIN {sql}"));
    let operators =
        plan.iter().filter(|line| line.contains("on tiles")).filter_map(|line| line.split_whitespace().next());
    operators.filter(|name| !["Project", "Filter"].contains(name)).map(str::to_owned).collect()
}

#[test]
fn tiles_and_plain_rows_agree() {
    let seeds = std::env::var("GRID_SEEDS").map_or(12, |seeds| seeds.parse().expect("a number of seeds"));
    let mut tiled = Vec::new();
    for seed in 0..seeds {
        let (folder, session) = (tempfile::tempdir().unwrap(), Session::new());
        let mut grammar = Grammar::new(seed, folder.path());
        // Tiles and pieces follow the size of a batch, so small ones cut even these grids in many places.
        session.set("batch_rows", [2, 5, 16, 1000][seed as usize % 4]).unwrap();
        session.set("threads", 1 + seed as i64 % 3).unwrap();
        for _ in 0..20 {
            let (sql, is_ordered) = grammar.query();
            let [plain, tiles] = [false, true].map(|tiles| {
                session.set("tiles", tiles).unwrap();
                // Which zero is the least of both depends on the order of the rows.
                let mut rows: Vec<String> = rows(&session, &sql).iter().map(|row| row.replace("-0.0", "0.0")).collect();
                if !is_ordered {
                    rows.sort();
                }
                rows
            });
            assert_eq!(tiles, plain, "seed {seed}: {sql}");
            tiled.extend(on_tiles(&session, &sql));
        }
    }
    for operator in ["Aggregate", "Window", "Join", "Sort"] {
        let count = tiled.iter().filter(|name| *name == operator).count();
        assert!(count as u64 >= seeds, "{operator} ran on tiles only {count} times");
    }
}
