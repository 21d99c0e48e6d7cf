//! `CREATE` and `DROP`, and lists of columns.

use std::collections::{HashMap, HashSet};

use querna_expr::{Expr, Symbol};
use querna_parser::tree::{self, Constraint, ConstraintKind, Ident, Object};
use querna_plan::Plan;

use super::{Definition, IfTaken, Statement};
use crate::bind::{Binder, data_type, named, plain_name, refuse, rename};
use crate::error::At;
use crate::{Error, Result, with_distinct_names};

pub(super) fn check_distinct<'a>(names: impl IntoIterator<Item = &'a Ident>) -> Result<()> {
    let mut seen = HashSet::new();
    match names.into_iter().find(|name| !seen.insert(name.value.to_ascii_lowercase())) {
        Some(name) => Err(Error::invalid(format!("the column \"{}\" is named twice", name.value)).at(name.span)),
        None => Ok(()),
    }
}

/// The columns with these names, or all if there are no names.
pub(super) fn pick(columns: &[Symbol], names: &[Ident]) -> Result<Vec<Symbol>> {
    check_distinct(names)?;
    let by_name: HashMap<_, _> =
        columns.iter().rev().map(|column| (column.name().to_ascii_lowercase(), column)).collect();
    let find = |name: &Ident| {
        let found = by_name.get(&name.value.to_ascii_lowercase()).map(|&column| column.clone());
        found.ok_or_else(|| Error::unknown("column", &name.value, columns.iter().map(Symbol::name)).at(name.span))
    };
    if names.is_empty() { Ok(columns.to_vec()) } else { names.iter().map(find).collect() }
}

pub(super) fn position(columns: &[Symbol], name: &Ident) -> Result<usize> {
    let unknown = || Error::unknown("column", &name.value, columns.iter().map(Symbol::name)).at(name.span);
    columns.iter().position(|column| name.is(column.name())).ok_or_else(unknown)
}

pub(super) fn select(plan: Plan, names: &[Ident]) -> Result<Plan> {
    let columns = pick(&plan.output(), names)?;
    Ok(plan.project(columns.iter().map(|column| named(column.name(), Expr::column(column))).collect()))
}

pub(super) fn drop(drop: &tree::Drop) -> Result<Statement> {
    match (drop.object, &drop.names[..]) {
        (Object::Table | Object::View, [name]) => Ok(Statement::Drop {
            name: plain_name(name)?.value.clone(),
            is_view: drop.object == Object::View,
            if_exists: drop.if_exists,
        }),
        (Object::Table | Object::View, _) => Err(Error::unsupported("DROP of several names")),
        (object, _) => Err(Error::unsupported(format!("DROP {}", object.keyword()))),
    }
}

impl Binder<'_> {
    pub(super) fn create(&mut self, create: &tree::Create) -> Result<Statement> {
        if let Some(clauses) = create.storage {
            return Err(Error::unsupported(format!("`{}`", self.written(clauses))).at(clauses));
        }
        let name = plain_name(&create.name)?;
        let names = |columns: &[Ident]| -> Result<Vec<_>> {
            check_distinct(columns).map(|()| columns.iter().map(|column| column.value.clone()).collect())
        };
        let definition = match &create.definition {
            tree::ObjectDefinition::Table(columns, constraints) => {
                Definition::Table(self.empty_table(columns, constraints).at(name.span)?)
            }
            tree::ObjectDefinition::TableAs { columns, rows, with_data } => {
                let rows = rename(self.rows(rows, "CREATE TABLE ... AS")?, &names(columns)?).at(name.span)?;
                Definition::Table(with_distinct_names(if *with_data { rows } else { emptied(&rows) }))
            }
            tree::ObjectDefinition::View { columns, query, recursive } => {
                refuse(&[(*recursive, "CREATE RECURSIVE VIEW")])?;
                Definition::View(self.new_view(name, query, names(columns)?)?)
            }
            _ => return Err(Error::unsupported(format!("CREATE {}", create.object.keyword())).at(name.span)),
        };
        let if_taken = match (create.or_replace, create.if_not_exists) {
            (true, _) => IfTaken::Replace,
            (_, true) => IfTaken::Keep,
            _ => IfTaken::Fail,
        };
        Ok(Statement::Create { name: name.value.clone(), definition, if_taken })
    }

    /// Constraints are refused, since nothing would enforce them.
    fn empty_table(&self, columns: &[tree::ColumnDefinition], constraints: &[Constraint]) -> Result<Plan> {
        if let Some(Constraint { span, .. }) = constraints.first() {
            return Err(Error::unsupported(format!("the constraint `{}`", self.written(*span))).at(*span));
        }
        if columns.is_empty() {
            return Err(Error::invalid("a table needs columns, or AS and a query"));
        }
        check_distinct(columns.iter().map(|column| &column.name.last))?;
        let columns = columns.iter().map(|column| self.new_column(column)).collect::<Result<_>>()?;
        Ok(Plan::Values { columns, rows: Vec::new() })
    }

    pub(super) fn new_column(&self, column: &tree::ColumnDefinition) -> Result<Symbol> {
        let means_something = |constraint: &&Constraint| !matches!(constraint.kind, ConstraintKind::Null);
        if let Some(Constraint { span, .. }) = column.constraints.iter().find(means_something) {
            return Err(Error::unsupported(format!("`{}` on a column", self.written(*span))).at(*span));
        }
        let name = column_name(&column.name)?;
        let written = column.data_type.as_ref().ok_or_else(|| Error::invalid("a column needs a type").at(name.span))?;
        Ok(Symbol::new(&name.value, data_type(written)?))
    }
}

/// The name of a whole column that is to be defined or changed.
pub(super) fn column_name(name: &tree::Name) -> Result<&Ident> {
    name.as_single().ok_or_else(|| Error::unsupported(format!("a change to the field {name}")).at(name.span()))
}

fn emptied(table: &Plan) -> Plan {
    Plan::Values { columns: table.output(), rows: Vec::new() }
}
