//! Numbers the distinct texts of a column in the order in which they come.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, MAX_INLINE_VIEW_LEN, StringViewArray};
use hashbrown::HashMap;
use querna_expr::Column;

const UNSEEN: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct Numbering<'a> {
    /// The text of each number.
    pub texts: Vec<Option<&'a str>>,
    /// Texts that fit in their views, which are compared without a visit to where they were first seen.
    short: HashMap<u128, u32>,
    others: HashMap<Option<&'a str>, u32>,
    /// The dictionary that parts last came with, and the numbers of its entries.
    last_entries: Option<&'a ArrayRef>,
    entry_numbers: Vec<u32>,
}

impl<'a> Numbering<'a> {
    /// The number of each row of the parts, unless they are not text.
    pub(super) fn number(&mut self, parts: &'a [Column]) -> Option<Vec<u32>> {
        let mut numbers = Vec::new();
        for part in parts {
            let texts = part.values().as_string_view_opt()?;
            match part {
                Column::Flat(_) => numbers.extend((0..texts.len()).map(|row| self.number_of(texts, row))),
                Column::Constant { rows, .. } => numbers.extend(std::iter::repeat_n(self.number_of(texts, 0), *rows)),
                Column::Dictionary { codes, entries } => {
                    if !self.last_entries.is_some_and(|last| Arc::ptr_eq(last, entries)) {
                        (self.last_entries, self.entry_numbers) = (Some(entries), vec![UNSEEN; entries.len()]);
                    }
                    numbers.extend(codes.iter().map(|&code| code as usize).map(|code| {
                        if self.entry_numbers[code] == UNSEEN {
                            self.entry_numbers[code] = self.number_of(texts, code);
                        }
                        self.entry_numbers[code]
                    }));
                }
            }
        }
        Some(numbers)
    }

    /// How many of the texts do not fit in their views.
    pub(super) fn long_texts(&self) -> usize {
        self.others.len()
    }

    fn number_of(&mut self, array: &'a StringViewArray, row: usize) -> u32 {
        let (view, text) = (array.views()[row], array.is_valid(row).then(|| array.value(row)));
        let add = || {
            self.texts.push(text);
            self.texts.len() as u32 - 1
        };
        if text.is_some() && view as u32 <= MAX_INLINE_VIEW_LEN {
            *self.short.entry(view).or_insert_with(add)
        } else {
            *self.others.entry(text).or_insert_with(add)
        }
    }
}
