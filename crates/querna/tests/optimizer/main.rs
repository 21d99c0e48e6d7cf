//! The optimiser changes plans for the better, and never changes an answer.

mod fill;
mod grammar;
mod paths;
mod plans;

use querna::{Session, text};

use grammar::Grammar;

/// The rows of a query as text, sorted.
fn rows(session: &Session, sql: &str) -> Vec<String> {
    let batches = session.sql(sql).and_then(|frame| frame.collect()).unwrap_or_else(|error| panic!("{error}\n{sql}"));
    let mut rows = Vec::new();
    for batch in batches {
        let columns = text::columns(&batch).unwrap();
        let mut columns: Vec<_> = columns.iter().map(IntoIterator::into_iter).collect();
        let mut row = || columns.iter_mut().map(|cells| cells.next().flatten().unwrap_or("NULL")).collect::<Vec<_>>();
        rows.extend((0..batch.num_rows()).map(|_| row().join(" ")));
    }
    rows.sort();
    rows
}

#[test]
fn optimised_and_literal_plans_agree() {
    let mut with_rows = 0;
    for seed in 0..4 {
        let (session, mut grammar) = (Session::new(), Grammar::new(seed));
        session.set("threads", 1).unwrap();
        grammar.tables().iter().for_each(|statement| drop(rows(&session, statement)));
        for _ in 0..100 {
            let sql = grammar.statement();
            let [optimised, literal] = [true, false].map(|optimizer| {
                session.set("optimizer", optimizer).unwrap();
                rows(&session, &sql)
            });
            assert_eq!(optimised, literal, "seed {seed}: {sql}");
            with_rows += usize::from(!literal.is_empty());
        }
    }
    assert!(with_rows > 200, "only {with_rows} queries gave any rows");
}
