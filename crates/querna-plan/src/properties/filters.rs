//! What holds of the rows that pass a condition.

use querna_expr::{Comparison, Expr, Op, Symbol, ranges};

use super::{ColumnProperties, Properties, exprs, selectivity};
use crate::walk::{column_against_literal, equal_columns};

impl Properties {
    /// The properties of the rows that meet all of `conditions`. `measured` is their share, where a sample gave it.
    pub(super) fn filter(mut self, conditions: &[Expr], measured: Option<f64>) -> Self {
        let mut share = 1.0;
        // Each condition is judged on what the earlier ones left, so that two bounds on a column make one interval.
        for condition in conditions {
            share *= selectivity::guess(condition, &self);
            self.assume(condition);
        }
        self.rows = (self.rows * measured.unwrap_or(share)).max(self.rows.min(1.0));
        self
    }

    /// Takes in that `condition` is true of every row.
    pub(super) fn assume(&mut self, condition: &Expr) {
        for symbol in condition.symbols() {
            if let Some(column) = self.columns.get_mut(symbol)
                && !column.statistics.never_null
            {
                column.statistics.never_null = exprs::rejects_nulls(condition, &|other| other == symbol);
            }
        }
        if let Some((symbol, allowed)) = allowed_range(condition)
            && let Some(column) = self.columns.get_mut(symbol)
        {
            column.narrow(symbol, &allowed);
        }
        if let Some((symbol, Comparison::Equal, _)) = column_against_literal(condition)
            && let Some(column) = self.columns.get_mut(symbol)
        {
            column.statistics.distinct = Some(1.0);
            if column.statistics.unique {
                self.mark_at_most_one_row();
            }
            self.keys.iter_mut().for_each(|key| key.retain(|part| part != symbol));
        }
        if let Some((a, b)) = equal_columns(condition) {
            for (from, to) in [(a, b), (b, a)] {
                if let Some(range) = self.statistics(from).and_then(|known| known.range.clone())
                    && let Some(column) = self.columns.get_mut(to)
                {
                    column.narrow(to, &range);
                }
            }
        }
    }
}

impl ColumnProperties {
    fn narrow(&mut self, symbol: &Symbol, allowed: &ranges::IntegerRange) {
        let statistics = &mut self.statistics;
        let Some(old) = statistics.range.clone().or_else(|| symbol.data_type().stored_range()) else { return };
        let new = ranges::clamp(allowed, &old);
        if statistics.range.is_some() {
            let share = ranges::width(&new) / ranges::width(&old);
            statistics.distinct = statistics.distinct.map(|distinct| (distinct * share).max(1.0));
            self.origin_rows = (self.origin_rows * share).max(1.0);
        }
        statistics.range = Some(new);
    }
}

/// The stored integers outside which a condition on one column is not true. The range may be empty.
pub(super) fn allowed_range(condition: &Expr) -> Option<(&Symbol, ranges::IntegerRange)> {
    if let Op::InList(values) = &condition.op {
        let stored = || values.iter().filter_map(|value| value.stored_integer());
        return Some((condition.args[0].as_column()?, stored().min()?..=stored().max()?));
    }
    compared_range(condition)
}

/// The stored integers for which a comparison of a column with a constant is true, if they form a range. It is not true
/// for NULL.
pub fn compared_range(condition: &Expr) -> Option<(&Symbol, ranges::IntegerRange)> {
    let (symbol, comparison, value) = column_against_literal(condition)?;
    let value = value.stored_integer()?;
    let range = match comparison {
        Comparison::Equal | Comparison::NotDistinct => value..=value,
        Comparison::Less => i128::MIN..=value.saturating_sub(1),
        Comparison::LessOrEqual => i128::MIN..=value,
        Comparison::Greater => value.saturating_add(1)..=i128::MAX,
        Comparison::GreaterOrEqual => value..=i128::MAX,
        Comparison::NotEqual | Comparison::Distinct => return None,
    };
    Some((symbol, range))
}
