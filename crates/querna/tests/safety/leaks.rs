//! What leaves the engine holds nothing that the query did not select.

use std::fs;

use arrow::ipc::writer::StreamWriter;

use crate::{Scratch, files_under};

const QUERIES: [&str; 7] = [
    "SELECT id, name FROM users",
    "SELECT id, {'name': name} AS a, [name] AS b, [{'names': [name]}] AS c FROM users",
    "SELECT id, left(name || word, 16) AS a, [split_part(name || ',' || word, ',', 1)] AS b FROM users",
    "SELECT id, CASE WHEN id % 2 = 0 THEN name ELSE word END AS a FROM users WHERE id % 2 = 0",
    "SELECT id, [name, word][:1] AS a, CASE WHEN id < 0 THEN {'word': word} END AS b FROM users",
    "SELECT id, [CASE WHEN id < 5 THEN name ELSE word END] AS a FROM users ORDER BY id LIMIT 5",
    "SELECT id, nullif(word, word) AS a, nullif(code, code) AS b FROM users",
];

/// The text and the integer that must stay behind are both these bytes.
const SECRET: &[u8; 8] = b"SECRET..";

fn holds_secret(bytes: &[u8]) -> bool {
    bytes.windows(SECRET.len()).any(|window| window == SECRET)
}

fn sources() -> impl Iterator<Item = Scratch> {
    [
        "VIEW users AS FROM '$dir/users.csv'",
        "VIEW users AS FROM '$dir/users.parquet'",
        "TABLE users AS FROM '$dir/users.csv'",
    ]
    .into_iter()
    .map(|definition| {
        let (scratch, code) = (Scratch::new(), i64::from_le_bytes(*SECRET));
        let row = |id| format!("{id},a name that is long {},SECRET..word-{},{code}\n", id % 9, id % 7);
        scratch.put("users.csv", format!("id,name,word,code\n{}", String::from_iter((0..200).map(row))));
        scratch.rows(&format!("COPY (FROM '$dir/users.csv') TO '$dir/users.parquet'; CREATE {definition}"));
        scratch
    })
}

#[test]
fn batches_for_the_caller() {
    for scratch in sources() {
        for query in QUERIES {
            let frame = scratch.frame(query).unwrap();
            for batch in frame.collect().unwrap().into_iter().chain(frame.stream().unwrap().map(Result::unwrap)) {
                let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
                writer.write(&batch).unwrap();
                assert!(!holds_secret(writer.get_ref()), "{query}");
            }
        }
    }
}

#[test]
fn files() {
    for scratch in sources() {
        fs::create_dir(scratch.path("out")).unwrap();
        for query in QUERIES {
            let arrays = ["hdf5, DIMS (id)", "zarr, DIMS (id), OVERWRITE"].into_iter().filter(|_| !query.contains('['));
            for format in ["arrow", "parquet"].into_iter().chain(arrays) {
                let name = &format[..4];
                scratch
                    .rows(&format!("COPY ({query}) TO '$dir/out/{name}' (FORMAT {format}, COMPRESSION uncompressed)"));
            }
            for file in files_under(&scratch.path("out")) {
                assert!(!holds_secret(&fs::read(&file).unwrap()), "{query} in {file:?}");
            }
        }
    }
}

/// The spill files have no names, and live as long as the stream.
#[cfg(target_os = "linux")]
#[test]
fn spill_files_grow_with_the_rows_alone() {
    let scratch = sources().next().unwrap();
    fs::create_dir(scratch.path("spill")).unwrap();
    scratch.rows("SET temp_directory = '$dir/spill'; SET force_spilling = true; SET batch_rows = 10");
    let _stream = scratch.frame("SELECT id, [name] FROM users ORDER BY id DESC").unwrap().stream().unwrap();
    let folder = scratch.path("spill").canonicalize().unwrap();
    let open = fs::read_dir("/proc/self/fd").unwrap().map(|entry| entry.unwrap().path());
    let open = open.filter(|open| open.read_link().is_ok_and(|file| file.starts_with(&folder)));
    let spilled: Vec<u8> = open.flat_map(|file| fs::read(file).unwrap()).collect();
    assert!((200 * 21..200_000).contains(&spilled.len()) && !holds_secret(&spilled), "{} bytes", spilled.len());
}
