//! Decides from paths and logs which files of a set can hold a row that passes the filters.

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::Fields;
use querna_expr::{Batch, Column, Expr, Predicate, Scalar, Symbol};

use super::FileSet;
use crate::prune::{Pruner, Zone};

/// The columns and the filters of a scan.
pub(super) type Reading<'a> = (&'a [(usize, Symbol)], &'a [Expr]);

/// One that rules nothing out.
pub(super) const EVERYTHING: Reading = (&[], &[]);

impl FileSet {
    /// A bit for each file. `columns` are those of `fields` that the filters read, and `known` has each file's value for some.
    pub(super) fn may_match(
        &self,
        fields: &Fields,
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
        let by_bucket = self.buckets.iter().filter_map(|buckets| buckets.may_match(fields, &pruner));
        let passing = by_bucket.fold(passing, |passing, in_bucket| &passing & &in_bucket);
        BooleanBuffer::collect_bool(batch.rows, |file| {
            passing.value(file) && {
                let constant = |(column, symbol, values): &(usize, &Symbol, &ArrayRef)| {
                    (*column, Zone::constant(&Scalar::typed(values, file, symbol.data_type())))
                };
                let constants: Vec<_> = known.iter().map(constant).collect();
                let constant = |column| constants.iter().find(|(at, _)| *at == column).map(|(_, zone)| zone);
                pruner.may_match(&|column| constant(column).or_else(|| self.logged_zones(column)?.get(file)))
            }
        })
    }

    fn logged_zones(&self, column: usize) -> Option<&Vec<Zone>> {
        let (zones, known) = self.zones.as_ref()?;
        Some(known.get(column)?.get_or_init(|| zones(column)))
    }
}
