//! Files that are built to do harm give an error that names the cause.

use std::fs;
use std::sync::Arc;

use querna::arrow::array::{DurationNanosecondArray, DurationSecondArray, RecordBatch};

use crate::{Scratch, table};
use querna_harness::watch;

/// Runs `work`, which must make no vast allocation on this thread.
fn in_little_memory(work: impl FnOnce()) {
    watch::watched(false, work).unwrap();
}

#[test]
fn a_chunk_may_not_inflate_past_its_size() {
    for compression in ["zstd", "gzip"] {
        let scratch = Scratch::new();
        for (name, rows) in [("small", 4), ("large", 50_000)] {
            let options = format!("DIMS (k), COMPRESSION {compression}");
            scratch.rows(&format!("COPY ({}) TO '$dir/{name}.zarr' ({options})", table(rows, "1")));
        }
        fs::copy(scratch.path("large.zarr/v/c/0"), scratch.path("small.zarr/v/c/0")).unwrap();
        scratch.fails("SELECT sum(v) FROM '$dir/small.zarr'", "damaged");
    }
}

#[test]
fn a_size_in_a_header_is_not_believed() {
    for codec in ["lz4", "blosc"] {
        let scratch = Scratch::new();
        let metadata =
            r#"{"zarr_format": 2, "shape": [4], "chunks": [4], "dtype": "|u1", "fill_value": 0, "order": "C""#;
        scratch.put("t.zarr/.zarray", format!(r#"{metadata}, "compressor": {{"id": "{codec}"}}}}"#));
        scratch.put("t.zarr/0", [0x7F; 32]);
        in_little_memory(|| drop(scratch.fails("SET threads = 1; FROM '$dir/t.zarr'", "decodes to more than")));
    }
}

#[test]
fn wide_cells_of_fill_come_a_few_at_a_time() {
    let scratch = Scratch::new();
    let metadata = r#"{"zarr_format": 2, "shape": [9000], "chunks": [1], "dtype": [["a", "<i8", [1000000]]]"#;
    scratch.put("t.zarr/.zarray", format!(r#"{metadata}, "fill_value": null, "order": "C", "compressor": null}}"#));
    let sql = "SET threads = 1; SET memory_limit = '100MB'; SELECT dim_0, a FROM '$dir/t.zarr' LIMIT 9000";
    in_little_memory(|| assert!(scratch.frame(sql).unwrap().stream().unwrap().next_batch().unwrap().is_some()));
}

#[test]
fn a_duration_may_be_longer_than_any_interval() {
    let seconds = Arc::new(DurationSecondArray::from(vec![3600 * 10_i64.pow(9) + 61, -90])) as _;
    let nanoseconds = Arc::new(DurationNanosecondArray::from(vec![1_500_000_999, -999])) as _;
    let scratch = Scratch::new();
    scratch.session.register("t", RecordBatch::try_from_iter([("s", seconds), ("ns", nanoseconds)])).unwrap();
    assert_eq!(scratch.rows("FROM t"), ["1000000000:01:01 00:00:01.5", "-00:01:30 00:00:00"]);
    scratch.fails("SELECT s::INTERVAL FROM t", "1000000000:01:01");
}

#[test]
fn wide_json_takes_memory_by_its_size() {
    let (scratch, keys) = (Scratch::new(), (0..3000).map(|key| format!("\"c{key}\": {key}")));
    scratch.put("t.json", format!("{{{}}}", keys.collect::<Vec<_>>().join(", ")));
    in_little_memory(|| assert!(scratch.rows("SET threads = 1; FROM '$dir/t.json'")[0].ends_with(" 2998 2999")));
}

#[test]
fn tangled_hdf5_is_refused() {
    let scratch = Scratch::new();
    scratch.put("tangled.h5", include_bytes!("../data/tangled.h5"));
    let read = |object: &str| format!("SELECT sum(v) FROM read_hdf5('$dir/tangled.h5', '{object}') t(i, v)");
    assert_eq!(scratch.rows(&read("hard/up/hard/up/level2")), ["66"]);
    for (object, cause) in
        [("soft", "16 others"), ("external", "16 others"), ("itself", "8 deep"), ("level7", "mappings")]
    {
        scratch.fails(&read(object), cause);
    }
}

#[test]
fn deep_schemas_overflow_no_stack() {
    let scratch = Scratch::new();
    // In Thrift's compact protocol: a version, groups that each hold the next, an INT32, and no rows.
    let parquet = |groups: usize| {
        let count = [0, 7, 14].map(|shift| ((groups + 2) >> shift) as u8 & 0x7F | if shift < 14 { 0x80 } else { 0 });
        let (root, group) = (b"\x48\x01r\x15\x02\x00", b"\x35\x00\x18\x01g\x15\x02\x00".repeat(groups));
        let end = b"\x15\x02\x25\x00\x18\x01v\x00\x16\x00\x19\x0c\x00";
        let footer = [&b"\x15\x02\x19\xfc"[..], &count, root, &group, end].concat();
        [&b"PAR1"[..], &footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat()
    };
    scratch.put("fine.parquet", parquet(254));
    assert_eq!(scratch.rows("SELECT count(g) FROM '$dir/fine.parquet'"), ["0"]);
    scratch.put("deep.parquet", parquet(300_000));
    scratch.fails("FROM '$dir/deep.parquet'", "more than 256 levels deep");

    let deep = format!("{}1{}", "{\"a\":".repeat(100_000), "}".repeat(100_000));
    for (file, table) in [("deep.json", "deep.json"), ("deep.zarr/zarr.json", "deep.zarr")] {
        scratch.put(file, &deep);
        scratch.fails(&format!("FROM '$dir/{table}'"), table);
    }
}
