//! `TABLESAMPLE` and `USING SAMPLE`.

use arrow::datatypes::DataType;
use querna_expr::{Comparison, Expr, SortKey};
use querna_plan::Plan;
use sqlparser::ast::{TableFactor, TableSample, TableSampleKind, TableSampleModifier, TableSampleUnit};

use super::{Binder, named, pass, refuse};
use crate::syntax::place;
use crate::{Error, Result};

pub(super) fn sample_of(factor: &TableFactor) -> Option<&TableSample> {
    let (TableFactor::Table { sample, .. } | TableFactor::Derived { sample, .. }) = factor else { return None };
    let (TableSampleKind::BeforeTableAlias(sample) | TableSampleKind::AfterTableAlias(sample)) = sample.as_ref()?;
    Some(sample)
}

/// Whether a table is followed by `USING SAMPLE`, which is of the whole `FROM`.
pub(super) fn samples_whole_from(factor: &TableFactor) -> bool {
    sample_of(factor).is_some_and(|sample| sample.modifier == TableSampleModifier::Sample)
}

impl Binder<'_> {
    /// A share takes each row with that chance. A count takes the rows that draw the least numbers.
    pub(super) fn sample(&mut self, plan: Plan, sample: &TableSample) -> Result<Plan> {
        refuse(&[(sample.seed.is_some(), "a sample's seed"), (sample.offset.is_some(), "a sample's offset")])?;
        let size = sample.quantity.as_ref().ok_or_else(|| Error::unsupported("a sample without a size"))?;
        let (columns, (draw, random)) = (pass(&plan.output()), named("draw", Expr::call("random", Vec::new())?));
        if size.unit == Some(TableSampleUnit::Percent) {
            let percent = self.constant(&size.value, "a sample's size", Some(&DataType::Float64))?.as_f64();
            let outside = || Error::invalid("a sample is from 0 to 100 percent").at(place::of_expr(&size.value));
            let percent = percent.filter(|percent| (0.0..=100.0).contains(percent)).ok_or_else(outside)?;
            return Ok(plan.filter(vec![Expr::compare(Comparison::Less, random, Expr::literal(percent / 100.0))?]));
        }
        let keys = vec![SortKey { expr: Expr::column(&draw), descending: false, nulls_first: false }];
        let input = Box::new(plan.project([columns.clone(), vec![(draw, random)]].concat()));
        let input = Box::new(Plan::Sort { input, keys, limit: None });
        Ok(Plan::Limit { input, offset: 0, limit: self.row_count(Some(&size.value))? }.project(columns))
    }
}
