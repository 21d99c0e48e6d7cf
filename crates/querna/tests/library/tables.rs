//! Keys, transactions and schemas, where SQL alone cannot show them.

use std::collections::BTreeMap;

use querna::{Confinement, ErrorKind, Session};

use crate::{rows, sorted_rows};

fn query(session: &Session, sql: &str) -> Vec<String> {
    rows(&session.sql(sql).unwrap())
}

/// Few keys come, go and change often, so that the index merges its runs, meets stale entries and is built anew.
#[test]
fn a_key_agrees_with_a_map() {
    let (session, mut random, mut model) = (Session::new(), fastrand::Rng::with_seed(7), BTreeMap::new());
    session.sql("CREATE TABLE t (a TEXT, b INT, step INT, PRIMARY KEY (a, b))").unwrap();
    let mut before_begin = None;
    for step in 0..400 {
        let [key, other] = [(); 2].map(|()| (random.u8(..4), random.u8(..6)));
        let (values, is_it) = (format!("'{}', {}", key.0, key.1), format!("a = '{}' AND b = {}", key.0, key.1));
        let run = |sql: String| session.sql(&sql).map(drop).map_err(|error| error.kind());
        match random.u8(..8) {
            0 | 1 if model.contains_key(&key) && before_begin.is_none() => {
                assert_eq!(run(format!("INSERT INTO t VALUES ({values}, 0)")), Err(ErrorKind::Value));
            }
            0..=2 => {
                run(format!("INSERT OR REPLACE INTO t VALUES ({values}, {step})")).unwrap();
                model.insert(key, step);
            }
            3 | 4 => {
                run(format!("DELETE FROM t WHERE {is_it}")).unwrap();
                model.remove(&key);
            }
            5 | 6 if before_begin.is_none() => {
                let clashes = key != other && model.contains_key(&key) && model.contains_key(&other);
                let outcome = run(format!("UPDATE t SET a = '{}', b = {} WHERE {is_it}", other.0, other.1));
                assert_eq!(outcome.is_err(), clashes, "step {step}");
                if let Some(value) = (!clashes).then(|| model.remove(&key)).flatten() {
                    model.insert(other, value);
                }
            }
            _ => match before_begin.take() {
                None => before_begin = run("BEGIN".into()).map(|()| model.clone()).ok(),
                Some(_) if random.bool() => run("COMMIT".into()).unwrap(),
                Some(before) => model = run("ROLLBACK".into()).map(|()| before).unwrap(),
            },
        }
        let expected = Vec::from_iter(model.get(&key).map(ToString::to_string));
        assert_eq!(query(&session, &format!("SELECT step FROM t WHERE {is_it}")), expected, "step {step}");
    }
    let expected: Vec<_> = model.iter().map(|((a, b), step)| format!("{a} {b} {step}")).collect();
    assert_eq!(sorted_rows(&session.sql("FROM t").unwrap()), expected);
}

#[test]
fn a_scattered_key_leads_to_its_chunk() {
    let session = Session::new();
    let load = "CREATE TABLE t (id BIGINT PRIMARY KEY, n INT); INSERT INTO t SELECT range * 7919 % 100003, 0 FROM range(100003)";
    session.sql(load).unwrap();
    for lookup in ["FROM t WHERE id = 50000", "FROM (VALUES (50000)) v(id) LEFT JOIN t USING (id)"] {
        let plan = query(&session, &format!("EXPLAIN ANALYZE {lookup}")).join("\n");
        assert!(plan.contains("chunks read: 1;"), "{plan}");
    }
}

#[test]
fn one_of_the_threads_that_insert_a_key_succeeds() {
    let session = Session::new();
    session.sql("CREATE TABLE t (id INT PRIMARY KEY)").unwrap();
    let insert_all = || (0..30).filter(|id| session.sql(&format!("INSERT INTO t VALUES ({id})")).is_ok()).count();
    let inserted = std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(insert_all)).map(|it| it.join().unwrap()));
    assert_eq!((inserted.iter().sum::<usize>(), query(&session, "SELECT count(*) FROM t")), (30, vec!["30".into()]));
}

#[test]
fn threads_that_upsert_a_key_lose_no_count() {
    let session = Session::new();
    session.sql("CREATE TABLE t (id INT PRIMARY KEY, n INT)").unwrap();
    let count = || {
        for id in 0..30 {
            let upsert = format!("INSERT INTO t VALUES ({id}, 1) ON CONFLICT DO UPDATE SET n = n + 1");
            while let Err(error) = session.sql(&upsert) {
                assert_eq!(error.kind(), ErrorKind::Conflict, "{error}");
            }
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(count))));
    assert_eq!(query(&session, "SELECT count(*), min(n), max(n) FROM t"), ["30 4 4"]);
}

#[test]
fn a_failed_change_costs_the_transaction_and_a_failed_query_does_not() {
    let session = Session::new();
    session.sql("CREATE TABLE t (id INT NOT NULL); BEGIN; INSERT INTO t VALUES (1)").unwrap();
    assert!(session.sql("SELECT nothing FROM t").is_err());
    session.sql("COMMIT; BEGIN; INSERT INTO t VALUES (2)").unwrap();
    assert!(session.sql("INSERT INTO t VALUES (NULL)").is_err());
    assert!(session.sql("COMMIT").unwrap_err().to_string().contains("rolled back"));
    assert_eq!(query(&session, "FROM t"), ["1"]);
}

#[test]
fn the_host_names_tables_as_sql_does() {
    let session = Session::new();
    session.sql("CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 1; CREATE TEMP TABLE u AS SELECT 2").unwrap();
    session.sql("SELECT 3").unwrap().create_table("u").unwrap();
    session.sql("SELECT 4").unwrap().create_view("x.y").unwrap();
    assert_eq!(session.table_names(), ["s.t", "u", "x.y"]);
    assert_eq!(
        session.table_names().iter().flat_map(|it| rows(&session.table(it).unwrap())).collect::<String>(),
        "134"
    );
    assert_eq!(query(&session, "FROM x.y"), ["4"]);
}

#[test]
fn a_confined_session_changes_nothing_that_others_see() {
    let session = Session::new();
    session.sql("CREATE SEQUENCE s; CREATE TABLE t (a INT); PREPARE p AS DELETE FROM t").unwrap();
    session.confine(Confinement::new()).unwrap();
    for sql in ["BEGIN", "SET VARIABLE v = 1", "USE main", "DEALLOCATE p", "EXECUTE p", "CREATE MACRO m() AS 1"] {
        assert_eq!(session.sql(sql).unwrap_err().kind(), ErrorKind::Denied, "{sql}");
    }
    assert!(session.sql("SELECT nextval('s')").unwrap_err().to_string().contains("may not"));
    assert_eq!(session.sql("COPY t FROM 'Cargo.toml' (FORMAT csv)").unwrap_err().kind(), ErrorKind::Io);
}

#[test]
fn a_large_table_of_the_host_gets_its_zones_from_the_second_query_on() {
    let session = Session::new();
    let rows = session.sql("SELECT range AS id, nullif(range % 4, 3) AS kind FROM range(2200000)").unwrap();
    session.register("t", rows.collect().unwrap()).unwrap();
    session.register("same", rows.collect().unwrap()).unwrap();
    let totals = |table| format!("SELECT kind, count(*) FROM {table} WHERE id < 1000 GROUP BY kind ORDER BY kind");
    for is_first in [true, false] {
        assert_eq!(query(&session, &totals("t")), ["0 250", "1 250", "2 250", "NULL 250"]);
        let plan = query(&session, &format!("EXPLAIN ANALYZE {}", totals("same"))).concat();
        assert_eq!(plan.contains("chunks pruned: 0"), is_first, "{plan}");
    }
}
