//! Runs the SQL in the manual.

use querna::Session;

#[test]
fn the_examples_in_the_sql_page_run() {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
    let page = std::fs::read_to_string(format!("{root}/docs/sql.md")).unwrap();
    let (session, scratch) = (Session::new(), tempfile::tempdir().unwrap());
    let examples: Vec<_> = page.split("```sql\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert!(examples.len() > 3);
    for example in examples {
        let example = example.replace("'examples/", &format!("'{root}/examples/"));
        let example = example.replace("TO '", &format!("TO '{}/", scratch.path().display()));
        let mut rest = example.as_str();
        while let Some(length) = querna::text::statement_length(rest) {
            let (statement, after) = rest.split_at(length);
            session
                .sql(statement)
                .and_then(|frame| frame.collect())
                .unwrap_or_else(|error| panic!("{statement}: {error}"));
            rest = after;
        }
    }
}
