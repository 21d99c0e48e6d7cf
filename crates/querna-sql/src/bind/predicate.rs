//! Comparisons, and the tests that are written as words: `IS`, `BETWEEN`, `IN` and `LIKE`.

use querna_expr::{Comparison, Expr, Op};
use querna_parser::tree::{self, ExprKind, PatternOperator, ValueTest};

use super::{Binder, not, not_if};
use crate::{Error, Result};

impl Binder<'_> {
    pub(super) fn test(&mut self, value: &tree::ParsedExpr, negated: bool, test: &ValueTest) -> Result<Expr> {
        let sameness = |same| if same { Comparison::NotDistinct } else { Comparison::Distinct };
        let passes = match test {
            ValueTest::Is(truth) => {
                return Ok(Expr::compare(sameness(!negated), self.condition(value)?, Expr::literal(*truth))?);
            }
            ValueTest::IsDistinctFrom(other) => return self.compare(sameness(negated), value, other),
            ValueTest::IsNull | ValueTest::IsUnknown => Expr::boolean(Op::IsNull, vec![self.expr(value)?]),
            ValueTest::Between(low, high) => self.between(value, low, high)?,
            ValueTest::InList(items) => self.is_in(value, items)?,
            ValueTest::InQuery(query) => self.any(value, Comparison::Equal, query)?,
            ValueTest::InValue(whole) => self.is_part(value, whole)?,
            ValueTest::Matches { kind, pattern, escape } => {
                let function = match (kind, escape) {
                    (PatternOperator::Like, None) => "like",
                    (PatternOperator::Like, Some(_)) => "like_escape",
                    (PatternOperator::ILike, None) => "ilike",
                    (PatternOperator::ILike, Some(_)) => "ilike_escape",
                    (PatternOperator::SimilarTo, None) => "regexp_full_match",
                    (PatternOperator::Glob, None) => "glob_match",
                    (_, Some(_)) => return Err(Error::unsupported("ESCAPE after GLOB or SIMILAR TO")),
                };
                self.call(function, [value, pattern].into_iter().chain(escape))?
            }
        };
        Ok(not_if(negated, passes))
    }

    pub(super) fn compare(
        &mut self,
        comparison: Comparison,
        left: &tree::ParsedExpr,
        right: &tree::ParsedExpr,
    ) -> Result<Expr> {
        match (&left.kind, &right.kind) {
            (ExprKind::Row(left), ExprKind::Row(right)) => {
                let (left, right) = (self.stable_row(left)?, self.stable_row(right)?);
                self.compare_rows(comparison, &left, &right)
            }
            _ => Ok(Expr::compare(comparison, self.expr(left)?, self.expr(right)?)?),
        }
    }

    pub(super) fn stable_row(&mut self, row: &[tree::ParsedExpr]) -> Result<Vec<Expr>> {
        row.iter().map(|value| self.expr(value).and_then(|value| self.stable(value))).collect()
    }

    /// Rows compare as structs do: by their first difference, with NULL equal to itself and above all else.
    pub(super) fn compare_rows(&self, comparison: Comparison, left: &[Expr], right: &[Expr]) -> Result<Expr> {
        use Comparison::*;
        if left.len() != right.len() || left.is_empty() {
            return Err(Error::invalid(format!("cannot compare rows of {} and {} values", left.len(), right.len())));
        }
        let at = |comparison, position: usize| -> Result<Expr> {
            Ok(Expr::compare(comparison, self.context.copy(&left[position])?, self.context.copy(&right[position])?)?)
        };
        let first = |comparison, count| (0..count).map(|position| at(comparison, position)).collect::<Result<Vec<_>>>();
        let (strict, low, high) = match comparison {
            Equal | NotDistinct => return Ok(Expr::all(first(NotDistinct, left.len())?)),
            NotEqual | Distinct => return Ok(Expr::any(first(Distinct, left.len())?)),
            Less | LessOrEqual => (Less, left, right),
            Greater | GreaterOrEqual => (Greater, right, left),
        };
        let is_null = |value| -> Result<Expr> { Ok(Expr::boolean(Op::IsNull, vec![self.context.copy(value)?])) };
        let decided_at = |position: usize| {
            let is_above = Expr::any([at(strict, position)?, is_null(&high[position])?]);
            let differs = [not(is_null(&low[position])?), is_above];
            Ok(Expr::all(first(NotDistinct, position)?.into_iter().chain(differs)))
        };
        let mut ways = (0..left.len()).map(decided_at).collect::<Result<Vec<_>>>()?;
        if comparison != strict {
            ways.push(Expr::all(first(NotDistinct, left.len())?));
        }
        Ok(Expr::any(ways))
    }

    fn between(&mut self, value: &tree::ParsedExpr, low: &tree::ParsedExpr, high: &tree::ParsedExpr) -> Result<Expr> {
        let [value, low, high] = Expr::collation_keys([self.expr(value)?, self.expr(low)?, self.expr(high)?])?;
        let value = self.stable(value)?;
        let above = Expr::compare(Comparison::GreaterOrEqual, self.context.copy(&value)?, low)?;
        Ok(Expr::all([above, Expr::compare(Comparison::LessOrEqual, value, high)?]))
    }

    /// `item IN list` or `part IN text`.
    fn is_part(&mut self, part: &tree::ParsedExpr, whole: &tree::ParsedExpr) -> Result<Expr> {
        let (part, whole) = (self.expr(part)?, self.expr(whole)?);
        let function = if whole.data_type.is_list() { "list_contains" } else { "contains" };
        Ok(Expr::call(function, vec![whole, part])?)
    }

    fn is_in(&mut self, value: &tree::ParsedExpr, items: &[tree::ParsedExpr]) -> Result<Expr> {
        let ExprKind::Row(row) = &value.kind else {
            let (value, items) = (self.expr(value)?, self.arguments(items)?);
            return self.in_list(value, items);
        };
        let (row, mut matches) = (self.stable_row(row)?, Vec::new());
        for item in items {
            let item = self.exprs(item.as_row())?;
            matches.push(self.compare_rows(Comparison::Equal, &row, &item)?);
        }
        Ok(Expr::any(matches))
    }

    pub(super) fn in_list(&mut self, value: Expr, items: Vec<Expr>) -> Result<Expr> {
        if items.is_empty() {
            return Ok(Expr::literal(false));
        }
        let value = self.stable(value)?;
        // The value is copied for each item that is not a constant.
        for _ in items.iter().filter(|item| item.as_literal().is_none()) {
            self.context.copy(&value)?;
        }
        Ok(Expr::in_list(value, items)?)
    }
}
