//! Damaged and cut files give an answer or an error that names them. `benches/robustness.py` does this at length.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::fs;

use fastrand::Rng;
use querna::ErrorKind;

use crate::{Scratch, files_under, table};

/// The samples are a few kilobytes, so only a number that nobody checked asks for more than this at once.
const MOST_BYTES: usize = 300 << 20;

thread_local! {
    static LARGEST_ALLOCATION: Cell<usize> = const { Cell::new(0) };
}

struct Watched;

#[global_allocator]
static ALLOCATOR: Watched = Watched;

// SAFETY: Each call goes unchanged to the system's allocator, and the counter allocates nothing.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST_ALLOCATION.set(LARGEST_ALLOCATION.get().max(layout.size()));
        // SAFETY: The caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: The caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

const SAMPLE: &str =
    "SELECT range AS k, range / 7 AS f, CASE WHEN range % 5 > 0 THEN 'a longer text ' || range % 9 END AS s,
    range % 2 = 0 AS b, DATE '2024-01-01' + range::INT AS d";
const NESTED: &str = ", [range, NULL] AS l, {'x': range, 'y': 'z'} AS r";

fn damage(bytes: &mut Vec<u8>, random: &mut Rng) {
    if random.u8(..8) == 0 {
        return bytes.truncate(random.usize(..bytes.len()));
    }
    for _ in 0..random.usize(1..4) {
        // Long runs of zeros are unused space.
        let mut places = std::iter::repeat_with(|| random.usize(..bytes.len())).take(50);
        let at = places.find(|&at| bytes[at.saturating_sub(7)..=at].iter().any(|&byte| byte != 0)).unwrap_or(0);
        bytes[at] = [0, 0x7F, 0xFF, b'9', b'"', bytes[at] ^ 1, random.u8(..)][random.usize(..7)];
    }
}

fn survives(name: &str, columns: &str, options: &str) {
    let (scratch, mut random, mut errors) = (Scratch::new(), Rng::with_seed(8), 0);
    scratch.rows(&format!("SET threads = 1; COPY ({SAMPLE}{columns} FROM range(60)) TO '$dir/{name}' ({options})"));
    let files = files_under(&scratch.path(name));
    for round in 0..150 {
        let file = &files[random.usize(..files.len())];
        let whole = fs::read(file).unwrap();
        let mut bytes = whole.clone();
        damage(&mut bytes, &mut random);
        fs::write(file, bytes).unwrap();
        LARGEST_ALLOCATION.set(0);
        if let Err(error) = scratch.frame(&format!("FROM '$dir/{name}' LIMIT 1000")).and_then(|frame| frame.collect()) {
            assert!(
                error.kind() != ErrorKind::Internal && error.to_string().contains(name),
                "{options}, round {round}: {error}"
            );
            errors += 1;
        }
        assert!(LARGEST_ALLOCATION.get() <= MOST_BYTES, "{options}, round {round}: {} bytes", LARGEST_ALLOCATION.get());
        fs::write(file, whole).unwrap();
    }
    assert!(errors > 0, "no damage to {name} was noticed");
}

#[test]
fn parquet() {
    for compression in ["uncompressed", "snappy", "zstd"] {
        survives("sample.parquet", NESTED, &format!("COMPRESSION {compression}"));
    }
}

#[test]
fn arrow() {
    for compression in ["uncompressed", "lz4", "zstd"] {
        survives("sample.arrow", NESTED, &format!("COMPRESSION {compression}"));
    }
}

#[test]
fn csv() {
    survives("sample.csv", "", "FORMAT csv");
    survives("sample.csv.gz", "", "FORMAT csv");
}

#[test]
fn json() {
    survives("sample.json", NESTED, "ARRAY true");
    survives("sample.json.zst", NESTED, "FORMAT json");
}

#[test]
fn hdf5() {
    survives("sample.h5", "", "DIMS (k), CHUNKS (25)");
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
        scratch.fails("FROM '$dir/t.zarr'", "decodes to more than");
        assert!(LARGEST_ALLOCATION.get() <= MOST_BYTES);
    }
}

#[test]
fn wide_json_takes_memory_by_its_size() {
    let (scratch, keys) = (Scratch::new(), (0..3000).map(|key| format!("\"c{key}\": {key}")));
    scratch.put("t.json", format!("{{{}}}", keys.collect::<Vec<_>>().join(", ")));
    assert!(scratch.rows("SET threads = 1; FROM '$dir/t.json'")[0].ends_with(" 2998 2999"));
    assert!(LARGEST_ALLOCATION.get() <= MOST_BYTES);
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

#[test]
fn zarr() {
    survives("sample.zarr", "", "DIMS (k), CHUNKS (25)");
    survives("sample.zarr", "", "DIMS (k), COMPRESSION gzip");
}
