//! How operators group. The brackets are those of DuckDB's names for the same expressions.

use querna_parser::tree::{ExprKind, ParsedExpr, ValueTest};
use querna_parser::{Context, parse_expr};

/// The expression with brackets around each operator and its operands.
fn grouped(sql: &str, expr: &ParsedExpr) -> String {
    let operands: Vec<&ParsedExpr> = match &expr.kind {
        ExprKind::Binary(left, _, right) | ExprKind::AtTimeZone(left, right) => vec![left, right],
        ExprKind::Prefix(_, value) | ExprKind::Not(value) | ExprKind::Collate(value, _) => vec![value],
        ExprKind::Cast { value, .. } => vec![value],
        ExprKind::And(terms) | ExprKind::Or(terms) => terms.iter().collect(),
        ExprKind::Test { value, test, .. } => match &**test {
            ValueTest::Between(low, high) => vec![value, low, high],
            ValueTest::IsDistinctFrom(other)
            | ValueTest::InValue(other)
            | ValueTest::Matches { pattern: other, .. } => {
                vec![value, other]
            }
            _ => vec![value],
        },
        _ => return sql[expr.span.range()].to_owned(),
    };
    let (mut text, mut position) = (String::new(), expr.span.range().start);
    for operand in operands {
        text.extend([&sql[position..operand.span.range().start], &grouped(sql, operand)]);
        position = operand.span.range().end;
    }
    format!("({text}{})", &sql[position..expr.span.range().end])
}

#[test]
fn operators_group_as_in_duckdb() {
    for expected in [
        "(a OR (b AND (NOT (c = d)) AND e) OR f)",
        "((a - b) - (c * (d ^ e)))",
        "((a ^ b) ** c)",
        "((- a) ^ (- (b::INT)))",
        "(a || (b & (c + d)))",
        "(((a = b) IS NULL) = c)",
        "(a IS DISTINCT FROM (b < c))",
        "((a BETWEEN (b || c) AND d) AND e)",
        "(a = (b LIKE (c || d)))",
        "((a IN b) = (NOT c))",
        "(a * (((- b) AT TIME ZONE c) COLLATE d))",
    ] {
        let sql = expected.replace(['(', ')'], "");
        assert_eq!(grouped(&sql, &parse_expr(&sql, Context::default()).unwrap().0), expected);
    }
}

#[test]
fn an_arrow_is_a_lambda_only_where_one_is_taken() {
    let context = Context { takes_lambda: |name| name == "each", ..Context::default() };
    for (sql, lambdas) in [("each(j -> 'a', x -> x > 1)", [false, true]), ("other(j, x -> 'a' > 1)", [false, false])] {
        let ExprKind::Call(call) = parse_expr(sql, context).unwrap().0.kind else { panic!("{sql}") };
        assert!(call.arguments.iter().map(|argument| matches!(argument.value.kind, ExprKind::Lambda(_))).eq(lambdas));
    }
}
