//! The items of `FROM`: tables, views, files, table functions and subqueries.

use std::path::Path;

use querna_expr::{Expr, Type};
use querna_parser::tree::{self, Alias, Argument, Name, TableKind};
use querna_plan::Plan;

use super::edit::with_row_id;
use super::scope::{Field, Scope};
use super::tables::{Found, parse_query};
use super::{Binder, clues, named, pass, refuse};
use crate::error::At;
use crate::{Error, QualifiedName, Result};

impl Binder<'_> {
    pub(super) fn table_item(&mut self, table: &tree::TableRef) -> Result<(Plan, Scope)> {
        let (plan, scope) = self.unsampled_item(table)?;
        Ok((self.sampled(plan, table)?, scope))
    }

    pub(super) fn sampled(&mut self, plan: Plan, table: &tree::TableRef) -> Result<Plan> {
        table.sample.iter().try_fold(plan, |plan, sample| self.sample(plan, sample))
    }

    pub(super) fn unsampled_item(&mut self, table: &tree::TableRef) -> Result<(Plan, Scope)> {
        let (alias, is_function) = (&table.alias, matches!(table.kind, TableKind::Function { .. }));
        if let (TableKind::Joined(first, joins), None) = (&table.kind, alias) {
            return self.joins(first, joins);
        }
        let (plan, own_name, stored) = self.rows_of(&table.kind)?;
        let name = alias.as_ref().map(|alias| alias.name.value.as_str()).or(own_name.as_deref());
        let with_ids = stored.as_ref().filter(|_| self.text.has_word("rowid"));
        let with_ids = with_ids.and_then(|stored| self.catalog().stored_table(stored)).map(|table| table.rows);
        let (has_ids, plan) = (with_ids.is_some(), with_ids.unwrap_or(plan));
        let plan = match alias {
            Some(alias) => rename_as(plan, alias)?,
            None => plan,
        };
        let mut scope = match name.filter(|_| has_ids) {
            Some(name) => with_row_id(name, &plan.output()),
            None => Scope::of_table(name, &plan.output()),
        };
        if let (Some(stored), None) = (&stored, alias) {
            scope.set_schema(&stored.schema);
        }
        // In `FROM range(3) i`, the column is both `i` and `range`.
        if let (true, Some(alias), Some(function), [only]) = (is_function, alias, &own_name, scope.fields())
            && alias.columns.is_empty()
            && only.name.eq_ignore_ascii_case(function)
            && !only.name.eq_ignore_ascii_case(&alias.name.value)
        {
            let renamed =
                Field { name: alias.name.value.clone(), former_name: Some(only.name.clone()), ..only.clone() };
            scope = [renamed].into_iter().collect();
        }
        Ok((plan, scope))
    }

    /// The rows of an item, the name that it has with no alias, and its name in the catalog.
    fn rows_of(&mut self, kind: &TableKind) -> Result<(Plan, Option<String>, Option<QualifiedName>)> {
        if !matches!(kind, TableKind::Named(..)) {
            self.context.count_relation()?;
        }
        let plan = match kind {
            TableKind::Named(name, version) => {
                refuse(&[(version.is_some(), "AT (...) after a table")]).at(name.span())?;
                return Ok(match self.find_table(name).at(name.span())? {
                    (plan, Found::Common) => (plan, Some(name.last.value.clone()), None),
                    (plan, Found::Named(stored)) => (plan, Some(stored.name.clone()), Some(stored)),
                    // A file is known by its stem.
                    (plan, Found::File) => {
                        let path = name.to_string();
                        let stem = Path::new(&path).file_prefix().and_then(|stem| stem.to_str());
                        (plan, Some(stem.unwrap_or(&path).to_owned()), None)
                    }
                });
            }
            TableKind::Function { name, arguments, with_ordinality } => {
                let plan = self.table_function(name, arguments, *with_ordinality).at(name.span())?;
                return Ok((plan, Some(name.last.value.clone()), None));
            }
            TableKind::Query(query) => self.query(query)?,
            TableKind::Joined(first, joins) => {
                let (plan, scope) = self.joins(first, joins)?;
                visible_columns(plan, &scope)
            }
            TableKind::Pivot(pivot) => self.pivot(pivot)?,
            TableKind::Unpivot(unpivot) => self.unpivot(unpivot)?,
        };
        Ok((plan, None, None))
    }

    /// One item of `FROM` as a query of its own.
    pub(crate) fn relation(&mut self, table: &tree::TableRef) -> Result<Plan> {
        if let (TableKind::Query(query), None, None) = (&table.kind, &table.alias, &table.sample) {
            return self.query(query);
        }
        self.with_datasets(|binder| binder.table_item(table).map(|(plan, scope)| visible_columns(plan, &scope)))
    }

    fn table_function(&mut self, name: &Name, arguments: &[Argument], with_ordinality: bool) -> Result<Plan> {
        let function = super::plain_name(name).map(|name| name.value.to_ascii_lowercase());
        let plan = match (self.macro_named(name), function.as_deref()) {
            (Some(stored), _) => self.table_macro(name, stored, arguments)?,
            (_, Ok("unnest")) => return self.unnest_table(arguments, with_ordinality),
            (_, Ok("interpolate")) => self.interpolate(arguments)?,
            (_, Ok(function @ ("query" | "query_table"))) => self.query_in_text(function, arguments)?,
            (_, Ok(function @ ("range" | "generate_series")))
                if let Some(list) = self.series_by_row(function, arguments)? =>
            {
                return self.items_of(function, |_| Ok(list), with_ordinality);
            }
            (_, Ok(function)) => {
                let (arguments, options) = self.table_arguments(arguments)?;
                self.context.catalog.table_function(function, arguments, options)?
            }
            (_, Err(_)) => return Err(Error::invalid(format!("there is no table function \"{name}\""))),
        };
        if !with_ordinality {
            return Ok(plan);
        }
        let (columns, (plan, number)) = (pass(&plan.output()), super::position::numbered(plan));
        Ok(plan.project([columns, vec![named("ordinality", number)]].concat()))
    }

    /// The values of `range` as a list, if its arguments read columns to its left.
    fn series_by_row(&mut self, function: &str, arguments: &[Argument]) -> Result<Option<Expr>> {
        let blocks = || self.enclosing.iter().chain([&self.block]);
        if blocks().all(|block| block.scope.fields().is_empty()) || arguments.iter().any(|it| it.name.is_some()) {
            return Ok(None);
        }
        let values = arguments.iter().map(|argument| self.row_argument(&argument.value)).collect::<Result<Vec<_>>>()?;
        let reads_column = values.iter().any(|value| value.symbols().next().is_some());
        Ok(reads_column.then(|| Expr::call(function, values)).transpose()?)
    }

    /// `query('text')` or `query_table('name')`.
    fn query_in_text(&mut self, function: &str, arguments: &[Argument]) -> Result<Plan> {
        let usage = || Error::invalid(format!("{function} takes one constant text"));
        let [Argument { name: None, value }] = arguments else { return Err(usage()) };
        let text = Some(self.row_argument(value)?).filter(|text| text.data_type == Type::Text).ok_or_else(usage)?;
        let text = text.evaluate_constant()?;
        let text = text.as_str().ok_or_else(usage)?;
        if function == "query_table" {
            return self.table(&tree::Ident::new(text).into());
        }
        let (query, text) = parse_query(text).map_err(Error::elsewhere)?;
        self.in_text(text, |binder| binder.query(&query))
    }
}

fn visible_columns(plan: Plan, scope: &Scope) -> Plan {
    plan.project(scope.visible().map(|field| named(&field.name, field.value.clone())).collect())
}

pub(super) fn rename_as(plan: Plan, alias: &Alias) -> Result<Plan> {
    let names: Vec<_> = alias.columns.iter().map(|column| column.value.clone()).collect();
    rename(plan, &names).at(alias.name.span)
}

/// Gives new names to the first columns.
pub(crate) fn rename(plan: Plan, names: &[String]) -> Result<Plan> {
    if names.is_empty() {
        return Ok(plan);
    }
    let columns = plan.output();
    clues::require_all(columns.iter().map(|column| column.name()))?;
    if names.len() > columns.len() {
        return Err(Error::invalid(format!("{} names are given for {} columns", names.len(), columns.len())));
    }
    let name = |position: usize| names.get(position).map_or(columns[position].name(), String::as_str);
    Ok(plan.project(columns.iter().enumerate().map(|(i, column)| named(name(i), Expr::column(column))).collect()))
}
