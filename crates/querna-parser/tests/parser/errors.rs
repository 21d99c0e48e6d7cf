//! What errors say, and where they point.

use querna_parser::Problem;

use crate::parse;

#[test]
fn an_error_points_at_the_first_token_that_cannot_be_right() {
    for (marked, message) in [
        ("SELECT 1 +^", "expected an expression, found the end"),
        ("FROM (SELECT a FROM t WHERE a > 1 ^stray word) AS q", "expected the end of the query, found stray"),
        ("SELECT ((SELECT 'é' FROM ^) + 1)", "expected a table's name, found )"),
        ("SELECT f(1, (2 ^3))", "expected ), found 3"),
        ("SELECT a FROM t GROUP ^a", "expected BY, found a"),
        ("SELECT CASE WHEN a THEN b ^FROM t", "expected END, found FROM"),
        ("CREATE TABLE t (^desc TEXT)", "expected a name, found desc, which as a name needs double quotes"),
        ("SELECT 1, ^'open", "unterminated string"),
        ("SELECT 1; ^SELECT 2", "expected the end of the statement, found SELECT"),
        ("^SELEC 1", "expected a statement, found SELEC"),
    ] {
        let error = parse(&marked.replace('^', "")).unwrap_err();
        assert_eq!(error.to_string(), format!("syntax error: {message}"));
        assert_eq!(Some(error.span.range().start), marked.find('^'), "{marked}");
    }
}

#[test]
fn every_way_to_nest_is_bounded() {
    let repeated = [
        ("SELECT ", "(", "1"),
        ("SELECT ", "- ", "1"),
        ("SELECT ", "lambda x: ", "1"),
        ("SELECT ", "CASE ", "1"),
        ("SELECT ", "* REPLACE ", "1"),
        ("SELECT 1", " + 1", ""),
        ("SELECT 1", "!", ""),
        ("SELECT a", "[1].b", ""),
        ("SELECT a", ".b", ""),
        ("SELECT 1::", "SETOF ", "INT"),
        ("SELECT 1::INT", "[]", ""),
        ("FROM t", " JOIN t", ""),
        ("FROM t", " UNPIVOT (v FOR n IN (a))", ""),
        ("", "DESCRIBE ", "t"),
        ("", "EXPLAIN ", "FROM t"),
        ("", "PREPARE p AS ", "FROM t"),
        ("", "CREATE TABLE t AS ", "FROM t"),
    ];
    let check = move || {
        for (start, part, end) in repeated {
            let error = parse(&format!("{start}{}{end}", part.repeat(3000))).expect_err(part);
            assert!(matches!(*error.problem, Problem::TooLarge(..)), "{part}: {error}");
        }
    };
    std::thread::Builder::new().stack_size(32 << 20).spawn(check).unwrap().join().unwrap();
}
