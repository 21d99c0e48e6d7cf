//! An export is the same from tiles, from rows in memory and from rows on disk, and reads back as its rows.

use std::fs;

use fastrand::Rng;
use querna::Session;

use crate::grammar::Grammar;
use crate::rows;
use crate::stores::{Axis, Chunking, write_array, write_group, write_metadata, write_random};

/// The settings `tiles` and `force_spilling`.
const WAYS: [(bool, bool); 3] = [(true, false), (false, false), (false, true)];

fn sorted(session: &Session, sql: &str) -> Vec<String> {
    let mut rows: Vec<String> = rows(session, sql).iter().map(|row| row.replace("-0.0", "0.0")).collect();
    rows.sort();
    rows
}

fn copy(session: &Session, (tiles, spills): (bool, bool), sql: &str) -> querna::Result<()> {
    session.set("tiles", tiles).unwrap();
    session.set("force_spilling", spills).unwrap();
    let outcome = session.sql(sql).map(drop);
    session.set("force_spilling", false).unwrap();
    outcome
}

/// The dimensions of each array, and each cell with its indices.
fn contents(session: &Session, path: &str) -> [Vec<String>; 2] {
    let reader = if path.ends_with(".nc") { "read_hdf5" } else { "read_zarr" };
    [
        format!("SELECT name, shape, dimensions FROM arrays('{path}')"),
        format!("FROM {reader}('{path}', indices => true)"),
    ]
    .map(|sql| sorted(session, &sql))
}

/// The extension and the options of an export.
fn layout(rng: &mut Rng, rank: usize) -> (&'static str, String) {
    let chunks: Vec<usize> = (0..rank).map(|_| rng.usize(1..6)).collect();
    let shards: Vec<usize> = chunks.iter().map(|side| side * rng.usize(1..3)).collect();
    match rng.u8(..6) {
        0 => ("nc", format!("CHUNKS {chunks:?}")),
        1 => ("zarr", format!("CHUNKS {chunks:?}, SHARDS {shards:?}")),
        2 => ("zarr", format!("CHUNKS {chunks:?}, ZARR_FORMAT 2")),
        3 => ("zarr", "COMPRESSION zstd".to_owned()),
        _ => ("zarr", format!("CHUNKS {chunks:?}")),
    }
}

#[test]
fn every_way_writes_the_same() {
    let mut written = 0;
    for seed in 0..std::env::var("GRID_SEEDS").map_or(8, |seeds| seeds.parse().unwrap()) {
        let (folder, session, mut rng) = (tempfile::tempdir().unwrap(), Session::new(), Rng::with_seed(seed));
        let mut grammar = Grammar::new(seed, folder.path());
        session.set("batch_rows", [5, 16, 1000][seed as usize % 3]).unwrap();
        for _ in 0..4 {
            let (table, dimensions) = grammar.table();
            let ((extension, options), dims) = (layout(&mut rng, dimensions.len()), dimensions.join(", "));
            let path = format!("{}/out.{extension}", folder.path().display());
            let sql = format!("COPY (FROM {table}) TO '{path}' (DIMS [{dims}], {options}, OVERWRITE)");
            let [first, others @ ..] =
                WAYS.map(|way| copy(&session, way, &sql).ok().map(|()| contents(&session, &path)));
            others.iter().for_each(|other| assert_eq!(*other, first, "seed {seed}: {sql}"));
            if first.is_some() {
                let values = |from: &str| {
                    let present = "NOT coalesce(isnan(v), true) OR w IS NOT NULL";
                    format!("SELECT {dims}, CASE WHEN NOT isnan(v) THEN v END, w FROM {from} WHERE {present}")
                };
                let [back, given] = [&format!("'{path}'"), &table].map(|from| sorted(&session, &values(from)));
                assert_eq!(back, given, "seed {seed}: {sql}");
                written += 1;
            }
        }
    }
    assert!(written >= 8, "only {written} exports had a cell for each row");
}

#[test]
fn a_store_that_is_appended_to_is_the_whole() {
    for seed in 0..12 {
        let (folder, session, mut rng) = (tempfile::tempdir().unwrap(), Session::new(), Rng::with_seed(seed));
        let [source, whole, parts] =
            ["source", "whole", "parts"].map(|it| format!("{}/{it}.zarr", folder.path().display()));
        let axis = |name, len: i32, step: f64| Axis { name, values: (0..len).map(|at| f64::from(at) * step).collect() };
        let mut axes = [axis("t", 11, 1.0), axis("y", 4, -1.0), axis("x", 3, 1.0)];
        axes[..].rotate_left(seed as usize / 6);
        write_random(&mut rng, source.as_ref(), &axes);

        let options =
            std::iter::repeat_with(|| layout(&mut rng, 3)).find(|(extension, _)| *extension == "zarr").unwrap().1;
        let dims = if seed % 2 == 0 { "t, y, x" } else { "x, t, y" };
        let part = |times: &str, path: &str, options: &str| {
            let sql = format!("COPY (FROM '{source}' WHERE {times}) TO '{path}' (DIMS ({dims}), {options})");
            copy(&session, WAYS[seed as usize % 3], &sql)
        };
        part("true", &whole, &options).unwrap();
        part("t < 3", &parts, &options).unwrap();
        for times in ["t = 3", "false", "t > 3"] {
            part(times, &parts, "APPEND t").unwrap();
        }
        assert!(part("t = 10", &parts, "APPEND t").unwrap_err().to_string().contains("already has t = 10"));
        assert_eq!(contents(&session, &parts), contents(&session, &whole), "seed {seed}");
    }
}

#[test]
fn fill_stays_fill() {
    let (folder, session) = (tempfile::tempdir().unwrap(), Session::new());
    let (source, side) = (folder.path().join("vast.zarr"), 1_000_000);
    write_group(&source, &[]);
    write_metadata(&source.join("v"), &["y", "x"], &[side, side], &[4, 100], ("int32", "3"));
    for key in ["c.0.0", "c.70000.9999"] {
        fs::write(source.join("v").join(key), [7, 0, 0, 0].repeat(400)).unwrap();
    }
    for name in ["twice.zarr", "twice.nc"] {
        let (source, path) = (source.display(), folder.path().join(name).display().to_string());
        let chunks = if name.ends_with(".nc") { ", CHUNKS (1000, 1000)" } else { "" };
        session
            .sql(&format!("COPY (SELECT y, x, v * 2 AS v FROM '{source}') TO '{path}' (DIMS (y, x){chunks})"))
            .unwrap();
        assert_eq!(rows(&session, &format!("SELECT chunks_stored FROM arrays('{path}') WHERE name = 'v'")), ["2"]);
        let counts = format!("SELECT v, count(*), max(y) FROM '{path}' GROUP BY v ORDER BY v");
        assert_eq!(rows(&session, &counts), ["6 999999999200 999999", "14 800 280003"]);
    }
}

/// Each chunk of the source is a step in time, and each of the copy has all times.
#[test]
fn chunks_that_run_across_each_other_go_through_disk() {
    let (folder, session) = (tempfile::tempdir().unwrap(), Session::new());
    let (source, path) = (folder.path().join("steps.zarr"), folder.path().join("series.zarr"));
    let axes = [("t", 64), ("x", 50_000)].map(|(name, len)| Axis { name, values: (0..len).map(f64::from).collect() });
    write_group(&source, &axes);
    let (chunking, mut next) = (Chunking { shape: vec![1, 50_000], stored: 1.0 }, 0.0_f64);
    write_array(&mut Rng::with_seed(0), &source.join("v"), &axes, &chunking, ("float64", "0.0"), |_| {
        next += 1.0;
        next.to_le_bytes()
    });
    let sql = format!("COPY (FROM '{}') TO '{}' (DIMS (t, x), CHUNKS (64, 700))", source.display(), path.display());
    session.set("threads", 2).unwrap();
    session.set("memory_limit", "24MB").unwrap();
    session.set("temp_directory", source.join("absent").display().to_string()).unwrap();
    assert!(session.sql(&sql).unwrap_err().to_string().contains("cannot spill"));
    session.set("temp_directory", folder.path().display().to_string()).unwrap();
    session.sql(&sql).unwrap();
    let right = format!("SELECT count(*) FROM '{}' WHERE v = t * 50000 + x + 1", path.display());
    assert_eq!(rows(&Session::new(), &right), ["3200000"]);
}
