//! What a small query costs through a warm `Session`, from its text to its batches: alone, and beside long queries.

use std::time::{Duration, Instant};

use querna::{CancelToken, ErrorKind, Session};

const QUERIES: [(&str, &str); 4] = [
    ("constant", "SELECT 1"),
    ("filter", "SELECT id, name FROM items WHERE id = 42"),
    ("group-by", "SELECT kind, sum(id) FROM items WHERE id > 5 GROUP BY kind"),
    ("join and sort", "SELECT name, label FROM items JOIN kinds USING (kind) WHERE id > 5 ORDER BY name LIMIT 10"),
];

/// It takes about a millisecond, and has work for several threads.
const SHORT: &str = "SELECT range % 100 AS k, sum(range) FROM range(200000) GROUP BY k ORDER BY k";
const LONG_QUERIES: [(&str, &str); 4] = [
    ("a scan", "SELECT sum(sin(range)) FROM range(100000000000)"),
    ("a group-by", "SELECT count(DISTINCT range * 7919 % 20000003) FROM range(40000000)"),
    ("a sort", "SELECT sum(x) FROM (SELECT sin(range) AS x FROM range(20000000) ORDER BY x OFFSET 1)"),
    ("a join", "SELECT count(*) FROM range(20000000) a JOIN range(10000000) b ON a.range * 7919 = b.range * 104729"),
];

const RUNS: usize = 5000;

/// The median and the 99th percentile.
fn times(session: &Session, sql: &str, runs: usize, pause: Duration) -> querna::Result<[Duration; 2]> {
    let once = |_| {
        std::thread::sleep(pause);
        let began = Instant::now();
        session.sql(sql)?.collect().map(|_| began.elapsed())
    };
    let mut times: Vec<Duration> = (0..runs).map(once).collect::<querna::Result<_>>()?;
    times.sort();
    Ok([times[runs / 2], times[runs * 99 / 100]])
}

/// Times the short query while another thread runs `long` over and over.
fn times_beside(session: &Session, long: &str) -> querna::Result<[Duration; 2]> {
    let token = CancelToken::new();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let run = || session.with_cancel(&token).sql(long)?.collect();
            let error = std::iter::repeat_with(run).find_map(Result::err);
            assert_eq!(error.map(|error| error.kind()), Some(ErrorKind::Cancelled));
        });
        let times = times(session, SHORT, RUNS / 10, Duration::from_millis(5));
        token.cancel();
        times
    })
}

/// The mean time of a prepared lookup in a table of a million rows.
fn lookup_time(session: &Session) -> querna::Result<Duration> {
    session.execute("CREATE TABLE stock AS SELECT range AS id, range * 2 AS price FROM range(1000000)", ())?;
    let (lookup, began) = (session.prepare("SELECT price FROM stock WHERE id = ?")?, Instant::now());
    for id in (0..RUNS).map(|run| run * 199) {
        assert_eq!(lookup.query([id])?.value::<usize>()?, id * 2);
    }
    Ok(began.elapsed() / RUNS as u32)
}

fn main() -> querna::Result<()> {
    let session = Session::new();
    session.sql(
        "CREATE TABLE items AS SELECT range AS id, range % 3 AS kind, 'item ' || range AS name FROM range(100);
        CREATE TABLE kinds AS SELECT range AS kind, 'kind ' || range AS label FROM range(3)",
    )?;
    for (name, sql) in QUERIES {
        let [median, _] = times(&session, sql, RUNS, Duration::ZERO)?;
        println!("{name}: {median:.0?}, the median of {RUNS}");
    }
    println!("a prepared lookup: {:.0?}", lookup_time(&session)?);
    let [median, worst] = times(&session, SHORT, RUNS / 10, Duration::ZERO)?;
    println!("a short query alone: {median:.1?}, and {worst:.1?} at the 99th percentile");
    for (name, long) in LONG_QUERIES {
        let [median, worst] = times_beside(&session, long)?;
        println!("beside {name}: {median:.1?}, and {worst:.1?} at the 99th percentile");
    }
    Ok(())
}
