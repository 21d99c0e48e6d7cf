//! Makes an accumulator of a state that is a plain value.

use std::sync::Arc;

use arrow::array::{AsArray, FixedSizeBinaryArray};
use arrow::buffer::Buffer;
use arrow::datatypes::ArrowNativeType;
use bytemuck::Pod;
use bytes::Bytes;
use querna_kernels::reduce::Groups;
use querna_kernels::simd::dispatch;

use super::layers::Layers;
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
        let start = || Folds::<F, N> { states: Vec::new(), layers: Layers::default() };
        Self::new(F::NAME, call.args.clone(), start, finish_all)
    }
}

/// Lends states to an array, with no copy.
struct StateBytes<F>(Vec<F>);

impl<F: Pod> AsRef<[u8]> for StateBytes<F> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

struct Folds<F: Fold<N>, const N: usize> {
    states: Vec<F>,
    layers: Layers<F::Value, N>,
}

impl<F: Fold<N>, const N: usize> Accumulator for Folds<F, N> {
    fn update(&mut self, groups: &Groups, group_count: usize, args: &Batch) -> Result<()> {
        self.states.resize(group_count, F::EMPTY);
        let states = &mut self.states[..];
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
            (Groups::Strips(strips), None) => {
                self.layers.add(states, strips, std::array::from_fn(|arg| buffers[arg].clone()))
            }
            (_, None) => groups.for_each(|group, row| states[group].merge(&of_row(row, 1))),
        }
        Ok(())
    }

    fn merge(&mut self, groups: &Groups, group_count: usize, states: &Batch) -> Result<()> {
        self.states.resize(group_count, F::EMPTY);
        let others = states.columns[0].to_array()?;
        let (others, states) = (others.as_fixed_size_binary().value_data(), &mut self.states[..]);
        let Groups::Strips(strips) = groups else {
            let state_at = |row: usize| bytemuck::pod_read_unaligned(&others[row * size_of::<F>()..][..size_of::<F>()]);
            groups.for_each(|group, row| states[group].merge(&state_at(row)));
            return Ok(());
        };
        dispatch!(for (first_group, rows) in strips {
            let others = others[rows.start * size_of::<F>()..rows.end * size_of::<F>()].chunks_exact(size_of::<F>());
            for (state, other) in states[*first_group as usize..].iter_mut().zip(others) {
                state.merge(&bytemuck::pod_read_unaligned(other));
            }
        });
        Ok(())
    }

    fn scan(&mut self, scans: &[PrefixScan], group_count: usize) {
        self.states.resize(group_count, F::EMPTY);
        self.layers.fold_into(&mut self.states);
        PrefixScan::run_all(scans, &mut self.states, |mut earlier, later| {
            earlier.merge(&later);
            earlier
        });
    }

    fn take(&mut self, group_count: usize) -> Result<Column> {
        self.layers.fold_into(&mut self.states);
        let states = take_states(&mut self.states, group_count, F::EMPTY);
        let bytes = Buffer::from(Bytes::from_owner(StateBytes(states)));
        Ok(Column::Flat(Arc::new(FixedSizeBinaryArray::try_new(size_of::<F>() as i32, bytes, None)?)))
    }

    fn memory_size(&self) -> usize {
        size_of_val(&self.states[..]) + self.layers.memory_size()
    }
}
