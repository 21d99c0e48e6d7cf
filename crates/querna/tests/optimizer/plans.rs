//! The plans that rewrites are meant to give.

use querna::Session;

fn session() -> Session {
    let session = Session::new();
    for table in [
        "shops AS SELECT range AS shop, 'shop ' || range AS title, range % 5 AS region FROM range(50)",
        "items AS SELECT range AS item, 'item ' || range AS label, range % 100 AS kind FROM range(1000)",
        "sales AS SELECT range % 1000 AS sold, range % 50 AS place, (range % 7)::INTEGER AS amount FROM range(20000)",
    ] {
        session.sql(&format!("CREATE TABLE {table}")).unwrap().collect().unwrap();
    }
    session
}

/// Checks that the plan has a line with each of these texts, in this order, and nothing of `absent`.
#[track_caller]
fn check(session: &Session, sql: &str, present: &[&str], absent: &[&str]) {
    let plan = session.sql(sql).unwrap().explain().unwrap();
    let mut lines = plan.lines();
    assert!(present.iter().all(|text| lines.any(|line| line.contains(text))), "expected {present:?} in\n{plan}");
    assert!(!absent.iter().any(|text| plan.contains(text)), "expected none of {absent:?} in\n{plan}");
}

#[test]
fn conditions_and_columns_reach_the_scans() {
    let session = session();
    check(
        &session,
        "SELECT label FROM (FROM items) WHERE kind > 2 * 3",
        &["[label, kind] where kind > 6"],
        &["Filter"],
    );
    let sql = "SELECT amount FROM sales JOIN items ON sold = item WHERE item < 9";
    check(&session, sql, &["where sold < 9", "where item < 9"], &["label"]);
    let sql = "FROM sales, items WHERE (sold = item AND kind = 1 AND amount = 2) OR (sold = item AND kind = 3 AND amount = 4)";
    check(&session, sql, &["on sold = item", "where amount IN (2, 4)", "where kind IN (1, 3)"], &[]);
    check(&session, "FROM sales FULL JOIN items ON sold = item WHERE kind > amount", &["Join inner"], &[]);
    check(&session, "SELECT amount FROM sales LEFT JOIN items ON sold = item", &[], &["Join"]);
}

#[test]
fn subqueries_become_plain_joins() {
    let session = session();
    check(&session, "FROM sales WHERE sold IN (SELECT item FROM items WHERE kind = 1)", &["Join semi"], &[]);
    check(&session, "FROM sales WHERE sold NOT IN (SELECT item FROM items)", &["Join anti"], &[]);
    check(
        &session,
        "FROM shops WHERE NOT EXISTS (FROM sales WHERE place = shop AND amount > region)",
        &["Join right anti"],
        &[],
    );
    let sql = "FROM items WHERE kind < (SELECT avg(amount) FROM sales WHERE sold = item)";
    check(&session, sql, &["Join inner", "by sold"], &["With"]);
    check(&session, "FROM items WHERE item IN (SELECT DISTINCT amount FROM sales)", &["semi"], &["Aggregate"]);
    check(&session, "FROM items WHERE EXISTS (FROM sales WHERE amount = 3)", &["Limit 1", "where amount = 3"], &[]);
    check(&session, "SELECT (SELECT label FROM items WHERE item = sold) FROM sales", &["Join left"], &[]);
}

#[test]
fn a_repeated_subplan_runs_once() {
    let session = session();
    let sold = |kind| format!("sales JOIN items ON sold = item WHERE kind = {kind}");
    let shares = |all| format!("SELECT place, sum(amount) / (SELECT sum(item) FROM {all}) FROM {} GROUP BY 1", sold(3));
    check(&session, &shares(sold(3)), &["With", "Join", "Reference", "Reference"], &[]);
    check(&session, &shares(sold(4)), &[], &["With"]);
    let drawn = shares(sold(3)).replace("kind = 3", "kind = 3 AND random() < amount");
    check(&session, &drawn, &["Filter random()", "Filter random()"], &[]);
    check(&session, &shares(sold(3)).replace("kind = 3", "kind <> 3"), &[], &["With"]);

    let best = |table| {
        let totals = format!("(SELECT category, sum(price) AS total FROM {table} GROUP BY 1)");
        format!("FROM {totals} WHERE total = (SELECT max(total) FROM {totals})")
    };
    let products = concat!(env!("CARGO_TARGET_TMPDIR"), "/repeated.parquet");
    session.sql(&format!("COPY (SELECT place AS category, amount AS price FROM sales) TO '{products}'")).unwrap();
    check(&session, &best(format!("'{products}'")), &["With", "Scan", "Reference", "Reference"], &[]);
    check(&session, &best(format!("read_parquet('{products}')")), &["With"], &[]);

    // The join's keys narrow both copies.
    let totals = "(SELECT sold, sum(amount) FROM sales GROUP BY 1)";
    let sql = format!("FROM items JOIN {totals} a ON item = a.sold JOIN {totals} b ON item = b.sold WHERE kind = 1");
    check(&session, &sql, &[], &["With"]);

    let totals = "(SELECT place, sold % 9, sum(amount) AS total FROM sales GROUP BY ALL)";
    let sql = format!("FROM {totals} JOIN (SELECT place, avg(total) AS usual FROM {totals} GROUP BY 1) USING (place)");
    check(&session, &sql, &["With", "Scan", "Reference", "Reference"], &[]);
}

#[test]
fn the_large_table_streams_past_the_small_ones() {
    let session = session();
    let sql = "FROM shops, items, sales WHERE sold = item AND place = shop";
    check(&session, sql, &["[sold, place, amount]", "Scan", "Scan"], &["cross"]);
    check(
        &session,
        "FROM shops LEFT JOIN sales ON place = shop",
        &["Join right", "[sold, place, amount]", "Scan"],
        &[],
    );
}

#[test]
fn a_join_that_only_filters_builds_only_keys() {
    let session = session();
    check(&session, "SELECT amount FROM sales JOIN items ON sold = item WHERE kind = 1", &["Join semi"], &[]);
    check(&session, "SELECT amount FROM sales JOIN items ON sold = kind", &["Join inner"], &[]);
}

#[test]
fn a_long_chain_has_no_cross_product() {
    let tables: Vec<_> = (0..50).map(|n| format!("items t{}", n * 7 % 50)).collect();
    let keys: Vec<_> = (1..50).map(|n| format!("t{n}.item = t{}.kind", n - 1)).collect();
    let sql = format!("SELECT count(*) FROM {} WHERE {}", tables.join(", "), keys.join(" AND "));
    check(&session(), &sql, &["Join"; 49], &["cross"]);
}

#[test]
fn only_the_first_rows_are_sorted() {
    let session = session();
    check(&session, "SELECT sold + 1 FROM sales ORDER BY amount LIMIT 3 OFFSET 2", &["Sort amount first 5"], &[]);
    let sql = "FROM (SELECT row_number() OVER (PARTITION BY place ORDER BY amount) AS n FROM sales) WHERE n < 3";
    check(&session, sql, &["order by amount first 2"], &[]);
}

#[test]
fn with_is_shared_only_if_it_is_dear() {
    let session = session();
    let totals = "WITH t AS (SELECT place, sum(amount) AS total FROM sales GROUP BY place)";
    check(&session, &format!("{totals} FROM t WHERE place = 3"), &["where place = 3"], &["With"]);
    check(&session, &format!("{totals} FROM t a JOIN t b USING (total)"), &["With", "Reference", "Reference"], &[]);
    check(&session, "WITH t AS (FROM items WHERE kind = 1) FROM t a JOIN t b USING (item)", &[], &["With"]);
}

#[test]
fn aggregations_do_less() {
    let session = session();
    let sql = "SELECT place, count(DISTINCT amount), count(sold) FROM sales GROUP BY place";
    check(&session, sql, &["by place", "[count(*)] by place, amount"], &[]);
    let sql = "SELECT item, label, median(amount) FROM sales JOIN items ON sold = item GROUP BY ALL";
    check(&session, sql, &["any_value(label)] by item "], &[]);
    let sql = "SELECT shop, count(amount) FROM shops LEFT JOIN sales ON place = shop GROUP BY shop";
    check(&session, sql, &["Join", "Aggregate [count(*)] by place"], &["by shop"]);
}

#[test]
fn a_shared_subquery_tests_what_all_its_readers_want() {
    let (session, totals) = (session(), "WITH t AS (SELECT place, sum(amount) AS total FROM sales GROUP BY place)");
    let both = format!("{totals} FROM t a JOIN t b USING (total) WHERE a.place = 1");
    check(&session, &format!("{both} AND b.place = 2"), &["With", "where place IN ("], &[]);
    check(&session, &both, &["With"], &["where"]);
}

#[test]
fn a_rollup_reads_its_rows_once() {
    let plan = session().sql("SELECT avg(sold) FROM sales GROUP BY CUBE (place, amount)").unwrap().explain().unwrap();
    assert_eq!(plan.matches("Scan").count(), 1, "{plan}");
}

#[test]
fn a_scalar_subquery_filters_the_scan() {
    let sql =
        "FROM sales JOIN items ON sold = item WHERE place = (SELECT shop FROM shops WHERE region = 2 AND shop < 5)";
    check(&session(), sql, &["on place = shop", "Join single", "where region = 2"], &["Filter"]);
}
