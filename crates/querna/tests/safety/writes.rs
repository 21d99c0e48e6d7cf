//! Every writer replaces its target whole or leaves it alone.

use std::fs;

use crate::{Scratch, WRITERS, files_under, table};

#[test]
fn a_failing_query_leaves_what_was_there() {
    let failing = table(3000, "CASE WHEN range = 2900 THEN 'x' ELSE '2' END");
    for (name, options) in WRITERS {
        let scratch = Scratch::new();
        let copy = |rows: &str| format!("COPY ({rows}) TO '$dir/{name}' ({options})");
        scratch.rows("SET batch_rows = 100");
        scratch.fails(&copy(&failing), "'x'");
        assert_eq!(scratch.list(""), [""; 0]);
        scratch.rows(&copy(&table(40, "1")));
        scratch.fails(&copy(&failing), "'x'");
        assert_eq!(scratch.rows(&format!("SELECT count(*), sum(v) FROM '$dir/{name}'")), ["40 40"]);
        assert_eq!(scratch.list(""), [name]);
    }
}

#[test]
fn a_query_may_replace_what_it_reads() {
    for (name, options) in WRITERS {
        let scratch = Scratch::new();
        scratch.rows(&format!("SET batch_rows = 10; COPY ({}) TO '$dir/{name}' ({options})", table(100, "1")));
        for _ in 0..2 {
            scratch.rows(&format!("COPY (SELECT k, p, 3 * v AS v FROM '$dir/{name}') TO '$dir/{name}' ({options})"));
        }
        assert_eq!(scratch.rows(&format!("SELECT count(*), sum(v) FROM '$dir/{name}'")), ["100 900"]);
        assert_eq!(scratch.list(""), [name]);
    }
}

#[test]
fn overwrite_spares_folders_of_any_other_kind() {
    let options = WRITERS.map(|(_, options)| options).into_iter().chain(["FORMAT hdf5, DIMS (k), OVERWRITE"]);
    for options in options {
        for foreign in ["thesis.txt", ".git/HEAD", ".profile", "p=1/notes.csv", "2024/t.parquet", "_drafts/t.txt"] {
            let scratch = Scratch::new();
            scratch.put(&format!("out/{foreign}"), "precious");
            scratch.put("out/t.parquet", "data");
            scratch.fails(&format!("COPY ({}) TO '$dir/out' ({options})", table(4, "1")), "out");
            assert_eq!(fs::read_to_string(scratch.path("out").join(foreign)).unwrap(), "precious");
            assert_eq!(files_under(&scratch.path("")).len(), 2);
        }
    }
    let (scratch, rows) = (Scratch::new(), table(4, "1"));
    let [.., (_, parquet), _, _, (_, zarr)] = WRITERS;
    scratch.rows(&format!("COPY ({rows}) TO '$dir/a' ({parquet}); COPY ({rows}) TO '$dir/b' ({zarr})"));
    scratch.fails(&format!("COPY ({rows}) TO '$dir/a' ({zarr})"), "not a Zarr store");
    scratch.fails(&format!("COPY ({rows}) TO '$dir/b' ({parquet})"), "not a Parquet data set");
}

#[test]
fn names_and_values_stay_inside_the_target() {
    let scratch = Scratch::new();
    fs::create_dir_all(scratch.path("a/b")).unwrap();
    let rows = r#"FROM (VALUES ('../x', 1), ('..', 2), ('$dir/y', 3), ('..\z', 4)) t("../p", k)"#;
    scratch.rows(&format!(r#"COPY ({rows}) TO '$dir/a/b/out' (FORMAT parquet, PARTITION_BY ("../p"))"#));
    assert_eq!(scratch.rows("FROM '$dir/a/b/out' SELECT \"../p\", k ORDER BY k"), scratch.rows(rows));
    for format in ["zarr", "hdf5"] {
        scratch.fails(&format!("COPY ({rows}) TO '$dir/a/b/grid' (FORMAT {format}, DIMS (k))"), "'../p'");
    }
    assert!(files_under(&scratch.path("")).iter().all(|file| file.starts_with(scratch.path("a/b/out"))));
}
