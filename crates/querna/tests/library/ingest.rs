//! Bad rows, the environment and folders that are added to, where SQL alone cannot set the scene.

use std::fs;

use querna::{Confinement, Session};
use tempfile::TempDir;

use crate::rows;

/// A session, and a folder that `@` stands for in its SQL.
struct Scene(Session, TempDir);

impl Scene {
    fn with(name: &str, text: impl AsRef<[u8]>) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join(name), text).unwrap();
        Self(Session::new(), folder)
    }

    fn run(&self, sql: &str) -> querna::Result<Vec<String>> {
        let frame = self.0.sql(&sql.replace('@', self.1.path().to_str().unwrap()))?;
        Ok(rows(&frame))
    }
}

/// A line, its row if it is a good one, and its flaw if it is a bad one.
const LINES: [(&[u8], Option<&str>, Option<&str>); 9] = [
    (b"1,a", Some("1 a"), None),
    (b"2,\"x,\ny\"", Some("2 x,\ny"), None),
    (b",\"\xc3\xa9\"\"\"", Some("NULL é\""), None),
    (b"", None, None),
    (b"oops,a", None, Some("CAST")),
    (b"3", None, Some("MISSING COLUMNS")),
    (b"4,a,b", None, Some("TOO MANY COLUMNS")),
    (b"5,\"a\"b", None, Some("UNQUOTED VALUE")),
    (b"6,\xff", None, Some("INVALID ENCODING")),
];

#[test]
fn each_line_is_a_row_or_a_reject_wherever_the_text_is_cut() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..60 {
        let lines: Vec<_> = (0..random.usize(..40)).map(|_| LINES[random.usize(..LINES.len())]).collect();
        let (line_break, comment) = (["\n", "\r\n"][random.usize(..2)], ["", "#"][random.usize(..2)]);
        let text = lines.iter().fold(b"n,s".to_vec(), |text, line| [&text, line_break.as_bytes(), line.0].concat());
        let read = format!(
            "FROM read_csv('@/a.csv', header = true, delim = ',', columns = {{n: 'INT', s: 'TEXT'}}, \
             store_rejects = true, buffer_size = {}, comment = '{comment}')",
            random.usize(16..200)
        );
        let (scene, case) = (Scene::with("a.csv", &text), format!("{read} on {}", text.escape_ascii()));
        assert_eq!(scene.run(&read).unwrap(), Vec::from_iter(lines.iter().filter_map(|line| line.1)), "{case}");
        let rejects =
            Vec::from_iter((2..).zip(&lines).filter_map(|(number, line)| Some(format!("{number} {}", line.2?))));
        assert_eq!(scene.run("SELECT line, error_type FROM reject_errors").unwrap(), rejects, "{case}");
    }
}

#[test]
fn the_lines_after_a_quote_that_is_never_closed_are_read() {
    let scene = Scene::with("a.csv", "n,s\r\n1,a\r\n2,\"oops\r\n3,c\r\n4,d");
    assert_eq!(scene.run("FROM read_csv('@/a.csv', store_rejects = true)").unwrap(), ["1 a", "3 c", "4 d"]);
    assert_eq!(scene.run("SELECT line, csv_line FROM reject_errors").unwrap(), ["3 2,\"oops"]);
}

#[test]
fn a_query_that_starts_again_logs_its_rejects_once() {
    let scene = Scene::with("late.csv", format!("n\n{0}late\n{0}", "1\n".repeat(60_000)));
    fs::write(scene.1.path().join("a.csv"), "n,s\n1,a\n2\n").unwrap();
    let both = "SELECT max(a.s), max(late.n) FROM read_csv('@/a.csv', store_rejects = true) a, '@/late.csv' late";
    assert_eq!(scene.run(both).unwrap(), ["a late"]);
    assert_eq!(scene.run("SELECT line FROM reject_errors").unwrap(), ["3"]);
}

#[test]
fn a_broken_array_of_json_is_not_taken_for_bad_lines() {
    let scene = Scene::with("a.json", "[\n{\"a\": 1},\n{\"a\": },\n{\"a\": 3}\n]");
    let error = scene.run("FROM read_json('@/a.json', ignore_errors = true)").unwrap_err();
    assert!(error.to_string().contains("line 3"), "{error}");
}

#[test]
fn a_confined_session_has_no_environment_and_sees_only_its_files() {
    let scene = Scene::with("a.csv", "n\n1\n");
    let name = std::env::var("CARGO_PKG_NAME").unwrap();
    assert_eq!(scene.run("SELECT getenv('CARGO_PKG_NAME'), getenv('NO SUCH') = ''").unwrap(), [format!("{name} true")]);
    scene.run("CREATE VIEW v AS SELECT getenv('CARGO_PKG_NAME')").unwrap();
    scene.0.confine(Confinement::new().allow_reading(scene.1.path())).unwrap();
    assert_eq!(scene.run("SELECT size FROM read_text('@/*')").unwrap(), ["4"]);
    let outside =
        ["glob('*')", "glob('none')", "read_text('Cargo.toml')", "read_blob('@/../*')", "parquet_schema('a')"];
    for from in outside.into_iter().chain(["v", "(SELECT getenv('HOME'))", "read_csv('@/a.csv', store_rejects = true)"])
    {
        let error = scene.run(&format!("FROM {from}")).unwrap_err();
        assert!(error.to_string().contains("confined") || error.to_string().contains("outside"), "{from}: {error}");
    }
}

#[test]
fn those_who_append_at_once_lose_no_file() {
    let scene = Scene::with("unrelated", "");
    let append = |k| format!("COPY (SELECT {k} % 2 AS k, 1 AS n) TO '@/t' (FORMAT parquet, PARTITION_BY k, APPEND)");
    let scene = &scene;
    std::thread::scope(|scope| (0..6).for_each(|k| _ = scope.spawn(move || scene.run(&append(k)).unwrap())));
    assert_eq!(scene.run("SELECT k, sum(n) FROM '@/t' GROUP BY k ORDER BY k").unwrap(), ["0 3", "1 3"]);
    let error =
        scene.run("COPY (SELECT 0 AS k, 1 AS n) TO '@/t' (FORMAT parquet, PARTITION_BY n, APPEND)").unwrap_err();
    assert!(error.to_string().contains("is partitioned by (k INTEGER)"), "{error}");
}
