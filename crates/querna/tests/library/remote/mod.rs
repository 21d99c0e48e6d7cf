//! URLs, on a server that misbehaves. A remote file must read as it does from the disk. `tests/s3/` has real stores.

mod bucket;
mod daily;
mod guards;
mod quirks;
mod server;
mod waiting;
mod writing;

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use querna::{Error, Session};
use tempfile::TempDir;

use self::server::{Answer, Server};
use crate::{rows, sorted_rows};

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../querna-arrays/tests/data");

fn until(is_so: impl Fn() -> bool) {
    while !is_so() {
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// A session, and a served folder. In SQL, `$dir` stands for the folder and `$url` for the server.
struct Site {
    session: Session,
    folder: TempDir,
    server: Server,
}

impl Site {
    fn new() -> Self {
        let (session, folder) = (Session::new(), tempfile::tempdir().unwrap());
        let server = Server::new(folder.path());
        // The server's first folder is also a bucket, though one that cannot be listed.
        session.set("s3_endpoint", server.url.as_str()).unwrap();
        session.set("s3_credentials", "anonymous").unwrap();
        for cloud in ["gcs", "azure"] {
            session.set(&format!("{cloud}_endpoint"), server.url.as_str()).unwrap();
            session.set(&format!("{cloud}_credentials"), "anonymous").unwrap();
        }
        session.set("threads", 2).unwrap();
        fs::create_dir(folder.path().join("b")).unwrap();
        Self { session, folder, server }
    }

    fn expand(&self, sql: &str) -> String {
        sql.replace("$dir", self.folder.path().to_str().unwrap()).replace("$url", &self.server.url)
    }

    #[track_caller]
    fn rows(&self, sql: &str) -> Vec<String> {
        rows(&self.session.sql(&self.expand(sql)).unwrap())
    }

    #[track_caller]
    fn fails(&self, sql: &str, cause: &str) -> Error {
        let error = self.session.sql(&self.expand(sql)).and_then(|frame| frame.collect()).expect_err(sql);
        assert!(error.to_string().contains(cause), "{sql}: {error}");
        error
    }

    /// Writes the columns `k`, `v` and `s` in the format of a name.
    fn table(&self, name: &str, rows: usize, options: &str) {
        let table = format!("SELECT range AS k, range * 7 % 1000 AS v, md5(range::VARCHAR) AS s FROM range({rows})");
        self.rows(&format!("COPY ({table}) TO '$dir/{name}' {options}"));
    }

    /// An array of 40 chunks, of which the first 30 are stored, and whose sum is 300.
    fn array(&self, name: &str) {
        let cells = "SELECT range AS k, (range < 300)::INTEGER AS v FROM range(400)";
        self.rows(&format!("COPY ({cells}) TO '$dir/{name}' (DIMS (k), CHUNKS (10), FILL_VALUE 0)"));
    }
}

#[test]
fn tables_of_every_format_come_through_a_server_that_ignores_ranges_or_fails_at_first() {
    let site = Site::new();
    let names = ["b/t.parquet", "b/a b.csv", "b/t.csv.gz", "b/t.json", "b/t.arrow"];
    names.iter().for_each(|name| site.table(name, 3000, ""));
    let check = |root: &str| {
        for name in names {
            assert_eq!(
                site.rows(&format!("SELECT count(s), sum(k), sum(v) FROM '{root}/{name}'")),
                ["3000 4498500 1498500"]
            );
        }
    };
    check("$url");
    check("s3:/");
    check("s3a:/");
    site.server.follow(|_| Answer::Short(10_000));
    check("$url");
    check("s3:/");
    site.server.follow(|_| Answer::IgnoreRange);
    check("$url");
    site.server.follow(|_| Answer::ShiftRange);
    site.fails("FROM '$url/b/t.json'", "other bytes");
    site.fails("FROM 's3://b/t.json'", "other bytes");

    for failure in [Answer::Drop, Answer::Cut, Answer::Refuse(503)] {
        let tries = Mutex::new(HashMap::new());
        site.server.follow(move |request| {
            let is_first = tries.lock().unwrap().insert((request.target.clone(), request.range.clone()), ()).is_none();
            if is_first && request.target.ends_with("json") { failure.clone() } else { Answer::Serve }
        });
        check("$url");
    }
}

#[test]
fn every_sample_of_hdf5_netcdf_and_zarr_reads_as_from_the_disk() {
    let (session, server) = (Session::new(), Server::new(Path::new(SAMPLES)));
    let files = ["ramps_earliest.h5", "ramps_latest.h5", "types.h5", "cf.nc", "classic_1.nc", "classic_5.nc"];
    for file in files.into_iter().chain(["ramps_v2.zarr.zip", "ramps_v3.zarr.zip", "xarray_v3.zarr.zip"]) {
        let both = |sql: &str| {
            let read = |root: &str| {
                let frame = session.sql(&sql.replace('$', &format!("{root}/{file}")));
                frame.ok().filter(|frame| frame.collect().is_ok()).map(|frame| sorted_rows(&frame))
            };
            let local = read(SAMPLES);
            assert_eq!(read(&server.url), local, "{sql} on {file}");
            local
        };
        let reader = if file.ends_with("zip") { "read_zarr" } else { "read_hdf5" };
        let names = both("SELECT name FROM arrays('$')").unwrap();
        let read = names.iter().filter_map(|name| both(&format!("FROM {reader}('$', '{name}')")));
        assert!(2 * read.count() > names.len(), "{file}");
    }
}

#[test]
fn only_a_404_is_an_absent_chunk() {
    let site = Site::new();
    site.array("t.zarr");
    let sum = "SELECT sum(v), count(*) FROM read_zarr('$url/t.zarr', 'v')";
    assert_eq!(site.rows(sum), ["300 400"]);
    assert_eq!(site.rows("SELECT sum(v) FROM '$url/t.zarr/v' WHERE k BETWEEN 295 AND 305"), ["5"]);
    for (answer, cause) in
        [(Answer::Refuse(403), "403"), (Answer::Refuse(410), "410"), (Answer::Refuse(500), "5 attempts")]
    {
        site.server
            .follow(move |request| if request.target.ends_with("v/c/35") { answer.clone() } else { Answer::Serve });
        assert!(site.fails(sum, cause).to_string().contains("chunk [35]"));
    }
    site.fails("FROM '$url/missing.zarr'", "no Zarr store");
    site.fails("FROM '$url/*.csv'", "cannot list");
    site.fails("FROM 'ftp://b/t.csv'", "ftp:// is not supported");
}

#[test]
fn a_group_on_a_web_server_needs_consolidated_metadata() {
    let site = Site::new();
    site.array("t.zarr");
    let root = site.folder.path().join("t.zarr/zarr.json");
    fs::write(&root, r#"{"zarr_format": 3, "node_type": "group"}"#).unwrap();
    site.fails("FROM '$url/t.zarr'", "no consolidated metadata");
    // A name that has gone stale is no array of fill.
    let listed = r#""consolidated_metadata": {"kind": "inline", "metadata": {"k": {}, "v": {}, "gone": {}}}"#;
    fs::write(&root, format!(r#"{{"zarr_format": 3, "node_type": "group", {listed}}}"#)).unwrap();
    assert_eq!(site.rows("FROM '$url/t.zarr' WHERE k = 299"), ["299 1"]);
    assert_eq!(site.rows("SELECT chunks_stored FROM arrays('$url/t.zarr') WHERE name = 'v'"), ["NULL"]);
}

#[test]
fn two_threads_keep_many_requests_in_flight_and_fetch_only_what_is_needed() {
    let site = Site::new();
    site.array("t.zarr");
    site.server.follow(|request| match request.target.contains("v/c/") {
        true => Answer::Delay(Duration::from_millis(300)),
        false => Answer::Serve,
    });
    assert_eq!(site.rows("SELECT sum(v) FROM read_zarr('$url/t.zarr', 'v')"), ["300"]);
    assert!(site.server.waiting().1 >= 8);
    site.server.take();
    assert_eq!(site.rows("SELECT sum(v) FROM read_zarr('$url/t.zarr', 'v') WHERE k BETWEEN 15 AND 24"), ["10"]);
    assert_eq!(site.server.take().0.iter().filter(|request| request.target.contains("v/c/")).count(), 2);

    site.table("t.parquet", 40_000, "(ROW_GROUP_SIZE 10000)");
    assert_eq!(site.rows("SELECT sum(k), sum(v) FROM '$url/t.parquet' WHERE k >= 20000"), ["599990000 9990000"]);
    let ((requests, bytes), file) = (site.server.take(), fs::metadata(site.folder.path().join("t.parquet")).unwrap());
    // The two ends, and both columns of a row group together.
    assert!(requests.len() <= 4 && (bytes as u64) < file.len() / 3, "{bytes} bytes in {requests:?}");
}

#[test]
fn an_object_that_changes_is_an_error() {
    let site = Site::new();
    let path = site.folder.path().join("b/t.csv");
    for url in ["$url/b/t.csv", "s3://b/t.csv"] {
        let text = |digit: &str| format!("a\n{}", format!("{digit}\n").repeat(100_000));
        fs::write(&path, text("1")).unwrap();
        let changing = (path.clone(), text("2"));
        site.server.follow(move |request| {
            if !request.range.as_ref().unwrap().starts_with("0-") {
                fs::write(&changing.0, &changing.1).unwrap();
            }
            Answer::Serve
        });
        site.fails(&format!("SELECT sum(a) FROM '{url}'"), "changed while");
        assert_eq!(site.rows(&format!("SELECT sum(a) FROM '{url}'")), ["200000"]);
    }
    site.server.follow(|_| Answer::Serve);
    site.array("t.zarr");
    // A query asks for the array's metadata a last time as its scan starts.
    let sum = "CREATE OR REPLACE TABLE total AS SELECT sum(v) FROM read_zarr('$url/t.zarr', 'v')";
    site.server.take();
    site.rows(sum);
    let asks = site.server.take().0.iter().filter(|request| request.target.ends_with("v/zarr.json")).count();
    let (array, asks_left) = (site.folder.path().join("t.zarr/v"), std::sync::atomic::AtomicUsize::new(asks));
    site.server.follow(move |request| {
        if request.target.ends_with("v/zarr.json") && asks_left.fetch_sub(1, std::sync::atomic::Ordering::SeqCst) == 1 {
            fs::remove_dir_all(&array).unwrap();
        }
        Answer::Serve
    });
    site.fails(sum, "changed while");
}

#[test]
fn urls_can_be_read_inside_a_runtime_of_the_host() {
    let site = Site::new();
    site.table("t.csv", 10, "");
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    assert_eq!(runtime.block_on(async { site.rows("SELECT sum(k) FROM '$url/t.csv'") }), ["45"]);
}
