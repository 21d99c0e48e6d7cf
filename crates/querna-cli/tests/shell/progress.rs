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
