//! Decodes booleans, which come as runs of one bit.

use std::sync::Arc;

use arrow::array::{BooleanArray, BooleanBufferBuilder};
use arrow::buffer::NullBuffer;
use querna_expr::{Column, gather, lanes};

use super::hybrid::Hybrid;
use super::pages::PageBytes;
use super::{Dictionary, Picks, Unsupported, Values, spread};
use crate::error::Attempt;

pub(super) fn values() -> Box<dyn Values> {
    Box::new(Booleans(BooleanBufferBuilder::new(0)))
}

struct Booleans(BooleanBufferBuilder);

impl Values for Booleans {
    fn decode_dictionary(&self, _page: PageBytes, _entries: usize) -> Attempt<Dictionary> {
        Err(Unsupported.into())
    }

    fn set_dictionary(&mut self, _dictionary: Dictionary) {}

    fn reserve(&mut self, rows: usize) {
        self.0.reserve(rows);
    }

    fn plain(&mut self, _page: &mut PageBytes, _picks: Picks) -> Attempt<()> {
        Err(Unsupported.into())
    }

    fn coded(&mut self, codes: &mut Hybrid, picks: Picks) -> Attempt<()> {
        let mut bits = codes.read_bits(picks.count)?;
        if let Some(chosen) = picks.chosen {
            bits = gather::bits(&bits, &Vec::from_iter(chosen.iter().map(|row| row - picks.first)));
        }
        self.0.append_buffer(&bits);
        Ok(())
    }

    fn finish(&mut self, nulls: Option<NullBuffer>) -> Attempt<Column> {
        let mut bits = self.0.finish();
        if nulls.is_some() {
            bits = lanes::test(&spread(bits.iter().map(u8::from).collect(), nulls.as_ref(), 0), |bit| bit == 1);
        }
        Ok(Column::Flat(Arc::new(BooleanArray::new(bits, nulls))))
    }
}
