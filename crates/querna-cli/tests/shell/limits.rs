//! The shell under `ulimit`, with no `memory_limit` set.

use std::process::Command;

/// The exit status, standard output and standard error, with the limit that `flag` names at 600 MiB.
fn run_under(flag: &str, sql: &str) -> (Option<i32>, String, String) {
    let script = format!("ulimit {flag} 614400 && echo \"$1\" | \"$0\" --threads 64 --format csv");
    let output = Command::new("sh").args(["-c", &script, env!("CARGO_BIN_EXE_query"), sql]).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code(), text(output.stdout), text(output.stderr))
}

/// 800 MB of text.
const TEXTS: &str = "SELECT range AS k, repeat(repeat('x', 1000) || range % 10, 100) AS s FROM range(8000)";

#[test]
fn a_sort_spills_under_the_limits_of_the_process() {
    for flag in ["-d", "-v"] {
        let outcome = run_under(flag, &format!("SELECT k, strlen(s) AS n FROM ({TEXTS} ORDER BY k DESC OFFSET 7999)"));
        assert_eq!(outcome, (Some(0), "k,n\n0,100100\n".into(), String::new()), "{flag}");
    }
}

#[test]
fn a_table_that_the_process_cannot_hold_is_an_error() {
    for flag in ["-d", "-v"] {
        let sql = format!("CREATE TABLE t AS {TEXTS}; CREATE TABLE t AS {TEXTS} LIMIT 2000; SELECT max(k) AS k FROM t");
        let (status, output, errors) = run_under(flag, &sql);
        assert_eq!((status, output.as_str()), (Some(1), "k\n1999\n"), "{flag}: {errors}");
        assert!(errors.contains("needs more memory than this process may have"), "{flag}: {errors}");
    }
}
