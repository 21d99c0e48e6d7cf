//! `COPY` to an object store: whatever becomes of its requests, a reader gets the old output or the new.

use std::sync::Arc;
use std::thread;

use querna::{CancelToken, Confinement, ErrorKind, Session, text};

use super::bucket::{Bucket, Fault, Objects};
use super::until;

const LOCK: &str = "t/.querna-write/lock";

struct Store {
    session: Session,
    bucket: Bucket,
}

impl Store {
    fn new() -> Self {
        let (session, bucket) = (Session::new(), Bucket::new());
        session.set("s3_endpoint", bucket.url.as_str()).unwrap();
        session.set("s3_credentials", "anonymous").unwrap();
        Self { session, bucket }
    }

    /// The first value of the result, if there is one.
    fn run(&self, sql: &str) -> querna::Result<String> {
        let batches = self.session.sql(sql)?.collect()?;
        let first = batches.iter().find(|batch| batch.num_rows() > 0).map(|batch| text::columns(batch).unwrap());
        Ok(first.and_then(|columns| columns[0].iter().next()?.map(str::to_owned)).unwrap_or_default())
    }

    #[track_caller]
    fn fails(&self, sql: &str, cause: &str) {
        let error = self.run(sql).expect_err(sql).to_string();
        assert!(error.contains(cause), "{sql}: {error}");
    }

    fn objects(&self) -> Objects {
        self.bucket.state().objects.clone()
    }

    /// There is no answer where there is no table.
    fn answer(&self, source: &str) -> Option<String> {
        self.run(&format!("SELECT (count(v), sum(v))::VARCHAR FROM {source}")).ok()
    }

    /// What each way of reading gives.
    fn answers(&self, case: &Case) -> Vec<Option<String>> {
        case.sources.iter().map(|source| self.answer(source)).collect()
    }

    /// As if the lease of a lock that was left had passed.
    fn let_time_pass(&self) {
        self.bucket.state().objects.entry(LOCK.into()).and_modify(|lock| *lock = Arc::new(b"1 dead 0 0".to_vec()));
    }
}

/// A write to `s3://b/t`, on top of an earlier one if there is any.
struct Case {
    earlier: Option<String>,
    write: String,
    /// A write that finishes whatever was left, and after which the folder reads as `write` leaves it or as before.
    repair: String,
    sources: &'static [&'static str],
}

const TABLE: &[&str] = &[
    "'s3://b/t'",
    "'s3://b/t/p=1'",
    "'s3://b/t/p=2'",
    "'s3://b/t/*/*.parquet'",
    "'s3://b/t/p=*/*.parquet'",
    "'s3://b/t*/p=?/*.parquet'",
    "'s3://b/**/*.parquet'",
];
const ARRAY: &[&str] = &["'s3://b/t'", "read_zarr('s3://b/t', 'v') WHERE k % 4 = 1", "'s3://b/t/v'"];

fn copy(rows: &str, options: &str) -> String {
    format!("COPY ({rows}) TO 's3://b/t' ({options})")
}

fn table_case(is_first: bool, format: &str, mode: &str, sources: &'static [&'static str]) -> Case {
    let layout = format!("FORMAT {format}, PARTITION_BY p");
    let rows = |first: u32, value: u32| format!("SELECT {first} + range % 2 AS p, range + {value} AS v FROM range(6)");
    Case {
        earlier: (!is_first).then(|| copy(&rows(0, 10), &layout)),
        write: copy(&rows(1, 100), &format!("{layout}{mode}")),
        repair: copy(&format!("{} LIMIT 0", rows(0, 0)), &format!("{layout}, APPEND")),
        sources,
    }
}

/// The old and the new array each have a chunk that the other lacks.
fn array_case(is_first: bool, version: u32, mode: &str) -> Case {
    let rows =
        |cells: &str, gap: u32| format!("SELECT range AS k, if(k // 2 = {gap}, 0, k + {gap}) AS v FROM range({cells})");
    let layout = format!("FORMAT zarr, DIMS (k), CHUNKS (2), FILL_VALUE 0, ZARR_FORMAT {version}");
    let write = match mode {
        "APPEND" => copy(&rows("5, 9", 9), "FORMAT zarr, APPEND k"),
        _ => copy(&rows("6", 1), &format!("{layout}{mode}")),
    };
    // It is refused or its query fails, but only after it has taken its turn.
    let repair = copy("SELECT 1 AS k, error(random()::VARCHAR)::INT AS v", &layout);
    Case { earlier: (!is_first).then(|| copy(&rows("5", 0), &layout)), write, repair, sources: ARRAY }
}

fn cases() -> Vec<Case> {
    vec![
        table_case(true, "parquet", "", &TABLE[..3]),
        table_case(false, "parquet", ", OVERWRITE", TABLE),
        table_case(false, "parquet", ", APPEND", &TABLE[..3]),
        table_case(false, "parquet", ", OVERWRITE_PARTITIONS", &TABLE[..3]),
        table_case(false, "csv", ", OVERWRITE", &["read_csv('s3://b/t')", "'s3://b/t/p=1/data*.csv'"]),
        array_case(true, 3, ""),
        array_case(false, 3, ", OVERWRITE"),
        array_case(false, 2, ", OVERWRITE"),
        array_case(false, 3, "APPEND"),
    ]
}

/// One write with no faults.
struct Course {
    before: Objects,
    history: Vec<Objects>,
    requests: usize,
    old: Vec<Option<String>>,
    new: Vec<Option<String>>,
}

impl Course {
    fn of(store: &Store, case: &Case) -> Self {
        store.bucket.reset(&Objects::new());
        case.earlier.iter().for_each(|sql| _ = store.run(sql).unwrap());
        let (before, old) = (store.objects(), store.answers(case));
        store.bucket.reset(&before);
        store.run(&case.write).unwrap();
        let (history, requests) = {
            let state = store.bucket.state();
            (state.history.clone(), state.requests)
        };
        let new = store.answers(case);
        assert!(old != new && new.iter().all(Option::is_some), "{}: {new:?}", case.write);
        assert_eq!(visible(&store.objects()), store.objects());
        Self { before, history, requests, old, new }
    }
}

/// What other programs see.
fn visible(objects: &Objects) -> Objects {
    objects.clone().into_iter().filter(|(key, _)| !key.contains(".querna-")).collect()
}

#[test]
fn a_kill_after_any_request_leaves_the_old_output_or_the_new_and_the_next_write_tidies_up() {
    let store = Store::new();
    for case in cases() {
        let Course { before, history, old, new, .. } = Course::of(&store, &case);
        let (after, mut is_committed) = (history.last().unwrap(), false);
        for objects in &history {
            let place = format!("{} {:#?}", case.write, objects.keys());
            is_committed |= objects.keys().any(|key| key.ends_with("journal"));
            let (expected, whole) = if is_committed { (&new, after) } else { (&old, &before) };
            store.bucket.reset(objects);
            assert_eq!(&store.answers(&case), expected, "{place}");

            let has_marker = ["t/_SUCCESS", "t/zarr.json", "t/.zgroup"].iter().any(|key| objects.contains_key(*key));
            if has_marker && !case.write.contains("APPEND k") {
                assert!([&before, after].contains(&&visible(objects)), "{place}");
            }

            store.let_time_pass();
            let is_repaired = store.run(&case.repair).is_ok();
            let mut left = store.objects();
            left.retain(|key, _| !(is_repaired && whole.is_empty() && key.starts_with("t/_")));
            assert_eq!(&left, whole, "{place}");
        }
        assert!(is_committed);
    }
}

#[test]
fn a_write_that_fails_at_any_request_says_whether_it_was_committed() {
    let store = Store::new();
    for case in [
        table_case(false, "parquet", ", OVERWRITE_PARTITIONS", TABLE),
        array_case(true, 3, ""),
        array_case(false, 3, "APPEND"),
    ] {
        let case = Case { sources: &case.sources[..1], ..case };
        let Course { before, requests, old, new, .. } = Course::of(&store, &case);
        let faults = [(Fault::Refuse(400), false), (Fault::RefuseAfter(400), false), (Fault::Refuse(400), true)];
        for ((fault, lasts), failing) in faults.into_iter().flat_map(|fault| (0..requests).map(move |at| (fault, at))) {
            store.bucket.reset(&before);
            store.bucket.follow(move |it| (it.number == failing || lasts && it.number > failing).then_some(fault));
            let outcome = store.run(&case.write).map_err(|error| error.to_string());
            store.bucket.follow(|_| None);
            let (found, place) = (store.answers(&case), format!("{} {fault:?} {failing}: {outcome:?}", case.write));
            match outcome {
                Err(error) if !error.contains("400") || !error.contains("s3://b/") => panic!("{place}"),
                Err(error) if error.contains("either the old") => assert!(lasts && found == old, "{place}"),
                Err(error) if !error.contains("is committed") => {
                    assert_eq!(found, old, "{place}");
                    let mut left = store.objects();
                    left.remove(LOCK);
                    assert!(lasts || left == before, "{place} {:#?}", left.keys());
                }
                _ => assert_eq!(found, new, "{place}"),
            }
        }
    }
}

#[test]
fn a_read_that_fails_at_any_request_is_an_error_or_right_also_through_a_journal() {
    let store = Store::new();
    for case in [table_case(false, "parquet", ", OVERWRITE", TABLE), array_case(false, 3, ", OVERWRITE")] {
        let Course { history, new, .. } = Course::of(&store, &case);
        let committed: Vec<_> = history.iter().filter(|it| it.keys().any(|key| key.ends_with("journal"))).collect();
        for objects in [committed[committed.len() / 2], history.last().unwrap()] {
            for (source, right) in case.sources.iter().zip(&new) {
                store.bucket.reset(objects);
                assert_eq!(&store.answer(source), right);
                let requests = store.bucket.state().requests;
                for failing in 0..requests {
                    store.bucket.follow(move |request| (request.number == failing).then_some(Fault::Refuse(400)));
                    let found = store.answer(source);
                    assert!(found.is_none() || found == *right, "{source} {failing}: {found:?}");
                }
            }
        }
    }
}

#[test]
fn what_a_killed_writer_left_is_not_removed_from_among_other_files() {
    let (store, case) = (Store::new(), array_case(true, 3, ""));
    let history = Course::of(&store, &case).history;
    store.bucket.reset(history.iter().find(|objects| objects.contains_key("t/v/c/0")).unwrap());
    store.let_time_pass();
    store.run(&case.write.replace("b/t", "b/t/inner")).unwrap();
    let before = visible(&store.objects());
    store.fails(&case.write, "is not a Zarr store");
    assert_eq!(store.objects(), before);
}

const LONG_FILE: &str = "COPY (SELECT repeat('x', 999) AS s FROM range(12000)) TO 's3://b/t.csv' (HEADER false)";

#[test]
fn a_long_file_goes_in_parts_and_appears_whole_or_not_at_all() {
    let store = Store::new();
    store.run("COPY (SELECT 1 AS a) TO 's3://b/t.csv'").unwrap();
    let before = store.objects();
    store.bucket.reset(&before);
    store.run(LONG_FILE).unwrap();
    assert_eq!(store.objects()["t.csv"].len(), 12_000_000);
    // A look for a folder, the start, three parts and the end.
    assert_eq!(store.bucket.state().requests, 6);
    for failing in 0..6 {
        store.bucket.reset(&before);
        store.bucket.follow(move |request| (request.number == failing).then_some(Fault::Refuse(400)));
        store.fails(LONG_FILE, "400");
        assert!(store.objects() == before && store.bucket.state().uploads.is_empty(), "{failing}");
    }
    store.bucket.reset(&before);
    store.fails(&LONG_FILE.replace("999", "if(range < 11999, 999, error('late'))"), "late");
    assert!(store.objects() == before && store.bucket.state().uploads.is_empty());
}

#[test]
fn the_memory_limit_bounds_the_parts_under_way_and_a_silent_server_holds_up_no_cancel() {
    for (limit, parts) in [("1GB", 3), ("64MB", 1)] {
        let (store, token) = (Store::new(), CancelToken::new());
        store.session.set("memory_limit", limit).unwrap();
        store.session.set("http_timeout", "10h").unwrap();
        store.bucket.follow(|request| (request.method == "PUT").then_some(Fault::Stall));
        let error = thread::scope(|scope| {
            scope.spawn(|| {
                until(|| store.bucket.state().stalled >= parts);
                token.cancel();
            });
            store.session.with_cancel(&token).sql(LONG_FILE).and_then(|frame| frame.collect()).unwrap_err()
        });
        assert_eq!((error.kind(), store.bucket.state().stalled), (ErrorKind::Cancelled, parts));
        assert!(store.objects().is_empty());
    }
}

#[test]
fn writers_take_turns_and_one_that_has_lost_its_turn_commits_nothing() {
    let store = &Store::new();
    let append = |k| copy(&format!("SELECT {k} % 2 AS p, 1 AS v"), "FORMAT parquet, PARTITION_BY p, APPEND");
    thread::scope(|scope| (0..5).for_each(|k| _ = scope.spawn(move || store.run(&append(k)).unwrap())));
    assert_eq!(store.run("SELECT sum(v) FROM 's3://b/t'").unwrap(), "5");

    // The lock is seen to be free, and to be gone when the files have arrived.
    store.bucket.follow(|request| (request.key == LOCK && request.method == "GET").then_some(Fault::Refuse(404)));
    store.fails(&append(0), "another writer has taken the folder over");
    assert_eq!(store.run("SELECT sum(v) FROM 's3://b/t'").unwrap(), "5");
}

#[test]
fn only_a_folder_of_the_same_kind_is_replaced_and_a_damaged_journal_is_an_error() {
    let (store, case) = (Store::new(), table_case(true, "parquet", "", TABLE));
    store.run(&case.write).unwrap();
    let before = store.objects();
    store.fails(&case.write, "OVERWRITE replaces it");
    store.fails(&array_case(true, 3, ", OVERWRITE").write, "is not a Zarr store");
    store.fails(&copy("SELECT 1", "FORMAT parquet"), "it is a folder");
    store.fails(&case.write.replace("b/t", "b/t/_querna.json"), "it is a file");
    store.fails("COPY (SELECT 1) TO 's3://b' (FORMAT csv)", "needs a name");
    assert_eq!(store.objects(), before);

    store.run(&copy("SELECT p, v + 1 AS v FROM 's3://b/t'", "FORMAT parquet, PARTITION_BY p, OVERWRITE")).unwrap();
    assert_eq!(store.run("SELECT sum(v) FROM 's3://b/t'").unwrap(), "621");
    let later = br#"{"version": 2, "writer": "a", "steps": []}"#;
    store.bucket.state().objects.insert("t/.querna-write/journal".into(), Arc::new(later.to_vec()));
    store.fails("FROM 's3://b/t'", "needs a later querna");
    store.fails(&case.repair, "needs a later querna");
}

#[test]
fn a_confined_session_writes_only_where_that_was_granted() {
    let store = Store::new();
    store.session.confine(Confinement::new().allow_url("s3://b/in").allow_writing_url("s3://b/out")).unwrap();
    store.bucket.follow(|request| {
        assert!(request.key.is_empty() || request.key.starts_with("out/"), "{}", request.key);
        None
    });
    for target in ["in/t", "out", "out2/t", "out/../t", "t"] {
        store.fails(&format!("COPY (SELECT 1 AS v) TO 's3://b/{target}' (FORMAT csv)"), "confined");
    }
    assert_eq!(store.bucket.state().requests, 0);
    store.run("COPY (SELECT 1 AS v) TO 's3://b/out/t.csv'").unwrap();
    store.run("COPY (SELECT 1 AS v, '../..' AS p) TO 's3://b/out/t' (FORMAT parquet, PARTITION_BY p)").unwrap();
    store.run("COPY (SELECT 1 AS v, 1 AS k) TO 's3://b/out/t.zarr' (DIMS (k))").unwrap();
    assert!(store.objects().keys().any(|key| key.starts_with("out/t/p=..%2F../")));
    store.fails("FROM 's3://b/out/t.csv'", "confined");
}

#[test]
fn an_array_that_is_replaced_after_its_chunks_were_listed_is_an_error() {
    // With fill the check comes before the chunks, and with none it travels beside them.
    for stored in [25, 40] {
        let store = Store::new();
        let cells = format!("SELECT range AS k, (range < {stored})::INTEGER AS v FROM range(40)");
        store.run(&format!("COPY ({cells}) TO 's3://b/t.zarr' (DIMS (k), CHUNKS (10), FILL_VALUE 0)")).unwrap();
        let sum = "SELECT sum(v) FROM read_zarr('s3://b/t.zarr', 'v')";
        assert_eq!(store.run(sum).unwrap(), stored.to_string());
        let mut is_listed = false;
        store.bucket.follow(move |request| {
            is_listed |= request.query.get("prefix").is_some_and(|prefix| prefix.contains("v/c/"));
            (is_listed && request.key.ends_with("v/zarr.json")).then_some(Fault::Refuse(404))
        });
        store.fails(sum, "changed while");
    }
}
