//! Seeing all of a result, using it again, and the values that a script is given.

use unicode_width::UnicodeWidthStr;

use crate::{output, query, run};

#[test]
fn long_values_wrap_or_are_cut() {
    let sql = "SELECT 1 AS n, 'the quick brown fox 茶茶茶茶茶茶茶茶茶茶茶 jumps' AS text;";
    let expected = "\
┌─────────┬────────────────────────┐
│    n    │          text          │
│ integer │        varchar         │
├─────────┼────────────────────────┤
│       1 │ the quick brown fox    │
│         │ 茶茶茶茶茶茶茶茶茶茶茶 │
│         │  jumps                 │
└─────────┴────────────────────────┘
1 row
";
    assert_eq!(output(&[], &format!(".maxwidth 36\n{sql}")), expected);
    let cut = output(&[], &format!(".maxwidth 36\n.wrap off\n{sql}\n.last"));
    assert!(cut.contains("fox …") && cut.ends_with(expected) && cut.lines().all(|line| line.width() <= 36), "{cut}");
}

#[test]
fn the_rows_of_a_table_are_limited_until_all_are_asked_for() {
    let printed = output(&[], ".maxrows 4\nFROM range(100);\n.last");
    let (short, whole) = printed.split_once("100 rows (4 shown)\n").unwrap();
    assert!(short.contains(" 98 │") && !short.contains(" 50 │") && whole.contains(" 50 │"), "{printed}");
}

#[test]
fn line_mode_gives_each_value_its_lines() {
    let sql = "SELECT range AS n, E'one\\ntwo' || chr(27) AS text, NULL AS 茶 FROM range(2)";
    let row = |n| format!("   n = {n}\ntext = one\n       two\\u{{1b}}\n  茶 = NULL\n");
    assert_eq!(output(&["--format=line", "-c", sql], ""), format!("{}\n{}", row(0), row(1)));
}

#[test]
fn the_header_can_be_left_out() {
    assert_eq!(output(&["--format=csv", "--no-header", "-c", "SELECT 1, 'a'"], ""), "1,a\n");
    assert_eq!(output(&[], ".headers off\nSELECT 12 AS wide_name;"), "┌────┐\n│ 12 │\n└────┘\n");
}

#[test]
fn the_last_result_is_a_table() {
    let csv = |input| output(&["--format=csv", "--no-header"], input);
    assert_eq!(
        csv("SELECT 20 AS n, 1 AS n; SELECT n + n_1 AS m FROM _; SELECT 2 * m FROM _;\n.tables"),
        "20,1\n21\n42\n"
    );
    assert_eq!(csv("SELECT 1 AS n WHERE false; CREATE TABLE t AS FROM _; SELECT count(n) FROM t;"), "0\n");
    assert_eq!(csv("CREATE TABLE _ AS SELECT 7; SELECT 1; FROM _; FROM _;"), "1\n7\n7\n");
    assert_eq!(output(&["--format=csv", "-c", "SELECT 1 AS n", "-c", "FROM _"], ""), "n\n1\nn\n1\n");
    assert!(run(&[], "FROM _;").2.contains("run a query first"));
}

#[test]
fn a_script_takes_values_from_the_command_line_and_the_environment() {
    let script = "SELECT $who, $N::INT + 1, '$who'; SELECT count(*) FROM read_csv(getenv('INPUT')) WHERE price > $n;";
    let mut command =
        query(&["--format=csv", "--no-header", "--param", "who=it's=me", "--param", "n=1000", "-c", script]);
    let printed = command.env("INPUT", "examples/data/products.csv").output().unwrap();
    assert_eq!(String::from_utf8(printed.stdout).unwrap(), "it's=me,1001,$who\n0\n");
    assert!(run(&["-c", "SELECT $who"], "").2.contains("no value is given for the parameter $who"));
    assert_eq!(run(&["--param", "who"], "").0, 2);
}

#[test]
fn a_plan_keeps_within_the_width() {
    let sql = "EXPLAIN ANALYZE SELECT category, sum(quantity * price) FROM 'examples/data/orders.parquet' \
               JOIN 'examples/data/products.csv' USING (product_id) GROUP BY ALL";
    let plan = output(&[], &format!(".maxwidth 60\n{sql}"));
    assert!(plan.lines().all(|line| line.width() <= 60) && !plan.contains("cpu") && !plan.contains("GPU"), "{plan}");
    assert!(plan.contains("· about") && plan.contains("critical path"), "{plan}");
}
