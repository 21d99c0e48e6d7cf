//! Builds a [`Plan::With`] and the references to it.

use querna_expr::Symbol;

use crate::walk::SymbolMap;
use crate::{Plan, SharedId};

/// Rows that are computed once, and read in several places.
pub(crate) struct Shared {
    id: SharedId,
    definition: Plan,
}

impl Shared {
    pub fn new(definition: Plan) -> Self {
        Self { id: SharedId::fresh(), definition }
    }

    /// Reads every column, under these symbols.
    pub fn read_as(&self, symbols: &[Symbol]) -> Plan {
        Plan::Reference { id: self.id, columns: symbols.iter().cloned().zip(self.definition.output()).collect() }
    }

    /// Reads every column under a new symbol. The map leads to those from `names`, which match by position.
    pub fn read_anew(&self, names: &[Symbol]) -> (Plan, SymbolMap<Symbol>) {
        let own: Vec<_> = names.iter().map(Symbol::fresh).collect();
        (self.read_as(&own), names.iter().cloned().zip(own).collect())
    }

    /// The rows of `reader`, which holds all the references.
    pub fn around(self, reader: Plan) -> Plan {
        Plan::With { id: self.id, definition: Box::new(self.definition), input: Box::new(reader) }
    }
}
