//! Finds repeats among key columns as they lie, so that costly keys are encoded and hashed only once for many rows.
//!
//! Values are compared by their bits. Equal values with other bits are merely looked up apart.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::datatypes::{DataType, Int64Type};
use querna_expr::types::storage;
use querna_expr::{Column, gather, integer_bounds, lanes};
use querna_source::Result;

/// So many rows at the start of a batch tell whether to try it all.
const SAMPLE_ROWS: usize = 256;
/// Looking for repeats pays if a key has this many rows on average.
const LEAST_REPEATS: usize = 4;
/// The texts that are remembered at once. Their numbers fit the first-level cache.
const REMEMBERED_TEXTS: usize = 1 << 11;

/// Runs of rows that agree in all columns.
pub(super) struct Runs {
    /// The first row of each run.
    pub(super) firsts: Vec<u32>,
    pub(super) run_of_row: Vec<u32>,
}

impl Runs {
    /// The runs, if they are long enough to pay. A join that repeats its probe side gives such rows, as do sorted ones.
    pub(super) fn of(columns: &[Column], rows: usize) -> Option<Self> {
        if rows < SAMPLE_ROWS {
            return None;
        }
        let sampled = changes(columns, SAMPLE_ROWS)?.into_iter().filter(|&is_change| is_change).count();
        if sampled * LEAST_REPEATS > SAMPLE_ROWS {
            return None;
        }
        let (mut firsts, mut run) = (vec![0; rows + 1], 0);
        // Each row claims the next run, and only a change moves on to it. So there is no branch to mispredict.
        let number = |(is_change, row)| {
            firsts[run + 1] = row;
            run += usize::from(is_change);
            run as u32
        };
        let run_of_row = changes(columns, rows)?.into_iter().zip(0..).map(number).collect();
        firsts.truncate(run + 1);
        Some(Self { firsts, run_of_row })
    }
}

/// For each of the first `rows`, whether it differs from the row before. `None` for types that take long to compare.
fn changes(columns: &[Column], rows: usize) -> Option<Vec<bool>> {
    fn mark<T: PartialEq>(changes: &mut [bool], values: &[T]) {
        let neighbours = values.iter().zip(&values[1..]);
        changes[1..].iter_mut().zip(neighbours).for_each(|(is_change, (before, value))| *is_change |= before != value);
    }
    let mut changes = vec![false; rows];
    for column in columns {
        let array = match column {
            Column::Constant { .. } => continue,
            Column::Dictionary { codes, .. } => {
                mark(&mut changes, codes);
                continue;
            }
            Column::Flat(array) => array,
        };
        match (array.data_type(), array.data_type().primitive_width()) {
            (DataType::Utf8View, _) => mark(&mut changes, array.as_string_view().views()),
            (_, Some(1)) => mark(&mut changes, &storage::<u8>(array)),
            (_, Some(2)) => mark(&mut changes, &storage::<u16>(array)),
            (_, Some(4)) => mark(&mut changes, &storage::<u32>(array)),
            (_, Some(8)) => mark(&mut changes, &storage::<u64>(array)),
            (DataType::Decimal128(..), _) => mark(&mut changes, &storage::<i128>(array)),
            _ => return None,
        }
        if let Some(nulls) = array.nulls() {
            let differing = &nulls.inner().slice(0, rows - 1) ^ &nulls.inner().slice(1, rows - 1);
            differing.set_indices().for_each(|before| changes[before + 1] = true);
        }
    }
    Some(changes)
}

/// Makes a dictionary of BIGINTs that lie close together, as codes and categories do that have no statistics.
#[derive(Clone, Default)]
pub(super) struct CloseIntegers {
    /// Consecutive values. They serve for as long as the batches fit, so that what is known of them lasts.
    entries: Option<ArrayRef>,
}

impl CloseIntegers {
    pub(super) fn coded(&mut self, column: &Column) -> Column {
        let values = if let Column::Flat(array) = column { array.as_primitive_opt::<Int64Type>() } else { None };
        let values = values.filter(|values| values.null_count() == 0 && values.len() >= SAMPLE_ROWS);
        let coded = values.and_then(|values| {
            self.as_entries(values.values()).or_else(|| {
                self.entries = Self::entries_for(values);
                self.as_entries(values.values())
            })
        });
        coded.unwrap_or_else(|| column.clone())
    }

    fn entries_for(values: &Int64Array) -> Option<ArrayRef> {
        let close = |part: &dyn Array| {
            integer_bounds(part).filter(|(min, max)| max - min < (values.len() / LEAST_REPEATS) as i128)
        };
        let (min, max) = close(&values.slice(0, SAMPLE_ROWS)).and_then(|_| close(values))?;
        Some(Arc::new(Int64Array::from_iter_values(min as i64..=max as i64)))
    }

    /// `None` unless all are among the entries.
    fn as_entries(&self, values: &[i64]) -> Option<Column> {
        let entries = self.entries.clone()?;
        let (first, count) = (entries.as_primitive::<Int64Type>().value(0), entries.len() as u64);
        let distance = |value: i64| value.wrapping_sub(first) as u64;
        let all_fit = !lanes::any(values, |value| distance(value) >= count);
        all_fit
            .then(|| Column::Dictionary { codes: lanes::map(values, |value| distance(value) as u32).into(), entries })
    }
}

/// A column of text as a dictionary, if it has few distinct views. Short texts that a function has made mostly do.
pub(super) fn with_few_texts_coded(column: &Column) -> Result<Column> {
    let texts = if let Column::Flat(array) = column { array.as_string_view_opt() } else { None };
    let Some(texts) = texts.filter(|texts| texts.len() >= SAMPLE_ROWS) else { return Ok(column.clone()) };
    // No text is as long as this view says.
    let view_at = |row: usize| if texts.is_valid(row) { texts.views()[row] } else { u128::MAX };
    let (mut distinct, mut firsts) = (vec![view_at(0)], vec![0]);
    let (mut remembered, mut codes) = ([0_u32; REMEMBERED_TEXTS], vec![0; texts.len()]);
    for (row, code) in codes.iter_mut().enumerate() {
        let view = view_at(row);
        let mixed = (view as u64 ^ ((view >> 64) as u64).rotate_left(29)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let slot = &mut remembered[(mixed >> (u64::BITS - REMEMBERED_TEXTS.ilog2())) as usize];
        if distinct[*slot as usize] != view {
            if distinct.len() > SAMPLE_ROWS + row / LEAST_REPEATS {
                return Ok(column.clone());
            }
            *slot = distinct.len() as u32;
            distinct.push(view);
            firsts.push(row as u32);
        }
        *code = *slot;
    }
    Ok(Column::Dictionary { codes: codes.into(), entries: gather::array(column.values(), &firsts)? })
}

#[cfg(test)]
mod tests {
    use arrow::array::{Float64Array, StringViewArray};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn what_stands_for_a_row_equals_it(
            runs in prop::collection::vec((prop::option::of(0..3_u8), prop::option::of(0..30_usize), 5..40_usize), 60..90),
            skipped in 0..9_usize,
        ) {
            let rows = || runs.iter().flat_map(|&(number, text, rows)| std::iter::repeat_n((number, text), rows));
            let numbers: ArrayRef = Arc::new(Float64Array::from_iter(rows().map(|(number, _)| number.map(f64::from))));
            let texts: ArrayRef = Arc::new(StringViewArray::from_iter(rows().map(|(_, len)| Some("x".repeat(len? % 13)))));
            let count = numbers.len() - skipped;
            let columns = [numbers, texts].map(|array| Column::Flat(array.slice(skipped, count)));

            let Runs { firsts, run_of_row } = Runs::of(&columns, count).unwrap();
            for column in &columns {
                let restored = column.take(&firsts)?.take(&run_of_row)?;
                prop_assert_eq!(restored.values(), column.values());
            }
            let coded = with_few_texts_coded(&columns[1])?;
            prop_assert!(coded.values().len() < count / 2);
            prop_assert_eq!(&coded.to_array()?, columns[1].values());
        }

        #[test]
        fn close_integers_are_coded(
            base in prop::sample::select(vec![i64::MIN, -20, i64::MAX - 60]),
            steps in prop::collection::vec(0..=60_i64, 300..400),
            outlier in prop::option::of(any::<i64>()),
        ) {
            let mut close = CloseIntegers::default();
            for (divisor, outlier) in [(2, None), (3, None), (1, None), (1, outlier), (2, None)] {
                let values = steps.iter().map(|step| base + step / divisor).chain(outlier);
                let column = Column::Flat(Arc::new(Int64Array::from_iter_values(values)));
                let coded = close.coded(&column);
                prop_assert!(outlier.is_some() || coded.values().len() <= 61);
                prop_assert_eq!(&coded.to_array()?, column.values());
            }
        }
    }
}
