//! Codes a column of dates against the days around them, so that a dear function of it runs once for each day.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Date32Array};
use arrow::datatypes::Date32Type;

use crate::{Column, integer_bounds, lanes};

/// The days grow in blocks of this many, since each growth discards what was computed from them. Measured on
/// `strftime` of 8 million ascending dates: 24 ms over 7 years and 260 ms over 100. With 64 these are 31 and 618 ms,
/// and with 8,192 they are 30 and 90 ms.
const BLOCK_DAYS: i64 = 1 << 10;
/// About 180 years. Measured on 8 million dates over 700 years, with this limit lifted: `strftime` of scattered ones
/// takes 189 ms and not 906, but `year` of ascending ones 73 ms and not 21.
const MOST_DAYS: i64 = 1 << 16;

/// Consecutive days, as the entries of a dictionary with NULL last.
#[derive(Clone, Default)]
pub(super) struct Days {
    days: Option<(Range<i64>, ArrayRef)>,
    rows_seen: usize,
}

impl Days {
    /// The same dates as a dictionary, unless they lie far apart or too few have come for that to pay.
    pub fn code(&mut self, column: &Column) -> Option<Column> {
        let Column::Flat(array) = column else { return None };
        self.rows_seen += array.len();
        let (least, greatest) = integer_bounds(array)?;
        let block = |day: i128| (day as i64).div_euclid(BLOCK_DAYS) * BLOCK_DAYS;
        let mut days = block(least)..block(greatest) + BLOCK_DAYS;
        if let Some((known, _)) = &self.days {
            days = days.start.min(known.start)..days.end.max(known.end);
        }
        let count = days.end - days.start;
        if count > MOST_DAYS || count as usize > self.rows_seen {
            return None;
        }
        self.days.take_if(|(known, _)| *known != days);
        let all = || Arc::new(days.clone().map(|day| Some(day as i32)).chain([None]).collect::<Date32Array>());
        let entries = self.days.get_or_insert_with(|| (days.clone(), all())).1.clone();

        let values = array.as_primitive::<Date32Type>().values();
        let mut codes: Vec<_> = values.iter().map(|day| day.wrapping_sub(days.start as i32) as u32).collect();
        if let Some(nulls) = array.nulls() {
            codes = lanes::select(nulls.inner(), &codes, &[count as u32]);
        }
        Some(Column::Dictionary { codes: codes.into(), entries })
    }
}
