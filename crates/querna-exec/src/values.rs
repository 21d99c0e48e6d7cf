//! `VALUES`.

use querna_expr::{Batch, Column, Expr, Symbol};
use querna_source::{Result, Serial};

use crate::concat::concat;
use crate::context::Context;
use crate::pipeline::Pipeline;
use crate::spill::Store;

pub(crate) fn values(context: &Context, columns: Vec<Symbol>, rows: &[Vec<Expr>]) -> Result<Pipeline> {
    let column = |(index, symbol): (usize, &Symbol)| {
        let cell = |row: &Vec<Expr>| Ok(Column::Flat(row[index].evaluate_constant()?.array().clone()));
        let cells = rows.iter().map(cell).collect::<Result<Vec<_>>>()?;
        concat(&Serial, &symbol.data_type().physical(), &cells.iter().collect::<Vec<_>>())
    };
    let all = Batch::new(columns.iter().enumerate().map(column).collect::<Result<_>>()?, rows.len());
    Ok(Store::of(columns, [all], context.reserve("VALUES")).into_pipeline(context))
}
