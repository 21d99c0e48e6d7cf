//! Spark's hashes in SQL, and exports to folders. `tests/spark/run` has real Spark judge the exports too.

use std::fs;
use std::path::{Path, PathBuf};

use querna::Session;
use querna::arrow::util::display::array_value_to_string;
use tempfile::TempDir;

/// A session, and a folder that `$dir` in its SQL stands for.
struct Scratch {
    session: Session,
    folder: TempDir,
}

impl Scratch {
    fn new() -> Self {
        Self { session: Session::new(), folder: TempDir::new().unwrap() }
    }

    fn try_rows(&self, sql: &str) -> querna::Result<Vec<String>> {
        let batches = self.session.sql(&sql.replace("$dir", self.folder.path().to_str().unwrap()))?.collect()?;
        let rows = batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |row| (batch, row)));
        let cells = rows.map(|(batch, row)| {
            let cell = |column| array_value_to_string(column, row).unwrap();
            Vec::from_iter(batch.columns().iter().map(|column| cell(column.as_ref()))).join("|")
        });
        Ok(cells.collect())
    }

    fn rows(&self, sql: &str) -> Vec<String> {
        self.try_rows(sql).unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    /// The names in a folder, in order, apart from those that readers skip.
    fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.folder.path().join(folder)).unwrap();
        let mut names = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
        names.retain(|name| !name.starts_with('_'));
        names.sort();
        names
    }

    fn script(&self, folder: &str) -> String {
        fs::read_to_string(self.folder.path().join(folder).join("_spark_table.sql")).unwrap()
    }

    /// Checks that an export fails with this message and leaves nothing behind.
    fn refuses(&self, query: &str, options: &str, message: &str) {
        let before = self.list("");
        let error = self.try_rows(&format!("COPY ({query}) TO '$dir/out' (FORMAT parquet, {options})")).unwrap_err();
        assert!(error.to_string().contains(message), "{options}: {error}");
        assert_eq!(self.list(""), before);
    }
}

/// The answers of real Spark. `tests/spark/run` points the variable at fresh ones.
fn vectors() -> PathBuf {
    let stored = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/spark/vectors");
    std::env::var_os("SPARK_VECTORS").map_or_else(stored, PathBuf::from)
}

const BUCKET_IN_NAME: &str = r"regexp_extract(filename, '_(\d{5})\.c000\.snappy\.parquet$', 1)::INTEGER";

#[test]
fn sql_hashes_match_the_vectors() {
    let scratch = Scratch::new();
    let paths = Vec::from_iter(fs::read_dir(vectors()).unwrap().map(|entry| entry.unwrap().path()));
    assert!(paths.len() >= 37);
    for path in paths {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let keys = match name {
            "multi_int_int" | "multi_string_string" => "a, b",
            _ if name.starts_with("multi") => "a, b, c",
            _ => "v",
        };
        let agrees = match name {
            "standard_murmur3_x86_32" => {
                "murmur3(bytes, seed) = hash AND murmur3(bytes) = murmur3(bytes, 0)".to_owned()
            }
            _ => format!(
                "spark_hash({keys}) = murmur3 AND spark_xxhash64({keys}) = xxhash64
                 AND spark_bucket(200, {keys}) = bucket_of_200 AND spark_bucket(7, {keys}) = bucket_of_7"
            ),
        };
        assert_eq!(scratch.rows(&format!("SELECT DISTINCT {agrees} FROM '{}'", path.display())), ["true"], "{name}");
    }
}

#[test]
fn constants_hash_as_in_sparks_manual() {
    let scratch = Scratch::new();
    let sql =
        "SELECT spark_hash('Spark', [123], 2), spark_xxhash64('Spark', [123], 2), spark_hash(NULL), murmur3(NULL)";
    assert_eq!(scratch.rows(sql), ["-1321691492|5602566077635097486|42|"]);
    for wrong in
        ["spark_hash()", "spark_bucket(0, 1)", "spark_bucket(range, 1)", "spark_hash(TIME '12:00')", "murmur3([1])"]
    {
        assert!(scratch.try_rows(&format!("SELECT {wrong} FROM range(2)")).is_err(), "{wrong}");
    }
}

#[test]
fn groups_are_the_same_under_either_hash() {
    let scratch = Scratch::new();
    let sql = "SELECT repeat('é', range % 23) || range % 7 AS k, count(*) FROM range(5000) GROUP BY k ORDER BY k";
    let standard = scratch.rows(sql);
    scratch.rows("SET group_hash = 'spark'");
    assert_eq!((scratch.rows(sql), standard.len()), (standard, 23 * 7));
}

#[test]
fn each_row_is_in_its_bucket_and_in_order() {
    let scratch = Scratch::new();
    scratch.rows("CREATE VIEW t AS SELECT range AS id, nullif(range * 7919 % 101, 5)::UINTEGER AS k FROM range(3000)");
    scratch.rows("COPY t TO '$dir/out' (FORMAT parquet, BUCKET_BY (K), BUCKETS 4, SORT_BY (k, id))");
    assert_eq!(scratch.list("out").len(), 4);
    let expected = scratch.rows("SELECT spark_bucket(4, k::BIGINT) AS b, k, id FROM t ORDER BY b, k NULLS FIRST, id");
    assert_eq!(
        scratch.rows(&format!("SELECT {BUCKET_IN_NAME}, k, id FROM read_parquet('$dir/out', filename => true)")),
        expected
    );
}

#[test]
fn large_and_small_files_mix() {
    let scratch = Scratch::new();
    let rows = "SELECT range AS id, CASE WHEN range < 140000 THEN 2 ELSE range % 5 END AS p FROM range(140100)";
    scratch.rows(&format!("COPY ({rows}) TO '$dir/out' (FORMAT parquet, PARTITION_BY (p))"));
    let totals = |from: &str| scratch.rows(&format!("SELECT p, count(*), sum(id) FROM {from} GROUP BY p ORDER BY p"));
    assert_eq!(totals("'$dir/out'"), totals(&format!("({rows})")));
}

#[test]
fn more_files_than_wait_at_once_are_all_written() {
    let scratch = Scratch::new();
    scratch.rows("SET threads = 2");
    scratch.rows("COPY (FROM range(300)) TO '$dir/out' (FORMAT parquet, BUCKET_BY (range), BUCKETS 10000)");
    let sql = format!(
        "SELECT count(*) FROM read_parquet('$dir/out', filename => true) WHERE {BUCKET_IN_NAME} = spark_bucket(10000, range)"
    );
    assert_eq!(scratch.rows(&sql), ["300"]);
}

#[test]
fn any_text_is_one_folder_and_reads_back() {
    let scratch = Scratch::new();
    let rows = "FROM (VALUES (1, '../x'), (2, ''), (3, NULL), (4, 'NULL'), (5, 'a=%41é')) t(id, \".p\")";
    scratch.rows(&format!("COPY ({rows}) TO '$dir/out' (FORMAT parquet, PARTITION_BY (\".p\"))"));
    let folders = ["%2Ep=", "%2Ep=%4EULL", "%2Ep=..%2Fx", "%2Ep=__HIVE_DEFAULT_PARTITION__", "%2Ep=a%3D%2541é"];
    assert_eq!(scratch.list("out"), folders);
    let select = |from: &str| scratch.rows(&format!("SELECT *, \".p\" IS NULL {from} ORDER BY id"));
    assert_eq!(select("FROM '$dir/out'"), select(rows));
}

#[test]
fn a_filter_on_a_partition_skips_the_other_folders() {
    let scratch = Scratch::new();
    scratch.rows(
        "COPY (SELECT range AS id, range % 3 AS p FROM range(9)) TO '$dir/out' (FORMAT parquet, PARTITION_BY (p))",
    );
    let plan = scratch.rows("EXPLAIN ANALYZE SELECT id FROM '$dir/out' WHERE p = 1").join("\n");
    assert!(plan.contains("files pruned: 2"), "{plan}");
}

#[test]
fn the_script_quotes_names_and_gives_sparks_types() {
    let scratch = Scratch::new();
    scratch.rows(
        r#"COPY (SELECT 1::UBIGINT AS "a`b", DATE '2024-05-01' AS day, [{'x y': 1::UTINYINT}] AS parts)
           TO '$dir/my-table' (FORMAT parquet, PARTITION_BY (day), BUCKET_BY ("a`b"), BUCKETS 2, SORT_BY ("a`b"))"#,
    );
    let ending = "DROP TABLE IF EXISTS `my_table`;
CREATE TABLE `my_table` (
  `a``b` DECIMAL(20,0),
  `parts` ARRAY<STRUCT<`x y`: SMALLINT>>,
  `day` DATE
)
USING parquet
PARTITIONED BY (`day`)
CLUSTERED BY (`a``b`) SORTED BY (`a``b`) INTO 2 BUCKETS
LOCATION '${location}';
MSCK REPAIR TABLE `my_table`;
";
    assert!(scratch.script("my-table").ends_with(ending), "{}", scratch.script("my-table"));
    assert_eq!(scratch.list("my-table"), ["day=2024-05-01"]);
}

#[test]
fn an_empty_export_keeps_its_columns() {
    let scratch = Scratch::new();
    scratch.rows("COPY (FROM range(0)) TO '$dir/out' (FORMAT parquet, BUCKET_BY (range), BUCKETS 4)");
    assert_eq!(scratch.rows("SELECT count(range) FROM '$dir/out'"), ["0"]);
    scratch.rows("COPY (SELECT 1 AS v, true AS p WHERE false) TO '$dir/parts' (FORMAT parquet, PARTITION_BY (p))");
    assert_eq!(scratch.rows("SELECT count(v), count(*) FILTER (p) FROM '$dir/parts'"), ["0|0"]);
}

#[test]
fn a_record_from_a_later_version_is_refused() {
    let scratch = Scratch::new();
    scratch.rows("COPY (SELECT 1 AS v, '12' AS p) TO '$dir/out' (FORMAT parquet, PARTITION_BY (p))");
    assert_eq!(scratch.rows("SELECT typeof(p) FROM '$dir/out'"), ["VARCHAR"]);
    fs::write(scratch.folder.path().join("out/_querna.json"), r#"{"version": 2}"#).unwrap();
    assert_eq!(scratch.try_rows("FROM '$dir/out'").unwrap_err().kind(), querna::ErrorKind::Unsupported);
}

#[test]
fn partitions_before_the_year_one_are_spelled_as_spark_casts_them() {
    let scratch = Scratch::new();
    let rows = "SELECT DATE '0001-01-01' - unnest([1, 400]) AS day, 1 AS v";
    scratch.rows(&format!("COPY ({rows}) TO '$dir/out' (FORMAT parquet, PARTITION_BY (day))"));
    assert_eq!(scratch.list("out"), ["day=-0001-11-28", "day=0000-12-31"]);
}

#[test]
fn a_folder_with_no_buckets_gets_a_script_unless_spark_cannot_read_it() {
    let scratch = Scratch::new();
    let copy = |v| {
        scratch.rows(&format!(
            "COPY (SELECT {v} AS v, 1 AS p) TO '$dir/out' (FORMAT parquet, PARTITION_BY (p), OVERWRITE)"
        ))
    };
    copy("1::UINTEGER");
    assert!(scratch.script("out").contains("`v` BIGINT") && !scratch.script("out").contains("BUCKETS"));
    copy("TIME '12:00'");
    assert!(matches!(&scratch.session.take_warnings()[..], [only] if only.contains("\"v\": Spark cannot read TIME")));
    assert!(!scratch.folder.path().join("out/_spark_table.sql").exists());
    for p in ["unnest(['a', ''])", "DATE 'infinity'"] {
        scratch.rows(&format!(
            "COPY (SELECT 1 AS v, {p} AS p) TO '$dir/out' (FORMAT parquet, PARTITION_BY (p), OVERWRITE)"
        ));
        let warnings = scratch.session.take_warnings();
        assert!(matches!(&warnings[..], [only] if only.contains("no _spark_table.sql: Spark has no partition")));
    }
}

#[test]
fn only_rows_in_a_tables_own_buckets_join_it() {
    let scratch = Scratch::new();
    let copy = |id: &str, to: &str, options: &str| {
        scratch.try_rows(&format!("COPY (SELECT {id} AS id, 1 AS day) TO '$dir/{to}' (FORMAT parquet {options})"))
    };
    let four = ", BUCKET_BY (id), BUCKETS 4";
    copy("1", "table", &format!("{four}, PARTITION_BY (day)")).unwrap();
    // This one stands for a table that 0.1.0 wrote, and the next for one that grows a day at a time.
    copy("1", "old", &format!("{four}, PARTITION_BY (day)")).unwrap();
    fs::remove_file(scratch.folder.path().join("old/_querna.json")).unwrap();
    fs::create_dir(scratch.folder.path().join("days")).unwrap();
    copy("1", "days/day=1", four).unwrap();
    for table in ["table", "old", "days"] {
        for other in [", BUCKET_BY (id), BUCKETS 3", ", BUCKET_BY (day), BUCKETS 4", ", PARTITION_BY (day)"] {
            let refusal = copy("1", &format!("{table}/day=2"), other).unwrap_err().to_string();
            assert!(refusal.contains("buckets"), "{refusal}");
        }
        copy("1", &format!("{table}/day=2"), four).unwrap();
    }
    assert!(copy("1::BIGINT", "table/day=3", four).unwrap_err().to_string().contains("id INTEGER"));
    assert!(copy("1", "table/day=1/more_3.parquet", "").unwrap_err().to_string().contains("no buckets"));
}

#[test]
fn a_float_key_gets_a_warning() {
    let scratch = Scratch::new();
    scratch
        .rows("COPY (SELECT 1 AS i, [1.5::DOUBLE] AS f) TO '$dir/out' (FORMAT parquet, BUCKET_BY (i, f), BUCKETS 4)");
    assert!(matches!(&scratch.session.take_warnings()[..], [only] if only.contains("\"f\"")));
}

#[test]
fn a_folder_is_replaced_only_on_request_and_only_whole() {
    let scratch = Scratch::new();
    let options = "BUCKET_BY (range), BUCKETS 2";
    scratch.rows(&format!("COPY (FROM range(3)) TO '$dir/out' (FORMAT parquet, {options})"));
    scratch.refuses("FROM range(5)", options, "OVERWRITE");
    let fails_late = "SELECT range, CASE WHEN range = 4 THEN '' ELSE 'a' END AS p FROM range(5)";
    scratch.refuses(fails_late, &format!("{options}, PARTITION_BY (p), OVERWRITE"), "nullif");
    scratch
        .rows(&format!("COPY (FROM '$dir/out' WHERE range > 0) TO '$dir/out' (FORMAT parquet, {options}, OVERWRITE)"));
    assert_eq!(scratch.rows("FROM '$dir/out' ORDER BY range"), ["1", "2"]);
    assert_eq!(scratch.list(""), ["out"]);
}

#[test]
fn what_spark_would_get_wrong_is_refused() {
    let scratch = Scratch::new();
    let bucketed = "BUCKET_BY (k), BUCKETS 4";
    for (other, message) in [
        ("TIMESTAMP '2024-05-01'::TIMESTAMP_NS AS t", "cast it to TIMESTAMP"),
        ("[TIME '12:00'] AS t", "cast it to VARCHAR"),
        ("{'id': NULL::UUID} AS s", "cannot read UUID"),
        ("NULL::TIMESTAMP_360_DAY AS t", "cannot read TIMESTAMP_360_DAY"),
        ("2 AS \"${env:HOME}\"", "rename"),
        ("{'a;\nb': 1} AS s", "rename"),
    ] {
        scratch.refuses(&format!("SELECT 1 AS k, {other}"), bucketed, message);
    }
    for (options, message) in [
        ("BUCKET_BY (k)", "go together"),
        ("BUCKETS 4", "go together"),
        ("BUCKET_BY (k), BUCKETS 0", "from 1 to 100000"),
        ("BUCKET_BY (k, K), BUCKETS 4", "twice"),
        ("BUCKET_BY (q), BUCKETS 4", "the columns are"),
        ("BUCKET_BY (k), BUCKETS 4, PARTITION_BY (k)", "cannot also be"),
        ("BUCKET_BY (k), BUCKETS 4, SORT_BY (l)", "nested"),
        ("BUCKET_BY (k), BUCKETS 4, COMPRESSION brotli", "brotli"),
        ("PARTITION_BY (f)", "cast it to VARCHAR"),
        ("PARTITION_BY (k, f, l)", "every column"),
    ] {
        scratch.refuses("SELECT 1 AS k, 1.5::DOUBLE AS f, [1] AS l", options, message);
    }
}
