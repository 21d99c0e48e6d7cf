//! Each output format, on awkward values.

use crate::output;

const AWKWARD: &str = r#"FROM (VALUES (1.50, 'a,"b"|c', DATE '2024-01-02', [1]), (NULL, '', NULL, NULL), (-2, E'x\ny', NULL, []))
    t(n, "the, text", day, list)"#;

fn print(format: &str, sql: &str) -> String {
    output(&["--format", format, "-c", sql], "")
}

#[test]
fn csv_tells_null_from_empty_text() {
    let expected = "n,\"the, text\",day,list\n1.50,\"a,\"\"b\"\"|c\",2024-01-02,[1]\n,\"\",,\n-2.00,\"x\ny\",,[]\n";
    assert_eq!(print("csv", AWKWARD), expected);
}

#[test]
fn json_is_an_array_or_one_object_to_a_line() {
    let objects = [
        r#"{"n":1.50,"the, text":"a,\"b\"|c","day":"2024-01-02","list":[1]}"#,
        r#"{"n":null,"the, text":"","day":null,"list":null}"#,
        r#"{"n":-2.00,"the, text":"x\ny","day":null,"list":[]}"#,
    ];
    assert_eq!(print("json", AWKWARD), format!("[{}]\n", objects.join(",\n")));
    assert_eq!(print("ndjson", AWKWARD), format!("{}\n", objects.join("\n")));
}

#[test]
fn json_keeps_numbers_that_it_has_no_form_for() {
    let sql = "SELECT x::DOUBLE AS x FROM (VALUES ('nan'), ('-inf'), ('0.5')) t(x)";
    assert_eq!(print("ndjson", sql), "{\"x\":\"nan\"}\n{\"x\":\"-inf\"}\n{\"x\":0.5}\n");
    let nested = "SELECT ['nan'::DOUBLE, NULL] AS l, {'day': DATE 'infinity', 'term': INTERVAL 14 MONTH} AS s";
    assert_eq!(print("ndjson", nested).trim(), r#"{"l":["nan",null],"s":{"day":"infinity","term":"1 year 2 months"}}"#);
}

#[test]
fn markdown_keeps_each_row_on_its_line() {
    let expected = r#"| n | the, text | day | list |
| --: | --- | --- | --- |
| 1.50 | a,"b"\|c | 2024-01-02 | \[1\] |
| NULL |  | NULL | NULL |
| -2.00 | x\\ny | NULL | \[\] |
"#;
    assert_eq!(print("markdown", AWKWARD), expected);
}

#[test]
fn markdown_shows_text_as_text() {
    for (value, shown) in [
        ("<b>x</b> &amp;", "&lt;b&gt;x&lt;/b&gt; &amp;amp;"),
        ("![a](b) *c* `d` ~~e~~ $f$", r"!\[a\](b) \*c\* \`d\` \~\~e\~\~ \$f\$"),
        ("_a_ fare_amount __b__", r"\_a\_ fare_amount \_\_b\_\_"),
        ("https://www.example.org 12:30", r"https\://www\.example.org 12:30"),
        (r"a\|b", r"a\\\|b"),
    ] {
        let table = print("markdown", &format!("SELECT '{value}' AS \"{value}\""));
        assert_eq!(table, format!("| {shown} |\n| --- |\n| {shown} |\n"));
    }
}

#[test]
fn an_empty_result_keeps_its_frame() {
    let printed = ["csv", "json", "ndjson", "markdown"].map(|format| print(format, "SELECT 1 AS a WHERE false"));
    assert_eq!(printed, ["a\n", "[]\n", "", "| a |\n| --: |\n"]);
    assert!(print("table", "SELECT 1 AS a WHERE false").ends_with("┘\n0 rows\n"));
}

#[test]
fn a_table_in_a_pipe_is_whole() {
    let table = print("table", "SELECT range, repeat('x', 300) FROM range(100)");
    assert_eq!(table.matches(&"x".repeat(300)).count(), 100);
}

#[test]
fn a_plan_is_plain_text() {
    let plan = print("table", "-- the plan\nEXPLAIN SELECT sum(range) FROM range(10)");
    assert!(plan.contains("cpu") && !plan.contains("varchar"), "{plan}");
}

#[test]
fn no_row_is_printed_before_a_late_value_has_settled_its_type() {
    let folder = tempfile::tempdir().unwrap();
    // The second result is too large to be held back.
    for (name, width) in [("small.csv", 1), ("large.csv", 500)] {
        let path = folder.path().join(name);
        std::fs::write(&path, format!("v\n{0}0.5\n{0}", "1\n".repeat(50_000))).unwrap();
        let sql = format!(
            "SELECT v, repeat(left(v::VARCHAR, 1), {width}) FROM read_csv('{}', buffer_size => 4096)",
            path.display()
        );
        let printed = print("csv", &sql);
        let values: Vec<_> = printed.lines().skip(1).map(|line| &line[..3]).collect();
        assert_eq!((values.len(), values[0], values[50_000]), (100_001, "1.0", "0.5"));
    }
}

#[test]
fn a_table_starts_again_for_a_late_value_of_another_type() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("late.csv");
    std::fs::write(&path, format!("v\n{0}0.5\n{0}", "1\n".repeat(50_000))).unwrap();
    let table = print("table", &format!("FROM read_csv('{}', buffer_size => 4096)", path.display()));
    assert!(table.contains("double") && table.matches('┌').count() == 1, "{table}");
}
