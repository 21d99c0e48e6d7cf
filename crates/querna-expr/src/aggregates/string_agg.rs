//! A group's texts, joined.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringViewArray};

use super::{Aggregate, AggregateFunction, AggregateTraits, Entry, Formula, GroupedRows, Holistic, State};
use crate::Type::Text;
use crate::function::define;
use crate::stop::paced;
use crate::{Expr, Result};

pub(super) const ENTRIES: &[Entry] = &[define(
    "string_agg group_concat listagg",
    "text[, separator]",
    "The values joined, by default with commas.",
    |call| {
        let mut call = call.arity(1..=2)?.convert_all(&Text)?;
        if call.args.get(1).and_then(Expr::constant).is_some_and(|separator| separator.is_null()) {
            call.args = vec![call.args.remove(1)];
        }
        let separator = if call.args.len() == 2 { call.constant_text(1, "separator")? } else { ",".into() };
        call.args.splice(1.., [Expr::literal(separator.as_str())]);
        Formula::plain(StringAgg { separator }, call, Text)
    },
)];

#[derive(Clone)]
struct StringAgg {
    separator: String,
}

impl AggregateFunction for StringAgg {
    fn name(&self) -> &str {
        "string_agg"
    }

    fn state(&self, call: &Aggregate) -> Result<State> {
        Ok(State::AllRows { value: call.args[0].clone(), order: call.order.clone(), function: Arc::new(self.clone()) })
    }

    fn traits(&self) -> AggregateTraits {
        AggregateTraits { depends_on_order: true, ..AggregateTraits::default() }
    }
}

impl Holistic for StringAgg {
    fn finish(&self, rows: &GroupedRows) -> Result<ArrayRef> {
        let texts = rows.values.as_string_view();
        let join = |group: &&[u32]| {
            let parts: Vec<_> = group.iter().map(paced(|&row: &u32| texts.value(row as usize))).collect();
            (!parts.is_empty()).then(|| parts.join(&self.separator))
        };
        Ok(Arc::new(rows.groups.iter().map(join).collect::<StringViewArray>()))
    }
}
