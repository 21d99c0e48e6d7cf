//! What holds of the rows of an aggregation.

use querna_expr::{Aggregate, Expr, Symbol};
use querna_source::ColumnStatistics;

use super::Properties;

pub(super) fn derive(input: &Properties, keys: &[(Symbol, Expr)], aggregates: &[(Symbol, Aggregate)]) -> Properties {
    let mut properties = input.project(keys);
    properties.rows = input.groups(keys.iter().map(|(_, key)| key));
    match keys {
        [(key, _)] => properties.columns.get_mut(key).into_iter().for_each(|column| column.statistics.unique = true),
        _ => properties.keys.push(keys.iter().map(|(symbol, _)| symbol.clone()).collect()),
    }
    for (symbol, call) in aggregates {
        properties.define(symbol, result(call, input, !keys.is_empty()));
    }
    properties
}

impl Properties {
    /// An estimate of how many combinations of these values the rows hold.
    pub fn groups<'a>(&self, keys: impl Iterator<Item = &'a Expr>) -> f64 {
        let keys: Vec<_> = keys.collect();
        if keys.is_empty() {
            return 1.0;
        }
        if self.is_key(&keys) {
            return self.rows;
        }
        distinct_draws(self.rows, keys.iter().map(|key| self.of_expr(key).domain()).product())
    }
}

/// The expected number of different values among so many even draws.
pub(crate) fn distinct_draws(draws: f64, values: f64) -> f64 {
    let values = values.min(1e30);
    (-values * (-draws / values).exp_m1()).max(draws.min(1.0))
}

fn result(call: &Aggregate, input: &Properties, grouped: bool) -> ColumnStatistics {
    let (traits, is_never_empty) = (call.traits(), grouped && call.filter.is_none());
    let mut arguments: Vec<_> = call.args.iter().map(|arg| input.of_expr(arg).statistics).collect();
    let has_a_whole_row = is_never_empty && arguments.iter().all(|argument| argument.never_null);
    let never_null = traits.counts_rows || traits.has_value_for_any_row && has_a_whole_row;
    let values = if traits.picks_a_value { arguments.swap_remove(0) } else { ColumnStatistics::default() };
    ColumnStatistics { never_null, unique: false, ..values }
}
