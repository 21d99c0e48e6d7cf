//! Makes an accumulator of a state that is a plain value.

use std::sync::Arc;

use arrow::array::{AsArray, FixedSizeBinaryArray};
use arrow::buffer::Buffer;
use arrow::datatypes::ArrowNativeType;
use bytemuck::Pod;
use bytes::Bytes;
use querna_kernels::reduce::Groups;
use querna_kernels::simd::dispatch;

use super::state::{take_states, values};
use super::{Accumulator, Aggregate, Mergeable, PrefixScan};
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

/// Merges the state of each row into its group's. A row has `width` items of each column.
#[inline(always)]
fn merge_rows<F: Fold<N>, const N: usize, T, const M: usize>(
    states: &mut [F],
    groups: &Groups,
    columns: [&[T]; M],
    width: usize,
    state_at: impl Fn([&[T]; M], usize) -> F,
) {
    let Groups::Strips(strips) = groups else {
        return groups.for_each(|group, row| states[group].merge(&state_at(columns, row)));
    };
    dispatch!(for (first_group, rows) in strips {
        let columns = columns.map(|column| &column[rows.start * width..][..rows.len() * width]);
        for (row, state) in states[*first_group as usize..][..rows.len()].iter_mut().enumerate() {
            state.merge(&state_at(columns, row));
        }
    });
}

/// Lends states to an array, with no copy.
struct StateBytes<F>(Vec<F>);

impl<F: Pod> AsRef<[u8]> for StateBytes<F> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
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
            (_, None) => merge_rows(states, groups, columns, 1, |columns, row| F::of_row(columns.map(|it| it[row]), 1)),
        }
        Ok(())
    }

    fn merge(&mut self, groups: &Groups, group_count: usize, states: &Batch) -> Result<()> {
        self.0.resize(group_count, F::EMPTY);
        let others = states.columns[0].to_array()?;
        let state_at = |[bytes]: [&[u8]; 1], row: usize| {
            bytemuck::pod_read_unaligned(&bytes[row * size_of::<F>()..][..size_of::<F>()])
        };
        merge_rows(&mut self.0, groups, [others.as_fixed_size_binary().value_data()], size_of::<F>(), state_at);
        Ok(())
    }

    fn scan(&mut self, scans: &[PrefixScan], group_count: usize) {
        self.0.resize(group_count, F::EMPTY);
        PrefixScan::run_all(scans, &mut self.0, |mut earlier, later| {
            earlier.merge(&later);
            earlier
        });
    }

    fn take(&mut self, group_count: usize) -> Result<Column> {
        let states = take_states(&mut self.0, group_count, F::EMPTY);
        let bytes = Buffer::from(Bytes::from_owner(StateBytes(states)));
        Ok(Column::Flat(Arc::new(FixedSizeBinaryArray::try_new(size_of::<F>() as i32, bytes, None)?)))
    }

    fn memory_size(&self) -> usize {
        size_of_val(&self.0[..])
    }
}
