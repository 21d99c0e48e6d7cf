//! Arguments, scripts, streams and exit statuses.

use std::io::{BufRead, BufReader, Write};

use crate::{output, query, run};

const CSV: [&str; 2] = ["--format", "csv"];

#[test]
fn the_sample_join_gives_duckdbs_answer() {
    let arguments = ["examples/data/orders.parquet", "examples/data/products.csv", "-f", "examples/revenue.sql"];
    let expected =
        "category,orders,revenue\ndrinks,2179,32402.85\nbakery,1561,17024.95\ndairy,963,8971.0\npantry,297,7037.5\n";
    assert_eq!(output(&[&CSV[..], &arguments].concat(), ""), expected);
}

#[test]
fn a_files_name_stays_a_name() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("it's a \"file\".CSV");
    std::fs::write(&path, "a,b\n1,2\n").unwrap();
    assert_eq!(output(&["--format=csv", path.to_str().unwrap()], "SELECT b FROM \"it's a \"\"file\"\"\""), "b\n2\n");
}

#[test]
fn a_missing_empty_or_wrong_file_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let files =
        [("missing", None), ("empty.parquet", Some("")), ("wrong.parquet", Some("a,b\n")), ("notes.xyz", Some("x"))];
    for (name, content) in files {
        let path = folder.path().join(name);
        content.into_iter().for_each(|content| std::fs::write(&path, content).unwrap());
        for flag in [&[][..], &["-f"]].into_iter().take(if content.is_none() { 2 } else { 1 }) {
            let (status, output, errors) = run(&[flag, &[path.to_str().unwrap()]].concat(), "");
            assert!(status == 1 && output.is_empty() && errors.contains(name), "{name}: {errors}");
        }
    }
}

#[test]
fn commands_run_in_order_and_only_queries_print() {
    let arguments = ["--format=csv", "-c", "CREATE TABLE t AS SELECT 1 AS a; SET threads = 1", "-c", "FROM t; FROM t;"];
    assert_eq!(output(&arguments, ""), "a\n1\na\n1\n");
}

#[test]
fn a_statement_runs_as_soon_as_its_line_arrives() {
    let mut child = query(&CSV).spawn().unwrap();
    let (mut input, mut lines) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for (sql, expected) in [("SELECT 1 AS a;\n", ["a", "1"]), ("SELECT\n';' -- ;\nAS b;\n", ["b", ";"])] {
        input.write_all(sql.as_bytes()).unwrap();
        assert_eq!([(); 2].map(|()| lines.next().unwrap().unwrap()), expected);
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn an_error_shows_its_line_and_sets_the_status() {
    let script = "SELECT 1 AS a;\nSELECT '日本',\n\t'語', rang FROM range(1);\nSELECT 2 AS b";
    let errors = "error: there is no column \"rang\"; did you mean \"range\"?\n  \
        line 3:  '語', rang FROM range(1);\n                 ^^^^\n";
    assert_eq!(run(&CSV, script), (1, "a\n1\nb\n2\n".into(), errors.into()));
    assert_eq!(run(&["--format=csv", "--bail"], script), (1, "a\n1\n".into(), errors.into()));
}

#[test]
fn commands_and_scripts_stop_at_their_first_error() {
    let folder = tempfile::tempdir().unwrap();
    let (inner, outer) = (folder.path().join("inner.sql"), folder.path().join("outer.sql"));
    std::fs::write(&inner, "SELECT 1 a;\nSELECT nope;\nSELECT 2 b;\n").unwrap();
    std::fs::write(&outer, format!(".read {}\nSELECT 3 c;\n", inner.display())).unwrap();
    let (outer, read_outer) = (outer.to_str().unwrap(), format!(".read {}\nSELECT 4 d;\n", outer.display()));
    for (arguments, input, expected) in [
        (&["-f", outer, "-c", "SELECT 4 d"][..], "", "a\n1\n"),
        (&["-c", "SELECT 1 a; SELECT nope; SELECT 2 b", "-c", "SELECT 3 c"], "", "a\n1\n"),
        (&["missing.csv", "-c", "SELECT 1 a"], "", ""),
        // The scripts end, and standard input goes on.
        (&[], &read_outer, "a\n1\nd\n4\n"),
    ] {
        let (status, output, _) = run(&[&CSV, arguments].concat(), input);
        assert_eq!((status, output.as_str()), (1, expected), "{arguments:?}");
    }
}

#[test]
fn a_query_that_fails_at_once_prints_no_header() {
    let (status, output, errors) = run(&CSV, "SELECT ('\u{1b}[2J' || range)::INT FROM range(1);");
    assert_eq!((status, output.as_str()), (1, ""));
    assert!(errors.starts_with("error: ") && !errors.contains('\u{1b}'), "{errors}");
}

#[test]
fn input_must_be_utf8_and_may_have_a_mark() {
    assert_eq!(output(&CSV, "\u{feff}SELECT 1 AS a;\r\n"), "a\n1\n");
    let (status, _, errors) = run(&CSV, b"SELECT '\xff';\n");
    assert!(status == 1 && errors.contains("UTF-8"), "{errors}");
}

#[test]
fn wrong_usage_has_status_two() {
    for arguments in
        ["--nope", "--format=xml", "--threads=0", "--threads=x", "--memory-limit=lots", "--backend=tpu", "-c"]
    {
        let (status, output, errors) = run(&[arguments], "");
        assert!(status == 2 && output.is_empty() && !errors.is_empty(), "{arguments}");
    }
    assert_eq!(output(&["--threads=2", "--memory-limit=2GB", "--backend=cpu", "--format=csv"], "SELECT 1 a"), "a\n1\n");
}

#[test]
fn times_go_to_standard_error() {
    let (status, output, errors) = run(&["--format=csv", "--timer"], "SELECT 1 AS a;\n-- the end\n");
    assert_eq!((status, output.as_str(), errors.lines().count()), (0, "a\n1\n", 1));
    assert!(errors.starts_with("time: "));
}

#[test]
fn a_closed_pipe_ends_the_shell_quietly() {
    let mut child = query(&["--format=csv", "-c", "FROM range(1000000000000000)"]).spawn().unwrap();
    assert_eq!(BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "range");
    let result = child.wait_with_output().unwrap();
    assert!(result.status.success() && result.stderr.is_empty());
}

#[test]
fn dot_commands_work_in_scripts() {
    let folder = tempfile::tempdir().unwrap();
    let (script, saved) = (folder.path().join("make.sql"), folder.path().join("saved out.json"));
    std::fs::write(&script, "CREATE TABLE \"my t\" AS SELECT\n.5 AS \"order\";\n/*\n.quit\n*/").unwrap();
    let input = format!(
        ".read {}\n-- a comment\n.tables\n.schema\n.mode ndjson\n.output '{}'\nFROM \"my t\";\n.output\nSELECT 1 a;\n.quit\nnope;",
        script.display(),
        saved.display()
    );
    assert_eq!(output(&[], &input), "my t\n\"my t\"\n  \"order\" DECIMAL(1,1)\n{\"a\":1}\n");
    assert_eq!(std::fs::read_to_string(saved).unwrap(), "{\"order\":0.5}\n");

    std::fs::write(&script, format!(".read {}\n", script.display())).unwrap();
    let (status, _, errors) = run(&[], format!(".mode xml\n.nope\n.read {}\n", script.display()));
    assert_eq!(status, 1);
    assert!(
        ["usage: .mode FORMAT", "no command .nope", "reading one another"].iter().all(|part| errors.contains(part))
    );
}
