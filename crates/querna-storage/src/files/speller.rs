//! Brings values to the types that a text format can spell.

use arrow::array::ArrayRef;
use arrow::datatypes::Schema;
use querna_expr::{Batch, Column, Evaluator, Expr, Symbol, Type};
use querna_source::{Error, Options, Result};

/// The options `dateformat` and `timestampformat`.
#[derive(Clone, Debug, Default)]
pub(crate) struct TimeFormats {
    pub date: Option<String>,
    pub timestamp: Option<String>,
}

impl TimeFormats {
    pub(crate) fn take(options: &mut Options) -> Result<Self> {
        options.merge_aliases("dateformat", &["date_format"])?;
        options.merge_aliases("timestampformat", &["timestamp_format"])?;
        let mut format =
            |name| Ok::<_, Error>(options.text(name)?.filter(|format| !format.eq_ignore_ascii_case("iso")));
        Ok(Self { date: format("dateformat")?, timestamp: format("timestampformat")? })
    }

    /// The format for values of this type.
    pub(crate) fn of(&self, data_type: &Type) -> Option<&str> {
        match data_type {
            Type::Date => self.date.as_deref(),
            Type::Timestamp(..) => self.timestamp.as_deref(),
            _ => None,
        }
    }
}

/// Casts the columns of a batch.
pub(crate) struct Speller(Evaluator);

impl Speller {
    pub(crate) fn new(schema: &Schema, spelled: fn(&Type) -> Type, formats: &TimeFormats) -> Result<Self> {
        let symbols: Vec<_> = schema.fields().iter().map(|field| Symbol::of(field)).collect();
        let columns = symbols.iter().map(|symbol| match formats.of(symbol.data_type()) {
            Some(format) => Expr::call("strftime", vec![Expr::column(symbol), Expr::literal(format)]),
            None => Expr::column(symbol).cast(spelled(symbol.data_type())),
        });
        Ok(Self(Evaluator::new(&columns.collect::<Result<Vec<_>, _>>()?, &symbols)?))
    }

    /// All columns, as they leave the engine.
    pub(crate) fn arrays(&self, batch: &Batch) -> Result<Vec<ArrayRef>> {
        Ok(self.0.clone().evaluate(batch)?.iter().map(Column::export).collect::<Result<_, _>>()?)
    }
}
