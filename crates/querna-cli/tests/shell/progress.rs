//! The figure behind the progress bar.

#[test]
fn progress_rises_while_a_query_runs() {
    let session = querna::Session::new();
    session.set("threads", 1).unwrap();
    let stream = session.sql("FROM range(5000000)").unwrap().stream().unwrap();
    let shares: Vec<_> = stream.map(|_| session.progress().unwrap()).collect();
    assert!(shares.is_sorted() && shares[0] == 0.0 && (0.5..=1.0).contains(shares.last().unwrap()), "{shares:?}");
    assert_eq!(session.progress(), None);
}

#[test]
fn progress_rises_while_all_rows_are_summarized() {
    let session = querna::Session::new();
    session.set("threads", 1).unwrap();
    // The table is one morsel, so all progress comes from the statistics that need every row.
    session.sql("CREATE TABLE t AS SELECT random() AS a, random() AS b, random() AS c FROM range(100000)").unwrap();
    let mut shares = std::collections::BTreeSet::new();
    std::thread::scope(|scope| {
        // The watcher may get no turn during one run.
        for _ in 0..50 {
            let query = scope.spawn(|| session.sql("SUMMARIZE t").unwrap().collect().unwrap());
            while !query.is_finished() {
                shares.extend(session.progress().filter(|share| *share > 0.5).map(f64::to_bits));
            }
            if shares.len() > 2 {
                break;
            }
        }
    });
    assert!(shares.len() > 2, "{shares:?}");
}
