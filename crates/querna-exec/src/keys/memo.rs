//! Looks up each combination of dictionary entries once, for as long as the dictionaries last.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::ArrayRef;
use querna_expr::{Column, gather, lanes};
use querna_kernels::simd::dispatch;
use querna_source::Result;

/// No answer is this: it is neither a row, nor a group, nor the `u32::MAX` of a miss.
const UNASKED: u32 = u32::MAX - 1;
/// 16 MB of answers. Measured: grouping 6 million rows by two small dictionaries takes 10 ms, and 182 ms with no memo.
const MOST_COMBINATIONS: usize = 1 << 22;
/// Answers are kept once a row has come for every so many, since all must be cleared first. Measured on a million
/// combinations: with 16, grouping 120,000 rows takes 1.3 ms and not 0.7. With 1, a million rows take 2.7 ms and not
/// 2.3.
const ANSWERS_PER_ROW: usize = 4;

/// Remembers a number for each combination of codes.
#[derive(Clone, Default)]
pub(crate) struct Memo {
    /// Held so that their addresses cannot be reused.
    dictionaries: Vec<ArrayRef>,
    rows_seen: usize,
    answers: Vec<u32>,
}

impl Memo {
    /// What `look_up` gives for `columns`, though it may be asked about only some of their rows.
    pub(crate) fn answer(
        &mut self,
        columns: &[Column],
        look_up: impl FnOnce(&[Column]) -> Result<Vec<u32>>,
    ) -> Result<Vec<u32>> {
        let Some(combinations) = self.combinations(columns) else { return look_up(columns) };
        let answers = gather::values(&self.answers, &combinations);
        if !lanes::any(&answers, |answer| answer == UNASKED) {
            return Ok(answers);
        }
        let mut new_rows = Vec::new();
        for (row, &combination) in (0..).zip(&combinations[..]) {
            if self.answers[combination as usize] == UNASKED {
                self.answers[combination as usize] = 0;
                new_rows.push(row);
            }
        }
        let asked = columns.iter().map(|column| column.take(&new_rows)).collect::<Result<Vec<_>, _>>()?;
        let found = look_up(&asked)?;
        for (row, answer) in new_rows.into_iter().zip(found) {
            self.answers[combinations[row as usize] as usize] = answer;
        }
        Ok(gather::values(&self.answers, &combinations))
    }

    /// Each row's place in `answers`, if the columns are all encoded and remembering will pay.
    fn combinations<'a>(&mut self, columns: &'a [Column]) -> Option<Cow<'a, [u32]>> {
        let rows = columns.first()?.rows();
        let count = columns.iter().try_fold(1_usize, |count, column| match column {
            Column::Flat(_) => None,
            encoded => count.checked_mul(encoded.values().len()).filter(|&count| count <= MOST_COMBINATIONS),
        })?;
        let dictionaries = columns.iter().map(Column::values);
        let are_same = dictionaries.clone().zip(&self.dictionaries).all(|(new, old)| Arc::ptr_eq(new, old));
        if self.dictionaries.is_empty() || !are_same {
            *self = Self { dictionaries: dictionaries.cloned().collect(), ..Self::default() };
        }
        self.rows_seen += rows;
        if self.rows_seen < count / ANSWERS_PER_ROW {
            return None;
        }
        self.answers.resize(count, UNASKED);
        if let [Column::Dictionary { codes, .. }] = columns {
            return Some(codes[..].into());
        }
        let mut combinations = vec![0; rows];
        for column in columns {
            if let Column::Dictionary { codes, entries } = column {
                combine(&mut combinations, entries.len() as u32, codes);
            }
        }
        Some(combinations.into())
    }
}

fn combine(combinations: &mut [u32], entries: u32, codes: &[u32]) {
    dispatch!(up_to_avx2: {
        combinations.iter_mut().zip(codes).for_each(|(combination, code)| *combination = *combination * entries + code);
    })
}
