//! Finds the frame of each row.

use std::cmp::Ordering;
use std::ops::Range;

use arrow::array::{Array, ArrayRef};
use querna_expr::{Expr, comparator, types};
use querna_plan::{Error, Frame, FrameBound, FrameUnit, Result, Workers};

use super::layout::{Layout, Reader};

pub(super) struct Frames {
    start: Bound,
    end: Bound,
}

enum Bound {
    Partition,
    Peers,
    Row,
    /// A distance in rows.
    Offset(Reader),
    /// A value of the ordering key, and that key at every place.
    Value(Reader, ArrayRef),
}

impl Frames {
    pub fn new(workers: &dyn Workers, layout: &Layout, frame: &Frame) -> Result<Self> {
        let bound = |bound: &FrameBound| {
            Ok(match (bound, frame.unit, &layout.order[..]) {
                (FrameBound::Unbounded, ..) => Bound::Partition,
                (FrameBound::Current, FrameUnit::Range, _) => Bound::Peers,
                (FrameBound::Current, FrameUnit::Rows, _) => Bound::Row,
                (FrameBound::At(offset), FrameUnit::Rows, _) => Bound::Offset(layout.reader(offset)?),
                (FrameBound::At(value), FrameUnit::Range, [key]) => {
                    let key = Expr::column(&layout.columns[key.position]).cast(&value.data_type)?;
                    Bound::Value(layout.reader(value)?, layout.whole(workers, &key)?)
                }
                _ => return Err(Error::unsupported("a RANGE distance with other than one ordering key")),
            })
        };
        Ok(Self { start: bound(&frame.start)?, end: bound(&frame.end)? })
    }

    /// The frame of each of `places`, which may be empty.
    pub fn of(&self, layout: &Layout, places: Range<usize>) -> Result<Vec<Range<usize>>> {
        let (starts, ends) = (self.start.find(layout, places.clone(), false)?, self.end.find(layout, places, true)?);
        Ok(starts.into_iter().zip(ends).map(|(start, end)| start..end.max(start)).collect())
    }
}

impl Bound {
    /// The first place in each frame, or the first after it.
    fn find(&self, layout: &Layout, places: Range<usize>, is_end: bool) -> Result<Vec<usize>> {
        let side = |run: Range<usize>| if is_end { run.end } else { run.start };
        let partitions = layout.partitions.of(places.clone());
        Ok(match self {
            Self::Partition => partitions.map(side).collect(),
            Self::Peers => layout.peers.of(places).map(side).collect(),
            Self::Row => places.map(|place| side(place..place + 1)).collect(),
            Self::Offset(offsets) => {
                let offsets = offsets.read(layout, places.clone())?.to_array()?;
                if offsets.null_count() > 0 {
                    return Err(querna_expr::Error::Value("the distance of a ROWS frame cannot be NULL".into()).into());
                }
                let reached = places
                    .zip(types::values::<i64>(&offsets))
                    .map(|(place, &offset)| side(place..place + 1).saturating_add_signed(offset as isize));
                reached.zip(partitions).map(|(place, partition)| place.clamp(partition.start, partition.end)).collect()
            }
            Self::Value(values, keys) => {
                let (values, options) = (values.read(layout, places.clone())?.to_array()?, layout.order[0].options);
                let (compare, mut found) = (comparator(keys, &values)?, places.start);
                let search = |(row, partition)| {
                    // The comparator puts NULL last.
                    let is_reversed = |place| {
                        if keys.is_null(place) || values.is_null(row) {
                            options.nulls_first
                        } else {
                            options.descending
                        }
                    };
                    let order =
                        |place| if is_reversed(place) { compare(place, row).reverse() } else { compare(place, row) };
                    found = first_near(partition, found, |place| {
                        order(place) > if is_end { Ordering::Equal } else { Ordering::Less }
                    });
                    found
                };
                partitions.enumerate().map(search).collect()
            }
        })
    }
}

/// The first place that is `reached`, or the end. It takes a logarithm of the distance from `guess`.
fn first_near(places: Range<usize>, guess: usize, reached: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high, mut step) = (places.start, places.end, 1);
    let mut probe = guess.clamp(low, high - 1);
    while low < high {
        let next = if reached(probe) {
            high = probe;
            probe.saturating_sub(step)
        } else {
            low = probe + 1;
            probe + step
        };
        probe = if (low..high).contains(&next) { next } else { low.midpoint(high) };
        step *= 2;
    }
    low
}
