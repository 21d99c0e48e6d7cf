//! Finds the frame of each row.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::compute::SortOptions;
use querna_expr::{Expr, comparator, types};
use querna_plan::{Frame, FrameBound, FrameExclusion, FrameUnit};
use querna_source::{Error, Result, Workers};

use super::layout::{Layout, Reader, Values};
use super::paged::Pages;

pub(super) struct Frames {
    start: Bound,
    end: Bound,
    exclusion: Option<FrameExclusion>,
}

/// What an exclusion leaves of a frame: the rows before it, the current row if that stays, and the rows after it.
pub(super) type Parts = [Range<usize>; 3];

enum Bound {
    Partition,
    Peers,
    Row,
    /// A distance in rows.
    Offset(Reader),
    /// A value of the ordering key, and that key at every place.
    Value(Reader, Keys),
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
                    Bound::Value(layout.reader(value)?, Keys::new(layout.values(workers, &key)?)?)
                }
                _ => return Err(Error::unsupported("a RANGE distance with other than one ordering key")),
            })
        };
        Ok(Self { start: bound(&frame.start)?, end: bound(&frame.end)?, exclusion: frame.exclusion })
    }

    pub fn has_exclusion(&self) -> bool {
        self.exclusion.is_some()
    }

    /// The frame of each of `places`, without what is excluded.
    pub fn parts(&self, layout: &Layout, places: Range<usize>) -> Result<Vec<Parts>> {
        let frames = self.of(layout, places.clone())?.into_iter();
        let Some(exclusion) = self.exclusion else { return Ok(frames.map(|frame| [frame, 0..0, 0..0]).collect()) };
        let split = |(frame, (place, peers)): (Range<usize>, (usize, Range<usize>))| {
            let within =
                |part: Range<usize>| part.start.clamp(frame.start, frame.end)..part.end.clamp(frame.start, frame.end);
            let hole = within(if exclusion == FrameExclusion::CurrentRow { place..place + 1 } else { peers });
            let own = if exclusion == FrameExclusion::Ties { within(place..place + 1) } else { 0..0 };
            [frame.start..hole.start, own, hole.end..frame.end]
        };
        Ok(frames.zip(places.clone().zip(layout.peers.of(places))).map(split).collect())
    }

    /// The bounds of the frame of each of `places`, which may be empty.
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
                let search = Search { values, options, is_end };
                match keys {
                    Keys::Whole(keys) => search.among(keys, places.start, partitions.enumerate())?,
                    Keys::Paged { pages, keys, firsts } => search.among_pages(pages, keys, firsts)?,
                }
            }
        })
    }
}

/// The ordering key at every place.
enum Keys {
    Whole(ArrayRef),
    /// With the first key of each page.
    Paged {
        pages: Arc<Pages>,
        keys: Reader,
        firsts: ArrayRef,
    },
}

impl Keys {
    fn new(keys: Values) -> Result<Self> {
        Ok(match keys {
            Values::Whole(keys) => Self::Whole(keys),
            Values::Paged(pages, keys) => {
                let starts = (0..pages.count()).map(|page| pages.places(page).start as u32).collect();
                Self::Paged { firsts: pages.values_at(&keys, &starts)?, pages, keys }
            }
        })
    }
}

/// Finds where the ordering key reaches some rows' values, or for the end of a frame passes them.
struct Search {
    values: ArrayRef,
    options: SortOptions,
    is_end: bool,
}

impl Search {
    /// Searches a range of `keys` for each row, starting near `guess`.
    fn among(
        &self,
        keys: &ArrayRef,
        mut guess: usize,
        rows: impl Iterator<Item = (usize, Range<usize>)>,
    ) -> Result<Vec<usize>> {
        let Self { values, options, is_end } = self;
        let compare = comparator(keys, values)?;
        let search = |(row, range)| {
            // The comparator puts NULL last.
            let is_reversed = |place| {
                if keys.is_null(place) || values.is_null(row) { options.nulls_first } else { options.descending }
            };
            let order = |place| if is_reversed(place) { compare(place, row).reverse() } else { compare(place, row) };
            guess =
                first_near(range, guess, |place| order(place) > if *is_end { Ordering::Equal } else { Ordering::Less });
            guess
        };
        Ok(rows.map(search).collect())
    }

    /// A row's place is on the page before the first whose first key is reached, or at its end.
    fn among_pages(&self, pages: &Pages, keys: &Reader, firsts: &ArrayRef) -> Result<Vec<usize>> {
        let rows = 0..self.values.len();
        let reached = self.among(firsts, 0, rows.clone().map(|row| (row, 0..pages.count())))?;
        let (mut rows, mut found) = (Vec::from_iter(rows.filter(|&row| reached[row] > 0)), vec![0; reached.len()]);
        rows.sort_by_key(|&row| reached[row]);
        for rows in rows.chunk_by(|&a, &b| reached[a] == reached[b]) {
            let page = reached[rows[0]] - 1;
            let keys = pages.values_of(keys, page)?;
            let within = self.among(&keys, 0, rows.iter().map(|&row| (row, 0..keys.len())))?;
            rows.iter().zip(within).for_each(|(&row, place)| found[row] = pages.places(page).start + place);
        }
        Ok(found)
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
