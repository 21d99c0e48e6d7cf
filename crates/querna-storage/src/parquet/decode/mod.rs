//! Decodes flat columns, and lists of their values, for chosen rows only.
//!
//! A [`ChunkDecoder`] moves forward through one column chunk. It reads only the header of a page in which no row is
//! chosen, and the dictionary only when a code refers to it. Within a page it turns the chosen rows into [`Picks`]
//! among the values that are not NULL, which a [`Values`] collects.

mod boolean;
mod chunk;
mod delta;
mod encoded;
mod fixed;
mod header;
mod hybrid;
mod index;
mod list;
mod pages;
mod snappy;
mod text;
mod unpack;

use std::sync::Arc;

use arrow::buffer::NullBuffer;
use bytemuck::Pod;
use parquet::basic::Encoding;
use parquet::file::metadata::ColumnChunkMetaData;
use querna_expr::Column;
use querna_kernels::simd::{Isa, dispatch};

pub(super) use self::chunk::{ChunkDecoder, SharedChunk};
use self::header::PageKind;
pub(super) use self::header::{names_encryption, schema_depth, varint};
use self::hybrid::Hybrid;
pub(super) use self::list::ListDecoder;
pub(super) use self::pages::{
    HEADER_GUESS, chunk_start, first_page_values, has_page_labelled_raw, has_possible_sizes, mislabels_compression,
};
use self::pages::{PageBytes, Pages};
use crate::error::Attempt;
use crate::files::OpenFile;

/// A valid page that this decoder leaves to the general reader.
#[derive(Debug, thiserror::Error)]
#[error("the encoding is not supported")]
pub(super) struct Unsupported;

const CUT_SHORT: &str = "a page ends before its values do";
const BAD_CODE: &str = "a code lies outside the dictionary";

/// Some of the next `count` values of a page.
#[derive(Clone, Copy)]
struct Picks<'a> {
    count: usize,
    /// Which of them are wanted, ascending and counted from `first`. Without this, all are.
    chosen: Option<&'a [u32]>,
    first: u32,
}

impl Picks<'_> {
    fn all(count: usize) -> Self {
        Self { count, chosen: None, first: 0 }
    }

    fn none(count: usize) -> Self {
        Self { count, chosen: Some(&[]), first: 0 }
    }

    fn wanted(&self) -> usize {
        self.chosen.map_or(self.count, <[u32]>::len)
    }
}

/// A decoded dictionary, which is cheap to clone.
#[derive(Clone)]
enum Dictionary {
    Fixed(PageBytes),
    Text(text::TextDictionary),
}

/// Collects the values of one read, which may come from several pages.
trait Values: Send {
    fn decode_dictionary(&self, page: PageBytes, entries: usize) -> Attempt<Dictionary>;

    /// Takes what a collector of its kind has decoded.
    fn set_dictionary(&mut self, dictionary: Dictionary);

    /// Starts a read of this many rows.
    fn reserve(&mut self, rows: usize);

    /// Takes plain values from the front of `page`.
    fn plain(&mut self, page: &mut PageBytes, picks: Picks) -> Attempt<()>;

    /// Takes texts from the front of `page`, and their lengths from the front of `lengths`.
    fn sized(&mut self, _lengths: &mut PageBytes, _page: &mut PageBytes, _picks: Picks) -> Attempt<()> {
        Err(Unsupported.into())
    }

    /// Takes the entries that the next codes stand for.
    fn coded(&mut self, codes: &mut Hybrid, picks: Picks) -> Attempt<()>;

    /// The values taken since the last call, with NULLs between them.
    fn finish(&mut self, nulls: Option<NullBuffer>) -> Attempt<Column>;
}

/// Moves values apart, to the rows that are not NULL.
fn spread<T: Pod>(mut values: Vec<T>, nulls: Option<&NullBuffer>, filler: T) -> Vec<T> {
    let Some(nulls) = nulls else { return values };
    // From the end, so that it needs no second vector. No value is overwritten before it has been moved.
    let (mut left, words) =
        (nulls.len() - nulls.null_count(), Vec::from_iter(nulls.inner().bit_chunks().iter_padded()));
    values.resize(nulls.len().next_multiple_of(8), filler);
    let (all, masks) = (&mut values[..], bytemuck::cast_slice::<u64, u8>(&words));
    dispatch!(up_to_avx2: isa => for (eight, &mask) in masks[..all.len() / 8].iter().enumerate().rev() {
        left -= mask.count_ones() as usize;
        let mut items = all[left..].first_chunk().copied().unwrap_or([filler; 8]);
        isa.expand(&mut items, mask, filler);
        all[8 * eight..][..8].copy_from_slice(&items);
    });
    values.truncate(nulls.len());
    values
}

/// Whether the footer says that some data pages of a chunk hold plain values.
pub(super) fn has_plain_pages(chunk: &ColumnChunkMetaData) -> bool {
    chunk.page_encoding_stats_mask().is_some_and(|encodings| encodings.is_set(Encoding::PLAIN))
}

/// The number of entries in a chunk's dictionary, from its header alone.
pub(super) fn dictionary_len(file: OpenFile, chunk: &ColumnChunkMetaData) -> Option<usize> {
    let header = Pages::new(file, chunk, Arc::default())?.next().ok()?.header;
    (header.kind == PageKind::Dictionary).then_some(header.values)
}
