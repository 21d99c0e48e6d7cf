//! `DISTINCT` within an aggregate: passes each group's equal arguments on once.

use std::sync::Arc;

use arrow::array::UInt32Array;

use arrow::datatypes::DataType;
use querna_expr::{Batch, Column, gather};
use querna_kernels::murmur3::Variant;
use querna_source::{ColumnStatistics, Result};

use super::Accumulator;
use crate::keys::{Encoder, Grouper, Groups, KeyColumn};

pub(in crate::aggregate) struct Distinct {
    /// Numbers each combination of a group and arguments.
    seen: Grouper,
    inner: Box<dyn Accumulator>,
}

impl Distinct {
    pub(in crate::aggregate) fn new(types: &[DataType], inner: Box<dyn Accumulator>) -> Result<Self> {
        let columns = [&DataType::UInt32]
            .into_iter()
            .chain(types)
            .map(|data_type| KeyColumn::new(data_type, ColumnStatistics::default()));
        Ok(Self { seen: Grouper::new(Encoder::new(&columns.collect::<Vec<_>>())?, Variant::Standard, 0, 0)?, inner })
    }
}

impl Accumulator for Distinct {
    fn update(&mut self, groups: &Groups, group_count: usize, args: &Batch) -> Result<()> {
        let keys = [&[Column::Flat(Arc::new(UInt32Array::from(groups.numbers())))], &args.columns[..]].concat();
        let is_new = self.seen.first_sightings(&keys, args.rows)?;
        self.inner.update(&gather::groups(groups, &is_new), group_count, &args.clone().filter(&is_new)?)
    }

    fn take(&mut self, group_count: usize) -> Result<Column> {
        self.seen.take_keys();
        self.inner.take(group_count)
    }
}
