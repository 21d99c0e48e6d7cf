//! Bitwise AND, OR and exclusive OR.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::formula::typed_value;
use super::{Aggregate, AggregateFunction, AggregateTraits, Entry, Fold, Formula, Mergeable, State};
use crate::Type::HugeInt;
use crate::cast::narrow;
use crate::function::{Call, define};
use crate::types::values;
use crate::{Column, Result};

pub(super) const ENTRIES: &[Entry] = &[
    define("bit_and", "integer", "The bits that all values have.", bind::<AND>),
    define("bit_or", "integer", "The bits that any value has.", bind::<OR>),
    define("bit_xor", "integer", "The bits that an odd number of values have.", bind::<XOR>),
];

const AND: usize = 0;
const OR: usize = 1;
const XOR: usize = 2;

fn bind<const OPERATOR: usize>(call: Call) -> Result<Formula> {
    let (call, data_type) = typed_value(call.arity(1..=1)?)?;
    if data_type.is_integer() { Formula::plain(Bits::<OPERATOR>::EMPTY, call, data_type) } else { Err(call.mismatch()) }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
struct Bits<const OPERATOR: usize>(i128);

impl<const OPERATOR: usize> AggregateFunction for Bits<OPERATOR> {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn state(&self, call: &Aggregate) -> Result<State> {
        let widened = Aggregate { data_type: HugeInt, ..call.of(call.args[0].clone().cast(HugeInt)?) };
        let wide = Mergeable::fold(&widened, |bits: Self| Some(bits.0));
        let (finish_wide, data_type) = (wide.finish.clone(), call.data_type.clone());
        let finish = move |states: &Column, counts: &[i64]| {
            narrow(values::<i128>(&finish_wide(states, counts)?).to_vec(), &data_type, None)
        };
        Ok(State::Mergeable(Mergeable { finish: Arc::new(finish), ..wide }))
    }

    fn traits(&self) -> AggregateTraits {
        AggregateTraits { ignores_repeats: OPERATOR != XOR, has_value_for_any_row: true, ..AggregateTraits::default() }
    }
}

impl<const OPERATOR: usize> Fold<1> for Bits<OPERATOR> {
    type Value = i128;
    const NAME: &'static str = ["bit_and", "bit_or", "bit_xor"][OPERATOR];
    const EMPTY: Self = Self(if OPERATOR == AND { -1 } else { 0 });

    fn of_row([value]: [i128; 1], weight: u64) -> Self {
        Self(if OPERATOR == XOR && weight.is_multiple_of(2) { 0 } else { value })
    }

    fn merge(&mut self, other: &Self) {
        self.0 = [self.0 & other.0, self.0 | other.0, self.0 ^ other.0][OPERATOR];
    }
}
