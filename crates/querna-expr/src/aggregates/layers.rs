//! Batches whose rows fall on the same strips of groups, as the time steps of a grid do.
//!
//! To read and write a state costs more than the arithmetic for one row. So a group's rows in several such layers are
//! folded together, and merged once.

use std::array::from_fn;
use std::ops::Range;

use arrow::buffer::ScalarBuffer;
use arrow::datatypes::ArrowNativeType;
use querna_kernels::simd::dispatch;

use super::Fold;

/// With twice as many, the compiler no longer vectorises the loop for two arguments.
const LAYERS: usize = 4;

/// A first group, and the rows that belong to it and to those after it, one each.
type Strip = (u32, Range<usize>);

/// Those that have not been folded yet.
#[derive(Default)]
pub(super) struct Layers<T: ArrowNativeType, const N: usize> {
    strips: Vec<Strip>,
    /// The arguments of each.
    waiting: Vec<[ScalarBuffer<T>; N]>,
}

impl<T: ArrowNativeType, const N: usize> Layers<T, N> {
    pub fn add<F: Fold<N, Value = T>>(&mut self, states: &mut [F], strips: &[Strip], args: [ScalarBuffer<T>; N]) {
        if self.strips != strips {
            self.fold_into(states);
            strips.clone_into(&mut self.strips);
        }
        self.waiting.push(args);
        if self.waiting.len() == LAYERS {
            self.fold_into(states);
        }
    }

    pub fn fold_into<F: Fold<N, Value = T>>(&mut self, states: &mut [F]) {
        let (whole, rest) = self.waiting.as_chunks::<LAYERS>();
        for layers in whole {
            fold(states, &self.strips, layers, |values| F::of_rows(from_fn(|arg| &values[arg][..])));
        }
        for layer in rest {
            fold(states, &self.strips, std::array::from_ref(layer), |values| F::of_row(values.map(|[one]| one), 1));
        }
        self.waiting.clear();
    }

    pub fn memory_size(&self) -> usize {
        self.waiting.iter().flatten().map(|values| size_of_val(&values[..])).sum()
    }
}

/// Merges into each group the state that its row in each of the layers gives.
fn fold<F: Fold<N>, const N: usize, const DEPTH: usize>(
    states: &mut [F],
    strips: &[Strip],
    layers: &[[ScalarBuffer<F::Value>; N]; DEPTH],
    state_of: impl Fn([[F::Value; DEPTH]; N]) -> F,
) {
    dispatch!(for (first_group, rows) in strips {
        let len = rows.len();
        let columns: [[&[F::Value]; DEPTH]; N] =
            from_fn(|arg| from_fn(|layer| &layers[layer][arg][rows.start..][..len]));
        let states = &mut states[*first_group as usize..][..len];
        for row in 0..len {
            states[row].merge(&state_of(from_fn(|arg| from_fn(|layer| columns[arg][layer][row]))));
        }
    });
}
