//! Daily loads, which go the same way on a disk and in a store.

use std::fs;

use querna::Session;
use tempfile::TempDir;

use super::bucket::Bucket;
use crate::rows;

/// A session in whose SQL `@` stands for a table's folder.
struct Table(Session, String);

impl Table {
    fn run(&self, sql: &str) -> querna::Result<Vec<String>> {
        Ok(rows(&self.0.sql(&sql.replace('@', &self.1))?))
    }

    fn load(&self, rows: &str, options: &str) -> querna::Result<Vec<String>> {
        self.run(&format!("COPY (SELECT {rows}) TO '@' (FORMAT parquet, {options})"))
    }

    #[track_caller]
    fn refuses(&self, rows: &str, options: &str, cause: &str) {
        let before = self.run("FROM '@' ORDER BY ALL").unwrap();
        for mode in ["APPEND", "OVERWRITE_PARTITIONS"] {
            let error = self.load(rows, &format!("{options}, {mode}")).unwrap_err().to_string();
            assert!(error.contains(cause) && error.contains(&self.1), "{error}");
        }
        assert_eq!(self.run("FROM '@' ORDER BY ALL").unwrap(), before);
    }

    fn days(&self) -> Vec<String> {
        self.run("SELECT day, sum(v) FROM '@' GROUP BY day ORDER BY day").unwrap()
    }

    /// Writes a file as another program would.
    fn plant(&self, key: &str, rows: &str) {
        let path = format!("{}/{key}", self.1);
        if !path.contains("://") {
            fs::create_dir_all(path.rsplit_once('/').unwrap().0).unwrap();
        }
        self.run(&format!("COPY (SELECT {rows}) TO '{path}'")).unwrap();
    }
}

fn in_both_places(test: impl Fn(&Table)) {
    let (folder, bucket) = (TempDir::new().unwrap(), Bucket::new());
    for root in [folder.path().to_str().unwrap(), "s3://b"] {
        let session = Session::new();
        session.set("s3_endpoint", bucket.url.as_str()).unwrap();
        session.set("s3_credentials", "anonymous").unwrap();
        test(&Table(session, format!("{root}/t")));
    }
}

#[test]
fn a_load_adds_to_a_table_or_replaces_only_its_own_partitions() {
    in_both_places(|table| {
        table.load("unnest([1, 11, NULL]) AS day, 1 AS v", "PARTITION_BY day, OVERWRITE_PARTITIONS").unwrap();
        table.load("2 AS v, unnest([1, 11, 2]) AS day", "PARTITION_BY day, APPEND").unwrap();
        assert_eq!(table.days(), ["1 3", "2 2", "11 3", "NULL 1"]);
        table.load("unnest([1, NULL, 3]) AS day, 8 AS v", "PARTITION_BY day, OVERWRITE_PARTITIONS").unwrap();
        table.load("2 AS day, 0 AS v WHERE false", "PARTITION_BY day, OVERWRITE_PARTITIONS").unwrap();
        assert_eq!(table.days(), ["1 8", "2 2", "3 8", "11 3", "NULL 8"]);

        table.refuses("1 AS day, 1.5 AS v", "PARTITION_BY day", r#"its column "v" is INTEGER, and not DECIMAL(2,1)"#);
        table.refuses("1 AS day, 1 AS w", "PARTITION_BY day", r#"the column "v" (INTEGER), which the new rows lack"#);
        table.refuses("1 AS day, 1 AS v, 1 AS w", "PARTITION_BY day", r#"it has no column "w""#);
        table.refuses("'1' AS day, 1 AS v", "PARTITION_BY day", "by (day INTEGER), and not by (day VARCHAR)");
        table.refuses("1 AS day, 1 AS v", "PARTITION_BY day, BUCKET_BY v, BUCKETS 2", "it has no buckets");
        let error = table.load("1 AS day, 1 AS v", "PER_THREAD_OUTPUT, OVERWRITE_PARTITIONS").unwrap_err();
        assert!(error.to_string().contains("needs PARTITION_BY"), "{error}");
    });
}

#[test]
fn a_bucketed_table_takes_loads_that_have_its_buckets() {
    const LAYOUT: &str = "PARTITION_BY day, BUCKET_BY v, BUCKETS 4, SORT_BY v";
    in_both_places(|table| {
        table.load("range % 2 AS day, range AS v FROM range(20)", LAYOUT).unwrap();
        table.load("1 + range % 2 AS day, range AS v FROM range(20)", &format!("{LAYOUT}, APPEND")).unwrap();
        assert_eq!(table.days(), ["0 90", "1 190", "2 100"]);
        assert_eq!(
            table.run("SELECT v, count(*) FROM '@' WHERE v IN (6, 7) GROUP BY v ORDER BY v").unwrap(),
            ["6 2", "7 2"]
        );
        table.load("1::BIGINT AS day, 7::BIGINT AS v", &format!("{LAYOUT}, OVERWRITE_PARTITIONS")).unwrap();
        assert_eq!(table.days(), ["0 90", "1 7", "2 100"]);
        let misplaced = "FROM read_parquet('@', filename => true) WHERE filename NOT LIKE '%_0000' || spark_bucket(4, v) || '.c000.%'";
        assert_eq!(table.run(misplaced).unwrap(), [""; 0]);

        let (rows, theirs) =
            ("1::BIGINT AS day, 1::BIGINT AS v", "it has 4 buckets by (v BIGINT) sorted by (v BIGINT)");
        for layout in ["PARTITION_BY day", &LAYOUT.replace('4', "8"), LAYOUT.trim_end_matches(", SORT_BY v")] {
            table.refuses(rows, layout, theirs);
        }
        table.refuses("1::BIGINT AS day, 1 AS v", LAYOUT, theirs);
    });
}

#[test]
fn a_table_of_another_program_is_judged_by_its_files() {
    in_both_places(|table| {
        for folder in ["day=01/shop=a%20b", "day=NULL/shop=a", "day=2/shop=a"] {
            table.plant(&format!("{folder}/theirs.parquet"), "1 AS v");
        }
        let layout = "PARTITION_BY (day, shop)";
        table.refuses("1 AS day, 'a' AS shop, 'x' AS v", layout, "is INTEGER, and not VARCHAR");
        table.refuses("1 AS day, 1 AS v", "PARTITION_BY day", "partitioned by (day, shop)");
        table.refuses(
            "1 AS day, 'a' AS shop, 1 AS v",
            &format!("{layout}, BUCKET_BY v, BUCKETS 2"),
            "it has no buckets",
        );
        let rows = "unnest([1, NULL]) AS day, unnest(['a b', 'a']) AS shop, 8 AS v";
        table.load(rows, &format!("{layout}, OVERWRITE_PARTITIONS")).unwrap();
        assert_eq!(table.days(), ["1 8", "2 1", "NULL 8"]);

        table.plant("day=0/shop=a/part-00000-id_00003.c000.snappy.parquet", "1 AS v");
        table.refuses(rows, layout, "named as buckets are");
    });
}
