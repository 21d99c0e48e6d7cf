//! Accumulators that keep one of a group's values: the least, the greatest, or any.

use arrow::array::new_null_array;
use arrow::datatypes::{ArrowNativeType, DataType};
use querna_expr::types::{from_storage, is_stored_as_integer};
use querna_expr::{Batch, Column, with_integer_storage};
use querna_kernels::reduce::{Ordered, by_group};
use querna_source::{Error, Result, Serial};

use super::{Accumulator, take_states, values};
use crate::concat::{concat, concat_with_null};
use crate::keys::{ByteLayout, Groups};

pub(super) fn is_numeric(data_type: &DataType) -> bool {
    is_stored_as_integer(data_type) || matches!(data_type, DataType::Float32 | DataType::Float64)
}

pub(super) fn start(data_type: &DataType, greatest: bool) -> Result<Box<dyn Accumulator>> {
    fn boxed<T: ArrowNativeType + Ordered>(data_type: &DataType, greatest: bool) -> Box<dyn Accumulator> {
        let empty = if greatest { T::LEAST } else { T::GREATEST };
        Box::new(Numbers { data_type: data_type.clone(), best: Vec::new(), empty, greatest })
    }
    Ok(match data_type {
        DataType::Float32 => boxed::<f32>(data_type, greatest),
        DataType::Float64 => boxed::<f64>(data_type, greatest),
        _ => with_integer_storage!(data_type, T => boxed::<T>(data_type, greatest), _ => {
            return Err(Error::internal("the extreme of what is not a number"));
        }),
    })
}

struct Numbers<T> {
    data_type: DataType,
    best: Vec<T>,
    /// Loses to every value.
    empty: T,
    greatest: bool,
}

impl<T: ArrowNativeType + Ordered> Accumulator for Numbers<T> {
    fn update(&mut self, groups: &Groups, group_count: usize, args: &Batch) -> Result<()> {
        self.best.resize(group_count, self.empty);
        let reduce = if self.greatest { by_group::max } else { by_group::min };
        reduce(&mut self.best, groups, &values::<T>(&args.columns[0])?);
        Ok(())
    }

    fn take(&mut self, group_count: usize) -> Result<Column> {
        Ok(Column::Flat(from_storage(&self.data_type, take_states(&mut self.best, group_count, self.empty), None)?))
    }
}

/// The extreme of any other type, by an encoding that orders as the values do.
pub(super) struct Bytes {
    layout: ByteLayout,
    data_type: DataType,
    greatest: bool,
    best: Vec<Option<Vec<u8>>>,
}

impl Bytes {
    pub(super) fn new(data_type: &DataType, greatest: bool) -> Result<Self> {
        Ok(Self {
            layout: ByteLayout::new(std::slice::from_ref(data_type))?,
            data_type: data_type.clone(),
            greatest,
            best: Vec::new(),
        })
    }
}

impl Accumulator for Bytes {
    fn update(&mut self, groups: &Groups, group_count: usize, args: &Batch) -> Result<()> {
        self.best.resize(group_count, None);
        let values = self.layout.encode(&[args.columns[0].to_array()?])?;
        groups.for_each(|group, row| {
            let (best, new) = (&mut self.best[group], values.get(row));
            if best.as_deref().is_none_or(|best| if self.greatest { new > best } else { new < best }) {
                new.clone_into(best.get_or_insert_default());
            }
        });
        Ok(())
    }

    fn take(&mut self, group_count: usize) -> Result<Column> {
        let null = self.layout.encode(&[new_null_array(&self.data_type, 1)])?;
        let best = take_states(&mut self.best, group_count, None);
        Ok(Column::Flat(self.layout.decode(best.iter().map(|best| best.as_deref().unwrap_or(null.get(0))))?.remove(0)))
    }
}

/// The first value that each group meets.
pub(super) struct Any {
    data_type: DataType,
    kept: Vec<Column>,
    kept_rows: u32,
    /// Each group's row in `kept`, or `u32::MAX`.
    rows: Vec<u32>,
}

impl Any {
    pub(super) fn new(data_type: &DataType) -> Self {
        Self { data_type: data_type.clone(), kept: Vec::new(), kept_rows: 0, rows: Vec::new() }
    }
}

impl Accumulator for Any {
    fn update(&mut self, groups: &Groups, group_count: usize, args: &Batch) -> Result<()> {
        self.rows.resize(group_count, u32::MAX);
        let mut firsts = Vec::new();
        groups.for_each(|group, row| {
            if self.rows[group] == u32::MAX {
                self.rows[group] = self.kept_rows + firsts.len() as u32;
                firsts.push(row as u32);
            }
        });
        if !firsts.is_empty() {
            self.kept_rows += firsts.len() as u32;
            self.kept.push(args.columns[0].take(&firsts)?);
        }
        Ok(())
    }

    fn take(&mut self, group_count: usize) -> Result<Column> {
        let Self { data_type, kept, kept_rows, mut rows } = std::mem::replace(self, Self::new(&self.data_type));
        rows.resize(group_count, u32::MAX);
        rows.iter_mut().for_each(|row| *row = kept_rows.min(*row));
        let join_parts = if kept_rows as usize == group_count { concat } else { concat_with_null };
        Ok(join_parts(&Serial, &data_type, &kept.iter().collect::<Vec<_>>())?.take(&rows)?)
    }
}
