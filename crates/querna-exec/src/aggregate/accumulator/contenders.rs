//! Finds the rows that may still be the first or last of their group, as `arg_min` and `last` ask.

use arrow::buffer::BooleanBuffer;
use arrow::compute::SortOptions;
use querna_expr::{Batch, gather};
use querna_source::Result;

use super::collected::{Call, Outcome};
use crate::keys::Groups;
use crate::order::leading_words;

/// A row whose leading word is worse than its group's best cannot win. Ties stay, for the whole order to settle.
pub(in crate::aggregate) struct Contenders {
    /// How the second argument orders rows. Without one, they are in order as they come.
    order: Option<SortOptions>,
    wants_last: bool,
    best: Vec<u64>,
    seen_rows: u64,
}

impl Contenders {
    /// `None` if the call's result depends on more than one row.
    pub(in crate::aggregate) fn of(call: &Call) -> Option<Self> {
        let wants_last = call.result == Outcome::Last;
        let order = call.order.first().copied();
        (wants_last || call.result == Outcome::First).then(|| Self {
            order,
            wants_last,
            best: Vec::new(),
            seen_rows: 0,
        })
    }

    /// Which rows contend. A row outside `eligible` beats none, and stays only to show that its group exists.
    pub(in crate::aggregate) fn among(
        &mut self,
        (groups, group_count): (&Groups, usize),
        args: &Batch,
        eligible: Option<&BooleanBuffer>,
    ) -> Result<BooleanBuffer> {
        let mut words = match self.order {
            Some(options) => leading_words(&args.columns[1].to_array()?, options),
            None => (self.seen_rows..).take(args.rows).collect(),
        };
        self.seen_rows += args.rows as u64;
        if self.wants_last {
            words.iter_mut().for_each(|word| *word = !*word);
        }
        if let Some(eligible) = eligible {
            (!eligible).set_indices().for_each(|row| words[row] = u64::MAX);
        }
        self.best.resize(group_count, u64::MAX);
        groups.for_each(|group, row| self.best[group] = self.best[group].min(words[row]));
        let best = gather::values(&self.best, &groups.numbers());
        Ok(BooleanBuffer::collect_bool(args.rows, |row| words[row] == best[row]))
    }
}
