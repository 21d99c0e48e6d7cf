//! Estimates of the share of rows that meet a condition.

use querna_expr::{Comparison, Expr, Op, Predicate, ranges};

use super::{Properties, filters};
use crate::Scan;

/// The share that meets a condition about which nothing is known.
const DEFAULT_SHARE: f64 = 0.25;
/// The share that matches a pattern, is NULL, or equals a value of a column whose values were not counted.
const RARE_SHARE: f64 = 0.05;

/// The share of a table's sample that passes the scan's filters.
pub(crate) fn sampled(scan: &Scan) -> Option<f64> {
    if scan.filters.is_empty() || scan.filters.iter().any(Expr::is_volatile) {
        return None;
    }
    let condition = Expr::all(scan.filters.iter().cloned());
    let used = scan.columns.iter().filter(|(_, symbol)| condition.symbols().any(|used| used == symbol));
    let (positions, symbols): (Vec<_>, Vec<_>) = used.cloned().unzip();
    let sample = scan.source.sample(&positions).ok().flatten().filter(|sample| sample.rows > 0)?;
    let passed = Predicate::new(&condition, &symbols).ok()?.test(&sample).ok()?.count_set_bits();
    // No hit in a sample is still a few in a large table.
    Some((passed as f64).max(0.5) / sample.rows as f64)
}

/// The share of rows that meet `condition`, judged by ranges and counts.
pub(crate) fn guess(condition: &Expr, properties: &Properties) -> f64 {
    match (&condition.op, &condition.args[..]) {
        (Op::Literal(value), _) => f64::from(value.as_bool() == Some(true)),
        (Op::And, terms) => terms.iter().map(|term| guess(term, properties)).product(),
        (Op::Or, terms) => 1.0 - terms.iter().map(|term| 1.0 - guess(term, properties)).product::<f64>(),
        (Op::Not, [term]) => (1.0 - guess(term, properties)).max(RARE_SHARE),
        (Op::IsNull, _) => RARE_SHARE,
        (Op::InList(values), [value]) => (values.len() as f64 * one_value(value, properties)).min(1.0),
        (Op::Compare(Comparison::Equal | Comparison::NotDistinct), [a, b]) => equality(a, b, properties),
        (Op::Compare(Comparison::NotEqual | Comparison::Distinct), [a, b]) => {
            (1.0 - equality(a, b, properties)).max(0.5)
        }
        (Op::Compare(_), [a, b]) if a.as_literal().is_none() && b.as_literal().is_none() => 0.5,
        (Op::Compare(_), _) => interval(condition, properties).unwrap_or(DEFAULT_SHARE),
        (Op::Call(_), _) => RARE_SHARE,
        _ => 0.5,
    }
}

fn equality(a: &Expr, b: &Expr, properties: &Properties) -> f64 {
    one_value(a, properties).min(one_value(b, properties))
}

/// The share of rows that hold any one value of `expr`.
fn one_value(expr: &Expr, properties: &Properties) -> f64 {
    let column = properties.of_expr(expr);
    let known = &column.statistics;
    let counted = known.distinct.is_some() || known.range.is_some() || known.dictionary.is_some();
    match (counted, &expr.op) {
        (false, _) => RARE_SHARE,
        // A function of text, such as a prefix, mostly has far fewer values than its argument.
        (true, Op::Call(_)) if known.range.is_none() => RARE_SHARE.max(1.0 / column.domain()),
        (true, _) => 1.0 / column.domain(),
    }
}

fn interval(condition: &Expr, properties: &Properties) -> Option<f64> {
    let (symbol, allowed) = filters::allowed_range(condition)?;
    let range = properties.statistics(symbol)?.range.as_ref()?;
    // A range that reaches the end of its type was not measured, and says nothing of where the values lie.
    let all = symbol.data_type().stored_range()?;
    (range.start() > all.start() && range.end() < all.end())
        .then(|| ranges::width(&ranges::clamp(&allowed, range)) / ranges::width(range))
}
