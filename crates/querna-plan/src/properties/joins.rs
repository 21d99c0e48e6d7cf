//! What holds of the rows of a join.

use querna_expr::{Expr, ranges};
use querna_source::ColumnStatistics;

use super::{ColumnProperties, Properties, selectivity};
use crate::{Join, JoinKey, JoinKind, NearestJoin};

/// An anti join is never assumed to drop more than this share: rows without a partner are what it is asked to find.
const MOST_MATCHED: f64 = 0.9;

/// Counts of distinct values are rough. Only a domain this many times another's is taken to be really wider.
const WIDER: f64 = 4.0;

/// Estimates for the two inputs of a join and its conditions.
pub(crate) struct Matches {
    /// How many pairs there are.
    pub pairs: f64,
    /// The share of left rows that have a pair.
    pub left: f64,
    /// The share of right rows that have a pair.
    pub right: f64,
}

impl Matches {
    pub fn estimate(left: &Properties, right: &Properties, keys: &[JoinKey], rest: &[Expr]) -> Self {
        let columns: Vec<_> = keys.iter().map(|key| [left.of_expr(&key.left), right.of_expr(&key.right)]).collect();
        let used = |[a, b]: &[ColumnProperties; 2]| {
            let domains = joined_domains(&[a, b]);
            let fewest = domains[0].min(domains[1]);
            in_use(domains[0], left.rows, fewest).max(in_use(domains[1], right.rows, fewest)).max(1.0)
        };
        let domains: Vec<_> = columns.iter().map(used).collect();
        let smallest_table = columns.iter().flatten().map(|column| column.origin_rows).fold(f64::MAX, f64::min);
        let domain = combined_domain(&domains, smallest_table);
        let residual: f64 =
            rest.iter().map(|condition| selectivity::guess(condition, &Properties::default())).product();
        // The share of the common values that one side still holds.
        let coverage = |side: usize, rows: f64| {
            let own = columns.iter().map(|pair| pair[side].domain()).product::<f64>();
            let origin = columns.iter().map(|pair| pair[side].origin_rows).fold(1.0, f64::max);
            let own = own.min(origin);
            (rows / own).min(1.0) * (own / domain).min(1.0) * residual.sqrt()
        };
        Self {
            pairs: left.rows * right.rows / domain * residual,
            left: coverage(1, right.rows),
            right: coverage(0, left.rows),
        }
    }

    /// How many rows a join of this kind gives.
    pub fn rows(&self, kind: &JoinKind, left: f64, right: f64) -> f64 {
        let unmatched = |rows: f64, matched: f64| rows * (1.0 - matched.min(MOST_MATCHED));
        let rows = match kind {
            JoinKind::Inner => self.pairs,
            JoinKind::Left => self.pairs.max(left),
            JoinKind::Right => self.pairs.max(right),
            JoinKind::Full => self.pairs.max(left).max(right),
            JoinKind::Semi => left * self.left,
            JoinKind::Anti => unmatched(left, self.left),
            JoinKind::RightSemi => right * self.right,
            JoinKind::RightAnti => unmatched(right, self.right),
            JoinKind::Single | JoinKind::Mark { .. } => left,
        };
        rows.clamp(1.0, 1e100)
    }
}

/// How many values each of some columns draws from, given that they are joined to each other.
///
/// A column that was not counted is taken for a foreign key, whose values lie as densely as the sparsest column's.
pub(crate) fn joined_domains(columns: &[&ColumnProperties]) -> Vec<f64> {
    let width = |column: &ColumnProperties| column.statistics.range.as_ref().map(ranges::width);
    let fewest = columns.iter().map(|column| column.domain()).fold(f64::MAX, f64::min);
    let density = columns.iter().filter_map(|column| Some(column.domain() / width(column)?)).fold(1.0, f64::min);
    let values = |column: &&ColumnProperties| match (column.statistics.distinct, width(column)) {
        (Some(_), _) => column.domain(),
        (None, Some(width)) => column.domain().min(width * density).max(fewest),
        (None, None) => fewest,
    };
    columns.iter().map(values).collect()
}

/// How many values a relation's rows are taken to draw from, when it is joined to columns that have only `fewest`.
///
/// A calendar covers centuries and the sales a few years, yet a filter on the calendar picks days that have sales.
pub(crate) fn in_use(domain: f64, rows: f64, fewest: f64) -> f64 {
    if domain > WIDER * fewest { domain.min(rows.max(fewest)) } else { domain }
}

/// One in how many pairs of rows agree in these two columns.
pub(crate) fn common_domain(a: &ColumnProperties, b: &ColumnProperties) -> f64 {
    joined_domains(&[a, b]).into_iter().fold(1.0, f64::max)
}

/// How many values a key of several columns draws from. Its parts are seldom independent: mostly, they are the key of
/// the smaller table.
pub(crate) fn combined_domain(domains: &[f64], smallest_table: f64) -> f64 {
    domains.iter().copied().fold(domains.iter().product::<f64>().min(smallest_table), f64::max).max(1.0)
}

pub(super) fn derive(join: &Join, mut left: Properties, mut right: Properties) -> Properties {
    let (keys, rest) = join.split_conditions();
    let rows = Matches::estimate(&left, &right, &keys, &rest).rows(&join.kind, left.rows, right.rows);
    let left_is_key = left.is_key(&keys.iter().map(|key| &key.left).collect::<Vec<_>>());
    let right_is_key = right.is_key(&keys.iter().map(|key| &key.right).collect::<Vec<_>>());

    let pads_left = matches!(join.kind, JoinKind::Right | JoinKind::Full);
    let pads_right = matches!(join.kind, JoinKind::Left | JoinKind::Full | JoinKind::Single);
    let (gives_left, gives_right) = (join.kind.outputs_left(), join.kind.outputs_right());
    let left_once = gives_left && (!gives_right || right_is_key || join.kind == JoinKind::Single);
    let right_once = gives_right && (!gives_left || left_is_key);
    for (side, padded, once) in [(&mut left, pads_left, left_once), (&mut right, pads_right, right_once)] {
        if padded || !once {
            side.forget_keys();
        }
        if padded {
            side.columns.values_mut().for_each(|column| column.statistics.never_null = false);
        }
    }

    // The columns of a side that does not come out stay in the map, where they do no harm.
    let mut properties = left;
    properties.rows = rows;
    properties.columns.extend(right.columns);
    properties.keys.extend(right.keys);
    match &join.kind {
        JoinKind::Inner | JoinKind::Semi | JoinKind::RightSemi => {
            join.conditions.iter().for_each(|condition| properties.assume(condition));
        }
        JoinKind::Mark { mark, test } => {
            let never_null = test.as_ref().is_none_or(|test| properties.of_expr(test).statistics.never_null);
            properties
                .define(mark, ColumnStatistics { never_null, distinct: Some(2.0), ..ColumnStatistics::default() });
        }
        _ => {}
    }
    properties
}

pub(super) fn nearest(join: &NearestJoin, mut left: Properties, mut right: Properties) -> Properties {
    right.forget_keys();
    right.columns.values_mut().for_each(|column| column.statistics.never_null &= !join.is_outer);
    if join.count > 1 {
        left.forget_keys();
    }
    left.rows *= right.rows.clamp(1.0, join.count as f64);
    left.columns.extend(right.columns);
    left
}
