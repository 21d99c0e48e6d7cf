//! `TABLESAMPLE` and `USING SAMPLE`.

use querna_expr::{Comparison, Expr, SortKey, Type};
use querna_plan::Plan;
use sqlparser::ast::{self, TableFactor, TableSample, TableSampleKind, TableSampleUnit, TableWithJoins};

use super::window::with_row_number;
use super::{Binder, named, pass, plain_name, refuse};
use crate::syntax::place;
use crate::syntax::short_forms::is_whole_from;
use crate::{Error, Result};

pub(super) fn sample_of(factor: &TableFactor) -> Option<&TableSample> {
    let (TableFactor::Table { sample, .. } | TableFactor::Derived { sample, .. }) = factor else { return None };
    let (TableSampleKind::BeforeTableAlias(sample) | TableSampleKind::AfterTableAlias(sample)) = sample.as_ref()?;
    Some(sample)
}

/// The sample that an item of `FROM` takes of those before it, if it stands for `USING SAMPLE`.
pub(super) fn sample_of_whole_from(item: &TableWithJoins) -> Option<&TableSample> {
    let TableFactor::Table { name, .. } = &item.relation else { return None };
    sample_of(&item.relation).filter(|_| item.joins.is_empty() && plain_name(name).is_ok_and(is_whole_from))
}

impl Binder<'_> {
    /// A share takes each row with that chance. A count takes the rows that draw the least numbers.
    pub(super) fn sample(&mut self, plan: Plan, sample: &TableSample) -> Result<Plan> {
        refuse(&[(sample.offset.is_some(), "a sample's offset")])?;
        let size = sample.quantity.as_ref().ok_or_else(|| Error::unsupported("a sample without a size"))?;
        let columns = pass(&plan.output());
        let (plan, random) = match &sample.seed {
            Some(seed) => self.seeded(plan, &ast::Expr::Value(seed.value.clone()))?,
            None => (plan, Expr::call("random", Vec::new())?),
        };
        let (draw, random) = named("draw", random);
        if size.unit == Some(TableSampleUnit::Percent) {
            let percent = self.constant(&size.value, "a sample's size", Some(&Type::Float64))?.as_f64();
            let outside = || Error::invalid("a sample is from 0 to 100 percent").at(place::of_expr(&size.value));
            let percent = percent.filter(|percent| (0.0..=100.0).contains(percent)).ok_or_else(outside)?;
            let is_drawn = Expr::compare(Comparison::Less, random, Expr::literal(percent / 100.0))?;
            return Ok(plan.filter(vec![is_drawn]).project(columns));
        }
        let keys = vec![SortKey { expr: Expr::column(&draw), descending: false, nulls_first: false }];
        let input = Box::new(plan.project([columns.clone(), vec![(draw, random)]].concat()));
        let input = Box::new(Plan::Sort { input, keys, limit: None });
        Ok(Plan::Limit { input, offset: 0, limit: self.row_count(Some(&size.value))? }.project(columns))
    }

    /// A number from 0 to below 1 for each row, which depends on the seed and the row's position alone.
    fn seeded(&mut self, plan: Plan, seed: &ast::Expr) -> Result<(Plan, Expr)> {
        const STEPS: i64 = 1 << 53;
        let seed = Expr::literal(self.constant(seed, "a sample's seed", Some(&Type::Int64))?);
        let (plan, position) = with_row_number(plan, Vec::new(), Vec::new());
        let bits =
            Expr::call("&", vec![Expr::call("spark_xxhash64", vec![seed, position])?, Expr::literal(STEPS - 1)])?;
        Ok((plan, Expr::call("/", vec![bits, Expr::literal(STEPS)])?))
    }
}
