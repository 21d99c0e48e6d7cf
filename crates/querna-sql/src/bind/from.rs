//! The items of `FROM`: tables, views, files, table functions and subqueries.

use std::path::Path;

use querna_expr::Expr;
use querna_plan::Plan;
use sqlparser::ast::{self, Ident, ObjectName, TableAlias, TableFactor};
use sqlparser::parser::Parser;

use super::dataset::with_fixed_rows;
use super::sample::sample_of;
use super::scope::{Field, Scope};
use super::{Binder, named, refuse};
use crate::error::At;
use crate::syntax::{self, place};
use crate::{Error, Result, Table, View, limits};

impl Binder<'_> {
    pub(super) fn table_factor(&mut self, factor: &TableFactor) -> Result<(Plan, Scope)> {
        if !matches!(factor, TableFactor::Table { args: None, .. }) {
            self.context.count_relation()?;
        }
        let (plan, own_name, alias) = match factor {
            TableFactor::Table { name, alias, args, with_ordinality, with_hints, version, .. } => {
                let (place, name) = (place::of_name(name), table_name(name)?);
                let is_unnest = args.is_some() && name.eq_ignore_ascii_case("unnest");
                refuse(&[
                    (*with_ordinality && !is_unnest, "WITH ORDINALITY after anything but unnest"),
                    (!with_hints.is_empty() || version.is_some(), "a hint or version after a table"),
                ])
                .at(place)?;
                let plan = match args {
                    Some(arguments) if is_unnest => self.unnest_table(&arguments.args, *with_ordinality),
                    Some(arguments) => self.table_function(&name, &arguments.args),
                    None => self.table(&name),
                };
                // A file is known by its stem.
                let is_path =
                    |stem: &&str| *stem != name && args.is_none() && self.context.catalog.table(&name).is_none();
                let stem = Path::new(&name).file_prefix().and_then(|stem| stem.to_str()).filter(is_path);
                (plan.at(place)?, Some(stem.unwrap_or(&name).to_owned()), alias)
            }
            TableFactor::Function { name, args, alias, with_ordinality: false, .. } => {
                let (place, name) = (place::of_name(name), table_name(name)?);
                (self.table_function(&name, args).at(place)?, Some(name), alias)
            }
            TableFactor::Derived { subquery, alias, .. } => (self.query(subquery)?, None, alias),
            TableFactor::NestedJoin { table_with_joins, alias: None } => return self.joins(table_with_joins),
            TableFactor::NestedJoin { table_with_joins, alias } => {
                let (plan, scope) = self.joins(table_with_joins)?;
                (visible_columns(plan, &scope), None, alias)
            }
            TableFactor::Pivot { alias, .. } | TableFactor::Unpivot { alias, .. } => {
                (self.reshape(factor)?, None, alias)
            }

            other => return Err(Error::unsupported(format!("`{other}` in FROM"))),
        };
        let plan = match sample_of(factor) {
            Some(sample) => self.sample(plan, sample)?,
            None => plan,
        };
        let plan = match alias {
            Some(alias) => rename_as(plan, alias)?,
            None => plan,
        };
        let name = alias.as_ref().map(|alias| alias.name.value.as_str()).or(own_name.as_deref());
        let mut scope = Scope::of_table(name, &plan.output());
        // In `FROM range(3) i`, the column is both `i` and `range`.
        if let (
            TableFactor::Table { args: Some(_), .. } | TableFactor::Function { .. },
            Some(alias),
            Some(function),
            [only],
        ) = (factor, alias, &own_name, scope.fields())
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

    /// An item in the `FROM` of a `SELECT`, which can name any array of a file.
    pub(super) fn joined_item(&mut self, factor: &TableFactor) -> Result<(Plan, Scope)> {
        let (mut plan, mut scope) = self.table_factor(factor)?;
        self.offer_arrays(&mut plan, &mut scope);
        Ok((plan, scope))
    }

    /// One item of `FROM` as a query of its own.
    pub(crate) fn relation(&mut self, factor: &TableFactor) -> Result<Plan> {
        let (plan, scope) = self.table_factor(factor)?;
        Ok(visible_columns(plan, &scope))
    }

    /// A `WITH` table, or else a table or view of the catalog, or else a file.
    pub(crate) fn table(&mut self, name: &str) -> Result<Plan> {
        self.context.count_relation()?;
        if let Some(plan) = self.common_table(name) {
            return plan;
        }
        let catalog = self.context.catalog;
        match catalog.table(name) {
            Some(Table::Plan(plan)) => Ok(with_fixed_rows(plan)),
            Some(Table::View(view)) => self.view(name, &view).map_err(Error::elsewhere),
            None => catalog.file(name).unwrap_or_else(|| {
                Err(Error::unknown("table", name, self.common_table_names().chain(catalog.table_names())))
            }),
        }
    }

    /// A view sees the catalog, and nothing of the query that uses it.
    fn view(&self, name: &str, view: &View) -> Result<Plan> {
        rename(syntax::parse(&view.sql, |parser| self.view_query(name, parser))?, &view.columns)
    }

    /// Binds the query of the view with this name, which takes no parameters.
    pub(crate) fn view_query(&self, name: &str, parser: &mut Parser) -> Result<Plan> {
        if self.views.iter().any(|outer| outer.eq_ignore_ascii_case(name)) {
            return Err(Error::invalid(format!("the view \"{name}\" refers to itself")));
        }
        if self.views.len() >= limits::NESTING {
            return Err(Error::too_large("views are nested too deeply", limits::NESTING));
        }
        let mut binder = self.context.binder();
        binder.views = self.views.iter().cloned().chain([name.to_owned()]).collect();
        binder.any_query(parser)
    }

    fn table_function(&mut self, name: &str, arguments: &[ast::FunctionArg]) -> Result<Plan> {
        let name = name.to_ascii_lowercase();
        if name == "unnest" {
            return self.unnest_table(arguments, false);
        }
        let (arguments, options) = self.table_arguments(arguments)?;
        self.context.catalog.table_function(&name, arguments, options)
    }
}

fn visible_columns(plan: Plan, scope: &Scope) -> Plan {
    plan.project(scope.visible().map(|field| named(&field.name, field.value.clone())).collect())
}

/// A name in several parts is an unquoted path, such as `sales.csv`, unless it starts with the one schema.
fn table_name(name: &ObjectName) -> Result<String> {
    let parts = || name.0.iter().filter_map(|part| Some(part.as_ident()?.value.as_str()));
    Ok(plain_name(name).map_or_else(|_| parts().collect::<Vec<_>>().join("."), |name| name.value.clone()))
}

/// A name without the schema `main`, which is the only one.
pub(crate) fn plain_name(name: &ObjectName) -> Result<&Ident> {
    let parts: Option<Vec<_>> = name.0.iter().map(|part| part.as_ident()).collect();
    match parts.as_deref() {
        Some([name]) => Ok(name),
        Some([schema, name]) if schema.value.eq_ignore_ascii_case("main") => Ok(name),
        _ => Err(Error::unsupported(format!("the qualified name {name}")).at(place::of_name(name))),
    }
}

pub(super) fn rename_as(plan: Plan, alias: &TableAlias) -> Result<Plan> {
    refuse(&[(alias.columns.iter().any(|column| column.data_type.is_some()), "a type in a table's alias")])?;
    let names: Vec<_> = alias.columns.iter().map(|column| column.name.value.clone()).collect();
    rename(plan, &names).at(alias.name.span)
}

/// Gives new names to the first columns.
pub(crate) fn rename(plan: Plan, names: &[String]) -> Result<Plan> {
    if names.is_empty() {
        return Ok(plan);
    }
    let columns = plan.output();
    if names.len() > columns.len() {
        return Err(Error::invalid(format!("{} names are given for {} columns", names.len(), columns.len())));
    }
    let name = |position: usize| names.get(position).map_or(columns[position].name(), String::as_str);
    Ok(plan.project(columns.iter().enumerate().map(|(i, column)| named(name(i), Expr::column(column))).collect()))
}
