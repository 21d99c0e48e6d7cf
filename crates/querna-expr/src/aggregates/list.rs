//! The list of a group's values.

use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;

use super::{Aggregate, AggregateFunction, AggregateTraits, Entry, Formula, GroupedRows, Holistic, State};
use crate::function::define;
use crate::{Error, Expr, Result, Type, gather};

pub(super) const ENTRIES: &[Entry] =
    &[define("list array_agg", "x", "A list of all values, NULLs included.", |call| {
        let data_type = Type::list(&call.type_of(0));
        Formula::plain(List { most: None }, call.arity(1..=1)?, data_type)
    })];

/// A list of only the first `count` values.
pub(super) fn first_items(value: &Expr, count: i64) -> Aggregate {
    let args = vec![value.clone(), Expr::literal(count)];
    Aggregate::new(Arc::new(List { most: Some(count as usize) }), args, Type::list(&value.data_type))
}

struct List {
    most: Option<usize>,
}

impl AggregateFunction for List {
    fn name(&self) -> &str {
        "list"
    }

    fn state(&self, call: &Aggregate) -> Result<State> {
        let function = Arc::new(ListOf { data_type: call.data_type.physical(), most: self.most });
        Ok(State::AllRows { value: call.args[0].clone(), order: call.order.clone(), function })
    }

    fn traits(&self) -> AggregateTraits {
        AggregateTraits { sees_nulls: true, depends_on_order: true, ..AggregateTraits::default() }
    }
}

struct ListOf {
    data_type: DataType,
    most: Option<usize>,
}

impl Holistic for ListOf {
    fn finish(&self, rows: &GroupedRows) -> Result<ArrayRef> {
        let (mut items, mut lengths) = (Vec::new(), Vec::new());
        for group in &rows.groups {
            let (start, most) = (items.len(), self.most.unwrap_or(usize::MAX));
            let copies = group.iter().flat_map(|&row| std::iter::repeat_n(row, rows.weight(row) as usize));
            items.extend(copies.take(most));
            lengths.push(items.len() - start);
        }
        lists_of(&self.data_type, rows.values, &items, lengths)
    }

    /// Only where few copies of a row can be wanted.
    fn takes_weights(&self) -> bool {
        self.most.is_some_and(|most| most <= 1 << 10)
    }
}

/// Lists of these lengths, whose items are some rows of `values`. A list of none is NULL.
pub(super) fn lists_of(data_type: &DataType, values: &ArrayRef, rows: &[u32], lengths: Vec<usize>) -> Result<ArrayRef> {
    let DataType::List(item) = data_type else { return Err(Error::Internal(format!("{data_type} is not a list"))) };
    let nulls = lengths.iter().map(|&length| length > 0).collect();
    let (offsets, items) = (OffsetBuffer::from_lengths(lengths), gather::array(values, rows)?);
    Ok(Arc::new(ListArray::try_new(item.clone(), offsets, items, Some(nulls))?))
}
