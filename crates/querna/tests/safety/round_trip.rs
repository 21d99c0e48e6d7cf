//! Random tables of every type, with NULLs, read back from every format as they were written.

use fastrand::Rng;

use crate::Scratch;

/// Each type, and values of it that formats tend to lose, with `;` between them.
const TYPES: [(&str, &str); 24] = [
    ("BOOLEAN", "true;false"),
    ("TINYINT", "0;-127;-128;127"),
    ("SMALLINT", "0;-32767;-32768;32767"),
    ("INTEGER", "0;-2147483647;-2147483648;2147483647"),
    ("BIGINT", "0;-9223372036854775806;-9223372036854775808;9007199254740993"),
    ("UTINYINT", "0;255;7"),
    ("USMALLINT", "0;65535;7"),
    ("UINTEGER", "0;4294967295;7"),
    ("UBIGINT", "0;18446744073709551614;18446744073709551615"),
    ("HUGEINT", "0;-9007199254740993;99999999999999999999999999999999999999"),
    ("FLOAT", "0;0.1;-3.4e38;9.96921e36;inf;nan"),
    ("DOUBLE", "0;-0.0;0.1;5e-324;9.969209968386869e36;-inf;nan"),
    ("DECIMAL(4,1)", "0;-999.9;0.1"),
    ("DECIMAL(14,3)", "0;99999999999.999;-0.001"),
    ("DECIMAL(38,10)", "0;-0.1;1234567890123456789012345678.0123456789"),
    ("VARCHAR", ";NULL;<NULL>;a,b|c\td;say \"hi\"\r\n; é😀 ;\\N;a text that is longer than a view"),
    ("BLOB", ";\\x00\\xFF;abc"),
    ("UUID", "00000000-0000-0000-0000-000000000000;f50e8400-e29b-41d4-a716-446655440000"),
    ("DATE", "1970-01-01;1500-02-28;9999-12-31;0002-11-28 (BC)"),
    ("TIME", "00:00:00;23:59:59.999999"),
    ("TIMESTAMP", "1970-01-01 00:00:00;1969-12-31 23:59:59.999999;9999-12-31 12:00:00"),
    ("TIMESTAMP_S", "1970-01-01 00:00:00;1901-02-03 04:05:06"),
    ("TIMESTAMPTZ", "1970-01-01 00:00:00+00;2024-02-29 23:30:00.5+00"),
    ("INTERVAL", "0 days;14 months;3 days 04:05:06.007"),
];

/// Those that only some formats have.
const RARE_TYPES: [(&str, &str); 2] = [
    ("TIMESTAMP_NS", "1970-01-01 00:00:00;2262-01-01 00:00:00.000000001"),
    ("TIMESTAMP_360_DAY", "1970-01-01 00:00:00;2000-02-30 06:00:00"),
];

const ROWS: usize = 12;

/// An expression for a random value, within the lists and structs of `nesting`, and with NULLs at every level.
fn value(random: &mut Rng, (name, values): (&str, &[&str]), nesting: &str) -> String {
    let Some((outer, inner)) = nesting.split_at_checked(1) else {
        let text = random.choice(values).filter(|_| random.u8(..4) > 0);
        return format!("{}::{name}", text.map_or("NULL".into(), |text| format!("'{text}'")));
    };
    let mut item = || value(random, (name, values), inner);
    let nested = if outer == "[" { format!("[{}, {}]", item(), item()) } else { format!("{{'a': {}}}", item()) };
    match random.u8(..6) {
        0 => format!("CASE WHEN false THEN {nested} END"),
        1 if outer == "[" => format!("{nested}[:0]"),
        _ => nested,
    }
}

/// Makes the table `t(k, v)`, of which `k` numbers the rows.
fn create(scratch: &Scratch, random: &mut Rng, column: (&str, &[&str]), nesting: &str) {
    let rows: Vec<_> = (0..ROWS).map(|k| format!("({k}, {})", value(random, column, nesting))).collect();
    scratch.rows(&format!("CREATE OR REPLACE TABLE t AS FROM (VALUES {}) t(k, v)", rows.join(", ")));
}

/// Each row of `v` as text. `NULL` stays apart from the text that spells it.
fn spelled(scratch: &Scratch, v: &str, from: &str) -> Vec<String> {
    scratch.rows(&format!("SELECT k, v IS NULL, ({v})::VARCHAR FROM {from} ORDER BY k"))
}

fn each_type(mut test: impl FnMut(&Scratch, &mut Rng, &str, Vec<&str>)) {
    let (scratch, mut random) = (Scratch::new(), Rng::with_seed(1));
    for (name, values) in TYPES.into_iter().chain(RARE_TYPES) {
        test(&scratch, &mut random, name, values.split(';').collect());
    }
}

fn type_of(scratch: &Scratch, from: &str) -> String {
    scratch.rows(&format!("SELECT typeof(v) FROM {from} LIMIT 1")).remove(0)
}

#[test]
fn parquet_and_arrow_keep_types_and_values_at_any_depth() {
    each_type(|scratch, random, name, values| {
        for nesting in ["", "[", "{", "[{["] {
            create(scratch, random, (name, &values), nesting);
            let codec = random.choice(["snappy", "zstd", "gzip", "lz4", "uncompressed"]).unwrap();
            for (file, options) in [
                ("t.arrow", "COMPRESSION zstd".to_owned()),
                ("t.parquet", "COMPRESSION brotli".to_owned()),
                ("parts", format!("FORMAT parquet, COMPRESSION {codec}, PARTITION_BY (half), OVERWRITE")),
            ] {
                scratch.rows(&format!("COPY (SELECT *, k % 2 AS half FROM t) TO '$dir/{file}' ({options})"));
                let from = &format!("'$dir/{file}'");
                assert_eq!(spelled(scratch, "v", from), spelled(scratch, "v", "t"), "{nesting}{name} in {file}");
                // Parquet has no unit of seconds.
                let expected = type_of(scratch, "t").replace("_S", if file == "t.arrow" { "_S" } else { "_MS" });
                assert_eq!(type_of(scratch, from), expected, "{file}");
            }
        }
    });
}

#[test]
fn partitions_keep_types_and_values() {
    each_type(|scratch, random, name, values| {
        create(scratch, random, (name, &values), "");
        let copy = "COPY t TO '$dir/parts' (FORMAT parquet, PARTITION_BY (v), OVERWRITE)";
        if matches!(name, "FLOAT" | "DOUBLE" | "BLOB" | "INTERVAL") {
            scratch.fails(copy, name);
        } else {
            scratch.rows(copy);
            assert_eq!(spelled(scratch, "v", "'$dir/parts'"), spelled(scratch, "v", "t"), "{name}");
            assert_eq!(type_of(scratch, "'$dir/parts'"), type_of(scratch, "t"));
        }
    });
}

/// Text says nothing of types, so what is read is cast to them.
#[test]
fn csv_and_json_keep_values() {
    each_type(|scratch, random, name, values| {
        for nesting in ["", "[", "{"] {
            create(scratch, random, (name, &values), nesting);
            let (own, expected) = (type_of(scratch, "t"), spelled(scratch, "v", "t"));
            scratch
                .rows("COPY t TO '$dir/t.json.zst'; COPY t TO '$dir/t.csv.gz'; COPY (SELECT v FROM t) TO '$dir/v.csv'");
            for from in
                ["'$dir/t.json.zst'", "'$dir/t.csv.gz'", "(SELECT row_number() OVER () - 1 AS k, v FROM '$dir/v.csv')"]
            {
                // No cast reads a list or a struct out of text, so CSV's are compared as they are spelled.
                let v = if nesting.is_empty() || from.contains("json") { format!("v::{own}") } else { "v".into() };
                assert_eq!(
                    spelled(scratch, "v", &format!("(SELECT k, {v} AS v FROM {from})")),
                    expected,
                    "{own} from {from}"
                );
            }
        }
    });
}

#[test]
fn csv_keeps_names_and_texts_that_look_like_numbers() {
    let scratch = Scratch::new();
    for rows in [r#"SELECT '' AS shop, 7 AS "1""#, r#"SELECT 2 AS "1""#, "SELECT unnest(['1,5', NULL, '101,102']) AS v"]
    {
        scratch.rows(&format!("COPY ({rows}) TO '$dir/t.csv'"));
        let whole = |from: &str| scratch.rows(&format!("SELECT t::VARCHAR FROM {from} AS t"));
        assert_eq!(whole("'$dir/t.csv'"), whole(&format!("({rows})")));
    }
}

/// The rows lie on a grid of four by four, so that some cells have none.
#[test]
fn arrays_keep_values_and_nulls() {
    each_type(|scratch, random, name, mut values| {
        // NaN is an array's NULL, decimals become doubles, and no integer has more than 64 bits.
        values.retain(|value| *value != "nan" && (value.len() < 30 || matches!(name, "VARCHAR" | "UUID")));
        create(scratch, random, (name, &values), "");
        for (file, spills) in [("t.nc", false), ("t.zarr", false), ("t.nc", true), ("t.zarr", true)] {
            let rows = "SELECT k // 3 AS y, k % 4 AS x, k, v FROM t";
            let copy = format!("COPY ({rows}) TO '$dir/{file}' (DIMS (y, x), CHUNKS (1, 2), OVERWRITE)");
            let copy = format!("SET force_spilling = {spills}; {copy}");
            if matches!(name, "BLOB" | "TIME" | "INTERVAL") {
                scratch.fails(&copy, name);
                continue;
            }
            scratch.rows(&copy);
            let mut expected = spelled(scratch, "v", "t");
            expected.extend(["NULL true NULL"; 16 - ROWS].map(String::from));
            assert_eq!(
                spelled(scratch, &format!("v::{name}"), &format!("'$dir/{file}'")),
                expected,
                "{name} in {file}"
            );
        }
    });
}

#[test]
fn a_fill_value_is_data_and_nulls_stay_apart_from_it() {
    let scratch = Scratch::new();
    for file in ["t.nc", "t.zarr"] {
        for (value, fill) in [("5", "-2147483647"), ("2.5e0", "-999.0"), ("''", "'none'"), ("true", "false")] {
            let rows = format!("FROM (VALUES (0, 0, {value}), (0, 1, NULL), (1, 1, {value})) t(y, x, v)");
            let options = format!("DIMS (y, x), CHUNKS (1, 1), FILL_VALUE {fill}, OVERWRITE");
            scratch.rows(&format!("COPY ({rows}) TO '$dir/{file}' ({options})"));
            let expected = scratch.rows(&format!("SELECT unnest([{value}, NULL, {fill}, {value}])"));
            assert_eq!(scratch.rows(&format!("SELECT v FROM '$dir/{file}' ORDER BY y, x")), expected, "{file}");
        }
    }
}

#[test]
fn an_array_with_every_value_of_its_type_and_a_null_is_widened() {
    let scratch = Scratch::new();
    for file in ["t.nc", "t.zarr"] {
        let rows = "SELECT range AS x, TRY_CAST(range AS UTINYINT) AS v FROM range(257)";
        scratch.rows(&format!("COPY ({rows}) TO '$dir/{file}' (DIMS (x))"));
        assert_eq!(scratch.rows(&format!("SELECT count(*), count(v), sum(v) FROM '$dir/{file}'")), ["257 256 32640"]);
        let huge = "SELECT 1 AS x, 9223372036854775808::HUGEINT AS v";
        scratch.fails(&format!("COPY ({huge}) TO '$dir/{file}' (DIMS (x), OVERWRITE)"), "64 bits");
    }
}

#[test]
fn a_changed_byte_in_a_chunk_or_a_zstd_file_is_noticed() {
    let scratch = Scratch::new();
    let rows = "SELECT range AS x, md5(range::VARCHAR) AS v FROM range(2)";
    for (name, options, file) in [
        ("a.zarr", "(DIMS (x))", "a.zarr/v/c/0"),
        ("b.zarr", "(DIMS (x), COMPRESSION none)", "b.zarr/v/c/0"),
        ("t.csv.zst", "(HEADER false)", "t.csv.zst"),
    ] {
        scratch.rows(&format!("COPY ({rows}) TO '$dir/{name}' {options}"));
        let query = format!("FROM '$dir/{name}'");
        let (bytes, whole) = (std::fs::read(scratch.path(file)).unwrap(), scratch.rows(&query));
        for at in 0..bytes.len() {
            let mut changed = bytes.clone();
            changed[at] ^= 1;
            scratch.put(file, changed);
            assert!(scratch.try_rows(&query).ok().is_none_or(|rows| rows == whole), "byte {at} of {file}");
        }
    }
}
