//! A compacted array equals the original, and its buffers do not depend on anything but its values.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Fields, Int32Type, UnionFields};
use proptest::prelude::*;
use querna_expr::{Column, compact};

const SECRET: &str = "SECRET..";
const LEAVES: usize = 8;
const WRAPPERS: usize = 9;

/// Values that are `SECRET` wherever `is_open` is false.
fn leaf(kind: usize, is_open: &[bool], nulls: Option<NullBuffer>) -> ArrayRef {
    let text = |(row, &open): (usize, &bool)| if open { format!("value {:02}", row % 7) } else { SECRET.into() };
    let short: Vec<_> = is_open.iter().enumerate().map(text).collect();
    let long = StringArray::from_iter_values(short.iter().enumerate().map(|(row, text)| text.repeat(1 + row % 3)));
    let words = short.iter().map(|text| <[u8; 8]>::try_from(text.as_bytes()).unwrap());
    let values: ArrayRef = match kind {
        0 => Arc::new(Int64Array::from_iter_values(words.map(i64::from_le_bytes))),
        1 => Arc::new(FixedSizeBinaryArray::new(8, words.flatten().collect::<Vec<_>>().into(), None)),
        2 => Arc::new(long),
        3 => cast(&long, &DataType::LargeBinary).unwrap(),
        4 => cast(&long, &DataType::Utf8View).unwrap(),
        5 => cast(&cast(&long, &DataType::Binary).unwrap(), &DataType::BinaryView).unwrap(),
        6 => Arc::new(BooleanArray::from(is_open.to_vec())),
        _ => Arc::new(DictionaryArray::new(Int32Array::from_iter_values(0..long.len() as i32), Arc::new(long))),
    };
    make_array(values.into_data().into_builder().nulls(nulls).build().unwrap())
}

/// A slice of an array, nested in `wrappers`, with `SECRET` in the rows that are not open, beneath every NULL, and before
/// and after the slice.
fn nest(kind: usize, wrappers: &[usize], is_open: &[bool], pattern: u64) -> ArrayRef {
    let padded = [&[false; 3], is_open, &[false; 2]].concat();
    let len = padded.len();
    let valid = NullBuffer::from_iter((0..len).map(|row| pattern >> (row % 32 * 2) & 3 != 0));
    let open_and_valid: Vec<_> = padded.iter().zip(&valid).map(|(&open, valid)| open && valid).collect();
    let Some((wrapper, inner)) = wrappers.split_first() else {
        return leaf(kind, &open_and_valid, Some(valid)).slice(3, is_open.len());
    };
    let child = |is_open: &[bool]| nest(kind, inner, is_open, pattern.rotate_left(7));
    let pairs = || child(&open_and_valid.iter().flat_map(|&open| [open; 2]).collect::<Vec<_>>());
    let field = |child: &ArrayRef| Arc::new(Field::new("item", child.data_type().clone(), true));
    let (offsets, nulls) = (OffsetBuffer::<i32>::from_lengths(vec![2; len]), Some(valid.clone()));
    let array: ArrayRef = match wrapper {
        0 => {
            let (member, required) = (child(&open_and_valid), leaf(kind % 7, &open_and_valid, None));
            let fields = [field(&member), Field::new("required", required.data_type().clone(), false).into()];
            Arc::new(StructArray::new(Fields::from(fields), vec![member, required], nulls))
        }
        1 => Arc::new(ListArray::new(field(&pairs()), offsets, pairs(), nulls)),
        2 => Arc::new(LargeListArray::new(field(&pairs()), OffsetBuffer::from_lengths(vec![2; len]), pairs(), nulls)),
        3 => Arc::new(FixedSizeListArray::new(field(&pairs()), 2, pairs(), nulls)),
        4 => {
            let (starts, sizes) = (offsets.inner().slice(0, len), vec![2; len].into());
            Arc::new(ListViewArray::new(field(&pairs()), starts, sizes, pairs(), nulls))
        }
        5 => {
            let keys: ArrayRef = Arc::new(Int32Array::from_iter_values(0..2 * len as i32));
            let key = Arc::new(Field::new("key", DataType::Int32, false));
            let entries = StructArray::from(vec![(key, keys), (field(&pairs()), pairs())]);
            let entry = Arc::new(Field::new("entries", entries.data_type().clone(), false));
            Arc::new(MapArray::new(entry, offsets, entries, nulls, false))
        }
        6 | 7 => {
            let (first, second) = (child(&open_and_valid), Arc::new(Int8Array::from(vec![1; len])) as ArrayRef);
            let fields = UnionFields::from_iter([(0, field(&first)), (1, field(&second))]);
            let ids = valid.iter().map(|valid| i8::from(!valid)).collect();
            let offsets = (*wrapper == 7).then(|| (0..len as i32).collect());
            Arc::new(UnionArray::try_new(fields, ids, offsets, vec![first, second]).unwrap())
        }
        _ => {
            let ends = Int32Array::from_iter_values(1..=len as i32);
            Arc::new(RunArray::<Int32Type>::try_new(&ends, &child(&padded)).unwrap())
        }
    };
    array.slice(3, is_open.len())
}

fn holds_secret(data: &ArrayData) -> bool {
    let is_in = |bytes: &[u8]| bytes.windows(4).any(|window| window == &SECRET.as_bytes()[..4]);
    data.buffers().iter().any(|buffer| is_in(buffer)) || data.child_data().iter().any(holds_secret)
}

fn texts(array: &ArrayRef) -> Vec<String> {
    (0..array.len()).map(|row| arrow::util::display::array_value_to_string(array, row).unwrap()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, ..crate::config() })]

    #[test]
    fn keeps_the_values_and_nothing_else(
        kind in 0..LEAVES,
        wrappers in prop::collection::vec(0..WRAPPERS, 0..3),
        rows in 0..20usize,
        pattern: u64,
    ) {
        let array = nest(kind, &wrappers, &vec![true; rows], pattern);
        let compact = compact::array(&array).unwrap();
        prop_assert_eq!((compact.data_type(), texts(&compact)), (array.data_type(), texts(&array)));
        prop_assert!(!holds_secret(&compact.to_data()));
    }
}

#[test]
fn unused_entries_and_the_neighbours_of_a_constant_stay_behind() {
    let entries = leaf(4, &[false, true, false, true], None);
    let constant = Column::Constant { value: querna_expr::Scalar::at(&entries, 1), rows: 5 };
    let dictionary = |codes: Vec<u32>| Column::Dictionary { codes: codes.into(), entries: entries.clone() };
    for column in [constant, dictionary(vec![1]), dictionary(vec![1, 3, 1, 1, 3])] {
        let compact = compact::column(&column).unwrap();
        assert_eq!(&compact, &column.to_array().unwrap());
        assert!(!holds_secret(&compact.to_data()));
    }
}

#[test]
fn bits_beside_a_slice_and_beneath_nulls_are_cleared() {
    let all =
        BooleanArray::new(vec![true; 8].into(), Some(vec![true, true, false, true, true, true, true, true].into()));
    let compact = compact::array(&(Arc::new(all.slice(1, 3)) as ArrayRef)).unwrap();
    assert_eq!(compact.as_boolean().values().values(), [0b101]);
    assert_eq!(compact.nulls().unwrap().validity(), [0b101]);
}

#[test]
fn tight_text_is_not_copied_and_repeats_are_copied_once() {
    let texts: ArrayRef =
        Arc::new(StringViewArray::from(vec![Some("a text that is long"), None, Some("and one more of them")]));
    let bytes = |array: &ArrayRef| array.as_string_view().data_buffers()[0].clone();
    assert_eq!(bytes(&compact::array(&texts).unwrap()).as_ptr(), bytes(&texts).as_ptr());
    let repeats = querna_expr::gather::array(&texts, &[0; 100]).unwrap();
    assert_eq!(bytes(&compact::array(&repeats).unwrap()).as_slice(), b"a text that is long");
}
