//! The keys of a finished build side, as a filter for the scans on the probe side.
//!
//! A filter is only ever a shortcut: the join that made it still drops whatever it lets through.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::Array;
use arrow::buffer::BooleanBuffer;
use querna_expr::types::storage;
use querna_expr::{Column, Comparison, Expr, Op, Scalar, Symbol, with_integer_storage};
use querna_source::{Error, Result};

use crate::bitmap::{Bitmap, place_of};
use crate::context::Context;
use crate::keys::Stored;

/// With three bits set for each key, about one test in a hundred is a false positive. Measured: 8 and 32 bits are
/// 8% to 18% slower for up to 100,000 keys, and 8 bits are 18% faster for 900,000.
const BLOOM_BITS_PER_KEY: usize = 16;

/// Rows whose `symbol` is not among `keys` will not reach the result.
#[derive(Clone)]
pub(crate) struct KeyFilter {
    pub(crate) symbol: Symbol,
    pub(crate) keys: BuildKeys,
}

impl KeyFilter {
    /// Conditions that a source can prune by.
    pub(crate) fn hints(&self) -> Vec<Expr> {
        let (column, data_type) = (Expr::column(&self.symbol), self.symbol.data_type());
        let bound = |(comparison, value)| {
            let value = Scalar::from_stored_integer(data_type, value)?;
            Some(Expr::boolean(Op::Compare(comparison), vec![column.clone(), Expr::literal(value)]))
        };
        let ends = |set: &Arc<KeySet>| {
            [(Comparison::GreaterOrEqual, *set.range.start()), (Comparison::LessOrEqual, *set.range.end())]
        };
        let mut hints: Vec<_> = self.keys.set.iter().flat_map(ends).filter_map(bound).collect();
        let in_type = |value: &Scalar| match value.data_type() == data_type {
            true => Some(value.clone()),
            false => Scalar::from_stored_integer(data_type, value.stored_integer()?),
        };
        let listed: Arc<[_]> = self.keys.listed.iter().filter_map(in_type).collect();
        hints.extend((!listed.is_empty()).then(|| Expr::boolean(Op::InList(listed), vec![column])));
        hints
    }
}

/// What is known of one key column of a build side.
#[derive(Clone)]
pub(crate) struct BuildKeys {
    /// Tests rows, if the keys are integers and that pays.
    pub(crate) set: Option<Arc<KeySet>>,
    /// Every key that is not NULL, or else none.
    pub(crate) listed: Arc<[Scalar]>,
}

/// A set of integers, which may hold more than was put in.
pub(crate) struct KeySet {
    range: RangeInclusive<i128>,
    members: Members,
}

enum Members {
    /// Offsets from the start of the range.
    Exact(Arc<Bitmap>),
    Bloom(Bitmap),
}

impl KeySet {
    pub(crate) fn exact(range: RangeInclusive<i128>, offsets: Arc<Bitmap>) -> Self {
        Self { range, members: Members::Exact(offsets) }
    }

    /// The set of the values in `chunks`, which lie in `range`: exact if `domain` gives the size of a bitmap.
    pub(crate) fn build(
        context: &Context,
        chunks: &[Column],
        range: RangeInclusive<i128>,
        domain: Option<usize>,
    ) -> Result<Self> {
        let rows = chunks.iter().map(Column::rows).sum::<usize>();
        let bits = domain.unwrap_or(rows.saturating_mul(BLOOM_BITS_PER_KEY).max(32));
        let (min, words) = (*range.start() as u32, bits.div_ceil(32));
        let bitmap = Bitmap::build(context, bits, (chunks, rows), |chunk, bitmap| {
            let array = chunk.to_array()?;
            with_integer_storage!(array.data_type(), T => for (row, &value) in storage::<T>(&array).iter().enumerate() {
                if array.is_valid(row) {
                    let (word, bits) = if domain.is_some() { place_of(offset(value, min)) } else { bloom_place(value, 0, words) };
                    bitmap.insert_bits(word as usize, bits);
                }
            }, _ => return Err(not_integers()));
            Ok(())
        })?;
        let members = if domain.is_some() { Members::Exact(Arc::new(bitmap)) } else { Members::Bloom(bitmap) };
        Ok(Self { range, members })
    }

    /// Which rows may be in the set, where each stands for its value plus `base`.
    pub(crate) fn contains(&self, array: &dyn Array, base: i128) -> Result<BooleanBuffer> {
        let min = (self.range.start() - base) as u32;
        let found = with_integer_storage!(array.data_type(), T => match &self.members {
            Members::Exact(bitmap) => bitmap.contains(&storage::<T>(array), move |value| offset(value, min)),
            Members::Bloom(bitmap) => {
                let (base, words) = (base as u64, bitmap.words().len() - 1);
                bitmap.test(&storage::<T>(array), move |value| bloom_place(value, base, words))
            }
        }, _ => return Err(not_integers()));
        Ok(array.nulls().map_or_else(|| found.clone(), |nulls| &found & nulls.inner()))
    }
}

fn not_integers() -> Error {
    Error::internal("a join's filter met a column that is not stored as integers")
}

/// Only the low 32 bits count, so that a vector holds twice as many. A value that shares them with a key is a false
/// positive.
#[inline(always)]
fn offset<T: Stored>(value: T, min: u32) -> u32 {
    (value.into() as u32).wrapping_sub(min)
}

/// Three bits of one word, so that a test is one load.
#[inline(always)]
fn bloom_place<T: Stored>(value: T, base: u64, words: usize) -> (u32, u32) {
    let value = (value.into() as u64).wrapping_add(base);
    let hash = (value ^ value >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (
        (((hash >> 32) * words as u64) >> 32) as u32,
        1 << (hash >> 27 & 31) | 1 << (hash >> 22 & 31) | 1 << (hash >> 17 & 31),
    )
}
