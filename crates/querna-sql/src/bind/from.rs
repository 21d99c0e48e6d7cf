//! The items of `FROM`: tables, views, files, table functions and subqueries.

use std::path::Path;
use std::rc::Rc;

use querna_expr::Expr;
use querna_parser::Text;
use querna_parser::tree::{self, Alias, Argument, Ident, Name, StatementKind, TableKind};
use querna_plan::Plan;

use super::dataset::with_fixed_rows;
use super::scope::{Field, Scope};
use super::{Binder, clues, named, plain_name, refuse, syntax};
use crate::error::At;
use crate::{Error, Relation, Result, View, limits};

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
        let (plan, own_name) = self.rows_of(&table.kind)?;
        let plan = match alias {
            Some(alias) => rename_as(plan, alias)?,
            None => plan,
        };
        let name = alias.as_ref().map(|alias| alias.name.value.as_str()).or(own_name.as_deref());
        let mut scope = Scope::of_table(name, &plan.output());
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

    /// The rows of an item, and the name that it has with no alias.
    fn rows_of(&mut self, kind: &TableKind) -> Result<(Plan, Option<String>)> {
        if !matches!(kind, TableKind::Named(..)) {
            self.context.count_relation()?;
        }
        Ok(match kind {
            TableKind::Named(name, version) => {
                let (place, name) = (name.span(), table_name(name));
                refuse(&[(version.is_some(), "AT (...) after a table")]).at(place)?;
                // A file is known by its stem.
                let is_path = |stem: &&str| *stem != name && self.context.catalog.table(&name).is_none();
                let stem = Path::new(&name).file_prefix().and_then(|stem| stem.to_str()).filter(is_path);
                (self.table(&name).at(place)?, Some(stem.unwrap_or(&name).to_owned()))
            }
            TableKind::Function { name, arguments, with_ordinality } => {
                let (place, name) = (name.span(), table_name(name));
                (self.table_function(&name, arguments, *with_ordinality).at(place)?, Some(name))
            }
            TableKind::Query(query) => (self.query(query)?, None),
            TableKind::Joined(first, joins) => {
                let (plan, scope) = self.joins(first, joins)?;
                (visible_columns(plan, &scope), None)
            }
            TableKind::Pivot(pivot) => (self.pivot(pivot)?, None),
            TableKind::Unpivot(unpivot) => (self.unpivot(unpivot)?, None),
        })
    }

    /// One item of `FROM` as a query of its own.
    pub(super) fn relation(&mut self, table: &tree::TableRef) -> Result<Plan> {
        if let (TableKind::Query(query), None, None) = (&table.kind, &table.alias, &table.sample) {
            return self.query(query);
        }
        self.with_datasets(|binder| binder.table_item(table).map(|(plan, scope)| visible_columns(plan, &scope)))
    }

    /// A `WITH` table, or else a table or view of the catalog, or else a file.
    pub(crate) fn table(&mut self, name: &str) -> Result<Plan> {
        self.context.count_relation()?;
        if let Some(plan) = self.common_table(name) {
            return plan;
        }
        let catalog = self.context.catalog;
        match catalog.table(name) {
            Some(table) => self.named_table(name, table?),
            None => catalog.file(name).unwrap_or_else(|| {
                Err(Error::unknown("table", name, self.common_table_names().chain(catalog.table_names())))
            }),
        }
    }

    pub(crate) fn named_table(&self, name: &str, table: Relation) -> Result<Plan> {
        match table {
            Relation::Plan(plan) => Ok(with_fixed_rows(plan)),
            Relation::View(view) => self.view(name, &view).map_err(Error::elsewhere),
        }
    }

    /// A view sees the catalog, and nothing of the query that uses it.
    fn view(&self, name: &str, view: &View) -> Result<Plan> {
        // Each view inside another takes stack anew.
        crate::with_deep_stack(|| {
            let (statement, text) = querna_parser::parse_statement(&view.sql, syntax(0))?;
            let Some(StatementKind::Query(query)) = statement.map(|statement| statement.kind) else {
                return Err(querna_source::Error::internal("a view is not a query").into());
            };
            rename(self.view_query(name, &query, text.into())?, &view.columns)
        })?
    }

    /// Checks a query of this statement, and keeps its text as the view with this name.
    pub(crate) fn new_view(&self, name: &Ident, query: &tree::ParsedQuery, columns: Vec<String>) -> Result<View> {
        rename(self.view_query(&name.value, query, self.text.clone())?, &columns).at(name.span)?;
        Ok(View { sql: self.written(query.span).to_owned(), columns })
    }

    /// Binds the query of the view with this name, which takes no parameters.
    fn view_query(&self, name: &str, query: &tree::ParsedQuery, text: Rc<Text>) -> Result<Plan> {
        if self.views.iter().any(|outer| outer.eq_ignore_ascii_case(name)) {
            return Err(Error::invalid(format!("the view \"{name}\" refers to itself")));
        }
        if self.views.len() >= limits::NESTING {
            return Err(Error::too_large("views are nested too deeply", limits::NESTING));
        }
        let mut binder = self.context.binder(text);
        binder.views = self.views.iter().cloned().chain([name.to_owned()]).collect();
        binder.whole_query(query)
    }

    fn table_function(&mut self, name: &str, arguments: &[Argument], with_ordinality: bool) -> Result<Plan> {
        let name = name.to_ascii_lowercase();
        if name == "unnest" {
            return self.unnest_table(arguments, with_ordinality);
        }
        refuse(&[(with_ordinality, "WITH ORDINALITY after anything but unnest")])?;
        if name == "interpolate" {
            return self.interpolate(arguments);
        }
        let (arguments, options) = self.table_arguments(arguments)?;
        self.context.catalog.table_function(&name, arguments, options)
    }
}

fn visible_columns(plan: Plan, scope: &Scope) -> Plan {
    plan.project(scope.visible().map(|field| named(&field.name, field.value.clone())).collect())
}

/// A name in several parts is an unquoted path, such as `sales.csv`, unless it starts with the one schema.
pub(super) fn table_name(name: &Name) -> String {
    plain_name(name).map_or_else(|_| name.to_string(), |name| name.value.clone())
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
