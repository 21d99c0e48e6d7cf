//! Statements that are too large are refused, and large ones work, both on a small stack.

use querna::{ErrorKind, Session, col, lit};

use crate::rows;

fn on_small_stack(work: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(512 << 10).spawn(work).unwrap().join().unwrap();
}

fn list(count: usize, item: impl Fn(usize) -> String, separator: &str) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

fn nest(open: &str, middle: &str, close: &str, depth: usize) -> String {
    format!("{}{middle}{}", open.repeat(depth), close.repeat(depth))
}

#[test]
fn what_is_too_deep_is_refused() {
    on_small_stack(|| {
        let doubling = list(40, |n| format!("a{n} + a{n} AS a{}", n + 1), ", ");
        let deepening = list(300, |n| format!("a{n}{} AS a{}", " + x".repeat(20), n + 1), ", ");
        for sql in [
            format!("SELECT {}", nest("(", "1", ")", 100_000)),
            format!("SELECT {}", "(".repeat(100_000)),
            format!("SELECT {}", nest("[", "1", "]", 1000)),
            nest("SELECT * FROM (", "SELECT 1", ")", 1000),
            format!("SELECT {}", nest("CASE WHEN true THEN ", "1", " END", 1000)),
            format!("SELECT {}true", "NOT ".repeat(10_000)),
            format!("SELECT {}1", "- ".repeat(10_000)),
            format!("SELECT 1{}", " + 1".repeat(20_000)),
            format!("SELECT 1{}", " + 1".repeat(100_000)),
            format!("SELECT 1{}", "::INT".repeat(20_000)),
            format!("SELECT 1{}", " IS NULL".repeat(20_000)),
            format!("SELECT [1]{}", "[1]".repeat(20_000)),
            format!("SELECT NULL::INT{}", "[]".repeat(20_000)),
            format!("SELECT 1{}", " EXCEPT SELECT 1".repeat(2000)),
            format!("SELECT 1 FROM {}", list(3000, |_| "range(1)".into(), ", ")),
            format!("SELECT x{} FROM range(1) x", " BETWEEN 0 AND 1".repeat(40)),
            format!("SELECT {doubling} FROM range(1) a0"),
            format!("SELECT {deepening} FROM range(1) a0, range(1) x"),
            format!("SELECT 1 FROM range(1) x GROUP BY CUBE ({})", list(70, |n| format!("x + {n}"), ", ")),
        ] {
            let error = Session::new().sql(&sql).and_then(|frame| frame.collect()).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::TooLarge, "{}: {error}", &sql[..40]);
        }
    });
}

#[test]
fn views_cannot_multiply_without_end() {
    let session = Session::new();
    session.sql("CREATE VIEW v0 AS SELECT 1").unwrap();
    let double = |n: usize| {
        format!("CREATE VIEW v{} AS {}", n + 1, list(30, |_| format!("TABLE v{n} UNION ALL SELECT 1"), " UNION "))
    };
    let error = (0..10).find_map(|n| session.sql(&double(n)).err()).unwrap();
    assert_eq!(error.kind(), ErrorKind::TooLarge, "{error}");
}

#[test]
fn what_is_only_large_works() {
    on_small_stack(|| {
        let join = list(50, |n| format!("JOIN range(3) t{n}(x) USING (x)"), " ");
        for (sql, expected) in [
            (format!("SELECT {}", nest("(", "1", ")", 190)), "1"),
            (nest("SELECT * FROM (", "SELECT 1", ")", 190), "1"),
            (format!("SELECT x{} FROM range(1) x", " + 1".repeat(490)), "490"),
            (
                format!("SELECT count(*) FROM range(9) x WHERE {}", list(2000, |n| format!("x = {}", 2 * n), " OR ")),
                "5",
            ),
            (
                format!("SELECT count(*) FROM range(9) x WHERE x IN ({})", list(20_000, |n| (2 * n).to_string(), ", ")),
                "5",
            ),
            // The column's name is the text of the whole chain.
            (format!("SELECT CASE WHEN {} THEN 1 ELSE 2 END", list(24_000, |_| "false".into(), " OR ")), "2"),
            (format!("SELECT count(*) FROM ({})", list(1000, |n| format!("SELECT {n}, 1"), " UNION ALL ")), "1000"),
            (format!("SELECT c4999 FROM (SELECT {})", list(5000, |n| format!("{n} AS c{n}"), ", ")), "4999"),
            (format!("SELECT count(*) FROM range(3) t(x) {join}"), "3"),
        ] {
            let frame = Session::new().sql(&sql).unwrap();
            assert_eq!(rows(&frame), [expected], "{}", &sql[..40]);
            assert_eq!(frame.stream().unwrap().count(), 1);
        }
    });
}

#[test]
fn dataframes_have_the_same_bounds() {
    on_small_stack(|| {
        let frame = Session::new().sql("FROM range(9) x").unwrap();
        let deep = (0..100_000).fold(col("x"), |sum, _| sum + col("x"));
        let wide = (0..100).fold(col("x"), |sum, _| sum.clone() + sum);
        for expr in [deep, wide] {
            assert!(frame.select([expr]).collect().unwrap_err().to_string().contains("too deep or too large"));
        }
        let any = (1..1000).fold(lit(false), |any, n| any.or(col("x").eq(lit(8 * n))));
        assert_eq!(rows(&frame.filter(any)), ["8"]);
    });
}

/// Cuts, repeats and swaps the words of valid statements. Each must bind or be refused, and never meet a bug.
#[test]
fn mangled_statements_give_ordinary_errors() {
    let statements = [
        "SELECT DISTINCT a , sum ( b ) FILTER ( WHERE b > 1 ) AS s FROM t GROUP BY ROLLUP ( a ) HAVING s > 0 ORDER BY 2 LIMIT 3",
        "WITH w ( x ) AS ( FROM t SELECT a ) FROM w FULL JOIN t ON x IN ( SELECT b FROM t ) UNION BY NAME VALUES ( 1 , 'é' )",
        "SELECT * EXCLUDE ( b ) , lag ( a , 1 ) OVER ( PARTITION BY b ORDER BY a ROWS 1 PRECEDING ) FROM t QUALIFY a > ALL ( SELECT 1 )",
        "SELECT ( a , b ) < ( 1 , 2 ) , [ a , 2 ] [ 1 ] , CASE a WHEN 1 THEN 2 END :: DECIMAL ( 4 , 1 ) FROM t USING SAMPLE 5 %",
        "FROM ( PIVOT t ON a IN ( 1 , 2 ) USING max ( b ) ) , LATERAL ( SELECT count ( * ) FROM ( DESCRIBE t ) WHERE EXISTS ( FROM t ) )",
    ]
    .map(|sql| sql.split(' ').collect::<Vec<_>>());
    let session = Session::new();
    session.sql("CREATE TABLE t AS SELECT range AS a, range % 2 AS b FROM range(4)").unwrap();
    let mut state = 1_u64;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % bound
    };
    for round in 0..4000 {
        let mut words = statements[round % statements.len()].clone();
        let (donor, place) = (&statements[below(statements.len())], below(words.len()));
        let start = below(donor.len());
        words.splice(place..(place + below(4)).min(words.len()), donor[start..].iter().copied().take(below(4)));
        let sql = words.join(" ");
        if let Err(error) = session.sql(&sql).and_then(|frame| frame.collect()) {
            assert_ne!(error.kind(), ErrorKind::Internal, "{sql}: {error}");
            assert!(error.place().is_none_or(|place| sql.get(place).is_some()), "{sql}");
        }
    }
}
