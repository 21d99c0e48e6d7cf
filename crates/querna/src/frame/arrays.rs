//! Whole arrays in and out, for the bindings that exchange them with xarray.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{Field, Schema};
use querna_arrays::{DenseArrays, HostArray, dense_sink, dimension_columns};
use querna_exec::arranged_for;
use querna_expr::{Batch, Column, Symbol, types};
use querna_plan::Plan;
use querna_source::Failure;

use super::{DataFrame, Recipe, Source};
use crate::binding::Origin;
use crate::error::{Public, guarded};
use crate::formats::array_sources;
use crate::schemas::schema_of;
use crate::{Result, Session};

impl Session {
    /// A group of arrays that the program holds or computes, as a grid. `attributes` are the group's, in JSON.
    #[doc(hidden)]
    pub fn read_arrays(&self, name: &str, attributes: &str, arrays: Vec<HostArray>) -> Result<DataFrame> {
        let table = guarded(|| querna_arrays::read_host(name, attributes, arrays).public())?;
        Ok(DataFrame::new(self, Ok(Recipe::new(Origin::now(self), Source::Arrays(Plan::scan(table)))), None))
    }
}

impl DataFrame {
    /// Places each row in the cell that the columns at `dimensions` tell, and gives a batch of one column for each
    /// array, with the [description](DenseArrays::description) of all.
    ///
    /// The dimensions are otherwise the keys of the last grouping, or else the columns that are dimensions of arrays.
    #[doc(hidden)]
    pub fn collect_arrays(&self, dimensions: Option<&[usize]>) -> Result<(Vec<RecordBatch>, String)> {
        self.run(|plan, _| self.arrays_of(plan, dimensions))
    }

    fn arrays_of(&self, plan: Plan, given: Option<&[usize]>) -> Result<(Vec<RecordBatch>, String)> {
        let (schema, sources, engine) = (schema_of(&plan), array_sources(&plan), self.session.engine());
        let dimensions = given.map(<[_]>::to_vec).or_else(|| key_columns(&plan));
        let dimensions = dimensions.unwrap_or_else(|| dimension_columns(&schema));
        let arrays = || -> querna_source::Result<_> {
            if dimensions.is_empty() || dimensions.iter().any(|&column| column >= schema.fields().len()) {
                return Err(Failure::invalid("nothing says which columns are dimensions; give dims").into());
            }
            let (sources, admit) = (given.is_none().then_some(&sources[..]), move |bytes| engine.admit_result(bytes));
            let (sink, arrival) =
                self.session.as_query(|_| dense_sink(&schema, &dimensions, sources, Box::new(admit)))?;
            self.session.run(arranged_for(&*sink, plan)?, |query| query.write(sink))?;

            let lost = |_| querna_source::Error::internal("a sink finished with no arrays");
            let DenseArrays { arrays, description } = arrival.try_recv().map_err(lost)?;
            let batch = |(field, cells): (Field, ArrayRef)| {
                let (rows, schema) = (cells.len(), Arc::new(Schema::new(vec![types::external_field(&field)])));
                Ok(Batch::new(vec![Column::Flat(cells)], rows).export(&schema)?)
            };
            Ok((arrays.into_iter().map(batch).collect::<querna_source::Result<_>>()?, description))
        };
        arrays().public()
    }
}

/// The positions of the keys of the grouping that a plan's rows come from, if it shows them all.
fn key_columns(plan: &Plan) -> Option<Vec<usize>> {
    let mut sources: Vec<Option<Symbol>> = plan.output().into_iter().map(Some).collect();
    let mut node = plan;
    let keys = loop {
        node = match node {
            Plan::Aggregate { keys, .. } => break keys,
            Plan::Project { input, columns } => {
                let source = |symbol: Symbol| columns.iter().find(|(own, _)| *own == symbol)?.1.as_column().cloned();
                sources = sources.into_iter().map(|symbol| source(symbol?)).collect();
                input
            }
            Plan::Filter { input, .. } | Plan::Sort { input, .. } | Plan::Limit { input, .. } => input,
            Plan::With { input, .. } => input,
            Plan::Window(window) => &window.input,
            _ => return None,
        };
    };
    let position = |(key, _): &(Symbol, _)| sources.iter().position(|source| source.as_ref() == Some(key));
    let mut positions = keys.iter().map(position).collect::<Option<Vec<_>>>()?;
    positions.sort_unstable();
    Some(positions)
}
