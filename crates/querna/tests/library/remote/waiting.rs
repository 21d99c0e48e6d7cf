//! A read that waits for a server holds no thread.

use std::collections::HashSet;
use std::sync::{Arc, Condvar, Mutex, OnceLock, mpsc};
use std::task::{Wake, Waker};
use std::thread;
use std::time::Duration;

use arrow::array::ArrayRef;
use querna_arrays::ArrayFormat;
use querna_expr::{Symbol, types};
use querna_source::{Morsels, Options, ScanRequest, Source};
use querna_storage::Format;

use super::Site;
use super::server::Answer;

/// Only a test that has failed waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

struct Bell(mpsc::Sender<()>);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        _ = self.0.send(());
    }
}

/// Has the server answer nothing until the result is set.
fn stall(site: &Site) -> Arc<OnceLock<()>> {
    let gate = Arc::new(OnceLock::new());
    let own = gate.clone();
    site.server.follow(move |_| {
        own.wait();
        Answer::Serve
    });
    gate
}

fn scan_of_v(table: Arc<dyn Source>) -> Arc<dyn Morsels> {
    let schema = table.schema();
    let (column, field) = schema.column_with_name("v").unwrap();
    let columns = vec![(column, Symbol::of(field))];
    let request = ScanRequest {
        columns,
        filters: Vec::new(),
        limit: None,
        weighted: false,
        usage: None,
        batch_rows: 4096,
        threads: 2,
    };
    table.scan(request).unwrap()
}

fn sum(morsels: &Arc<dyn Morsels>) -> i64 {
    let mut sum = 0;
    for morsel in 0..morsels.count() {
        let mut cursor = morsels.clone().open(morsel).unwrap();
        while cursor.advance().unwrap().is_some() {
            sum += types::values::<i64>(&cursor.read(0, None).unwrap().to_array().unwrap()).iter().sum::<i64>();
        }
    }
    sum
}

#[test]
fn a_morsel_is_woken_when_its_bytes_have_come_and_then_asks_for_no_more() {
    let site = Site::new();
    let expected: i64 = (0..200_000).map(|k| k * k % 1_000_003).sum();
    let grid = "(DIMS (k), CHUNKS (20000))";
    let files = [
        ("t.parquet", "(ROW_GROUP_SIZE 50000)"),
        ("t.csv", ""),
        ("t.csv.gz", ""),
        ("t.json", ""),
        ("t.arrow", ""),
        ("t.zarr", grid),
        ("t.h5", grid),
    ];
    for (name, options) in files {
        site.server.follow(|_| Answer::Serve);
        // Finding the columns of a text fetches its first megabytes.
        let padding = if name.ends_with("csv") { ", repeat('x', 60) AS padding" } else { "" };
        let rows = format!("SELECT range AS k, range * range % 1000003 AS v {padding} FROM range(200000)");
        site.rows(&format!("COPY ({rows}) TO '$dir/{name}' {options}"));
        let url = [site.expand(&format!("$url/{name}"))];
        let morsels = scan_of_v(match Format::from_path(name) {
            Some(format) => format.read(&url, Options::new()).unwrap(),
            None => ArrayFormat::from_path(name).unwrap().read(&url, None, Options::new()).unwrap(),
        });

        let (gate, (bell, rings)) = (stall(&site), mpsc::channel());
        let waker = Waker::from(Arc::new(Bell(bell)));
        let is_waiting =
            || (0..morsels.count()).filter(|&morsel| morsels.poll(morsel, &waker).is_pending()).count() > 0;
        // The short texts are at hand.
        assert!(is_waiting() || name.contains("json") || name.contains("gz"), "{name}");
        gate.set(()).unwrap();
        while is_waiting() {
            rings.recv_timeout(PATIENCE).unwrap();
        }
        site.server.follow(|_| Answer::Refuse(403));
        assert_eq!(sum(&morsels), expected, "{name}");
    }
}

/// Registers `meet(x)`, which returns once two threads have called it.
fn register_meeting(site: &Site) {
    let (callers, arrival) = (Mutex::new(HashSet::new()), Condvar::new());
    let meet = move |arguments: &[ArrayRef]| {
        callers.lock().unwrap().insert(thread::current().id());
        arrival.notify_all();
        let waited = arrival.wait_timeout_while(callers.lock().unwrap(), PATIENCE, |callers| callers.len() < 2);
        assert!(!waited.unwrap().1.timed_out(), "no other thread is free");
        Ok(arguments[0].clone())
    };
    site.session.register_function("meet", &["BIGINT"], "BIGINT", meet).unwrap();
}

#[test]
fn a_query_has_every_thread_beside_one_whose_server_stalls() {
    for (name, options) in [("t.parquet", "(ROW_GROUP_SIZE 100000)"), ("t.zarr", "(DIMS (k), CHUNKS (50000))")] {
        let site = Site::new();
        site.rows(&format!("COPY (SELECT range AS k, range AS v FROM range(400000)) TO '$dir/{name}' {options}"));
        register_meeting(&site);

        let (gate, (bell, rings)) = (Arc::new(OnceLock::new()), mpsc::channel());
        let own = gate.clone();
        site.server.follow(move |request| {
            let is_long = |range: &String| {
                let (first, last) = range.trim_start_matches("bytes=").split_once('-')?;
                Some(last.parse::<u64>().ok()? - first.parse::<u64>().ok()? > 200_000)
            };
            if request.target.contains("/v/c/") || request.range.as_ref().and_then(is_long) == Some(true) {
                _ = bell.send(());
                own.wait();
            }
            Answer::Serve
        });
        thread::scope(|scope| {
            let stalled = scope.spawn(|| site.rows(&format!("SELECT sum(v) FROM '$url/{name}'")));
            rings.recv_timeout(PATIENCE).unwrap();
            let beside = scope.spawn(|| site.rows("SELECT count(meet(range)) FROM range(1000000)")).join();
            gate.set(()).unwrap();
            assert_eq!(beside.unwrap(), ["1000000"], "{name}");
            assert_eq!(stalled.join().unwrap(), ["79999800000"], "{name}");
        });
    }
}
