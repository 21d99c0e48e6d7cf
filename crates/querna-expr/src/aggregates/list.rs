//! The list of a group's values.

use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, FieldRef};

use super::{Aggregate, AggregateFunction, AggregateTraits, Entry, Formula, GroupedRows, Holistic, State};
use crate::function::define;
use crate::{Error, Result, Type, gather};

pub(super) const ENTRIES: &[Entry] =
    &[define("list array_agg", "x", "A list of all values, NULLs included.", |call| {
        let data_type = Type::list(&call.type_of(0));
        Formula::plain(List, call.arity(1..=1)?, data_type)
    })];

struct List;

impl AggregateFunction for List {
    fn name(&self) -> &str {
        "list"
    }

    fn state(&self, call: &Aggregate) -> Result<State> {
        let DataType::List(item) = call.data_type.physical() else {
            return Err(Error::Internal("list() does not give a list".into()));
        };
        Ok(State::AllRows { value: call.args[0].clone(), order: call.order.clone(), function: Arc::new(ListOf(item)) })
    }

    fn traits(&self) -> AggregateTraits {
        AggregateTraits { sees_nulls: true, depends_on_order: true, ..AggregateTraits::default() }
    }
}

struct ListOf(FieldRef);

impl Holistic for ListOf {
    fn finish(&self, rows: &GroupedRows) -> Result<ArrayRef> {
        let offsets = OffsetBuffer::from_lengths(rows.groups.iter().map(|group| group.len()));
        let items = gather::array(rows.values, &rows.groups.concat())?;
        let nulls = rows.groups.iter().map(|group| !group.is_empty()).collect();
        Ok(Arc::new(ListArray::try_new(self.0.clone(), offsets, items, Some(nulls))?))
    }
}
