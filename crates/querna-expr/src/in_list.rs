//! `IN` over a list of constants.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, make_view};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::DataType;
use querna_kernels::table::Set;

use crate::cast::widen;
use crate::types::{is_stored_as_integer, values};
use crate::{Result, Scalar, compare, lanes};

/// Up to this many vectorised comparisons cost less than one probe of a set. Measured on 4 million rows: the set takes
/// 8 ms, 32 comparisons 5 ms and 64 take 9 ms.
const FEW_INTEGERS: usize = 32;
/// The same for text, of which a vector holds few values. Measured: the set takes 21 ms, and so do 8 comparisons.
const FEW_TEXTS: usize = 8;

/// A list of constants, prepared for searching.
pub(crate) struct InList {
    search: Search,
    has_null: bool,
}

enum Search {
    Few32(Vec<u32>),
    Few64(Vec<i64>),
    Integers(Set<u64>),
    /// Texts of up to four bytes, as the first halves of their views, which hold the length and those bytes.
    FewTiny(Vec<u64>),
    Texts(hashbrown::HashSet<Box<str>, ahash::RandomState>),
    OneByOne(Vec<Scalar>),
}

impl InList {
    pub fn new(list: &[Scalar], data_type: &DataType) -> Result<Self> {
        let items = list.iter().filter(|item| !item.is_null());
        let integers = items.clone().filter_map(Scalar::stored_integer);
        let width = data_type.primitive_width().filter(|_| is_stored_as_integer(data_type));
        let texts = items.clone().filter_map(Scalar::as_str);
        let are_tiny = *data_type == DataType::Utf8View && texts.clone().all(|text| text.len() <= 4);
        let search = match width {
            Some(4) if list.len() <= FEW_INTEGERS => Search::Few32(integers.map(|item| item as u32).collect()),
            Some(..=8) if list.len() <= FEW_INTEGERS => Search::Few64(integers.map(|item| item as i64).collect()),
            Some(..=8) => {
                let mut set = Set::with_capacity(list.len())?;
                set.insert(&integers.map(|item| item as u64).collect::<Vec<_>>())?;
                Search::Integers(set)
            }
            _ if are_tiny && list.len() <= FEW_INTEGERS => {
                Search::FewTiny(texts.map(|text| make_view(text.as_bytes(), 0, 0) as u64).collect())
            }
            _ if *data_type == DataType::Utf8View && list.len() > FEW_TEXTS => {
                Search::Texts(texts.map(Box::from).collect())
            }
            _ => Search::OneByOne(items.cloned().collect()),
        };
        Ok(Self { search, has_null: list.iter().any(Scalar::is_null) })
    }

    pub fn test(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let rows = array.len();
        let found = match &self.search {
            Search::Few32(items) => lanes::test_any(values(array), items),
            Search::Few64(items) => lanes::test_any(&widen::<i64>(array)?, items),
            Search::Integers(set) => set.contains(bytemuck::cast_slice(&widen::<i64>(array)?)),
            Search::FewTiny(items) => {
                lanes::test_any(&lanes::map(array.as_string_view().views(), |view| view as u64), items)
            }
            Search::Texts(set) => {
                let texts = array.as_string_view();
                BooleanBuffer::collect_bool(rows, |row| set.contains(texts.value(row)))
            }
            Search::OneByOne(items) => items.iter().try_fold(BooleanBuffer::new_unset(rows), |found, item| {
                Result::<_>::Ok(&found | &compare::equal(array, item.array(), rows)?)
            })?,
        };
        let unknown_unless_found = self.has_null.then(|| NullBuffer::new(found.clone()));
        let nulls = NullBuffer::union(array.logical_nulls().as_ref(), unknown_unless_found.as_ref());
        Ok(Arc::new(BooleanArray::new(found, nulls)))
    }
}
