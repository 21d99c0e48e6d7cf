//! Which files a query opens, and when.

use std::fs;
use std::path::PathBuf;

use querna::{Confinement, DataFrame, Session, col, lit, sum};

use crate::{names, rows, sorted_rows};

struct Folder {
    dir: tempfile::TempDir,
    session: Session,
}

impl Folder {
    fn new() -> Self {
        Self { dir: tempfile::tempdir().unwrap(), session: Session::new() }
    }

    fn path(&self, name: &str) -> PathBuf {
        let path = self.dir.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    fn write(&self, name: &str, query: &str) {
        self.session.sql(&format!("COPY ({query}) TO '{}' (FORMAT parquet)", self.path(name).display())).unwrap();
    }

    fn sql(&self, sql: &str) -> querna::Result<DataFrame> {
        self.session.sql(&sql.replace("$dir", self.dir.path().to_str().unwrap()))
    }

    #[track_caller]
    fn rows(&self, sql: &str) -> Vec<String> {
        sorted_rows(&self.sql(sql).expect(sql))
    }

    #[track_caller]
    fn fails(&self, sql: &str, part: &str) {
        let error = self.sql(sql).and_then(|frame| frame.collect()).expect_err(sql).to_string();
        assert!(error.contains(part), "{sql}: {error}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_that_cannot_match_is_not_opened() {
    use std::io::Read;
    use std::os::fd::{AsRawFd, FromRawFd};
    use std::os::unix::ffi::OsStrExt;

    let folder = Folder::new();
    (1..=3).for_each(|day| {
        folder.write(&format!("t/day={day}/a.parquet"), &format!("SELECT {{'x': {day}}} AS s, 1 AS v"))
    });
    // SAFETY: the descriptor is new, and nothing else owns it.
    let mut events = unsafe { fs::File::from_raw_fd(libc::inotify_init1(libc::IN_NONBLOCK)) };
    for day in [1, 3] {
        let path =
            std::ffi::CString::new(folder.path(&format!("t/day={day}/a.parquet")).as_os_str().as_bytes()).unwrap();
        // SAFETY: the path ends with a zero.
        assert!(unsafe { libc::inotify_add_watch(events.as_raw_fd(), path.as_ptr(), libc::IN_OPEN) } >= 0);
    }
    let mut were_others_opened = || events.read(&mut [0; 4096]).is_ok();

    for sql in [
        "SELECT sum(s.x) FROM '$dir/t' WHERE day = 2",
        "SELECT sum(t.s.x) FROM '$dir/t/**/*.parquet' AS t WHERE v > 0 AND (t.day BETWEEN 2 AND 2) GROUP BY v",
        "SELECT s.x FROM '$dir/t' WHERE day * 100 + 1 = 201",
        "WITH all_days AS (FROM '$dir/t') SELECT s.x FROM all_days WHERE day % 2 = 0",
        "SELECT (SELECT max(s.x) FROM '$dir/t' JOIN range(3) ON day = 2 AND range = v)",
        "SELECT s.x FROM read_parquet('$dir/t', filename => true) WHERE filename LIKE '%day=2%'",
        "CREATE TABLE kept AS SELECT s.x FROM '$dir/t' WHERE day IN (2, 9); FROM kept",
        "CREATE VIEW second AS FROM '$dir/t' WHERE day = 2; SELECT s.x FROM second",
    ] {
        assert_eq!(folder.rows(sql), ["2"], "{sql}");
        assert!(!were_others_opened(), "{sql}");
    }
    let all = folder.session.read(folder.path("t")).unwrap();
    assert_eq!(rows(&all.filter(col("day").eq(lit(2)).and(col("v").gt(lit(0)))).select([sum("v")])), ["1"]);
    assert!(!were_others_opened());
    assert_eq!(rows(&all.select([sum("v")])), ["3"]);
    assert!(were_others_opened());
}

#[test]
fn a_damaged_file_matters_only_if_it_can_match() {
    let folder = Folder::new();
    fs::write(folder.path("t/day=1/a.parquet"), "still being written").unwrap();
    folder.write("t/day=2/a.parquet", "SELECT 5 AS v");
    folder.write("t/day=3/a.parquet", "SELECT 6 AS v, 7 AS late");
    assert_eq!(folder.rows("SELECT v, late FROM (SELECT day AS d, * FROM '$dir/t') WHERE d = 2"), ["5 NULL"]);
    assert_eq!(folder.rows("SELECT count(v) FROM '$dir/t' WHERE day = 9"), ["0"]);
    folder.fails("SELECT v FROM '$dir/t' WHERE day < 3", "day=1");
    folder.fails("FROM '$dir/t' WHERE day = 2", "day=1");
}

#[test]
fn a_query_that_does_not_name_its_columns_sees_all() {
    let folder = Folder::new();
    folder.write("t/day=1/a.parquet", "SELECT 1 AS v, {'id': 1} AS s");
    folder.write("t/day=1/b.parquet", "SELECT 5000000000 AS v, {'id': 2} AS s");
    folder.write("t/day=2/a.parquet", "SELECT 3 AS v, {'id': 3, 'plan': 'pro'} AS s, 4 AS very_late");
    for (sql, expected) in [
        ("FROM '$dir/t' WHERE day = 1", &["v", "s", "very_late", "day"][..]),
        ("FROM '$dir/t' WHERE false", &["v", "s", "very_late", "day"]),
        ("SELECT COLUMNS('^v') FROM '$dir/t' WHERE day = 1", &["v", "very_late"]),
        ("SELECT #3 FROM '$dir/t' WHERE day = 1", &["very_late"]),
    ] {
        assert_eq!(names(&folder.sql(sql).unwrap()), expected, "{sql}");
    }
    assert_eq!(folder.rows("DESCRIBE FROM '$dir/t' WHERE day = 1").len(), 4);
    assert_eq!(folder.rows("SELECT count(c) FROM '$dir/t' AS t(a, b, c) WHERE day = 1"), ["0"]);
    assert_eq!(
        folder.rows("SELECT v FROM '$dir/t' NATURAL JOIN (SELECT 1 AS v, 4 AS very_late) WHERE day = 1").len(),
        0
    );
    assert_eq!(
        folder.rows("SELECT v, s.plan, very_late FROM '$dir/t' WHERE day = 1"),
        ["1 NULL NULL", "5000000000 NULL NULL"]
    );
    assert_eq!(folder.rows("PIVOT (SELECT day, v FROM '$dir/t' WHERE day = 2) ON day USING sum(v)"), ["3"]);
    folder.fails("SELECT very_lat FROM '$dir/t' WHERE day = 1", "did you mean \"very_late\"");
}

#[test]
fn names_that_differ_only_in_case_mean_the_same_under_any_filter() {
    let folder = Folder::new();
    fs::write(folder.path("t/day=1/a.csv"), "p,P\n1,100\n").unwrap();
    fs::write(folder.path("t/day=2/a.csv"), "P,p\n200,2\n").unwrap();
    assert_eq!(folder.rows("SELECT p, P_1 FROM read_csv('$dir/t') WHERE day = 2"), ["2 200"]);
}

#[test]
fn a_step_may_name_a_column_that_its_file_gains_before_the_run() {
    let folder = Folder::new();
    folder.write("a.parquet", "SELECT 1 AS v");
    let file = folder.session.read(folder.path("a.parquet")).unwrap();
    let (old, new) = (file.select(["v"]), file.select(["late"]));
    assert!(new.schema().is_err());
    folder.write("a.parquet", "SELECT 2 AS late, 'three' AS v");
    assert_eq!([rows(&old), rows(&new)], [["three"], ["2"]]);
}

#[test]
fn a_folder_does_not_overrule_the_values_that_its_files_store() {
    let folder = Folder::new();
    for day in ["2024-01-01", "2024-01-02"] {
        folder.write(&format!("finer/day={day}/a.parquet"), &format!("SELECT TIMESTAMP '{day} 18:00' AS day"));
        folder.write(&format!("same/day={day}/a.parquet"), &format!("SELECT DATE '{day}' AS day"));
    }
    assert_eq!(folder.rows("SELECT count(*) FROM '$dir/finer' WHERE day > '2024-01-01 12:00'"), ["2"]);
    fs::write(folder.path("same/day=2024-01-01/a.parquet"), "not opened").unwrap();
    assert_eq!(folder.rows("SELECT count(*) FROM '$dir/same' WHERE day > '2024-01-01'"), ["1"]);
}

#[test]
fn pruned_queries_agree_with_the_whole_table() {
    let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(7));
    for (file, day) in ["1", "2", "2", "3", "__HIVE_DEFAULT_PARTITION__"].into_iter().enumerate() {
        let columns = ["range::TINYINT AS v", "range * 3 AS v, 1 AS w", "range AS w"][file % 3];
        folder.write(
            &format!("t/day={day}/shop={}/{file}.parquet", file % 2),
            &format!("SELECT {columns} FROM range(3)"),
        );
    }
    folder.sql("CREATE VIEW lazy AS FROM '$dir/t'; CREATE TABLE whole AS FROM lazy").unwrap();
    let tests =
        ["@.day = 2", "@.day < 2", "@.day IS NULL", "@.shop = 1", "@.v > 1", "@.w IS NULL", "@.day + @.shop = 3"];
    for _ in 0..80 {
        let mut test = |table| random.choice(tests).unwrap().replace('@', table);
        let (first, second, other) = (test("a"), test("a"), test("b"));
        let condition =
            format!("{}({first} {} {second})", ["", "NOT "][random.usize(..2)], ["AND", "OR"][random.usize(..2)]);
        let sql = match random.usize(..4) {
            0 => format!("SELECT a.day, a.v, a.w FROM $ a WHERE {condition}"),
            1 => format!("SELECT a.v, b.w FROM $ a LEFT JOIN $ b ON a.day = b.day AND {other} WHERE {condition}"),
            2 => format!("SELECT a.v FROM $ a WHERE {condition} AND a.w NOT IN (SELECT b.v FROM $ b WHERE {other})"),
            _ => format!("SELECT a.n FROM (SELECT *, count(*) OVER () AS n FROM $) a WHERE {condition}"),
        };
        assert_eq!(folder.rows(&sql.replace('$', "lazy")), folder.rows(&sql.replace('$', "whole")), "{sql}");
    }
}

#[test]
fn a_dataframe_reads_its_files_anew_and_keeps_its_tables() {
    let folder = Folder::new();
    folder.write("t/1.parquet", "SELECT 1 AS v");
    // What was seen of files that have been still for a while is kept for the first run.
    std::thread::sleep(std::time::Duration::from_millis(60));
    let factors = folder.sql("CREATE TABLE factors AS SELECT 10 AS f; FROM factors").unwrap();
    let of_steps =
        folder.session.read(folder.path("t")).unwrap().cross_join(&factors).select([(col("v") * col("f")).sum()]);
    let of_sql = folder.sql("SELECT sum(v * f) FROM '$dir/t', factors").unwrap();
    of_steps.create_view("live").unwrap();
    folder.sql("UPDATE factors SET f = 100").unwrap();
    for (name, v, total) in [("t/2.parquet", 2, 30), ("t/1.parquet", 5, 70)] {
        folder.write(name, &format!("SELECT {v} AS v"));
        assert_eq!([rows(&of_steps), rows(&of_sql)], [[total.to_string()], [total.to_string()]]);
        assert_eq!(folder.rows("FROM live"), [(10 * total).to_string()]);
    }
}

#[test]
fn a_view_may_take_the_place_of_what_it_reads() {
    let session = Session::new();
    session.sql("CREATE TABLE base AS SELECT 0 AS v; CREATE VIEW t AS FROM base").unwrap();
    for _ in 0..40 {
        session.table("t").unwrap().select([col("v") + lit(1)]).create_view("t").unwrap();
    }
    assert_eq!(rows(&session.sql("UPDATE base SET v = 2; FROM t").unwrap()), ["42"]);
}

#[test]
fn a_view_from_before_confinement_keeps_its_files_and_lends_no_others() {
    let folder = Folder::new();
    folder.write("shown.parquet", "SELECT 1 AS v");
    folder.write("secret.parquet", "SELECT 2 AS v");
    let frame = folder.sql("CREATE VIEW inner_view AS FROM '$dir/shown.parquet'; FROM inner_view").unwrap();
    frame.create_view("outer_view").unwrap();
    folder.session.confine(Confinement::new().allow_table_changes()).unwrap();
    folder.fails("FROM outer_view, '$dir/shown.parquet'", "confined");
    folder.sql("CREATE OR REPLACE VIEW inner_view AS SELECT 3 AS v").unwrap();
    assert_eq!(folder.rows("FROM outer_view"), ["1"]);
}

#[test]
fn binary_formats_are_known_by_their_bytes() {
    let folder = Folder::new();
    for (format, options) in [("parquet", ""), ("arrow", ""), ("hdf5", ", DIMS (k)")] {
        for name in ["data", "data.bin", "data.csv", "data.parquet", "data.nc"] {
            folder
                .sql(&format!("COPY (SELECT 1 AS k, 2 AS v) TO '$dir/{format}-{name}' (FORMAT {format}{options})"))
                .unwrap();
            assert_eq!(folder.rows(&format!("SELECT v FROM '$dir/{format}-{name}'")), ["2"]);
        }
        assert_eq!(folder.rows(&format!("SELECT v FROM '$dir/{format}-dat?'")), ["2"]);
    }
    fs::write(folder.path("text.csv"), "PAR1,PAR2\n1,2\n").unwrap();
    assert_eq!(folder.rows("FROM '$dir/text.csv'"), ["1 2"]);
}

#[test]
fn a_late_value_of_another_type_makes_the_query_start_again() {
    let folder = Folder::new();
    for (name, sql) in [("a", "SELECT sum(v) FROM $"), ("b", "CREATE TABLE t AS FROM $; SELECT sum(v) FROM t")] {
        fs::write(folder.path(name), format!("v\n{0}0.5\n{0}", "1\n".repeat(50_000))).unwrap();
        assert_eq!(folder.rows(&sql.replace('$', &format!("read_csv('$dir/{name}')"))), ["100000.5"]);
    }
}

#[test]
fn a_token_has_the_warnings_of_its_own_queries() {
    let (folder, session) = (Folder::new(), querna::Session::new());
    let [titled, plain] = [(); 2].map(|()| querna::CancelToken::new());
    fs::write(folder.path("titled.csv"), "Sales by day\n\nday,sales\n1,2\n3,4\n").unwrap();
    session.with_cancel(&titled).read(folder.path("titled.csv")).unwrap().collect().unwrap();
    session.with_cancel(&plain).sql("SELECT 1").unwrap().collect().unwrap();
    assert_eq!(plain.take_warnings(), [""; 0]);
    let warnings = titled.take_warnings();
    assert!(matches!(&warnings[..], [only] if only.contains("above the header")), "{warnings:?}");
    assert_eq!((session.take_warnings(), titled.take_warnings()), (warnings, Vec::new()));
}

#[test]
fn a_folder_of_text_is_known_by_its_files() {
    let folder = Folder::new();
    for (format, text) in [("csv", "v\n1\n"), ("json", r#"{"v": 1}"#)] {
        for name in ["day=1/000000_0".to_owned(), format!("day=1/a.{format}"), format!("day=2/a.{format}")] {
            fs::write(folder.path(&format!("{format}/{name}")), text).unwrap();
        }
        for pattern in ["", "/*", "/*/*"] {
            assert_eq!(folder.rows(&format!("SELECT sum(v) FROM '$dir/{format}{pattern}' WHERE day = 1")), ["2"]);
        }
    }
    folder.fails("FROM '$dir'", "a.csv");
}
