//! Lists that hold each item once, and find it by its hash, since a query may have thousands.

use std::hash::Hash;
use std::ops::Deref;

use hashbrown::{HashMap, HashSet};

use crate::{Aggregate, Expr, Symbol};

/// Distinct items, in the order of their first coming.
pub struct Numbering<T> {
    items: Vec<T>,
    positions: HashMap<T, usize>,
}

impl<T: Clone + Eq + Hash> Numbering<T> {
    /// Where `item` stands, after adding it if need be.
    pub fn position(&mut self, item: &T) -> usize {
        self.positions.get(item).copied().unwrap_or_else(|| {
            self.positions.insert(item.clone(), self.items.len());
            self.items.push(item.clone());
            self.items.len() - 1
        })
    }

    /// The items.
    pub fn into_vec(self) -> Vec<T> {
        self.items
    }
}

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self { items: Vec::new(), positions: HashMap::default() }
    }
}

impl<T> Deref for Numbering<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

/// The aggregate calls of one grouping, each with the symbol of its result.
#[derive(Default)]
pub struct AggregateCalls {
    calls: Vec<(Symbol, Aggregate)>,
    symbols: HashSet<Symbol>,
    repeatable: HashMap<Aggregate, Symbol>,
}

impl AggregateCalls {
    /// The column of an equal call, or else `symbol`, under which this one is added. Volatile calls are never equal.
    pub fn add(&mut self, symbol: Symbol, call: Aggregate) -> Expr {
        if let Some(known) = self.repeatable.get(&call) {
            return Expr::column(known);
        }
        if !call.exprs().any(Expr::is_volatile) {
            self.repeatable.insert(call.clone(), symbol.clone());
        }
        self.symbols.insert(symbol.clone());
        self.calls.push((symbol.clone(), call));
        Expr::column(&symbol)
    }

    /// Whether `symbol` is the result of one of them.
    pub fn gives(&self, symbol: &Symbol) -> bool {
        self.symbols.contains(symbol)
    }

    /// The calls, in order.
    pub fn into_vec(self) -> Vec<(Symbol, Aggregate)> {
        self.calls
    }
}

impl Deref for AggregateCalls {
    type Target = [(Symbol, Aggregate)];

    fn deref(&self) -> &Self::Target {
        &self.calls
    }
}
