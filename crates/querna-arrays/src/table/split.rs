//! The option `split => [index, count]`: one of `count` boxes of whole chunks, which together hold each cell once.
//!
//! Take 2 x 3 chunks and five splits. The first dimension is too short for them, so each of its chunks gets some of the
//! splits, and those share out the second dimension:
//!
//! ```text
//! 0 1 2
//! 3 4 4
//! ```

use std::ops::Range;

use querna_source::Options;

use crate::grid::{Content, Grid};

#[derive(Clone, Copy)]
pub(crate) struct Split {
    index: u128,
    count: u128,
}

impl Split {
    pub fn take_from(options: &mut Options) -> querna_source::Result<Option<Self>> {
        match options.integers("split")?.as_deref() {
            None => Ok(None),
            Some(&[index, count]) if (0..count).contains(&index) => {
                Ok(Some(Self { index: index as u128, count: count as u128 }))
            }
            Some(_) => Err(Options::invalid("split", "[index, count], with an index from 0 to count - 1")),
        }
    }

    /// About how much of a table this is.
    pub fn share_of_rows(self) -> f64 {
        1.0 / self.count as f64
    }

    /// Narrows a grid to this split. The cuts follow its largest array, and so do not depend on the query.
    pub fn apply(mut self, grid: &mut Grid) {
        let arrays = grid.columns.iter().filter_map(|content| match content {
            Content::Variable(variable) => Some(variable),
            _ => None,
        });
        let largest = arrays.max_by_key(|variable| variable.array.cells());
        for (axis, &at) in largest.into_iter().flat_map(|variable| variable.array.axes.iter().zip(&variable.dimensions))
        {
            let (len, window) = (grid.shape[at], grid.windows[at].clone());
            let chunks = self.share(len.div_ceil(axis.chunk_len).max(1).into());
            let cell = |chunk: u128| (chunk * u128::from(axis.chunk_len)).clamp(window.start.into(), window.end.into());
            grid.windows[at] = cell(chunks.start) as u64..cell(chunks.end) as u64;
        }
        // Splits that outnumber the chunks are left with the same box, and the first of them reads it.
        grid.is_void |= self.index > 0;
    }

    /// This split's share of a row of chunks. It is then one among the splits that have the same share.
    fn share(&mut self, chunks: u128) -> Range<u128> {
        let Self { index, count } = *self;
        let start = index * chunks / count;
        if count <= chunks {
            *self = Self { index: 0, count: 1 };
            return start..(index + 1) * chunks / count;
        }
        let first_on = |chunk: u128| (chunk * count).div_ceil(chunks);
        *self = Self { index: index - first_on(start), count: first_on(start + 1) - first_on(start) };
        start..start + 1
    }
}
