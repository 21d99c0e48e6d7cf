//! Results drawn as tables.

use querna::Session;
use querna::text::Table;

fn draw(sql: &str, max_rows: usize, max_width: usize) -> String {
    let session = Session::new();
    session.set("batch_rows", 3).unwrap();
    let frame = session.sql(sql).unwrap();
    let mut table = Table::new(frame.schema().unwrap()).max_rows(max_rows).max_width(max_width);
    frame.collect().unwrap().iter().for_each(|batch| table.push(batch).unwrap());
    format!("\n{table}")
}

#[test]
fn wide_characters_line_up_and_control_characters_show() {
    let expected = r"
┌──────────────┬─────────┐
│     a\tb     │    n    │
│   varchar    │ integer │
├──────────────┼─────────┤
│ 日本語       │       1 │
│ x\n\u{1b}[2J │    NULL │
└──────────────┴─────────┘
2 rows";
    assert_eq!(draw("FROM (VALUES ('日本語', 1), ('x\n\u{1b}[2J', NULL)) t(\"a\tb\", n)", 10, 80), expected);
}

#[test]
fn a_long_result_shows_its_head_and_tail() {
    let expected = "
┌────────┐
│ range  │
│ bigint │
├────────┤
│      0 │
│      1 │
│   ⋮    │
│     98 │
│     99 │
└────────┘
100 rows (4 shown)";
    assert_eq!(draw("FROM range(100)", 4, 80), expected);
    assert!(draw("FROM range(4)", 4, 80).ends_with("│      2 │\n│      3 │\n└────────┘\n4 rows"));
}

#[test]
fn a_wide_result_cuts_values_and_then_columns() {
    let expected = "
┌─────────┬────────────────────────┬───┬─────────┐
│    a    │           b            │ … │    e    │
│ integer │        varchar         │ … │ integer │
├─────────┼────────────────────────┼───┼─────────┤
│       1 │ 語語語語語語語語語語…  │ … │       5 │
└─────────┴────────────────────────┴───┴─────────┘
1 row, 5 columns (3 shown)";
    let sql = "SELECT 1 a, repeat('語', 50) b, 3 c, 4 d, 5 e";
    assert_eq!(draw(sql, 10, 50), expected);
    for width in 0..12 {
        assert!(draw(sql, 0, width).ends_with("1 row (0 shown), 5 columns (1 shown)"));
    }
}
