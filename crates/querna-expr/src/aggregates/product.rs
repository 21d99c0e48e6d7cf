//! The product.

use bytemuck::{Pod, Zeroable};

use super::{Aggregate, AggregateFunction, Entry, Fold, Formula, Mergeable, State};
use crate::Result;
use crate::Type::Float64;
use crate::function::define;

pub(super) const ENTRIES: &[Entry] = &[define("product", "number", "The product, as a DOUBLE.", |call| {
    Formula::plain(Product, call.takes(&[Float64])?, Float64)
})];

struct Product;

impl AggregateFunction for Product {
    fn name(&self) -> &str {
        "product"
    }

    fn state(&self, call: &Aggregate) -> Result<State> {
        Ok(State::Mergeable(Mergeable::fold(call, |Factor(product)| Some(product))))
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
struct Factor(f64);

impl Fold<1> for Factor {
    type Value = f64;
    const NAME: &str = "product";
    const EMPTY: Self = Self(1.0);

    fn of_row([value]: [f64; 1], weight: u64) -> Self {
        Self(if weight == 1 { value } else { value.powf(weight as f64) })
    }

    fn merge(&mut self, other: &Self) {
        self.0 *= other.0;
    }
}
