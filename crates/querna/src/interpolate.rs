//! The table function `interpolate`: finds the grid and the targets in two plans.

use std::sync::Arc;

use arrow::array::new_empty_array;
use arrow::compute::concat;
use querna_expr::{Expr, Symbol};
use querna_plan::{Plan, Scan};
use querna_source::{Options, Result};
use querna_spatial::{GridTable, Interpolation, Method, NamedColumn, Targets, find_column};

use crate::Session;

/// A plan that only picks the rows and columns of one scan.
struct Picked<'a> {
    scan: &'a Scan,
    /// For each column of the plan, that of the scan.
    columns: Vec<&'a (usize, Symbol)>,
    /// Conditions on the scan's columns.
    filters: Vec<Expr>,
}

impl Session {
    pub(crate) fn interpolate(&self, grid: Plan, onto: Plan, mut options: Options) -> Result<Plan> {
        let dims = options.texts("dims")?.filter(|dims| !dims.is_empty());
        let method = options.text("method")?.map_or(Ok(Method::Linear), |name| Method::named(&name))?;
        options.finish("interpolate")?;
        let dims =
            dims.ok_or_else(|| Options::invalid("dims", "the coordinates to interpolate along, as ['lat', 'lon']"))?;
        let targets = self.targets(onto, &dims, method)?;

        if let Some(picked) = Picked::of(&grid)
            && let Some(table) = self.as_query(|_| picked.grid_table(&grid))?
            && picked.filters_commute(&table, &dims)?
        {
            let interpolation = self.as_query(|_| Interpolation::new(table, &dims, targets, method))?;
            let positions: Vec<_> = (0..picked.columns.len()).map(|column| interpolation.position_of(column)).collect();
            let result = Plan::scan(Arc::new(interpolation));
            let (output, mut filters) = (result.output(), picked.filters);
            let mut in_result = |node: &Expr| {
                let column = picked.columns.iter().position(|(_, symbol)| node.as_column() == Some(symbol))?;
                Some(Expr::column(&output[positions[column]?]))
            };
            filters.iter_mut().for_each(|filter| filter.replace(&mut in_result));
            return Ok(result.filter(filters));
        }
        let rows = self.whole_columns(grid)?;
        let interpolation =
            self.as_query(|_| Interpolation::new(GridTable::of_rows(rows, &dims)?, &dims, targets, method))?;
        Ok(Plan::scan(Arc::new(interpolation)))
    }

    /// Of a grid, only the places count. Of any other table, each row is a point.
    fn targets(&self, onto: Plan, dims: &[String], method: Method) -> Result<Targets> {
        let output = onto.output();
        let named = dims.iter().map(|name| Ok(output[find_column(output.iter(), name, "onto")?].clone()));
        let named: Vec<_> = named.collect::<Result<_>>()?;
        let picked = Picked::of(&onto);
        let is_filtered = picked.as_ref().is_some_and(|picked| !picked.filters.is_empty());
        let table = picked.map_or(Ok(None), |picked| self.as_query(|_| picked.grid_table(&onto)))?;
        let distinct = |columns: Vec<Symbol>| {
            let keys = columns.into_iter().map(|column| (column.clone(), Expr::column(&column))).collect();
            self.whole_columns(onto.clone().aggregate(keys, Vec::new()))
        };
        match (&table, table.as_ref().map(|table| table.axes(dims, "onto", method)).transpose()?.flatten()) {
            (_, Some(axes)) if !is_filtered => Ok(Targets::Grid(axes)),
            (Some(table), None) => distinct(table.describing(dims, "onto")?).map(Targets::Points),
            (None, _) if method != Method::Conservative => self.whole_columns(onto).map(Targets::Points),
            _ => {
                let places = distinct(named)?;
                self.as_query(|_| Targets::grid_or_points(places, dims))
            }
        }
    }

    fn whole_columns(&self, plan: Plan) -> Result<Vec<NamedColumn>> {
        let output = plan.output();
        let batches = self.run(plan, |query| query.collect_within_limit("interpolate"))?;
        let whole = |(position, column): (usize, Symbol)| {
            let mut parts = vec![new_empty_array(&column.data_type().physical())];
            for batch in &batches {
                parts.push(batch.columns[position].to_array()?);
            }
            Ok((column, concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?))
        };
        output.into_iter().enumerate().map(whole).collect()
    }
}

impl<'a> Picked<'a> {
    fn of(plan: &'a Plan) -> Option<Self> {
        match plan {
            Plan::Scan(scan) => {
                Some(Self { scan, columns: scan.columns.iter().collect(), filters: scan.filters.clone() })
            }
            Plan::Project { input, columns } => {
                let (picked, below) = (Self::of(input)?, input.output());
                let origin = |(_, value): &(Symbol, Expr)| Some(picked.columns[position(&below, value)?]);
                Some(Self { columns: columns.iter().map(origin).collect::<Option<_>>()?, ..picked })
            }
            Plan::Filter { input, conditions } => {
                let (mut picked, below) = (Self::of(input)?, input.output());
                for mut condition in conditions.iter().cloned() {
                    condition.replace(&mut |node| Some(Expr::column(&picked.columns[position(&below, node)?].1)));
                    picked.filters.push(condition);
                }
                Some(picked)
            }
            // Unless it reads a shared subplan, it has no need of one.
            Plan::With { input, .. } => Self::of(input),
            _ => None,
        }
    }

    /// The scan's grid with the columns of `plan`, which this was made from.
    fn grid_table(&self, plan: &Plan) -> Result<Option<GridTable>> {
        let columns = self.columns.iter().map(|&&(position, _)| position).zip(plan.output()).collect();
        GridTable::new(self.scan.source.clone(), columns)
    }

    /// Whether the filters may as well come after the interpolation, since they read only other dimensions.
    fn filters_commute(&self, table: &GridTable, dims: &[String]) -> Result<bool> {
        let others = table.other_coordinates(dims)?;
        let is_other = |symbol: &Symbol| others.iter().any(|&column| self.columns[column].1 == *symbol);
        Ok(self.filters.iter().all(|filter| !filter.is_volatile() && filter.symbols().all(is_other)))
    }
}

fn position(columns: &[Symbol], value: &Expr) -> Option<usize> {
    let wanted = value.as_column()?;
    columns.iter().position(|column| column == wanted)
}
