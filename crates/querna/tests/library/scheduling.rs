//! What the scheduler promises. The host's functions hold threads and count rows, so that nothing here is timed.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use querna::Session;
use querna::arrow::array::ArrayRef;
use querna::arrow::datatypes::DataType;
use querna::arrow::error::ArrowError;

use crate::rows;

/// Only a test that is about to fail waits this long.
const GIVE_UP: Duration = Duration::from_secs(60);

/// A count that threads can wait on.
#[derive(Clone, Default)]
struct Arrivals(Arc<(Mutex<usize>, Condvar)>);

impl Arrivals {
    fn arrive(&self) {
        *self.0.0.lock().unwrap() += 1;
        self.0.1.notify_all();
    }

    fn await_count(&self, count: usize) -> Result<(), ArrowError> {
        let (_count, wait) =
            self.0.1.wait_timeout_while(self.0.0.lock().unwrap(), GIVE_UP, |now| *now < count).unwrap();
        if wait.timed_out() { Err(ArrowError::ComputeError("nobody came".into())) } else { Ok(()) }
    }
}

fn session(threads: i64) -> Session {
    let session = Session::new();
    session.set("threads", threads).unwrap();
    session
}

/// Defines a function that gives its argument, after calling `effect` with the number of rows.
fn define(session: &Session, name: &str, effect: impl Fn(usize) -> Result<(), ArrowError> + Send + Sync + 'static) {
    let body = move |args: &[ArrayRef]| effect(args[0].len()).map(|()| args[0].clone());
    session.register_function(name, &[DataType::Int64], DataType::Int64, body).unwrap();
}

/// Defines `counted`, and gives the number of rows that it has met.
fn counter(session: &Session) -> Arc<AtomicUsize> {
    let count = Arc::new(AtomicUsize::new(0));
    let shared = count.clone();
    define(session, "counted", move |rows| {
        shared.fetch_add(rows, SeqCst);
        Ok(())
    });
    count
}

#[test]
fn a_short_query_ends_while_a_long_one_holds_every_thread() {
    let (session, held, released) = (session(3), Arrivals::default(), Arrivals::default());
    let (holding, release) = (held.clone(), released.clone());
    define(&session, "hold", move |_| {
        holding.arrive();
        release.await_count(1)
    });
    std::thread::scope(|scope| {
        let long = scope.spawn(|| rows(&session.sql("SELECT count(hold(range)) FROM range(2000000)").unwrap()));
        held.await_count(3).unwrap();
        let short = "SELECT count(*) FROM range(300000) a JOIN (SELECT DISTINCT range // 2 AS range FROM range(90000)) USING (range)";
        assert_eq!(rows(&session.sql(short).unwrap()), ["45000"]);
        released.arrive();
        assert_eq!(long.join().unwrap(), ["2000000"]);
    });
}

#[test]
fn independent_pipelines_run_at_once() {
    let (left, right) =
        ("SELECT max(left_side(range)) FROM range(12000)", "SELECT min(right_side(range)) FROM range(13000)");
    let cases = [
        (format!("{left} UNION ALL {right}"), vec!["11999", "0"]),
        (format!("FROM ({left}), ({right})"), vec!["11999 0"]),
    ];
    for (sql, expected) in cases {
        let (session, sides) = (session(4), [Arrivals::default(), Arrivals::default()]);
        for (own, name) in ["left_side", "right_side"].into_iter().enumerate() {
            let sides = sides.clone();
            define(&session, name, move |_| {
                sides[own].arrive();
                sides[1 - own].await_count(1)
            });
        }
        assert_eq!(rows(&session.sql(&sql).unwrap()), expected);
    }
}

#[test]
fn a_stream_runs_only_a_little_ahead_of_its_reader() {
    let session = session(4);
    let count = counter(&session);
    let mut stream = session.sql("SELECT counted(range) FROM range(1000000000000)").unwrap().stream().unwrap();
    let read: usize = (0..20).map(|_| stream.next_batch().unwrap().unwrap().num_rows()).sum();
    // This gives the helpers time to run away, if nothing holds them back.
    rows(&session.sql("SELECT count(DISTINCT range) FROM range(500000)").unwrap());
    drop(stream);
    assert!((read..read + 2_000_000).contains(&count.load(SeqCst)), "{count:?} rows for {read} that were read");
    assert_eq!(session.memory_used(), 0);
}

#[test]
fn an_empty_build_side_spares_the_probe_side() {
    let session = session(1);
    let count = counter(&session);
    let probe = "SELECT counted(range) % 1000 AS k, count(*) FROM range(1000000) GROUP BY k";
    let sql = format!("FROM ({probe}) WHERE k IN (SELECT range FROM range(9) WHERE sin(range) > 2)");
    assert!(rows(&session.sql(&sql).unwrap()).is_empty());
    assert_eq!(count.load(SeqCst), 0);
}

#[test]
fn the_schedule_does_not_choose_the_error() {
    let failing =
        "SELECT (CASE WHEN range % 700 = 699 THEN 'row ' || range ELSE '1' END)::INTEGER AS n FROM range(300000)";
    for seed in 0..8 {
        let session = session(7);
        session.set("batch_rows", 100).unwrap();
        session.set("schedule_seed", seed).unwrap();
        for sql in [failing.to_owned(), format!("SELECT sum(n) FROM ({failing})")] {
            let error = session.sql(&sql).unwrap().collect().unwrap_err().to_string();
            assert!(error.contains("'row 699'"), "seed {seed}: {error}");
        }
    }
}

#[test]
fn explain_shows_the_pipelines_and_runs_nothing() {
    let session = session(2);
    let count = counter(&session);
    let sql = "SELECT a.range % 3, count(*) FROM range(90000) a JOIN (SELECT counted(range) AS k FROM range(50)) ON a.range = k GROUP BY 1";
    let plan = session.sql(sql).unwrap().explain().unwrap();
    assert!(["pipeline 1", "pipeline 2 after 1", "pipeline 3 after 2"].iter().all(|it| plan.contains(it)), "{plan}");
    assert_eq!(count.load(SeqCst), 0);

    let report = rows(&session.sql(&format!("EXPLAIN ANALYZE {sql}")).unwrap()).join("\n");
    assert!(report.contains("ms of work, with a critical path of"), "{report}");
    assert_eq!(count.load(SeqCst), 50);
}
