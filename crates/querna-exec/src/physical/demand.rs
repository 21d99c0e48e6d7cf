//! What an operator asks of its input, while a plan is lowered.

use hashbrown::HashSet;
use querna_expr::{Expr, Symbol};

use super::operator::{JoinFilter, NodeId};

#[derive(Clone, Default)]
pub(super) struct Demand {
    /// The columns that it reads.
    pub(super) columns: HashSet<Symbol>,
    /// A join above will drop the rows that fail these, so the input may.
    pub(super) filters: Vec<JoinFilter>,
    /// A sort above will drop the rows beyond some value of this column, so the input may.
    pub(super) cutoff: Option<(NodeId, Symbol)>,
    /// It reads no more rows than this. Only a scan is told.
    pub(super) limit: Option<usize>,
    /// Whether it takes weighted rows.
    pub(super) weighted: bool,
}

impl Demand {
    pub(super) fn of(columns: &[Symbol]) -> Self {
        Self { columns: columns.iter().cloned().collect(), ..Self::default() }
    }

    /// Also asks for what these expressions read. A volatile one must see each row by itself.
    pub(super) fn reading<'a>(mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Self {
        for expr in exprs {
            self.columns.extend(expr.symbols().cloned());
            self.weighted &= !expr.is_volatile();
        }
        self
    }

    /// Those of `columns` that are asked for.
    pub(super) fn among(&self, columns: &[Symbol]) -> Vec<Symbol> {
        columns.iter().filter(|symbol| self.columns.contains(*symbol)).cloned().collect()
    }

    /// What is asked of the rows from which `columns` are computed.
    pub(super) fn below(&self, columns: &[(Symbol, Expr)]) -> Self {
        let definition = |wanted: &Symbol| columns.iter().find(|(symbol, _)| symbol == wanted).map(|(_, expr)| expr);
        let filters = self.filters.iter().filter_map(|filter| filter.on(definition(&filter.column)?)).collect();
        let cutoff = self.cutoff.as_ref().and_then(|(sort, key)| Some((*sort, definition(key)?.as_column()?.clone())));
        Self { filters, cutoff, weighted: self.weighted, ..Self::default() }
            .reading(columns.iter().map(|(_, expr)| expr))
    }
}
