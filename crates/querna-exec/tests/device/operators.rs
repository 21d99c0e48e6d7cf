//! Under `cuda`, operators run on the device and give the CPU's answers.

use querna_cuda_testkit::{DriverCall, StandIn, StandInSettings};
use querna_exec::{Backend, Settings};

use crate::tables::{Kind, Tables};
use crate::{Database, assert_nothing_leaked, on_cpu};

const QUERIES: &[&str] = &[
    "SELECT id + 1, shop, note FROM t WHERE x > 3 AND (k IN (1, 7, NULL) OR note < 'note 2') AND price IS NOT NULL",
    "SELECT id + k, price * price, price - 1, x / k, k IS DISTINCT FROM id, NOT (shop = note) FROM t",
    "SELECT CASE WHEN k < 9 THEN x WHEN k < 30 THEN 1 END, coalesce(k, id), price::DOUBLE, 5 FROM t WHERE id > 3",
    "SELECT count(*), count(note), sum(k), sum(price), avg(x), min(price), max(wide) FROM t",
    "SELECT count(*), sum(x), min(k) FROM t WHERE x * x = 2",
    "SELECT shop, k, count(*), sum(price), avg(k), min(x), max(x) FROM t GROUP BY shop, k",
    "SELECT note, sum(wide) FROM t GROUP BY note",
    "SELECT wide, count(*) FILTER (WHERE x > 4), sum(k) FILTER (WHERE x < 4) FROM t GROUP BY wide HAVING count(*) > 11",
    "SELECT DISTINCT shop, x > 5 FROM t",
    "SELECT t.id, t.shop, u.note, u.shop FROM t JOIN u ON t.k = u.k",
    "SELECT t.id, u.id FROM t JOIN u ON t.shop = u.shop AND t.wide = u.wide AND t.x < u.x",
    "SELECT t.id, u.shop, u.price FROM t LEFT JOIN u ON t.note = u.note",
    "SELECT u.id, t.shop FROM u LEFT JOIN t ON u.id = t.k",
    "SELECT id FROM t WHERE k IN (SELECT k FROM u)",
    "SELECT id FROM u WHERE id IN (SELECT k FROM t)",
    "SELECT id FROM t WHERE NOT EXISTS (FROM u WHERE u.wide = t.wide)",
    "SELECT t.id, u.shop, t.shop FROM t FULL JOIN u ON t.k = u.id AND t.x > u.x",
    "SELECT t.id, u.id FROM t LEFT JOIN u ON t.k = u.k AND t.x < u.x",
    "SELECT t.id, u.id FROM t JOIN u ON t.note IS NOT DISTINCT FROM u.note",
    "SELECT t.id, u.id FROM t JOIN u ON t.id * 9 < u.k",
    "SELECT id FROM t WHERE EXISTS (FROM u WHERE u.k = t.k AND u.x <> t.x)",
    "SELECT id FROM u WHERE NOT EXISTS (FROM t WHERE u.k = t.k AND u.x + 9 < t.x)",
    "SELECT id FROM u WHERE NOT EXISTS (FROM t WHERE u.id = t.k)",
    "SELECT id, k IN (SELECT k FROM u), k IN (SELECT id FROM u WHERE id < 9), k IN (SELECT k FROM u WHERE x * x = 2) FROM t",
    "SELECT id, x > ANY (SELECT x FROM u WHERE u.k = t.k) FROM t",
    "SELECT id, (SELECT shop FROM u WHERE u.note = t.note) FROM t",
    "SELECT shop, x, id FROM t ORDER BY shop DESC NULLS FIRST, x, id",
    "SELECT note, shop FROM t ORDER BY price DESC, id LIMIT 30 OFFSET 4",
    "SELECT substring(shop, 3), substring(note, 9 - k, 2), shop LIKE '%of _', note LIKE 'n%1%' FROM t",
    "SELECT k, sum(price) * 0.5 - 3, sum(price)::DOUBLE AS d FROM t GROUP BY k HAVING sum(price) > 20 ORDER BY d, k",
    "SELECT max(total), min(total), sum(total), count(DISTINCT total) FROM (SELECT sum(price) total FROM t GROUP BY k)",
    "SELECT k, count(DISTINCT shop), sum(DISTINCT x) FILTER (WHERE id > 99), count(note) FILTER (WHERE x > 2) FROM t GROUP BY k",
    "SELECT shop, median(x), median(x) FILTER (WHERE id < 9), stddev(x)::FLOAT, pow(corr(x, k), 2)::FLOAT FROM t GROUP BY shop",
    "SELECT median(x), stddev(x), corr(x, k), any_value(note), count(DISTINCT k) FROM t WHERE x * x = 2",
    "SELECT k, any_value(k + 1), any_value(note) FILTER (WHERE id < 60) FROM t GROUP BY k",
    "SELECT id, place FROM (SELECT id, row_number() OVER (PARTITION BY shop ORDER BY x DESC, id) place FROM t) WHERE place < 3",
    "SELECT zero, count(*) FROM (SELECT (x - 99) * 0 AS zero FROM t) GROUP BY zero",
    "SELECT k, min(x * 0), max(x - 5), sum((x - 99) * 0) FROM t GROUP BY k",
    "SELECT u.shop, count(*), sum(t.x * u.x) FROM t LEFT JOIN u ON t.k = u.k WHERE t.x > 1 GROUP BY u.shop",
];

fn assert_all_agree(tables: &Tables, settings: StandInSettings) {
    let stand_in = StandIn::take();
    stand_in.reset(settings);
    let database = Database::new(Backend::Cuda, 2, tables);
    database.rows("SELECT 1").unwrap();
    for sql in QUERIES {
        let before = stand_in.counts().of(DriverCall::Launch);
        assert_eq!(database.rows(sql).unwrap(), on_cpu(tables, sql).unwrap(), "{sql}");
        assert!(stand_in.counts().of(DriverCall::Launch) > before, "{sql} launched nothing");
        let plan = database.query(sql).explain(true).unwrap();
        let may_be_on_cpu = |line: &str| ["Scan", "Project"].iter().any(|name| line.trim_start().starts_with(name));
        let mut on_cpu = plan.lines().filter(|line| line.contains("[cpu"));
        assert!(!plan.contains("ran again") && on_cpu.all(may_be_on_cpu), "{sql}\n{plan}");
    }
    drop(database);
    assert_nothing_leaked(&stand_in);
}

#[test]
fn on_tables_that_stay_on_the_device() {
    assert_all_agree(&Tables::new(), StandInSettings::default());
}

#[test]
fn on_tables_that_pass_through_in_pieces() {
    // A piece is then 400 rows.
    let settings = StandInSettings { memory: 400 * 512, seed: 2, ..StandInSettings::default() };
    assert_all_agree(&Tables::new(), settings.clone());
    assert_all_agree(&Tables::posing(Kind::File, 700.0), settings);
}

#[test]
fn a_filter_a_join_and_a_group_by_stay_on_the_device() {
    let stand_in = StandIn::take();
    let database = Database::new(Backend::Cuda, 1, &Tables::new());
    let plan = database.query(QUERIES[QUERIES.len() - 1]).explain(false).unwrap();
    let from_aggregate = plan.lines().skip_while(|line| !line.contains("[cuda"));
    assert!(from_aggregate.clone().count() >= 4 && from_aggregate.clone().all(|line| line.contains("[cuda")), "{plan}");
    drop((database, stand_in));
}

#[test]
fn what_has_no_kernel_runs_on_the_cpu_between_device_operators() {
    let _stand_in = StandIn::take();
    let (tables, sql) = (Tables::new(), "SELECT n, count(*) FROM (SELECT bit_or(id) n FROM t GROUP BY k) GROUP BY n");
    let database = Database::new(Backend::Cuda, 1, &tables);
    assert_eq!(database.rows(sql).unwrap(), on_cpu(&tables, sql).unwrap());
    let line = database.explain("SELECT k, mode(x) FROM t GROUP BY k", "aggregate");
    assert!(line.contains("[cpu: no GPU kernel for"), "{line}");
}

#[test]
fn an_error_is_the_same_and_comes_only_where_the_cpu_meets_it() {
    let _stand_in = StandIn::take();
    let tables = Tables::new();
    let database = Database::new(Backend::Cuda, 1, &tables);
    for sql in [
        "SELECT sum(wide) FROM t",
        "SELECT shop, sum(wide * 16) FROM t GROUP BY shop",
        "SELECT wide * wide FROM t",
        "SELECT (SELECT id FROM u WHERE u.k = t.k) FROM t",
    ] {
        assert_eq!(database.rows(sql).unwrap_err().to_string(), on_cpu(&tables, sql).unwrap_err().to_string());
    }
    let guarded = "SELECT CASE WHEN wide = 0 THEN wide * wide END FROM t";
    assert_eq!(database.rows(guarded).unwrap(), on_cpu(&tables, guarded).unwrap());
}

#[test]
fn columns_stay_between_queries_and_leave_with_their_table() {
    let stand_in = StandIn::take();
    let mut database = Database::new(Backend::Cuda, 1, &Tables::new());
    let sql = "SELECT shop, sum(x) FROM t GROUP BY shop";
    assert!(database.explain(sql, "scan").contains("will stay on the GPU"));
    database.rows(sql).unwrap();
    assert!(database.explain(sql, "scan").contains("are on the GPU"));
    assert!(stand_in.counts().live_bytes >= 700 * 12);

    // A change of settings makes a new engine.
    let settings = Settings { threads: 2, ..database.engine.settings().clone() };
    database.engine = database.engine.with_settings(settings).unwrap();
    assert!(database.explain(sql, "scan").contains("are on the GPU"));
    database.tables = Tables::new();
    assert_eq!(stand_in.counts().live_bytes, 0);
}

#[test]
fn the_cache_keeps_to_half_of_the_device_and_drops_what_was_used_longest_ago() {
    let stand_in = StandIn::take();
    stand_in.reset(StandInSettings { memory: 30_000, ..StandInSettings::default() });
    let database = Database::new(Backend::Cuda, 1, &Tables::new());
    let greatest = |column| format!("SELECT max({column} + 0) FROM t");
    // Each column takes 6,300 bytes, so two fit.
    for column in ["x", "wide", "x", "price"] {
        database.rows(&greatest(column)).unwrap();
        assert!(stand_in.counts().live_bytes <= 15_000);
    }
    let is_held = |column| database.explain(&greatest(column), "scan").contains("are on the GPU");
    assert_eq!(["x", "wide", "price"].map(is_held), [true, false, true]);
}

#[test]
fn sorted_keys_are_reduced_as_runs_and_others_through_the_set() {
    let stand_in = StandIn::take();
    let database = Database::new(Backend::Cuda, 1, &Tables::new());
    for (sql, kernel) in [
        ("SELECT id > 99, sum(x) FROM t GROUP BY 1", "run_starts"),
        ("SELECT wide, sum(x) FROM t GROUP BY 1", "claim_hashed"),
    ] {
        database.rows("SELECT 1").unwrap();
        stand_in.reset(StandInSettings::default());
        assert_eq!(database.rows(sql).unwrap(), on_cpu(&database.tables, sql).unwrap());
        assert!(stand_in.has_launched(kernel), "{sql}");
        assert_eq!(stand_in.has_launched("accumulate"), kernel == "claim_hashed", "{sql}");
    }
}

#[test]
fn an_idle_device_gives_back_its_working_memory_and_keeps_its_columns() {
    let stand_in = StandIn::take();
    let database = Database::new(Backend::Cuda, 1, &Tables::new());
    database.rows("SELECT shop, sum(x) FROM t GROUP BY shop").unwrap();
    let is_trimmed = |_| {
        std::thread::sleep(std::time::Duration::from_millis(50));
        let counts = stand_in.counts();
        counts.pool_bytes == counts.live_bytes && counts.live_bytes > 0
    };
    assert!((0..2000).any(is_trimmed));
}

#[test]
fn an_extreme_that_is_zero_has_the_sign_that_the_cpu_gives_it() {
    let (_stand_in, tables) = (StandIn::take(), Tables::new());
    let database = Database::new(Backend::Cuda, 1, &tables);
    for sql in ["SELECT k, min((x - 5) * 0), max((x - 5) * 0) FROM t GROUP BY k", "SELECT max((x - 5) * 0) FROM t"] {
        assert_eq!(database.rows(sql).unwrap(), on_cpu(&tables, sql).unwrap(), "{sql}");
    }
}

#[test]
fn a_join_that_would_test_too_many_pairs_is_left_to_the_cpu() {
    let (_stand_in, tables) = (StandIn::take(), Tables::new());
    let database = Database::new(Backend::Cuda, 1, &tables);
    let sql =
        "WITH twice AS (FROM t UNION ALL FROM t) SELECT a.id, b.id FROM twice a JOIN twice b ON a.id > b.id + 690";
    assert_eq!(database.rows(sql).unwrap(), on_cpu(&tables, sql).unwrap());
    let plan = database.query(sql).explain(true).unwrap();
    assert!(
        plan.contains("ran again on the cpu, after: the CUDA backend does not support a join that tests"),
        "{plan}"
    );
}
