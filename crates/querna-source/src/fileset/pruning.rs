//! Decides from paths and logs which files of a set can hold a row that passes the filters.

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use querna_expr::{Batch, Column, Expr, Predicate, Scalar, Symbol};

use super::FileSet;
use crate::prune::{Pruner, Zone};

impl FileSet {
    /// A bit for each file. `columns` are those that the filters read, and `known` has each file's value for some.
    pub(super) fn may_match(
        &self,
        columns: &[(usize, Symbol)],
        filters: &[Expr],
        known: &[(usize, ArrayRef)],
    ) -> BooleanBuffer {
        let known: Vec<_> = columns
            .iter()
            .filter_map(|(column, symbol)| Some((*column, symbol, &known.iter().find(|(at, _)| at == column)?.1)))
            .collect();
        let symbols: Vec<_> = known.iter().map(|(_, symbol, _)| (*symbol).clone()).collect();
        let values = known.iter().map(|(.., values)| Column::Flat((*values).clone())).collect();
        let batch = Batch::new(values, self.files.len());

        // A filter on such columns alone, as `month(day) = 3`, is simply run. If it fails, the scan will say so.
        let (mut passing, mut undecided) = (BooleanBuffer::new_set(batch.rows), Vec::new());
        for filter in filters.iter().filter(|filter| !filter.is_volatile()) {
            let is_decided = filter.symbols().all(|symbol| symbols.contains(symbol));
            let tested = is_decided.then(|| Predicate::new(filter, &symbols).and_then(|mut it| it.test(&batch)));
            match tested {
                Some(Ok(passes)) => passing = &passing & &passes,
                _ => undecided.push(filter.clone()),
            }
        }
        if undecided.is_empty() {
            return passing;
        }
        let pruner = Pruner::new(columns, &undecided);
        BooleanBuffer::collect_bool(batch.rows, |file| {
            passing.value(file) && {
                let constant = |(column, symbol, values): &(usize, &Symbol, &ArrayRef)| {
                    (*column, Zone::constant(&Scalar::typed(values, file, symbol.data_type())))
                };
                let constants: Vec<_> = known.iter().map(constant).collect();
                let zones = || constants.iter().chain(&self.files[file].statistics);
                pruner.may_match(&|column| zones().find(|(at, _)| *at == column).map(|(_, zone)| zone))
            }
        })
    }
}
