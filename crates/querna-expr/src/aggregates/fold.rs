//! Makes an accumulator of a state that is a plain value.

use std::sync::Arc;

use arrow::array::{AsArray, FixedSizeBinaryArray};
use arrow::buffer::Buffer;
use arrow::datatypes::ArrowNativeType;
use bytemuck::Pod;
use querna_kernels::reduce::Groups;
use querna_kernels::simd::dispatch;

use super::state::{take_states, values};
use super::{Accumulator, Aggregate, Mergeable};
use crate::types::from_storage;
use crate::{Batch, Column, Result};

/// The state of one group, for an aggregate of `N` arguments of a fixed width.
pub trait Fold<const N: usize>: Pod + Send {
    /// How the arguments are stored.
    type Value: ArrowNativeType;
    /// Calls that fold the same arguments under the same name share their states.
    const NAME: &'static str;
    /// The state of no rows.
    const EMPTY: Self;

    /// The state of `weight` equal rows.
    fn of_row(args: [Self::Value; N], weight: u64) -> Self;

    /// Takes in the state of other rows. Either may be empty.
    fn merge(&mut self, other: &Self);

    /// The state of one or more rows, where there is a faster way than to merge each.
    #[inline]
    fn of_rows(columns: [&[Self::Value]; N]) -> Self {
        let mut state = Self::EMPTY;
        (0..columns[0].len()).for_each(|row| state.merge(&Self::of_row(columns.map(|column| column[row]), 1)));
        state
    }
}

impl Mergeable {
    /// The state of a `call` that folds its arguments into an `F`. `finish` gives the result as it is stored.
    pub fn fold<F: Fold<N>, const N: usize, T: ArrowNativeType>(
        call: &Aggregate,
        finish: impl Fn(F) -> Option<T> + Send + Sync + 'static,
    ) -> Self {
        let data_type = call.data_type.physical();
        let finish_all = move |states: &Column| {
            let states = states.to_array()?;
            let states = states.as_fixed_size_binary().value_data().chunks_exact(size_of::<F>());
            let results: Vec<_> = states.map(|bytes| finish(bytemuck::pod_read_unaligned(bytes))).collect();
            let nulls = results.iter().map(Option::is_some).collect();
            from_storage(&data_type, Vec::from_iter(results.into_iter().map(Option::unwrap_or_default)), Some(nulls))
        };
        Self::new(F::NAME, call.args.clone(), || Folds::<F, N>(Vec::new()), finish_all)
    }
}

struct Folds<F, const N: usize>(Vec<F>);

impl<F: Fold<N>, const N: usize> Accumulator for Folds<F, N> {
    fn update(&mut self, groups: &Groups, group_count: usize, args: &Batch) -> Result<()> {
        self.0.resize(group_count, F::EMPTY);
        let states = &mut self.0[..];
        let buffers = args.columns.iter().map(values::<F::Value>).collect::<Result<Vec<_>>>()?;
        let columns: [&[F::Value]; N] = std::array::from_fn(|arg| &buffers[arg][..]);
        let of_row = |row: usize, weight| F::of_row(columns.map(|column| column[row]), weight);
        match (groups, &args.weights) {
            (_, Some(weights)) => groups.for_each(|group, row| states[group].merge(&of_row(row, weights[row]))),
            (Groups::Runs(runs), None) => {
                for (group, rows) in runs {
                    states[*group as usize].merge(&F::of_rows(columns.map(|column| &column[rows.clone()])));
                }
            }
            (Groups::Strips(strips), None) => dispatch!(for (first_group, rows) in strips {
                let columns = columns.map(|column| &column[rows.clone()]);
                for (row, state) in states[*first_group as usize..][..rows.len()].iter_mut().enumerate() {
                    state.merge(&F::of_row(columns.map(|column| column[row]), 1));
                }
            }),
            (_, None) => groups.for_each(|group, row| states[group].merge(&of_row(row, 1))),
        }
        Ok(())
    }

    fn merge(&mut self, groups: &Groups, group_count: usize, states: &Batch) -> Result<()> {
        self.0.resize(group_count, F::EMPTY);
        let others = states.columns[0].to_array()?;
        let others = others.as_fixed_size_binary();
        groups.for_each(|group, row| self.0[group].merge(&bytemuck::pod_read_unaligned(others.value(row))));
        Ok(())
    }

    fn take(&mut self, group_count: usize) -> Result<Column> {
        let states = take_states(&mut self.0, group_count, F::EMPTY);
        let bytes = Buffer::from(bytemuck::cast_slice::<F, u8>(&states));
        Ok(Column::Flat(Arc::new(FixedSizeBinaryArray::try_new(size_of::<F>() as i32, bytes, None)?)))
    }

    fn memory_size(&self) -> usize {
        size_of_val(&self.0[..])
    }
}
