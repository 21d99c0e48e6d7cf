//! Lines up the files of a dataset along one dimension, by the values of its coordinate.
//!
//! The dimension is cut wherever a file starts or ends, so that each file has all of a segment or none of it:
//!
//! ```text
//! a.nc      0 1 2
//! b.nc          2 3
//! segments  0 0 1 2
//! ```

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array as _, ArrayRef, AsArray, Float64Array, Int64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use arrow::row::{Row, RowConverter, Rows, SortField};

use super::dataset::Dataset;
use crate::error::{Fault, Result};
use crate::grid::Content;
use crate::variable::Reader;

pub(super) struct Alignment {
    /// Without a coordinate, nothing says where a file's cells lie. Files of one length then have one segment.
    pub has_coordinate: bool,
    /// The length of each segment.
    pub lens: Vec<u64>,
    /// For each file, the number of its coordinate among the distinct ones, if it has the dimension.
    variant_of: Vec<Option<usize>>,
    /// For each distinct coordinate, its segments in order, each with the index at which it starts.
    variants: Vec<Vec<(usize, u64)>>,
    starts: HashMap<(usize, usize), u64>,
    /// The distinct coordinates, in a form that compares.
    keys: Vec<Keys>,
}

struct Keys {
    values: ArrayRef,
    rows: Rows,
}

impl Alignment {
    pub fn of(dataset: &Dataset, dimension: usize) -> Result<Self> {
        let clock = dataset.clock_of(dimension);
        let contents =
            dataset.files.iter().map(|file| file.columns.get(&clock.or_else(|| dataset.labels_of(file, dimension))?));
        let contents: Vec<Option<&Content>> = contents.collect();
        let mut alignment = Self {
            has_coordinate: contents.iter().flatten().all(|content| content.variable().is_some()),
            lens: Vec::new(),
            variant_of: Vec::new(),
            variants: Vec::new(),
            starts: HashMap::new(),
            keys: Vec::new(),
        };
        let lens = dataset.files.iter().map(|file| file.lens.get(&dimension).copied());
        if !alignment.has_coordinate {
            let distinct = alignment.number_variants(lens.clone());
            distinct.into_iter().filter_map(|file| lens.clone().nth(file)?).for_each(|len| alignment.add_whole(len));
            return Ok(alignment);
        }
        let mut keys = comparable(dataset, &contents, lens)?;
        let distinct =
            alignment.number_variants(keys.iter().map(|it| Some(it.as_ref()?.rows.iter().collect::<Vec<_>>())));
        let keys: Vec<Keys> = distinct.into_iter().filter_map(|file| keys[file].take()).collect();
        if lie_apart(&keys) {
            keys.iter().for_each(|keys| alignment.add_whole(keys.values.len() as u64));
        } else {
            alignment.cut(&keys);
        }
        Ok(Self { keys, ..alignment })
    }

    /// The segments of a file, each with the index at which it starts there, if the file has the dimension.
    pub fn segments(&self, file: usize) -> Option<&[(usize, u64)]> {
        Some(&self.variants[self.variant_of[file]?])
    }

    /// The index at which a segment starts in a file, if the file has it.
    pub fn start(&self, file: usize, segment: usize) -> Option<u64> {
        self.starts.get(&(self.variant_of[file]?, segment)).copied()
    }

    /// Whether every file has the dimension, and no two have a cell in common.
    pub fn separates_all_files(&self) -> bool {
        self.variants.len() == self.variant_of.len() && self.starts.len() == self.lens.len()
    }

    /// Whether the files that have the dimension all have the same cells along it.
    pub fn is_shared(&self) -> bool {
        self.variants.len() <= 1
    }

    /// For each file that has the dimension, the index of each of its cells among those of all files. These ascend
    /// with the coordinate, or descend if every file's does. Nothing is given if each file's own indices are that.
    pub fn joint_indices(&self) -> Option<Vec<Option<ArrayRef>>> {
        if self.keys.len() < 2 {
            return None;
        }
        let mut all: Vec<Row> = self.keys.iter().flat_map(|keys| &keys.rows).collect();
        all.sort_unstable();
        all.dedup();
        let descends = self.keys.iter().any(|keys| keys.rows.num_rows() > 1)
            && self.keys.iter().all(|keys| keys.rows.iter().is_sorted_by(|a, b| a > b));
        let index = |row: Row| {
            let rank = all.partition_point(|other| other.as_ref() < row.as_ref());
            (if descends { all.len() - 1 - rank } else { rank }) as i64
        };
        let indices = |keys: &Keys| Arc::new(Int64Array::from_iter_values(keys.rows.iter().map(index))) as ArrayRef;
        let by_variant: Vec<ArrayRef> = self.keys.iter().map(indices).collect();
        Some(self.variant_of.iter().map(|variant| Some(by_variant[(*variant)?].clone())).collect())
    }

    /// Gives files with equal keys one variant, and returns the first file of each.
    fn number_variants<K: Eq + std::hash::Hash>(&mut self, keys: impl Iterator<Item = Option<K>>) -> Vec<usize> {
        let (mut numbers, mut firsts) = (HashMap::new(), Vec::new());
        for (file, key) in keys.enumerate() {
            let variant = key.map(|key| *numbers.entry(key).or_insert(firsts.len()));
            firsts.extend((variant == Some(firsts.len())).then_some(file));
            self.variant_of.push(variant);
        }
        firsts
    }

    /// Adds a variant that is one segment of its own.
    fn add_whole(&mut self, len: u64) {
        self.starts.insert((self.variants.len(), self.lens.len()), 0);
        self.variants.push(vec![(self.lens.len(), 0)]);
        self.lens.push(len);
    }

    /// A segment goes on for as long as the next value is also the next in every variant that has it.
    fn cut(&mut self, keys: &[Keys]) {
        let (cells, holders) = shared_cells(keys);
        let mut segment_from = HashMap::new();
        for (variant, cells) in cells.iter().enumerate() {
            let goes_on = |&before: &usize, &cell: &usize| {
                let moved_on = holders[before].iter().map(|&(variant, index)| (variant, index + 1));
                moved_on.eq(holders[cell].iter().copied())
            };
            let (mut segments, mut start) = (Vec::new(), 0);
            for run in cells.chunk_by(goes_on) {
                let segment = *segment_from.entry(run[0]).or_insert(self.lens.len());
                self.lens.extend((segment == self.lens.len()).then_some(run.len() as u64));
                self.starts.insert((variant, segment), start);
                segments.push((segment, start));
                start += run.len() as u64;
            }
            self.variants.push(segments);
        }
    }
}

/// Numbers the cells of each variant so that equal values have one number, and lists for each number the variants and
/// indices that have it. A value that a file repeats is a cell each time, and a NULL equals nothing.
#[expect(clippy::type_complexity)]
fn shared_cells(keys: &[Keys]) -> (Vec<Vec<usize>>, Vec<Vec<(usize, usize)>>) {
    let (mut numbers, mut holders, mut cells) = (HashMap::new(), Vec::new(), Vec::new());
    for (variant, Keys { values, rows }) in keys.iter().enumerate() {
        let mut repeats = HashMap::new();
        let number = |(index, row)| {
            let repeat: usize = *repeats.entry(row).and_modify(|count| *count += 1).or_default();
            let cell = *numbers.entry((row, repeat, values.is_null(index).then_some(variant))).or_insert(holders.len());
            holders.resize_with(holders.len().max(cell + 1), Vec::new);
            holders[cell].push((variant, index));
            cell
        };
        cells.push(rows.iter().enumerate().map(number).collect());
    }
    (cells, holders)
}

/// Whether the ranges of the coordinates do not even touch, as those of daily files do not.
fn lie_apart(keys: &[Keys]) -> bool {
    let mut ranges: Vec<_> =
        keys.iter().filter_map(|keys| keys.rows.iter().min().zip(keys.rows.iter().max())).collect();
    ranges.sort_unstable();
    ranges.windows(2).all(|pair| pair[0].1 < pair[1].0)
}

/// Reads each file's coordinate. If any has only 32 bits, all are compared in 32, so that 40.1 finds 40.1.
fn comparable(
    dataset: &Dataset,
    contents: &[Option<&Content>],
    lens: impl Iterator<Item = Option<u64>>,
) -> Result<Vec<Option<Keys>>> {
    let mut variables = contents.iter().filter_map(|content| (*content)?.variable());
    let is_narrow = variables.any(|variable| variable.decoding.data_type.physical() == DataType::Float32);
    let mut converter = None;
    let mut keys_of = |mut values: ArrayRef| {
        if values.data_type().is_floating() {
            let wide = cast(&values, &DataType::Float64)?;
            // Adding zero makes -0.0 into 0.0.
            let rounded = |value: f64| if is_narrow { f64::from(value as f32) } else { value } + 0.0;
            let rounded: Float64Array = wide.as_primitive::<Float64Type>().unary(rounded);
            values = Arc::new(rounded);
        }
        let converter = match &mut converter {
            Some(converter) => converter,
            None => converter.insert(RowConverter::new(vec![SortField::new(values.data_type().clone())])?),
        };
        Ok(Keys { rows: converter.convert_columns(std::slice::from_ref(&values))?, values })
    };
    let files = contents.iter().zip(lens).zip(&dataset.files).map(|((content, len), file)| {
        let values = match content.zip(len) {
            Some((Content::Dimension(_, labels), _)) => labels.entries()?.clone(),
            Some((Content::Variable(long), len)) => Reader::new(long).read_first(len)?,
            _ => return Ok(None),
        };
        keys_of(values).map(Some).map_err(|fault: Fault| fault.in_file(&file.path))
    });
    files.collect()
}
