//! States that keep one of a group's values, of any type: the least, the greatest, or the first that comes.

use arrow::array::new_null_array;
use arrow::datatypes::DataType;
use querna_expr::aggregates::PrefixScan;
use querna_expr::{Batch, Column};
use querna_kernels::reduce::Groups;
use querna_source::{Result, Serial};

use crate::concat::{concat, concat_with_null};
use crate::keys::ByteLayout;
use crate::memory::{columns_bytes, compact};

/// The least or greatest value, in an encoding that orders as the values do.
pub(in crate::aggregate) struct BestValue {
    layout: ByteLayout,
    data_type: DataType,
    greatest: bool,
    best: Vec<Option<Vec<u8>>>,
    encoded_bytes: usize,
}

impl BestValue {
    pub(super) fn new(data_type: &DataType, greatest: bool) -> Result<Self> {
        let layout = ByteLayout::new(std::slice::from_ref(data_type))?;
        Ok(Self { layout, data_type: data_type.clone(), greatest, best: Vec::new(), encoded_bytes: 0 })
    }

    pub(super) fn update(&mut self, groups: &Groups, group_count: usize, values: &Column) -> Result<()> {
        self.best.resize(group_count, None);
        let values = self.layout.encode(&[values.to_array()?])?;
        groups.for_each(|group, row| {
            let (best, new) = (&mut self.best[group], values.get(row));
            if best.as_deref().is_none_or(|best| if self.greatest { new > best } else { new < best }) {
                let best = best.get_or_insert_default();
                self.encoded_bytes -= best.capacity();
                new.clone_into(best);
                self.encoded_bytes += best.capacity();
            }
        });
        Ok(())
    }

    pub(super) fn scan(&mut self, scans: &[PrefixScan], group_count: usize) {
        self.best.resize(group_count, None);
        let better = if self.greatest { Ord::max } else { Ord::min };
        PrefixScan::run_all(scans, &mut self.best, |earlier, later| earlier.into_iter().chain(later).reduce(better));
        self.encoded_bytes = self.best.iter().flatten().map(Vec::capacity).sum();
    }

    pub(super) fn take(&mut self, group_count: usize) -> Result<Column> {
        let null = self.layout.encode(&[new_null_array(&self.data_type, 1)])?;
        let mut best = std::mem::take(&mut self.best);
        best.resize(group_count, None);
        self.encoded_bytes = 0;
        let encoded = best.iter().map(|best| best.as_deref().unwrap_or(null.get(0)));
        Ok(Column::Flat(self.layout.decode(encoded)?.remove(0)))
    }

    pub(super) fn memory_size(&self) -> usize {
        size_of_val(&self.best[..]) + self.encoded_bytes
    }
}

/// The first value that each group meets.
pub(in crate::aggregate) struct AnyValue {
    data_type: DataType,
    kept: Vec<Column>,
    kept_rows: u32,
    kept_bytes: usize,
    /// Each group's row in `kept`, or `u32::MAX`.
    rows: Vec<u32>,
}

impl AnyValue {
    pub(super) fn new(data_type: &DataType) -> Self {
        Self { data_type: data_type.clone(), kept: Vec::new(), kept_rows: 0, kept_bytes: 0, rows: Vec::new() }
    }

    pub(super) fn update(&mut self, groups: &Groups, group_count: usize, values: &Column) -> Result<()> {
        self.rows.resize(group_count, u32::MAX);
        let mut firsts = Vec::new();
        groups.for_each(|group, row| {
            if self.rows[group] == u32::MAX {
                self.rows[group] = self.kept_rows + firsts.len() as u32;
                firsts.push(row as u32);
            }
        });
        if !firsts.is_empty() {
            let mut kept = to_keep(Batch::new(vec![values.take(&firsts)?], firsts.len()), values.rows());
            self.kept_rows += kept.rows as u32;
            self.kept_bytes += columns_bytes(&kept.columns);
            self.kept.append(&mut kept.columns);
        }
        Ok(())
    }

    pub(super) fn scan(&mut self, scans: &[PrefixScan], group_count: usize) {
        self.rows.resize(group_count, u32::MAX);
        PrefixScan::run_all(scans, &mut self.rows, |earlier, later| if earlier == u32::MAX { later } else { earlier });
    }

    pub(super) fn take(&mut self, group_count: usize) -> Result<Column> {
        let Self { data_type, kept, kept_rows, mut rows, .. } = std::mem::replace(self, Self::new(&self.data_type));
        rows.resize(group_count, u32::MAX);
        rows.iter_mut().for_each(|row| *row = kept_rows.min(*row));
        let join_parts = if kept_rows as usize == group_count { concat } else { concat_with_null };
        Ok(join_parts(&Serial, &data_type, &kept.iter().collect::<Vec<_>>())?.take(&rows)?)
    }

    pub(super) fn memory_size(&self) -> usize {
        size_of_val(&self.rows[..]) + self.kept_bytes
    }
}

/// Some of the rows of a batch that had `all_rows`. A few are copied out, so that they do not keep the text of the rest.
pub(super) fn to_keep(some: Batch, all_rows: usize) -> Batch {
    if some.rows < all_rows / 2 { compact(some) } else { some }
}
