//! The cells of a chunk while values are put in their places.

use arrow::array::{Array, ArrayData, ArrayRef, make_array};
use arrow::buffer::{Buffer, MutableBuffer, NullBuffer};
use arrow::compute::interleave;
use querna_source::Result;

use crate::values;

/// Consecutive values that go to evenly spaced cells.
#[derive(Clone, Copy)]
pub(super) struct Stroke {
    pub from: usize,
    pub to: usize,
    pub len: usize,
    pub step: isize,
}

impl Stroke {
    /// That of `len` of its values, after the first `skipped`.
    pub fn part(self, skipped: usize, len: usize) -> Self {
        Self { from: self.from + skipped, to: self.cell(skipped), len, ..self }
    }

    fn cell(self, value: usize) -> usize {
        self.to.wrapping_add_signed(self.step * value as isize)
    }

    /// Takes in another, if that only continues it.
    fn absorb(&mut self, next: Self) -> bool {
        let step = if self.len == 1 { next.to as isize - self.to as isize } else { self.step };
        let joined = Self { len: self.len + next.len, step, ..*self };
        let follows = next.from == self.from + self.len && next.to == joined.cell(self.len);
        let continues = follows && (next.len == 1 || next.step == step);
        if continues {
            *self = joined;
        }
        continues
    }
}

/// The strokes of a box of values in C order.
///
/// For each of its dimensions, `offsets` has what each index adds to the number of the cell, or `None` to leave it out.
pub(super) fn strokes(offsets: &[Vec<Option<usize>>]) -> Vec<Stroke> {
    let (mut inner, mut size) = (vec![Stroke { from: 0, to: 0, len: 1, step: 1 }], 1);
    for along in offsets.iter().rev() {
        let mut repeated: Vec<Stroke> = Vec::new();
        for (index, offset) in along.iter().enumerate().filter_map(|(index, offset)| Some((index, (*offset)?))) {
            for stroke in &inner {
                let moved = Stroke { from: stroke.from + index * size, to: stroke.to + offset, ..*stroke };
                if !repeated.last_mut().is_some_and(|last| last.absorb(moved)) {
                    repeated.push(moved);
                }
            }
        }
        (inner, size) = (repeated, size * along.len());
    }
    inner
}

pub(super) struct Canvas {
    /// What stands for NULL, which may be NULL itself.
    marker: ArrayRef,
    cells: Cells,
}

enum Cells {
    /// Values of one width, and whether each is valid if any may not be.
    Words { width: usize, bytes: MutableBuffer, validity: Option<Vec<bool>> },
    /// For each cell, a source and a row of it. The first two sources are the fill and the marker.
    Picks { sources: Vec<ArrayRef>, picks: Vec<(usize, usize)> },
}

impl Canvas {
    /// `fill` and `marker` are one value each.
    pub fn new(fill: &ArrayRef, marker: &ArrayRef, len: usize) -> Self {
        let cells = match values::bytes(fill).filter(|word| word.len() <= 16) {
            Some(word) => {
                let mut bytes = MutableBuffer::from_len_zeroed(len * word.len());
                if word.iter().any(|&byte| byte != 0) {
                    repeat(&word, &mut bytes);
                }
                let validity = (fill.is_null(0) || marker.is_null(0)).then(|| vec![fill.is_valid(0); len]);
                Cells::Words { width: word.len(), bytes, validity }
            }
            None => Cells::Picks { sources: vec![fill.clone(), marker.clone()], picks: vec![(0, 0); len] },
        };
        Self { marker: marker.clone(), cells }
    }

    /// `values` have the type of the fill.
    pub fn paint(&mut self, values: &ArrayRef, strokes: &[Stroke]) {
        let nulls = values.nulls().filter(|nulls| nulls.null_count() > 0);
        match &mut self.cells {
            Cells::Words { width, bytes, validity } => {
                let [source, marker] = [values, &self.marker].map(|it| values::bytes(it).unwrap_or_default());
                let paint = match width {
                    1 => paint_words::<1>,
                    2 => paint_words::<2>,
                    4 => paint_words::<4>,
                    8 => paint_words::<8>,
                    _ => paint_words::<16>,
                };
                paint(bytes, &source, strokes, nulls.map(|nulls| (nulls, &marker)));
                let Some(validity) = validity else { return };
                for stroke in strokes {
                    match (nulls, stroke.step) {
                        (None, 1) => validity[stroke.to..][..stroke.len].fill(true),
                        _ => {
                            (0..stroke.len).for_each(|at| validity[stroke.cell(at)] = values.is_valid(stroke.from + at))
                        }
                    }
                }
            }
            Cells::Picks { sources, picks } => {
                for stroke in strokes {
                    for (at, row) in (stroke.from..stroke.from + stroke.len).enumerate() {
                        let is_null = nulls.is_some_and(|nulls| nulls.is_null(row));
                        picks[stroke.cell(at)] = if is_null { (1, 0) } else { (sources.len(), row) };
                    }
                }
                sources.push(values.clone());
            }
        }
    }

    pub fn finish(self) -> Result<ArrayRef> {
        Ok(match self.cells {
            Cells::Words { width, bytes, validity } => {
                let data = ArrayData::builder(self.marker.data_type().clone()).len(bytes.len() / width);
                make_array(data.add_buffer(bytes.into()).nulls(validity.map(NullBuffer::from)).build()?)
            }
            Cells::Picks { sources, picks } => {
                interleave(&sources.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &picks)?
            }
        })
    }
}

/// Fills `bytes` with copies of `word`, twice as many at each step.
fn repeat(word: &[u8], bytes: &mut [u8]) {
    let mut done = word.len().min(bytes.len());
    bytes[..done].copy_from_slice(&word[..done]);
    while done < bytes.len() {
        let more = done.min(bytes.len() - done);
        bytes.copy_within(..more, done);
        done += more;
    }
}

fn paint_words<const WIDTH: usize>(
    cells: &mut [u8],
    values: &[u8],
    strokes: &[Stroke],
    nulls: Option<(&NullBuffer, &Buffer)>,
) {
    let (cells, values) = (cells.as_chunks_mut::<WIDTH>().0, values.as_chunks::<WIDTH>().0);
    for stroke in strokes {
        let own = &values[stroke.from..][..stroke.len];
        match stroke.step {
            1 => cells[stroke.to..][..stroke.len].copy_from_slice(own),
            _ => own.iter().enumerate().for_each(|(at, value)| cells[stroke.cell(at)] = *value),
        }
        if let Some((nulls, marker)) = nulls {
            let missing = (0..stroke.len).filter(|at| nulls.is_null(stroke.from + at));
            missing.for_each(|at| cells[stroke.cell(at)].copy_from_slice(marker));
        }
    }
}
